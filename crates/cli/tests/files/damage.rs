//! A damaged capture opens with a warning, and keeps what is sound.

use crate::inputs::{capture_and_total_ends, four_sessions};
use crate::program::Folder;

#[track_caller]
fn assert_salvaged(bytes: &[u8], flags: &[&str], db_time: f64, cause: &str) {
    let run = Folder::with("in.wsc", bytes).run(&[&["report", "in.wsc", "--format=json"], flags].concat());
    let report = run.json();
    assert_eq!(report["db_time_s"], db_time);
    let [warning] = &report["warnings"].as_array().unwrap()[..] else { panic!("{}", report["warnings"]) };
    let warning = warning.as_str().unwrap();
    assert!(warning.contains(cause) && warning.contains("copy the original again"), "{warning}");
    assert_eq!(run.stderr, format!("warning: {warning}\n"));
}

#[test]
fn a_flipped_byte_costs_only_its_chunk() {
    let (mut bytes, ends) = capture_and_total_ends(&four_sessions());
    bytes[ends[1] - 1] ^= 0xff;
    // The second total, of 0.2 s, is lost where a range needs single records. The first, of 0.1 s, is outside it.
    assert_salvaged(&bytes, &["--from=0.9"], 1.2, "is damaged from byte");
    // The whole report still finds it in the rollup.
    assert_salvaged(&bytes, &[], 1.5, "is damaged from byte");
}

#[test]
fn a_capture_cut_short_keeps_what_came_before() {
    let (bytes, ends) = capture_and_total_ends(&four_sessions());
    let into_the_last_total = &bytes[..ends[3] - 1];
    for flags in [&["--from=0"][..], &[]] {
        assert_salvaged(into_the_last_total, flags, 0.7, "cut short");
    }
}

#[test]
fn a_capture_cut_before_its_first_record_is_refused() {
    let (bytes, _) = capture_and_total_ends(&four_sessions());
    let run = Folder::with("in.wsc", &bytes[..20]).run(&["report", "in.wsc"]);
    run.assert_refused(1, &["no readable records", "Copy it again"]);
}
