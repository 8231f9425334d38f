//! The names of MariaDB's waits: the types of `thd_wait_begin`, and sleeps on its files.

use waitscope_model::{WaitKind, probe::FILE_WAITS};

use crate::Wait;

pub const ROW_LOCK: u32 = 4;
pub const METADATA_LOCK: u32 = 6;

/// By their numbers, from 1.
const ANNOUNCED: [(&str, &str, WaitKind); 11] = [
    ("sleep", "Timeout", WaitKind::Sleep),
    ("disk I/O", "IO", WaitKind::Read),
    ("row lock", "Lock", WaitKind::Lock),
    ("global lock", "Lock", WaitKind::Lock),
    ("metadata lock", "Lock", WaitKind::Lock),
    ("table lock", "Lock", WaitKind::Lock),
    ("user lock", "Lock", WaitKind::Lock),
    ("binlog", "Idle", WaitKind::Idle),
    ("group commit", "Commit", WaitKind::Commit),
    ("sync", "IO", WaitKind::Write),
    ("net", "Client", WaitKind::Network),
];

const ON_FILES: [(&str, &str, WaitKind); 9] = [
    ("data file read", "IO", WaitKind::Read),
    ("data file write", "IO", WaitKind::Write),
    ("data file flush", "IO", WaitKind::Write),
    ("redo log read", "IO", WaitKind::Read),
    ("redo log write", "Commit", WaitKind::Commit),
    ("redo log flush", "Commit", WaitKind::Commit),
    ("binary log read", "IO", WaitKind::Read),
    ("binary log write", "Commit", WaitKind::Commit),
    ("binary log flush", "Commit", WaitKind::Commit),
];

pub fn named(word: u32) -> Wait {
    let known = match word.checked_sub(FILE_WAITS) {
        Some(at) => ON_FILES.get(at as usize),
        None => word.checked_sub(2).and_then(|at| ANNOUNCED.get(at as usize)),
    };
    let other = || (format!("wait type {}", word.wrapping_sub(1)), "Other", WaitKind::Other);
    let (name, class, kind) = known.map_or_else(other, |&(name, class, kind)| (name.to_owned(), class, kind));
    Wait { name, class: class.to_owned(), kind }
}
