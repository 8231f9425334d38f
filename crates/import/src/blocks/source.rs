//! Reading a file that a server is using, and leaving no mark on it.

use std::{
    fs::File,
    io::{self, ErrorKind, Read},
    os::unix::fs::{FileExt, FileTypeExt, OpenOptionsExt},
    path::Path,
};

use nix::fcntl::{FcntlArg, OFlag, fcntl};

use super::BlockError;

/// Enough for direct I/O on any disk.
const ALIGNMENT: usize = 4096;

pub trait Source {
    /// Fewer bytes only at the end.
    fn bytes_at(&mut self, offset: u64, length: usize) -> io::Result<Vec<u8>>;

    /// Otherwise it can only go forward.
    fn can_read_again(&self) -> bool;

    fn read_at(&mut self, offset: u64, length: usize) -> Result<Vec<u8>, BlockError> {
        self.bytes_at(offset, length).map_err(|cause| BlockError::Reading { offset, cause })
    }
}

pub struct DataFile {
    file: File,
    is_direct: bool,
    buffer: Vec<u8>,
}

impl DataFile {
    /// `None` for a pipe and its like.
    pub fn open(path: &Path) -> Result<Option<Self>, BlockError> {
        match path.metadata()?.file_type() {
            kind if kind.is_dir() => return Err(BlockError::Folder),
            kind if !kind.is_file() && !kind.is_block_device() => return Ok(None),
            _ => {}
        }
        // Only the owner and root may ask to keep the access time.
        let quietly = File::options().read(true).custom_flags(OFlag::O_NOATIME.bits()).open(path);
        let mut file =
            Self { file: quietly.or_else(|_| File::open(path))?, is_direct: false, buffer: Vec::new() };
        // Through the page cache, a scan would push out the pages that the server needs.
        file.is_direct = file.set_direct(true).is_ok();
        Ok(Some(file))
    }

    fn set_direct(&self, is_direct: bool) -> nix::Result<()> {
        let mut flags = OFlag::from_bits_retain(fcntl(&self.file, FcntlArg::F_GETFL)?);
        flags.set(OFlag::O_DIRECT, is_direct);
        fcntl(&self.file, FcntlArg::F_SETFL(flags)).map(drop)
    }
}

impl Source for DataFile {
    fn bytes_at(&mut self, offset: u64, length: usize) -> io::Result<Vec<u8>> {
        let before = (offset % ALIGNMENT as u64) as usize;
        let span = (before + length).next_multiple_of(ALIGNMENT);
        if self.buffer.len() < span + ALIGNMENT {
            self.buffer = vec![0; span + ALIGNMENT];
        }
        let (start, mut filled) = (self.buffer.as_ptr().addr().wrapping_neg() % ALIGNMENT, 0);
        while filled < span {
            let room = &mut self.buffer[start + filled..start + span];
            match self.file.read_at(room, offset - before as u64 + filled as u64) {
                Ok(0) => break,
                Ok(read) => filled += read,
                Err(error) if error.kind() == ErrorKind::Interrupted => {}
                // Some file systems refuse only now, and others at a ragged end.
                Err(error) if error.kind() == ErrorKind::InvalidInput && self.is_direct => {
                    self.set_direct(false)?;
                    self.is_direct = false;
                }
                Err(error) => return Err(error),
            }
        }
        Ok(self.buffer[start..][before.min(filled)..filled.min(before + length)].to_vec())
    }

    fn can_read_again(&self) -> bool {
        true
    }
}

pub struct Stream<R> {
    input: R,
    position: u64,
}

impl<R> Stream<R> {
    pub fn new(input: R) -> Self {
        Self { input, position: 0 }
    }
}

impl<R: Read> Source for Stream<R> {
    fn bytes_at(&mut self, offset: u64, length: usize) -> io::Result<Vec<u8>> {
        io::copy(&mut (&mut self.input).take(offset.saturating_sub(self.position)), &mut io::sink())?;
        let mut bytes = Vec::with_capacity(length);
        self.position = offset + (&mut self.input).take(length as u64).read_to_end(&mut bytes)? as u64;
        Ok(bytes)
    }

    fn can_read_again(&self) -> bool {
        false
    }
}

/// All from `offset` on.
pub fn rest(source: &mut dyn Source, offset: u64) -> impl Read {
    struct Rest<'a>(&'a mut dyn Source, u64);

    impl Read for Rest<'_> {
        fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
            let bytes = self.0.bytes_at(self.1, buffer.len())?;
            buffer[..bytes.len()].copy_from_slice(&bytes);
            self.1 += bytes.len() as u64;
            Ok(bytes.len())
        }
    }
    Rest(source, offset)
}
