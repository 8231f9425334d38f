use proptest::{collection::vec, prelude::*};

use super::*;

fn dumps(text: &str) -> Vec<Dump> {
    let mut dumps = Vec::new();
    read(&mut text.as_bytes(), &mut |dump| dumps.push(dump)).unwrap();
    dumps
}

fn bytes(text: &str) -> Vec<Vec<u8>> {
    dumps(text).into_iter().map(|dump| dump.bytes).collect()
}

fn groups(row: &[u8], width: usize, are_words: bool, prefix: &str) -> String {
    let digits = |group: &[u8]| {
        let mut digits = Vec::from_iter(group.iter().map(|byte| format!("{byte:02x}")));
        digits[..if are_words { group.len() } else { 0 }].reverse();
        digits.concat()
    };
    row.chunks(width).map(|group| format!("{prefix}{}", digits(group))).collect()
}

fn shown(row: &[u8]) -> String {
    row.iter().map(|&it| if (32..127).contains(&it) { char::from(it) } else { '.' }).collect()
}

type Printer = fn(usize, &[u8]) -> String;

/// Each with what stands for rows that repeat the one before, if anything does.
const PRINTERS: [(Printer, Option<&str>); 11] = [
    (|at, row| format!("{:#x}:{}", 0x7f00_0000 + at, groups(row, 1, true, "\t0x")), None),
    (|at, row| format!("{:#x} <a::b<c>+{at}>:{}", 0x5000 + at, groups(row, 2, true, "\t0x")), None),
    (|at, row| format!("\x1b[34m{:#x}\x1b[m:{}", 0x5000 + at, groups(row, 8, true, "\t0x")), None),
    (
        |at, row| format!("{:X}{}  [{}]", 0xb5e5_3e00 + at, groups(row, 4, true, " "), shown(row)),
        Some("Repeat N times"),
    ),
    (|at, row| format!("{at:08x}:{}  {}", groups(row, 2, false, " "), shown(row)), Some("*")),
    (
        |at, row| {
            format!(
                "  │ │ {at:08x} {} {}  |{}|",
                groups(&row[..8], 1, true, " "),
                groups(&row[8..], 1, true, " "),
                shown(row)
            )
        },
        Some("  │ │ *"),
    ),
    (|at, row| format!("12:00:01.5 4711 | {at:08x} {}  |{}|", groups(row, 1, true, " "), shown(row)), None),
    (|at, row| format!("{at:07x}{}", groups(row, 2, true, " ")), Some("*")),
    (|at, row| format!("{at:07o}{}", groups(row, 4, true, " ")), Some("*")),
    (|at, row| format!("{at:07}{}  >{}<", groups(row, 1, true, " "), shown(row)), Some("*")),
    (|_, row| groups(row, 1, true, ""), None),
];

/// The first two rows and the last are always there.
fn printed(data: &[u8], (print, mark): (Printer, Option<&str>)) -> String {
    let (rows, mut lines, mut skipped) = (Vec::from_iter(data.chunks(16)), Vec::new(), 0);
    for (at, row) in rows.iter().enumerate() {
        if mark.is_some() && at > 1 && at + 1 < rows.len() && rows[at - 1] == *row {
            skipped += 1;
            continue;
        }
        lines.extend(mark.filter(|_| skipped > 0).map(|mark| mark.replace('N', &skipped.to_string())));
        lines.push(print(16 * at, row));
        skipped = 0;
    }
    lines.join("\n")
}

fn data() -> impl Strategy<Value = Vec<u8>> {
    let like_hex = prop::sample::select(&b"0123abcdef  x:|[>*"[..]);
    let row = prop_oneof![Just(vec![0; 16]), vec(any::<u8>(), 16), vec(like_hex, 16)];
    vec(row, 1..20).prop_map(|rows| rows.concat())
}

proptest! {
    #[test]
    fn every_style_gives_its_bytes_back(first in data(), second in data(), style in 0..PRINTERS.len() - 1) {
        let [one, other] = [&first, &second].map(|data| printed(data, PRINTERS[style]));
        prop_assert_eq!(bytes(&format!("$ dump it\r\n{one}\n\nand on return:\n{other}\n")), [first.clone(), second]);
        prop_assert_eq!(bytes(&printed(&first, PRINTERS[PRINTERS.len() - 1])), [first]);
    }

    #[test]
    fn nothing_panics(data in data(), style in 0..PRINTERS.len(), edits in vec((any::<prop::sample::Index>(), 0..30usize, EDIT), 0..8)) {
        let mut text: Vec<char> = printed(&data, PRINTERS[style]).chars().collect();
        for (at, length, new) in edits {
            let at = at.index(text.len() + 1);
            text.splice(at..text.len().min(at + length), new.chars());
        }
        let _ = read(&mut String::from_iter(text).as_bytes(), &mut |dump| assert!(!dump.bytes.is_empty()));
    }
}

