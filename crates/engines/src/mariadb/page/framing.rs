//! The three ways in which a page is framed: where its checksum, its trailer and its key version lie.

use crc32c::crc32c;
use memchr::memmem;

use crate::blocks::{Bytes, looks_random};

pub const FIL_HEADER: usize = 38;
pub const SPACE_HEADER: u64 = 8;
const COMPRESSED_MARK: u64 = 0x8000;

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Framing {
    FullCrc32,
    Crc32,
    /// `ROW_FORMAT=COMPRESSED`, which has no trailer.
    Zip,
}

/// What page 0 says of the whole file.
#[derive(Clone, Copy)]
pub struct Space {
    pub id: u64,
    pub framing: Framing,
    /// In the file, which for `Zip` is less than in memory.
    pub size: usize,
}

impl Space {
    pub fn read(page: Bytes) -> Option<Self> {
        let (id, flags) = (page.uint(FIL_HEADER, 4)?, page.uint(FIL_HEADER + 16, 4)?);
        let (framing, shift) = match (flags >> 1 & 15, flags >> 6 & 15) {
            // No compressed page is as large as this bit would make it.
            _ if flags & 0x10 != 0 => (Framing::FullCrc32, flags & 15),
            (0, 0) => (Framing::Crc32, 5),
            (0, shift) => (Framing::Crc32, shift),
            (shift, _) => (Framing::Zip, shift),
        };
        let is_first = page.uint(4, 4)? == 0 && page.uint(24, 2)? == SPACE_HEADER && page.uint(34, 4)? == id;
        (is_first && page.uint(FIL_HEADER + 8, 4)? > 0).then_some(Self { id, framing, size: 512 << shift })
    }
}

/// The record on page 0 of a tablespace that has, or has had, an encryption setting.
pub fn encryption_record(page: Bytes) -> Option<Bytes> {
    Some(page.part(memmem::find(page.until_gap(), b"s\x0e\x0cREt")?, usize::MAX))
}

/// With `PAGE_COMPRESSED` and `full_crc32`, the type gives way to the length, in units of 256 bytes.
pub fn compressed_length(page: Bytes, size: usize) -> Option<usize> {
    let units = page.uint(24, 2)?.checked_sub(COMPRESSED_MARK)?;
    Some(units as usize * 256).filter(|&length| length > 0 && length < size)
}

/// What the checksum of a `Zip` page covers.
fn zip_parts(page: &[u8]) -> [&[u8]; 3] {
    [&page[4..16], &page[24..26], &page[34..]]
}

/// A `Zip` page's checksum before `crc32`. Unlike zlib's, it starts from 0.
fn adler32(parts: [&[u8]; 3]) -> u64 {
    const PRIME: u64 = 65521;
    let add = |(sum, sums): (u64, u64), &byte: &u8| (sum + u64::from(byte), sums + sum + u64::from(byte));
    let (sum, sums) = parts.into_iter().flatten().fold((0, 0), add);
    (sums % PRIME) << 16 | (sum % PRIME)
}

/// A page, read in one framing.
#[derive(Clone, Copy)]
pub struct Frame<'a> {
    pub page: Bytes<'a>,
    pub size: usize,
    pub framing: Framing,
}

impl<'a> Frame<'a> {
    /// Without page 0: the framing whose checksum matches, or else the likeliest.
    pub fn find(page: Bytes<'a>, size: usize) -> Self {
        let all =
            [Framing::FullCrc32, Framing::Crc32, Framing::Zip].map(|framing| Self { page, size, framing });
        let found = all.iter().find(|it| it.sums_up() == Some(true));
        // There the page begins with a key version, and in the others with a checksum.
        let begins_small = page.uint(0, 4).is_some_and(|first| first <= 0xffff);
        *found.unwrap_or(&all[usize::from(!begins_small)])
    }

