//! Dividing exact on-CPU time among the waits and nested statements that samples found it in.
//!
//! A read from the page cache is a wait that never leaves the CPU. One session gets too few samples
//! in a second to tell its share, so samples are pooled by statement and remembered for a while.

use rustc_hash::FxHashMap;
use waitscope_model::{Accuracy, Nanos, SessionId, State, StatementId, Work};

use super::{
    division::{Share, Spot},
    ledger::{Owner, Time},
};

/// A second with fewer samples than this is topped up with older ones.
const ENOUGH: f64 = 30.0;
/// Seconds without a sample after which a pool is dropped.
const PATIENCE: u32 = 30;

#[derive(Clone, Copy, PartialEq, Eq, Hash)]
enum Pool {
    Statement(StatementId),
    Process(SessionId),
}

#[derive(Default)]
struct Samples {
    weights: Vec<(Spot, f64)>,
    seconds_unfed: u32,
}

impl Samples {
    fn add(&mut self, spot: Spot, count: f64) {
        match self.weights.iter_mut().find(|(known, _)| *known == spot) {
            Some((_, weight)) => *weight += count,
            None => self.weights.push((spot, count)),
        }
    }

    fn sum(&self) -> f64 {
        self.weights.iter().map(|(_, weight)| weight).sum()
    }
}

#[derive(Default)]
pub struct CpuSplits {
    pools: FxHashMap<Pool, Samples>,
    /// Time comes with its wait already, and samples tell only nested statements and causes.
    pub waits_are_exact: bool,
}

fn pool(owner: Owner) -> Option<Pool> {
    match owner.work {
        Work::Call => owner.statement.map(Pool::Statement),
        Work::Background => Some(Pool::Process(owner.session)),
        Work::Idle | Work::IdleInTransaction => None,
    }
}

impl CpuSplits {
    pub fn new(waits_are_exact: bool) -> Self {
        Self { waits_are_exact, ..Self::default() }
    }

    /// Takes a second's tallies, each with the spots of those of its samples that were marked.
    pub fn add_second<'a>(&mut self, tallies: impl Iterator<Item = (Owner, &'a [Time], &'a [Spot])>) {
        const NEGLIGIBLE: f64 = 0.05;
        let mut new = FxHashMap::<Pool, Samples>::default();
        for (owner, times, marks) in tallies {
            let Some(pool) = pool(owner) else { continue };
            let marks = marks
                .iter()
                .map(|&mark| Spot { label: mark.label.filter(|_| !self.waits_are_exact), ..mark });
            let has_samples =
                |time: &&Time| time.count > 0 && (time.label.is_none() || !self.waits_are_exact);
            for time in times.iter().filter(|time| time.state == Some(State::OnCpu)).filter(has_samples) {
                let marked = marks.clone().filter(|mark| mark.label == time.label).count() as u64;
                let plain = Spot { label: time.label, ..Spot::default() };
                new.entry(pool).or_default().add(plain, time.count.saturating_sub(marked) as f64);
            }
            marks.for_each(|mark| new.entry(pool).or_default().add(mark, 1.0));
        }
        self.pools.retain(|_, samples| {
            samples.seconds_unfed += 1;
            samples.seconds_unfed < PATIENCE
        });
        for (pool, mut samples) in new {
            let old = self.pools.remove(&pool).unwrap_or_default();
            let kept = ((ENOUGH - samples.sum()) / old.sum()).clamp(0.0, 1.0);
            old.weights.iter().for_each(|&(spot, weight)| samples.add(spot, weight * kept));
            samples.weights.retain(|&(_, weight)| weight > NEGLIGIBLE);
            self.pools.insert(pool, samples);
        }
    }

    /// Adds shares that sum to `nanos`.
    pub fn divide(&self, owner: Owner, nanos: Nanos, out: &mut Vec<Share>) {
        let samples = pool(owner).and_then(|pool| self.pools.get(&pool));
        let is_divided =
            |samples: &&Samples| samples.weights.iter().any(|(spot, _)| *spot != Spot::default());
        let Some(samples) = samples.filter(is_divided) else {
            return out.push(Share { nanos, ..Share::default() });
        };
        let (mut rest, mut weight_left) = (nanos, samples.sum());
        for (index, &(spot, weight)) in samples.weights.iter().enumerate() {
            let is_last = index + 1 == samples.weights.len();
            let nanos =
                if is_last { rest } else { ((rest as f64 * weight / weight_left) as Nanos).min(rest) };
            out.push(Share { spot, accuracy: Accuracy::Sampled, nanos, count: 0 });
            (rest, weight_left) = (rest - nanos, weight_left - weight);
        }
    }

    /// The entities that later shares may name.
    pub fn spots(&self) -> impl Iterator<Item = Spot> {
        self.pools.values().flat_map(|samples| samples.weights.iter().map(|&(spot, _)| spot))
    }
}
