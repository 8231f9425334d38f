//! Stacks, samples of them, and the layers that tell what a stack's time is for.

use std::sync::Arc;

use serde::{Deserialize, Serialize};

use crate::{Nanos, StackId, Subject, Work};

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Stack {
    pub id: StackId,
    /// Outermost first.
    pub frames: Vec<Frame>,
    /// Its outer frames are known to be missing.
    #[serde(default)]
    pub is_cut: bool,
    /// Decided from all its frames.
    #[serde(default)]
    pub layer: LayerPath,
}

#[derive(Clone, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
#[serde(from = "StoredFrame")]
pub struct Frame {
    /// For a function without a symbol, its module and the address of its start, as in `postgres+0x1a2b30`.
    pub name: Arc<str>,
    /// A file's name without its folder, or [`Frame::KERNEL`].
    pub module: Option<Arc<str>>,
    /// What this function is for, whoever calls it.
    pub layer: Option<Layer>,
}

impl Frame {
    pub const KERNEL: &str = "[kernel]";
    /// The name of code that lies in no known function.
    pub const UNKNOWN: &str = "[unknown]";
    /// The module of code that is in no file, such as a JIT compiler's output.
    pub const GENERATED: &str = "[generated]";
    /// Stands for any number of frames that were left out, as perf does with those under its threshold.
    pub const HIDDEN: &str = "[...]";
}

impl From<&str> for Frame {
    fn from(name: &str) -> Self {
        Self { name: name.into(), module: None, layer: None }
    }
}

#[derive(Deserialize)]
#[serde(untagged)]
enum StoredFrame {
    Whole(Arc<str>, Option<Arc<str>>, Option<Layer>),
    Name(String),
}

impl From<StoredFrame> for Frame {
    fn from(stored: StoredFrame) -> Self {
        match stored {
            StoredFrame::Whole(name, module, layer) => Self { name, module, layer },
            StoredFrame::Name(name) => name.as_str().into(),
        }
    }
}

macro_rules! layers {
    ($($(#[$attribute:meta])* $layer:ident = $name:literal,)*) => {
        /// What CPU time is for, in words that hold for every engine.
        #[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash, PartialOrd, Ord, Serialize, Deserialize)]
        pub enum Layer {
            $($(#[$attribute])* $layer,)*
        }

        impl Layer {
            pub const ALL: [Self; [$($name),*].len()] = [$(Self::$layer),*];

            pub fn name(self) -> &'static str {
                [$($name),*][self as usize]
            }
        }
    };
}

layers! {
    Parse = "parse and plan",
    Execute = "execute",
    BufferCache = "buffer cache",
    BlockChecking = "block checking",
    Encryption = "encryption and hashing",
    Compression = "compression",
    Log = "redo or WAL",
    Locks = "locks and latches",
    Memory = "memory",
    Network = "network",
    Clock = "clock",
    KernelIo = "kernel I/O",
    Scheduler = "scheduler",
    Jit = "JIT compilation",
    Exit = "process exit",
    /// Probes and their traps, ours among them.
    Tracing = "tracing",
    #[default]
    Other = "other",
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash, PartialOrd, Ord, Serialize, Deserialize)]
pub struct LayerPath {
    /// Whose cost it is.
    pub layer: Layer,
    /// Another layer that was doing the work for it, as block checking does for encryption.
    pub part: Option<Layer>,
}

/// Where a task was at one instant, or during one sleep.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct Sample {
    pub at: Nanos,
    pub subject: Subject,
    pub stack: StackId,
    #[serde(default)]
    pub work: Work,
    /// It is of a sleep. Any other is of time on the CPU.
    #[serde(default)]
    pub is_blocked: bool,
    /// How much it stands for, in its source's [`Sampling::unit`]. A long sleep has one sample each second.
    #[serde(default)]
    pub weight: u64,
    /// How many samples were taken of it. A report of shares does not say.
    #[serde(default)]
    pub count: Option<u64>,
}

/// How a source's samples were taken.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Sampling {
    /// As perf names it, such as `cycles` for the PMU's, or `cpu-clock` for the software clock.
    pub event: Option<String>,
    pub hertz: Option<u32>,
    pub unit: Weight,
    /// Sleeps were sampled too.
    pub has_sleeps: bool,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub enum Weight {
    Nanos,
    /// Of the kind that was sampled.
    Events,
    /// Only their ratios mean something.
    Relative,
}
