//! `latch`, `network`, `client`, `unaccounted` and `wait`: large rows that no other rule explains.

use super::{
    Draft, Facts, Gravity, Rule,
    group::{Group, time},
    slice::Slice,
};
use crate::{RowKind, Seconds, party_name};

pub(super) const RULE: Rule = Rule {
    claim: |slice, _| {
        (slice.is_blocked() && slice.row.kind != RowKind::Idle)
            .then(|| format!("{} {}", slice.row.class, slice.row.name))
    },
    describe,
};

fn per_block(group: &Group, facts: &Facts) -> String {
    let each = group.largest(|slice| slice.statement).and_then(|at| facts.report.statements[at].per_block_s);
    each.map(|each| format!(", at {} per block", time(each))).unwrap_or_default()
}

fn describe(group: &Group, facts: &Facts) -> Draft {
    let (row, amount, mostly_in) = (group.0[0].row, group.amount(facts), group.mostly_in(facts));
    let (name, has_parts) = (&row.name, group.0[0].state.is_some());
    let is_for_client = row.kind == RowKind::Network && row.class == "Client";
    let stalled: Seconds = facts.report.clients.iter().filter_map(|it| it.exchanges.stalled_s).sum();
    let look_up = "Look this event up in the server's reference, and find the statements that wait for it.";
    let (kind, text, next) = match row.kind {
        RowKind::Latch => (
            "latch",
            format!("Sessions waited {amount} for the server's internal lock {name}{mostly_in}."),
            if has_parts {
                "Look at what its holders were doing, under this row of the profile."
            } else {
                look_up
            },
        ),
        RowKind::Network if is_for_client && stalled.0 * 2 > group.time().0 => (
            "client",
            format!(
                "Calls waited {amount} for clients to take their replies, with a full window for {}{mostly_in}.",
                time(stalled)
            ),
            "Have the client read its results as they come. If it does, its receive buffer is too small for the distance.",
        ),
        RowKind::Network => (
            "network",
            format!("Calls waited {amount} for the client or the network, in {name}{mostly_in}."),
            "Check how much these statements send or receive, and whether the client keeps up.",
        ),
        RowKind::Unaccounted if facts.lacks_cpu => (
            "unaccounted",
            format!(
                "CPU was not reported, so {amount} is unaccounted{mostly_in}{}.",
                per_block(group, facts)
            ),
            "Compare the time per block with a run that was quick. A cached block takes microseconds; much more means work on each, such as decryption or decompression.",
        ),
        RowKind::Unaccounted if facts.report.span_s.is_some() && facts.report.waits.is_empty() => (
            "unaccounted",
            format!("The trace has no waits, so {amount} is unaccounted{mostly_in}."),
            "Trace again with waits: level 8, or waits=>true.",
        ),
        RowKind::Unaccounted => (
            "unaccounted",
            format!("The source cannot explain {amount}{mostly_in}."),
            "Without scheduler data, this is often time queued for a CPU, or I/O that the server does not time.",
        ),
        _ => (
            "wait",
            format!("Sessions spent {amount} in \"{name}\"{mostly_in}."),
            if has_parts { "Look at the parts of this row of the profile." } else { look_up },
        ),
    };
    let holder = |slice: &Slice| slice.head().map(|(party, _)| party_name(party));
    let evidence =
        [group.waits(facts).map(|waits| format!("There were {waits}.")), group.listing("Waited for", holder)];
    let evidence = evidence.into_iter().flatten().collect();
    let swamps = is_for_client && group.time().0 * 2 > facts.report.db_time_s.0;
    Draft {
        kind,
        gravity: if swamps { Gravity::Abnormal } else { Gravity::Ordinary },
        text,
        culprit: None,
        evidence,
        next: next.to_owned(),
    }
}
