//! Single sleeps and samples, which explain time that a task's sums hold.

use std::fmt;

use syscalls::Sysno;
use waitscope_model::{Interval, Nanos};

use super::layout::{Plain, types};
use types::{file_operation, limit, place, reason, waker};

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Sleep {
    pub during: Interval,
    /// The engine's wait word, or 0.
    pub wait: u32,
    pub place: Place,
    /// The id of a [`Definition::Nest`], or 0.
    pub nest: u64,
    pub waker: Waker,
    /// It goes on with the wait of the sleep before it.
    pub resumes: bool,
}

/// Where in the kernel a task slept.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Place {
    Unknown,
    /// A system call on the file with this [`Definition::File`].
    File(u64),
    Timer,
    /// Waiting for any of several descriptors, or for a timeout.
    Poll,
    PageFault,
    Reclaim,
    /// Waiting for asynchronous I/O to end.
    Reap,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Waker {
    Unseen,
    Interrupt,
    /// A traced task, by the host's pid.
    Task(u32),
    Program(ProgramName),
    KernelThread(ProgramName),
    /// The end of a block request.
    Device {
        device: u32,
        made: Nanos,
        issued: Nanos,
        from_swap: bool,
    },
}

/// As the kernel keeps it: at most 15 bytes.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct ProgramName(pub [u8; 16]);

impl ProgramName {
    pub(crate) fn of_words([first, second]: [u64; 2]) -> Self {
        Self((u128::from(second) << 64 | u128::from(first)).to_le_bytes())
    }

    /// Cut as the kernel cuts it.
    pub fn of(name: &str) -> Self {
        Self(std::array::from_fn(|at| name.as_bytes().get(at).copied().filter(|_| at < 15).unwrap_or(0)))
    }
}

impl fmt::Display for ProgramName {
    fn fmt(&self, out: &mut fmt::Formatter) -> fmt::Result {
        let name = self.0.split(|&byte| byte == 0).next().unwrap_or_default();
        out.write_str(&String::from_utf8_lossy(name))
    }
}

/// An on-CPU sample that found the task in a nested statement, or freeing memory.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Mark {
    pub at: Nanos,
    pub wait: u32,
    pub nest: u64,
    pub reclaims: bool,
}

/// A wait whose beginning and end were marked.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct TimedWait {
    pub during: Interval,
    pub wait: u32,
}

/// Each list is in order of time.
#[derive(Clone, Debug, Default)]
pub struct Episodes {
    pub sleeps: Vec<Sleep>,
    pub marks: Vec<Mark>,
    /// By their ends.
    pub waits: Vec<TimedWait>,
}

pub(super) static NO_EPISODES: Episodes =
    Episodes { sleeps: Vec::new(), marks: Vec::new(), waits: Vec::new() };

impl Episodes {
    pub(super) fn clear(&mut self) {
        self.sleeps.clear();
        self.marks.clear();
        self.waits.clear();
    }

    pub(super) fn add(&mut self, raw: &types::sleep) {
        let reclaims = place(raw.place.into()) == place::PLACE_RECLAIM_SAMPLE;
        if reclaims || place(raw.place.into()) == place::PLACE_SAMPLE {
            self.marks.push(Mark { at: raw.start, wait: raw.wait, nest: raw.nest, reclaims });
        } else if place(raw.place.into()) == place::PLACE_WAIT {
            self.waits.push(TimedWait { during: Interval::new(raw.start, raw.wake.at), wait: raw.wait });
        } else {
            self.sleeps.push(Sleep::decode(raw));
        }
    }
}

impl Sleep {
    pub(super) fn decode(raw: &types::sleep) -> Self {
        let types::wake { at, waker: kind, who, detail: [first, second] } = raw.wake;
        let name = || ProgramName::of_words([first, second]);
        let device = |from_swap| Waker::Device { device: who, made: first, issued: second, from_swap };
        Self {
            during: Interval::new(raw.start, at),
            wait: raw.wait,
            nest: raw.nest,
            resumes: raw.resumes != 0,
            place: match place(raw.place.into()) {
                place::PLACE_DESCRIPTOR if raw.file != 0 => Place::File(raw.file),
                place::PLACE_TIMER => Place::Timer,
                place::PLACE_POLL => Place::Poll,
                place::PLACE_FAULT => Place::PageFault,
                place::PLACE_RECLAIM => Place::Reclaim,
                place::PLACE_REAP => Place::Reap,
                _ => Place::Unknown,
            },
            waker: match waker(kind) {
                waker::WAKER_INTERRUPT => Waker::Interrupt,
                waker::WAKER_TASK => Waker::Task(who),
                waker::WAKER_PROGRAM => Waker::Program(name()),
                waker::WAKER_KERNEL => Waker::KernelThread(name()),
                waker::WAKER_DEVICE => device(false),
                waker::WAKER_SWAP => device(true),
                _ => Waker::Unseen,
            },
        }
    }
}

