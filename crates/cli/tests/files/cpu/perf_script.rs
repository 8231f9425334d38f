//! The output of `perf script`, and folded stacks.

use std::fs::File;

use serde_json::json;

use super::*;
use crate::program::PROGRAM;

fn folded(text: &str, flags: &[&str]) -> String {
    run(text, &[&["--format=folded"], flags].concat()).result().to_owned()
}

#[test]
fn every_tools_form_of_the_profile_shows_encryption_split_into_cipher_and_checking() {
    for (name, text) in profiles::all() {
        let profile = profile(text, &[]);
        assert_eq!(shares(&profile["layers"], "name"), profiles::LAYERS, "{name}");
        assert_eq!(
            [figures(&profile, "kdr4chk"), figures(&profile, "kcbchk_ctx")],
            ["29.50 29.50", "0.00 45.00"]
        );
        let known = if name == "folded stacks" { json!([null, null, 1.0]) } else { json!([200, 2.0, 1.0]) };
        assert_eq!(
            json!(["samples", "seconds", "whole_stacks"].map(|field| &profile[field])),
            known,
            "{name}"
        );
        assert_eq!(profile["sources"][0]["engine"], "Oracle Database");
    }
}

#[test]
fn it_is_read_compressed_from_a_pipe_and_as_windows_and_mail_leave_it() {
    let folder = Folder::with("plain", profiles::script());
    assert!(folder.command("gzip", &["plain"]).status().unwrap().success());
    let mut piped = folder.command(PROGRAM, &["cpu", "-", "--format=json"]);
    assert_eq!(Run::of(piped.stdin(File::open(folder.path("plain.gz")).unwrap())).json()["samples"], 200);
    for (name, text) in profiles::all() {
        let quoted: String =
            text.lines().map(|line| format!("> {}\r\n", line.replace("  ", " \u{a0}"))).collect();
        let profile = profile(quoted, &[]);
        assert_eq!(
            (shares(&profile["layers"], "name"), warnings(&profile)),
            (profiles::LAYERS.into(), "".into()),
            "{name}"
        );
    }
}

#[test]
fn times_and_threads_can_be_chosen() {
    assert_eq!(profile(profiles::script(), &["--from", "1.5s"])["samples"], 50);
    let threads = "my pool 7/8 cycles:\n\t1a f (/x)\n\nmy pool 7/9 cycles:\n\t1a g (/x)\n\nsh 5/5 cycles:\n\t1a h (/x)\n";
    assert_eq!(folded(threads, &["--session", "7"]), "my pool;f 1\nmy pool;g 1\n");
    assert_eq!(folded(threads, &["--session", "9"]), "my pool;g 1\n");
}

#[test]
fn only_one_event_is_summed_and_the_others_are_named() {
    let text = "a 1 1.0: 900 instructions: 1a f (/x)\na 1 1.1: 10 cycles:u: 1a g (/x)\na 1 1.2: 30 cycles:u: 1a f (/x)\n";
    let cycles = profile(text, &[]);
    assert_eq!(
        json!([cycles["sampling"]["event"], cycles["weight"], cycles["seconds"]]),
        json!(["cycles:u", 40.0, null])
    );
    assert!(warnings(&cycles).contains("Only cycles:u is summed. The input also has instructions"));
    // Without call chains, a total cannot be known.
    assert_eq!(figures(&cycles, "f"), "75.00 null");
    assert_eq!(folded(text, &["--event", "instructions"]), "a;f 900\n");
    run(text, &["--event", "faults"]).assert_refused(2, &["Choose from: cycles:u, instructions"]);
}

#[test]
fn inlined_frames_odd_names_and_source_lines_keep_the_stack_whole() {
    let text = "\
# hostname : db9
dd 1 1.0: 5 cycles:
\t11ec less<int (int)>::operator()+0x1 (inlined)
  stl.h:7 (inlined)
\t11ec Lib;::run(int, char)+0x11 (/opt/a b/lib.so (deleted))
  lib.cc:8
\t2200 [unknown] (/bin/dd)
\t12c3 main+0x39 (/bin/dd)
\tffffffffffffffff [unknown] ([unknown])
";
    assert_eq!(folded(text, &[]), "dd;main;[dd];Lib:::run(int, char);less<int (int)>::operator() 5\n");
    let profile = profile(text, &["--function", "lib;::run"]);
    assert_eq!(
        json!([profile["functions"][0]["module"], profile["sources"][0]["host"]]),
        json!(["lib.so", "db9"])
    );
    assert_eq!(warnings(&profile), "");
    let bare = "dd \n\t            11ec f\n\t            12c3 main\n\ndd \n\t            12c3 main\n";
    assert_eq!(folded(bare, &[]), "dd;main 1\ndd;main;f 1\n");
}

#[test]
fn damaged_lines_and_lost_samples_are_counted_and_join_no_other_sample() {
    let text = "a 1 1.0: 5 cycles:\n\t1a f (/x)\n\na 1 garbled\n\t1a g (/x)\n\na 1 1.1: PERF_RECORD_LOST lost 12\n\
                a 1 1.2: 5 cycles:\n\t1a f (/x)\n\t1b mai";
    assert_eq!(folded(text, &[]), "a;[unknown];f 5\na;f 5\n");
    let warnings = warnings(&profile(text, &[]));
    assert!(
        warnings.contains("perf lost: 12") && warnings.contains("read: 3. The first is line 4."),
        "{warnings}"
    );
}

#[test]
fn folded_stacks_come_back_as_they_went_in() {
    let text = "main;a b(int);vfs_read_[k] 7\nmain;c 2\n";
    assert_eq!(folded(text, &[]), text);
    assert_eq!(folded("main;hot_[j];-;vfs_read 3\n", &[]), "main;hot;vfs_read_[k] 3\n");
    assert_eq!(figures(&profile("a;b 0.25\na;c 0.75\n", &[]), "b"), "25.00 25.00");
    // Without its command, an engine is known by its functions.
    let nameless = profiles::folded().replace("oracle;", "");
    assert_eq!(shares(&profile(nameless, &[])["layers"], "name"), profiles::LAYERS);
}
