//! Dividing exact on-CPU time among the waits that samples found it in.
//!
//! A read from the page cache is a wait that never leaves the CPU. One session gets too few samples
//! in a second to tell its share, so samples are pooled by statement and remembered for a while.

use rustc_hash::FxHashMap;
use waitscope_model::{Accuracy, LabelId, Nanos, SessionId, State, StatementId, Work};

use super::ledger::{Owner, Time};

/// The weight that older samples keep against a new second's.
const MEMORY: f64 = 50.0;
/// Seconds without a sample after which a pool is dropped.
const PATIENCE: u32 = 30;

#[derive(Clone, Copy, PartialEq, Eq, Hash)]
enum Pool {
    Statement(StatementId),
    Process(SessionId),
}

#[derive(Default)]
struct Samples {
    all: f64,
    in_waits: Vec<(LabelId, f64)>,
    seconds_unfed: u32,
}

#[derive(Default)]
pub struct CpuSplits(FxHashMap<Pool, Samples>);

fn pool(owner: Owner) -> Option<Pool> {
    match owner.work {
        Work::Call => owner.statement.map(Pool::Statement),
        Work::Background => Some(Pool::Process(owner.session)),
        Work::Idle | Work::IdleInTransaction => None,
    }
}

impl CpuSplits {
    pub fn add_samples(&mut self, owner: Owner, times: &[Time]) {
        let Some(pool) = pool(owner) else { return };
        for time in times.iter().filter(|time| time.state == Some(State::OnCpu) && time.count > 0) {
            let samples = self.0.entry(pool).or_default();
            samples.all += time.count as f64;
            samples.seconds_unfed = 0;
            let Some(label) = time.label else { continue };
            match samples.in_waits.iter_mut().find(|(known, _)| *known == label) {
                Some((_, weight)) => *weight += time.count as f64,
                None => samples.in_waits.push((label, time.count as f64)),
            }
        }
    }

    /// Gives shares that sum to `nanos`.
    pub fn divide(
        &self,
        owner: Owner,
        nanos: Nanos,
        mut share: impl FnMut(Option<LabelId>, Accuracy, Nanos),
    ) {
        let samples = pool(owner).and_then(|pool| self.0.get(&pool));
        let Some(samples) = samples.filter(|samples| !samples.in_waits.is_empty()) else {
            return share(None, Accuracy::Exact, nanos);
        };
        let mut rest = nanos;
        for &(label, weight) in &samples.in_waits {
            let part = ((nanos as f64 * weight / samples.all) as Nanos).min(rest);
            share(Some(label), Accuracy::Sampled, part);
            rest -= part;
        }
        share(None, Accuracy::Sampled, rest);
    }

    pub fn age(&mut self) {
        const NEGLIGIBLE: f64 = 0.05;
        self.0.retain(|_, samples| {
            let kept = (MEMORY / samples.all).min(1.0);
            samples.all *= kept;
            samples.in_waits.retain_mut(|(_, weight)| {
                *weight *= kept;
                *weight > NEGLIGIBLE
            });
            samples.seconds_unfed += 1;
            samples.seconds_unfed < PATIENCE
        });
    }
}
