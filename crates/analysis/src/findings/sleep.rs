//! `sleep`: delays that were asked for. They are no fault, but a reader must be told when they are the answer.

use waitscope_model::SECOND;

use super::{
    Draft, Facts, Gravity, Rule,
    group::{Group, time},
};
use crate::RowKind;

/// Of DB time. A server has sessions that poll beside those that work, and a trace is of the one that was slow.
const LEAST_SHARE: f64 = 2.0 / 3.0;
const LEAST_SHARE_OF_A_TRACE: f64 = 0.15;
const LEAST_NANOS: i128 = SECOND as i128 / 10;

pub(super) const RULE: Rule = Rule {
    claim: |slice, _| (slice.is_blocked() && slice.row.kind == RowKind::Sleep).then(String::new),
    describe,
};

fn describe(group: &Group, facts: &Facts) -> Draft {
    let least = if facts.report.span_s.is_some() { LEAST_SHARE_OF_A_TRACE } else { LEAST_SHARE };
    let is_notable =
        group.time().0 >= LEAST_NANOS && group.time().share_of(facts.report.db_time_s) >= Some(least);
    let rest = Some(facts.awake()).filter(|it| it.0 > 0).map(time);
    let evidence = [
        group.waits(facts).map(|waits| format!("There were {waits}.")),
        group.rows(),
        rest.map(|rest| format!("Any other finding is judged against the remaining {rest} of DB time.")),
    ];
    Draft {
        kind: "sleep",
        gravity: if is_notable { Gravity::Always } else { Gravity::Harmless },
        text: format!(
            "Sessions slept for {} in delays that were asked for{}.",
            group.amount(facts),
            group.mostly_in(facts)
        ),
        culprit: None,
        evidence: evidence.into_iter().flatten().collect(),
        next: "A faster server would not shorten this. Find the code or the setting that asks for the \
               delay, such as a loop that polls or retries, and what it is waiting for."
            .to_owned(),
    }
}
