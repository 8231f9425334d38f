//! Arranges records into segments and appends them to a file.

use std::io::{self, Write};
use std::mem;

use waitscope_model::{Nanos, Record, SECOND, Source};

use crate::catalog::{Catalog, EntityRef};
use crate::layout::{Kind, file_header};
use crate::payload::{Encoder, kind_of};
use crate::rollup::Rollup;

const SEGMENT_DURATION: Nanos = 60 * SECOND;
/// A chunk ends once it has this many bytes before compression, which limits what damage can take.
const CHUNK_TARGET: usize = 1 << 20;

/// Writes a capture. Dropping it without [`finish`](Self::finish) leaves what a crash would.
pub struct Writer<W: Write> {
    output: W,
    bytes_written: u64,
    encoder: Encoder,
    source: Option<Source>,
    catalog: Catalog,
    buffered: Vec<Record>,
    segment: Option<Segment>,
}

#[derive(Default)]
struct Segment {
    /// The minute since the source's start. `None` until the segment has a timed record.
    minute: Option<u64>,
    rollup: Rollup,
}

impl<W: Write> Writer<W> {
    /// Writes the file header at once.
    pub fn new(mut output: W) -> io::Result<Self> {
        let header = file_header();
        output.write_all(&header)?;
        Ok(Self {
            output,
            bytes_written: header.len() as u64,
            encoder: Encoder::new()?,
            source: None,
            catalog: Catalog::default(),
            buffered: Vec::new(),
            segment: None,
        })
    }

    /// A writer of another file, which knows the entities that this one does.
    pub fn continue_in<V: Write>(&self, output: V) -> io::Result<Writer<V>> {
        Ok(Writer { catalog: self.catalog.unstored(), ..Writer::new(output)? })
    }

    /// Buffers a record. A source comes first, and an entity before the first record that names it.
    /// Records between two flushes may be stored in another order.
    pub fn write(&mut self, record: Record) -> io::Result<()> {
        match record {
            Record::Source(source) => return self.start_source(*source),
            _ if self.source.is_none() => {
                return Err(io::Error::new(
                    io::ErrorKind::InvalidInput,
                    "a capture must start with a source",
                ));
            }
            Record::Entity(entity) => self.catalog.insert(*entity),
            timed => self.buffered.push(timed),
        }
        Ok(())
    }

    /// Promises that no later record names `entity`, so that it need not be kept in memory.
    pub fn forget(&mut self, entity: EntityRef) {
        self.catalog.forget(entity);
    }

    /// Appends everything buffered in one write. If that fails, those records are dropped; the
    /// writer stays usable, and a reader reports the gap.
    pub fn flush(&mut self) -> io::Result<()> {
        self.encode_buffered()?;
        let written = self.output.write_all(&self.encoder.chunks);
        match written {
            Ok(()) => self.bytes_written += self.encoder.chunks.len() as u64,
            // Entities may have gone with the dropped chunks, so they have to be stored again.
            Err(_) => self.catalog.start_segment(),
        }
        self.encoder.chunks.clear();
        written.and_then(|()| self.output.flush())
    }

    /// Ends the last segment and marks the capture as complete.
    pub fn finish(mut self) -> io::Result<W> {
        self.end_source()?;
        self.source = None;
        self.encoder.end_chunk(Kind::END)?;
        self.flush()?;
        Ok(self.output)
    }

    /// The size of the capture, without what is still buffered.
    pub fn bytes_written(&self) -> u64 {
        self.bytes_written
    }

    fn start_source(&mut self, source: Source) -> io::Result<()> {
        if self.source.as_ref() == Some(&source) {
            return Ok(());
        }
        self.end_source()?;
        if self.source.as_ref().is_some_and(|previous| previous.id != source.id) {
            self.catalog = Catalog::default();
        }
        (self.encoder.source, self.encoder.origin) = (source.id, source.start);
        self.source = Some(source);
        self.start_segment()
    }

    fn end_source(&mut self) -> io::Result<()> {
        self.encode_buffered()?;
        self.end_segment()
    }

    fn encode_buffered(&mut self) -> io::Result<()> {
        let Some(start) = self.source.as_ref().map(|source| source.start) else { return Ok(()) };
        let minute_of = |record: &Record| {
            record.interval().map_or(0, |interval| interval.start.saturating_sub(start) / SEGMENT_DURATION)
        };
        let mut records = mem::take(&mut self.buffered);
        let group_of = |record: &Record| (minute_of(record), kind_of(record));
        records.sort_by_key(group_of);
        for alike in records.chunk_by(|a, b| group_of(a) == group_of(b)) {
            self.encode_alike(minute_of(&alike[0]), alike)?;
        }
        self.encode_entities()?;
        self.catalog.sweep();
        Ok(())
    }

    /// Stores records of one minute and kind. Late ones join the open segment and its rollup.
    fn encode_alike(&mut self, minute: u64, mut records: &[Record]) -> io::Result<()> {
        while let Some(first) = records.first() {
            let is_over =
                |open: &Segment| open.minute.is_some_and(|open| open < minute) || open.rollup.is_full();
            if self.segment.as_ref().is_none_or(is_over) {
                self.end_segment()?;
                self.start_segment()?;
            }
            records.iter().for_each(|record| self.catalog.require(record));
            self.encode_entities()?;
            let segment = self.segment.get_or_insert_default();
            segment.minute.get_or_insert(minute);
            while let Some(record) = records.split_off_first() {
                self.encoder.add_record(record)?;
                segment.rollup.add(minute, record);
                if self.encoder.plain_len() >= CHUNK_TARGET || segment.rollup.is_full() {
                    break;
                }
            }
            self.encoder.end_chunk(kind_of(first))?;
        }
        Ok(())
    }

    fn encode_entities(&mut self) -> io::Result<()> {
        let mut entities = self.catalog.take_unstored().peekable();
        while let Some(entity) = entities.next() {
            self.encoder.add(entity, None)?;
            if self.encoder.plain_len() >= CHUNK_TARGET || entities.peek().is_none() {
                self.encoder.end_chunk(Kind::ENTITY)?;
            }
        }
        Ok(())
    }

    fn encode_source(&mut self) -> io::Result<()> {
        self.source.iter().try_for_each(|source| self.encoder.add(source, None))?;
        self.encoder.end_chunk(Kind::SOURCE)
    }

    fn start_segment(&mut self) -> io::Result<()> {
        self.segment = Some(Segment::default());
        self.catalog.start_segment();
        self.encode_source()
    }

    fn end_segment(&mut self) -> io::Result<()> {
        let Some(segment) = self.segment.take() else { return Ok(()) };
        // A second copy, so that a short capture survives damage to its first chunk.
        self.encode_source()?;
        for (interval, sum) in segment.rollup.into_sums() {
            self.encoder.add(&sum, Some(interval))?;
        }
        self.encoder.end_chunk(Kind::ROLLUP)?;
        self.encoder.segment = self.encoder.segment.wrapping_add(1);
        Ok(())
    }
}
