//! `waitscope export`. DuckDB and pprof read a real capture's exports in the live tests.

use std::{collections::BTreeMap, fs, path::Path, process::Command};

use parquet::file::reader::{FileReader, SerializedFileReader};
use serde_json::Value;
use waitscope_model::State::OnCpu;
use waitscope_model::Work::Call;
use waitscope_model::{Interval, MILLISECOND, Metric, Record, Span, SpanKind};

use crate::inputs::{capture, four_sessions};
use crate::program::{Folder, PROGRAM, Run};
use crate::recording::*;
use crate::sampled::encrypted;

/// Gives the DB time in a file.
type Reader = fn(&Path) -> f64;

pub const READERS: [(&str, Reader); 6] = [
    ("csv", |path| db_time(&csv(path))),
    ("json", |path| {
        let rows: Vec<Value> = serde_json::from_slice(&fs::read(path).unwrap()).unwrap();
        rows.iter().filter(|row| row["work"] == "db").map(|row| row["seconds"].as_f64().unwrap()).sum()
    }),
    ("parquet", |path| {
        let reader = SerializedFileReader::new(fs::File::open(path).unwrap()).unwrap();
        let cells = |row: parquet::record::Row| {
            let cell = |(name, value): (&String, &parquet::record::Field)| match value {
                parquet::record::Field::Str(text) => (name.clone(), text.clone()),
                other => (name.clone(), other.to_string()),
            };
            row.get_column_iter().map(cell).collect()
        };
        db_time(&reader.get_row_iter(None).unwrap().map(|row| cells(row.unwrap())).collect::<Vec<_>>())
    }),
    ("folded", |path| {
        let weight = |line: &str| line.rsplit_once(' ').unwrap().1.parse::<f64>().unwrap();
        fs::read_to_string(path).unwrap().lines().map(weight).sum::<f64>() / 1e9
    }),
    ("pprof", |path| {
        let plain =
            Command::new("gzip").arg("-d").stdin(fs::File::open(path).unwrap()).output().unwrap().stdout;
        let samples = fields(&plain).into_iter().filter(|field| field.0 == 2);
        samples.map(|(_, sample)| varint(&mut field(sample, 2).unwrap()) as i64 as f64 / 1e9).sum()
    }),
    ("perfetto", |path| {
        let (mut area, mut last) = (0.0, BTreeMap::new());
        for (at, event) in events(&fs::read(path).unwrap()) {
            let Some(value) = field(event, 44) else { continue };
            let (track, value) = (field(event, 11), f64::from_le_bytes(value.try_into().unwrap()));
            let (since, level) = last.insert(track, (at, value)).unwrap_or((at, 0.0));
            area += level * (at - since) as f64 / 1e9;
        }
        area
    }),
];

type Row = BTreeMap<String, String>;

fn db_time(rows: &[Row]) -> f64 {
    rows.iter().filter(|row| row["work"] == "db").map(|row| row["seconds"].parse::<f64>().unwrap()).sum()
}

fn csv(path: &Path) -> Vec<Row> {
    let cells = |line: &str| {
        let mut is_quoted = false;
        let ends_cell = |letter| {
            is_quoted ^= letter == '"';
            letter == ',' && !is_quoted
        };
        let unquoted =
            |cell: &str| cell.strip_prefix('"').map_or(cell, |it| &it[..it.len() - 1]).replace("\"\"", "\"");
        line.split(ends_cell).map(unquoted).collect::<Vec<_>>()
    };
    let text = fs::read_to_string(path).unwrap();
    let mut lines = text.strip_prefix('\u{feff}').unwrap().lines().map(cells);
    let names = lines.next().unwrap();
    let lines = lines.inspect(|line| assert_eq!(line.len(), names.len()));
    lines.map(|line| names.iter().cloned().zip(line).collect()).collect()
}

fn varint(bytes: &mut &[u8]) -> u64 {
    let digits = bytes.split_off(..=bytes.iter().position(|byte| byte & 0x80 == 0).unwrap()).unwrap();
    digits.iter().rev().fold(0, |number, digit| number << 7 | u64::from(digit & 0x7f))
}

/// Of a protocol buffer, each with its number.
fn fields(mut message: &[u8]) -> Vec<(u64, &[u8])> {
    let mut all = Vec::new();
    while !message.is_empty() {
        let key = varint(&mut message);
        let length = match key & 7 {
            0 => message.iter().position(|byte| byte & 0x80 == 0).unwrap() + 1,
            1 => 8,
            _ => varint(&mut message) as usize,
        };
        all.push((key >> 3, message.split_off(..length).unwrap()));
    }
    all
}

fn field(message: &[u8], number: u64) -> Option<&[u8]> {
    fields(message).into_iter().find(|field| field.0 == number).map(|field| field.1)
}

/// Of a Perfetto trace, in the order in which it would take them.
fn events(trace: &[u8]) -> Vec<(u64, &[u8])> {
    let timed = |(_, packet)| Some((varint(&mut field(packet, 8)?), field(packet, 11)?));
    let mut events: Vec<_> = fields(trace).into_iter().filter_map(timed).collect();
    events.sort_by_key(|event| event.0);
    events
}

fn export(folder: &Folder, line: &str) -> Run {
    folder.run(&["export"].into_iter().chain(line.split_whitespace()).collect::<Vec<_>>())
}

