//! What a source dropped or could not see.

use serde::{Deserialize, Serialize};

use crate::Interval;

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Loss {
    pub interval: Interval,
    pub kind: LossKind,
    pub count: u64,
    /// The particulars, as a sentence, for the kinds whose explanation is only that.
    pub note: Option<String>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, PartialOrd, Ord, Serialize, Deserialize)]
pub enum LossKind {
    BufferFull,
    WaitTableFull,
    TaskTableFull,
    StatementTableFull,
    ProbeMissed,
    UnreadableMemory,
    UncountedExecutions,
    Untracked,
    CostLimit,
    Restart,
    Damage,
    Incomplete,
    SlowCallsDropped,
    EventsDropped,
    SamplesDropped,
    /// The recorder itself did not run.
    Suspension,
    ClockStep,
    UnknownProcesses,
}

impl LossKind {
    /// Whether `count` is a number of events that the recorder dropped.
    pub fn counts_events(self) -> bool {
        use LossKind::*;
        matches!(
            self,
            BufferFull
                | WaitTableFull
                | TaskTableFull
                | StatementTableFull
                | ProbeMissed
                | UnreadableMemory
                | EventsDropped
                | SamplesDropped
        )
    }

    /// What losing `count` of this kind means for a reader of the report. `None` where each loss
    /// has its own note.
    pub fn explain(self, count: u64) -> Option<String> {
        let (what, consequence) = match self {
            Self::BufferFull => (
                "Calls that ended while the recorder's buffer was full",
                "Their time is counted under \"(other statements)\", so executions of statements are too low.",
            ),
            Self::WaitTableFull => (
                "Waits that found their session's table full",
                "Their time is counted under \"Other waits\".",
            ),
            Self::TaskTableFull => {
                ("Processes not traced because the task table was full", "Their time is missing.")
            }
            Self::StatementTableFull => (
                "Calls that found the statement table full, or came in a flood of new statements",
                "Their time is counted under \"(other statements)\", so named statements may lack some calls. A higher --max-statements takes more.",
            ),
            Self::ProbeMissed => (
                "Events that the probes missed",
                "The time around each is taken from the scheduler's own totals, or else is unaccounted.",
            ),
            Self::UnreadableMemory => (
                "Reads of the server's memory that failed",
                "Some time lacks its wait event or its statement.",
            ),
            Self::UncountedExecutions => (
                "Calls whose request could not be read whole",
                "Each counts as one execution, though it may have been a prepare or a long pipeline.",
            ),
            Self::Untracked => (
                "Sessions with track_activities off",
                "Their statements are unknown, and their idle time may be inside a transaction.",
            ),
            Self::SlowCallsDropped => (
                "Slow calls that came too thickly to be kept singly",
                "The slowest of each second were kept, and all are in the totals.",
            ),
            Self::EventsDropped => (
                "Events that came faster than they could be written",
                "System calls and I/O are counted too low, and `trace` marks where. No DB time is lost.",
            ),
            Self::SamplesDropped => (
                "Samples of stacks that came faster than they could be read",
                "Times of functions are too low, and their shares may be off. A lower --frequency takes fewer.",
            ),
            Self::UnknownProcesses => (
                "Processes that began and ended while the recorder's buffer was full, and made no call",
                "Their time is background time of an \"unknown process\", so DB time lacks any parallel workers among them.",
            ),
            Self::CostLimit
            | Self::Restart
            | Self::Damage
            | Self::Incomplete
            | Self::Suspension
            | Self::ClockStep => return None,
        };
        Some(format!("{what}: {count}. {consequence}"))
    }
}
