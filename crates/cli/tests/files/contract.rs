//! What every report promises, whatever its source.

use serde_json::Value;

use crate::shown::Figure;

const MOST_COLUMNS: usize = 100;

type Field = (&'static str, fn(&Value) -> bool);

const REPORT: &[Field] = &[
    ("schema", |it| *it == 1),
    ("db_time_s", Value::is_number),
    ("profile", |it| is_ranking(it, ROW)),
    ("idle", |it| is_ranking(it, ROW)),
    ("background", |it| is_ranking(it, ROW)),
    ("statements", |it| is_ranking(it, STATEMENT)),
    ("findings", |it| is_ranking(it, FINDING)),
    ("warnings", |it| it.as_array().is_some_and(|all| all.iter().all(Value::is_string))),
];
const ROW: &[Field] = &[
    ("name", Value::is_string),
    ("class", Value::is_string),
    ("seconds", Value::is_number),
    ("count", is_count_or_unknown),
    ("estimated", Value::is_boolean),
    ("parts", are_parts),
];
const PART: &[Field] = &[("name", Value::is_string), ("seconds", Value::is_number), ("parts", are_parts)];
const STATEMENT: &[Field] = &[
    ("id", Value::is_string),
    ("text", Value::is_string),
    ("executions", is_count_or_unknown),
    ("seconds", Value::is_number),
    ("profile", |it| is_ranking(it, ROW)),
];
const FINDING: &[Field] =
    &[("kind", Value::is_string), ("seconds", Value::is_number), ("text", Value::is_string)];
const COST: &[Field] = &[("cpu_s", Value::is_number), ("lost_events", Value::is_u64)];

fn is_count_or_unknown(value: &Value) -> bool {
    value.is_u64() || value.is_null()
}

fn are_parts(value: &Value) -> bool {
    is_ranking(value, PART)
}

/// A list of objects with these fields, largest first.
fn is_ranking(list: &Value, fields: &[Field]) -> bool {
    list.as_array().is_some_and(|items| {
        items.iter().for_each(|item| assert_fields(item, fields));
        items.is_sorted_by(|a, b| a["seconds"].as_f64() >= b["seconds"].as_f64())
    })
}

fn assert_fields(object: &Value, fields: &[Field]) {
    for (name, is_valid) in fields {
        assert!(object.get(name).is_some_and(is_valid), "{name} is missing or wrong: {}", object[name]);
    }
}

pub fn of_json(json: &str) {
    let report: Value = serde_json::from_str(json).unwrap();
    assert_fields(&report, REPORT);
    if !report["cost"].is_null() {
        assert_fields(&report["cost"], COST);
    }
    for (whole, rows) in [("idle_s", "idle"), ("background_s", "background")] {
        assert!(Figure::exact(&report[whole], &report[rows]).adds_up(), "{rows}: {}", report[rows]);
    }
    for client in report["clients"].as_array().unwrap() {
        let seconds = |field| client[field].as_f64().unwrap_or(0.0);
        let parts = seconds("network_s") + seconds("client_s") + seconds("pauses_s");
        assert!((parts - seconds("between_calls_s")).abs() <= 1e-9 * parts.abs().max(1.0), "{client}");
    }
    let mut statement_seconds = 0.0;
    for statement in report["statements"].as_array().unwrap() {
        let figure = Figure::exact(&statement["seconds"], &statement["profile"]);
        assert!(figure.adds_up(), "{statement}");
        statement_seconds += figure.seconds;
    }
    if report["statements_sum_to_db_time"].as_bool().unwrap() {
        let db_time = Figure::exact(&report["db_time_s"], &report["profile"]);
        assert!(db_time.agrees_with(statement_seconds), "statements sum to {statement_seconds}");
    }
}

pub fn of_text(text: &str) {
    assert_eq!(text.lines().find(|line| line.chars().count() > MOST_COLUMNS), None, "too wide");
}

pub fn of_html(html: &str) {
    assert!(html.starts_with("<!doctype html>") && html.ends_with("</html>\n"), "not a whole page");
}
