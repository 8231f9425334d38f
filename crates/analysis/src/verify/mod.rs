//! Checks a live capture of Oracle Database, wait by wait, against a 10046 trace of one of its sessions.
//!
//! Each file is read twice, so that neither is held. A [`TraceSurvey`] and then a [`CaptureSurvey`] find the
//! session and the offset between the clocks. A [`Comparison`] then walks both files side by side. The trace
//! comes as single waits, with an empty gap wherever tracing may have been off.

mod clocks;
mod comparison;
mod pairing;
mod report;
mod survey;
mod tally;
mod waits;

pub use comparison::Comparison;
pub use report::*;
pub use survey::{CaptureSurvey, Plan, TraceSurvey};

/// In nanoseconds. It is wide enough for any difference between two clocks.
type Time = i128;

const MICROSECOND: Time = 1000;

/// Why two files can be said neither to agree nor to differ.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
pub enum Unverifiable {
    #[error(
        "the file after --verify is not a 10046 trace, but {0}. Name the capture first, and then the trace that Oracle wrote"
    )]
    NotATrace(String),

    #[error(
        "the trace has no waits with times. Switch tracing on at level 8, which adds them, as in: alter session \
         set events '10046 trace name context forever, level 8'"
    )]
    TraceWithoutWaits,

    #[error("the trace holds several sessions: {0}. Choose one with --session")]
    SeveralSessions(String),

    #[error("--session matches no session that waited in the trace. It has {0}")]
    NoSuchSession(String),

    #[error(
        "{0} is not a live capture of Oracle Database. Record the instance with `waitscope record --detail full`"
    )]
    NotAnOracleCapture(String),

    #[error(
        "{0} holds no single waits. Record with --detail full while the session works. If you did, \
         `waitscope report` on the capture says what could not be traced"
    )]
    CaptureWithoutWaits(String),

    #[error(
        "the capture has no session {0}, and none that waited at the same moments. Record the instance that \
         wrote the trace, on its host, and leave that session's process in"
    )]
    SessionNotCaptured(String),

    #[error(
        "the trace and the capture do not overlap in time. Start the recording first, and keep it running while \
         the traced session works"
    )]
    NoOverlap,

    #[error(
        "the recording lost events while the trace was written ({0} or more), so a missing wait would prove \
         nothing. Record again with a lighter load, or only the session's process with --pid"
    )]
    LostEvents(u64),

    #[error("the capture is damaged where it overlaps the trace. Copy it again, or record again")]
    Damaged,
}

impl Unverifiable {
    /// Whether an argument was wrong, rather than a file.
    pub fn is_usage(&self) -> bool {
        matches!(self, Self::SeveralSessions(_) | Self::NoSuchSession(_))
    }
}
