//! A page's header, line pointers and heap tuple headers, under the names that `pageinspect` gives them.

use waitscope_model::block::{Fields, Holds, Integrity, Section, Value, Verdict};

use crate::blocks::Bytes;

pub const HEADER: usize = 24;
const TUPLE_HEADER: usize = 23;
const SECTOR: usize = 512;
const STATES: [&str; 4] = ["unused", "normal", "redirect", "dead"];
const NORMAL: usize = 1;
const HAS_NULLS: u64 = 0x0001;
const ATTRIBUTES: u64 = 0x07ff;

const PAGE_FLAGS: [(u64, &str); 3] = [(1, "has_free_lines"), (2, "page_full"), (4, "all_visible")];
const INFOMASK2: [(u64, &str); 3] =
    [(0x2000, "keys_updated"), (0x4000, "hot_updated"), (0x8000, "heap_only")];
const INFOMASK: [(u64, &str); 16] = [
    (HAS_NULLS, "hasnull"),
    (0x0002, "hasvarwidth"),
    (0x0004, "hasexternal"),
    (0x0008, "hasoid_old"),
    (0x0010, "xmax_keyshr_lock"),
    (0x0020, "combocid"),
    (0x0040, "xmax_excl_lock"),
    (0x0080, "xmax_lock_only"),
    (0x0100, "xmin_committed"),
    (0x0200, "xmin_invalid"),
    (0x0400, "xmax_committed"),
    (0x0800, "xmax_invalid"),
    (0x1000, "xmax_is_multi"),
    (0x2000, "updated"),
    (0x4000, "moved_off"),
    (0x8000, "moved_in"),
];

#[derive(Clone, Copy, PartialEq)]
enum Items {
    Tuples,
    Others,
    /// What lies after the header is no line pointers.
    None,
}

/// One whose header makes sense.
pub struct Page<'a> {
    bytes: Bytes<'a>,
    lower: usize,
    upper: usize,
    special: usize,
    pub kind: &'static str,
    pub holds: Holds,
    items: Items,
}

#[derive(Clone, Copy)]
struct Pointer {
    number: u64,
    offset: usize,
    state: usize,
    length: usize,
}

/// Each index method signs the space that it keeps at a page's end.
fn method(page: Bytes, size: usize, special: usize) -> Option<(&'static str, Items)> {
    let (signature, flags) = (page.short(size - 2)?, page.short(size - 4)?);
    let (kind, has_items) = match (size - special, signature) {
        // A GIN page has its right neighbour's number in the same place.
        (8, 0) if page.uint(special, 4)? == 0x1717 && page.short(12)? == HEADER + 4 => {
            return Some(("sequence", Items::Tuples));
        }
        (16, 0xff80) => ("hash", flags & 0b11 != 0),
        (16, 0xff81) => ("GiST", flags & 0b10 == 0),
        (8, 0xff82) => ("SP-GiST", page.short(special)? & 1 == 0),
        (8, 0xff83) => ("bloom", false),
        (8, 0xf091..=0xf093) => ("BRIN", signature == 0xf093),
        (16, ..0xff80) if flags & 0b1000 != 0 => ("B-tree metapage", false),
        (16, ..0xff80) => ("B-tree", flags & 0b100 == 0),
        (8, ..0x100) => ("GIN", signature & 0b1101 == 0),
        _ => return None,
    };
    Some((kind, if has_items { Items::Others } else { Items::None }))
}

impl<'a> Page<'a> {
    pub fn read(bytes: Bytes<'a>, size: usize, map: Option<&'static str>) -> Option<Self> {
        let (lower, upper, special) = (bytes.short(12)?, bytes.short(14)?, bytes.short(16)?);
        let is_ordered = [HEADER, lower, upper, special, size].is_sorted() && special.is_multiple_of(4);
        if !is_ordered || bytes.short(10)? > 0b111 || bytes.short(18)? != size | 4 {
            return None;
        }
        let (kind, items) = match map {
            _ if special < size => method(bytes, size, special).unwrap_or(("index", Items::None)),
            Some(map) => (map, Items::None),
            None if lower == HEADER => ("empty heap, or map", Items::None),
            None => ("heap", Items::Tuples),
        };
        let holds = if map.is_some() || kind == "B-tree metapage" { Holds::Bookkeeping } else { Holds::Data };
        Some(Self { bytes, lower, upper, special, kind, holds, items })
    }

    fn pointers(&self) -> impl Iterator<Item = Pointer> {
        let count = if self.items == Items::None { 0 } else { (self.lower - HEADER) / 4 };
        (0..count).filter_map(|at| {
            let bits = self.bytes.uint(HEADER + 4 * at, 4)? as usize;
            Some(Pointer {
                number: at as u64 + 1,
                offset: bits & 0x7fff,
                state: bits >> 15 & 3,
                length: bits >> 17,
            })
        })
    }

    fn tuples(&self) -> impl Iterator<Item = (Pointer, Bytes<'a>)> {
        let normal = self.pointers().filter(|it| self.items == Items::Tuples && it.state == NORMAL);
        normal.map(|pointer| (pointer, self.bytes.part(pointer.offset, pointer.length)))
    }

