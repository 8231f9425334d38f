//! Goes through an input block by block, holding one chunk of it at a time.

use std::{
    io::Read,
    ops::RangeInclusive,
    path::Path,
    thread::sleep,
    time::{Duration, Instant},
};

use waitscope_engines::blocks::{Bytes, FORMATS, Forced, Layout, Origin};
use waitscope_model::block::{Block, Check, Integrity, Printed, Verdict};

use super::{
    BlockError, Options, Take,
    hex::{self, Dump},
    source::Source,
};

/// A multiple of every block size.
pub const CHUNK: usize = 1 << 20;
/// How far to look for something to recognise a file by.
const MOST_LEADING_ZEROS: u64 = 256 << 20;
/// A dump with more blocks is counted, as a file is.
const MOST_SHOWN: usize = 8;
/// Long enough for a write that had begun to end.
const PAUSE: Duration = Duration::from_millis(20);
const REREADS: usize = 4;

pub struct Scanner<'a, 'b> {
    pub options: &'a Options,
    take: &'a mut Take<'b>,
    warnings: Vec<String>,
    has_found: bool,
    is_stopped: bool,
}

/// One file or dump.
struct Input {
    layout: Layout,
    /// Counted from its start.
    indexes: RangeInclusive<u64>,
    is_shown: bool,
    printed: Option<Printed>,
}

impl Input {
    fn block(&self, bytes: Bytes, index: u64, check: Check) -> Block {
        let (engine, size) = (self.layout.engine(), self.layout.size);
        Block {
            engine,
            size: engine.map(|_| size),
            bytes_present: bytes.present(),
            offset: index * size as u64,
            printed: self.printed,
            check,
            sections: self.is_shown.then(|| self.layout.sections(bytes, index)),
        }
    }

    fn wanted<'a>(&self, chunk: Bytes<'a>, offset: u64) -> impl Iterator<Item = (u64, Bytes<'a>)> {
        let blocks = (offset / self.layout.size as u64..).zip(chunk.blocks(self.layout.size));
        blocks.filter(|(index, _)| self.indexes.contains(index))
    }

    /// A read can see half of a write. Damage counts once two readings, a pause apart, are the same.
    fn settled(
        &self,
        source: &mut dyn Source,
        bytes: Bytes,
        index: u64,
        mut read: Instant,
    ) -> Result<Block, BlockError> {
        let (size, mut check) = (self.layout.size, self.layout.check(bytes, index));
        if !check.is_damaged() || !source.can_read_again() {
            return Ok(self.block(bytes, index, check));
        }
        let mut latest = bytes.until_gap().to_vec();
        for _ in 0..REREADS {
            sleep(PAUSE.saturating_sub(read.elapsed()));
            let again = source.read_at(index * size as u64, size)?;
            let is_same = again == latest;
            (latest, read) = (again, Instant::now());
            check = self.layout.check(Bytes::new(&latest, &[]), index);
            if is_same || !check.is_damaged() {
                return Ok(self.block(Bytes::new(&latest, &[]), index, check));
            }
        }
        check.integrity =
            Verdict::new(Integrity::Unknown, "it changed at every reading, so it is being written");
        Ok(self.block(Bytes::new(&latest, &[]), index, check))
    }
}

impl<'a, 'b> Scanner<'a, 'b> {
    pub fn new(options: &'a Options, take: &'a mut Take<'b>) -> Self {
        Self { options, take, warnings: Vec::new(), has_found: false, is_stopped: false }
    }

    pub fn finish(self) -> Result<Vec<String>, BlockError> {
        match &self.options.blocks {
            _ if self.has_found => Ok(self.warnings),
            Some(blocks) => Err(BlockError::NoSuchBlock { wanted: *blocks.start() }),
            None => Err(BlockError::Empty),
        }
    }

    fn origin<'p>(&self) -> Origin<'p> {
        Origin { first_block: self.options.first_block, medium: self.options.medium, ..Origin::default() }
    }

    fn input(&self, layout: Layout, is_small: bool, printed: Option<Printed>) -> Input {
        let (from, to) = self.options.blocks.clone().map_or((0, u64::MAX), RangeInclusive::into_inner);
        // In a later segment, a block goes by its number in the relation, or by its place in the file.
        let first = layout.first_number().filter(|&first| first <= from).unwrap_or(0);
        let is_shown = !self.options.only_checks && (is_small || self.options.blocks.is_some());
        Input { layout, indexes: from - first..=to.saturating_sub(first), is_shown, printed }
    }

    fn give(&mut self, block: Block) {
        self.has_found = true;
        self.is_stopped = self.is_stopped || (self.take)(block).is_break();
    }

