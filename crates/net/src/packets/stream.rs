//! One direction of a connection: puts its payload in order, and gives each byte once.

use std::{collections::BTreeMap, ops::Range};

use waitscope_model::Nanos;

/// Payload that waits for an earlier segment, in one stream and in all. Beyond that, the hole is given up.
const MOST_HELD: usize = 8 << 20;
const MOST_HELD_IN_ALL: usize = 32 << 20;
/// What holding a segment costs besides its bytes.
const OVERHEAD: usize = 128;

/// The next bytes of a stream.
#[derive(Clone, Copy)]
pub struct Piece<'a> {
    /// When the receiver could first have had it. Unknown for what the capture missed.
    pub time: Option<Nanos>,
    /// When later bytes came, if they did first.
    pub overtaken_at: Option<Nanos>,
    pub length: u64,
    /// Its start, as far as that was captured.
    pub bytes: &'a [u8],
}

impl Piece<'_> {
    fn without_first(self, count: u64) -> Self {
        let bytes = self.bytes.get(count as usize..).unwrap_or_default();
        Self { length: self.length - count, bytes, ..self }
    }
}

#[derive(Clone, Copy, PartialEq)]
pub enum Arrival {
    /// Beyond all that came before.
    New,
    Repeated,
    /// It fills a hole that has been open since then.
    Late(Nanos),
    /// A keep-alive, or sent before the capture began.
    Stale,
}

struct Held {
    time: Nanos,
    length: u64,
    bytes: Box<[u8]>,
}

/// Offsets count from the first byte, and do not wrap as sequence numbers do.
#[derive(Default)]
pub struct Stream {
    /// The sequence number at offset 0.
    origin: Option<u32>,
    next: i64,
    furthest: i64,
    held: BTreeMap<i64, Held>,
    held_bytes: usize,
    /// The last hole that was given up.
    abandoned: Range<i64>,
    pub missed_bytes: u64,
}

impl Stream {
    pub fn begin_at(&mut self, sequence: u32) {
        self.origin.get_or_insert(sequence);
    }

    fn offset(&self, sequence: u32) -> Option<i64> {
        let expected = self.origin?.wrapping_add(self.next as u32);
        Some(self.next + i64::from(sequence.wrapping_sub(expected) as i32))
    }

    pub fn has_hole(&self) -> bool {
        !self.held.is_empty()
    }

    /// `in_all` is the bytes that all streams hold.
    pub fn add(
        &mut self,
        sequence: u32,
        time: Nanos,
        (length, bytes): (u32, &[u8]),
        in_all: &mut usize,
        take: &mut impl FnMut(Piece),
    ) -> Arrival {
        self.begin_at(sequence);
        let start = self.offset(sequence).unwrap_or_default();
        let end = start + i64::from(length);
        let arrival = self.arrival(start..end);
        self.furthest = self.furthest.max(end);
        if end <= self.next {
            return arrival;
        }
        if start <= self.next {
            let overtaken_at = self.held.values().next().map(|held| held.time);
            let piece = Piece { time: Some(time), overtaken_at, length: length.into(), bytes };
            take(piece.without_first((self.next - start) as u64));
            self.next = end;
            self.release(Some(time), in_all, take);
        } else if self.held.get(&start).is_none_or(|held| held.length < length.into()) {
            let replaced = self.held.insert(start, Held { time, length: length.into(), bytes: bytes.into() });
            self.held_bytes += bytes.len() + OVERHEAD;
            *in_all += bytes.len() + OVERHEAD;
            replaced.inspect(|held| self.refund(held, in_all));
            if self.held_bytes > MOST_HELD || *in_all > MOST_HELD_IN_ALL {
                self.flush(in_all, take);
            }
        }
        arrival
    }

    fn arrival(&self, Range { start, end }: Range<i64>) -> Arrival {
        if start >= self.furthest {
            return Arrival::New;
        }
        let is_keep_alive = end == self.furthest && end - start == 1;
        if end <= 0 || is_keep_alive || (self.abandoned.contains(&start) && end <= self.abandoned.end) {
            return Arrival::Stale;
        }
        let before = self.held.range(..end).next_back();
        let overlaps = before.is_some_and(|(&at, held)| at + held.length as i64 > start);
        match self.held.range(end..).next() {
            Some((_, after)) if start >= self.next && !overlaps => Arrival::Late(after.time),
            _ => Arrival::Repeated,
        }
    }

    fn refund(&mut self, held: &Held, in_all: &mut usize) {
        self.held_bytes -= held.bytes.len() + OVERHEAD;
        *in_all -= held.bytes.len() + OVERHEAD;
    }

    /// Gives what no longer waits for anything.
    fn release(&mut self, now: Option<Nanos>, in_all: &mut usize, take: &mut impl FnMut(Piece)) {
        while let Some(first) = self.held.first_entry().filter(|first| *first.key() <= self.next) {
            let (start, held) = first.remove_entry();
            self.refund(&held, in_all);
            let end = start + held.length as i64;
            if end > self.next {
                let time = now.or(Some(held.time));
                let piece = Piece { time, overtaken_at: None, length: held.length, bytes: &held.bytes };
                take(piece.without_first((self.next - start) as u64));
                self.next = end;
            }
        }
    }

    /// The receiver has everything before `sequence`, so what the capture lacks of that will not come.
    pub fn skip_to(&mut self, sequence: u32, in_all: &mut usize, take: &mut impl FnMut(Piece)) {
        // A FIN has a number too.
        if let Some(end) = self.offset(sequence) {
            self.give_up(if end == self.furthest + 1 { self.furthest } else { end }, in_all, take);
        }
    }

    pub fn flush(&mut self, in_all: &mut usize, take: &mut impl FnMut(Piece)) {
        self.give_up(self.furthest, in_all, take);
    }

    fn give_up(&mut self, end: i64, in_all: &mut usize, take: &mut impl FnMut(Piece)) {
        while self.next < end {
            self.abandoned = self.next..self.held.keys().next().map_or(end, |&start| start.min(end));
            let length = (self.abandoned.end - self.next) as u64;
            take(Piece { time: None, overtaken_at: None, length, bytes: &[] });
            self.missed_bytes += length;
            self.next = self.abandoned.end;
            self.furthest = self.furthest.max(self.next);
            self.release(None, in_all, take);
        }
    }
}
