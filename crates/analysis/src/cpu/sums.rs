//! The running sums of samples, and scaling those of sleeps to exact totals.

use std::ops::AddAssign;

use rustc_hash::FxHashMap;
use waitscope_model::{LayerPath, Sample};

use super::WorkKind;
use crate::IndexMap;
use crate::RowKind;
use crate::catalog::{Catalog, Who};

/// Past this many, a new one keeps only its stack's innermost function.
const MOST_CELLS: usize = 500_000;

#[derive(Clone, Copy, Debug, PartialEq)]
pub(crate) struct Amount {
    pub weight: f64,
    pub count: Option<u64>,
}

impl Default for Amount {
    fn default() -> Self {
        Self { weight: 0.0, count: Some(0) }
    }
}

impl AddAssign for Amount {
    fn add_assign(&mut self, other: Self) {
        self.weight += other.weight;
        self.count = self.count.zip(other.count).map(|(ours, theirs)| ours.saturating_add(theirs));
    }
}

/// What a sample's task was doing. Sleeps are scaled by it.
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub(crate) struct Activity {
    pub source: usize,
    pub is_blocked: bool,
    pub work: WorkKind,
    /// The row of its wait event.
    pub wait: Option<u32>,
}

/// Statements, roles and connections are positions in the catalog.
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub(crate) struct StackCell {
    pub activity: Activity,
    pub stack: u32,
    pub statement: Option<usize>,
    pub role: Option<usize>,
}

/// Sessions are summed apart from stacks, since there may be very many of both.
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub(crate) struct SessionCell {
    pub activity: Activity,
    pub layer: Option<LayerPath>,
    pub connection: Option<usize>,
}

#[derive(Default)]
pub(crate) struct SampleSums {
    pub stacks: IndexMap<StackCell, Amount>,
    pub sessions: IndexMap<SessionCell, Amount>,
    /// Each connection's latest session entity.
    pub latest_sessions: FxHashMap<usize, usize>,
    /// By function.
    pub printed_totals: FxHashMap<u32, f64>,
    pub printed_samples: Option<u64>,
    /// Exact blocked time, as if none of it had been sampled.
    blocked: IndexMap<StackCell, Amount>,
    blocked_sessions: IndexMap<SessionCell, Amount>,
}

fn by_activity(cells: &IndexMap<StackCell, Amount>) -> FxHashMap<Activity, f64> {
    let mut sums = FxHashMap::<Activity, f64>::default();
    cells.iter().for_each(|(cell, amount)| *sums.entry(cell.activity).or_default() += amount.weight);
    sums.retain(|_, weight| *weight > 0.0);
    sums
}

impl SampleSums {
    fn cells(
        &mut self,
        catalog: &Catalog,
        activity: Activity,
        who: Who,
        stack: u32,
    ) -> (StackCell, SessionCell) {
        let session = who.session.map(|at| &catalog.sessions[at]);
        let (role, connection) = (session.map(|it| it.role), session.map(|it| it.connection));
        self.latest_sessions.extend(connection.zip(who.session));
        let layer = catalog.stacks.chain(stack).layer;
        (
            StackCell { activity, stack, statement: who.statement, role },
            SessionCell { activity, layer, connection },
        )
    }

    pub fn add(&mut self, catalog: &mut Catalog, activity: Activity, who: Who, sample: &Sample) {
        let stack = catalog.stacks.position(activity.source, sample.stack);
        let (mut cell, session) = self.cells(catalog, activity, who, stack);
        if self.stacks.len() >= MOST_CELLS && !self.stacks.contains_key(&cell) {
            cell.stack = catalog.stacks.shortened(stack);
        }
        let amount = Amount { weight: sample.weight as f64, count: sample.count };
        *self.stacks.entry(cell).or_default() += amount;
        *self.sessions.entry(session).or_default() += amount;
    }

    /// Sleeping for want of work is never sampled, and would drown the rest.
    pub fn add_blocked(&mut self, catalog: &mut Catalog, activity: Activity, who: Who, nanos: i64) {
        let is_idle = |row| catalog.names.row_name(row).kind == RowKind::Idle;
        if activity.work == WorkKind::Idle
            || activity.work != WorkKind::Db && activity.wait.is_some_and(is_idle)
        {
            return;
        }
        let stack = catalog.stacks.not_sampled();
        let (cell, session) = self.cells(catalog, activity, who, stack);
        self.blocked.entry(cell).or_default().weight += nanos as f64;
        self.blocked_sessions.entry(session).or_default().weight += nanos as f64;
    }

    /// Makes each wait event's sleeps sum to its exact total, where there is one. Gives whether there was any.
    pub fn scale_sleeps(&mut self) -> bool {
        let (sampled, exact) = (by_activity(&self.stacks), by_activity(&self.blocked));
        let factor =
            |activity| exact.get(&activity).zip(sampled.get(&activity)).map_or(1.0, |(all, seen)| all / seen);
        self.stacks.iter_mut().for_each(|(cell, amount)| amount.weight *= factor(cell.activity));
        self.sessions.iter_mut().for_each(|(cell, amount)| amount.weight *= factor(cell.activity));
        self.stacks.extend(self.blocked.drain(..).filter(|(cell, _)| !sampled.contains_key(&cell.activity)));
        self.sessions.extend(
            self.blocked_sessions.drain(..).filter(|(cell, _)| !sampled.contains_key(&cell.activity)),
        );
        !exact.is_empty()
    }
}
