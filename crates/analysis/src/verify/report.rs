//! What a check ends in. Serialised, a [`Verification`] is the JSON that `docs/oracle.md` describes.

use serde::Serialize;

use super::Time;
use crate::Seconds;

#[derive(Clone, Debug, Serialize)]
pub struct Verification {
    pub schema: u32,
    pub agrees: bool,
    pub trace_session: String,
    pub capture_session: String,
    pub matched_by: MatchedBy,
    pub clock: Clock,
    /// The trace's clock less the capture's.
    pub clock_offset_s: Seconds,
    /// The time that both hold, from the start of the recording.
    pub from_offset_s: Seconds,
    pub to_offset_s: Seconds,
    pub waits: Counts,
    pub events: Vec<EventComparison>,
    /// The first few of each kind.
    pub differences: Vec<Difference>,
    pub warnings: Vec<String>,
}

/// How the trace's session was found in the capture.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize)]
#[serde(rename_all = "lowercase")]
pub enum MatchedBy {
    /// With its serial number.
    Sid,
    Process,
    /// Of the moments at which it waited.
    Agreement,
}

/// What the trace's `tim` counts.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize)]
#[serde(rename_all = "lowercase")]
pub enum Clock {
    Monotonic,
    Epoch,
    /// Neither, so that the offset is taken from the waits.
    Estimated,
}

#[derive(Clone, Copy, Debug, Default, Serialize)]
pub struct Counts {
    pub paired: u64,
    /// The pairs in which both have p1 to p3, and both an object.
    pub with_parameters: u64,
    pub with_object: u64,
    pub missing: u64,
    pub extra: u64,
    pub other_name: u64,
    pub other_parameters: u64,
    pub other_length: u64,
    /// Those that were not compared, because the other file was not being written all the while.
    pub traced_outside: u64,
    pub captured_outside: u64,
}

impl Counts {
    pub(super) fn of(&mut self, kind: DifferenceKind) -> &mut u64 {
        match kind {
            DifferenceKind::Missing => &mut self.missing,
            DifferenceKind::Extra => &mut self.extra,
            DifferenceKind::Name => &mut self.other_name,
            DifferenceKind::Parameters => &mut self.other_parameters,
            DifferenceKind::Length => &mut self.other_length,
        }
    }
}

#[derive(Clone, Debug, Default, Serialize)]
pub struct EventComparison {
    pub name: String,
    pub agrees: bool,
    pub trace: WaitSum,
    pub capture: WaitSum,
    /// The capture's time less the trace's.
    pub difference_s: Seconds,
    /// The differences of the pairs, summed without their signs so that none cancels another.
    pub deviation_s: Seconds,
    /// The most that the deviation may be.
    pub tolerance_s: Seconds,
}

#[derive(Clone, Copy, Debug, Default, Serialize)]
pub struct WaitSum {
    pub count: u64,
    pub seconds: Seconds,
}

impl WaitSum {
    pub(super) fn add(&mut self, length: Time) {
        self.count += 1;
        self.seconds.0 += length;
    }
}

#[derive(Clone, Debug, Serialize)]
pub struct Difference {
    pub kind: DifferenceKind,
    pub trace: Option<SingleWait>,
    pub capture: Option<SingleWait>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize)]
#[serde(rename_all = "lowercase")]
pub enum DifferenceKind {
    /// Only the trace has it.
    Missing,
    /// Only the capture has it.
    Extra,
    Name,
    Parameters,
    Length,
}

#[derive(Clone, Debug, Serialize)]
pub struct SingleWait {
    pub name: String,
    pub seconds: Seconds,
    /// Of its start, from that of the recording.
    pub offset_s: Seconds,
    /// Its end, as the trace writes times.
    pub tim: i64,
    pub parameters: Option<[u64; 3]>,
    pub object: Option<i64>,
}
