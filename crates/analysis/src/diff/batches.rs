//! Cutting a run into batches of consecutive slots, whose differences stand for its noise.

use std::collections::BTreeMap;

use super::slots::{Counts, Slot};

const MOST_BATCHES: usize = 5;
const LEAST_BATCHES: usize = 3;
/// With fewer in a batch, its time per execution says more about where it was cut than about the server.
const LEAST_EXECUTIONS: f64 = 3.0;
/// A larger gap between a batch's time and its calls' lengths is a stall, which is real noise.
const MOST_CORRECTION: f64 = 1.5;

/// There are none if the run is too short. A trace's seconds mean nothing without its executions.
pub(super) fn of(slots: &[Slot], whole: &Slot, are_traces: bool) -> Vec<Slot> {
    let is_counted = whole.all.executions > Some(0.0);
    let is_busy = |slot: &Slot| slot.all.nanos > 0 && (!is_counted || slot.all.executions > Some(0.0));
    let busy: Vec<_> = (0..slots.len()).filter(|&at| is_busy(&slots[at])).collect();
    let cut = |count: usize| {
        let edge = |batch: usize| match batch {
            0 => 0,
            _ => busy.get(batch * busy.len() / count).copied().unwrap_or(slots.len()),
        };
        (0..count).map(|batch| Slot::sum(&slots[edge(batch)..edge(batch + 1)])).collect::<Vec<_>>()
    };
    let has_enough = |batches: &Vec<Slot>| match is_counted {
        true => batches.iter().all(|batch| batch.all.executions >= Some(LEAST_EXECUTIONS)),
        false => !are_traces,
    };
    let counts = (LEAST_BATCHES..=MOST_BATCHES.min(busy.len())).rev();
    let mut batches = counts.map(cut).find(has_enough).unwrap_or_default();
    for &fingerprint in whole.calls.keys() {
        share_cut_calls(&mut batches, fingerprint);
    }
    batches
}

/// A call's time lies where it was spent, and its count where it ended, which looks like noise where a cut runs
/// through it. So each batch gets the executions that its time stands for, at the mean length of its own calls.
fn share_cut_calls(batches: &mut [Slot], fingerprint: u64) {
    let counts = |batch: &Slot| batch.calls.get(&fingerprint).copied().unwrap_or_default();
    let implied =
        |it: Counts| (it.ended.1 > 0).then(|| it.nanos as f64 * it.ended.0 as f64 / it.ended.1 as f64);
    let both = |batch: &Slot| {
        implied(counts(batch)).zip(counts(batch).executions).filter(|it| it.0 > 0.0 && it.1 > 0.0)
    };
    let all = batches.iter().filter_map(both).fold((0.0, 0.0), |sum, it| (sum.0 + it.0, sum.1 + it.1));
    for batch in batches {
        let Some((implied, counted)) = both(batch) else { continue };
        let growth = (implied / all.0 * all.1 / counted).clamp(1.0 / MOST_CORRECTION, MOST_CORRECTION) - 1.0;
        let grow = |sums: &mut Counts, by: Counts| {
            sums.executions = sums.executions.map(|it| it + growth * by.executions.unwrap_or(0.0));
            sums.blocks = sums.blocks.map(|it| it + growth * by.blocks.unwrap_or(0.0));
        };
        let grow_own = |list: &mut BTreeMap<u64, Counts>| {
            list.entry(fingerprint).and_modify(|own| {
                let before = *own;
                grow(own, before)
            });
        };
        let call = counts(batch);
        grow(&mut batch.all, call);
        grow_own(&mut batch.calls);
        grow_own(&mut batch.statements);
    }
}
