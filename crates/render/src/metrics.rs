//! A recording's running totals in Prometheus's text format. It holds no SQL, and no name of a user or a client.

use std::fmt::Write;

use waitscope_analysis::metrics::{BOUNDS, Latencies, OTHER, Totals};
use waitscope_analysis::{Seconds, statement_id};

use crate::printable;

type Labels<'a> = &'a [(&'a str, &'a str)];

#[derive(Default)]
struct Text {
    out: String,
    family: &'static str,
}

fn seconds(nanos: impl Into<i128>) -> f64 {
    Seconds(nanos.into()).as_f64()
}

impl Text {
    fn family(&mut self, name: &'static str, kind: &str, help: &str) -> &mut Self {
        self.family = name;
        _ = writeln!(self.out, "# HELP waitscope_{name} {help}\n# TYPE waitscope_{name} {kind}");
        self
    }

    fn counter(&mut self, name: &'static str, help: &str) -> &mut Self {
        self.family(name, "counter", help)
    }

    fn line(&mut self, ending: &str, labels: Labels, value: f64) {
        let pair = |(name, value): &(&str, &str)| {
            format!("{name}=\"{}\"", printable(value).replace('\\', r"\\").replace('"', "\\\""))
        };
        let labels = labels.iter().map(pair).collect::<Vec<_>>().join(",");
        let labels = if labels.is_empty() { labels } else { format!("{{{labels}}}") };
        _ = writeln!(self.out, "waitscope_{}{ending}{labels} {value}", self.family);
    }

    fn sample(&mut self, labels: Labels, value: f64) -> &mut Self {
        self.line("", labels, value);
        self
    }

    fn latencies(&mut self, labels: Labels, latencies: &Latencies) {
        let bounds = BOUNDS.iter().map(|&bound| seconds(bound).to_string()).chain(["+Inf".to_owned()]);
        let mut so_far = 0;
        for (bound, count) in bounds.zip(latencies.counts) {
            so_far += count;
            self.line("_bucket", &[labels, &[("le", &bound)]].concat(), so_far as f64);
        }
        self.line("_sum", labels, seconds(latencies.nanos));
        self.line("_count", labels, so_far as f64);
    }

    fn time(&mut self, totals: &Totals) {
        self.counter("db_time_seconds_total", "DB time, by row of the profile and state.");
        for ((class, event), row) in &totals.rows {
            let states = ["on CPU", "run queue", "blocked", "unknown"].into_iter().zip(row.nanos);
            for (state, nanos) in states.filter(|&(_, nanos)| nanos != 0) {
                self.sample(&[("class", class), ("event", event), ("state", state)], seconds(nanos));
            }
        }
        self.counter("waits_total", "Waits inside calls, as the report counts them.");
        for ((class, event), waits) in totals.rows.iter().filter_map(|(name, row)| Some((name, row.waits?))) {
            self.sample(&[("class", class), ("event", event)], waits as f64);
        }
        self.counter("blocked_seconds_total", "DB time asleep, by what ended the sleep.");
        for (cause, &nanos) in &totals.blocked {
            self.sample(&[("cause", cause)], seconds(nanos));
        }
        self.counter("statement_seconds_total", "DB time of the larger statements, by the report's ids.");
        for (fingerprint, &(nanos, _)) in &totals.statements {
            self.sample(&[("statement", &statement_id(*fingerprint))], seconds(nanos));
        }
        self.sample(&[("statement", OTHER)], seconds(totals.other_statements));
        self.counter("idle_seconds_total", "Time of sessions between calls.")
            .sample(&[("in_transaction", "false")], seconds(totals.idle[0]))
            .sample(&[("in_transaction", "true")], seconds(totals.idle[1]));
        self.counter("background_seconds_total", "Busy time of the server's own processes.");
        for (role, &nanos) in &totals.roles {
            self.sample(&[("role", role)], seconds(nanos));
        }
    }
}

/// Between two recordings, as while it waits for a server, it `is_recording` no more.
pub fn metrics(totals: &Totals, is_recording: bool) -> String {
    let mut text = Text::default();
    text.family("recording", "gauge", "Whether the probes are attached.")
        .sample(&[], u8::from(is_recording).into());
    if let Some(source) = &totals.source {
        let version = source.engine_version.as_deref().unwrap_or_default();
        text.family("info", "gauge", "What is traced, and by which release.").sample(
            &[
                ("engine", &source.engine),
                ("engine_version", version),
                ("version", env!("CARGO_PKG_VERSION")),
            ],
            1.0,
        );
        if let Some(cpus) = source.cpus {
            text.family("cpus", "gauge", "The host's CPUs.").sample(&[], cpus.into());
        }
    }
    text.counter("recorded_seconds_total", "The time that the other figures cover.")
        .sample(&[], seconds(totals.recorded));
    text.time(totals);
    text.counter("executions_total", "Executions that ended.").sample(&[], totals.executions as f64);
    text.family("call_duration_seconds", "histogram", "The lengths of calls.").latencies(&[], &totals.calls);
    text.family("device_request_duration_seconds", "histogram", "Block requests that the server waited for.");
    for (device, latencies) in &totals.devices {
        text.latencies(&[("device", device)], latencies);
    }
    text.counter("cost_seconds_total", "CPU time that recording took.")
        .sample(&[("part", "probes")], seconds(totals.probe_nanos))
        .sample(&[("part", "recorder")], seconds(totals.recorder_nanos));
    text.counter("losses_total", "What was dropped or could not be seen, by the report's kinds.");
    for (kind, &count) in &totals.losses {
        text.sample(&[("kind", &format!("{kind:?}"))], count as f64);
    }
    text.out
}
