//! The smallest sum: one part of one row.

use waitscope_model::{Accuracy, State, Total, WaitCounts};

use super::{Names, RowKind};

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, PartialOrd, Ord)]
pub(crate) enum Slot {
    StateUnknown,
    OnCpu,
    RunQueue,
    Blocked { cause: Option<u32> },
}

impl Slot {
    pub fn new(state: Option<State>, cause: Option<u32>) -> Self {
        match state {
            None => Self::StateUnknown,
            Some(State::OnCpu) => Self::OnCpu,
            Some(State::RunQueue) => Self::RunQueue,
            Some(State::Blocked) => Self::Blocked { cause },
        }
    }

    /// The part and the cause that it lies in, outermost first, each with whether it is known.
    pub fn path(self, names: &Names) -> Vec<(&str, bool)> {
        match self {
            Self::StateUnknown => vec![("state unknown", false)],
            Self::OnCpu => vec![("on CPU", true)],
            Self::RunQueue => vec![("run queue", true)],
            Self::Blocked { cause } => vec![("blocked", true), (names.cause_name(cause), cause.is_some())],
        }
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, PartialOrd, Ord)]
pub(crate) struct CellKey {
    pub row: u32,
    pub slot: Slot,
}

impl CellKey {
    /// Whether this is a process asleep for want of work.
    pub fn is_asleep(self, names: &Names) -> bool {
        names.row_name(self.row).kind == RowKind::Idle && !matches!(self.slot, Slot::OnCpu | Slot::RunQueue)
    }
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub(crate) struct Cell {
    /// Nanoseconds, or in a timeline also a counter's value. No input is long enough to overflow it.
    pub amount: i128,
    pub waits: Option<u64>,
    /// Some of the time is from a source that counts no waits, so `waits` would be too low.
    pub uncounted: bool,
    pub estimated: bool,
}

impl Cell {
    pub fn of(total: &Total, counts: WaitCounts) -> Self {
        Self {
            amount: total.nanos.into(),
            waits: total.count,
            uncounted: total.count.is_none() && counts == WaitCounts::Unknown,
            estimated: total.key.accuracy != Accuracy::Exact && total.nanos != 0,
        }
    }

    pub fn add(&mut self, other: Self) {
        self.amount += other.amount;
        self.waits = other.waits.map(|waits| waits.saturating_add(self.waits.unwrap_or(0))).or(self.waits);
        self.uncounted |= other.uncounted;
        self.estimated |= other.estimated;
    }

    pub fn count(self) -> Option<u64> {
        self.waits.filter(|_| !self.uncounted)
    }
}
