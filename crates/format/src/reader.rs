//! Streams the records of a capture, whatever state the file is in.

use std::collections::VecDeque;
use std::io::{self, Read, Seek};

use waitscope_model::{Focus, Interval, Need, Record, Source, Total};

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

/// Is told the length that each chunk unpacks to, and may end the reading.
pub type Meter<'a> = &'a dyn Fn(u64) -> io::Result<()>;

/// An iterator over a capture's records. It ends after the first error.
pub struct Reader<'a, R> {
    scanner: Scanner<R>,
    resolution: Resolution,
    focus: Option<Focus<'a>>,
    meter: Meter<'a>,
    /// The open segment's entities, for as long as nothing in it was needed.
    unread_entities: Option<Vec<Chunk>>,
    /// The time of the latest spans that were needed. A call's waits follow it, and may lie outside the focus.
    needed_spans: Option<Interval>,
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

impl<R: Read + Seek> Reader<'_, R> {
    pub fn seeking(mut self) -> Self {
        self.scanner.seek_past_unwanted_chunks();
        self
    }
}

impl<'a, R: Read> Reader<'a, R> {
    pub fn new(input: R, resolution: Resolution) -> Self {
        Self {
            scanner: Scanner::new(input),
            resolution,
            focus: None,
            meter: &|_| Ok(()),
            unread_entities: None,
            needed_spans: None,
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

    /// Chunks that `focus` does not need are neither checked nor decoded. It replaces the resolution.
    pub fn with_focus(self, focus: Option<Focus<'a>>) -> Self {
        Self {
            focus,
            resolution: if focus.is_some() { Resolution::Segments } else { self.resolution },
            ..self
        }
    }

    pub fn with_meter(self, meter: Meter<'a>) -> Self {
        Self { meter, ..self }
    }

    fn next_piece(&mut self) -> Result<(Skipped, Piece), Error> {
        let Self { scanner, focus, source, needed_spans, .. } = self;
        scanner.next_piece(|header| need(header, *focus, source.as_ref(), *needed_spans) >= Need::Sums)
    }

    /// Decodes at most one chunk, which is what bounds memory.
    fn advance(&mut self) -> Result<(), Error> {
        if self.in_detail
            && let Some(chunk) = self.held.pop_front()
        {
            self.emit(&chunk);
            return Ok(());
        }
        let (skipped, piece) = self.postponed.take().map_or_else(|| self.next_piece(), Ok)?;
        if !self.continues_segment(&piece) {
            self.unread_entities = self.focus.map(|_| Vec::new());
            self.in_detail = !self.held.is_empty() || self.resolution == Resolution::Finest;
            self.held_bytes = 0;
            if !self.held.is_empty() {
                self.postponed = Some((skipped, piece));
                return Ok(());
            }
        }
        match piece {
            Piece::Chunk(chunk) => {
                (self.meter)(chunk.header.plain_len.into())?;
                self.read_chunk(skipped, chunk);
            }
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
        if let Some(unread) = self.unread_entities.as_mut().filter(|_| header.kind == Kind::ENTITY) {
            return unread.push(chunk);
        }
        let needed = need(&header, self.focus, self.source.as_ref(), self.needed_spans);
        if needed >= Need::Names && header.kind != Kind::LOSS {
            self.unread_entities.take().into_iter().flatten().for_each(|entities| self.emit(&entities));
        }
        if header.kind == Kind::SPAN && need(&header, self.focus, self.source.as_ref(), None) >= Need::Sums {
            self.needed_spans =
                Some(self.needed_spans.map_or(header.interval, |it| it.hull(header.interval)));
        }
        self.in_detail |= needed != Need::Sums && (header.kind.is_rolled_up() || header.kind == Kind::ROLLUP);
        if needed < Need::Sums {
            let nothing = Total { interval: header.interval, ..Total::default() };
            self.ready.extend((header.kind == Kind::TOTAL).then_some(Record::Total(nothing)));
        } else if header.kind == Kind::ROLLUP {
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

fn need(
    header: &ChunkHeader,
    focus: Option<Focus>,
    source: Option<&Source>,
    spans: Option<Interval>,
) -> Need {
    let is_timed = header.kind == Kind::ROLLUP || header.kind.is_detail() && header.kind != Kind::LOSS;
    let follows_call = header.kind == Kind::SPAN && spans.is_some_and(|it| it.overlap(header.interval) > 0);
    match focus.zip(source).filter(|(_, source)| source.id == header.source && is_timed && !follows_call) {
        Some((focus, source)) => focus(source, header.interval),
        None => Need::Sums,
    }
}

impl<R: Read> Iterator for Reader<'_, R> {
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
