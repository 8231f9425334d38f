//! Where samples of stacks lie: by layer, function, statement, session and wait event.
//!
//! [`Fold::for_stacks`](crate::Fold::for_stacks) sums the samples. What is chosen of them, such as one layer, is
//! applied at the end, since sleeps are first scaled to their exact totals.

mod flames;
mod functions;
mod layers;
mod neighbours;
mod owners;
mod profile;
mod sampling;
mod selection;
mod stacks;
mod sums;

pub use flames::{Flame, Flames};
pub use functions::FunctionShare;
pub use layers::{LayerShare, PartShare, UNKNOWN_LAYER, part_name};
pub use neighbours::{Neighbour, Neighbours};
pub use owners::{RoleShare, SessionShare, StatementShare, WaitShare, WorkShare};
pub use profile::{CpuProfile, Figures, Setting};
pub use sampling::{Clock, SamplingReport};
pub use stacks::Function;

pub(crate) use sampling::check_source;
pub(crate) use stacks::StackTable;
pub(crate) use sums::{Activity, SampleSums};

use serde::Serialize;
use waitscope_model::{Layer, Work};

#[derive(Clone, Debug, Default)]
pub struct CpuOptions {
    /// Sleeps, in place of time on the CPU.
    pub off_cpu: bool,
    /// If it is empty, DB time, or everything where there is none.
    pub work: Vec<WorkKind>,
    /// A name, `CLASS:NAME`, or `none`.
    pub waits: Vec<String>,
    /// Each also where it works for another layer.
    pub layers: Vec<Layer>,
    /// Whose callers and callees to give.
    pub function: Option<String>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, PartialOrd, Ord, Serialize)]
#[serde(rename_all = "lowercase")]
pub enum WorkKind {
    Db,
    Idle,
    Background,
}

impl WorkKind {
    pub const ALL: [Self; 3] = [Self::Db, Self::Idle, Self::Background];

    pub fn name(self) -> &'static str {
        match self {
            Self::Db => "DB time",
            Self::Idle => "between calls",
            Self::Background => "background",
        }
    }
}

impl From<Work> for WorkKind {
    fn from(work: Work) -> Self {
        match work {
            Work::Call => Self::Db,
            Work::Idle | Work::IdleInTransaction => Self::Idle,
            Work::Background => Self::Background,
        }
    }
}
