//! Single things that a process did, nested from the statement down to the device.

use std::{borrow::Cow, sync::Arc};

use serde::{Deserialize, Serialize};

use crate::{Distribution, Interval, Nanos, Stack, Subject};

/// A tree of events. It explains time that totals already hold.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Event {
    pub interval: Interval,
    /// The label is that of the wait that it is, or lies in.
    pub subject: Subject,
    pub act: Act,
    /// It had not ended at `interval.end`.
    pub open: bool,
    pub children: Vec<Event>,
    /// For a live view that asked for it. No capture holds it.
    #[serde(skip)]
    pub stack: Option<Arc<Stack>>,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub enum Act {
    Statement(Execution),
    Logical(LogicalIo),
    Wait,
    SystemCall(SystemCall),
    Async(AsyncIo),
    Block(BlockRequest),
    Clock(Cow<'static, str>),
    /// This many events were dropped here.
    Gap(u64),
    /// A wait whose own beginning and end were seen. A plain one lasts as long as its system calls.
    TimedWait(WaitParameters),
    /// A hard parse of the subject's statement began.
    Parse,
}

/// As the server had them when the wait ended.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct WaitParameters {
    pub values: Option<[u64; 3]>,
    pub object: Option<u32>,
}

/// A long one comes in several pieces, each with its start. All but the last are open.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Execution {
    pub is_continued: bool,
    /// It began unseen, before its event's start.
    pub began_earlier: bool,
    /// With its literals, for a live view that asked for them. No capture holds it.
    #[serde(skip)]
    pub text: Option<String>,
}

impl Event {
    pub fn new(interval: Interval, subject: Subject, act: Act) -> Self {
        Self { interval, subject, act, open: false, children: Vec::new(), stack: None }
    }

    /// Visits itself, and then all that lies under it.
    pub fn walk<'a>(&'a self, visit: &mut impl FnMut(&'a Self)) {
        visit(self);
        self.children.iter().for_each(|child| child.walk(visit));
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, PartialOrd, Ord, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum Operation {
    Read,
    Write,
    Flush,
    Discard,
    Other,
}

impl Operation {
    pub const ALL: [Self; 5] = [Self::Read, Self::Write, Self::Flush, Self::Discard, Self::Other];

    pub fn name(self) -> &'static str {
        ["read", "write", "flush", "discard", "other"][self as usize]
    }
}

/// A visit to a block in the server's cache.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct LogicalIo {
    /// Its name if that is known, and else its file.
    pub relation: Arc<str>,
    pub fork: Cow<'static, str>,
    pub block: u64,
    pub access: Access,
    #[serde(default)]
    pub address: Option<BlockAddress>,
}

/// Where Oracle keeps a block.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct BlockAddress {
    pub tablespace: u32,
    /// It holds the file and the block, or in a bigfile tablespace, only the block.
    pub rdba: u32,
    /// Where this is not known, file and block are those of a smallfile tablespace.
    pub bigfile: Option<bool>,
    /// The relative number. A bigfile has none.
    pub file: Option<u32>,
    pub object: Option<u32>,
    pub data_object: Option<u32>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum Access {
    Hit,
    Miss,
    Change,
    /// Oracle's two kinds of get.
    Consistent,
    Current,
    /// The steps of its physical read: it begins, takes a buffer, and checks the block.
    Read,
    Buffer,
    Check,
}

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct SystemCall {
    pub name: Cow<'static, str>,
    /// Only for a file or a device.
    pub operation: Option<Operation>,
    /// What a futex or a semaphore was asked to do, or that a mapping has no file.
    pub purpose: Option<Cow<'static, str>>,
    pub file: Option<Arc<str>>,
    pub offset: Option<u64>,
    /// What it asked for. For `brk`, by how much the heap grew.
    pub bytes: Option<i64>,
    /// Minus the error's number, if it failed.
    pub result: i64,
    /// Of a call that reaps. A poll has 0.
    pub timeout: Option<Nanos>,
    pub slept: bool,
    /// Of a call that reaps: the process's asynchronous requests that it may have waited for.
    pub in_flight: u32,
}

