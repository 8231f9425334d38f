//! Decides whether the next waits of the two files are one wait.
//!
//! A probe fires just after Oracle reads its clock, and the process may lose the CPU in between. So the two
//! measures of one wait always overlap, however far apart their ends are, and those of two waits only if they nest.

use std::collections::VecDeque;

use waitscope_model::WaitParameters;

use super::{MICROSECOND, Time, waits::Wait};

/// How many waits of each file `next_step` needs, where there are as many left.
pub const LOOKAHEAD: usize = 8;
/// For an offset that is not exact.
const SLACK: Time = 200 * MICROSECOND;
/// A trace's times are whole microseconds.
const ROUNDING: Time = 2 * MICROSECOND;

pub enum Step {
    Pair,
    OnlyTraced,
    OnlyCaptured,
}

/// Whether all are equal that both have.
pub fn parameters_agree(traced: WaitParameters, captured: WaitParameters) -> bool {
    // A trace may print a value of 32 bits with a sign.
    let is_same = |(traced, captured): (u64, u64)| {
        traced == captured || u32::try_from(captured).is_ok_and(|it| traced == it as i32 as u64)
    };
    traced.values.zip(captured.values).is_none_or(|(left, right)| left.into_iter().zip(right).all(is_same))
        && traced.object.zip(captured.object).is_none_or(|(traced, captured)| traced == captured)
}

/// How well two waits fit as one.
#[derive(Clone, Copy)]
struct Fit {
    /// In name, and in parameters.
    is_alike: (bool, bool),
    overlap: Time,
}

fn fit(traced: &Wait, captured: &Wait) -> Option<Fit> {
    let (overlap, has_same_name) = (traced.during.overlap(captured.during), traced.name == captured.name);
    // Or else a wait would be taken for the one that it is nested in.
    let least = if has_same_name { 0 } else { traced.during.length().max(captured.during.length()) / 2 };
    (overlap + SLACK >= least).then(|| Fit {
        is_alike: (has_same_name, parameters_agree(traced.parameters, captured.parameters)),
        overlap,
    })
}

impl Fit {
    fn beats(self, other: Option<Self>) -> bool {
        other.is_none_or(|other| (self.is_alike, self.overlap - ROUNDING) > (other.is_alike, other.overlap))
    }
}

/// Both are in the order of their ends, on one clock. `None` if both are empty.
pub fn next_step(traced: &VecDeque<Wait>, captured: &VecDeque<Wait>) -> Option<Step> {
    let fit_of = |left: usize, right: usize| fit(traced.get(left)?, captured.get(right)?);
    let Some(own) = fit_of(0, 0) else {
        return match (traced.front(), captured.front()) {
            (Some(left), Some(right)) if right.during.end < left.during.end => Some(Step::OnlyCaptured),
            (Some(_), _) => Some(Step::OnlyTraced),
            (None, right) => right.map(|_| Step::OnlyCaptured),
        };
    };
    // A later wait takes the partner of the first, if it fits better than the first does, and than it fits its own.
    let rivals = (1..LOOKAHEAD).flat_map(|at| [(at, 0, Step::OnlyTraced), (0, at, Step::OnlyCaptured)]);
    let wins = |&(left, right, _): &(usize, usize, Step)| {
        fit_of(left, right)
            .is_some_and(|it| it.beats(Some(own)) && it.beats(fit_of(left + right, left + right)))
    };
    Some(rivals.into_iter().find(wins).map_or(Step::Pair, |(.., step)| step))
}
