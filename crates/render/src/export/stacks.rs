//! Weighted stacks as folded text, and in pprof's format.

use std::collections::{BTreeMap, HashMap};
use std::io::{self, Write};

use flate2::{Compression, write::GzEncoder};
use prost::Message;
use waitscope_analysis::cpu::CpuProfile;
use waitscope_analysis::export::{WeightedStack, db_time_stacks};
use waitscope_analysis::{Report, Seconds, WallTime};

use crate::printable;

pub struct Stacks {
    pub stacks: Vec<WeightedStack>,
    /// What the weights are of, and their unit.
    kind: [&'static str; 2],
    from: Option<WallTime>,
    duration: Seconds,
}

impl Stacks {
    pub fn of_db_time(report: &Report) -> Self {
        let kind = ["db_time", "nanoseconds"];
        Self { stacks: db_time_stacks(report), kind, from: report.from, duration: report.duration_s }
    }

    pub fn of_samples(profile: &CpuProfile) -> Self {
        let stacks =
            crate::cpu::lines(profile).into_iter().map(|(frames, weight)| (frames, weight.round() as i128));
        Self {
            stacks: stacks.collect(),
            kind: if profile.seconds.is_some() { ["cpu", "nanoseconds"] } else { ["samples", "count"] },
            from: profile.setting.from,
            duration: profile.setting.duration_s.unwrap_or_default(),
        }
    }
}

pub fn folded(stacks: &Stacks, out: &mut dyn Write) -> io::Result<()> {
    let mut lines = BTreeMap::<String, i128>::new();
    for (frames, weight) in &stacks.stacks {
        let frames: Vec<_> = frames.iter().map(|frame| printable(frame).replace(';', ":")).collect();
        *lines.entry(frames.join(";")).or_default() += weight;
    }
    lines.iter().try_for_each(|(stack, weight)| writeln!(out, "{stack} {weight}"))
}

// The fields that we use of pprof's messages.

#[derive(Message)]
struct Profile {
    #[prost(message, repeated, tag = "1")]
    sample_types: Vec<ValueType>,
    #[prost(message, repeated, tag = "2")]
    samples: Vec<Sample>,
    #[prost(message, repeated, tag = "4")]
    locations: Vec<Location>,
    #[prost(message, repeated, tag = "5")]
    functions: Vec<Function>,
    #[prost(string, repeated, tag = "6")]
    strings: Vec<String>,
    #[prost(int64, tag = "9")]
    time_nanos: i64,
    #[prost(int64, tag = "10")]
    duration_nanos: i64,
}

#[derive(Message)]
struct ValueType {
    #[prost(uint64, tag = "1")]
    kind: u64,
    #[prost(uint64, tag = "2")]
    unit: u64,
}

#[derive(Message)]
struct Sample {
    /// Innermost first.
    #[prost(uint64, repeated, tag = "1")]
    locations: Vec<u64>,
    #[prost(int64, repeated, tag = "2")]
    values: Vec<i64>,
}

#[derive(Message)]
struct Location {
    #[prost(uint64, tag = "1")]
    id: u64,
    #[prost(message, repeated, tag = "4")]
    lines: Vec<Line>,
}

#[derive(Message)]
struct Line {
    #[prost(uint64, tag = "1")]
    function: u64,
}

#[derive(Message)]
struct Function {
    #[prost(uint64, tag = "1")]
    id: u64,
    #[prost(uint64, tag = "2")]
    name: u64,
}

pub fn pprof(stacks: &Stacks, out: &mut dyn Write) -> io::Result<()> {
    let whole = |number: i128| number.clamp(i64::MIN.into(), i64::MAX.into()) as i64;
    let mut profile = Profile {
        sample_types: vec![ValueType { kind: 1, unit: 2 }],
        strings: ["", stacks.kind[0], stacks.kind[1]].map(str::to_owned).into(),
        time_nanos: whole(stacks.from.map_or(0, |from| from.instant.as_nanosecond())),
        duration_nanos: whole(stacks.duration.0),
        ..Profile::default()
    };
    // A name's place among the strings is also the id of its function and of its location.
    let mut ids = HashMap::new();
    for (frames, weight) in &stacks.stacks {
        let locations = frames.iter().rev().map(|name| {
            *ids.entry(name).or_insert_with(|| {
                let id = profile.strings.len() as u64;
                profile.strings.push(printable(name));
                profile.functions.push(Function { id, name: id });
                profile.locations.push(Location { id, lines: vec![Line { function: id }] });
                id
            })
        });
        let sample = Sample { locations: locations.collect(), values: vec![whole(*weight)] };
        profile.samples.push(sample);
    }
    let mut packed = GzEncoder::new(out, Compression::default());
    packed.write_all(&profile.encode_to_vec())?;
    packed.finish().map(drop)
}
