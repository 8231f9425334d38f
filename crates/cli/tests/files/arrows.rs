//! Dependencies between the workspace's crates point one way.

use std::process::Command;

use serde_json::Value;

use crate::program::Run;

/// What each library may use, besides `model`. The program itself may use them all.
const ARROWS: &[(&str, &[&str])] = &[
    ("model", &[]),
    ("sqltext", &[]),
    ("format", &[]),
    ("host", &[]),
    ("symbols", &[]),
    ("engines", &["host", "sqltext", "symbols"]),
    ("capture", &["host", "symbols"]),
    ("recorder", &["capture", "engines", "host", "sql", "sqltext", "format", "symbols"]),
    ("import", &["format", "engines", "sqltext"]),
    ("analysis", &[]),
    ("render", &["analysis"]),
    ("sql", &["engines", "host"]),
    ("snap", &["analysis", "engines", "format", "host", "sql", "sqltext"]),
    ("lab", &["analysis", "format", "host", "sql", "recorder"]),
    ("net", &["analysis", "capture", "engines", "sql", "sqltext", "host"]),
    ("guard", &["capture", "engines", "sql", "sqltext", "host"]),
    ("doctor", &["analysis", "capture", "engines", "sql", "sqltext", "host"]),
    ("serve", &["import", "analysis", "render"]),
];

fn short_name(package: &Value) -> &str {
    package["name"].as_str().unwrap().trim_start_matches("waitscope-")
}

#[test]
fn crates_use_only_what_the_layout_allows() {
    let mut cargo = Command::new(env!("CARGO"));
    cargo.args(["metadata", "--no-deps", "--offline", "--format-version=1"]);
    let metadata = Run::of(cargo.current_dir(env!("CARGO_MANIFEST_DIR"))).json();
    let members = metadata["packages"].as_array().unwrap();

    let mut arrows = Vec::new();
    for library in members.iter().filter(|it| it["name"] != env!("CARGO_PKG_NAME")) {
        let name = short_name(library);
        let row = ARROWS.iter().find(|(user, _)| *user == name);
        let (_, allowed) = row.unwrap_or_else(|| panic!("{name} needs a line in ARROWS"));
        for dependency in library["dependencies"].as_array().unwrap() {
            // Development and build dependencies have a kind.
            if dependency["kind"].is_null() && members.iter().any(|it| it["name"] == dependency["name"]) {
                let used = short_name(dependency);
                arrows.push((format!("{name} -> {used}"), used == "model" || allowed.contains(&used)));
            }
        }
    }
    assert!(!arrows.is_empty(), "cargo's metadata was misread");
    let forbidden: Vec<_> = arrows.iter().filter(|(_, allowed)| !allowed).map(|(arrow, _)| arrow).collect();
    assert!(forbidden.is_empty(), "the layout does not allow {forbidden:?}");
}
