//! The smallest sum: one part of one row.

use waitscope_model::{Accuracy, State, Step, Total, WaitCounts};

use super::{Names, RowKind};

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, PartialOrd, Ord)]
pub(crate) struct Slot {
    pub state: Option<State>,
    pub cause: Option<u32>,
}

impl Slot {
    /// The parts that it lies in, outermost first, each with whether it is known. The last is not, and
    /// shows only where other time in the same part has a way on.
    pub fn path(self, names: &Names) -> Vec<(String, bool)> {
        let state = match self.state {
            None => return vec![("state unknown".to_owned(), false)],
            Some(State::OnCpu) => "on CPU",
            Some(State::RunQueue) => "run queue",
            Some(State::Blocked) => "blocked",
        };
        let steps = names.causes.steps(self.cause);
        let rest = match steps.last() {
            None if self.state == Some(State::OnCpu) => "own work",
            Some(Step::Stage(_) | Step::Mount { .. }) => "other files",
            Some(Step::Device(_)) => "other",
            _ => "unknown",
        };
        let mut known = vec![state.to_owned()];
        for (at, step) in steps.iter().enumerate() {
            // Otherwise a file would stand beside the stages that hold it too.
            if at > 0 && matches!((&steps[at - 1], step), (Step::Device(_), Step::File { .. })) {
                known.push("stage unknown".to_owned());
            }
            known.push(names.causes.name(step));
        }
        let known = known.into_iter();
        known.map(|name| (name, true)).chain([(rest.to_owned(), false)]).collect()
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, PartialOrd, Ord)]
pub(crate) struct CellKey {
    pub row: u32,
    pub slot: Slot,
}

impl CellKey {
    /// Its order as one number, which is compared without branches.
    pub fn rank(self) -> u64 {
        let Slot { state, cause } = self.slot;
        u64::from(self.row) << 35
            | state.map_or(0, |it| it as u64 + 1) << 33
            | cause.map_or(0, |it| u64::from(it) + 1)
    }

    /// Whether this is a process asleep for want of work.
    pub fn is_asleep(self, names: &Names) -> bool {
        names.row_name(self.row).kind == RowKind::Idle
            && !matches!(self.slot.state, Some(State::OnCpu | State::RunQueue))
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
    /// The time is exact, and only its cause is not.
    pub cause_estimated: bool,
}

impl Cell {
    pub fn of(total: &Total, counts: WaitCounts) -> Self {
        let estimated = total.key.accuracy != Accuracy::Exact && total.nanos != 0;
        let only_cause = total.key.cause.is_some() && total.key.state != Some(State::OnCpu);
        Self {
            amount: total.nanos.into(),
            waits: total.count,
            uncounted: total.count.is_none() && counts == WaitCounts::Unknown,
            estimated: estimated && !only_cause,
            cause_estimated: estimated && only_cause,
        }
    }

    pub fn add(&mut self, other: Self) {
        self.amount += other.amount;
        self.waits = other.waits.map(|waits| waits.saturating_add(self.waits.unwrap_or(0))).or(self.waits);
        self.uncounted |= other.uncounted;
        self.estimated |= other.estimated;
        self.cause_estimated |= other.cause_estimated;
    }

    pub fn count(self) -> Option<u64> {
        self.waits.filter(|_| !self.uncounted)
    }
}
