//! A file as people save, mail or paste it gives the clean file's result.

use serde_json::{Value, json};

use super::{fixture, items, report};

type Change = (&'static str, fn(&str) -> Vec<u8>);

fn each_line(text: &str, change: impl Fn(usize, &str) -> String) -> Vec<u8> {
    (1..).zip(text.lines()).map(|(number, line)| change(number, line)).collect::<String>().into_bytes()
}

fn squeezed(line: &str) -> String {
    line.split_whitespace().collect::<Vec<_>>().join(" ")
}

const ANY_FILE: &[Change] = &[
    ("CRLF", |text| text.replace('\n', "\r\n").into_bytes()),
    ("BOM", |text| format!("\u{feff}{text}").into_bytes()),
    ("UTF-16", |text| format!("\u{feff}{text}").encode_utf16().flat_map(u16::to_le_bytes).collect()),
    ("UTF-16, big-endian with no BOM", |text| text.encode_utf16().flat_map(u16::to_be_bytes).collect()),
    ("Latin-1", |text| text.chars().map(|letter| letter as u8).collect()),
    ("mail", |text| {
        format!("From: dba@example.org\nSubject: slow\n\nHi, 2 of our 3 jobs are slow:\n\n{text}\n\nRegards\n-- \nRoom 12\n").into_bytes()
    }),
    ("indented", |text| each_line(text, |_, line| format!("    {line}\n"))),
    ("blank lines", |text| each_line(text, |_, line| format!("{line}\n\n"))),
    ("no last line break", |text| text.trim_end().into()),
];

const PLAIN_TEXT: &[Change] = &[
    ("quoted", |text| each_line(text, |_, line| format!("> {line}\n"))),
    ("numbered", |text| each_line(text, |number, line| format!("{number:6}\t{line}\n"))),
    ("numbered with colons", |text| each_line(text, |number, line| format!("{number}: {line}\n"))),
    ("curly quotes", |text| text.replace("='", "=‘").replace('\'', "’").into_bytes()),
    ("no-break spaces", |text| text.replace(' ', "\u{a0}").into_bytes()),
    ("spaces squeezed", |text| each_line(text, |_, line| squeezed(line) + "\n")),
    ("margins trimmed", |text| each_line(text, |_, line| format!("{}\n", line.trim()))),
];

const TRACE: &[Change] = &[
    ("line breaks lost", |text| each_line(text, |_, line| format!("{line} "))),
    ("numbered, with line breaks lost", |text| each_line(text, |number, line| format!("{number} {line} "))),
    ("no header", |text| text[text.find("\nFETCH").or(text.find("\n====")).unwrap()..].into()),
];

fn figures(report: &Value) -> Value {
    let mut statements: Vec<_> = items(&report["statements"])
        .map(|it| {
            json!([it["seconds"], it["executions"], it["sql_id"], it["calls"], it["errors"][0]["code"]])
        })
        .collect();
    statements.sort_by_key(Value::to_string);
    json!([
        report["profile"],
        report["idle"],
        report["background"],
        statements,
        items(&report["findings"]).map(|it| &it["kind"]).collect::<Vec<_>>()
    ])
}

fn assert_unchanged(name: &str, changes: &[&[Change]]) {
    let clean = fixture(name);
    let expected = figures(&report(&clean));
    let differing: Vec<_> = changes
        .concat()
        .into_iter()
        .filter(|(_, change)| figures(&report(change(&clean))) != expected)
        .map(|it| it.0)
        .collect();
    assert_eq!(differing, [""; 0], "{name}");
}

#[test]
fn traces() {
    assert_unchanged("every-line.trc", &[ANY_FILE, PLAIN_TEXT, TRACE]);
}

#[test]
fn text_reports() {
    assert_unchanged("awr-19c.txt", &[ANY_FILE, PLAIN_TEXT]);
    assert_unchanged("statspack-10g.txt", &[ANY_FILE, PLAIN_TEXT]);
}

#[test]
fn html_reports() {
    assert_unchanged("awr-rac-german.html", &[ANY_FILE]);
}

#[test]
fn a_legacy_character_set_keeps_its_letters() {
    let latin: Vec<u8> = fixture("every-line.trc").chars().map(|letter| letter as u8).collect();
    assert!(report(latin)["statements"][0]["example"].as_str().unwrap().contains("café crème"));
}
