//! The transaction header of a table or index block, and its list of interested transactions (ITLs).

use waitscope_model::block::{Fields, Section, Value};

use super::header::HEADER;
use crate::blocks::Bytes;

pub const TABLE: u64 = 1;
pub const INDEX: u64 = 2;

const LIST: usize = 44;
const ITL: usize = 24;
const COMMITTED: u64 = 0x8000;

/// `None` if this is no such header.
pub fn count(body: Bytes) -> Option<usize> {
    let is_known = matches!(body.uint(HEADER, 1)?, TABLE | INDEX);
    Some(body.short(36)? & 0xff).filter(|&count| is_known && count > 0)
}

pub fn end(body: Bytes) -> Option<usize> {
    Some(LIST + ITL * count(body)?)
}

/// As Oracle prints flags: a letter for each bit that is set, from the highest.
pub fn letters(bits: u64, names: &str) -> String {
    let is_set = |at| bits >> (names.len() - 1 - at) & 1 == 1;
    names.char_indices().map(|(at, letter)| if is_set(at) { letter } else { '-' }).collect()
}

fn itl(number: usize, itl: Bytes) -> Fields {
    let xid = |[segment, slot, wrap]: [u64; 3]| format!("0x{segment:04x}.{slot:03x}.{wrap:08x}");
    let uba = |[block, sequence, record]: [u64; 3]| format!("0x{block:08x}.{sequence:04x}.{record:02x}");
    // Until it is cleaned out, the SCN's upper part is the transaction's free space credit.
    let scn = |[flags, upper, base]: [u64; 3]| {
        format!("{} 0x{upper:04x}.{base:08x}", if flags & COMMITTED == 0 { "fsc" } else { "scn" })
    };
    vec![
        ("itl", Value::Number(number as u64)),
        ("xid", itl.text([(0, 2), (2, 2), (4, 4)], xid)),
        ("uba", itl.text([(8, 4), (12, 2), (14, 1)], uba)),
        ("flags", itl.text([(16, 2)], |[flags]| letters(flags >> 12, "CBUT"))),
        ("locks", itl.uint(16, 2).map_or(Value::Missing, |flags| Value::Number(flags & 0xfff))),
        ("scn_or_fsc", itl.text([(16, 2), (18, 2), (20, 4)], scn)),
    ]
}

pub fn sections(body: Bytes) -> Vec<Section> {
    let Some(count) = count(body) else { return Vec::new() };
    let fields = vec![
        ("data_object", body.number(24, 4)),
        ("cleanout_scn", body.text([(32, 2), (28, 4)], |[wrap, base]| format!("0x{wrap:04x}.{base:08x}"))),
        ("itl_count", Value::Number(count as u64)),
    ];
    let itls = (1..).zip(body.part(LIST, ITL * count).blocks(ITL)).map(|(number, bytes)| itl(number, bytes));
    vec![Section::Fields("transaction_header", fields), Section::List("itls", itls.collect())]
}
