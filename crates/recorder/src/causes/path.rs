//! A cause in a form that is cheap to make and compare. It gets its names only once a second.

use std::{
    hash::{Hash, Hasher},
    rc::Rc,
};

use smallvec::SmallVec;
use waitscope_capture::ProgramName;
use waitscope_model::{Party, Shortage, StatementId};

#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct Path {
    pub links: SmallVec<[Link; 2]>,
    pub root: Root,
}

/// A process in the way, and what it was doing.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct Link {
    pub party: PartyRef,
    pub act: Act,
    /// The wait word of its own sleep, or 0.
    pub wait: u32,
    /// That sleep is for a lock, so it only stands in a queue.
    pub queues: bool,
}

/// Compared by address.
#[derive(Clone, Debug)]
pub struct PartyRef(pub Rc<Party>);

impl PartialEq for PartyRef {
    fn eq(&self, other: &Self) -> bool {
        Rc::ptr_eq(&self.0, &other.0)
    }
}

impl Eq for PartyRef {}

impl Hash for PartyRef {
    fn hash<H: Hasher>(&self, state: &mut H) {
        Rc::as_ptr(&self.0).hash(state);
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Act {
    Idle { in_transaction: bool, after: Option<StatementId> },
    Working(Option<StatementId>),
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Root {
    /// No more is known.
    End,
    OnCpu,
    RunQueue,
    Network,
    Timer,
    Deadlock,
    Program(ProgramName),
    Io(Io),
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash)]
pub struct Io {
    pub shortage: Option<Shortage>,
    /// Of the request that ended the sleep.
    pub device: Option<u32>,
    /// The journal thread that ended it.
    pub journal: Option<ProgramName>,
    pub stage: Option<IoStage>,
    /// A definition's id, or 0.
    pub file: u64,
    /// The file says only which device it was.
    pub is_minor_file: bool,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum IoStage {
    /// Before the request was made, which is where a cgroup of this process would hold it.
    Held {
        pid: u32,
    },
    Queued,
    InDevice,
}

fn head_of(links: &[Link]) -> usize {
    links.iter().position(|link| !link.queues).unwrap_or(links.len().saturating_sub(1))
}

impl Path {
    /// The position of the first link that does not wait for a lock itself.
    pub fn head(&self) -> usize {
        head_of(&self.links)
    }

    /// A queue can be a thousand long. Keeps the `queuers` that are nearest to its head, and of those
    /// that the head waited for in turn, the last.
    pub fn new(links: &[Link], root: Root, queuers: usize) -> Self {
        let head = head_of(links);
        let mut kept: SmallVec<_> =
            links.iter().take(head + 1).skip(head.saturating_sub(queuers)).cloned().collect();
        kept.extend(links.last().filter(|_| head + 1 < links.len()).cloned());
        Self { links: kept, root }
    }
}
