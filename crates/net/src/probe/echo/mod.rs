//! Our own protocol, between `net probe` and `net probe --listen`.
//!
//! The listener greets, and a client says nothing to a port that has not. The client's order is a letter and
//! a big-endian `u32`:
//!
//! - `E` and a size: each request of that size gets a response of that size, whose first byte counts the
//!   listener's retransmits.
//! - `B`: the client sends until it closes its side. The listener answers with the bytes and nanoseconds that
//!   it timed, as two `u64`, and then with data. In all, it sends no more than it received.

mod client;
mod listener;

use std::{
    io,
    time::{Duration, Instant},
};

pub use client::{measure, throughput};
pub use listener::Listener;

use super::line::{Line, unexpected};

pub const DEFAULT_PORT: u16 = 7457;
pub const LARGEST_SIZE: u32 = 1 << 20;
pub const LARGEST_BULK: u64 = 1 << 30;
/// Of sending, in each direction.
const LONGEST_BULK: Duration = Duration::from_secs(1);
const GREETING: &[u8; 18] = b"waitscope probe 1\n";
const ECHO: u8 = b'E';
const BULK: u8 = b'B';
const RECEIPT: usize = 16;
const CHUNK: usize = 64 << 10;

pub fn is_greeting(start: &[u8]) -> bool {
    start.starts_with(GREETING)
}

/// As the listener would.
pub fn serve_one(line: Line) -> io::Result<()> {
    listener::converse(&mut Channel::new(line))
}

/// A connection with the only memory that it needs, whatever is sent on it.
struct Channel<'a> {
    line: Line<'a>,
    /// Random, so that nothing on the way can compress it.
    outgoing: Vec<u8>,
    incoming: Vec<u8>,
    sent: u64,
    received: u64,
}

impl<'a> Channel<'a> {
    fn new(line: Line<'a>) -> Self {
        let mut outgoing = vec![0; CHUNK];
        fastrand::fill(&mut outgoing);
        Self { line, outgoing, incoming: vec![0; CHUNK], sent: 0, received: 0 }
    }

    fn send(&mut self, size: u64) -> io::Result<()> {
        for start in (0..size).step_by(CHUNK) {
            let length = (size - start).min(CHUNK as u64);
            self.line.send(&self.outgoing[..length as usize])?;
            self.sent += length;
        }
        Ok(())
    }

    /// Gives the first byte.
    fn receive(&mut self, size: u64) -> io::Result<u8> {
        let mut first = None;
        for start in (0..size).step_by(CHUNK) {
            let length = (size - start).min(CHUNK as u64);
            self.line.receive(&mut self.incoming[..length as usize])?;
            self.received += length;
            first = first.or(Some(self.incoming[0]));
        }
        Ok(first.unwrap_or(0))
    }

    fn pour(&mut self, most: u64) -> io::Result<()> {
        let (began, end) = (Instant::now(), self.sent + most);
        while self.sent < end && began.elapsed() < LONGEST_BULK && !(self.line.patience.stop)() {
            self.send((end - self.sent).min(CHUNK as u64))?;
        }
        self.line.end_sending()
    }

    /// Reads to the end. Gives what came after the first read, and the time since that.
    fn drain(&mut self) -> io::Result<(u64, Duration)> {
        let first = self.line.receive_some(&mut self.incoming)? as u64;
        self.received += first;
        let (began, mut bytes, mut time) = (Instant::now(), 0, Duration::ZERO);
        while let read @ 1.. = self.line.receive_some(&mut self.incoming)? as u64 {
            (bytes, time) = (bytes + read, began.elapsed());
            self.received += read;
            if bytes > LARGEST_BULK {
                return Err(unexpected("the far end sent too much"));
            }
        }
        Ok((bytes, time))
    }
}
