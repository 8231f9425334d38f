//! The fields of a page's FIL header and trailer, of an index page, and of page 0.

use waitscope_model::block::{Section, Value};

use super::{
    framing::{FIL_HEADER, Frame, Framing, Space, compressed_length, encryption_record},
    is_index, is_old_compressed,
};
use crate::blocks::Bytes;

const NO_PAGE: u64 = 0xffff_ffff;

fn number(value: Option<u64>) -> Value {
    value.map_or(Value::Missing, Value::Number)
}

fn hex(value: Option<u64>) -> Value {
    value.map_or(Value::Missing, |it| Value::Hex(it, 4))
}

fn index(page: Bytes) -> Section {
    let header = page.part(FIL_HEADER, 36);
    let row_format =
        |[heap]: [u64; 1]| if heap & 0x8000 == 0 { "redundant" } else { "compact or newer" }.to_owned();
    let fields = vec![
        ("index_id", header.number(28, 8)),
        ("level", header.number(26, 2)),
        ("records", header.number(16, 2)),
        ("row_format", header.text([(4, 2)], row_format)),
        ("heap_records", number(header.uint(4, 2).map(|it| it & 0x7fff))),
        ("heap_top", header.number(2, 2)),
        ("directory_slots", header.number(0, 2)),
        ("garbage_bytes", header.number(8, 2)),
        ("max_trx_id_or_auto_increment", header.number(18, 8)),
    ];
    Section::Fields("index_header", fields)
}

fn space(page: Bytes, space: Space) -> Section {
    let record = encryption_record(page).unwrap_or(page.part(0, 0));
    let setting = |[mode]: [u64; 1]| {
        ["server's default", "yes", "no"].get(mode as usize).unwrap_or(&"unknown").to_string()
    };
    let fields = vec![
        ("pages", page.number(FIL_HEADER + 8, 4)),
        ("page_size", Value::Number(space.size as u64)),
        ("flags", page.hex(FIL_HEADER + 16, 4)),
        ("encryption_setting", record.text([(32, 1)], setting)),
        ("key_id", record.number(28, 4)),
        ("oldest_key_version", record.number(24, 4)),
    ];
    Section::Fields("space_header", fields)
}

pub fn all(frame: Frame, is_readable: bool) -> Vec<Section> {
    let (page, kind) = (frame.page, frame.page.uint(24, 2).unwrap_or_default());
    let (length, is_framed) = (compressed_length(page, frame.size), !is_old_compressed(kind));
    let neighbour = |at| number(page.uint(at, 4).filter(|&it| it != NO_PAGE && it != 0));
    let hides_space = frame.framing == Framing::FullCrc32 && (!is_readable || length.is_some());
    let header = vec![
        ("page", page.number(4, 4)),
        ("space", number(page.uint(34, 4).filter(|_| !hides_space))),
        ("type", page.hex(24, 2)),
        ("previous", neighbour(8)),
        ("next", neighbour(12)),
        ("lsn", page.number(16, 8)),
        ("key_version", number(frame.key_version())),
        ("compressed_bytes", number(length.map(|it| it as u64))),
        ("algorithm", Value::Text(if is_framed { frame.name() } else { "none" }.to_owned())),
        ("checksum", hex(frame.stored_checksum().filter(|_| is_framed))),
        ("computed_checksum", hex(frame.computed_checksum().filter(|_| is_framed))),
        ("trailer_lsn", hex(frame.trailer_lsn().filter(|_| is_framed))),
        ("expected_trailer_lsn", hex(frame.trailer_lsn().and(page.uint(20, 4)).filter(|_| is_framed))),
    ];
    let mut sections = vec![Section::Fields("header", header)];
    sections.extend((is_readable && is_index(kind)).then(|| index(page)));
    sections.extend(Space::read(page).map(|it| space(page, it)));
    sections
}
