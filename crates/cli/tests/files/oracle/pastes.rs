//! A file as people save, mail or paste it gives the clean file's result.

use serde_json::{Value, json};

use super::{fixture, items, report, report_with, tracer::Tracer};
use crate::program::Folder;

type Change = (&'static str, fn(&str) -> Vec<u8>);

fn each_line(text: &str, change: impl Fn(usize, &str) -> String) -> Vec<u8> {
    (1..).zip(text.lines()).map(|(number, line)| change(number, line)).collect::<String>().into_bytes()
}

fn squeezed(line: &str) -> String {
    line.split_whitespace().collect::<Vec<_>>().join(" ")
}

fn wrapped(text: &str, width: usize) -> Vec<u8> {
    each_line(text, |_, mut line| {
        let mut lines = String::new();
        while let Some(at) =
            line.as_bytes().get(..=width).and_then(|start| start.iter().rposition(|&byte| byte == b' '))
        {
            lines += &format!("{}\n", &line[..at]);
            line = &line[at + 1..];
        }
        lines + line + "\n"
    })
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
    ("quoted-printable", |text| {
        let line = |line: &str| {
            let codes: Vec<_> = line
                .bytes()
                .map(|byte| {
                    if byte == b'=' || byte > 126 {
                        format!("={byte:02X}")
                    } else {
                        char::from(byte).to_string()
                    }
                })
                .collect();
            codes.chunks(25).map(|chunk| chunk.concat()).collect::<Vec<_>>().join("=\n") + "\n"
        };
        [b"Content-Transfer-Encoding: quoted-printable\n\n".to_vec(), each_line(text, |_, it| line(it))]
            .concat()
    }),
    ("no last line break", |text| text.trim_end().into()),
];

const PLAIN_TEXT: &[Change] = &[
    ("quoted", |text| each_line(text, |_, line| format!("> {line}\n"))),
    ("numbered", |text| each_line(text, |number, line| format!("{number:6}\t{line}\n"))),
    ("numbered with colons", |text| each_line(text, |number, line| format!("{number}: {line}\n"))),
    ("numbered with bars", |text| each_line(text, |number, line| format!("{number:4} | {line}\n"))),
    ("on a web page", |text| {
        let escaped = text.replace('&', "&amp;").replace('<', "&lt;").replace('\'', "&#x27;");
        format!("<html><body><pre>\n{escaped}</pre></body></html>").into_bytes()
    }),
    ("garbled quotes", |text| text.replace(['é', 'è'], "e").replace('\'', "â€™").into_bytes()),
    ("curly quotes", |text| text.replace("='", "=‘").replace('\'', "’").into_bytes()),
    ("no-break spaces", |text| text.replace(' ', "\u{a0}").into_bytes()),
    ("spaces squeezed", |text| each_line(text, |_, line| squeezed(line) + "\n")),
    ("margins trimmed", |text| each_line(text, |_, line| format!("{}\n", line.trim()))),
];

const TRACE: &[Change] = &[
    ("line breaks lost", |text| each_line(text, |_, line| format!("{line} "))),
    ("numbered, with line breaks lost", |text| each_line(text, |number, line| format!("{number} {line} "))),
    ("wrapped at spaces", |text| wrapped(text, 76)),
    ("wrapped at a column", |text| {
        text.lines()
            .flat_map(|line| line.as_bytes().chunks(80).chain(line.is_empty().then_some(&[][..])))
            .flat_map(|piece| [piece, b"\n"].concat())
            .collect()
    }),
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
        report["statistics"],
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
fn a_mutex_waits_value_starts_no_line() {
    assert!(fixture("replay.trc").contains("idn=3114501 value="));
    assert_unchanged("replay.trc", &[PLAIN_TEXT, &TRACE[..2]]);
}

#[test]
fn text_reports() {
    assert_unchanged("awr-19c.txt", &[ANY_FILE, PLAIN_TEXT]);
    assert_unchanged("statspack-10g.txt", &[ANY_FILE, PLAIN_TEXT]);
}

#[test]
fn rulers_of_typographic_dashes() {
    let dashes: Change = ("dashes", |text| text.replace("---", "—").replace("--", "–").into_bytes());
    assert_unchanged("awr-19c.txt", &[&[dashes]]);
}

#[test]
fn a_report_with_wrapped_or_joined_lines_is_refused() {
    let clean = fixture("awr-19c.txt");
    for broken in [wrapped(&clean, 72), clean.replace('\n', " ").into_bytes()] {
        let run = Folder::with("input", broken).run(&["report", "input"]);
        run.assert_refused(1, &["wrapped or joined", "attachment"]);
    }
}

#[test]
fn literals_in_false_quotes_are_redacted() {
    for (open, close) in [("‘", "’"), ("´", "´"), ("‚", "‘"), ("&#39;", "&#39;"), ("â€˜", "â€™")]
    {
        let mut tracer = Tracer::new(1, 0);
        let sql = format!("select 1 from t where a={open}secret{close}");
        tracer.statement(1, &sql);
        tracer.call("EXEC", 1, 100, 0, |_| {});
        tracer.line(format_args!(
            "PARSE ERROR #2:len={} dep=0 uid=9 oct=3 lid=9 tim=1 err=911\n{sql} or b",
            sql.len() + 5
        ));
        let shown = report_with(&tracer.text, &["--redact"]).to_string();
        assert!(shown.contains("select ? from t where a") && !shown.contains("secret"), "{shown}");
    }
}

#[test]
fn a_comment_does_not_merge_statements_that_lost_their_line_breaks() {
    let mut tracer = Tracer::new(1, 0);
    for table in ["orders", "items"] {
        tracer.statement(1, &format!("select a -- first\nfrom {table}"));
        tracer.call("EXEC", 1, 100, 0, |_| {});
    }
    assert_eq!(items(&report(tracer.text.replace('\n', " "))["statements"]).count(), 2);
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
