//! What the arguments of each system call mean.

use std::sync::LazyLock;

use syscalls::Sysno;
use waitscope_model::{Operation, SystemCall};

use super::types::{self, care, limit};

/// Set in a file's position, if it was opened for appending.
const APPENDS: u64 = 1 << 63;

/// Where a call's arguments hold its size and its offset.
#[derive(Clone, Copy, PartialEq)]
enum Shape {
    /// The size is the third, and the offset the fourth.
    Positioned(Operation),
    /// The offset is the file's own.
    Streamed(Operation),
    /// Only the result gives the size.
    Vectors(Operation, bool),
    Flush,
    OnFile,
    /// The second is a size.
    Mapping,
    Map,
    Open,
    Execute,
    Futex,
    Semaphore,
    Break,
    Socket,
    Submit,
    Reap,
    Other,
}

fn shape(name: &str) -> Shape {
    use {Operation::*, Shape::*};
    match name {
        "pread64" => Positioned(Read),
        "pwrite64" => Positioned(Write),
        "read" => Streamed(Read),
        "write" => Streamed(Write),
        "preadv" | "preadv2" => Vectors(Read, true),
        "pwritev" | "pwritev2" => Vectors(Write, true),
        "readv" => Vectors(Read, false),
        "writev" => Vectors(Write, false),
        "fsync" | "fdatasync" => Shape::Flush,
        "lseek" | "ftruncate" | "fallocate" | "fadvise64" | "sync_file_range" | "fstat" | "close"
        | "syncfs" => OnFile,
        "munmap" | "madvise" | "mprotect" => Mapping,
        "mmap" => Map,
        "open" | "openat" | "openat2" => Open,
        "execve" | "execveat" => Execute,
        "futex" => Futex,
        "semop" | "semtimedop" => Semaphore,
        "brk" => Break,
        "sendto" | "recvfrom" | "sendmsg" | "recvmsg" => Socket,
        "io_submit" => Submit,
        "io_getevents" | "io_pgetevents" => Reap,
        _ => Shape::Other,
    }
}

fn name(number: u32) -> Option<&'static str> {
    Sysno::new(number as usize).map(|call| call.name())
}

/// By number, so that no event has its name compared.
static SHAPES: LazyLock<[Shape; limit::CALLS.0 as usize]> =
    LazyLock::new(|| std::array::from_fn(|number| name(number as u32).map_or(Shape::Other, shape)));

pub(super) fn cares() -> [u8; limit::CALLS.0 as usize] {
    SHAPES.map(|shape| {
        let cared = match shape {
            Shape::Positioned(_) | Shape::Flush | Shape::OnFile | Shape::Socket => care::CARE_FILE,
            Shape::Streamed(_) | Shape::Vectors(..) => care::CARE_POSITION,
            Shape::Open => care::CARE_OPEN,
            Shape::Map => care::CARE_MAP,
            Shape::Execute => care::CARE_EXECUTE,
            Shape::Semaphore => care::CARE_SEMAPHORE,
            Shape::Break => care::CARE_BREAK,
            Shape::Submit => care::CARE_SUBMIT,
            Shape::Reap => care::CARE_REAP,
            _ => care::CARE_NONE,
        };
        cared.0 as u8
    })
}

/// Its file is left for the caller to name.
pub(super) fn describe(raw: &types::event) -> SystemCall {
    let shape = SHAPES.get(raw.number as usize).copied().unwrap_or(Shape::Other);
    let name = name(raw.number).map_or_else(|| format!("syscall_{}", raw.number).into(), Into::into);
    let mut call = SystemCall { name, result: raw.result, ..SystemCall::default() };
    let [_, second, third, fourth, extra] = raw.values;
    let done = Some(raw.result).filter(|&it| it >= 0);
    let position =
        |operation| (operation == Operation::Read || extra & APPENDS == 0).then_some(extra & !APPENDS);
    (call.operation, call.offset, call.bytes) = match shape {
        Shape::Positioned(operation) => (Some(operation), Some(fourth), Some(third as i64)),
        Shape::Streamed(operation) => (Some(operation), position(operation), Some(third as i64)),
        // An offset of -1 asks for the file's own position.
        Shape::Vectors(operation, true) if fourth != u64::MAX => (Some(operation), Some(fourth), done),
        Shape::Vectors(operation, _) => (Some(operation), position(operation), done),
        Shape::Flush => (Some(Operation::Flush), None, None),
        Shape::Mapping | Shape::Map => (None, None, Some(second as i64)),
        Shape::Break => (None, None, Some(raw.result.wrapping_sub(extra as i64))),
        Shape::Socket => (None, None, done),
        Shape::Reap => {
            call.timeout = Some(extra).filter(|&nanos| nanos != u64::MAX);
            (None, None, None)
        }
        _ => (None, None, None),
    };
    let purpose = match shape {
        Shape::Map if raw.file == 0 => Some("anonymous"),
        // The higher bits of the operation only choose a clock or privacy.
        Shape::Futex if matches!(second & 0x7f, 0 | 9) => Some("wait"),
        Shape::Futex if matches!(second & 0x7f, 1 | 10) => Some("wake"),
        Shape::Semaphore => Some(if extra as i16 > 0 { "post" } else { "wait" }),
        _ => None,
    };
    call.purpose = purpose.map(Into::into);
    call
}

/// `None` for one that is no file I/O.
pub(super) fn async_operation(opcode: u32, is_ring: bool) -> Option<Operation> {
    match (is_ring, opcode) {
        (false, 0 | 7) | (true, 1 | 4 | 22 | 60) => Some(Operation::Read),
        (false, 1 | 8) | (true, 2 | 5 | 23 | 61) => Some(Operation::Write),
        (false, 2 | 3) | (true, 3) => Some(Operation::Flush),
        _ => None,
    }
}
