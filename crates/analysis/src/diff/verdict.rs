//! Whether the sides differ, and whether that fails the check.

use serde::Serialize;

use super::comparison::{Basis, Comparison};
use super::factors::{MIX, NEW, VANISHED};
use super::summary::in_one_unit;
use super::{Case, Ratio};

/// Of the time per execution. A shift in the work that is smaller explains nothing.
const LEAST_SHIFT: f64 = 0.02;

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize)]
#[serde(rename_all = "kebab-case")]
pub enum Verdict {
    Slower,
    Faster,
    /// Some of a lab's cases are slower, and some faster.
    Mixed,
    /// These two are of the load, where executions are not counted.
    Busier,
    Quieter,
    /// The time per execution differs because other statements ran, or the same in other numbers.
    OtherWork,
    NoMeasurableDifference,
    /// There is no interval.
    Untested,
}

impl Verdict {
    pub(super) fn of(comparison: &Comparison) -> Self {
        let (time, same) = (comparison.time, comparison.same_statements.filter(|_| has_shifted(comparison)));
        let deciding = same.filter(|it| it.different.is_some()).unwrap_or(time);
        match (deciding.different, deciding.b > deciding.a, comparison.basis) {
            (None, ..) => Self::Untested,
            (Some(true), true, Basis::Second) => Self::Busier,
            (Some(true), false, Basis::Second) => Self::Quieter,
            (Some(true), true, _) => Self::Slower,
            (Some(true), false, _) => Self::Faster,
            (Some(false), ..) if time.different == Some(true) => Self::OtherWork,
            (Some(false), ..) => Self::NoMeasurableDifference,
        }
    }

    pub(super) fn of_cases(cases: &[Case]) -> Self {
        let any = |verdict| cases.iter().any(|case| case.verdict == verdict);
        match (any(Self::Slower), any(Self::Faster)) {
            (true, true) => Self::Mixed,
            (true, false) => Self::Slower,
            (false, true) => Self::Faster,
            _ if any(Self::NoMeasurableDifference) => Self::NoMeasurableDifference,
            _ => Self::Untested,
        }
    }

    pub fn is_different(self) -> bool {
        !matches!(self, Self::NoMeasurableDifference | Self::Untested)
    }
}

/// Whether the sides did other work, to an extent that bears on the change.
pub(super) fn has_shifted(comparison: &Comparison) -> bool {
    let shifts = comparison.factors.iter().filter(|it| [MIX, NEW, VANISHED].contains(&&it.name[..]));
    let shift = shifts.map(|factor| factor.change.value).sum::<f64>().abs();
    shift > LEAST_SHIFT * comparison.time.a && shift > comparison.change().abs() / 4.0
}

/// The outcome of `--fail-over`.
#[derive(Clone, Debug, PartialEq, Serialize)]
pub struct Check {
    pub limit: f64,
    pub failed: bool,
    /// It passed, but the noise could hide growth over the limit.
    pub inconclusive: bool,
    pub text: String,
}

impl Check {
    /// It fails on growth over the limit, unless the interval allows for no growth at all.
    pub(super) fn of(limit: f64, comparisons: &[(Option<&str>, &Comparison)]) -> Self {
        let growth = |ratio: Ratio| if ratio.b > ratio.a { ratio.b / ratio.a - 1.0 } else { 0.0 };
        let fails = |ratio: Ratio| growth(ratio) > limit + 1e-9 && ratio.different != Some(false);
        let most = |ratio: Ratio| ratio.relative.map_or(growth(ratio), |it| it.high.unwrap_or(it.value));
        let checked = |comparison: &Comparison| comparison.same_mix.unwrap_or(comparison.time);
        let rank = |ratio: Ratio| (fails(ratio), if fails(ratio) { growth(ratio) } else { most(ratio) });
        let worst = comparisons
            .iter()
            .copied()
            .reduce(|x, y| if rank(checked(y.1)) > rank(checked(x.1)) { y } else { x });
        let (case, comparison) = worst.expect("there is a comparison");
        let ratio = checked(comparison);
        let (failed, inconclusive) = (fails(ratio), !fails(ratio) && most(ratio) > limit + 1e-9);
        let subject = format!(
            "{}{}{}",
            comparison.measure,
            if comparison.same_mix.is_some() { " at the same mix of statements" } else { "" },
            case.map_or(String::new(), |name| format!(" in \"{name}\""))
        );
        let found = match ratio.relative.map(in_one_unit) {
            Some((change, Some(ends))) => format!("changed by {change} (95% interval {ends})"),
            Some((change, None)) => format!("changed by {change} (no interval)"),
            None => format!("was zero in A, and {} in B", if failed { "is not" } else { "is" }),
        };
        let shown = (limit * 1e8).round() / 1e6;
        let text = match (failed, inconclusive) {
            (true, _) => format!("Failed: {subject} {found}, which is over the limit of {shown}%."),
            (false, false) => format!("Passed: {subject} {found}, within the limit of {shown}%."),
            (false, true) => format!(
                "Passed, but inconclusive: {subject} {found}, so the noise could hide growth over {shown}%. \
                 More runs would narrow that."
            ),
        };
        Self { limit, failed, inconclusive, text }
    }
}
