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

#[test]
fn a_paste_on_one_line_can_be_read_again_after_a_statement_that_is_shorter_than_it_says() {
    let call = " EXEC #1:c=0,e=1000,p=0,cr=0,cu=0,mis=0,r=0,dep=0,og=4,tim=";
    let paste =
        format!("PARSING IN CURSOR #1 len=999 dep=0 uid=5 oct=3 END OF STMT{call}5000{call}6000{call}7000\n");
    assert_eq!(Folder::with("in", paste).run(&["report", "in", "--format=json"]).json()["db_time_s"], 0.003);
}
