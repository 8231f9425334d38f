//! `net model`, on inputs whose times can be summed by hand.

mod captures;
mod figures;
mod packets;
mod traces;

use serde_json::Value;

use crate::program::{Folder, Run};

fn run(folder: &Folder, line: &str) -> Run {
    folder.run(&["net", "model"].into_iter().chain(line.split_whitespace()).collect::<Vec<_>>())
}

#[track_caller]
fn clients(folder: &Folder, line: &str) -> Vec<Value> {
    run(folder, &format!("{line} --format=json")).json()["clients"].as_array().unwrap().clone()
}

/// Each figure is named by its JSON pointer.
#[track_caller]
fn assert_figures(client: &Value, figures: &[(&str, f64)]) {
    for &(path, expected) in figures {
        let found = client.pointer(path).and_then(Value::as_f64).unwrap_or(f64::NAN);
        assert!(
            (found - expected).abs() <= expected.abs() * 1e-6,
            "{path} is {found}, not {expected}: {client:#}"
        );
    }
}

#[track_caller]
fn assert_notes(client: &Value, phrases: &[&str]) {
    let notes = client["notes"].as_array().unwrap();
    assert_eq!(notes.len(), phrases.len(), "{notes:#?}");
    for (note, phrase) in notes.iter().zip(phrases) {
        assert!(note.as_str().unwrap().contains(phrase), "{phrase:?} is not in {note}");
    }
}
