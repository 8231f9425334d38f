//! A chunk's payload: MessagePack values one after another, in one zstd frame.

use std::cell::RefCell;
use std::io;

use serde::de::{DeserializeOwned, IgnoredAny};
use serde::{Deserialize, Serialize};
use waitscope_model::{Counter, Histogram, Interval, Nanos, Record, Total};
use zstd::bulk::Decompressor;

use crate::layout::{ChunkHeader, Kind, MAX_PAYLOAD};

const COMPRESSION_LEVEL: i32 = 1;
/// Records nest about sixteen deep. The limit keeps a crafted payload from exhausting the stack.
const MAX_DEPTH: usize = 32;
/// In MessagePack. No record is this, so it can mark the end of a payload.
const NIL: u8 = 0xc0;

/// One value of a rollup chunk.
#[derive(Serialize, Deserialize)]
pub enum Sum {
    Total(Total),
    Counter(Counter),
    Histogram(Histogram),
}

impl From<Sum> for Record {
    fn from(sum: Sum) -> Self {
        match sum {
            Sum::Total(total) => Self::Total(total),
            Sum::Counter(counter) => Self::Counter(counter),
            Sum::Histogram(histogram) => Self::Histogram(histogram),
        }
    }
}

pub fn kind_of(record: &Record) -> Kind {
    match record {
        Record::Source(_) => Kind::SOURCE,
        Record::Entity(_) => Kind::ENTITY,
        Record::Total(_) => Kind::TOTAL,
        Record::Counter(_) => Kind::COUNTER,
        Record::Histogram(_) => Kind::HISTOGRAM,
        Record::Span(_) => Kind::SPAN,
        Record::Sample(_) => Kind::SAMPLE,
        Record::Loss(_) => Kind::LOSS,
        Record::Blocking(_) => Kind::BLOCKING,
        Record::Detail(_) => Kind::DETAIL,
        Record::Event(_) => Kind::EVENT,
    }
}

/// Turns values into chunks, and collects those until they are written.
pub struct Encoder {
    pub chunks: Vec<u8>,
    pub source: u64,
    pub segment: u32,
    /// The time given to chunks of untimed records: the start of their source.
    pub origin: Nanos,
    sequence: u32,
    plain: Vec<u8>,
    interval: Option<Interval>,
    compressor: zstd::bulk::Compressor<'static>,
}

impl Encoder {
    pub fn new() -> io::Result<Self> {
        let compressor = zstd::bulk::Compressor::new(COMPRESSION_LEVEL)?;
        let (chunks, plain) = (Vec::new(), Vec::new());
        Ok(Self { chunks, source: 0, segment: 0, origin: 0, sequence: 0, plain, interval: None, compressor })
    }

    pub fn add_record(&mut self, record: &Record) -> io::Result<()> {
        let interval = record.interval();
        match record {
            Record::Source(source) => self.add(source, interval),
            Record::Entity(entity) => self.add(entity, interval),
            Record::Total(total) => self.add(total, interval),
            Record::Counter(counter) => self.add(counter, interval),
            Record::Histogram(histogram) => self.add(histogram, interval),
            Record::Detail(detail) => self.add(detail, interval),
            Record::Event(event) => self.add(event, interval),
            Record::Span(span) => self.add(span, interval),
            Record::Sample(sample) => self.add(sample, interval),
            Record::Loss(loss) => self.add(loss, interval),
            Record::Blocking(blocking) => self.add(blocking, interval),
        }
    }

    pub fn add(&mut self, value: &impl Serialize, interval: Option<Interval>) -> io::Result<()> {
        self.interval = self.interval.into_iter().chain(interval).reduce(Interval::hull);
        rmp_serde::encode::write(&mut self.plain, value).map_err(io::Error::other)
    }

    /// The size of the values added since the last chunk.
    pub fn plain_len(&self) -> usize {
        self.plain.len()
    }

