use waitscope_model::block::{Column, Integrity::*};

use super::*;
use crate::blocks::tests::{checks, field, noise, put, states};

const DATA: usize = 100;

fn sealed(mut block: Vec<u8>) -> Vec<u8> {
    let tail = [block[14], block[0], block[8], block[9]];
    put(&mut block, 8188, &tail);
    put(&mut block, 16, &[0, 0]);
    let checksum = parity(&block);
    put(&mut block, 16, &checksum);
    block
}

fn empty(kind: u8, rdba: u32) -> Vec<u8> {
    let mut block = vec![0; 8192];
    put(&mut block, 0, &[kind, 0xa2, 0, 0, 0, 0, 0, 0, 0x34, 0x12, 0x05, 0, 0, 0, 1, 0x04]);
    put(&mut block, 4, &rdba.to_le_bytes());
    sealed(block)
}

/// With two ITLs, and a free slot after the rows.
fn with_rows(rows: &[&[u8]]) -> Vec<u8> {
    let (mut block, slots) = (empty(6, 0x0040_01fa), rows.len() as u8 + 1);
    put(&mut block, 20, &[1]);
    put(&mut block, 36, &[2, 0, 0x32]);
    put(
        &mut block,
        DATA,
        &[0, 1, slots, 0, slots - 1, 0, 18 + 2 * slots, 0, 0, 0x10, 0, 0, 0, 0, 0, 0, slots],
    );
    let mut end = 8188;
    for (slot, row) in rows.iter().enumerate() {
        end -= row.len();
        put(&mut block, end, row);
        put(&mut block, DATA + 18 + 2 * slot, &((end - DATA) as u16).to_le_bytes());
    }
    put(&mut block, DATA + 18 + 2 * rows.len(), &[0xff, 0xff]);
    sealed(block)
}

pub fn table() -> Vec<u8> {
    with_rows(&[b"\x2c\x01\x02\x02\xc1\x02\x05SMITH"])
}

fn columns(values: &[Option<&[u8]>]) -> Value {
    Value::Columns(
        values.iter().map(|it| Column { bytes: it.map(<[u8]>::to_vec), looks_encrypted: false }).collect(),
    )
}

#[test]
fn rows_have_nulls_long_columns_pieces_and_clusters() {
    let long = [b"\x2c\x00\x02\xff\xfe\x2c\x01", &[b'x'; 300][..]].concat();
    let rows: [&[u8]; 6] = [
        &long,
        b"\x3c\x02",
        b"\x20\x00\x00\x01\x00\x01\x23\x00\x00",
        b"\x0c\x00\x01\x01\x00\x01\x22\x00\x00\x02hi",
        b"\x6c\x00\x01\x00\x01y",
        b"\x2c\x00\x02\x01z\xfc",
    ];
    let block = with_rows(&rows);
    let expected =
        [&[None, Some(&[b'x'; 300][..])][..], &[], &[], &[Some(b"hi")], &[Some(b"y")], &[Some(b"z")]];
    assert_eq!(field(&block, "rows", "columns"), expected.map(columns));
    let states = ["whole", "deleted", "piece", "piece", "whole", "unreadable"];
    assert_eq!(field(&block, "rows", "state"), states.map(|it| Value::Text(it.into())));
}

#[test]
fn a_compressed_tables_rows_are_not_guessed() {
    let mut block = table();
    block[DATA] = 0x40;
    assert_eq!((field(&block, "rows", "slot"), field(&block, "itls", "itl").len()), (vec![], 2));
}

#[test]
fn an_encrypted_column_is_inferred_and_a_flag_on_clear_bytes_is_doubted() {
    let verdict = |block: Vec<u8>| checks(&block).remove(0).encryption;
    let with_column = |bytes: &[u8]| verdict(with_rows(&[&[b"\x2c\x00\x01\x34", bytes].concat()]));
    assert!(matches!(with_column(&noise(52, 1)), Verdict { state: Encryption::Columns, inferred: true, .. }));
    assert_eq!(with_column(&Vec::from_iter(b'0'..b'0' + 52)).state, Encryption::Clear);

    let mut block = table();
    block[15] |= 0x10;
    assert_eq!(verdict(sealed(block.clone())).state, Encryption::Unknown);
    put(&mut block, 20, &noise(8168, 2));
    assert!(matches!(verdict(sealed(block)), Verdict { state: Encryption::Encrypted, inferred: false, .. }));
}

#[test]
fn each_kind_of_damage_has_its_verdict() {
    let changed = |at: usize, byte| {
        let mut block = table();
        block[at] = byte;
        block
    };
    let blocks = [
        table(),
        changed(5000, 1),
        changed(8190, 0),
        sealed(changed(14, 0xff)),
        changed(15, 0),
        noise(8192, 3),
    ];
    assert_eq!(states(&blocks.concat()), [Intact, Corrupt, Torn, Corrupt, Unknown, Corrupt]);
}

#[test]
fn a_place_in_a_datafile_tells_how_to_read_an_address() {
    let readings = |block: &[u8]| {
        ["smallfile_file", "smallfile_block", "bigfile_block"]
            .map(|key| field(block, "header", key).remove(0))
    };
    assert_eq!(readings(&table()), [1, 506, 0x0040_01fa].map(Value::Number));
    assert_eq!(readings(&empty(6, 907)), [Value::Missing, Value::Missing, Value::Number(907)]);
    assert_eq!(checks(&table())[0].number, None);

    let mut first = vec![0; 8192];
    put(&mut first, 0, b"\0\xa2\0\0\0\0\xc0\xff");
    put(&mut first, 20, b"\0\x20\0\0\x03\0\0\0\x7d\x7c\x7b\x7a");
    let checksum = parity(&first);
    put(&mut first, 16, &checksum);
    let file = [first, empty(11, 0x0040_0001), empty(0, 2), table(), noise(8192, 4)].concat();
    assert_eq!(states(&file), [Intact, Intact, Intact, Corrupt, Unknown]);
    assert!(checks(&file)[3].integrity.reason.contains("another block"));
}

#[test]
fn a_big_endian_hosts_block_is_not_torn() {
    let mut block = empty(2, 77);
    [4..8, 8..12, 8188..8192].into_iter().for_each(|field| block[field].reverse());
    put(&mut block, 16, &[0, 0]);
    let checksum = parity(&block);
    put(&mut block, 16, &checksum);
    assert_eq!((states(&block), checks(&block)[0].number), (vec![Intact], Some(77)));
}
