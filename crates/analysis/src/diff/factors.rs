//! The change by what grew: executions, blocks per execution, or time per block.

use serde::Serialize;

use super::comparison::Splitter;
use super::noise::Piece;
use super::statements::{Matcher, Presence};
use super::tally::{Tally, Work, known};

pub(super) const MIX: &str = "Mix of statements";
pub(super) const NEW: &str = "New statements";
pub(super) const VANISHED: &str = "Vanished statements";

/// A statement's change by its cause. The causes sum to it exactly.
#[derive(Clone, Copy, Debug, Default, PartialEq, Serialize)]
pub struct Split {
    /// It is a larger or smaller share of all executions.
    pub executions: f64,
    pub blocks_per_execution: Option<f64>,
    pub time_per_block: Option<f64>,
    /// In place of those two, where blocks are unknown or there are none.
    pub time_per_execution: Option<f64>,
}

impl Split {
    /// `divisors` are those of the basis.
    pub(super) fn of(a: Work, b: Work, divisors: [f64; 2]) -> Option<Self> {
        let rates = [a.executions / divisors[0], b.executions / divisors[1]];
        let middle = |figure: fn(Work) -> f64| (figure(a) + figure(b)) / 2.0;
        let growth = |figure: fn(Work) -> f64| (figure(b) - figure(a)) * (rates[0] + rates[1]) / 2.0;
        let has_blocks = a.blocks > 0.0 && b.blocks > 0.0 && a.seconds > 0.0 && b.seconds > 0.0;
        // By logarithms, two factors that pull far apart stay near the size of their product's change.
        let weight = logarithmic_mean(a.per_execution(), b.per_execution()) * (rates[0] + rates[1]) / 2.0;
        let factor = |figure: fn(Work) -> f64| has_blocks.then(|| weight * (figure(b) / figure(a)).ln());
        is_shared(a, b).then(|| Self {
            executions: (rates[1] - rates[0]) * middle(Work::per_execution),
            blocks_per_execution: factor(Work::blocks_per_execution),
            time_per_block: factor(Work::per_block),
            time_per_execution: (!has_blocks).then(|| growth(Work::per_execution)),
        })
    }

    /// The cause with the largest part in the change's direction.
    pub fn largest(&self) -> &'static str {
        let causes = [
            ("executions", Some(self.executions)),
            ("blocks per execution", self.blocks_per_execution),
            ("time per block", self.time_per_block),
            ("time per execution", self.time_per_execution),
        ];
        let sign = causes.iter().filter_map(|it| it.1).sum::<f64>().signum();
        let known = causes.into_iter().filter_map(|(name, part)| Some((name, part? * sign)));
        known.max_by(|x, y| x.1.total_cmp(&y.1)).map_or("", |it| it.0)
    }
}

fn logarithmic_mean(a: f64, b: f64) -> f64 {
    if a == b { a } else { (b - a) / ((b - a) / a).ln_1p() }
}

fn is_shared(a: Work, b: Work) -> bool {
    a.executions > 0.0 && b.executions > 0.0
}

impl Matcher<'_> {
    /// Each outermost statement's sums on both sides.
    fn calls(&self, a: &Tally, b: &Tally) -> Vec<(Presence, Work, Work)> {
        let ids = a.calls.keys().chain(b.calls.keys().filter(|id| !a.calls.contains_key(id)));
        let call = |id: &u64| {
            let [a, b] = [a, b].map(|tally| tally.calls.get(id).copied().unwrap_or_default());
            (self.presence(*id, a, b), a, b)
        };
        ids.map(call).filter(|call| call.0 != Presence::Unlisted).collect()
    }

    /// Those that both sides executed, and their sums.
    pub fn shared(&self, a: &Tally, b: &Tally) -> (Vec<[Work; 2]>, [Work; 2]) {
        let calls = self.calls(a, b).into_iter().filter(|&(_, a, b)| is_shared(a, b));
        let (list, mut sums) = (calls.map(|(_, a, b)| [a, b]).collect::<Vec<_>>(), [Work::default(); 2]);
        list.iter().for_each(|call| (0..2).for_each(|side| sums[side] += call[side]));
        (list, sums)
    }

    /// Each side's time for one execution of the shared statements, mixed midway between the sides' mixes.
    pub fn in_one_mix(&self, a: &Tally, b: &Tally, with_the_rest: bool) -> [f64; 2] {
        let (list, sums) = self.shared(a, b);
        let weight = |[a, b]: &[Work; 2]| {
            (a.executions / sums[0].executions + b.executions / sums[1].executions) / 2.0
        };
        [(0, a), (1, b)].map(|(side, tally)| {
            let rest = (tally.all.seconds - sums[side].seconds) / sums[side].executions;
            let shared: f64 = list.iter().map(|call| weight(call) * call[side].per_execution()).sum();
            if with_the_rest { shared + rest } else { shared }
        })
    }

    pub fn factors(&self) -> Vec<Piece> {
        let rest =
            if self.lists_some() { "Unlisted statements and the rest" } else { "Outside counted executions" };
        let names = [
            MIX,
            "Blocks per execution",
            "Time per block",
            "Time per execution, no blocks",
            NEW,
            VANISHED,
            rest,
        ];
        let parts = |a: &Tally, b: &Tally| {
            let (mut parts, divisors) = ([0.0; 7], [a.all.executions, b.all.executions]);
            for (presence, of_a, of_b) in self.calls(a, b) {
                let split = Split::of(of_a, of_b, divisors).unwrap_or_default();
                parts[0] += split.executions;
                parts[1] += split.blocks_per_execution.unwrap_or(0.0);
                parts[2] += split.time_per_block.unwrap_or(0.0);
                parts[3] += split.time_per_execution.unwrap_or(0.0);
                parts[4] += if presence == Presence::New { of_b.seconds / divisors[1] } else { 0.0 };
                parts[5] -= if presence == Presence::Vanished { of_a.seconds / divisors[0] } else { 0.0 };
            }
            parts[6] = b.all.per_execution() - a.all.per_execution() - parts.iter().sum::<f64>();
            parts
        };
        let Splitter { pair, time, .. } = self.split;
        let whole = parts(&pair.a.whole, &pair.b.whole);
        let family = pair.family(whole.iter().filter(|part| part.abs() > 1e-9 * time.a).count());
        let factor = |(at, name): (usize, &str)| Piece {
            remainder: name == rest,
            ..family.effect(name, time, |a, b| parts(a, b)[at])
        };
        let mut factors: Vec<_> = names.into_iter().enumerate().map(factor).collect();
        factors.retain(|factor| known(factor.change.value).is_some() && self.split.is_anything(factor));
        factors.sort_by(|x, y| y.change.value.abs().total_cmp(&x.change.value.abs()));
        factors
    }
}
