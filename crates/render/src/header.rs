//! The sentences that the terminal and the page share.

use waitscope_analysis::{Cost, Report, SourceReport, WallTime};

use crate::units::{plural, seconds};

const MOST_SOURCES: usize = 5;

pub(crate) const ESTIMATE_NOTE: &str =
    "~ marks an estimate: some of that time was divided by sampling or inference.";
pub(crate) const SEPARATE_STATEMENTS_NOTE: &str =
    "The source measured statements apart from DB time, so they may overlap and need not add up to it.";

/// A line for each instance, such as "PostgreSQL 17.2 on db1, /srv/data (live, light)".
pub(crate) fn instances(report: &Report) -> Vec<String> {
    let mut lines: Vec<_> = report.sources.iter().map(instance).collect();
    lines.sort();
    lines.dedup();
    if lines.len() > MOST_SOURCES {
        let rest = lines.split_off(MOST_SOURCES);
        lines.push(format!("and {}", plural(rest.len(), "more instance")));
    }
    lines
}

fn instance(source: &SourceReport) -> String {
    let mut line = source.engine.clone();
    for (joint, value) in [(" ", &source.engine_version), (" on ", &source.host), (", ", &source.instance)] {
        line.extend(value.iter().flat_map(|value| [joint, value]));
    }
    if source.method.is_empty() { line } else { format!("{line} ({})", source.method) }
}

pub(crate) fn time_range(report: &Report) -> String {
    let length = seconds(report.duration_s.as_f64());
    let (Some(from), Some(to)) = (report.from, report.to) else {
        let [from, to] = [report.from_offset_s, report.to_offset_s].map(|offset| seconds(offset.as_f64()));
        return format!("{from} to {to} after the start, {length}");
    };
    let local = |time: WallTime| time.zone.to_datetime(time.instant);
    let to_format = if local(from).date() == local(to).date() { "%T" } else { "%F %T" };
    let zone = if from.zone.seconds() == 0 { String::new() } else { from.zone.to_string() };
    format!("{} to {} UTC{zone}, {length}", local(from).strftime("%F %T"), local(to).strftime(to_format))
}

pub(crate) fn waits_note(report: &Report) -> Option<&'static str> {
    let has_counts = report.profile.iter().chain(&report.idle).any(|row| row.count.is_some());
    (has_counts && report.counts_only_blocked_waits)
        .then_some("Only waits that blocked the process are counted.")
}

pub(crate) fn cost(cost: &Cost) -> String {
    let mut sentence = format!("Cost: {} of CPU", seconds(cost.cpu_s.as_f64()));
    match (cost.probe_s, cost.recorder_s) {
        (Some(probes), Some(recorder)) => {
            sentence +=
                &format!(" (probes {}, recorder {})", seconds(probes.as_f64()), seconds(recorder.as_f64()));
        }
        (None, _) => sentence += " (the probes were not measured)",
        (_, None) => sentence += " (the recorder was not measured)",
    }
    if let Some(percent) = cost.machine_percent {
        sentence += &format!(", {percent:.2}% of the machine");
    }
    format!("{sentence}. Events lost: {}.", cost.lost_events)
}
