//! Pin's debugtrace output, through `waitscope functions`.

use std::{fs::File, process::Command};

use serde_json::{Value, json};

use crate::program::{Folder, PROGRAM, Run};

const TRACE: &str = "\
         3 @@@ return underflow
Return 0x00007f0000001018 /lib64/libc.so.6:read+0x000000000018 returns: 0x40
        20 Call 0x0000000000401010 /opt/db/server:serve+0x000000000010 -> 0x0000000000402000 /opt/db/server:get_block(0x5, 0x38b, ...)
        31 | Call 0x0000000000402020 /opt/db/server:get_block+0x000000000020 -> 0x0000000000403000 /opt/db/server:decrypt(0x1000, 0x2000, ...)
        40 | | Call 0x0000000000403008 /opt/db/server:decrypt+0x000000000008 -> 0x0000000000404000 /opt/db/server:copy(0x1014, 0, ...)
        42 | | Tailcall 0x0000000000404004 /opt/db/server:copy+0x000000000004 -> 0x0000000000404100 /opt/db/server:copy.fast(0x1014, 0, ...)
        90 | | Return 0x0000000000404180 /opt/db/server:copy.fast+0x000000000080 returns: 0x1014
        95 | | Call 0x0000000000403030 /opt/db/server:decrypt+0x000000000030 -> 0x0000000000405000 /opt/db/server:check(0x1000, 0, ...)
        99 | | | Call 0x0000000000405010 /opt/db/server:check+0x000000000010 -> 0x0000000000400400 /opt/db/server:memcmp@plt(0x1000, 0x3000, ...)
       120 | | | Return 0x00007f0000002040 /lib64/libc.so.6:__memcmp_sse2+0x000000000040 returns: 0
       122 | | Return 0x0000000000405020 /opt/db/server:check+0x000000000020 returns: 0x1
       125 | Return 0x0000000000403040 /opt/db/server:decrypt+0x000000000040 returns: 0
       130 | Call 0x0000000000402040 /opt/db/server:get_block+0x000000000040 -> 0x0000000000405000 /opt/db/server:check(0x1000, 0x1, ...)
       140 | Return 0x0000000000405020 /opt/db/server:check+0x000000000020 returns: 0x2
       144 Return 0x0000000000402050 /opt/db/server:get_block+0x000000000050 returns: 0x1014
";

const WHOLE: &str = "read 0x40, get_block 0x1014, .decrypt 0x0, ..copy 0x1014, ...copy.fast 0x1014, ..check 0x1, \
                     ...memcmp@plt 0x0, .check 0x2";

fn run(trace: &str, flags: &str) -> Run {
    let arguments: Vec<_> = ["functions", "in.out"].into_iter().chain(flags.split_whitespace()).collect();
    Folder::with("in.out", trace).run(&arguments)
}

/// A dot for each level, and the result or how else it ended.
fn outline(document: &Value) -> String {
    let line = |call: &Value| {
        let end = call["returned"][0]["value"].as_str().or(call["ending"].as_str()).unwrap();
        format!(
            "{}{} {end}",
            ".".repeat(call["depth"].as_u64().unwrap() as usize),
            call["function"].as_str().unwrap()
        )
    };
    document["calls"].as_array().unwrap().iter().map(line).collect::<Vec<_>>().join(", ")
}

fn tree(trace: &str, flags: &str) -> String {
    outline(&run(trace, &format!("--format json {flags}")).json())
}

#[test]
fn text_has_the_tree_and_the_sums() {
    insta::assert_snapshot!(run(TRACE, "").result());
}

#[test]
fn json_has_counts_and_no_times() {
    let document = run(TRACE, "--format json").json();
    assert_eq!((&document["schema"], outline(&document).as_str()), (&json!(1), WHOLE));
    let check = &document["functions"][0];
    assert_eq!(
        json!([check["function"], check["module"], check["calls"], check["total_s"]]),
        json!(["check", "server", 2, null])
    );
    let jump = &document["calls"][4];
    assert_eq!(
        json!([jump["tail_call"], jump["parent"], jump["seconds"]]),
        json!([true, document["calls"][3]["id"], null])
    );
    assert_eq!(run(TRACE, "--format json --summary").json().get("calls"), None);
}

