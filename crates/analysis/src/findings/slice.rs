//! Time of one statement, row and cause, and what rules ask about it.

use waitscope_model::{LayerPath, Party, Stage, State, Step};

use super::habits::Habit;
use crate::{RowKind, RowName};

#[derive(Clone, Copy)]
pub(super) struct Slice<'a> {
    pub row: &'a RowName,
    pub state: Option<State>,
    pub steps: &'a [Step],
    pub nanos: i128,
    pub waits: u64,
    /// Positions in the report's list: whose time it is, and whose use of the CPU is behind it.
    pub statement: Option<usize>,
    pub heavy: Option<usize>,
    pub habit: Option<Habit>,
    /// Of time on the CPU, by samples of stacks.
    pub layer: Option<LayerPath>,
    /// It is a standby's replay that waited for a lock, which is no DB time.
    pub is_replay: bool,
}

impl<'a> Slice<'a> {
    /// Or as good as that, where the source knows no states.
    pub fn is_blocked(&self) -> bool {
        self.state
            .map_or(!matches!(self.row.kind, RowKind::Cpu | RowKind::CpuQueue), |it| it == State::Blocked)
    }

    /// Of a trace. It is no DB time.
    pub fn is_between_calls(&self) -> bool {
        self.habit.is_some() && self.row.kind == RowKind::Idle
    }

    pub fn is_lock_wait(&self) -> bool {
        self.row.kind == RowKind::Lock && self.is_blocked()
    }

    /// Its own kind of wait, and then those of the processes that it waited for.
    pub fn kinds(&self) -> impl Iterator<Item = RowKind> {
        let of_step =
            |step: &Step| if let Step::Wait { kind, .. } = step { Some(RowKind::from(*kind)) } else { None };
        std::iter::once(self.row.kind).chain(self.steps.iter().filter_map(of_step))
    }

    /// Whether it, or the one that it waited for, queued for a CPU.
    pub fn is_queue(&self) -> bool {
        self.state == Some(State::RunQueue)
            || self.row.kind == RowKind::CpuQueue
            || self.steps.contains(&Step::RunQueue)
    }

    pub fn step(&self, wanted: impl Fn(&Step) -> bool) -> Option<&'a Step> {
        self.steps.iter().rfind(|step| wanted(step))
    }

    /// The device or mount.
    pub fn place(&self) -> Option<&'a Step> {
        self.step(|step| matches!(step, Step::Device(_) | Step::Mount { .. }))
    }

    pub fn stage(&self) -> Option<&'a Step> {
        self.step(|step| matches!(step, Step::Stage(_)))
    }

    pub fn throttle(&self) -> Option<&'a Step> {
        self.step(|step| matches!(step, Step::Stage(Stage::Throttled { .. })))
    }

    pub fn file(&self) -> Option<&'a Step> {
        self.step(|step| matches!(step, Step::File { .. }))
    }

    /// Whether the I/O at its root reads. `None` if there is none.
    pub fn reads(&self) -> Option<bool> {
        match self
            .kinds()
            .filter(|kind| matches!(kind, RowKind::Read | RowKind::Write | RowKind::Commit))
            .last()
        {
            _ if !self.is_blocked() => None,
            Some(kind) => Some(kind == RowKind::Read),
            None => self.place().map(|_| false),
        }
    }

    /// The first process in its way that did not itself wait for a lock, and the steps after that one.
    pub fn head(&self) -> Option<(&'a Party, &'a [Step])> {
        let mut head = None;
        for (at, step) in self.steps.iter().enumerate() {
            match step {
                Step::Process(party) => head = Some((party, &self.steps[at + 1..])),
                Step::Wait { kind, .. } if RowKind::from(*kind) != RowKind::Lock => break,
                _ => {}
            }
        }
        head
    }
}
