//! `latch`, `network`, `unaccounted` and `wait`: large rows that no other rule explains.

use super::{Draft, Facts, Gravity, Rule, group::Group, slice::Slice};
use crate::{RowKind, party_name};

/// A delay that was asked for is no fault.
pub(super) const RULE: Rule = Rule {
    claim: |slice, _| {
        (slice.is_blocked() && slice.row.kind != RowKind::Sleep)
            .then(|| format!("{} {}", slice.row.class, slice.row.name))
    },
    describe,
};

fn describe(group: &Group, facts: &Facts) -> Draft {
    let (row, amount, mostly_in) = (group.0[0].row, group.amount(facts), group.mostly_in(facts));
    let name = &row.name;
    let (kind, text, next) = match row.kind {
        RowKind::Latch => (
            "latch",
            format!("Sessions waited {amount} for the server's internal lock {name}{mostly_in}."),
            "Look at what its holders were doing, under this row of the profile.",
        ),
        RowKind::Network => (
            "network",
            format!("Calls waited {amount} for the client or the network, in {name}{mostly_in}."),
            "Check how much these statements send or receive, and whether the client keeps up.",
        ),
        RowKind::Unaccounted => (
            "unaccounted",
            format!("The source cannot explain {amount}{mostly_in}."),
            "Read the warnings. Without scheduler data, this is often time queued for a CPU.",
        ),
        _ => (
            "wait",
            format!("Sessions spent {amount} in \"{name}\"{mostly_in}."),
            "Look at the parts of this row of the profile.",
        ),
    };
    let holder = |slice: &Slice| slice.head().map(|(party, _)| party_name(party));
    let evidence =
        [group.waits().map(|waits| format!("There were {waits}.")), group.listing("Waited for", holder)];
    let evidence = evidence.into_iter().flatten().collect();
    Draft { kind, gravity: Gravity::Ordinary, text, culprit: None, evidence, next: next.to_owned() }
}
