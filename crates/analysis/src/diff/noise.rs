//! Confidence intervals of any figure of two sides, by the jackknife and Student's t with a pooled variance.

use serde::Serialize;

use super::runs::{Kind, Run};
use super::tally::{Tally, known};
use crate::IndexMap;
use crate::estimate::{Estimate, critical_t};

/// More runs than this are left out several at a time.
const MOST_GROUPS: usize = 20;
/// Where there is one run a side, runs are taken to vary by at least this share, however steady each one is.
const LEAST_RUN_NOISE: f64 = 0.02;
/// A piece that moved by less than this share of the whole is not worth a mark.
const LEAST_MARKED: f64 = 0.01;
const ROUNDING: f64 = 1e-9;

/// What the noise was measured between.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize)]
#[serde(rename_all = "lowercase")]
pub enum Method {
    Runs,
    /// No boot has runs of both sides, so the runs of one boot count as one.
    Boots,
    /// Batches of each side's only run.
    Intervals,
    /// Those within each side's only lab file.
    Repeats,
    None,
}

/// A figure of both sides, and how much larger B's is, as a share of A's.
#[derive(Clone, Copy, Debug, PartialEq, Serialize)]
pub struct Ratio {
    pub a: f64,
    pub b: f64,
    /// `None` where A's is zero.
    pub relative: Option<Estimate>,
    /// `None` without an interval.
    pub different: Option<bool>,
}

/// A part of the change. The pieces of one list sum to it.
#[derive(Clone, Debug, PartialEq, Serialize)]
pub struct Piece {
    pub name: String,
    pub class: Option<String>,
    pub a: Option<f64>,
    pub b: Option<f64>,
    pub change: Estimate,
    pub different: Option<bool>,
    /// It is what the other pieces leave over.
    pub remainder: bool,
}

pub(super) struct Sample {
    pub whole: Tally,
    /// The whole without each group of units in turn.
    others: Vec<Tally>,
    pub units: usize,
}

impl Sample {
    fn new(runs: &[&Run], units: &[Tally]) -> Self {
        let groups = units.len().min(MOST_GROUPS);
        let edge = |group: usize| group * units.len() / groups;
        let sums: Vec<_> =
            (0..groups).map(|group| Tally::sum(&units[edge(group)..edge(group + 1)])).collect();
        let without = |group: usize| Tally::sum(sums[..group].iter().chain(&sums[group + 1..]));
        Self {
            whole: Tally::sum(runs.iter().map(|run| &run.whole)),
            others: (0..groups).filter(|_| groups > 1).map(without).collect(),
            units: units.len(),
        }
    }

    fn freedom(&self) -> usize {
        self.others.len().saturating_sub(1)
    }

    /// The variance of one unit, times the degrees of freedom.
    fn squares(&self, figure: impl Fn(&Tally) -> f64) -> f64 {
        let values: Vec<_> = self.others.iter().map(figure).collect();
        let groups = values.len().max(1) as f64;
        let mean = values.iter().sum::<f64>() / groups;
        let of_whole =
            values.iter().map(|value| (value - mean).powi(2)).sum::<f64>() * (groups - 1.0) / groups;
        of_whole * (self.units * self.freedom()) as f64
    }
}

pub(super) struct Pair {
    pub a: Sample,
    pub b: Sample,
    pub method: Method,
}

/// Intervals for a number of figures that are looked at together.
#[derive(Clone, Copy)]
pub(super) struct Family<'a> {
    pub pair: &'a Pair,
    critical: f64,
}

impl Pair {
    pub fn new(a: &[&Run], b: &[&Run], may_use_batches: bool) -> Self {
        let by_boot = |runs: &[&Run]| {
            let mut boots = IndexMap::<String, Vec<Tally>>::default();
            for run in runs {
                boots.entry(run.origin.boot()?.to_owned()).or_default().push(run.whole.clone());
            }
            Some(boots)
        };
        let boots = by_boot(a).zip(by_boot(b)).filter(|(of_a, of_b)| {
            (3..a.len() + b.len()).contains(&(of_a.len() + of_b.len()))
                && of_a.keys().all(|it| !of_b.contains_key(it))
        });
        let (method, units) = match (boots, a, b) {
            (Some((a, b)), ..) => {
                (Method::Boots, [a, b].map(|boots| boots.values().map(Tally::sum).collect()))
            }
            (None, [a], [b]) if may_use_batches && a.batches.len() > 1 && b.batches.len() > 1 => {
                let method = if matches!(a.kind, Kind::Lab(_)) { Method::Repeats } else { Method::Intervals };
                (method, [a.batches.clone(), b.batches.clone()])
            }
            _ => {
                let method = if a.len() + b.len() > 2 { Method::Runs } else { Method::None };
                (method, [a, b].map(|runs| runs.iter().map(|run| run.whole.clone()).collect::<Vec<_>>()))
            }
        };
        Self { a: Sample::new(a, &units[0]), b: Sample::new(b, &units[1]), method }
    }

