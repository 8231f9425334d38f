//! Sources unlike a live recording, held to figures worked out by hand in `inputs`.

use serde_json::{Value, json};

use crate::inputs::{self, capture};
use crate::program::Folder;
use crate::recording::Recording;

fn report(recording: &Recording, format: &str) -> String {
    let run = Folder::with("in.wsc", capture(recording)).run(&["report", "in.wsc", "--format", format]);
    assert_eq!(run.stderr, "");
    run.result().to_owned()
}

fn json_report(recording: &Recording) -> Value {
    serde_json::from_str(&report(recording, "json")).unwrap()
}

fn columns(list: &Value, fields: &[&str]) -> Value {
    let pick = |item: &Value| fields.iter().map(|field| item.get(field).unwrap().clone()).collect::<Value>();
    list.as_array().unwrap().iter().map(pick).collect()
}

#[test]
fn nested_calls_count_once_and_leave_a_signed_remainder() {
    let report = json_report(&inputs::nested_calls());
    assert_eq!([&report["db_time_s"], &report["idle_s"], &report["duration_s"]], [6.0, 4.0, 10.0]);
    assert_eq!(
        columns(&report["profile"], &["name", "seconds", "count", "estimated", "parts"]),
        json!([
            ["CPU", 4.25, null, false, []],
            ["db file sequential read", 2.0, 1, false, []],
            ["Unaccounted", -0.25, null, false, []],
        ])
    );
    assert_eq!(columns(&report["idle"], &["name", "seconds"]), json!([["SQL*Net message from client", 4.0]]));
}

#[test]
fn a_statement_leaves_out_its_recursive_children() {
    let report = json_report(&inputs::nested_calls());
    let of = |start: &str| {
        let statements = report["statements"].as_array().unwrap();
        let it = statements.iter().find(|it| it["text"].as_str().unwrap().starts_with(start)).unwrap();
        json!([it["seconds"], it["executions"], columns(&it["profile"], &["name", "seconds"])])
    };
    assert_eq!(of("BEGIN"), json!([3.0, 1, [["CPU", 2.5], ["Unaccounted", 0.5]]]));
    assert_eq!(
        of("SELECT"),
        json!([3.0, 1, [["db file sequential read", 2.0], ["CPU", 1.75], ["Unaccounted", -0.75]]])
    );
}

#[test]
fn sums_keep_their_db_time_beside_a_separate_statement_breakdown() {
    let report = json_report(&inputs::sums_only());
    assert_eq!([&report["db_time_s"], &report["duration_s"]], [100.0, 3600.0]);
    assert_eq!(
        columns(&report["profile"], &["name", "seconds", "count", "parts"]),
        json!([["CPU", 60.0, null, []], ["log file sync", 30.0, 6000, []], ["Unaccounted", 10.0, null, []]])
    );
    assert_eq!(
        columns(&report["statements"], &["text", "seconds", "executions"]),
        json!([["BEGIN settle; END;", 80.0, null], ["SELECT total FROM orders", 70.0, null]])
    );
    assert_eq!(report["statements_sum_to_db_time"], false);
    assert_eq!(report["sessions"], json!([]));
}

#[test]
fn a_filter_on_a_dimension_that_the_source_lacks_is_an_error() {
    let folder = Folder::with("in.wsc", capture(&inputs::sums_only()));
    for (flag, value) in [
        ("--from", "1s"),
        ("--to", "1s"),
        ("--session", "101"),
        ("--user", "app"),
        ("--database", "shop"),
        ("--application", "web"),
        // The statement is listed, but the profile cannot be cut down to it.
        ("--statement", "settle"),
    ] {
        let phrases = ["AWR report", "does not divide its time by", &format!("Leave {flag} out")];
        folder.run(&["report", "in.wsc", flag, value]).assert_refused(2, &phrases);
    }
}

#[test]
fn samples_give_estimates_and_no_counts() {
    let report = json_report(&inputs::samples_only());
    let rows = |profile| columns(profile, &["name", "seconds", "estimated", "count"]);
    let expected = json!([["CPU", 1.5, true, null], ["transactionid", 0.5, true, null]]);
    assert_eq!(report["db_time_s"], 2.0);
    assert_eq!(rows(&report["profile"]), expected);
    assert_eq!(rows(&report["statements"][0]["profile"]), expected);
    assert_eq!(columns(&report["statements"], &["seconds", "executions"]), json!([[2.0, null]]));
}

#[test]
fn text_marks_only_estimates() {
    let sampled = report(&inputs::samples_only(), "text");
    assert!(["~1.50 s", "~500 ms", "~ marks an estimate"].iter().all(|it| sampled.contains(it)), "{sampled}");
    assert!(!report(&inputs::nested_calls(), "text").contains('~'));
}