#[test]
fn filters_choose_what_they_do_in_a_report() {
    let folder = Folder::with("in", capture(&four_sessions()));
    for (at, (filter, expected)) in
        [("--user batch", 0.2), ("--from 1s --to 3s", 0.6)].into_iter().enumerate()
    {
        for (format, read) in READERS {
            export(&folder, &format!("in {filter} --format {format} -o {at}{format}")).result();
            assert!(
                (read(&folder.path(&format!("{at}{format}"))) - expected).abs() < 1e-9,
                "{format} {filter}"
            );
        }
    }
}

#[test]
fn a_row_has_its_names_and_what_is_unknown_is_null() {
    let mut recording = four_sessions();
    recording.counter(subject(4, 1, 0), Metric::BuffersHit, 7);
    let folder = Folder::with("in", capture(&recording));
    insta::assert_snapshot!(export(&folder, "in --format csv").result());
    let rows = export(&folder, "in --format json --table counters").json();
    assert_eq!((&rows[0]["counter"], &rows[0]["value"]), (&"buffers_hit".into(), &7.into()));
    assert!(export(&folder, "in --format json").json()[0]["waits"].is_null());
}

#[test]
fn text_stays_text_in_a_spreadsheet() {
    let hostile = ["=1+1", "+SUM(A1)", "-2", "@cmd", " =A1", "1e5", "3-4", "007", "TRUE", "'x"];
    let mut recording = Recording::new(live_source());
    recording.statement(statement(1, "SELECT \"a,b\"\n\t=\x1b[2J é"));
    for (id, name) in (1..).zip(hostile.iter().chain(&["web 2"])) {
        recording.session(session(id, "app", name)).time(key(Call, subject(id, 1, 0), OnCpu), 1);
    }
    let folder = Folder::with("in", capture(&recording));
    export(&folder, "in -o out.csv").result();
    let rows = csv(&folder.path("out.csv"));
    let expected: Vec<_> =
        hostile.iter().map(|name| format!("'{name}")).chain(["web 2".to_owned()]).collect();
    assert_eq!(rows.iter().map(|row| row["application"].clone()).collect::<Vec<_>>(), expected);
    assert_eq!(rows[0]["statement"], r#"SELECT "a,b"\n\t=\x1b[2J é"#);
}

#[test]
fn slices_that_overlap_keep_their_own_lengths() {
    let mut recording = four_sessions();
    let spans = [
        (SpanKind::Call, 0, 900),
        (SpanKind::Wait, 100, 500),
        (SpanKind::Wait, 300, 800),
        (SpanKind::Wait, 800, 900),
    ];
    for (id, (kind, from, to)) in (1..).zip(spans) {
        let interval = Interval::new(START + from * MILLISECOND, START + to * MILLISECOND);
        let span = Span { interval, subject: subject(1, 1, 1), id, kind, ..Span::default() };
        recording.push(Record::Span(span.into()));
    }
    let folder = Folder::with("in", capture(&recording));
    export(&folder, "in -o out.pftrace").result();
    let (trace, mut open, mut lengths) =
        (fs::read(folder.path("out.pftrace")).unwrap(), BTreeMap::new(), Vec::new());
    for (at, event) in events(&trace) {
        let stack: &mut Vec<_> = open.entry(field(event, 11)).or_default();
        match field(event, 9).unwrap() {
            [1] => stack.push(at),
            [2] => lengths.push((at - stack.pop().unwrap()) / MILLISECOND),
            _ => {}
        }
    }
    lengths.sort();
    assert_eq!(lengths, [100, 400, 500, 900]);
}

#[test]
fn stacks_are_those_of_cpu() {
    let folder = Folder::with("in", capture(&encrypted("stock")));
    let folded = folder.run(&["cpu", "in", "--format=folded"]);
    assert_eq!(export(&folder, "in --stacks --format folded").result(), folded.result());
    export(&folder, "in --stacks -o out.pb.gz").result();
    let seconds = folder.run(&["cpu", "in", "--format=json"]).json()["seconds"].as_f64().unwrap();
    assert!((READERS[4].1(&folder.path("out.pb.gz")) - seconds).abs() < 1e-6);
}

#[test]
fn a_refusal_names_the_remedy_and_leaves_no_file() {
    let folder = Folder::with("in", capture(&four_sessions()));
    for (line, code, phrase) in [
        ("in -o out", 2, "--format"),
        ("in -o out.csv --stacks", 2, "only for pprof"),
        ("in -o out.pprof --table time", 2, "only for csv"),
        ("in -o out.pprof --stacks", 2, "record --stacks"),
        ("in -o out.parquet --user nobody", 2, "Choose from"),
        ("in in -o out.csv", 1, "counted twice"),
        ("missing -o out.json", 1, "missing"),
        ("in --format csv -o in", 1, "already exists"),
    ] {
        export(&folder, line).assert_refused(code, &[phrase]);
        assert_eq!(fs::read_dir(folder.path(".")).unwrap().count(), 1, "{line}");
    }
    for format in ["csv", "parquet", "perfetto"] {
        let mut full = folder.command(PROGRAM, &["export", "in", "--format", format]);
        Run::of(full.stdout(fs::File::create("/dev/full").unwrap())).assert_refused(1, &["cannot write"]);
    }
}
