//! How much one input may unpack to, over all its layers and members.

use std::{
    fs::File,
    io::{self, Read, Seek},
    sync::{Arc, Mutex, PoisonError},
};

/// One layer of gzip or zip stays under it, at 1,032.
pub const MOST_EXPANSION: u64 = 1100;
/// Less than this is quickly read, however it was packed.
const ALLOWANCE: u64 = 32 << 20;
pub const MOST_MEMBERS: u64 = 50_000;
/// Oracle's largest smallfile datafile.
const MOST_FREE_ZEROS: u64 = 128 << 30;
const ZEROS: &[u8] = &[0; 4096];

#[derive(Clone, Copy, Debug, PartialEq, Eq, thiserror::Error)]
pub enum Excess {
    #[error(
        "it unpacks to over {MOST_EXPANSION} times its size, as a decompression bomb does. If you trust it, unpack \
         it first"
    )]
    Bytes,
    #[error("it has over {MOST_MEMBERS} members. Unpack it, and name the files that you need")]
    Members,
}

#[derive(Default)]
struct Counts {
    packed: u64,
    unpacked: u64,
    members: u64,
    free_zeros: u64,
    excess: Option<Excess>,
}

/// Its clones share their counts.
#[derive(Clone, Default)]
pub struct Budget(Arc<Mutex<Counts>>);

impl Budget {
    /// A sound datafile may be nearly all zeros.
    pub fn for_datafile() -> Self {
        Self(Arc::new(Mutex::new(Counts { free_zeros: MOST_FREE_ZEROS, ..Counts::default() })))
    }

    /// For the input itself.
    pub fn earning<R: Read>(&self, input: R) -> Metered<R> {
        Metered { input, budget: self.clone(), count: |counts, bytes| counts.packed += bytes.len() as u64 }
    }

    /// For one that is to be read by seeking, and so not through [`earning`](Self::earning).
    pub fn earn_rest_of(&self, mut file: &File) -> io::Result<()> {
        let rest = file.metadata()?.len().saturating_sub(file.stream_position()?);
        self.change(|counts| counts.packed += rest).map_err(io::Error::other)
    }

    /// For what a decoder gives.
    pub fn spending<R: Read>(&self, input: R) -> Metered<R> {
        let count = |counts: &mut Counts, bytes: &[u8]| {
            let are_zeros = || bytes.chunks(ZEROS.len()).all(|piece| ZEROS.starts_with(piece));
            match counts.free_zeros.checked_sub(bytes.len() as u64) {
                Some(left) if are_zeros() => counts.free_zeros = left,
                _ => counts.unpacked += bytes.len() as u64,
            }
        };
        Metered { input, budget: self.clone(), count }
    }

    pub fn add_unpacked(&self, bytes: u64) -> Result<(), Excess> {
        self.change(|counts| counts.unpacked += bytes)
    }

    pub fn add_members(&self, count: usize) -> Result<(), Excess> {
        self.change(|counts| counts.members += count as u64)
    }

    /// To be asked before any other outcome is believed: to a reader, an excess looks like damage.
    pub fn check(&self) -> Result<(), Excess> {
        self.change(|_| {})
    }

    fn change(&self, change: impl FnOnce(&mut Counts)) -> Result<(), Excess> {
        let counts = &mut *self.0.lock().unwrap_or_else(PoisonError::into_inner);
        change(counts);
        if counts.unpacked.saturating_sub(ALLOWANCE) / MOST_EXPANSION > counts.packed {
            counts.excess = Some(Excess::Bytes);
        } else if counts.members > MOST_MEMBERS {
            counts.excess = Some(Excess::Members);
        }
        counts.excess.map_or(Ok(()), Err)
    }
}

pub struct Metered<R> {
    input: R,
    budget: Budget,
    count: fn(&mut Counts, &[u8]),
}

impl<R: Read> Read for Metered<R> {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        let length = self.input.read(buffer)?;
        self.budget.change(|counts| (self.count)(counts, &buffer[..length])).map_err(io::Error::other)?;
        Ok(length)
    }
}
