//! The cache header and the tail, which every block has, and which encryption leaves clear.

use waitscope_model::block::{Holds, Section, Value};

use crate::blocks::{Bytes, Fit};

pub const HEADER: usize = 20;
pub const TAIL: usize = 4;
pub const TABLE_OR_INDEX: u64 = 6;
pub const FILE_HEADER: u64 = 11;
/// Before 10g the format did not tell the size. Trace files still print it so.
const OLD_FORMAT: u64 = 0x02;

const FORMATS: [(u64, usize); 5] = [(0x62, 2048), (0x82, 4096), (0xa2, 8192), (0xc2, 16384), (0xe2, 32768)];
const BLOCK_BITS: u32 = 22;
const CHECKSUM: u64 = 0x04;
const TEMPORARY: u64 = 0x08;
const ENCRYPTED: u64 = 0x10;
const FLAGS: [(u64, &str); 5] = [
    (0x01, "new"),
    (0x02, "cleanout"),
    (CHECKSUM, "checksum"),
    (TEMPORARY, "temporary"),
    (ENCRYPTED, "encrypted"),
];

pub struct Header {
    pub kind: u64,
    format: u64,
    /// Zero, unless a newer release has a very high SCN.
    spare: Option<u64>,
    rdba: u64,
    scn_base: u64,
    scn_wrap: u64,
    sequence: u64,
    flags: u64,
    pub tail: Option<u64>,
}

/// Numbers are in the order of the host that wrote them, which the tail gives away.
pub fn in_its_order(block: Bytes, size: usize) -> Bytes {
    let matches = |block| Header::read(block, size).is_some_and(|it| it.tail == Some(it.due_tail()));
    if !matches(block) && matches(block.big_endian()) { block.big_endian() } else { block }
}

impl Header {
    pub fn read(block: Bytes, size: usize) -> Option<Self> {
        Some(Self {
            kind: block.uint(0, 1)?,
            format: block.uint(1, 1)?,
            spare: block.uint(2, 2),
            rdba: block.uint(4, 4)?,
            scn_base: block.uint(8, 4)?,
            scn_wrap: block.uint(12, 2)?,
            sequence: block.uint(14, 1)?,
            flags: block.uint(15, 1)?,
            tail: block.uint(size - TAIL, TAIL),
        })
    }

    pub fn meaning(&self) -> Option<(&'static str, Holds)> {
        Some(match self.kind {
            0 => ("unformatted", Holds::Nothing),
            2 => ("undo", Holds::Data),
            TABLE_OR_INDEX => ("table or index", Holds::Data),
            FILE_HEADER => ("file header", Holds::Bookkeeping),
            14 | 38 => ("undo header", Holds::Bookkeeping),
            16 | 35 => ("segment header", Holds::Bookkeeping),
            27 => ("LOB", Holds::Data),
            29 | 30 => ("space map", Holds::Bookkeeping),
            32..=34 => ("ASSM bitmap", Holds::Bookkeeping),
            _ => return None,
        })
    }

    pub fn due_tail(&self) -> u64 {
        (self.scn_base & 0xffff) << 16 | self.kind << 8 | self.sequence
    }

    pub fn fit(&self, size: usize) -> Fit {
        let names_size = FORMATS.contains(&(self.format, size));
        let is_usual = self.meaning().is_some() && self.flags < 2 * ENCRYPTED && self.sequence > 0;
        match self.tail == Some(self.due_tail()) {
            true if names_size || self.format == OLD_FORMAT && is_usual && self.scn_base > 0 => Fit::Proven,
            _ if names_size && is_usual && self.spare == Some(0) => Fit::Likely,
            _ => Fit::No,
        }
    }

    /// Less than a fit, for where a block is known to be.
    pub fn is_plausible(&self, size: usize) -> bool {
        let has_format = self.format == OLD_FORMAT || FORMATS.contains(&(self.format, size));
        self.tail == Some(self.due_tail())
            || has_format && (self.spare == Some(0) || self.meaning().is_some())
    }

    pub fn has_checksum(&self) -> bool {
        self.flags & CHECKSUM != 0
    }

    pub fn is_encrypted(&self) -> bool {
        self.flags & ENCRYPTED != 0
    }

    pub fn is_marked_corrupt(&self) -> bool {
        self.sequence == 0xff
    }

    fn smallfile(&self) -> (u64, u64) {
        (self.rdba >> BLOCK_BITS, self.rdba % (1 << BLOCK_BITS))
    }

    /// No file has the number 0, so such an address reads only one way.
    pub fn sure_number(&self) -> Option<u64> {
        (self.smallfile().0 == 0).then_some(self.rdba)
    }

    pub fn belongs_at(&self, place: u64) -> bool {
        self.flags & TEMPORARY != 0 || [self.rdba, self.smallfile().1].contains(&place)
    }

    pub fn sections(&self, block: Bytes, place: Option<u64>, parity: Option<[u8; 2]>) -> Vec<Section> {
        let (file, low_bits) = self.smallfile();
        let is_bigfile = file == 0 || place == Some(self.rdba);
        let is_smallfile = file != 0 && place == Some(low_bits);
        let unless = |is_wrong, value| if is_wrong { Value::Missing } else { Value::Number(value) };
        let stored = block.get(16, 2).zip(parity).filter(|_| self.has_checksum());
        let computed = stored.map(|(stored, parity)| [stored[0] ^ parity[0], stored[1] ^ parity[1]]);
        let fields = vec![
            ("type", Value::Hex(self.kind, 1)),
            ("format", Value::Hex(self.format, 1)),
            ("rdba", Value::Hex(self.rdba, 4)),
            ("smallfile_file", unless(is_bigfile, file)),
            ("smallfile_block", unless(is_bigfile, low_bits)),
            ("bigfile_block", unless(is_smallfile, self.rdba)),
            ("scn", Value::Hex(self.scn_wrap << 32 | self.scn_base, 6)),
            (
                "scn_extension",
                self.spare.filter(|&it| it != 0).map_or(Value::Missing, |it| Value::Hex(it, 2)),
            ),
            ("sequence", Value::Hex(self.sequence, 1)),
            ("flags", block.flags(15, 1, &FLAGS)),
            ("checksum", block.hex(16, 2)),
            ("computed_checksum", computed.map_or(Value::Missing, |it| block.alike(&it).hex(0, 2))),
            ("tail", self.tail.map_or(Value::Missing, |tail| Value::Hex(tail, TAIL))),
            ("expected_tail", Value::Hex(self.due_tail(), TAIL)),
        ];
        let doubt = "An address alone does not tell a smallfile from a bigfile tablespace, so both readings are given.";
        let note = (!is_bigfile && !is_smallfile).then(|| Section::Note(doubt.to_owned()));
        [Section::Fields("header", fields)].into_iter().chain(note).collect()
    }
}
