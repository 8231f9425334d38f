//! One block, in each form that people have it in.

use std::process::Command;

use serde_json::json;

use super::*;
use crate::program::Run;

fn as_gdb_prints(block: &[u8], keeps: impl Fn(usize) -> bool) -> String {
    let rows = block.chunks(8).enumerate().filter(|(at, _)| keeps(8 * at)).map(|(at, row)| {
        let values: String = row.iter().map(|byte| format!("\t{byte:#04x}")).collect();
        format!("{:#x}:{values}\n", 0x1_a557_6000 + 8 * at)
    });
    format!("(gdb) x/8192bx 0x1a5576000\n{}", rows.collect::<String>())
}

#[test]
fn flag_0x06_is_clear_and_has_the_row_that_oracle_printed() {
    let document = decode(clear(), &[]);
    let (block, header) = (&document["blocks"][0], &document["blocks"][0]["header"]);
    assert_eq!(
        json!([document["schema"], block["engine"], block["size"], block["number"]]),
        json!([1, "Oracle", SIZE, 907])
    );
    assert_eq!([&block["encryption"]["state"], &block["integrity"]["state"]], ["clear", "intact"]);
    assert_eq!(header["flags"], json!({"value": 0x06, "names": ["cleanout", "checksum"]}));
    assert_eq!(
        [&header["scn"], &header["computed_checksum"], &header["tail"]],
        [0x4e_9af4, 0x46dd, 0x9af4_0601u32]
    );
    assert_eq!(block["transaction_header"]["data_object"], 0x17bc3);
    let itl = ["xid", "uba", "flags", "scn_or_fsc"].map(|key| &block["itls"][0][key]);
    assert_eq!(itl, ["0x0007.01d.000001d0", "0x00000987.0390.27", "--U-", "fsc 0x0000.004e9af4"]);
    assert_eq!(json!([block["rows"][0]["offset"], block["rows"][0]["flags"]]), json!([0x1f8a, "--H-FL--"]));
    let column = json!({"hex": "41".repeat(10), "text": "AAAAAAAAAA", "looks_encrypted": false});
    assert_eq!(block["rows"][0]["columns"], json!([column]));
}

#[test]
fn flag_0x16_is_encrypted_and_shows_no_rows() {
    let block = &decode(encrypted(), &[])["blocks"][0];
    assert_eq!(
        json!([block["encryption"]["state"], block["encryption"]["inferred"]]),
        json!(["encrypted", false])
    );
    assert_eq!([&block["header"]["flags"]["value"], &block["header"]["checksum"]], [0x16, 0xf23a]);
    assert_eq!(
        json!([block["integrity"]["state"], block["rows"], block["itls"]]),
        json!(["intact", null, null])
    );
}

#[test]
fn text_shows_both_of_gdbs_dumps_with_their_middles_cut_out() {
    let cut = |block: &[u8]| as_gdb_prints(block, |at| !(144..8104).contains(&at));
    let session = format!("{}(gdb) c\nContinuing.\n{}", cut(&encrypted()), cut(&clear()));
    insta::assert_snapshot!(Folder::with("gdb.txt", session).run(&["decode", "gdb.txt"]).result());
}

#[test]
fn the_header_that_oracle_prints_of_an_encrypted_block_is_enough() {
    let trace = "buffer tsn: 5 rdba: 0x0000038b (1024/907)\nscn: 0x0.4e9af4 seq: 0x01 flg: 0x16 tail: 0x9af40601\n\
                 frmt: 0x02 chkval: 0xf23a type: 0x06=trans data\n";
    let block = &decode(trace, &[])["blocks"][0];
    assert_eq!([&block["encryption"]["state"], &block["integrity"]["state"]], ["encrypted", "unknown"]);
    assert_eq!(json!([block["number"], block["size"]]), json!([907, null]));
    let torn = Folder::with("in", trace.replace("0x9af40601", "0x11110601")).run(&["decode", "in"]);
    assert!(torn.code == Some(3) && torn.stdout.contains("TORN"), "{torn:?}");
}

#[test]
fn every_layout_of_ods_decodes_as_the_bytes_do() {
    let folder = Folder::with("block", clear());
    let expected = each(&decode(clear(), &[]), "/rows");
    for flags in ["", "-x", "-b", "-Ax -tx1z", "-Ad -tx4", "-tx8", "-An -v -tx1", "-An -v -tx4"] {
        let dump = Run::of(Command::new("od").args(flags.split_whitespace()).arg(folder.path("block")));
        let document = decode(dump.result(), &[]);
        assert_eq!(
            (each(&document, "/integrity/state"), each(&document, "/rows")),
            (json!(["intact"]), expected.clone()),
            "od {flags}"
        );
    }
}

#[test]
fn a_short_or_unknown_block_is_described() {
    let short = &decode(&clear()[..64], &[])["blocks"][0];
    assert_eq!(
        json!([short["bytes_present"], short["number"], short["header"]["tail"]]),
        json!([64, 907, null])
    );
    assert_eq!([&short["encryption"]["state"], &short["integrity"]["state"]], ["clear", "unknown"]);

    let unknown = &decode(&encrypted()[20..], &[])["blocks"][0];
    assert_eq!(
        json!([unknown["engine"], unknown["header"], unknown["kind"]]),
        json!([null, null, "unknown, random"])
    );
    assert_eq!(
        json!([unknown["encryption"]["state"], unknown["encryption"]["inferred"]]),
        json!(["unknown", true])
    );
    assert_eq!(unknown["contents"]["bytes_examined"], SIZE - 20);

    assert_eq!(each(&decode(&clear()[..12], &[]), "/engine"), json!([null]));
    assert_eq!(each(&decode("06a2", &["--input=raw"]), "/contents/start"), json!(["30366132"]));
    assert_eq!(
        each(&decode(clear(), &["--engine=mariadb", "--block-size=16k"]), "/engine"),
        json!(["InnoDB"])
    );
}

#[test]
fn a_block_full_of_text_is_not_taken_for_a_text() {
    let mut block = clear();
    block[0] = 27;
    block[SIZE - 3] = 27;
    block[20..SIZE - 4].fill(b'a');
    assert_eq!(each(&decode(balanced(block, 16), &[]), "/kind"), json!(["LOB"]));
}

#[test]
fn a_column_cannot_act_on_the_terminal() {
    for value in ["\x1b[2J\x07AAAAA", "\u{9b}2J\u{202e}AAA"] {
        let mut block = clear();
        block[SIZE - 14..SIZE - 4].copy_from_slice(value.as_bytes());
        let folder = Folder::with("in", balanced(block, 16));
        for format in ["--format=text", "--format=json"] {
            let run = folder.run(&["decode", "in", format]);
            assert!(run.result().replace(' ', "").contains("324a"), "{run:?}");
            assert!(run.stdout.chars().all(|it| it == '\n' || (' '..='~').contains(&it)), "{run:?}");
        }
    }
}
