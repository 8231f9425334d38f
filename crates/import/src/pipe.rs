//! Noticing that a pipe's writer has paused, so that a view can show what has come so far.

use std::{
    cell::Cell,
    io::{self, Read},
    os::fd::BorrowedFd,
    time::{Duration, Instant},
};

use nix::poll::{PollFd, PollFlags, poll};

/// A writer that is only slower than its reader is silent for less.
const SILENCE_MS: u8 = 40;
/// One that never pauses is taken to, this often.
const LONGEST_RUN: Duration = Duration::from_millis(500);

pub struct Pipe<'a> {
    descriptor: BorrowedFd<'a>,
    latest_pause: Cell<Instant>,
}

impl<'a> Pipe<'a> {
    pub fn new(descriptor: BorrowedFd<'a>) -> Self {
        Self { descriptor, latest_pause: Cell::new(Instant::now()) }
    }

    /// To be asked when all that was read has been used.
    pub fn pauses(&self) -> bool {
        let pauses = self.latest_pause.get().elapsed() > LONGEST_RUN
            || poll(&mut [PollFd::new(self.descriptor, PollFlags::POLLIN)], SILENCE_MS) == Ok(0);
        if pauses {
            self.latest_pause.set(Instant::now());
        }
        pauses
    }
}

/// Calls its function before each read.
pub struct BeforeRead<R, F>(pub R, pub F);

impl<R: Read, F: FnMut()> Read for BeforeRead<R, F> {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        self.1();
        self.0.read(buffer)
    }
}
