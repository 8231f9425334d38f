//! An InnoDB page, as MariaDB writes it.

mod framing;
mod sections;

use std::ops::{Range, RangeInclusive};

use framing::{Frame, Framing, SPACE_HEADER, Space, compressed_length};
use memchr::memmem;
use waitscope_model::block::{Check, Encryption, Holds, Integrity, Section, Verdict};

use crate::blocks::{Bytes, Decoder, Fit, Format, Medium, Origin, damage_unless_stale, flagged_encrypted};

const SIZES: [usize; 7] = [16384, 8192, 4096, 32768, 65536, 2048, 1024];
const NO_CHECKSUM: u64 = 0xdead_beef;
/// MySQL's compression and encryption frame a page in ways of their own.
const MYSQLS: RangeInclusive<u64> = 14..=17;
const HAS_KEY: &str = "its header has a key version";

fn is_index(kind: u64) -> bool {
    matches!(kind, 0x45bf | 0x45be | 18)
}

/// `PAGE_COMPRESSED` before `full_crc32`, without and with encryption.
fn is_old_compressed(kind: u64) -> bool {
    matches!(kind, 0x8632 | 0x9219)
}

fn meaning(page: Bytes, size: usize) -> Option<(&'static str, Holds)> {
    Some(match page.uint(24, 2)? {
        0x45be => ("spatial index", Holds::Data),
        kind if is_index(kind) => ("index", Holds::Data),
        kind if is_old_compressed(kind) || compressed_length(page, size).is_some() => {
            ("compressed", Holds::Data)
        }
        0 => ("allocated", Holds::Bookkeeping),
        2 => ("undo", Holds::Data),
        3 => ("segment inodes", Holds::Bookkeeping),
        4 | 5 => ("change buffer map", Holds::Bookkeeping),
        6 | 7 => ("system", Holds::Bookkeeping),
        SPACE_HEADER => ("space header", Holds::Bookkeeping),
        9 => ("extent descriptors", Holds::Bookkeeping),
        10..=12 => ("BLOB", Holds::Data),
        kind if MYSQLS.contains(&kind) => ("MySQL's packed", Holds::Data),
        _ => return None,
    })
}

fn has_header(page: Bytes, size: usize) -> Option<bool> {
    let (kind, lsn) = (page.uint(24, 2)?, page.uint(16, 8)?);
    // Small type numbers come about by chance, and only index pages have neighbours.
    let is_alone = page.uint(8, 8)? == u64::MAX && kind != 0;
    Some(
        meaning(page, size).is_some()
            && (1..1 << 56).contains(&lsn)
            && (matches!(kind, 0x45be | 0x45bf) || is_alone),
    )
}

pub(crate) struct Pages;

impl Format for Pages {
    fn name(&self) -> &'static str {
        "InnoDB"
    }

    fn spellings(&self) -> &'static [&'static str] {
        &["mariadb", "innodb"]
    }

    fn sizes(&self) -> &'static [usize] {
        &SIZES
    }

    fn fit(&self, block: Bytes, size: usize) -> Fit {
        let page = block.big_endian();
        let is_proven = || page.uint(16, 8) > Some(0) && Frame::find(page, size).sums_up() == Some(true);
        match Space::read(page) {
            Some(space) if space.size == size => Fit::Declared,
            _ if meaning(page, size).is_some() && is_proven() => Fit::Proven,
            _ if has_header(page, size) == Some(true) => Fit::Likely,
            _ => Fit::No,
        }
    }

    fn open(&self, head: Bytes, size: usize, origin: &Origin) -> Box<dyn Decoder> {
        let space = Space::read(head.big_endian()).filter(|space| origin.skipped == 0 && space.size == size);
        let extent = ((1 << 20) / size as u64).max(64);
        Box::new(Tablespace {
            size,
            framing: space.map(|space| space.framing),
            first: origin.first_block.or(space.map(|_| 0)),
            copies: if space.is_some_and(|space| space.id == 0) { extent..3 * extent } else { 0..0 },
            medium: origin.medium,
        })
    }
}

struct Tablespace {
    size: usize,
    framing: Option<Framing>,
    first: Option<u64>,
    /// The doublewrite buffer, which holds pages of any tablespace.
    copies: Range<u64>,
    medium: Option<Medium>,
}

/// Every index page has this record, unless it is compressed or encrypted.
fn shows_infimum(page: Bytes) -> bool {
    page.get(99, 10).is_some_and(|bytes| memmem::find(bytes, b"infimum").is_some())
}

