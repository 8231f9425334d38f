//! Data blocks: recognising an engine's, checking them, and taking them apart.

mod bytes;
mod randomness;
mod unknown;

use std::path::Path;

pub use bytes::Bytes;
pub(crate) use randomness::looks_random;
use waitscope_model::block::{Check, Encryption, Holds, Integrity, Section, Verdict};

use crate::{mariadb, oracle, postgres};

pub const FORMATS: &[&dyn Format] =
    &[&postgres::page::Pages, &oracle::data_block::DataBlocks, &mariadb::page::Pages];

/// Bytes of no known engine are described in pieces of this size.
const PIECE: usize = 8192;

/// How well some bytes agree with being a block of a given size. The numbers are weights in a vote.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Fit {
    No = 0,
    Likely = 1,
    /// Chance would not make these fields agree.
    Proven = 32,
    /// It is a file's header, and names this size.
    Declared = 1 << 20,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Medium {
    Disk,
    Memory,
}

/// What is known of an input besides its bytes.
#[derive(Clone, Copy, Debug, Default)]
pub struct Origin<'a> {
    pub path: Option<&'a Path>,
    pub first_block: Option<u64>,
    pub medium: Option<Medium>,
    /// The zeros that come before the bytes by which it is recognised.
    pub skipped: u64,
}

pub trait Format: Sync {
    fn name(&self) -> &'static str;
    /// What `--engine` takes for it. Help shows the first.
    fn spellings(&self) -> &'static [&'static str];
    /// The usual one comes first.
    fn sizes(&self) -> &'static [usize];
    fn fit(&self, block: Bytes, size: usize) -> Fit;
    /// The block size of a file that lies in this engine's data folder.
    fn size_by_place(&self, _path: &Path) -> Option<usize> {
        None
    }
    fn open(&self, head: Bytes, size: usize, origin: &Origin) -> Box<dyn Decoder>;
}

/// Reads the blocks of one input. `index` counts from that input's start.
pub trait Decoder {
    /// The number of the block at index 0.
    fn first_number(&self) -> Option<u64>;
    /// What a block of zeros means to this engine.
    fn about_zeros(&self) -> &'static str;
    /// `None` if too much of the header is missing.
    fn check(&self, block: Bytes, index: u64) -> Option<Check>;
    fn sections(&self, block: Bytes, index: u64) -> Vec<Section>;
}

/// What the user has said, in place of recognition.
#[derive(Clone, Copy, Default)]
pub struct Forced {
    pub format: Option<&'static dyn Format>,
    pub size: Option<usize>,
}

pub fn recognise(head: Bytes, forced: Forced) -> Option<(&'static dyn Format, usize)> {
    let formats = FORMATS.iter().filter(|it| forced.format.is_none_or(|forced| forced.name() == it.name()));
    let candidates = formats
        .flat_map(|&format| format.sizes().iter().map(move |&size| (format, size)))
        .filter(|&(_, size)| forced.size.is_none_or(|forced| forced == size));
    let votes = |format: &dyn Format, size| {
        let used = head.blocks(size).filter(|block| !block.is_zero());
        let fits: Vec<_> = used.map(|block| format.fit(block, size)).collect();
        // Among many blocks, one is bound to look a little like a header.
        let counts = fits.first() > Some(&Fit::No) || fits.iter().any(|&fit| fit >= Fit::Proven);
        if counts { fits.into_iter().map(|fit| fit as usize).sum() } else { 0 }
    };
    let voted = candidates.map(|(format, size)| (votes(format, size), format, size));
    voted.rev().filter(|it| it.0 > 0).max_by_key(|it| it.0).map(|(_, format, size)| (format, size))
}

pub fn begins_a_block(bytes: Bytes) -> bool {
    FORMATS.iter().any(|it| it.sizes().iter().any(|&size| it.fit(bytes.part(0, size), size) > Fit::No))
}

