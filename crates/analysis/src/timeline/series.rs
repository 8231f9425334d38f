//! One owner's sums by bucket, and which owners are worth keeping.

use std::cmp::Reverse;
use std::mem::discriminant;

use rustc_hash::FxHashMap;
use waitscope_model::{Metric, Work};

use super::Owner;
use crate::profile::{Cell, CellKey};

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, PartialOrd, Ord)]
pub(crate) enum Measure {
    Time(Work, CellKey),
    Counter(Metric),
}

/// Buckets are numbered from the epoch.
pub(super) type Bucket = i64;

#[derive(Default)]
pub(super) struct Sums {
    pub cells: FxHashMap<(Bucket, Measure), Cell>,
    /// The first and last bucket that were dropped.
    pub gap: Option<(Bucket, Bucket)>,
}

impl Sums {
    pub fn coarsen(&mut self, factor: Bucket) {
        for ((bucket, measure), cell) in std::mem::take(&mut self.cells) {
            self.cells.entry((bucket.div_euclid(factor), measure)).or_default().add(cell);
        }
        self.gap = self.gap.map(|(first, last)| (first.div_euclid(factor), last.div_euclid(factor)));
    }

    fn drop_cells(&mut self) {
        for (bucket, _) in std::mem::take(&mut self.cells).into_keys() {
            let (first, last) = self.gap.unwrap_or((bucket, bucket));
            self.gap = Some((first.min(bucket), last.max(bucket)));
        }
    }

    /// Its active time in all, and in its busiest bucket.
    fn weight(&self) -> (i128, i128) {
        let mut by_bucket = FxHashMap::<Bucket, i128>::default();
        for (&(bucket, measure), cell) in &self.cells {
            if matches!(measure, Measure::Time(work, _) if work != Work::Idle) {
                *by_bucket.entry(bucket).or_default() += cell.amount;
            }
        }
        (by_bucket.values().sum(), by_bucket.into_values().max().unwrap_or(0))
    }
}

/// Limits for each kind of owner.
#[derive(Clone, Copy)]
pub(super) struct Budget {
    pub owners: usize,
    pub cells: usize,
}

/// Drops the cells of the least important owners. A short spike is what people select, so an owner
/// ranks by its busiest bucket or by its total, whichever places it higher.
pub(super) fn prune(all: &mut FxHashMap<Owner, Sums>, budget: Budget) {
    let mut ranked: Vec<_> = (all.iter())
        .filter(|(owner, sums)| **owner != Owner::Instance && !sums.cells.is_empty())
        .map(|(&owner, sums)| (owner, sums.weight(), usize::MAX))
        .collect();
    for by_peak in [false, true] {
        ranked.sort_unstable_by_key(|&(owner, (total, peak), _)| {
            (Reverse(if by_peak { peak } else { total }), owner)
        });
        let mut next_ranks = FxHashMap::default();
        for (owner, _, rank) in &mut ranked {
            let next = next_ranks.entry(discriminant(owner)).or_insert(0);
            *next += 1;
            *rank = (*rank).min(*next);
        }
    }
    ranked.sort_unstable_by_key(|&(owner, _, rank)| (rank, owner));

    let mut remaining = FxHashMap::default();
    for (owner, ..) in ranked {
        let left = remaining.entry(discriminant(&owner)).or_insert(budget);
        let Some(sums) = all.get_mut(&owner) else { continue };
        match (left.owners.checked_sub(1), left.cells.checked_sub(sums.cells.len())) {
            (Some(owners), Some(cells)) => *left = Budget { owners, cells },
            _ => sums.drop_cells(),
        }
    }
}
