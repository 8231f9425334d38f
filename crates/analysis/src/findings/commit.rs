//! `commit`: making the log durable, and all that waited for that.

use waitscope_model::Step;

use super::{
    Draft, Facts, Gravity, Rule,
    group::{Group, time},
    slice::Slice,
    stall,
};
use crate::units::plural;
use crate::{RowKind, party_name};

pub(super) const RULE: Rule = Rule {
    claim: |slice, facts| {
        let is_statement = |at: usize| {
            facts.report.statements[at].text.get(..6).is_some_and(|it| it.eq_ignore_ascii_case("commit"))
        };
        let waits = slice.is_blocked() && slice.kinds().any(|kind| kind == RowKind::Commit);
        (waits || commits_each_row(facts) && slice.statement.is_some_and(is_statement)).then(String::new)
    },
    describe,
};

fn commits_each_row(facts: &Facts) -> bool {
    const MANY: u64 = 20;
    let (commits, rows) = facts.details.commits;
    commits >= MANY && (commits / 2..=commits.saturating_mul(2)).contains(&rows)
}

/// The process that speaks for a synchronous standby.
fn sender(slice: &Slice) -> Option<String> {
    slice.steps.iter().find_map(|step| match step {
        Step::Process(party) if !party.is_session && party.client.is_some() => Some(party_name(party)),
        Step::Network => Some("its sender".to_owned()),
        _ => None,
    })
}

fn describe(group: &Group, facts: &Facts) -> Draft {
    let amount = group.amount(facts);
    let place = group.largest(Slice::place);
    let (throttled, remote) =
        (group.time_where(|it| it.throttle().is_some()), group.time_where(|it| sender(it).is_some()));
    let mut draft = Draft {
        kind: "commit",
        gravity: Gravity::Abnormal,
        text: format!("Waiting for commits to become durable took {amount}."),
        culprit: place.map(|place| facts.name(place)),
        evidence: Vec::new(),
        next: "Put the log on a device with quicker flushes, or commit less often by batching rows."
            .to_owned(),
    };
    let device = draft.culprit.clone().unwrap_or_default();
    if commits_each_row(facts) {
        let (commits, rows) = facts.details.commits;
        draft.text = format!(
            "A commit per row cost {amount}: {} for {} changed.",
            plural(commits as usize, "commit"),
            plural(rows as usize, "row")
        );
        draft.next = "Commit once for each batch of rows, or at the end of the work.".to_owned();
    } else if remote.0 * 2 > group.time().0 {
        let sender = group.largest(sender).unwrap_or_default();
        draft.text =
            format!("Commits waited {amount} for a synchronous standby to answer, through {sender}.");
        draft.culprit = Some(sender);
        draft.next = "Check the round trip to the standby, and how quickly the standby flushes its own log."
            .to_owned();
    } else if let Some(limit) = group.largest(Slice::throttle).filter(|_| throttled.0 * 2 > group.time().0) {
        draft.text =
            format!("Commits cost {amount} because the log's writes to {device} were {}.", facts.name(limit));
        draft.next = "Raise or remove the cgroup's limit. This is throttling, and not the device.".to_owned();
    } else if let Some((place, each)) = place.and_then(|place| Some((place, facts.latency(place, false)?))) {
        let stall = stall::of(group, place, each, facts);
        if stall.is_some() {
            draft.next = stall::NEXT.to_owned();
        } else if !facts.is_slow(place, false) {
            draft.gravity = Gravity::Ordinary;
        }
        let slowness = stall.unwrap_or_else(|| format!("where a write or flush takes {}", time(each)));
        draft.text = format!("Commits cost {amount} waiting for the log on {device}, {slowness}.");
    } else {
        draft.gravity = Gravity::Ordinary;
    }
    let waits = group
        .waits(facts)
        .filter(|_| place.is_none() && !commits_each_row(facts))
        .map(|waits| format!("There were {waits}."));
    let evidence = [waits, group.rows(), group.symptoms(), group.steps("By stage", facts, Slice::stage)];
    Draft { evidence: evidence.into_iter().flatten().collect(), ..draft }
}
