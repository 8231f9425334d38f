//! `heatmap` on files and pipes.

mod corpus;
mod damage;
mod ours;
mod outputs;
mod pipes;
pub mod printers;
mod tools;

use serde_json::Value;

use crate::program::Folder;

#[track_caller]
fn map_with(content: impl AsRef<[u8]>, flags: &[&str]) -> Value {
    Folder::with("input", content).run(&[&["heatmap", "--format=json", "input"], flags].concat()).json()
}

#[track_caller]
fn map(content: impl AsRef<[u8]>) -> Value {
    map_with(content, &[])
}

fn items(list: &Value) -> impl Iterator<Item = &Value> {
    list.as_array().unwrap().iter()
}

fn microseconds(seconds: &Value) -> u64 {
    (seconds.as_f64().unwrap() * 1e6).round() as u64
}

/// Those with any operation: their start in microseconds, and their count.
fn buckets(map: &Value) -> Vec<(u64, u64)> {
    let all = items(&map["buckets"]).map(|it| (microseconds(&it["from_s"]), it["count"].as_u64().unwrap()));
    all.filter(|&(_, count)| count > 0).collect()
}

/// Each column's operations. A gap has none.
fn sums(map: &Value) -> Vec<Option<u64>> {
    let sum = |column: &Value| Some(column["counts"].as_array()?.iter().map(|it| it.as_u64().unwrap()).sum());
    items(&map["columns"]).map(sum).collect()
}

fn lengths(map: &Value) -> Vec<Option<f64>> {
    items(&map["columns"]).filter(|it| it["gap"] == false).map(|it| it["seconds"].as_f64()).collect()
}

#[track_caller]
fn assert_says(map: &Value, words: &str) {
    let said: Vec<_> = items(&map["warnings"]).chain(items(&map["notes"])).collect();
    assert!(said.iter().any(|it| it.as_str().unwrap().contains(words)), "{words:?} is not in {said:?}");
}