#[test]
fn names_under_depth_and_the_limit_choose_calls() {
    for (flags, expected) in [
        ("check get_*", "get_block 0x1014, .check 0x1, .check 0x2"),
        ("copy", "copy 0x1014, .copy.fast 0x1014"),
        ("libc:*", "read 0x40"),
        ("--under decrypt check", "decrypt 0x0, .check 0x1"),
        ("--under get_block --depth 1", "get_block 0x1014, .decrypt 0x0, .check 0x2"),
        ("--under check", "check 0x1, .memcmp@plt 0x0, check 0x2"),
        ("--under decrypt --except copy* --except check", "decrypt 0x0, .memcmp@plt 0x0"),
        ("--depth 1", "read 0x40, get_block 0x1014"),
        ("--under decrypt --limit 3", "decrypt still-running, .copy 0x1014, ..copy.fast 0x1014"),
    ] {
        assert_eq!(tree(TRACE, flags), expected, "{flags}");
    }
    run(TRACE, "--under decrpyt")
        .assert_refused(2, &["no function in the trace is called decrpyt", "nearest are: decrypt"]);
}

#[test]
fn a_paste_that_was_filtered_and_joined_pairs_only_what_belongs_together() {
    let paste = "The fetch looks like this:\n\n\
                 \x20| | > fetch(0x1, 0, ...)\n\
                 \x20| | | | | > pread64@plt(0x100, 0x2000, ...)\n\
                 \x20| | < fetch+0x000000000048 returns: 0x14  | | > copy(0x1, 0x2, ...)\n\
                 \x20| | <> copy.fast(0x1, 0x2, ...)\n\
                 \x20| | < copy.fast+0x07 returns: 0x1\n\
                 \x20| | > hash(0, 0, ...)\n\
                 and much later:\n\
                 \x20| | < check+0x0ff returns: 0x9\n";
    assert_eq!(
        tree(paste, ""),
        "fetch 0x14, .pread64@plt not-seen, copy 0x1, .copy.fast 0x1, hash not-seen, check 0x9"
    );
}

#[test]
fn longjmp_leaves_calls_without_return_though_pin_goes_on_indenting() {
    let trace = "Call 0x1 a:main+0x1 -> 0x2 a:run(0, 0, ...)\n\
                 | Call 0x1 a:run+0x1 -> 0x2 a:fail(0, 0, ...)\n\
                 | | Call 0x1 a:fail+0x1 -> 0x2 a:longjmp@plt(0, 0, ...)\n\
                 | | | Call 0x1 a:run+0x9 -> 0x2 a:recover(0, 0, ...)\n\
                 | | | Return 0x1 a:recover+0x1 returns: 0x1\n\
                 | | Return 0x1 a:run+0x20 returns: 0x2\n\
                 | | Call 0x1 a:main+0x9 -> 0x2 a:next(0, 0, ...)\n";
    let left = "left-without-return";
    assert_eq!(
        tree(trace, ""),
        format!("run 0x2, .fail {left}, ..longjmp@plt {left}, .recover 0x1, next not-seen")
    );
}

#[test]
fn it_is_read_wrapped_compressed_and_from_standard_input_and_a_cut_is_told() {
    assert_eq!(tree(&TRACE.replace(" -> ", " ->\r\n").replace(" returns", "\nreturns"), ""), WHOLE);
    let folder = Folder::with("in.out", TRACE);
    assert!(Command::new("gzip").arg(folder.path("in.out")).status().unwrap().success());
    let mut command = folder.command(PROGRAM, &["functions", "-", "--format=json"]);
    assert_eq!(outline(&Run::of(command.stdin(File::open(folder.path("in.out.gz")).unwrap())).json()), WHOLE);

    let cut = run(&TRACE[..TRACE.len() - 16], "--format json");
    assert!(
        outline(&cut.json()).contains("get_block not-seen") && cut.stderr.contains("1, from line 15 on"),
        "{cut:?}"
    );
}

#[test]
fn other_commands_and_other_files_are_told_what_to_do() {
    let folder = Folder::with("in.out", TRACE);
    folder.run(&["report", "in.out"]).assert_refused(1, &["Pin's debugtrace", "`waitscope functions`"]);
    folder.run(&["functions", "palloc"]).assert_refused(2, &["there is no file palloc", "give --pid"]);
    run("some text\n", "").assert_refused(1, &["has no calls", "give --pid"]);
    assert_eq!(run(TRACE, "--show arg1:str").code, Some(2));
}
