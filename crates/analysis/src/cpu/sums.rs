//! The running sums of samples, and scaling those of sleeps to exact totals.

use std::ops::AddAssign;

use rustc_hash::FxHashMap;
use waitscope_model::{LayerPath, Sample};

use super::{StackTable, WorkKind};
use crate::IndexMap;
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
    /// Exact nanoseconds.
    blocked: IndexMap<Activity, i128>,
}

impl SampleSums {
    pub fn add(&mut self, catalog: &mut Catalog, activity: Activity, who: Who, sample: &Sample) {
        let session = who.session.map(|at| &catalog.sessions[at]);
        let (role, connection) = (session.map(|it| it.role), session.map(|it| it.connection));
        self.latest_sessions.extend(connection.zip(who.session));
        let stack = catalog.stacks.position(activity.source, sample.stack);
        let mut cell = StackCell { activity, stack, statement: who.statement, role };
        if self.stacks.len() >= MOST_CELLS && !self.stacks.contains_key(&cell) {
            cell.stack = catalog.stacks.shortened(stack);
        }
        let amount = Amount { weight: sample.weight as f64, count: sample.count };
        *self.stacks.entry(cell).or_default() += amount;
        let layer = catalog.stacks.chain(stack).layer;
        *self.sessions.entry(SessionCell { activity, layer, connection }).or_default() += amount;
    }

    pub fn add_blocked(&mut self, activity: Activity, nanos: i64) {
        *self.blocked.entry(activity).or_default() += i128::from(nanos);
    }

    /// Makes each wait event's sleeps sum to its exact total, where there is one. Gives whether there was any.
    pub fn scale_sleeps(&mut self, table: &mut StackTable) -> bool {
        let mut sampled = FxHashMap::<Activity, f64>::default();
        for (cell, amount) in &self.stacks {
            *sampled.entry(cell.activity).or_default() += amount.weight;
        }
        self.blocked.retain(|_, nanos| *nanos > 0);
        let scale = |activity: &Activity, amount: &mut Amount| {
            if let Some(&exact) = self.blocked.get(activity).filter(|_| amount.weight > 0.0) {
                amount.weight *= exact as f64 / sampled[activity];
            }
        };
        self.stacks.iter_mut().for_each(|(cell, amount)| scale(&cell.activity, amount));
        self.sessions.iter_mut().for_each(|(cell, amount)| scale(&cell.activity, amount));
        for (&activity, &exact) in &self.blocked {
            if sampled.get(&activity).is_none_or(|&weight| weight == 0.0) {
                let (stack, amount) = (table.not_sampled(), Amount { weight: exact as f64, count: Some(0) });
                self.stacks.insert(StackCell { activity, stack, statement: None, role: None }, amount);
                self.sessions.insert(SessionCell { activity, layer: None, connection: None }, amount);
            }
        }
        !self.blocked.is_empty()
    }
}