    pub fn family(&self, figures: usize) -> Family<'_> {
        Family { pair: self, critical: critical_t(self.a.freedom() + self.b.freedom(), figures) }
    }
}

impl Family<'_> {
    /// `size` is the sum of the squares of what the figure is a difference of.
    fn estimate(self, figure: impl Fn(&Tally, &Tally) -> f64, size: f64) -> Estimate {
        let Pair { a, b, method } = self.pair;
        let value = figure(&a.whole, &b.whole) + 0.0;
        let squares = a.squares(|a| figure(a, &b.whole)) + b.squares(|b| figure(&a.whole, b));
        // What only a side's one run has shows no noise, which is not to have none.
        if squares == 0.0 && value != 0.0 && a.freedom().min(b.freedom()) == 0 {
            return Estimate { value, low: None, high: None };
        }
        let of_unit = squares / (a.freedom() + b.freedom()) as f64;
        let variance = match method {
            // A server drifts, so a longer run's mean is no steadier from run to run than its batches are.
            Method::Intervals | Method::Repeats => 2.0 * of_unit + LEAST_RUN_NOISE.powi(2) * size,
            _ => of_unit * (1.0 / a.units as f64 + 1.0 / b.units as f64),
        };
        let margin = self.critical * variance.sqrt();
        Estimate { value, low: known(value - margin), high: known(value + margin) }
    }

    pub fn ratio(self, figure: impl Fn(&Tally) -> f64) -> Option<Ratio> {
        self.ratio_of_both(|a, b| [figure(a), figure(b)])
    }

    /// Its interval is that of the logarithm, so that twice and half are equally far from no change.
    pub fn ratio_of_both(self, figures: impl Fn(&Tally, &Tally) -> [f64; 2]) -> Option<Ratio> {
        let [a, b] = figures(&self.pair.a.whole, &self.pair.b.whole);
        let (a, b) = (known(a)?, known(b)?);
        let logarithm = |a: &Tally, b: &Tally| {
            let [a, b] = figures(a, b);
            (b / a).ln()
        };
        let relative = known(b / a - 1.0).map(|value| {
            let Estimate { low, high, .. } = self.estimate(logarithm, 2.0).map(f64::exp_m1);
            Estimate { value, low, high }
        });
        let different = relative.and_then(|it| Some(it.excludes(0.0)? && it.value.abs() > ROUNDING));
        Some(Ratio { a, b, relative, different })
    }

    /// `whole` is the figure that it is a part of.
    pub fn piece(self, name: &str, whole: &Ratio, figure: impl Fn(&Tally) -> f64) -> Piece {
        let [a, b] = [&self.pair.a, &self.pair.b].map(|side| figure(&side.whole));
        let change = self.estimate(|a, b| figure(b) - figure(a), a * a + b * b);
        Piece { a: known(a), b: known(b), ..piece_of(name, whole, change) }
    }

    /// A piece that belongs to neither side alone.
    pub fn effect(self, name: &str, whole: &Ratio, figure: impl Fn(&Tally, &Tally) -> f64) -> Piece {
        piece_of(name, whole, self.estimate(figure, whole.a.powi(2) + whole.b.powi(2)))
    }
}

fn piece_of(name: &str, whole: &Ratio, change: Estimate) -> Piece {
    let is_large = change.value.abs() > LEAST_MARKED * whole.a.max(whole.b);
    let different = change.excludes(0.0).map(|is_sure| is_sure && is_large);
    Piece { name: name.to_owned(), class: None, a: None, b: None, change, different, remainder: false }
}