    /// A tuple that has no newer version points to itself.
    pub fn number_by_tuples(&self) -> Option<u64> {
        let own = self.tuples().filter(|(pointer, tuple)| tuple.uint(16, 2) == Some(pointer.number));
        let mut numbers: Vec<_> =
            own.filter_map(|(_, it)| Some(it.uint(12, 2)? << 16 | it.uint(14, 2)?)).collect();
        numbers.sort_unstable();
        numbers.get(numbers.len() / 2).copied()
    }

    /// What is wrong, going by the structure alone.
    pub fn fault(&self) -> Option<Verdict<Integrity>> {
        let is_astray = |it: &Pointer| it.offset < self.upper || it.offset + it.length > self.special;
        if let Some(Pointer { number, .. }) = self.pointers().filter(|it| it.state == NORMAL).find(is_astray)
        {
            let reason = format!("line pointer {number} leads outside the space for tuples");
            return Some(Verdict::new(Integrity::Corrupt, reason));
        }
        let is_blank =
            |at: usize| self.bytes.get(at - at % SECTOR, SECTOR).is_some_and(|it| it == [0; SECTOR]);
        let is_broken = |(pointer, tuple): &(Pointer, Bytes)| {
            let header = tuple.uint(22, 1).map(|it| it as usize);
            pointer.length < TUPLE_HEADER || header.is_some_and(|it| it < TUPLE_HEADER || it > pointer.length)
        };
        let broken: Vec<_> = self.tuples().filter(is_broken).map(|(pointer, _)| pointer).collect();
        Some(match (broken.first()?.number, broken.iter().find(|it| is_blank(it.offset))) {
            (_, Some(Pointer { number, .. })) => Verdict::inferred(
                Integrity::Torn,
                format!(
                    "line pointer {number} leads into a sector of zeros, as if only part of a write arrived"
                ),
            ),
            (number, None) => {
                Verdict::new(Integrity::Corrupt, format!("line pointer {number} leads to no tuple"))
            }
        })
    }

    pub fn sections(&self) -> Vec<Section> {
        let pointers = self.pointers().map(|Pointer { number, offset, state, length }| {
            vec![
                ("lp", Value::Number(number)),
                ("state", Value::Text(STATES[state].to_owned())),
                ("offset", Value::Number(offset as u64)),
                ("length", Value::Number(length as u64)),
            ]
        });
        let tuples = self.tuples().map(|(pointer, bytes)| tuple(pointer, bytes));
        vec![Section::List("line_pointers", pointers.collect()), Section::List("tuples", tuples.collect())]
    }
}

pub fn header(page: Bytes, computed: Option<u64>) -> Section {
    let part = |mask: u64| page.uint(18, 2).map_or(Value::Missing, |both| Value::Number(both & mask));
    let fields = vec![
        ("lsn", page.text([(0, 4), (4, 4)], |[high, low]| format!("{high:X}/{low:X}"))),
        ("checksum", page.hex(8, 2)),
        ("computed_checksum", computed.map_or(Value::Missing, |it| Value::Hex(it, 2))),
        ("flags", page.flags(10, 2, &PAGE_FLAGS)),
        ("lower", page.number(12, 2)),
        ("upper", page.number(14, 2)),
        ("special", page.number(16, 2)),
        ("pagesize", part(0xff00)),
        ("version", part(0x00ff)),
        ("prune_xid", page.number(20, 4)),
    ];
    Section::Fields("header", fields)
}

fn tuple(pointer: Pointer, tuple: Bytes) -> Fields {
    let attributes = tuple.uint(18, 2).map(|it| it & ATTRIBUTES);
    let bitmap = || {
        let bytes = tuple.get(TUPLE_HEADER, attributes?.div_ceil(8) as usize)?;
        let bits = bytes.iter().map(|byte| format!("{:08b}", byte.reverse_bits()));
        (tuple.uint(20, 2)? & HAS_NULLS != 0).then(|| Value::Text(bits.collect()))
    };
    let data = || {
        let header = tuple.uint(22, 1)? as usize;
        Some(Value::Bytes(tuple.get(header, pointer.length.checked_sub(header)?)?.to_vec()))
    };
    let ctid = |[high, low, item]: [u64; 3]| format!("({},{item})", high << 16 | low);
    vec![
        ("lp", Value::Number(pointer.number)),
        ("xmin", tuple.number(0, 4)),
        ("xmax", tuple.number(4, 4)),
        ("field3", tuple.number(8, 4)),
        ("ctid", tuple.text([(12, 2), (14, 2), (16, 2)], ctid)),
        ("attributes", attributes.map_or(Value::Missing, Value::Number)),
        ("hoff", tuple.number(22, 1)),
        ("bits", bitmap().unwrap_or(Value::Missing)),
        ("infomask2", tuple.flags(18, 2, &INFOMASK2)),
        ("infomask", tuple.flags(20, 2, &INFOMASK)),
        ("data", data().unwrap_or(Value::Missing)),
    ]
}
