//! The database may be on the capture's file system, and fails when that is full.

use std::{
    fs::File,
    io::{self, ErrorKind, Write},
    os::unix::fs::OpenOptionsExt,
    path::Path,
};

use nix::sys::statvfs::fstatvfs;

/// One part in this many.
const RESERVE: u64 = 20;
const MOST_RESERVED: u64 = 10 << 30;
/// Others may fill it meanwhile.
const MOST_UNSEEN: u64 = 256 << 10;

/// In bytes.
pub(crate) struct Room {
    pub free: u64,
    /// With less than this free, it is nearly full.
    pub reserve: u64,
}

impl Room {
    pub fn around(file: &File) -> Option<Self> {
        let room = fstatvfs(file).ok()?;
        let [free, all] =
            [room.blocks_available(), room.blocks()].map(|it| it.saturating_mul(room.fragment_size()));
        Some(Self { free, reserve: (all / RESERVE).min(MOST_RESERVED) })
    }
}

/// Fails before it takes the last of a nearly full file system. That is just when a tracer may be needed, so it goes on
/// while it leaves as much as it has taken, or half of what it found.
pub struct Sparing<W> {
    output: W,
    /// With what was free at first.
    file: Option<(File, u64)>,
    written: u64,
    /// Up to here it need not look, which over NFS is a round trip.
    ample_until: u64,
}

impl<W> Sparing<W> {
    /// `path` is that of `output`, if it has one.
    pub fn new(output: W, path: Option<&Path>) -> Self {
        let look = |path| {
            let file = File::options().read(true).custom_flags(libc::O_PATH).open(path).ok()?;
            let room = Room::around(&file).filter(|_| file.metadata().is_ok_and(|it| it.is_file()))?;
            Some((file, room.free))
        };
        Self { output, file: path.and_then(look), written: 0, ample_until: 0 }
    }
}

impl<W: Write> Write for Sparing<W> {
    fn write(&mut self, bytes: &[u8]) -> io::Result<usize> {
        let (length, after) = (bytes.len() as u64, self.written + bytes.len() as u64);
        if let Some((file, found)) = self.file.as_ref().filter(|_| after > self.ample_until)
            && let Some(Room { free, reserve }) = Room::around(file)
        {
            if free.saturating_sub(length) < reserve.min(after).min(found / 2) {
                let reason = "No space left on its file system, beyond what is kept free for the database";
                return Err(io::Error::new(ErrorKind::StorageFull, reason));
            }
            self.ample_until = self.written + free.saturating_sub(reserve).min(MOST_UNSEEN);
        }
        self.output.write(bytes).inspect(|&count| self.written += count as u64)
    }

    fn flush(&mut self) -> io::Result<()> {
        self.output.flush()
    }
}