/// How one input is cut into blocks, and who reads them.
pub struct Layout {
    pub size: usize,
    engine: Option<(&'static dyn Format, Box<dyn Decoder>)>,
    is_forced: bool,
    is_from_disk: bool,
}

impl Layout {
    pub fn of(head: Bytes, forced: Forced, mut origin: Origin) -> Self {
        let by_place = || FORMATS.iter().find_map(|&it| Some((it, it.size_by_place(origin.path?)?)));
        let found = recognise(head, forced).or(forced.format.map(|it| (it, it.sizes()[0])));
        let is_forced = forced.format.is_some() || found.is_none();
        let found = found.or_else(by_place);
        let size = forced.size.or(found.map(|it| it.1)).unwrap_or(PIECE);
        // Neighbours in a server's cache are not dumped together.
        if origin.skipped + head.len() as u64 >= 2 * size as u64 {
            origin.medium.get_or_insert(Medium::Disk);
        }
        let engine = found.map(|(format, _)| (format, format.open(head, size, &origin)));
        Self { size, engine, is_forced, is_from_disk: origin.medium == Some(Medium::Disk) }
    }

    pub fn engine(&self) -> Option<&'static str> {
        self.engine.as_ref().map(|(format, _)| format.name())
    }

    pub fn first_number(&self) -> Option<u64> {
        self.engine.as_ref()?.1.first_number()
    }

    /// In a datafile a block with no header is damaged. In a dump it may be anything.
    fn decoder_for(&self, block: Bytes) -> Option<&dyn Decoder> {
        let (format, decoder) = self.engine.as_ref()?;
        let must_be_one = self.is_forced || self.is_from_disk && block.get(0, self.size).is_some();
        (must_be_one || format.fit(block, self.size) > Fit::No).then_some(decoder.as_ref())
    }

    pub fn check(&self, block: Bytes, index: u64) -> Check {
        let decoder = self.engine.as_ref().map(|(_, decoder)| decoder);
        let whole = if decoder.is_some() { self.size } else { block.len() };
        let number = self.first_number().map(|first| first + index);
        if block.is_zero() && block.get(0, whole).is_some() {
            let reason = decoder.map_or("every byte is zero", |it| it.about_zeros());
            return Check {
                kind: "zeros",
                holds: Holds::Nothing,
                number,
                integrity: Verdict::new(Integrity::Empty, reason),
                encryption: Verdict::new(Encryption::Empty, "there is nothing to encrypt"),
            };
        }
        let decoded = self.decoder_for(block).and_then(|decoder| decoder.check(block, index));
        decoded.unwrap_or_else(|| Check { number, ..unknown::check(block) })
    }

    pub fn sections(&self, block: Bytes, index: u64) -> Vec<Section> {
        match self.decoder_for(block).filter(|decoder| decoder.check(block, index).is_some()) {
            _ if block.is_zero() => Vec::new(),
            Some(decoder) => decoder.sections(block, index),
            None => vec![unknown::describe(block)],
        }
    }
}

/// For engines that set checksums and trailers only as they write a page.
pub(crate) fn damage_unless_stale(medium: Option<Medium>, damage: Verdict<Integrity>) -> Verdict<Integrity> {
    let Verdict { state, reason, .. } = &damage;
    match medium {
        Some(Medium::Disk) => damage,
        Some(Medium::Memory) => Verdict::new(
            Integrity::Unknown,
            "its checksum does not match, which is normal for a page in a server's memory. If these bytes are \
             from a file, add --origin disk",
        ),
        None => Verdict::inferred(
            *state,
            format!(
                "{reason}. That is normal if it was dumped from a server's memory: then add --origin memory"
            ),
        ),
    }
}

/// A flag is believed unless the bytes that it speaks of say otherwise.
pub(crate) fn flagged_encrypted(flag: &'static str, body: &[u8]) -> Verdict<Encryption> {
    const ENOUGH_TO_DOUBT: usize = 256;
    match body.len() >= ENOUGH_TO_DOUBT && !looks_random(body) {
        true => {
            Verdict::inferred(Encryption::Unknown, format!("{flag}, but its bytes are too orderly for that"))
        }
        false => Verdict::new(Encryption::Encrypted, flag),
    }
}

#[cfg(test)]
pub(crate) mod tests;
