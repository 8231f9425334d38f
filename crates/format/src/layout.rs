//! The fixed-size headers of a file and of a chunk. Integers are little-endian.

use waitscope_model::Interval;

/// The format version that is written, and the newest that is read.
pub const VERSION: u32 = 1;

/// The most bytes that a chunk's payload may have, compressed or not.
pub const MAX_PAYLOAD: usize = 16 << 20;

/// Starts both kinds of header, so that one search finds either.
pub const LEAD_BYTE: u8 = 0x89;
const MAGIC: [u8; 8] = *b"\x89WSC\r\n\x1a\n";
const SYNC: [u8; 4] = *b"\x89WSK";

pub const FILE_HEADER_LEN: usize = 16;
pub const CHUNK_HEADER_LEN: usize = 54;

/// What a chunk holds. It is not an enum, because later releases may add kinds.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub struct Kind(pub u16);

impl Kind {
    pub const SOURCE: Self = Self(1);
    pub const ENTITY: Self = Self(2);
    pub const TOTAL: Self = Self(3);
    pub const COUNTER: Self = Self(4);
    pub const HISTOGRAM: Self = Self(5);
    pub const SPAN: Self = Self(6);
    pub const SAMPLE: Self = Self(7);
    pub const LOSS: Self = Self(8);
    pub const ROLLUP: Self = Self(9);
    pub const END: Self = Self(10);
    pub const BLOCKING: Self = Self(11);
    pub const DETAIL: Self = Self(12);
    pub const EVENT: Self = Self(13);

    pub fn is_rolled_up(self) -> bool {
        matches!(self, Self::TOTAL | Self::COUNTER | Self::HISTOGRAM)
    }

    /// Whether the chunk holds timed records as the source gave them.
    pub fn is_detail(self) -> bool {
        self.is_rolled_up()
            || matches!(
                self,
                Self::SPAN | Self::SAMPLE | Self::LOSS | Self::BLOCKING | Self::DETAIL | Self::EVENT
            )
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct ChunkHeader {
    pub kind: Kind,
    pub source: u64,
    pub segment: u32,
    /// Counts the chunks of a file, so that a missing one is noticed.
    pub sequence: u32,
    pub interval: Interval,
    pub stored_len: u32,
    pub plain_len: u32,
    pub payload_crc: u32,
}

impl ChunkHeader {
    pub fn append_to(&self, out: &mut Vec<u8>) {
        let fields: [&[u8]; 10] = [
            &SYNC,
            &self.kind.0.to_le_bytes(),
            &self.source.to_le_bytes(),
            &self.segment.to_le_bytes(),
            &self.sequence.to_le_bytes(),
            &self.interval.start.to_le_bytes(),
            &self.interval.end.to_le_bytes(),
            &self.stored_len.to_le_bytes(),
            &self.plain_len.to_le_bytes(),
            &self.payload_crc.to_le_bytes(),
        ];
        out.extend(with_checksum(fields.concat()));
    }

    /// The header at the start of `bytes`, if it is intact and within the limits.
    pub fn parse(bytes: &[u8]) -> Option<Self> {
        let rest = &mut checked(bytes, &SYNC, CHUNK_HEADER_LEN)?;
        let header = Self {
            kind: Kind(u16::from_le_bytes(take(rest)?)),
            source: u64::from_le_bytes(take(rest)?),
            segment: u32::from_le_bytes(take(rest)?),
            sequence: u32::from_le_bytes(take(rest)?),
            interval: Interval::new(u64::from_le_bytes(take(rest)?), u64::from_le_bytes(take(rest)?)),
            stored_len: u32::from_le_bytes(take(rest)?),
            plain_len: u32::from_le_bytes(take(rest)?),
            payload_crc: u32::from_le_bytes(take(rest)?),
        };
        (header.stored_len.max(header.plain_len) as usize <= MAX_PAYLOAD).then_some(header)
    }

    pub fn chunk_len(&self) -> usize {
        CHUNK_HEADER_LEN + self.stored_len as usize
    }
}

pub fn file_header() -> Vec<u8> {
    with_checksum([&MAGIC[..], &VERSION.to_le_bytes()].concat())
}

/// The version in the file header at the start of `bytes`, if that is intact.
pub fn parse_file_header(bytes: &[u8]) -> Option<u32> {
    take(&mut checked(bytes, &MAGIC, FILE_HEADER_LEN)?).map(u32::from_le_bytes)
}

/// Whether `head`, the start of a file, belongs to a capture, even one that lost its first bytes.
pub fn is_capture(head: &[u8]) -> bool {
    head.starts_with(&MAGIC)
        || memchr::memchr_iter(LEAD_BYTE, head).any(|at| ChunkHeader::parse(&head[at..]).is_some())
}

fn with_checksum(mut bytes: Vec<u8>) -> Vec<u8> {
    bytes.extend(crc32fast::hash(&bytes).to_le_bytes());
    bytes
}

/// What lies between the marker and the checksum of a header of `len` bytes.
fn checked<'a>(bytes: &'a [u8], marker: &[u8], len: usize) -> Option<&'a [u8]> {
    let (covered, checksum) = bytes.get(..len)?.split_last_chunk()?;
    covered.strip_prefix(marker).filter(|_| crc32fast::hash(covered) == u32::from_le_bytes(*checksum))
}

fn take<const N: usize>(bytes: &mut &[u8]) -> Option<[u8; N]> {
    let (field, rest) = bytes.split_first_chunk()?;
    *bytes = rest;
    Some(*field)
}
