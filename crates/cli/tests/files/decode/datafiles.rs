//! Whole files.

use std::{
    fs::{self, File, FileTimes},
    time::SystemTime,
};

use serde_json::json;

use super::*;
use crate::program::{PROGRAM, Run};

/// Two blocks of headers, and then `blocks` with the addresses of their places.
fn datafile(blocks: Vec<Vec<u8>>) -> Vec<u8> {
    let mut first = [unhex("00a200000000c0ff"), vec![0; SIZE - 8]].concat();
    first[20..32]
        .copy_from_slice(&[SIZE as u32, blocks.len() as u32 + 1, 0x7a7b_7c7d].map(u32::to_le_bytes).concat());
    let mut second = clear();
    (second[0], second[SIZE - 3]) = (11, 11);
    let placed = (1u32..).zip([second].into_iter().chain(blocks)).flat_map(|(number, mut block)| {
        block[4..8].copy_from_slice(&number.to_le_bytes());
        balanced(block, 16)
    });
    balanced(first, 16).into_iter().chain(placed).collect()
}

fn answer(blocks: Vec<Vec<u8>>) -> Value {
    decode(datafile(blocks), &[])["summary"]["is_encrypted"].take()
}

#[test]
fn a_sentence_says_whether_a_file_is_encrypted() {
    let all = answer(vec![encrypted(); 300]);
    assert_eq!(
        [&all["answer"], &all["text"]],
        ["yes", "Yes: 300 of the 300 blocks that can hold data are encrypted."]
    );
    assert_eq!(answer(vec![clear(); 3])["answer"], "no");
    assert_eq!(answer(vec![encrypted(), clear()])["answer"], "partly");
    assert_eq!(answer(Vec::new())["answer"], "unknown");
    let noise = decode(encrypted()[20..].repeat(3), &[]);
    assert!(
        noise["summary"]["is_encrypted"]["text"].as_str().unwrap().contains("3 looked random"),
        "{noise}"
    );
}

#[test]
fn damage_is_listed_and_exits_with_3() {
    let mut file = datafile([vec![encrypted(); 200], vec![clear(); 4]].concat());
    file[150 * SIZE + 5000] ^= 4;
    file[202 * SIZE + SIZE / 2..][..SIZE / 2].fill(0);
    file[204 * SIZE..205 * SIZE].fill(0);
    file.truncate(205 * SIZE + 100);
    let folder = Folder::with("users01.dbf", file);
    let run = folder.run(&["decode", "users01.dbf"]);
    assert_eq!(run.code, Some(3), "{run:?}");
    insta::assert_snapshot!(run.stdout);
    let codes = ["149", "150", "151-201", "200-"]
        .map(|blocks| folder.run(&["decode", "users01.dbf", "-b", blocks]).code);
    assert_eq!(codes, [0, 3, 0, 3].map(Some));
}

#[test]
fn blocks_are_chosen_alike_from_a_file_a_pipe_and_an_archive() {
    let folder = Folder::with("in", datafile(vec![clear(); 300]));
    for source in
        [r#""$0" decode in"#, r#"cat in | "$0" decode -"#, r#"gzip -1 <in >in.gz; "$0" decode in.gz"#]
    {
        let script = format!("{source} --block 255-256 --format json");
        let document = Run::of(&mut folder.command("sh", &["-c", &script, PROGRAM])).json();
        assert_eq!(each(&document, "/header/rdba"), json!([255, 256]), "{source}");
    }
    let counted = folder.run(&["decode", "in", "--block=290-", "--summary", "--format=json"]).json();
    assert_eq!(json!([counted["blocks"], counted["summary"]["intact"]]), json!([[], 12]));
}

#[test]
fn a_file_is_recognised_after_megabytes_of_zeros() {
    let summary = &decode([vec![0; 300 * SIZE], clear()].concat(), &[])["summary"];
    assert_eq!(json!([summary["engine"], summary["empty"], summary["intact"]]), json!(["Oracle", 300, 1]));
}

#[test]
fn a_file_larger_than_the_memory_allowed_is_counted() {
    let folder = Folder::with("in", datafile(Vec::new()));
    File::options().write(true).open(folder.path("in")).unwrap().set_len(256 << 20).unwrap();
    let script = r#"ulimit -d 50000; "$0" decode in --format json"#;
    assert_eq!(
        Run::of(&mut folder.command("sh", &["-c", script, PROGRAM])).json()["summary"]["blocks"],
        32768
    );
}

#[test]
fn the_file_and_its_times_are_left_as_they_were() {
    let content = datafile(vec![clear()]);
    let folder = Folder::with("in", &content);
    File::open(folder.path("in"))
        .unwrap()
        .set_times(FileTimes::new().set_accessed(SystemTime::UNIX_EPOCH))
        .unwrap();
    let times = || {
        fs::metadata(folder.path("in")).map(|it| (it.accessed().unwrap(), it.modified().unwrap())).unwrap()
    };
    let before = times();
    folder.run(&["decode", "in"]).result();
    folder.run(&["decode", "in", "-o", "in"]).assert_refused(1, &["already exists"]);
    assert_eq!((times(), fs::read(folder.path("in")).unwrap() == content), (before, true));
}

#[test]
fn refusals_name_the_cause() {
    for (content, flags, code, phrase) in [
        (clear(), "missing", 1, "no such file"),
        (clear(), ".", 1, "folder"),
        (Vec::new(), "in", 1, "empty"),
        (b"select 1;\n".to_vec(), "in", 1, "no hex dump"),
        (b"\x1f\x8b\x01\x02\x03\0\0\0\0\0\0\0".to_vec(), "in", 1, "--input raw"),
        (clear(), "in --block 907", 1, "ends before block 907"),
        (clear(), "in --engine oracle --block-size 64k", 2, "no blocks of 65536 bytes"),
    ] {
        let arguments: Vec<_> = ["decode"].into_iter().chain(flags.split(' ')).collect();
        Folder::with("in", content).run(&arguments).assert_refused(code, &[phrase]);
    }
}
