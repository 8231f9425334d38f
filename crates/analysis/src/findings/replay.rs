//! `replay`: a standby that applies its log as fast as it can, and so may fall behind.

use waitscope_model::Step;

use super::{
    Draft, Facts, Gravity,
    group::{Group, time},
    slice::Slice,
};
use crate::statements::statement_id;
use crate::units::share;
use crate::{RowKind, Seconds};

const SATURATED: f64 = 0.8;

pub(super) fn saturated(facts: &Facts) -> Option<(Draft, Seconds)> {
    let rests = |slice: &Slice| {
        slice.is_blocked() && matches!(slice.row.kind, RowKind::Idle | RowKind::Sleep | RowKind::Lock)
    };
    let busy = Group(facts.replay.iter().filter(|slice| !rests(slice)).collect());
    let of_all = busy.time().share_of(facts.report.duration_s).filter(|&share| share >= SATURATED)?;
    let place = busy
        .largest(Slice::place)
        .filter(|_| busy.time_where(|it| it.place().is_some()).0 * 2 > busy.time().0);
    let culprit = place.map(|place| facts.name(place));
    let mostly = match &culprit {
        Some(place) => format!("waiting for {place}"),
        None => format!("in {}", busy.largest(|slice| Some(&slice.row.name))?),
    };
    let draft = Draft {
        kind: "replay",
        gravity: Gravity::Always,
        text: format!(
            "The standby's replay had no time to spare for {} ({} of the time), mostly {mostly}, so it may be falling behind.",
            time(busy.time()),
            share(of_all)
        ),
        culprit,
        evidence: [busy.rows(), busy.steps("Files", facts, Slice::file)].into_iter().flatten().collect(),
        next: "Watch the replay lag. Replay is one process: give it quicker storage or more cache, or write less log.".to_owned(),
    };
    Some((draft, busy.time()))
}

/// Whether the group is only the work of a reader that a finding blames for holding replay up for
/// much of that time. Its own time must not outrank what it does to the standby.
pub(super) fn explains_away(group: &Group, facts: &Facts) -> bool {
    let Some(&(at, own)) =
        group.by(|slice| slice.statement).first().filter(|_| group.db_time() == group.time())
    else {
        return false;
    };
    let is_reader = |step: &Step| matches!(step, Step::Statement(it) if statement_id(it.fingerprint) == facts.report.statements[at].id);
    let held_up: i128 = facts
        .slices
        .iter()
        .filter(|it| it.is_replay && it.step(is_reader).is_some())
        .map(|it| it.nanos)
        .sum();
    own.0 * 10 >= group.time().0 * 9 && held_up * 4 >= own.0
}
