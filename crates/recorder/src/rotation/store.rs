//! The folder of a rotating recording: naming its files, and removing the oldest.

use std::{
    collections::VecDeque,
    fs::{self, File, Permissions, TryLockError},
    io::{self, ErrorKind},
    os::{
        fd::AsRawFd,
        unix::fs::{MetadataExt, OpenOptionsExt, PermissionsExt, fchown},
    },
    path::{Path, PathBuf},
    time::{Duration, Instant},
};

use jiff::{SignedDuration, Timestamp, civil::DateTime, tz::Offset};

use crate::room::Room;

const NAME: &str = "%Y%m%dT%H%M%SZ.wsc";
/// What the folder may take even where its file system is nearly full.
const LEAST_BYTES: u64 = 8 << 20;
const GROUP_READS: u32 = 0o040;

/// When a file began, if its name is one that a [`Store`] gives.
pub fn began(path: &Path) -> Option<Timestamp> {
    let name = path.file_name()?.to_str()?;
    let time = Offset::UTC.to_timestamp(DateTime::strptime(NAME, name).ok()?).ok()?;
    (time.strftime(NAME).to_string() == name).then_some(time)
}

#[derive(Clone, Copy, Debug)]
pub struct Retention {
    pub bytes: u64,
    pub age: Duration,
}

struct Closed {
    path: PathBuf,
    bytes: u64,
    /// How old it was at that instant. A clock that is set forward later must not age it.
    age: (Duration, Instant),
}

pub struct Store {
    /// It is locked. All paths lead through it, so that nobody can swap the folder under a privileged recorder.
    folder: File,
    retention: Retention,
    /// The oldest first.
    closed: VecDeque<Closed>,
    /// What it held when the file system came to be nearly full.
    held_when_short: Option<u64>,
    on_shortage: fn(),
}

impl Store {
    /// Files with other names than its own are never touched or counted.
    pub fn open(path: &Path, retention: Retention, on_shortage: fn()) -> io::Result<Self> {
        let folder = File::options().read(true).custom_flags(libc::O_DIRECTORY).open(path)?;
        if let Err(TryLockError::WouldBlock) = folder.try_lock() {
            return Err(io::Error::new(ErrorKind::ResourceBusy, "another recorder is writing to it"));
        }
        let mut store =
            Self { folder, retention, closed: VecDeque::new(), held_when_short: None, on_shortage };
        let mut paths: Vec<_> = fs::read_dir(store.path())?.flatten().map(|entry| entry.path()).collect();
        paths.retain(|path| began(path).is_some());
        paths.sort();
        paths.into_iter().for_each(|path| store.keep(path));
        Ok(store)
    }

    fn path(&self) -> PathBuf {
        format!("/proc/self/fd/{}", self.folder.as_raw_fd()).into()
    }

    /// The file gets the folder's owner and group, and the group may read it if it may read the folder.
    pub(super) fn create(&self, mut began: Timestamp) -> io::Result<(File, PathBuf)> {
        let folder = self.folder.metadata()?;
        loop {
            let path = self.path().join(began.strftime(NAME).to_string());
            match File::options().write(true).create_new(true).mode(0o600).open(&path) {
                Err(error) if error.kind() == ErrorKind::AlreadyExists => {
                    began += SignedDuration::from_secs(1)
                }
                Err(error) => return Err(error),
                Ok(file) => {
                    if fchown(&file, Some(folder.uid()), Some(folder.gid())).is_ok() {
                        let _ =
                            file.set_permissions(Permissions::from_mode(0o600 | folder.mode() & GROUP_READS));
                    }
                    return Ok((file, path));
                }
            }
        }
    }

    pub(super) fn keep(&mut self, path: PathBuf) {
        if let Ok(facts) = path.symlink_metadata()
            && let (true, Ok(ended)) = (facts.is_file(), facts.modified())
        {
            let age = (ended.elapsed().unwrap_or_default(), Instant::now());
            self.closed.push_back(Closed { path, bytes: facts.len(), age });
        }
    }

    pub(super) fn limit(&self) -> u64 {
        self.retention.bytes.min(self.held_when_short.map_or(u64::MAX, |held| held.max(LEAST_BYTES)))
    }

    /// The database may be on the same file system. Its history is most needed then, so it is kept, but not added to.
    fn watch_room(&mut self, held: u64) {
        let Some(Room { free, reserve }) = Room::around(&self.folder) else { return };
        if free < reserve && self.held_when_short.is_none() {
            self.held_when_short = Some(held);
            (self.on_shortage)();
        }
        // Removing one of our own files must not look like the end of the shortage.
        self.held_when_short.take_if(|before| free > 2 * reserve + before.saturating_sub(held));
    }

    /// Removes what is too old or too much, given the bytes of the open files. Gives the bytes that are left.
    pub fn prune(&mut self, open: u64) -> u64 {
        let mut held = open + self.closed.iter().map(|file| file.bytes).sum::<u64>();
        self.watch_room(held);
        while let Some(oldest) = self.closed.front()
            && (held > self.limit() || oldest.age.0 + oldest.age.1.elapsed() > self.retention.age)
        {
            // One that is gone already, or may not be removed, is not ours to count any more.
            let _ = fs::remove_file(&oldest.path);
            held -= oldest.bytes;
            self.closed.pop_front();
        }
        held
    }
}
