//! Compares a report with what tshark reads in the same file.

use std::{collections::BTreeMap, path::Path, process::Command};

use anyhow::{Context, Result, ensure};
use serde_json::{Value, json};

const FIELDS: [&str; 13] = [
    "frame.len",
    "frame.time_epoch",
    "tcp.stream",
    "tcp.srcport",
    "tcp.dstport",
    "tcp.len",
    "tcp.flags.fin",
    "tcp.analysis.retransmission",
    "tcp.analysis.spurious_retransmission",
    "tcp.analysis.out_of_order",
    "pgsql.type",
    "mysql.command",
    "tns.data_id",
];

pub struct Dissection(Vec<Vec<String>>);

#[derive(Debug, Default, PartialEq, Eq, PartialOrd, Ord)]
struct Conversation {
    /// The payload from each port.
    sent: BTreeMap<u64, u64>,
    packets: u64,
    frame_bytes: u64,
}

fn field<'a>(frame: &'a [String], name: &str) -> &'a str {
    &frame[FIELDS.iter().position(|it| *it == name).unwrap()]
}

fn number(frame: &[String], name: &str) -> u64 {
    field(frame, name).parse().unwrap_or(0)
}

impl Dissection {
    /// Each of `ports` is given to a dissector: `pgsql`, `mysql` or `tns`.
    pub fn of(path: &Path, ports: &[(u64, &str)]) -> Result<Self> {
        let mut tshark = Command::new("tshark");
        tshark.args(["-n", "-T", "fields", "-o", "tcp.reassemble_out_of_order:TRUE", "-r"]).arg(path);
        tshark.args(FIELDS.iter().flat_map(|name| ["-e", name]));
        tshark.args(
            ports.iter().flat_map(|(port, name)| ["-d".to_owned(), format!("tcp.port=={port},{name}")]),
        );
        let output = tshark.output().context("cannot run tshark, which `./dev test` installs")?;
        ensure!(output.status.success(), "tshark failed: {}", String::from_utf8_lossy(&output.stderr));
        let text = String::from_utf8(output.stdout)?;
        Ok(Self(text.lines().map(|line| line.split('\t').map(str::to_owned).collect()).collect()))
    }

    /// Counts and sizes, and each connection's packets and bytes.
    pub fn compare(&self, report: &Value) -> Result<()> {
        for (name, source) in [("frames", "frame.len"), ("payloads", "tcp.len")] {
            let sizes: Vec<_> =
                self.0.iter().map(|frame| number(frame, source)).filter(|&it| it > 0).collect();
            let (count, bytes) = (sizes.len() as f64, sizes.iter().sum::<u64>());
            let mean = bytes as f64 / count;
            let variance = sizes.iter().map(|&size| (size as f64 - mean).powi(2)).sum::<f64>() / count;
            let expected = json!({
                "count": count, "bytes": bytes, "min": sizes.iter().min(), "max": sizes.iter().max(),
                "mean": mean, "deviation": variance.sqrt(),
            });
            for (figure, expected) in expected.as_object().unwrap() {
                let found = &report[name][figure];
                let both = found.as_f64().zip(expected.as_f64());
                ensure!(
                    both.is_some_and(|(a, b)| (a - b).abs() < 1e-6),
                    "{name}.{figure} is {found}, not {expected}"
                );
            }
        }
        let (own, theirs) = (Self::conversations_of(report), self.conversations());
        ensure!(own == theirs, "the connections are {own:?}, not {theirs:?}");
        Ok(())
    }

    pub fn duration(&self) -> f64 {
        let times = || self.0.iter().filter_map(|frame| field(frame, "frame.time_epoch").parse().ok());
        times().fold(f64::MIN, f64::max) - times().fold(f64::MAX, f64::min)
    }

    fn conversations(&self) -> Vec<Conversation> {
        let mut all: BTreeMap<&str, Conversation> = BTreeMap::new();
        for frame in self.0.iter().filter(|frame| !field(frame, "tcp.stream").is_empty()) {
            let conversation = all.entry(field(frame, "tcp.stream")).or_default();
            conversation.packets += 1;
            conversation.frame_bytes += number(frame, "frame.len");
            *conversation.sent.entry(number(frame, "tcp.srcport")).or_default() += number(frame, "tcp.len");
            conversation.sent.entry(number(frame, "tcp.dstport")).or_default();
        }
        let mut all: Vec<_> = all.into_values().collect();
        all.sort();
        all
    }

    fn conversations_of(report: &Value) -> Vec<Conversation> {
        let conversation = |it: &Value| {
            let figure = |name: &str| it[name].as_u64().unwrap_or(u64::MAX);
            let sent = [
                (port(&it["client"]), figure("request_bytes")),
                (port(&it["server"]), figure("reply_bytes")),
            ];
            Conversation { sent: sent.into(), packets: figure("packets"), frame_bytes: figure("frame_bytes") }
        };
        let mut all: Vec<_> =
            report["connections"].as_array().into_iter().flatten().map(conversation).collect();
        all.sort();
        all
    }

    /// tshark also takes an end's first FIN for one, if a later acknowledgement overtook it.
    pub fn retransmits(&self) -> u64 {
        let mut finished = Vec::new();
        let is_repeated = |frame: &&Vec<String>| {
            let end = (number(frame, "tcp.stream"), number(frame, "tcp.srcport"));
            let is_bare_fin =
                matches!(field(frame, "tcp.flags.fin"), "1" | "True") && number(frame, "tcp.len") == 0;
            let is_first_fin = is_bare_fin && !finished.contains(&end);
            finished.extend(is_first_fin.then_some(end));
            let marks = ["tcp.analysis.retransmission", "tcp.analysis.spurious_retransmission"];
            !is_first_fin && marks.iter().any(|mark| !field(frame, mark).is_empty())
        };
        self.0.iter().filter(is_repeated).count() as u64
    }

    pub fn reordered(&self) -> u64 {
        self.0.iter().filter(|frame| !field(frame, "tcp.analysis.out_of_order").is_empty()).count() as u64
    }

    /// Those that the client with this port made.
    pub fn calls(&self, client: u64) -> u64 {
        let calls = |frame: &Vec<String>| {
            let count = |name, is_call: &dyn Fn(&str) -> bool| {
                field(frame, name).split(',').filter(|it| !it.is_empty() && is_call(it)).count() as u64
            };
            count("pgsql.type", &|it| matches!(it, "Simple query" | "Sync" | "Function call"))
                // tshark takes an encrypted password for a command with some unknown number.
                + count("mysql.command", &|it| matches!(it.parse(), Ok(2..=23 | 26..=32u8)))
                + count("tns.data_id", &|it| matches!(it, "0x03" | "0x11" | "0x00000003" | "0x00000011"))
        };
        self.0.iter().filter(|frame| number(frame, "tcp.srcport") == client).map(calls).sum()
    }
}

pub fn port(address: &Value) -> u64 {
    address.as_str().and_then(|it| it.rsplit(':').next()?.parse().ok()).unwrap_or(0)
}