impl Tablespace {
    fn frame<'a>(&self, block: Bytes<'a>, index: u64) -> Frame<'a> {
        let (page, size) = (block.big_endian(), self.size);
        match self.framing.filter(|_| !self.copies.contains(&index)) {
            Some(framing) => Frame { page, size, framing },
            None => Frame::find(page, size),
        }
    }

    fn integrity(&self, frame: Frame, kind: u64, index: u64) -> Verdict<Integrity> {
        use Integrity::*;
        let (page, is_copy) = (frame.page, self.copies.contains(&index));
        let is_torn = frame.trailer_lsn().is_some_and(|lsn| Some(lsn) != page.uint(20, 4));
        let damage = |state, reason| damage_unless_stale(self.medium, Verdict::new(state, reason));
        let (first, last) = (page.uint(0, 4), frame.trailer_checksum());
        let is_misplaced = !is_copy && self.first.is_some_and(|first| page.uint(4, 4) != Some(first + index));
        let unknown = match frame.sums_up() {
            _ if is_old_compressed(kind) => "before full_crc32, a compressed page has no checksum of its own",
            // A crc32 checksum leaves out the trailer.
            Some(true) if !(is_torn && frame.framing == Framing::Crc32) => {
                return match last {
                    _ if is_misplaced => Verdict::new(Corrupt, "it has the number of another page"),
                    // Those of an encrypted page's clear bytes may be by the older algorithm.
                    Some(_) if last != first && !frame.is_encrypted() => {
                        damage(Corrupt, "its trailer does not repeat its checksum, so the server refuses it")
                    }
                    _ => Verdict::new(Intact, "its checksum matches"),
                };
            }
            _ if MYSQLS.contains(&kind) => "MySQL's own compression and encryption are not read",
            _ if is_copy => "the doublewrite buffer holds pages of many formats, and its checksum fits none",
            _ if page.len() == self.size && meaning(page, self.size).is_none() => {
                return Verdict::new(Corrupt, "its header is not that of a page");
            }
            _ if is_torn => return damage(Torn, "its trailer does not repeat its header's LSN"),
            None => "the checksum needs the missing bytes",
            _ if frame.framing != Framing::FullCrc32 && first == Some(NO_CHECKSUM) => "it has no checksum",
            _ if last.is_some() && first != last && last != frame.computed_checksum() => {
                "its trailer matches, so it is not torn, but its checksums are not crc32's. Older ones are not checked"
            }
            _ if frame.trailer_lsn().is_some() => {
                return damage(Corrupt, "its checksum does not match, though its trailer does");
            }
            _ => {
                let reason = "its checksum does not match. It has no readable trailer, so a torn write would look the same";
                return damage(Corrupt, reason);
            }
        };
        Verdict::new(Unknown, unknown)
    }
}

fn encryption(frame: Frame, kind: u64) -> Verdict<Encryption> {
    match frame.key_version() {
        _ if MYSQLS.contains(&kind) && kind != *MYSQLS.start() => {
            Verdict::new(Encryption::Encrypted, "its type is one of MySQL's for an encrypted page")
        }
        _ if meaning(frame.page, frame.size).is_none() && frame.sums_up() != Some(true) => {
            Verdict::new(Encryption::Unknown, "there is no header to say so")
        }
        None => Verdict::new(Encryption::Unknown, "its key version is missing"),
        _ if frame.is_encrypted_temporary() => Verdict::inferred(
            Encryption::Encrypted,
            "it has no key version, but its bytes and its trailer are random, as in an encrypted temporary table",
        ),
        Some(0) => Verdict::new(Encryption::Clear, "its key version is 0"),
        _ if frame.is_proven_clear() => {
            Verdict::new(Encryption::Clear, "it has a key version, but also the checksum of a clear page")
        }
        _ if is_index(kind) && shows_infimum(frame.page) => Verdict::new(
            Encryption::Clear,
            "it has a key version, but its records are readable, as after decryption",
        ),
        _ if is_old_compressed(kind) => Verdict::new(Encryption::Encrypted, HAS_KEY),
        _ => flagged_encrypted(HAS_KEY, frame.body().until_gap()),
    }
}

impl Decoder for Tablespace {
    fn first_number(&self) -> Option<u64> {
        self.first
    }

    fn about_zeros(&self) -> &'static str {
        "every byte is zero, as in a page that was never written"
    }

    fn check(&self, block: Bytes, index: u64) -> Option<Check> {
        let frame = self.frame(block, index);
        let (own_number, kind) = (frame.page.uint(4, 4)?, frame.page.uint(24, 2)?);
        let (name, holds) = meaning(frame.page, self.size).unwrap_or(("other", Holds::Data));
        Some(Check {
            kind: match holds {
                _ if !self.copies.contains(&index) => name,
                Holds::Data => "doublewrite, data",
                _ => "doublewrite, other",
            },
            holds,
            number: Some(self.first.map_or(own_number, |first| first + index)),
            integrity: self.integrity(frame, kind, index),
            encryption: encryption(frame, kind),
        })
    }

    fn sections(&self, block: Bytes, index: u64) -> Vec<Section> {
        let frame = self.frame(block, index);
        let kind = frame.page.uint(24, 2).unwrap_or_default();
        sections::all(frame, encryption(frame, kind).state == Encryption::Clear)
    }
}

#[cfg(test)]
pub(crate) mod tests;
