//! `waitscope cpu`, and what stacks add to the report.

mod captures;
mod corpus;
mod perf_report;
mod perf_script;
pub mod profiles;
mod real_perf;
mod refusals;
mod report;

use serde_json::Value;

use crate::inputs::capture;
use crate::program::{Folder, Run};
use crate::sampled::encrypted;

fn run(content: impl AsRef<[u8]>, flags: &[&str]) -> Run {
    Folder::with("input", content).run(&[&["cpu", "input"], flags].concat())
}

#[track_caller]
fn profile(content: impl AsRef<[u8]>, flags: &[&str]) -> Value {
    run(content, &[&["--format=json"], flags].concat()).json()
}

fn sealed() -> Vec<u8> {
    capture(&encrypted("stock"))
}

fn items(list: &Value) -> &[Value] {
    list.as_array().unwrap()
}

/// As perf prints it. Null stays null.
fn percent(share: &Value) -> String {
    share.as_f64().map_or("null".to_owned(), |share| format!("{:.2}", share * 100.0))
}

/// Such as `execute 60.00, memory 40.00`, with any parts in brackets.
fn shares(list: &Value, name: &str) -> String {
    let entry = |item: &Value| {
        let parts = item.get("parts").filter(|parts| !items(parts).is_empty());
        let parts = parts.map(|parts| format!(" [{}]", shares(parts, name))).unwrap_or_default();
        format!("{} {}{parts}", item[name].as_str().unwrap_or("null"), percent(&item["share"]))
    };
    items(list).iter().map(entry).collect::<Vec<_>>().join(", ")
}

#[track_caller]
fn function<'a>(profile: &'a Value, name: &str) -> &'a Value {
    items(&profile["functions"]).iter().find(|it| it["name"] == name).unwrap_or_else(|| panic!("no {name}"))
}

/// Its own share and its total.
#[track_caller]
fn figures(profile: &Value, name: &str) -> String {
    let function = function(profile, name);
    format!("{} {}", percent(&function["self_share"]), percent(&function["total_share"]))
}

fn warnings(profile: &Value) -> String {
    items(&profile["warnings"]).iter().map(|it| it.as_str().unwrap()).collect::<Vec<_>>().join("\n")
}

/// Every list is sorted, and adds up to the whole at every depth.
pub fn assert_adds_up(profile: &Value) {
    fn check(list: &Value, key: &str, whole: f64) {
        let shares: Vec<_> = items(list).iter().filter_map(|it| it[key].as_f64()).collect();
        assert!(shares.is_sorted_by(|a, b| a >= b), "{list}");
        assert!(shares.is_empty() || (shares.iter().sum::<f64>() - whole).abs() < 1e-9, "{list}");
        for item in items(list) {
            item.get("parts").inspect(|parts| check(parts, "share", item["share"].as_f64().unwrap()));
            item.get("layers").inspect(|layers| check(layers, "share", 1.0));
        }
    }
    assert_eq!(profile["schema"], 1);
    assert!(!items(&profile["layers"]).is_empty());
    ["layers", "statements", "sessions", "roles", "waits"]
        .iter()
        .for_each(|list| check(&profile[list], "share", 1.0));
    check(&profile["functions"], "self_share", 1.0);
}
