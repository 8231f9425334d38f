//! Streams the records of a capture, whatever state the file is in.

use std::collections::VecDeque;
use std::io::Read;

use waitscope_model::{Record, Source};

use crate::gaps::Gaps;
use crate::layout::{ChunkHeader, Kind};
use crate::payload::decode;
use crate::scanner::{Chunk, Piece, Scanner, Skipped};
use crate::{Error, VERSION};

/// The most compressed detail held back for a rollup. A larger segment is read in detail.
const MAX_HELD: usize = 64 << 20;

/// How finely totals, counters and histograms divide time. Their sums are the same either way.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum Resolution {
    /// As they were recorded.
    #[default]
    Finest,
    /// By the minute wherever a segment's rollup is intact, which is much faster.
    Segments,
}

/// An iterator over a capture's records. It ends after the first error.
pub struct Reader<R> {
    scanner: Scanner<R>,
    resolution: Resolution,
    ready: VecDeque<Record>,
    /// The piece to handle once `held` has been released.
    postponed: Option<(Skipped, Piece)>,
    /// Detail that the segment's rollup may yet replace.
    held: VecDeque<Chunk>,
    held_bytes: usize,
    /// The open segment is being read in detail, so its rollup must be ignored.
    in_detail: bool,
    /// The last chunk of a capture that has not reached its end mark.
    previous: Option<ChunkHeader>,
    source: Option<Source>,
    gaps: Gaps,
    done: bool,
}

impl<R: Read> Reader<R> {
    pub fn new(input: R, resolution: Resolution) -> Self {
        Self {
            scanner: Scanner::new(input),
            resolution,
            ready: VecDeque::new(),
            postponed: None,
            held: VecDeque::new(),
            held_bytes: 0,
            in_detail: false,
            previous: None,
            source: None,
            gaps: Gaps::default(),
            done: false,
        }
    }

    /// Decodes at most one chunk, which is what bounds memory.
    fn advance(&mut self) -> Result<(), Error> {
        if self.in_detail
            && let Some(chunk) = self.held.pop_front()
        {
            self.emit(&chunk);
            return Ok(());
        }
        let (skipped, piece) = self.postponed.take().map_or_else(|| self.scanner.next_piece(), Ok)?;
        if !self.continues_segment(&piece) {
            self.in_detail = !self.held.is_empty() || self.resolution == Resolution::Finest;
            self.held_bytes = 0;
            if !self.held.is_empty() {
                self.postponed = Some((skipped, piece));
                return Ok(());
            }
        }
        match piece {
            Piece::Chunk(chunk) => self.read_chunk(skipped, chunk),
            Piece::FileHeader { version } if version > VERSION => {
                return Err(Error::NewerVersion { found: version });
            }
            Piece::FileHeader { .. } => self.end_capture(skipped),
            Piece::EndOfInput if self.source.is_none() => return Err(Error::NothingReadable),
            Piece::EndOfInput => {
                self.end_capture(skipped);
                self.done = true;
            }
        }
        Ok(())
    }

    fn continues_segment(&self, piece: &Piece) -> bool {
        let (Piece::Chunk(Chunk { header, .. }), Some(previous)) = (piece, self.previous) else {
            return false;
        };
        (header.source, header.segment) == (previous.source, previous.segment)
            && header.sequence > previous.sequence
            && header.kind != Kind::END
    }

    fn end_capture(&mut self, skipped: Skipped) {
        let cut_off = self.previous.take().is_some();
        if skipped.len > 0 && !(cut_off && skipped.is_partial_chunk()) {
            self.gaps.note_damage(skipped);
        }
        if self.source.is_some() {
            self.ready.extend(self.gaps.end_source(cut_off));
        }
    }

    fn read_chunk(&mut self, skipped: Skipped, chunk: Chunk) {
        let header = chunk.header;
        let follows =
            self.previous.is_none_or(|previous| previous.sequence.wrapping_add(1) == header.sequence);
        if skipped.len > 0 || !follows {
            self.gaps.note_damage(skipped);
        }
        self.previous = (header.kind != Kind::END).then_some(header);
        match header.kind {
            Kind::END => return,
            Kind::SOURCE => return self.read_source(&chunk),
            _ => self.stand_in_for_lost_source(&header),
        }
        if header.kind.is_detail() {
            self.ready.extend(self.gaps.reach(header.interval));
        }
        if header.kind == Kind::ROLLUP {
            self.read_rollup(&chunk);
        } else if header.kind.is_rolled_up() && !self.in_detail {
            self.held_bytes += size_of::<Chunk>() + chunk.stored.len();
            self.in_detail = self.held_bytes > MAX_HELD;
            self.held.push_back(chunk);
        } else {
            self.emit(&chunk);
        }
    }

    fn read_rollup(&mut self, chunk: &Chunk) {
        if !self.in_detail
            && let (sums, true) = decode(&chunk.header, &chunk.stored)
        {
            self.held.clear();
            self.ready.extend(sums);
        }
        self.in_detail = true;
    }

    fn read_source(&mut self, chunk: &Chunk) {
        match decode(&chunk.header, &chunk.stored).0.pop() {
            Some(Record::Source(source)) => self.set_source(*source),
            _ => self.gaps.note_unknown_chunk(),
        }
    }

    /// Records must not be taken for those of the source before.
    fn stand_in_for_lost_source(&mut self, header: &ChunkHeader) {
        if self.source.as_ref().is_none_or(|source| source.id != header.source) {
            self.set_source(Source {
                id: header.source,
                start: header.interval.start,
                method: "damaged capture".into(),
                engine: "unknown".into(),
                ..Source::default()
            });
        }
    }

    fn set_source(&mut self, source: Source) {
        match &self.source {
            Some(current) if *current == source => return,
            Some(current) if current.id != source.id => self.ready.extend(self.gaps.end_source(false)),
            _ => {}
        }
        self.gaps.set_start(source.start);
        self.source = Some(source.clone());
        self.ready.push_back(source.into());
    }

    fn emit(&mut self, chunk: &Chunk) {
        let (records, understood) = decode(&chunk.header, &chunk.stored);
        self.ready.extend(records);
        if !understood {
            self.gaps.note_unknown_chunk();
        }
    }
}

impl<R: Read> Iterator for Reader<R> {
    type Item = Result<Record, Error>;

    fn next(&mut self) -> Option<Self::Item> {
        while self.ready.is_empty() && !self.done {
            if let Err(error) = self.advance() {
                self.done = true;
                return Some(Err(error));
            }
        }
        self.ready.pop_front().map(Ok)
    }
}
