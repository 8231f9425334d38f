//! Why time passed as it did: the way from a wait to its root.

use serde::{Deserialize, Serialize};

use crate::{CauseId, WaitKind};

/// Each step divides the one before it. A lock wait behind a slow commit has the steps: process,
/// statement, wait, device, stage, file. The way ends early where no more is known.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Cause {
    pub id: CauseId,
    pub steps: Vec<Step>,
}

#[derive(Clone, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub enum Step {
    /// Another process of the instance was in the way. The steps up to the next such one say what
    /// it did meanwhile, and the last such one is the head of the chain.
    Process(Party),
    /// It was between calls.
    Idle {
        in_transaction: bool,
        after: Option<StatementName>,
    },
    /// It was in a call.
    Statement(StatementName),
    /// It was in this wait event.
    Wait {
        name: String,
        class: String,
        kind: WaitKind,
    },
    OnCpu,
    RunQueue,

    /// A block device, as the kernel names it.
    Device(String),
    /// A file system that makes no block requests, such as NFS.
    Mount {
        path: String,
        file_system: String,
    },
    /// Follows a device.
    Stage(Stage),
    /// Follows a stage, a device or a mount. Files of one kind, such as a log's, have their folder's path.
    File {
        path: String,
        relation: Option<String>,
    },

    Network,
    Timer,
    Memory(Shortage),

    /// A program outside the instance had the CPU, or in a sleep, was the one to end it.
    Program(String),
    /// The instance's own processes had the CPU.
    OwnLoad,
    /// The CPU quota of the cgroup with this path was used up.
    CpuQuota(String),
    /// The hypervisor ran something else.
    Steal,
    /// The CPU was idle, and took this long to wake.
    IdleCpu,
    /// The last process waited for one before it in the chain.
    Deadlock,
}

/// Where an I/O spent its time.
#[derive(Clone, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub enum Stage {
    /// Held back by a cgroup's limit, described as in `50 reads a second`.
    Throttled {
        cgroup: String,
        limit: String,
    },
    /// In the kernel, on its way to the device.
    Queued,
    InDevice,
    /// Waiting for the file system's journal or locks, which wait for the device in turn.
    FileSystem,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub enum Shortage {
    /// A page of a program or mapped file had to be read again.
    PageFault,
    Swap,
    /// Memory had to be freed before more could be had.
    Reclaim,
}

/// A process that others waited for.
#[derive(Clone, Debug, Default, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub struct Party {
    /// As the database shows it. `None` stands for several alike, or for a prepared transaction.
    pub pid: Option<u32>,
    pub role: String,
    /// Whether it serves a client, so that users would call it a session.
    pub is_session: bool,
    pub user: Option<String>,
    pub application: Option<String>,
    pub client: Option<String>,
    /// The name of a prepared transaction, which holds locks and has no process.
    pub prepared: Option<String>,
}

/// Enough of a statement to name it without its entity. A long text is shortened.
#[derive(Clone, Debug, Default, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub struct StatementName {
    pub fingerprint: u64,
    pub text: String,
}
