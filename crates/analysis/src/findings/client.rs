//! `row-by-row` and `client`: time between the calls of a traced session, which its user waited for too.

use waitscope_model::Phase;

use super::{
    Draft, Facts, Gravity, Rule,
    group::{Group, time},
    habits::Habit,
};
use crate::Seconds;
use crate::units::{count, plural, share};

pub(super) const ROW_BY_ROW: Rule = Rule {
    claim: |slice, _| (slice.habit == Some(Habit::RowByRow)).then(|| format!("{:?}", slice.statement)),
    describe: row_by_row,
};

pub(super) const THINKING: Rule =
    Rule { claim: |slice, _| slice.is_between_calls().then(String::new), describe: thinking };

fn share_of_span(group: &Group, facts: &Facts) -> f64 {
    facts.report.span_s.and_then(|span| group.time().share_of(span)).unwrap_or(0.0)
}

fn amount(group: &Group, facts: &Facts) -> String {
    format!("{} ({} of the traced time)", time(group.time()), share(share_of_span(group, facts)))
}

fn row_by_row(group: &Group, facts: &Facts) -> Draft {
    let at = group.0[0].statement.unwrap_or(0);
    let fetches = facts.details_of(at).map(|details| details.phase(Phase::Fetch)).unwrap_or_default();
    let between = group.time_where(|slice| slice.is_between_calls());
    let evidence = [
        Some(format!(
            "It took {} fetches for {}.",
            count(fetches.count as f64),
            plural(fetches.rows as usize, "row")
        )),
        (between.0 > 0).then(|| format!("Between them, the client and the network took {}.", time(between))),
    ];
    Draft {
        kind: "row-by-row",
        gravity: Gravity::Abnormal,
        text: format!(
            "Fetching row by row, {} at a time, cost {}: {}.",
            count((fetches.rows as f64 / fetches.count as f64).round().max(1.0)),
            amount(group, facts),
            facts.statement(at)
        ),
        culprit: Some(format!("statement {}", facts.report.statements[at].id)),
        evidence: evidence.into_iter().flatten().collect(),
        next: "Fetch a hundred rows or more at once: the driver's fetch or array size, or BULK COLLECT in PL/SQL.".to_owned(),
    }
}

fn thinking(group: &Group, facts: &Facts) -> Draft {
    let [trips, pauses] =
        [Habit::RoundTrip, Habit::Pause].map(|habit| group.time_where(|slice| slice.habit == Some(habit)));
    let of_trips = |(at, _): &(usize, Seconds)| facts.details_of(*at).map(|details| details.round_trips.0);
    let trip_count: u64 = group
        .by(|slice| slice.statement.filter(|_| slice.habit == Some(Habit::RoundTrip)))
        .iter()
        .filter_map(of_trips)
        .sum();
    let each = trips.0.checked_div(trip_count.into()).map(Seconds);
    let longest = facts
        .report
        .waits
        .iter()
        .filter(|wait| facts.report.idle.iter().any(|row| row.name == wait.name))
        .filter_map(|wait| wait.max_s)
        .max();
    let evidence = [
        each.map(|each| {
            format!(
                "Short waits took {}: {} of {}.",
                time(trips),
                plural(trip_count as usize, "round trip"),
                time(each)
            )
        }),
        longest
            .filter(|_| pauses > trips)
            .map(|longest| format!("The longest pause took {}.", time(longest))),
        Some(format!("All calls together took {}.", time(facts.report.db_time_s))),
    ];
    let amount = amount(group, facts);
    let (text, next) = if trips > pauses {
        (
            format!(
                "Round trips to the client took {amount}, which is the network's time and the client's own."
            ),
            "Make fewer calls, with larger fetches and batches, or bring the client nearer to the database.",
        )
    } else {
        (
            format!(
                "Think time swamps the rest: {amount} passed between calls, with the database waiting for its client."
            ),
            "If a user waited for this, look in the application. If the session was just idle, narrow the report with --from and --to.",
        )
    };
    Draft {
        kind: "client",
        gravity: if share_of_span(group, facts) >= 0.5 { Gravity::Abnormal } else { Gravity::Harmless },
        text,
        culprit: None,
        evidence: evidence.into_iter().flatten().collect(),
        next: next.to_owned(),
    }
}