    pub fn raw(
        &mut self,
        source: &mut dyn Source,
        mut head: Vec<u8>,
        path: Option<&Path>,
    ) -> Result<(), BlockError> {
        let mut skipped = 0;
        while head.len() == CHUNK && Bytes::new(&head, &[]).is_zero() && skipped < MOST_LEADING_ZEROS {
            skipped += CHUNK as u64;
            head = source.read_at(skipped, CHUNK)?;
        }
        let layout = Layout::of(
            Bytes::new(&head, &[]),
            self.options.forced,
            Origin { path, skipped, ..self.origin() },
        );
        let size = layout.size as u64;
        let input = self.input(layout, skipped + (head.len() as u64) < 2 * size, None);
        let [from, to] = [input.indexes.start(), input.indexes.end()].map(|index| index.saturating_mul(size));
        for offset in (from - from % CHUNK as u64..=to.min(i64::MAX as u64 - 2 * CHUNK as u64)).step_by(CHUNK)
        {
            let chunk = match offset {
                _ if offset < skipped => vec![0; CHUNK],
                _ if offset == skipped => std::mem::take(&mut head),
                _ => source.read_at(offset, CHUNK)?,
            };
            let read = Instant::now();
            for (index, bytes) in input.wanted(Bytes::new(&chunk, &[]), offset) {
                self.give(input.settled(source, bytes, index, read)?);
            }
            if chunk.len() < CHUNK || self.is_stopped {
                break;
            }
        }
        Ok(())
    }

    pub fn text(&mut self, text: &mut dyn Read) -> Result<(), BlockError> {
        let warnings = hex::read(text, &mut |dump| self.dump(&dump))?;
        self.warnings.extend(warnings);
        Ok(())
    }

    fn dump(&mut self, dump: &Dump) {
        let bytes = Bytes::new(&dump.bytes, &dump.gaps);
        let forced = match dump.header_of {
            Some(engine) => Forced {
                format: FORMATS.iter().copied().find(|it| it.name() == engine),
                size: Some(bytes.len()),
            },
            None => self.options.forced,
        };
        let origin = Origin { medium: self.options.medium.or(dump.medium), ..self.origin() };
        let layout = Layout::of(bytes.part(0, CHUNK), forced, origin);
        let is_small = bytes.len() <= MOST_SHOWN * layout.size;
        let input = self.input(layout, is_small, Some(dump.printed));
        for (index, bytes) in input.wanted(bytes, 0) {
            let block = input.block(bytes, index, input.layout.check(bytes, index));
            self.give(Block { size: block.size.filter(|_| dump.header_of.is_none()), ..block });
        }
    }
}

#[cfg(test)]
mod tests {
    use std::{io, ops::ControlFlow};

    use super::*;

    /// An Oracle block with no checksum. It is torn if the two differ.
    fn block(header_scn: u8, tail_scn: u8) -> Vec<u8> {
        let mut block = vec![0; 8192];
        block[..16].copy_from_slice(&[6, 0xa2, 0, 0, 9, 0, 0, 0, header_scn, 0, 0, 0, 0, 0, 1, 0]);
        block[8188..].copy_from_slice(&[1, 6, tail_scn, 0]);
        block
    }

    /// Has changed each time that it is read.
    struct Written(std::vec::IntoIter<Vec<u8>>);

    impl Source for Written {
        fn bytes_at(&mut self, _: u64, _: usize) -> io::Result<Vec<u8>> {
            Ok(self.0.next().expect("it was read too often"))
        }

        fn can_read_again(&self) -> bool {
            true
        }
    }

    fn integrity(readings: &[(u8, u8)]) -> Verdict<Integrity> {
        let readings: Vec<_> = readings.iter().map(|&(header, tail)| block(header, tail)).collect();
        let (mut source, mut found) = (Written(readings.into_iter()), None);
        let mut take = |block: Block| {
            found = Some(block.check.integrity);
            ControlFlow::Continue(())
        };
        let head = source.read_at(0, CHUNK).unwrap();
        Scanner::new(&Options::default(), &mut take).raw(&mut source, head, None).unwrap();
        assert_eq!(source.0.len(), 0, "it was read too seldom");
        found.unwrap()
    }

    #[test]
    fn a_block_is_torn_only_if_it_stays_so() {
        assert!(integrity(&[(1, 1)]).reason.contains("not torn"));
        assert!(integrity(&[(2, 1), (2, 2)]).reason.contains("not torn"));
        assert_eq!(integrity(&[(2, 1), (2, 1)]).state, Integrity::Torn);
        assert_eq!(integrity(&[(2, 1), (3, 2), (3, 2)]).state, Integrity::Torn);
        let busy = integrity(&[(2, 1), (3, 2), (4, 3), (5, 4), (6, 5)]);
        assert!(busy.state == Integrity::Unknown && busy.reason.contains("being written"), "{busy:?}");
    }
}
