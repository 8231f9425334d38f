//! Text and JSON, as a terminal gets them.

use proptest::prelude::*;
use serde_json::{Value, json};
use unicode_width::UnicodeWidthStr;
use waitscope_analysis::{Filter, Report};
use waitscope_render::TextOptions;

use crate::recording::{Recording, between, fold, live_source};
use crate::{rendered, scenes};

fn text(report: &Report, color: bool, top: usize) -> String {
    rendered(report, |report, out| waitscope_render::text(report, &TextOptions { color, top }, out))
}

fn is_inert(output: &str) -> bool {
    !output.chars().any(|it| (it.is_control() && it != '\n') || it == '\u{202e}')
}

#[test]
fn a_live_recording() {
    insta::assert_snapshot!(text(&scenes::shop().report(), false, 10));
}

#[test]
fn a_filtered_and_shortened_report() {
    let filter = Filter { users: vec!["app".into()], ..between("40s", "1m") };
    insta::assert_snapshot!(text(&fold(&[&scenes::shop()], filter).unwrap(), false, 1));
}

#[test]
fn sums_only() {
    insta::assert_snapshot!(text(&scenes::sums_only().report(), false, 10));
}

#[test]
fn nothing_recorded() {
    insta::assert_snapshot!(text(&Recording::new(live_source()).report(), false, 10));
}

#[test]
fn colour_adds_only_styles() {
    let report = scenes::shop().report();
    let coloured = text(&report, true, 10);
    let mut pieces = coloured.split('\x1b');
    let stripped: String =
        pieces.next().into_iter().chain(pieces.map(|it| it.split_once('m').unwrap().1)).collect();
    assert_ne!(stripped, coloured);
    assert_eq!(stripped, text(&report, false, 10));
}

#[test]
fn hostile_text_is_shown_and_survives_json() {
    let report = scenes::foreign(scenes::HOSTILE, 1).report();
    let (shown, json) = (text(&report, false, 10), rendered(&report, waitscope_render::json));
    assert!(is_inert(&shown) && is_inert(&json));
    assert!(shown.contains(r"\x1b]0;"), "{shown}");
    assert_eq!(serde_json::from_str::<Value>(&json).unwrap()["statements"][0]["text"], scenes::HOSTILE);
}

#[test]
fn json_has_the_documented_fields() {
    let report: Value =
        serde_json::from_str(&rendered(&scenes::shop().report(), waitscope_render::json)).unwrap();
    assert_eq!((&report["schema"], &report["from"]), (&json!(1), &json!("2025-06-01T23:59:50+02:00")));
    let reference = include_str!("../../../../docs/report.md");
    for path in [
        "",
        "/cost",
        "/sources/0",
        "/losses/0",
        "/profile/0",
        "/profile/0/parts/0",
        "/statements/0",
        "/statements/0/latency",
        "/sessions/0",
        "/findings/0",
        "/blocking/0",
        "/blocking/0/waiters/0",
        "/slow_calls/0",
        "/slow_calls/0/timeline/0",
        "/background_roles/0",
    ] {
        for field in report.pointer(path).unwrap().as_object().unwrap().keys() {
            assert!(reference.contains(&format!("`{field}`")), "docs/report.md lacks {path}/{field}");
        }
    }
}

#[test]
fn a_trace_and_an_awr_report() {
    insta::assert_snapshot!("trace", text(&scenes::oracle("every-line.trc"), false, 2));
    insta::assert_snapshot!("awr", text(&scenes::oracle("awr-19c.txt"), false, 1));
}

proptest! {
    #[test]
    fn any_input_fits_a_hundred_columns(
        foreign in prop_oneof![".{0,300}", "[表😀a \u{fe0f}❤\u{301}\n\x1b]{0,300}"],
        size in (any::<i64>(), 0..64u32).prop_map(|(size, shift)| size >> shift),
        top in 0..3usize,
    ) {
        let shown = text(&scenes::foreign(&foreign, size).report(), false, top);
        prop_assert!(is_inert(&shown));
        for line in shown.lines() {
            prop_assert!(line.width() <= 100, "{line}");
        }
    }
}
