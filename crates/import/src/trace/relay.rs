//! Hands a trace's events to another thread in batches, so that reading and summing each have a core.

use std::sync::mpsc::{Receiver, SyncSender, sync_channel};

use super::{
    line::{Introduction, LineOf},
    reader::Listener,
};

/// Small enough to stay in a core's cache.
const MOST_EVENTS: usize = 2048;
const MOST_BYTES: usize = 256 << 10;
const BATCHES_UNDER_WAY: usize = 16;

/// A start and an end in the bytes of a batch.
type Text = (u32, u32);

enum Event {
    Line(LineOf<Text>, u64),
    Statement(Introduction, Text, bool, u64),
    Binds(u64, Text),
    Header(Text),
    Pause,
}

#[derive(Default)]
struct Batch {
    events: Vec<Event>,
    bytes: Vec<u8>,
}

pub struct Relay {
    batch: Batch,
    /// For full batches, and for empty ones that come back.
    channels: Option<(SyncSender<Batch>, Receiver<Batch>)>,
}

/// Runs `read`, and gives all that it tells its relay to `listener`. A trace that `is_short` is not worth a thread.
pub fn through<T>(
    listener: &mut (impl Listener + Send),
    is_short: bool,
    read: impl FnOnce(&mut Relay) -> T,
) -> T {
    if is_short {
        let mut relay = Relay { batch: Batch::default(), channels: None };
        let result = read(&mut relay);
        relay.batch.replay(listener);
        return result;
    }
    let ((full, arriving), (returning, empty)) =
        (sync_channel::<Batch>(BATCHES_UNDER_WAY), sync_channel(BATCHES_UNDER_WAY));
    std::thread::scope(|scope| {
        scope.spawn(move || {
            for mut batch in arriving {
                batch.replay(listener);
                _ = returning.try_send(batch);
            }
        });
        let mut relay = Relay { batch: Batch::default(), channels: Some((full, empty)) };
        let result = read(&mut relay);
        relay.send();
        result
    })
}

impl Batch {
    #[inline]
    fn keep(&mut self, text: &[u8]) -> Text {
        let start = self.bytes.len() as u32;
        self.bytes.extend_from_slice(text);
        (start, self.bytes.len() as u32)
    }

    /// Leaves it empty.
    fn replay(&mut self, listener: &mut impl Listener) {
        let text = |(start, end): Text| &self.bytes[start as usize..end as usize];
        for event in &self.events {
            match *event {
                Event::Line(ref line, number) => listener.line(&line.map(text), number),
                Event::Statement(ref introduction, sql, is_cut, number) => {
                    listener.statement(introduction, text(sql), is_cut, number)
                }
                Event::Binds(cursor, values) => listener.binds(cursor, text(values)),
                Event::Header(line) => listener.header(text(line)),
                Event::Pause => listener.pause(),
            }
        }
        self.events.clear();
        self.bytes.clear();
        self.bytes.shrink_to(2 * MOST_BYTES);
    }
}

impl Relay {
    #[inline(always)]
    fn push(&mut self, event: Event) {
        self.batch.events.push(event);
        if self.batch.events.len() >= MOST_EVENTS || self.batch.bytes.len() >= MOST_BYTES {
            self.send();
        }
    }

    /// The other thread ends early only by a panic, which its scope passes on.
    fn send(&mut self) {
        if let Some((full, empty)) = &self.channels {
            _ = full.send(std::mem::replace(&mut self.batch, empty.try_recv().unwrap_or_default()));
        }
    }
}

impl Listener for Relay {
    #[inline(always)]
    fn line(&mut self, line: &LineOf<&[u8]>, number: u64) {
        if !matches!(line, LineOf::Filler) {
            let line = line.map(|text| self.batch.keep(text));
            self.push(Event::Line(line, number));
        }
    }

    fn statement(&mut self, introduction: &Introduction, text: &[u8], is_cut: bool, number: u64) {
        let text = self.batch.keep(text);
        self.push(Event::Statement(*introduction, text, is_cut, number));
    }

    fn binds(&mut self, cursor: u64, values: &[u8]) {
        let values = self.batch.keep(values);
        self.push(Event::Binds(cursor, values));
    }

    fn header(&mut self, line: &[u8]) {
        let line = self.batch.keep(line);
        self.push(Event::Header(line));
    }

    fn pause(&mut self) {
        self.batch.events.push(Event::Pause);
        self.send();
    }
}
