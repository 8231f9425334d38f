//! The sentences that a report opens with.
//!
//! DB time is cut into slices, each of one statement, row and cause. The first rule that claims a slice
//! gets it, so root causes come before their symptoms, and no second is in two findings.

mod client;
mod commit;
mod cpu;
mod cpu_queue;
mod disk;
mod facts;
mod group;
mod habits;
mod hosts;
mod layers;
mod lock;
mod memory;
mod other;
mod outliers;
mod parse;
mod replay;
mod round_trips;
mod sleep;
mod slice;
mod stall;

use std::cmp::Reverse;

pub(crate) use facts::Facts;
use group::Group;
use serde::Serialize;
use slice::Slice;
use waitscope_model::SECOND;

use crate::{IndexMap, Seconds};

const MOST_FINDINGS: usize = 5;

#[derive(Clone, Debug, PartialEq, Serialize)]
pub struct Finding {
    pub kind: &'static str,
    pub seconds: Seconds,
    pub text: String,
    /// The process, device, program, cgroup or statement that the text blames.
    pub culprit: Option<String>,
    pub evidence: Vec<String>,
    /// Those that lost the most time to it.
    pub statements: Vec<Hurt>,
    /// Of DB time.
    pub most_saved_s: Seconds,
    pub next: String,
}

#[derive(Clone, Debug, PartialEq, Serialize)]
pub struct Hurt {
    pub id: String,
    pub text: String,
    pub seconds: Seconds,
}

/// How much of a thing it takes to be worth saying.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
enum Gravity {
    /// The machine has plenty more to give.
    Harmless,
    /// Any busy server does this.
    Ordinary,
    /// A healthy server does not.
    Abnormal,
    /// It is still going on, is no DB time at all, or has been weighed by its own rule.
    Always,
}

struct Draft {
    kind: &'static str,
    gravity: Gravity,
    text: String,
    culprit: Option<String>,
    evidence: Vec<String>,
    next: String,
}

struct Rule {
    /// Slices with the same key make one finding.
    claim: fn(&Slice, &Facts) -> Option<String>,
    describe: fn(&Group, &Facts) -> Draft,
}

const RULES: [Rule; 20] = [
    client::ROW_BY_ROW,
    client::NETWORK,
    client::THINKING,
    parse::RULE,
    layers::ENCRYPTION,
    layers::PARSE,
    outliers::RULE,
    memory::RULE,
    cpu_queue::QUOTA,
    cpu_queue::STEAL,
    commit::RULE,
    disk::THROTTLED,
    disk::SLOW,
    cpu_queue::QUEUE,
    lock::DEADLOCK,
    lock::RULE,
    disk::ORDINARY,
    cpu::RULE,
    sleep::RULE,
    other::RULE,
];

fn groups<'a>(slices: &'a [Slice<'a>], facts: &Facts) -> IndexMap<(usize, String), Group<'a>> {
    let mut groups = IndexMap::<_, Group>::default();
    for slice in slices {
        if let Some(key) =
            RULES.iter().enumerate().find_map(|(at, rule)| Some((at, (rule.claim)(slice, facts)?)))
        {
            groups.entry(key).or_default().0.push(slice);
        }
    }
    groups
}

fn matters(gravity: Gravity, time: Seconds, facts: &Facts) -> bool {
    let share = time.share_of(facts.awake());
    let sessions = time.share_of(facts.report.duration_s).unwrap_or(f64::INFINITY);
    let lasts = |seconds: f64| time.0 as f64 >= seconds * SECOND as f64;
    if facts.report.span_s.is_some() && gravity != Gravity::Always {
        // A trace is made because someone waited, however few sessions it has.
        let least = if gravity == Gravity::Ordinary { 0.15 } else { 0.05 };
        let is_felt = lasts(0.1)
            || lasts(0.01)
                && facts.report.span_s.and_then(|span| time.share_of(span))
                    >= Some(if gravity == Gravity::Ordinary { 0.05 } else { 0.001 });
        return gravity != Gravity::Harmless && is_felt && share.is_none_or(|share| share >= least);
    }
    match gravity {
        Gravity::Harmless => false,
        Gravity::Ordinary => share >= Some(0.15) && sessions >= 0.5,
        Gravity::Abnormal => share >= Some(0.05) && (sessions >= 0.1 && lasts(0.25) || lasts(30.0)),
        Gravity::Always => true,
    }
}

pub(crate) fn list(facts: &Facts) -> Vec<Finding> {
    let separate = facts.separate_statements.as_ref().map(|slices| groups(slices, facts));
    let mut found = Vec::new();
    for (key, group) in groups(&facts.slices, facts) {
        let mut draft = (RULES[key.0].describe)(&group, facts);
        let hurt = separate.as_ref().map_or(Some(&group), |groups| groups.get(&key));
        if matters(draft.gravity, group.time(), facts) && !replay::explains_away(&group, facts) {
            if let Some(place) = hosts::place_of(&group, facts) {
                draft.text = format!("{place}: {}", draft.text);
            }
            found.push(finding(
                draft,
                group.time(),
                group.db_time(),
                hurt.map(|it| it.hurt(facts)).unwrap_or_default(),
            ));
        }
    }
    let beside_db_time =
        replay::saturated(facts).into_iter().chain(round_trips::drafts(facts)).chain(hosts::drafts(facts));
    found.extend(beside_db_time.map(|(draft, time)| finding(draft, time, Seconds(0), Vec::new())));
    found.sort_by_key(|(gravity, it)| Reverse((*gravity == Gravity::Always, it.seconds)));
    let mut findings: Vec<_> = found.into_iter().take(MOST_FINDINGS).map(|(_, finding)| finding).collect();
    findings.sort_by_key(|finding| Reverse(finding.seconds));
    findings
}

fn finding(
    draft: Draft,
    seconds: Seconds,
    most_saved_s: Seconds,
    statements: Vec<Hurt>,
) -> (Gravity, Finding) {
    let Draft { kind, gravity, text, culprit, evidence, next } = draft;
    (gravity, Finding { kind, seconds, text, culprit, evidence, statements, most_saved_s, next })
}
