//! The memory in which a process keeps its new texts: a mapping of its own, at one address in every process, so
//! that a later guard finds it again. It lasts as long as the process, since nothing says when a text is done with.

use std::{fs, io, ops::Range};

use super::tracee::{Memory, Tracee};

/// Far from where Linux puts programs, heaps, libraries and stacks, and Oracle its SGA.
const START: u64 = 0x2a57_0000_0000;
const LEAST_BYTES: u64 = 64 << 10;
const MOST_BYTES: u64 = 64 << 20;
/// Before each text: the stack pointer that it came with, and the bytes to the next header.
const HEADER: u64 = 16;

#[derive(Clone, Copy)]
pub struct Room {
    size: u64,
}

impl Room {
    pub fn of(tracee: Tracee) -> io::Result<Self> {
        let maps = fs::read(format!("/proc/{}/maps", tracee.0))?;
        let mut end = START;
        for line in String::from_utf8_lossy(&maps).lines() {
            if let [range, "rw-p", _, _, "0"] = line.split_whitespace().collect::<Vec<_>>()[..]
                && let Some(next) = range.strip_prefix(&format!("{end:x}-"))
            {
                end = u64::from_str_radix(next, 16).map_err(io::Error::other)?;
            }
        }
        Ok(Self { size: end - START })
    }

    /// For a text that came with this stack pointer. It goes after those that came with a higher one, since Oracle
    /// parses its own statements in the middle of parsing another. All others are done with.
    pub fn place(self, memory: &Memory, stack: u64) -> io::Result<Place> {
        let mut offset = 0;
        while offset + HEADER <= self.size && memory.word(START + offset)? > stack {
            match memory.word(START + offset + 8)? {
                length if (HEADER..=self.size - offset).contains(&length) => offset += length,
                _ => break,
            }
        }
        Ok(Place { offset, stack })
    }

    /// What must be mapped before the text fits there.
    pub fn lack(self, place: Place, text: &[u8]) -> io::Result<Option<Range<u64>>> {
        match place.offset + entry_bytes(text) + HEADER {
            needed if needed <= self.size => Ok(None),
            needed if needed > MOST_BYTES => Err(io::Error::other("its new texts would take over 64 MB")),
            needed => Ok(Some(START + self.size..START + needed.next_power_of_two().max(LEAST_BYTES))),
        }
    }
}

#[derive(Clone, Copy)]
pub struct Place {
    offset: u64,
    stack: u64,
}

/// With a NUL at least.
fn entry_bytes(text: &[u8]) -> u64 {
    (HEADER + text.len() as u64 + 1).next_multiple_of(HEADER)
}

impl Place {
    /// Gives the text's address. The process does not know of it yet.
    pub fn fill(self, memory: &Memory, text: &[u8]) -> io::Result<u64> {
        let mut entry = [&self.stack.to_ne_bytes()[..], &entry_bytes(text).to_ne_bytes(), text].concat();
        entry.resize((entry_bytes(text) + HEADER) as usize, 0);
        memory.write(START + self.offset, &entry)?;
        Ok(START + self.offset + HEADER)
    }
}
