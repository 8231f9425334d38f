//! What `cpu` cannot show is refused with the remedy.

use std::fs;

use super::*;
use crate::inputs::four_sessions;

#[test]
fn other_files_are_named_for_what_they_are() {
    for (content, phrase) in [
        ("PERFILE2\0\0", "perf script -i FILE | waitscope cpu -"),
        ("CPU ID FUNCTION:NAME\n\n   genunix`fop_read+0x20\n   unix`sys_call\n   12\n", "stackcollapse.pl"),
        ("io_submit+0x10/0x20\nState:\tR (running)\n\nOn CPU (Oracle state)\n1\n", "Canali's profilers"),
        ("read(3, \"\", 8) = 0\nclose(3) = 0\n", "strace"),
        ("-- Session Snapper v4.11\n", "waitscope snap"),
        ("main;a 1 2\nmain;b 3 4\n", "two counts"),
        ("name;when;size\nfirst;2025-01-02 10;4\n", "looks like text"),
    ] {
        run(content, &[]).assert_refused(1, &[phrase]);
    }
}

#[test]
fn what_a_source_does_not_know_cannot_be_asked_of_it() {
    run(capture(&four_sessions()), &[]).assert_refused(2, &["holds no stacks", "record --stacks"]);
    for (flags, phrase) in [
        (&["--off-cpu"][..], "no stacks of sleeps"),
        (&["--statement", "x"], "does not divide its time by statement"),
        (&["--wait", "x"], "does not divide its time by wait event"),
        (&["--work", "idle"], "does not divide its time by kind of work"),
        (&["--session", "1"], "does not divide its time by session"),
        (&["--from", "1s"], "does not divide its time by when it was spent"),
    ] {
        run(profiles::folded(), flags).assert_refused(2, &[phrase]);
    }
    run(sealed(), &["--wait", "WALSync"])
        .assert_refused(2, &["Choose from: \"direct path read\", \"log file sync\""]);
    let unknown = run(sealed(), &["--layer", "and"]);
    assert!(unknown.code == Some(2) && unknown.stderr.contains("the layers are: parse and plan, execute"));
}

#[test]
fn inputs_add_up_only_in_one_measure_and_only_once() {
    let folder = Folder::with("script", profiles::script());
    fs::write(folder.path("folded"), profiles::folded()).unwrap();
    fs::write(folder.path("capture"), sealed()).unwrap();
    assert_eq!(folder.run(&["cpu", "script", "capture", "--format=json"]).json()["seconds"], 6.0);
    folder.run(&["cpu", "script", "folded"]).assert_refused(2, &["cannot be added together: one has time"]);
    folder.run(&["cpu", "folded", "folded"]).assert_refused(1, &["counted twice"]);
}
