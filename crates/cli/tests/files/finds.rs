//! Inputs that once made a reader fail, each written anew from what the fuzzer found.

use crate::program::Folder;

const TRACE: &str = include_str!("../../../../testdata/oracle/9i.trc");

#[test]
fn a_wait_too_long_for_nanoseconds_is_a_damaged_line() {
    let trace = format!("{TRACE}WAIT #1: nam='latch free' ela= 999999999999999999 p1=1 p2=1 p3=1\n");
    let [sound, damaged] =
        [TRACE, &trace].map(|text| Folder::with("in", text).run(&["report", "in", "--format=json"]).json());
    assert_eq!(damaged["db_time_s"], sound["db_time_s"]);
    assert_ne!(damaged["warnings"], sound["warnings"]);
}
