//! A function's calls, summed.

use std::sync::Arc;

use serde::Serialize;
use waitscope_model::{CallEnding, FunctionName, Nanos};

pub(super) fn seconds(nanos: Nanos) -> f64 {
    nanos as f64 / 1e9
}

/// Some time, and the probes' part of it.
#[derive(Clone, Copy, Debug, Default)]
pub(super) struct Spent {
    pub all: Nanos,
    pub probes: Nanos,
}

impl Spent {
    pub fn add(&mut self, more: Self) {
        (self.all, self.probes) = (self.all + more.all, self.probes + more.probes);
    }
}

#[derive(Default)]
pub(super) struct Tally {
    calls: u64,
    timed: u64,
    lengths: Nanos,
    longest: Nanos,
    own: Nanos,
    total: Spent,
    /// By how they ended.
    endings: [u64; 5],
}

/// Times are those of the `timed` calls, and null without any.
#[derive(Clone, Debug, Serialize)]
pub struct FunctionSums {
    #[serde(flatten, serialize_with = "super::call::function")]
    pub function: Arc<FunctionName>,
    pub calls: u64,
    pub timed: u64,
    /// A call within a call of the same function is not added again.
    pub total_s: Option<f64>,
    /// An estimate of how much of the total is the probes' own.
    pub probes_s: Option<f64>,
    /// Without the timed calls beneath.
    pub self_s: Option<f64>,
    pub mean_s: Option<f64>,
    pub longest_s: Option<f64>,
    pub left_without_return: u64,
    pub ended_by_tail_call: u64,
    pub still_running: u64,
    pub end_not_seen: u64,
}

impl Tally {
    pub fn count(&mut self, ending: CallEnding) {
        self.calls += 1;
        self.endings[ending as usize] += 1;
    }

    /// `beneath` is the time of timed calls inside it, and `repeated` that of those of the same function.
    pub fn time(&mut self, spent: Spent, beneath: Nanos, repeated: Spent) {
        self.timed += 1;
        self.lengths += spent.all;
        self.longest = self.longest.max(spent.all);
        self.own += spent.all.saturating_sub(beneath);
        let (all, probes) =
            (spent.all.saturating_sub(repeated.all), spent.probes.saturating_sub(repeated.probes));
        self.total.add(Spent { all, probes: probes.min(all) });
    }

    pub fn finish(self, function: Arc<FunctionName>) -> FunctionSums {
        let known = |nanos| (self.timed > 0).then(|| seconds(nanos));
        FunctionSums {
            function,
            calls: self.calls,
            timed: self.timed,
            total_s: known(self.total.all),
            probes_s: known(self.total.probes),
            self_s: known(self.own),
            mean_s: known(self.lengths).map(|sum| sum / self.timed as f64),
            longest_s: known(self.longest),
            left_without_return: self.endings[CallEnding::LeftWithoutReturn as usize],
            ended_by_tail_call: self.endings[CallEnding::TailCall as usize],
            still_running: self.endings[CallEnding::StillRunning as usize],
            end_not_seen: self.endings[CallEnding::NotSeen as usize],
        }
    }
}
