//! A saved mail gives the result of the file in it.

use base64::{Engine, engine::general_purpose::STANDARD};
use serde_json::json;

use super::{fixture, report};
use crate::program::Folder;

fn multipart(kind: &str, parts: &[String]) -> String {
    let parts: String = parts.iter().map(|part| format!("--{kind}\r\n{part}\r\n")).collect();
    format!("Content-Type: multipart/{kind};\r\n boundary={kind}\r\n\r\n{parts}--{kind}--\r\n")
}

fn mail(content: &str) -> String {
    format!("From: dba@example.org\r\nSubject: slow\r\nMIME-Version: 1.0\r\n{content}")
}

fn text(kind: &str, content: &str) -> String {
    format!("Content-Type: text/{kind}\r\n\r\n{content}")
}

fn encoded(header: &str, content: &str) -> String {
    let lines: Vec<_> = content.as_bytes().chunks(57).map(|line| STANDARD.encode(line)).collect();
    format!("{header}\r\nContent-Transfer-Encoding: base64\r\n\r\n{}", lines.join("\r\n"))
}

fn attached(name: &str, content: &str) -> String {
    encoded(&format!("Content-Disposition: attachment; filename=\"{name}\""), content)
}

#[test]
fn a_trace_counts_once_wherever_it_stands() {
    let trace = fixture("replay.trc");
    let twice =
        multipart("alternative", &[text("plain", &trace), text("html", &format!("<pre>{trace}</pre>"))]);
    let logo = encoded("Content-Type: image/png; name=logo.png", "not read");
    let expected = report(&trace);
    for (case, content) in [
        ("attached", multipart("mixed", &[text("plain", "Here it is."), attached("a.trc", &trace), logo])),
        ("as text and as HTML", twice.clone()),
        ("also attached", multipart("mixed", &[twice, attached("a.trc", &trace)])),
        ("encoded text", encoded("Content-Type: text/plain", &trace)),
    ] {
        let found = report(mail(&content));
        assert_eq!((&found["profile"], &found["warnings"]), (&expected["profile"], &json!([])), "{case}");
    }
}

#[test]
fn an_attachment_of_another_kind_is_named() {
    let (plan, trace) = (attached("plan.pdf", "%PDF-1.7"), attached("a.trc", &fixture("9i.trc")));
    let found = report(mail(&multipart("mixed", &[plan.clone(), trace])));
    assert!(found["warnings"][0].as_str().unwrap().contains("\"plan.pdf\" in input was skipped"), "{found}");

    let alone = mail(&multipart("mixed", &[text("plain", "Here it is."), plan]));
    Folder::with("in.eml", alone)
        .run(&["report", "in.eml"])
        .assert_refused(1, &["plan.pdf", "a PDF document"]);
}

#[test]
fn a_mail_of_endless_parts_is_refused() {
    let folder = Folder::with("in.eml", mail(&multipart("mixed", &vec![String::new(); 200_000])));
    folder.run(&["report", "in.eml"]).assert_refused(1, &["too many parts", "Save its attachments"]);
}
