//! Finds the intact headers and chunks in a stream of bytes.

use std::io::{self, Read, Seek};

use crate::Error;
use crate::layout::{
    CHUNK_HEADER_LEN, ChunkHeader, FILE_HEADER_LEN, LEAD_BYTE, MAX_PAYLOAD, parse_file_header,
};

const READ_SIZE: usize = 64 << 10;
/// Where chunks are being passed over, most of a larger read would be wasted.
const READ_SIZE_AFTER_SEEK: usize = 1 << 10;
/// Of the bytes checked in vain, beyond twice the input. A false header may claim the same 16 MiB as the one before.
const MOST_IN_VAIN: u64 = 4 * MAX_PAYLOAD as u64;

pub struct Chunk {
    pub header: ChunkHeader,
    pub stored: Vec<u8>,
}

pub enum Piece {
    FileHeader {
        version: u32,
    },
    /// Its payload is empty if it was not wanted.
    Chunk(Chunk),
    EndOfInput,
}

/// The bytes passed over on the way to a piece. There are none in a sound file.
pub struct Skipped {
    pub offset: u64,
    pub len: u64,
    /// The header that they start with, if only the payload was bad.
    pub header: Option<ChunkHeader>,
}

impl Skipped {
    /// Whether these bytes are no more than what an interrupted write leaves.
    pub fn is_partial_chunk(&self) -> bool {
        self.len < self.header.map_or(CHUNK_HEADER_LEN, |header| header.chunk_len()) as u64
    }
}

pub struct Scanner<R> {
    input: R,
    at_end: bool,
    buffer: Vec<u8>,
    consumed: usize,
    offset: u64,
    seek: Option<fn(&mut R, i64) -> io::Result<()>>,
    read_size: usize,
    checked_in_vain: u64,
}

impl<R: Seek> Scanner<R> {
    pub fn seek_past_unwanted_chunks(&mut self) {
        self.seek = Some(R::seek_relative);
    }
}

impl<R: Read> Scanner<R> {
    pub fn new(input: R) -> Self {
        Self {
            input,
            at_end: false,
            buffer: Vec::new(),
            consumed: 0,
            offset: 0,
            seek: None,
            read_size: READ_SIZE,
            checked_in_vain: 0,
        }
    }

    pub fn next_piece(
        &mut self,
        mut wants: impl FnMut(&ChunkHeader) -> bool,
    ) -> Result<(Skipped, Piece), Error> {
        let mut skipped = Skipped { offset: self.offset, len: 0, header: None };
        loop {
            let bytes = self.peek(CHUNK_HEADER_LEN)?;
            if bytes.is_empty() {
                return Ok((skipped, Piece::EndOfInput));
            }
            if let Some(version) = parse_file_header(bytes) {
                self.consume(FILE_HEADER_LEN);
                return Ok((skipped, Piece::FileHeader { version }));
            }
            if let Some(header) = ChunkHeader::parse(bytes) {
                if !wants(&header) {
                    self.pass_over(header.chunk_len())?;
                    return Ok((skipped, Piece::Chunk(Chunk { header, stored: Vec::new() })));
                }
                if let Some(chunk) = self.take_chunk(header)? {
                    return Ok((skipped, Piece::Chunk(chunk)));
                }
                self.checked_in_vain += header.chunk_len().min(self.buffer.len() - self.consumed) as u64;
                if self.checked_in_vain > MOST_IN_VAIN + 2 * self.offset {
                    return Err(Error::FalseChunks);
                }
                if skipped.len == 0 {
                    skipped.header = Some(header);
                }
            }
            // A bad chunk's length is not trusted: it may have been cut, with good chunks after it.
            let rest = &self.buffer[self.consumed + 1..];
            let step = 1 + memchr::memchr(LEAD_BYTE, rest).unwrap_or(rest.len());
            self.consume(step);
            skipped.len += step as u64;
        }
    }

    fn pass_over(&mut self, len: usize) -> io::Result<()> {
        let mut held = self.buffer.len() - self.consumed;
        match self.seek.filter(|_| len > held) {
            Some(seek) => {
                seek(&mut self.input, (len - held) as i64)?;
                (self.offset, self.read_size) = (self.offset + (len - held) as u64, READ_SIZE_AFTER_SEEK);
            }
            None => held = self.peek(len)?.len(),
        }
        self.consume(len.min(held));
        Ok(())
    }

    fn take_chunk(&mut self, header: ChunkHeader) -> io::Result<Option<Chunk>> {
        let len = header.chunk_len();
        let stored = self.peek(len)?.get(CHUNK_HEADER_LEN..len);
        let Some(stored) = stored.filter(|stored| crc32fast::hash(stored) == header.payload_crc) else {
            return Ok(None);
        };
        let chunk = Chunk { header, stored: stored.to_vec() };
        self.consume(len);
        Ok(Some(chunk))
    }

    /// The unread bytes: at least `len` of them, unless the input ends first.
    fn peek(&mut self, len: usize) -> io::Result<&[u8]> {
        while self.buffer.len() - self.consumed < len && !self.at_end {
            self.buffer.drain(..self.consumed);
            self.consumed = 0;
            let filled = self.buffer.len();
            self.buffer.resize(filled + self.read_size, 0);
            self.read_size = READ_SIZE.min(2 * self.read_size);
            let read = self.input.read(&mut self.buffer[filled..]);
            self.buffer.truncate(filled + read.as_ref().map_or(0, |&count| count));
            match read {
                Ok(count) => self.at_end = count == 0,
                Err(error) if error.kind() == io::ErrorKind::Interrupted => {}
                Err(error) => return Err(error),
            }
        }
        Ok(&self.buffer[self.consumed..])
    }

    fn consume(&mut self, len: usize) {
        self.consumed += len;
        self.offset += len as u64;
    }
}
