//! Oracle's own files. The fixtures are written for these tests, with times that can be summed by hand.

mod awr;
pub mod corpus;
mod findings;
mod mails;
mod many;
mod pastes;
mod progress;
mod tkprof;
pub mod tracer;
mod traces;
mod verify;

use std::path::Path;

use serde_json::Value;

use crate::contract;
use crate::program::Folder;

pub fn fixture(name: &str) -> String {
    std::fs::read_to_string(Path::new(env!("CARGO_MANIFEST_DIR")).join("../../testdata/oracle").join(name))
        .unwrap()
}

#[track_caller]
pub fn report_with(content: impl AsRef<[u8]>, flags: &[&str]) -> Value {
    let run = Folder::with("input", content).run(&[&["report", "--format=json", "input"], flags].concat());
    contract::of_json(run.result());
    run.json()
}

#[track_caller]
fn report(content: impl AsRef<[u8]>) -> Value {
    report_with(content, &[])
}

fn items(list: &Value) -> impl Iterator<Item = &Value> {
    list.as_array().unwrap().iter()
}

/// The one whose `field` has `part` in it.
#[track_caller]
fn find<'a>(list: &'a Value, field: &str, part: &str) -> &'a Value {
    items(list)
        .find(|item| item[field].as_str().is_some_and(|text| text.contains(part)))
        .unwrap_or_else(|| panic!("no {part} in {list:#}"))
}

/// Each row's name and whole microseconds.
fn rows(list: &Value) -> Vec<(&str, i64)> {
    items(list).map(|row| (row["name"].as_str().unwrap(), microseconds(&row["seconds"]))).collect()
}

#[track_caller]
fn microseconds(seconds: &Value) -> i64 {
    (seconds.as_f64().unwrap() * 1e6).round() as i64
}

fn warns(report: &Value, words: &str) -> bool {
    items(&report["warnings"]).any(|warning| warning.as_str().unwrap().contains(words))
}
