//! The rows of a table block. It holds no column types, so columns stay bytes.

use waitscope_model::block::{Column, Fields, Section, Value};

use super::{
    header::HEADER,
    transactions::{self, TABLE, letters},
};
use crate::blocks::{Bytes, looks_random};

const DATA_HEADER: usize = 14;
/// The others announce compression or row dependencies, which lay rows out otherwise.
const PLAIN_FLAGS: u64 = 0x07;

const CLUSTER_KEY: u64 = 0x80;
const CLUSTER_MEMBER: u64 = 0x40;
const HEAD: u64 = 0x20;
const DELETED: u64 = 0x10;
const FIRST: u64 = 0x08;
const LAST: u64 = 0x04;
const ROWID: usize = 6;
const NULL: u64 = 0xff;
const LONG: u64 = 0xfe;

/// From the data header on, where offsets count from.
pub struct Table<'a> {
    data: Bytes<'a>,
    tables: usize,
    slots: usize,
}

/// TDE pads a value to whole cipher blocks, of 8 or 16 bytes, and by default adds salt and a 20-byte MAC.
fn looks_encrypted(column: &[u8]) -> bool {
    column.len() >= 36 && column.len() % 8 == 4 && looks_random(column)
}

/// Gives `take` each column. `None` if the row runs into missing bytes, or its layout is not known.
fn walk<'a>(row: Bytes<'a>, mut take: impl FnMut(Option<&'a [u8]>)) -> Option<()> {
    let flags = row.uint(0, 1)?;
    if flags & DELETED != 0 {
        return Some(());
    }
    let has = |flag| flags & flag != 0;
    let rowids = usize::from(!has(LAST)) + usize::from(has(FIRST) && !has(HEAD));
    let mut at = 3 + ROWID * rowids + if has(CLUSTER_KEY) { 16 } else { usize::from(has(CLUSTER_MEMBER)) };
    for _ in 0..row.uint(2, 1)? {
        let (prefix, length) = match row.uint(at, 1)? {
            NULL => (1, None),
            LONG => (3, Some(row.short(at + 1)?)),
            251.. => return None,
            length => (1, Some(length as usize)),
        };
        take(match length {
            Some(length) => Some(row.get(at + prefix, length)?),
            None => None,
        });
        at += prefix + length.unwrap_or(0);
    }
    Some(())
}

impl<'a> Table<'a> {
    /// Up to 8 bytes lie between the ITLs and the header, which is known by the end of its directories.
    pub fn find(body: Bytes<'a>) -> Option<Self> {
        let after_itls = transactions::end(body).filter(|_| body.uint(HEADER, 1) == Some(TABLE))?;
        [8, 0, 4].into_iter().find_map(|extra| {
            let data = body.part(after_itls + extra, usize::MAX);
            let table = Self { data, tables: data.uint(1, 1)? as usize, slots: data.short(2)? };
            let is_plain = data.uint(0, 1)? & !PLAIN_FLAGS == 0;
            (is_plain && data.short(6)? == table.free_start() && data.short(8)? >= table.free_start())
                .then_some(table)
        })
    }

    fn directory(&self) -> usize {
        DATA_HEADER + 4 * self.tables
    }

    fn free_start(&self) -> usize {
        self.directory() + 2 * self.slots
    }

    /// Each with its slot and offset. A free slot holds the number of the next, or -1.
    fn rows(&self) -> impl Iterator<Item = (usize, usize, Bytes<'a>)> {
        let offsets =
            (0..self.slots).filter_map(|slot| Some((slot, self.data.short(self.directory() + 2 * slot)?)));
        let used = offsets.filter(|(_, offset)| (self.free_start()..0xffff).contains(offset));
        used.map(|(slot, offset)| (slot, offset, self.data.part(offset, usize::MAX)))
    }

    pub fn has_encrypted_columns(&self) -> bool {
        self.rows().any(|(_, _, row)| {
            let mut found = false;
            walk(row, |column| found |= column.is_some_and(looks_encrypted)).is_some() && found
        })
    }

    fn row(&self, slot: usize, offset: usize, row: Bytes) -> Fields {
        let mut columns = Vec::new();
        let ended = walk(row, |bytes| {
            let looks_encrypted = bytes.is_some_and(looks_encrypted);
            columns.push(Column { bytes: bytes.map(<[u8]>::to_vec), looks_encrypted });
        });
        let holds_slot = |table: &usize| {
            let (first, count) = (self.data.short(DATA_HEADER + 4 * table), self.data.short(16 + 4 * table));
            first.zip(count).is_some_and(|(first, count)| (first..first + count).contains(&slot))
        };
        let flags = row.uint(0, 1).unwrap_or(LAST);
        let state = match ended {
            None => "unreadable",
            _ if flags & DELETED != 0 => "deleted",
            _ if flags & (HEAD | FIRST | LAST) == HEAD | FIRST | LAST => "whole",
            _ => "piece",
        };
        vec![
            ("slot", Value::Number(slot as u64)),
            (
                "table",
                (0..self.tables).find(holds_slot).map_or(Value::Missing, |it| Value::Number(it as u64)),
            ),
            ("offset", Value::Hex(offset as u64, 2)),
            ("flags", row.text([(0, 1)], |[flags]| letters(flags, "KCHDFLPN"))),
            ("lock", row.number(1, 1)),
            ("state", Value::Text(state.to_owned())),
            ("columns", Value::Columns(columns)),
        ]
    }
}

pub fn sections(body: Bytes) -> Vec<Section> {
    let Some(table) = Table::find(body) else {
        let note = "No rows are shown: the data header is missing, damaged, or that of a compressed table or one \
                    with row dependencies.";
        return (body.uint(HEADER, 1) == Some(TABLE))
            .then(|| Section::Note(note.to_owned()))
            .into_iter()
            .collect();
    };
    let fields = vec![
        ("tables", Value::Number(table.tables as u64)),
        ("slots", Value::Number(table.slots as u64)),
        ("free_start", table.data.hex(6, 2)),
        ("free_end", table.data.hex(8, 2)),
        ("available_bytes", table.data.number(10, 2)),
    ];
    let rows = table.rows().map(|(slot, offset, row)| table.row(slot, offset, row));
    vec![Section::Fields("data_header", fields), Section::List("rows", rows.collect())]
}