impl SystemCall {
    /// How many it moved or mapped, or by how many the heap grew.
    pub fn bytes_done(&self) -> u64 {
        let is_mapping = matches!(&self.name[..], "mmap" | "munmap" | "madvise" | "mprotect" | "brk");
        let done =
            self.bytes.filter(|_| self.result >= 0).map(|asked| if is_mapping { asked } else { self.result });
        done.unwrap_or(0).max(0) as u64
    }
}

/// Where a read was served.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize)]
#[serde(rename_all = "kebab-case")]
pub enum Served {
    PageCache,
    Device,
    /// It slept with no block request of its own, as for an earlier read-ahead or a network file system.
    AfterWaiting,
}

impl Event {
    /// `None` for all but system calls that read some of a file.
    pub fn served(&self) -> Option<Served> {
        let Act::SystemCall(call) = &self.act else { return None };
        // A read from the cache may start a read-ahead, and not wait for it.
        let was_awaited = |request: &Self| match &request.act {
            Act::Block(block) if request.open => call.slept && block.issued.is_some(),
            _ => !request.open && request.interval.end <= self.interval.end,
        };
        (call.operation == Some(Operation::Read) && call.result > 0).then(|| match call.slept {
            _ if self.children.iter().any(was_awaited) => Served::Device,
            true => Served::AfterWaiting,
            false => Served::PageCache,
        })
    }
}

/// From its submission to its completion, or where that was not seen, to its reaping.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct AsyncIo {
    pub is_ring: bool,
    pub operation: Operation,
    pub file: Option<Arc<str>>,
    pub offset: u64,
    pub bytes: u64,
    /// The process's requests that were not yet reaped when it was submitted, itself included.
    pub in_flight: u32,
    pub reaped: Option<Reaped>,
}

#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
pub struct Reaped {
    pub at: Nanos,
    pub result: i64,
    pub how: Reaping,
    /// The system call that reaped it lay in a wait.
    pub in_wait: bool,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub enum Reaping {
    BySystemCall,
    /// By a system call that could not wait.
    ByPoll,
    /// It was seen to be gone at the next system call, which is its time.
    InUserSpace,
    /// io_uring put it in its ring.
    Posted,
}

/// Its event lasts from its entering the block layer to its end. If that was not seen, it is open at its issue.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct BlockRequest {
    pub device: Arc<str>,
    /// As in [`DeviceSums`].
    pub model: Option<Arc<str>>,
    /// The volumes and partitions that it came through, outermost first.
    pub through: Vec<Arc<str>>,
    pub operation: Operation,
    pub sector: u64,
    pub bytes: u32,
    pub issued: Option<Nanos>,
    pub failed: bool,
    /// The file system's journal made it, for all who flushed then.
    pub is_journal: bool,
    /// It was merged from several, and stands under an earlier event too. It counts there.
    pub is_repeat: bool,
}

/// A device's requests of one operation and of about one size.
#[derive(Clone, Debug, PartialEq)]
pub struct DeviceSums {
    pub device: Arc<str>,
    /// The same for devices that should be equally quick. `None` if that is not known.
    pub model: Option<Arc<str>>,
    pub operation: Operation,
    /// The requests had from two to this power bytes, up to twice that.
    pub size_power: u32,
    pub bytes: u64,
    pub nanos: Nanos,
    pub latency: Distribution,
    /// Requests whose end was not seen. Only `bytes` has them too.
    pub untimed: u64,
}

#[derive(Clone, Debug, PartialEq)]
pub struct SlowRequest {
    pub device: Arc<str>,
    pub operation: Operation,
    pub sector: u64,
    pub bytes: u32,
    /// From its issue to its end, or if it is `stuck`, to now.
    pub during: Interval,
    pub stuck: bool,
    pub pid: Option<u32>,
    pub program: Option<String>,
    pub statement: Option<String>,
}