const EDIT: &str = r"(\n|\*|0x|:|  |é|\\x|[0-9a-f]{1,17}|\nRepeat [0-9]{1,20} times\n|\nDump of memory from 0x[0-9a-f]\n|\.\.\.){0,4}";

#[test]
fn gdbs_prompts_pager_and_wrapped_rows_do_not_break_a_dump() {
    let text = "(gdb) x/4xw $rdi\n0x1000:\t0x04030201\n\t0x08070605\n--Type <RET> for more, q to quit, c to continue without \
                paging--c\n(gdb) \n--Type <RET> for more--0x1008:\t0x0a09\tCannot access memory at address 0x100a";
    assert_eq!(bytes(text), [Vec::from_iter(1..=10)]);
}

#[test]
fn rows_left_out_are_a_gap_and_never_zeros() {
    let row =
        |at| format!("{at:08x}  01 02 03 04 05 06 07 08  09 0a 0b 0c 0d 0e 0f 10  |................|\n");
    let [dump] = &dumps(&[row(0), row(16), "*\n...snip...\n".into(), row(96), row(128)].concat())[..] else {
        panic!()
    };
    assert_eq!((dump.bytes.len(), &dump.gaps[..]), (144, &[32..96, 112..128][..]));
    assert_eq!(bytes(&[row(0), row(1 << 20)].concat()).len(), 2);
}

#[test]
fn a_text_column_settles_the_order_of_bytes() {
    for text in [
        "00000000: 44434241 48474645  ABCDEFGH",
        "7F00 41424344 45464748  [ABCDEFGH]",
        "0000000 041101 042103 043105 044107",
    ] {
        assert_eq!(bytes(text), [b"ABCDEFGH"], "{text}");
    }
}

#[test]
fn oracles_first_row_may_start_late() {
    let text = "Dump of memory from 0x173EE70 to 0x173EE74\n173EE70 00000001    [....]\n\
                Dump of memory from 0x173EE74 to 0x173EE7C\n173EE70          00000002 00000003   [........]";
    assert_eq!(bytes(text), [[1, 0, 0, 0, 2, 0, 0, 0, 3, 0, 0, 0]]);
}

#[test]
fn each_bytea_is_a_dump_even_if_psql_wraps_it() {
    let text = " get_raw_page \n-------------\n \\x01020.\n.30405\n \\\\x0607\n(2 rows)\n";
    assert_eq!(bytes(text), [&[1, 2, 3, 4, 5][..], &[6, 7]]);
    assert_eq!(dumps(text)[0].medium, Some(Medium::Memory));
}

#[test]
fn a_dump_in_a_call_tree_is_from_memory() {
    let row = "00000000  41 41  |AA|\n00000002\n";
    let text = format!("{row}0.000012 │ decrypt(0x7f10)\n│   arg1 on entry: 2 bytes\n{row}");
    assert_eq!(Vec::from_iter(dumps(&text).iter().map(|dump| dump.medium)), [None, Some(Medium::Memory)]);
}

#[test]
fn numbers_in_prose_give_way_to_a_real_dump() {
    assert_eq!(
        bytes("2017\ncol 1:\n fd e0 87 66 55 f7 e6 43 de\nend\n0x10:\t0x01\n10\n0x11:\t0x02"),
        [[1, 2]]
    );
    assert!(matches!(read(&mut &b"select 1;\n"[..], &mut drop), Err(BlockError::NoDump)));
}

#[test]
fn a_dump_that_cannot_be_whole_says_so() {
    let warnings = read(&mut &b"00000000  41 41  |AA|\n*\n"[..], &mut drop).unwrap();
    assert!(warnings.concat().contains("line 1 has a * with no address"), "{warnings:?}");
    let endless = read(&mut &b"\n7F00 41414141  [AAAA]\nRepeat 99999999999 times"[..], &mut drop);
    assert!(matches!(endless, Err(BlockError::DumpTooLong { line: 2 })));
}
