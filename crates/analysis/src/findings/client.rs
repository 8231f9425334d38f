//! `row-by-row`, `network` and `client`: time between the calls of a traced session, which its user waited for too.

use waitscope_model::Phase;

use super::{
    Draft, Facts, Gravity, Rule,
    group::{Group, time},
    habits::{Habit, TripSplit},
    round_trips::FEWER_CALLS,
};
use crate::Seconds;
use crate::units::{count, plural, share, three_digits};

pub(super) const ROW_BY_ROW: Rule = Rule {
    claim: |slice, _| (slice.habit == Some(Habit::RowByRow)).then(|| format!("{:?}", slice.statement)),
    describe: row_by_row,
};

pub(super) const NETWORK: Rule =
    Rule { claim: |slice, _| (slice.habit == Some(Habit::Network)).then(String::new), describe: network };

pub(super) const THINKING: Rule =
    Rule { claim: |slice, _| slice.is_between_calls().then(String::new), describe: thinking };

fn share_of_span(group: &Group, facts: &Facts) -> f64 {
    facts.report.span_s.and_then(|span| group.time().share_of(span)).unwrap_or(0.0)
}

fn amount(group: &Group, facts: &Facts) -> String {
    format!("{} ({} of the traced time)", time(group.time()), share(share_of_span(group, facts)))
}

fn networks_part(split: TripSplit) -> Option<String> {
    (split.network_share > 0.0)
        .then(|| format!("About {} of that is the network's.", share(split.network_share)))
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
        networks_part(facts.trip_split).filter(|_| between.0 > 0),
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

fn trip_count(group: &Group, habit: Habit, facts: &Facts) -> u64 {
    let of_trips = |(at, _): &(usize, Seconds)| facts.details_of(*at).map(|details| details.round_trips.0);
    group.by(|slice| slice.statement.filter(|_| slice.habit == Some(habit))).iter().filter_map(of_trips).sum()
}

fn network(group: &Group, facts: &Facts) -> Draft {
    let client = facts.report.clients.iter().max_by_key(|it| it.exchanges.network_s).map(|it| &it.exchanges);
    let floor = client.and_then(|it| it.round_trip_s).unwrap_or_default();
    let per_transaction =
        client.filter(|it| it.transactions > Some(1)).and_then(|it| it.round_trips_per_transaction);
    let evidence = [
        Some(
            "That length is the floor of the waits for the client, and includes the least that it does."
                .to_owned(),
        ),
        per_transaction.map(|trips| format!("There were {} for each commit.", three_digits(trips))),
        Some(format!("All calls together took {}.", time(facts.report.db_time_s))),
    ];
    Draft {
        kind: "network",
        gravity: if share_of_span(group, facts) >= 0.15 { Gravity::Abnormal } else { Gravity::Harmless },
        text: format!(
            "The network took about {}, in {} of {}.",
            amount(group, facts),
            plural(trip_count(group, Habit::Network, facts) as usize, "round trip"),
            time(floor)
        ),
        culprit: None,
        evidence: evidence.into_iter().flatten().collect(),
        next: FEWER_CALLS.to_owned(),
    }
}

fn thinking(group: &Group, facts: &Facts) -> Draft {
    let [trips, pauses] =
        [Habit::RoundTrip, Habit::Pause].map(|habit| group.time_where(|slice| slice.habit == Some(habit)));
    let trip_count = trip_count(group, Habit::RoundTrip, facts);
    let TripSplit { network_share, is_split } = facts.trip_split;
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
                "Short waits took {}{}: {} of {}.",
                time(trips),
                if is_split { " beyond the network's share" } else { "" },
                plural(trip_count as usize, "round trip"),
                time(each)
            )
        }),
        networks_part(facts.trip_split).filter(|_| each.is_some() && !is_split),
        longest
            .filter(|_| pauses > trips)
            .map(|longest| format!("The longest pause took {}.", time(longest))),
        Some(format!("All calls together took {}.", time(facts.report.db_time_s))),
    ];
    let amount = amount(group, facts);
    let (text, next) = if trips > pauses && is_split {
        (
            format!("The client itself took about {amount}, between a reply and its next call."),
            "Look at what the application does between its calls. A faster database would change little.",
        )
    } else if trips > pauses {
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
        kind: if trips > pauses && !is_split && network_share > 0.5 { "network" } else { "client" },
        gravity: if share_of_span(group, facts) >= 0.5 || trips > facts.report.db_time_s {
            Gravity::Abnormal
        } else {
            Gravity::Harmless
        },
        text,
        culprit: None,
        evidence: evidence.into_iter().flatten().collect(),
        next: next.to_owned(),
    }
}
