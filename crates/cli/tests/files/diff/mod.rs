//! `waitscope diff`

mod captures;
mod corpus;
mod labs;
mod oracle;
mod real_runs;
mod verdicts;

use serde_json::Value;
use waitscope_model::State::{Blocked, OnCpu};
use waitscope_model::Work::Call;
use waitscope_model::{Metric, Source, WaitKind};

use crate::contract;
use crate::inputs::capture;
use crate::program::{Folder, Run};
use crate::recording::*;

/// A statement's id, and in each second its executions, and each one's milliseconds of CPU and of reads, and blocks.
type Load = (u32, u64, i64, i64, u64);

const TEXTS: [&str; 4] =
    ["", "SELECT * FROM orders WHERE id = ?", "SELECT sum(total) FROM orders", "DELETE FROM carts"];

fn source(id: u64) -> Source {
    Source { id, ..live_source() }
}

fn recording(source: Source, seconds: u64, load: impl Fn(u64) -> Vec<Load>) -> Recording {
    let mut it = Recording::new(source);
    it.session(session(1, "app", "web")).label(1, "IO", "DataFileRead", WaitKind::Read);
    (1..4).for_each(|id| _ = it.statement(statement(id, TEXTS[id as usize])));
    for second in 0..seconds {
        for (id, executions, cpu, reads, blocks) in load(second) {
            (it.second(second).time(key(Call, subject(1, id, 0), OnCpu), cpu * executions as i64))
                .time(key(Call, subject(1, id, 1), Blocked), reads * executions as i64)
                .counter(subject(1, id, 0), Metric::Executions, executions)
                .counter(subject(1, id, 0), Metric::BuffersHit, blocks * executions);
        }
    }
    it
}

/// Ten equal seconds.
fn steady(source: Source, load: &[Load]) -> Vec<u8> {
    capture(&recording(source, 10, |_| load.to_vec()))
}

fn folder(files: &[(&str, Vec<u8>)]) -> Folder {
    let folder = Folder::new();
    for (name, content) in files {
        std::fs::create_dir_all(folder.path(name).parent().unwrap()).unwrap();
        std::fs::write(folder.path(name), content).unwrap();
    }
    folder
}

fn run(folder: &Folder, line: &str) -> Run {
    folder.run(&["diff"].into_iter().chain(line.split_whitespace()).collect::<Vec<_>>())
}

#[track_caller]
fn diff(folder: &Folder, line: &str) -> Value {
    let diff = run(folder, &format!("{line} --format json")).json();
    assert_adds_up(&diff);
    diff
}

#[track_caller]
fn text(folder: &Folder, line: &str) -> String {
    let text = run(folder, line).result().to_owned();
    contract::of_text(&text);
    text
}

fn items(list: &Value) -> &[Value] {
    list.as_array().map_or(&[], Vec::as_slice)
}

#[track_caller]
fn named<'a>(list: &'a Value, name: &str) -> &'a Value {
    let found = items(list).iter().find(|it| it["name"] == name || it["text"] == name);
    found.unwrap_or_else(|| panic!("no {name} in {list:#}"))
}

#[track_caller]
fn assert_near(found: &Value, expected: f64) {
    assert!(
        found.as_f64().is_some_and(|it| (it - expected).abs() <= 1e-9 * expected.abs().max(1e-3)),
        "{found}, not {expected}"
    );
}

#[track_caller]
fn assert_says(sentences: &Value, phrase: &str) {
    assert!(
        items(sentences).iter().any(|it| it.as_str().unwrap().contains(phrase)),
        "no {phrase:?} in {sentences:#}"
    );
}

/// Each list of pieces sums to the change, and each statement's split to its own.
#[track_caller]
pub fn assert_adds_up(diff: &Value) {
    assert_eq!(diff["schema"], 1);
    for part in items(&diff["cases"]).iter().chain(diff.get("time").map(|_| diff)) {
        let [a, b] = ["a", "b"].map(|side| part["time"][side].as_f64().unwrap());
        let agrees = |x: f64, y: f64| (x - y).abs() <= 1e-9 * a.max(b);
        for list in ["profile", "layers", "factors", "statements"]
            .into_iter()
            .filter(|it| !items(&part[it]).is_empty())
        {
            let sum: f64 = items(&part[list]).iter().filter_map(|it| it["change"]["value"].as_f64()).sum();
            assert!(agrees(sum, b - a), "{list} sum to {sum}, not {}", b - a);
        }
        for statement in items(&part["statements"]).iter().filter(|it| !it["split"].is_null()) {
            let sum = statement["split"].as_object().unwrap().values().filter_map(Value::as_f64).sum();
            assert!(agrees(sum, statement["change"]["value"].as_f64().unwrap()), "{statement:#}");
        }
    }
}