    pub fn end_chunk(&mut self, kind: Kind) -> io::Result<()> {
        let stored = self.compressor.compress(&self.plain);
        let plain_len = self.plain.len();
        let interval = self.interval.take().unwrap_or(Interval::new(self.origin, self.origin));
        self.plain.clear();
        let sequence = self.sequence;
        self.sequence = sequence.wrapping_add(1);
        let stored = stored?;
        if plain_len.max(stored.len()) > MAX_PAYLOAD {
            let message = format!("a record is too large for a capture's chunks of {MAX_PAYLOAD} bytes");
            return Err(io::Error::new(io::ErrorKind::InvalidInput, message));
        }
        let header = ChunkHeader {
            kind,
            source: self.source,
            segment: self.segment,
            sequence,
            interval,
            stored_len: stored.len() as u32,
            plain_len: plain_len as u32,
            payload_crc: crc32fast::hash(&stored),
        };
        header.append_to(&mut self.chunks);
        self.chunks.extend(stored);
        Ok(())
    }
}

/// The records of a chunk, and whether this release understood all of it.
pub fn decode(header: &ChunkHeader, stored: &[u8]) -> (Vec<Record>, bool) {
    thread_local! {
        // Making one costs more than decompressing a small chunk.
        static DECOMPRESSOR: RefCell<Decompressor<'static>> = RefCell::default();
    }
    let Ok(mut plain) = DECOMPRESSOR.with_borrow_mut(|it| it.decompress(stored, header.plain_len as usize))
    else {
        return (Vec::new(), false);
    };
    plain.push(NIL);
    match header.kind {
        Kind::SOURCE => values(&plain, Record::Source),
        Kind::ENTITY => values(&plain, Record::Entity),
        Kind::TOTAL => values(&plain, Record::Total),
        Kind::COUNTER => values(&plain, Record::Counter),
        Kind::HISTOGRAM => values(&plain, Record::Histogram),
        Kind::SPAN => values(&plain, Record::Span),
        Kind::SAMPLE => values(&plain, Record::Sample),
        Kind::LOSS => values(&plain, Record::Loss),
        Kind::BLOCKING => values(&plain, Record::Blocking),
        Kind::DETAIL => values(&plain, Record::Detail),
        Kind::EVENT => values(&plain, Record::Event),
        Kind::ROLLUP => values::<Sum>(&plain, Record::from),
        _ => (Vec::new(), false),
    }
}

/// `marked` ends with a nil.
fn values<T: DeserializeOwned>(marked: &[u8], wrap: fn(T) -> Record) -> (Vec<Record>, bool) {
    let (mut deserializer, mut records) = (rmp_serde::Deserializer::from_read_ref(marked), Vec::new());
    deserializer.set_max_depth(MAX_DEPTH);
    while let Ok(value) = Option::deserialize(&mut deserializer) {
        match value {
            Some(value) => records.push(wrap(value)),
            None if IgnoredAny::deserialize(&mut deserializer).is_err() => return (records, true),
            None => break,
        }
    }
    known_values(&marked[..marked.len() - 1], wrap)
}

/// Slower, since it copies each name, but it can go on after a value that it does not understand.
fn known_values<T: DeserializeOwned>(mut plain: &[u8], wrap: fn(T) -> Record) -> (Vec<Record>, bool) {
    let (mut records, mut understood) = (Vec::new(), true);
    while !plain.is_empty() {
        if let Some(value) = next_value(&mut plain) {
            records.push(wrap(value));
            continue;
        }
        // One record with a later release's variant or field must not take its neighbours along.
        understood = false;
        if next_value::<IgnoredAny>(&mut plain).is_none() {
            break;
        }
    }
    (records, understood)
}

/// Advances `plain` only on success.
fn next_value<T: DeserializeOwned>(plain: &mut &[u8]) -> Option<T> {
    let mut deserializer = rmp_serde::Deserializer::new(*plain);
    deserializer.set_max_depth(MAX_DEPTH);
    let value = T::deserialize(&mut deserializer).ok()?;
    *plain = deserializer.into_inner();
    Some(value)
}
