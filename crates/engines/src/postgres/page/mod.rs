//! A page of a relation. It has no trailer, and does not hold its own number, on which its checksum depends.

mod checksum;
mod layout;
mod place;

use std::path::Path;

use checksum::Digest;
use layout::{HEADER, Page};
use place::{Control, Name};
use waitscope_model::block::{Check, Encryption, Holds, Integrity, Section, Verdict};

use crate::blocks::{Bytes, Decoder, Fit, Format, Medium, Origin, damage_unless_stale, looks_random};

const SIZES: [usize; 6] = [8192, 1024, 2048, 4096, 16384, 32768];
const SEGMENT_BYTES: u64 = 1 << 30;

pub(crate) struct Pages;

impl Format for Pages {
    fn name(&self) -> &'static str {
        "PostgreSQL"
    }

    fn spellings(&self) -> &'static [&'static str] {
        &["postgresql", "postgres"]
    }

    fn sizes(&self) -> &'static [usize] {
        &SIZES
    }

    fn fit(&self, block: Bytes, size: usize) -> Fit {
        Page::read(block, size, None).map_or(Fit::No, |_| Fit::Proven)
    }

    fn size_by_place(&self, path: &Path) -> Option<usize> {
        Some(Control::above(path)?.block_size).filter(|size| SIZES.contains(size))
    }

    fn open(&self, head: Bytes, size: usize, origin: &Origin) -> Box<dyn Decoder> {
        let (name, control) = (origin.path.and_then(Name::of), origin.path.and_then(Control::above));
        let segment_blocks = control.map_or(SEGMENT_BYTES / size as u64, |it| it.segment_blocks);
        let mut relation = Relation {
            size,
            first: origin.first_block.or(name.map(|name| name.segment * segment_blocks)),
            map: name.and_then(|name| name.map),
            has_checksums: control.map(|it| it.has_checksums),
            medium: origin.medium.or(name.map(|_| Medium::Disk)),
            has_clear_pages: head.blocks(size).any(|block| self.fit(block, size) > Fit::No),
        };
        relation.first = relation.first.or_else(|| relation.first_by_checksums(head, origin.skipped));
        Box::new(relation)
    }
}

struct Relation {
    size: usize,
    first: Option<u64>,
    map: Option<&'static str>,
    has_checksums: Option<bool>,
    medium: Option<Medium>,
    has_clear_pages: bool,
}

/// The checksum of one page, as far as it can be worked out.
struct Sum {
    stored: u64,
    /// Both are `None` while the page's number is unknown.
    number: Option<u64>,
    computed: Option<u64>,
    is_number_inferred: bool,
}

impl Sum {
    fn matches(&self) -> bool {
        self.computed == Some(self.stored)
    }
}

impl Relation {
    /// Two neighbours whose checksums match settle the numbers of a file that was copied to another name.
    fn first_by_checksums(&self, head: Bytes, skipped: u64) -> Option<u64> {
        let indexed = (skipped / self.size as u64..).zip(head.blocks(self.size));
        let sums = indexed.filter_map(|(index, block)| Some((index, self.sum(block, index)?)));
        let firsts = sums.filter(|it| it.1.matches()).map(|(index, sum)| sum.number?.checked_sub(index));
        firsts.collect::<Vec<_>>().windows(2).find(|pair| pair[0] == pair[1])?[0]
    }

    fn sum(&self, block: Bytes, index: u64) -> Option<Sum> {
        let (stored, digest) = (block.uint(8, 2)?, block.get(0, self.size).map(Digest::of));
        let number = self.first.map(|first| first + index).or_else(|| {
            let by_tuples = Page::read(block, self.size, self.map).and_then(|page| page.number_by_tuples());
            let matches = |&number: &u64| digest.is_some_and(|it| it.checksum(number) == stored);
            by_tuples.into_iter().chain([index]).find(matches).or(by_tuples)
        });
        let computed = digest.zip(number).map(|(digest, number)| digest.checksum(number));
        Some(Sum { stored, number, computed, is_number_inferred: self.first.is_none() })
    }

    fn integrity(&self, block: Bytes, page: Option<&Page>, sum: &Sum) -> Verdict<Integrity> {
        use Integrity::*;
        let fault = match page {
            _ if sum.matches() => return Verdict::new(Intact, "its checksum matches"),
            Some(page) => page.fault(),
            None if self.looks_encrypted(block) => {
                return Verdict::new(Unknown, "its header cannot be read, and no checksum matches");
            }
            None => Some(Verdict::new(Corrupt, "its header makes no sense")),
        };
        let unchecked = match self.has_checksums {
            _ if block.get(0, self.size).is_none() => "the checksum needs the missing bytes",
            Some(false) => "its cluster has checksums switched off",
            None if sum.stored == 0 => "it has no checksum",
            _ if sum.computed.is_none() => {
                "its checksum depends on its block number. Give that with --first-block"
            }
            _ => return fault.unwrap_or_else(|| self.mismatch(sum)),
        };
        fault.unwrap_or_else(|| Verdict::new(Unknown, format!("its structure is sound, but {unchecked}")))
    }

    fn mismatch(&self, sum: &Sum) -> Verdict<Integrity> {
        let reason =
            "its checksum does not match. A page has no trailer, so a torn write would look the same";
        let verdict =
            Verdict { inferred: sum.is_number_inferred, ..Verdict::new(Integrity::Corrupt, reason) };
        damage_unless_stale(self.medium, verdict)
    }

    /// Among clear pages, a random one was overwritten.
    fn looks_encrypted(&self, block: Bytes) -> bool {
        !self.has_clear_pages && looks_random(block.part(HEADER, self.size).until_gap())
    }
}

impl Decoder for Relation {
    fn first_number(&self) -> Option<u64> {
        self.first
    }

    fn about_zeros(&self) -> &'static str {
        "it is a new page, all zeros, as a relation gets when it grows"
    }

    fn check(&self, block: Bytes, index: u64) -> Option<Check> {
        block.get(0, 20)?;
        let (page, sum) = (Page::read(block, self.size, self.map), self.sum(block, index)?);
        let encryption = match page {
            Some(_) => {
                Verdict::new(Encryption::Clear, "its header is readable. PostgreSQL itself encrypts no pages")
            }
            None if self.looks_encrypted(block) => Verdict::inferred(
                Encryption::Encrypted,
                "it has no readable header, and its bytes look random, as with an extension or fork that encrypts",
            ),
            None => Verdict::new(Encryption::Unknown, "its header cannot be read"),
        };
        Some(Check {
            kind: page.as_ref().map_or("unreadable", |page| page.kind),
            holds: page.as_ref().map_or(Holds::Data, |page| page.holds),
            number: sum.number.filter(|_| !sum.is_number_inferred || sum.matches()),
            integrity: self.integrity(block, page.as_ref(), &sum),
            encryption,
        })
    }

    fn sections(&self, block: Bytes, index: u64) -> Vec<Section> {
        let sum = self.sum(block, index);
        let mut sections = vec![layout::header(block, sum.as_ref().and_then(|sum| sum.computed))];
        if let Some(Sum { number: Some(number), is_number_inferred: true, .. }) = sum {
            let note = format!("A page does not hold its number. This one is inferred to be block {number}.");
            sections.push(Section::Note(note));
        }
        sections.extend(Page::read(block, self.size, self.map).iter().flat_map(Page::sections));
        sections
    }
}

#[cfg(test)]
pub(crate) mod tests;