/// What an id stands for. It comes no later than the first sleep or mark that has it.
#[derive(Debug)]
pub enum Definition<'a> {
    /// The last few parts of its path, outermost first, and its file system's device.
    File { id: u64, device: u32, parts: Vec<&'a [u8]> },
    /// Statements that run within the call's own, outermost first, each with whether its text is cut.
    Nest { id: u64, texts: Vec<(&'a [u8], bool)> },
}

impl<'a> Definition<'a> {
    pub(super) fn decode(header: &types::report, mut bytes: &'a [u8]) -> Option<Self> {
        let (id, why) = (header.engine_id, reason(header.reason.into()));
        if why != reason::REASON_FILE && why != reason::REASON_NEST {
            return None;
        }
        let section = || {
            let size = types::section::take(&mut bytes)?.size;
            bytes.split_off(..usize::from(size))
        };
        let mut parts: Vec<_> = std::iter::from_fn(section).collect();
        parts.reverse();
        let with_cut = |text: &'a [u8]| (text, text.len() + 1 == limit::NEST_TEXT_BYTES.0 as usize);
        Some(match why {
            reason::REASON_FILE => Self::File { id, device: header.pid, parts },
            _ => Self::Nest { id, texts: parts.into_iter().map(with_cut).collect() },
        })
    }
}

/// The place of each system call, by its number.
pub(super) fn syscall_places() -> [u8; limit::SYSCALLS.0 as usize] {
    let place_of = |name: &str| match name {
        "read" | "write" | "pread64" | "pwrite64" | "readv" | "writev" | "preadv" | "pwritev" | "preadv2"
        | "pwritev2" | "fsync" | "fdatasync" | "ftruncate" | "fallocate" | "lseek" | "fstat"
        | "getdents64" | "syncfs" | "sync_file_range" | "sync_file_range2" | "fadvise64" => {
            place::PLACE_DESCRIPTOR
        }
        "nanosleep" | "clock_nanosleep" => place::PLACE_TIMER,
        "poll" | "ppoll" | "epoll_wait" | "epoll_pwait" | "epoll_pwait2" => place::PLACE_POLL,
        "select" | "pselect6" => place::PLACE_SELECT,
        "io_getevents" | "io_pgetevents" => place::PLACE_REAP,
        _ => place::PLACE_UNKNOWN,
    };
    std::array::from_fn(|number| place_of(Sysno::new(number).map_or("", |call| call.name())).0 as u8)
}

/// What each system call does with the file that its first argument names, by its number.
pub(super) fn file_operations() -> [u8; limit::SYSCALLS.0 as usize] {
    use libc::*;
    std::array::from_fn(|number| {
        let is_among = |numbers: &[c_long]| numbers.contains(&(number as c_long));
        let operations: [(&[c_long], _); 4] = [
            (&[SYS_read, SYS_pread64, SYS_readv, SYS_preadv, SYS_preadv2], file_operation::FILE_READ),
            (&[SYS_write, SYS_pwrite64, SYS_writev, SYS_pwritev, SYS_pwritev2], file_operation::FILE_WRITE),
            (&[SYS_fsync, SYS_fdatasync], file_operation::FILE_FLUSH),
            (&[SYS_recvfrom, SYS_recvmsg], file_operation::FILE_RECEIVE),
        ];
        operations.iter().find(|(numbers, _)| is_among(numbers)).map_or(0, |(_, operation)| operation.0 as u8)
    })
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn places_go_by_the_c_librarys_numbers() {
        let calls = [
            (libc::SYS_fdatasync, place::PLACE_DESCRIPTOR),
            (libc::SYS_fstat, place::PLACE_DESCRIPTOR),
            (libc::SYS_epoll_pwait2, place::PLACE_POLL),
            (libc::SYS_pselect6, place::PLACE_SELECT),
            (libc::SYS_io_getevents, place::PLACE_REAP),
            (libc::SYS_futex, place::PLACE_UNKNOWN),
        ];
        for (number, expected) in calls {
            assert_eq!(u32::from(syscall_places()[number as usize]), expected.0, "{number}");
        }
    }
}
