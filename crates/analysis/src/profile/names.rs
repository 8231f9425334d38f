//! Which row a piece of time belongs in.

use rustc_hash::FxHashMap;
use serde::Serialize;
use waitscope_model::{State, WaitKind, Work};

use super::causes::Causes;
use crate::IndexMap;

/// What a row's time was spent on, in words that hold for every engine.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize)]
#[serde(rename_all = "kebab-case")]
pub enum RowKind {
    Cpu,
    CpuQueue,
    Lock,
    Latch,
    Commit,
    Read,
    Write,
    Network,
    Process,
    Sleep,
    Idle,
    Other,
    Unaccounted,
}

impl From<WaitKind> for RowKind {
    fn from(kind: WaitKind) -> Self {
        match kind {
            WaitKind::Lock => Self::Lock,
            WaitKind::Latch => Self::Latch,
            WaitKind::Commit => Self::Commit,
            WaitKind::Read => Self::Read,
            WaitKind::Write => Self::Write,
            WaitKind::Network => Self::Network,
            WaitKind::Process => Self::Process,
            WaitKind::Sleep => Self::Sleep,
            WaitKind::Idle => Self::Idle,
            WaitKind::Other => Self::Other,
        }
    }
}

#[derive(Clone, Debug, PartialEq, Eq, Serialize)]
pub struct RowName {
    pub name: String,
    pub class: String,
    pub kind: RowKind,
}

impl RowName {
    pub(crate) fn new(name: impl Into<String>, class: impl Into<String>, kind: RowKind) -> Self {
        Self { name: name.into(), class: class.into(), kind }
    }
}

/// The label that a total names, as a row number; the inner `None` is one never introduced.
type LabelRow = Option<Option<u32>>;

/// Numbers rows by class and name, and causes by their steps.
#[derive(Default)]
pub(crate) struct Names {
    rows: IndexMap<(String, String), RowName>,
    pub causes: Causes,
    /// Of several sources, one has no stacks, so the samples of the others say too little of their sum.
    pub has_unsampled_source: bool,
    decided: FxHashMap<(Work, LabelRow, Option<State>), u32>,
}

impl Names {
    pub fn row(&mut self, name: RowName) -> u32 {
        let entry = self.rows.entry((name.class.clone(), name.name.clone()));
        let number = entry.index() as u32;
        entry.or_insert(name);
        number
    }

    pub fn row_name(&self, row: u32) -> &RowName {
        &self.rows[row as usize]
    }

    pub fn row_of(&mut self, work: Work, label: LabelRow, state: Option<State>) -> u32 {
        if let Some(&row) = self.decided.get(&(work, label, state)) {
            return row;
        }
        let mut name = match label {
            Some(Some(row)) => self.row_name(row).clone(),
            Some(None) => RowName::new("Unknown wait event", "Other", RowKind::Other),
            None => unlabelled(work, state),
        };
        if label.is_some() && work == Work::IdleInTransaction {
            name.name.push_str(" (in transaction)");
        }
        let row = self.row(name);
        self.decided.insert((work, label, state), row);
        row
    }
}

pub(crate) fn unlabelled(work: Work, state: Option<State>) -> RowName {
    let (name, class, kind) = match (work, state) {
        (Work::Idle, _) => ("idle", "Idle", RowKind::Idle),
        (Work::IdleInTransaction, _) => ("idle in transaction", "Idle", RowKind::Idle),
        (_, Some(State::OnCpu)) => ("CPU", "CPU", RowKind::Cpu),
        (_, Some(State::RunQueue)) => ("CPU queue", "CPU", RowKind::CpuQueue),
        (_, Some(State::Blocked)) => ("Blocked, no wait event", "Other", RowKind::Other),
        (_, None) => ("Unaccounted", "Other", RowKind::Unaccounted),
    };
    RowName::new(name, class, kind)
}