    pub fn name(self) -> &'static str {
        match self.framing {
            Framing::Zip
                if self.sums_up() == Some(true) && self.stored_checksum() != self.computed_checksum() =>
            {
                "adler32, ROW_FORMAT=COMPRESSED"
            }
            Framing::FullCrc32 => "full_crc32",
            Framing::Crc32 => "crc32",
            Framing::Zip => "crc32, ROW_FORMAT=COMPRESSED",
        }
    }

    pub fn key_version(self) -> Option<u64> {
        match self.framing {
            Framing::FullCrc32 => self.page.uint(0, 4),
            // Page 0 is never encrypted, and once kept an LSN in this place.
            _ if self.page.uint(4, 4)? == 0 => Some(0),
            _ => self.page.uint(26, 4),
        }
    }

    /// Before `full_crc32`, a page begins with the checksum of its clear bytes, and old servers left other things
    /// in the key version's place.
    pub fn is_proven_clear(self) -> bool {
        self.framing != Framing::FullCrc32
            && self.page.uint(0, 4).is_some_and(|first| self.sums_to(first) == Some(true))
    }

    pub fn is_encrypted(self) -> bool {
        self.key_version() > Some(0) && !self.is_proven_clear() || self.is_encrypted_temporary()
    }

    /// `innodb_encrypt_temporary_tables` sets no key version. It encrypts the trailer with the rest.
    pub fn is_encrypted_temporary(self) -> bool {
        self.framing == Framing::FullCrc32
            && self.key_version() == Some(0)
            && self.length() == self.size
            && self.page.uint(self.size - 8, 4).is_some_and(|lsn| Some(lsn) != self.page.uint(20, 4))
            && self.page.uint(self.size - 4, 4) == self.computed_checksum()
            && looks_random(self.body().until_gap())
    }

    /// Of the bytes that were written.
    fn length(self) -> usize {
        compressed_length(self.page, self.size)
            .filter(|_| self.framing == Framing::FullCrc32)
            .unwrap_or(self.size)
    }

    /// The bytes that encryption changes.
    pub fn body(self) -> Bytes<'a> {
        match self.framing {
            Framing::FullCrc32 => self.page.part(26, self.length() - 30),
            _ => self.page.part(FIL_HEADER, self.size - FIL_HEADER - 8),
        }
    }

    /// That of the bytes as they are, since an encrypted `crc32` page has one of the clear bytes too.
    pub fn stored_checksum(self) -> Option<u64> {
        match self.framing {
            Framing::FullCrc32 => self.page.uint(self.length() - 4, 4),
            _ => self.page.uint(if self.is_encrypted() { 30 } else { 0 }, 4),
        }
    }

    pub fn computed_checksum(self) -> Option<u64> {
        let page = self.page.get(0, self.length())?;
        Some(u64::from(match self.framing {
            Framing::FullCrc32 => crc32c(&page[..page.len() - 4]),
            Framing::Crc32 => crc32c(&page[4..26]) ^ crc32c(&page[FIL_HEADER..page.len() - 8]),
            Framing::Zip => zip_parts(page).into_iter().fold(0, |sum, part| sum ^ crc32c(part)),
        }))
    }

    pub fn sums_up(self) -> Option<bool> {
        self.sums_to(self.stored_checksum()?)
    }

    fn sums_to(self, checksum: u64) -> Option<bool> {
        let page = self.page.get(0, self.length())?;
        let is_older =
            || self.framing == Framing::Zip && checksum != 0 && adler32(zip_parts(page)) == checksum;
        Some(self.computed_checksum()? == checksum || is_older())
    }

    /// The low half of the LSN again, where it can be read.
    pub fn trailer_lsn(self) -> Option<u64> {
        match self.framing {
            Framing::FullCrc32 if self.is_encrypted() || self.length() < self.size => None,
            Framing::FullCrc32 => self.page.uint(self.size - 8, 4),
            Framing::Crc32 => self.page.uint(self.size - 4, 4),
            Framing::Zip => None,
        }
    }

    /// A `crc32` page has its checksum at both ends. The algorithm before it stored two different ones.
    pub fn trailer_checksum(self) -> Option<u64> {
        self.page.uint(self.size - 8, 4).filter(|_| self.framing == Framing::Crc32)
    }
}
