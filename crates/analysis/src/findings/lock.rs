//! `lock`: waits for locks, blamed on the head of their chain.

use waitscope_model::{Party, SECOND, Step};

use super::{
    Draft, Facts, Gravity, Rule,
    facts::head_id,
    group::{Group, quoted, time},
    slice::Slice,
};
use crate::units::plural;
use crate::{Blocked, BlockingTree, party_name};

pub(super) const RULE: Rule = Rule {
    claim: |slice, facts| {
        let holder = || match (slice.head(), culprit(slice, facts)) {
            (None, _) => "unknown".to_owned(),
            (_, culprit) => culprit.map(|it| format!("{:?}", head_id(it))).unwrap_or_default(),
        };
        slice.is_lock_wait().then(holder)
    },
    describe,
};

pub(super) const DEADLOCK: Rule = Rule {
    claim: |slice, _| (slice.steps.last() == Some(&Step::Deadlock)).then(String::new),
    describe: deadlock,
};

fn deadlock(group: &Group, facts: &Facts) -> Draft {
    let last = group.by(|slice| slice.head().map(|(party, _)| party_name(party)));
    let names: Vec<_> = last.into_iter().map(|(name, _)| name).collect();
    let who = if names.len() == 2 { names.join(" and ") } else { "several sessions".to_owned() };
    Draft {
        kind: "lock",
        gravity: Gravity::Abnormal,
        text: format!("Sessions waited {} in a deadlock: {who} waited for each other.", group.amount(facts)),
        culprit: Some("deadlock".to_owned()),
        evidence: [group.listing("They were", act), group.rows()].into_iter().flatten().collect(),
        next: "Have these transactions take their locks in the same order. The server's log names the one that it cancelled.".to_owned(),
    }
}

/// Where many take turns at a lock, none of them is the culprit.
fn culprit<'a>(slice: &Slice<'a>, facts: &Facts) -> Option<&'a Party> {
    let (party, _) = slice.head().filter(|(party, _)| head_id(party) != (None, None))?;
    let stands_out = facts.heads.get(&head_id(party))? * 4 >= facts.heads.values().sum();
    (stands_out || tree_of(party, facts).is_some_and(is_hang)).then_some(party)
}

fn tree_of<'a>(party: &Party, facts: &Facts<'a>) -> Option<&'a BlockingTree> {
    let mut trees = facts.report.blocking.iter().filter(|tree| head_id(&tree.head.party) == head_id(party));
    // Another host may have the same pid, and its session must not be the one that is ended.
    let is_alike = |it: &Party| (&it.user, &it.application) == (&party.user, &party.application);
    trees.find(|tree| tree.host.is_none() || is_alike(&tree.head.party))
}

fn is_hang(tree: &BlockingTree) -> bool {
    tree.still_blocked && tree.longest_wait_s.0 >= SECOND.into()
}

/// What the head did meanwhile.
fn act(slice: &Slice) -> Option<String> {
    match slice.head()?.1.first()? {
        Step::Idle { in_transaction, after } => {
            let state = if *in_transaction { "idle in transaction" } else { "idle" };
            Some(
                after
                    .as_ref()
                    .map_or(state.to_owned(), |after| format!("{state} after {}", quoted(&after.text))),
            )
        }
        Step::Statement(statement) => Some(format!("running {}", quoted(&statement.text))),
        _ => None,
    }
}

fn oldest_statement(waiters: &[Blocked]) -> Option<crate::Seconds> {
    waiters.iter().flat_map(|it| [it.statement_age_s, oldest_statement(&it.waiters)]).max()?
}

fn describe_tree(tree: &BlockingTree) -> String {
    let when = if tree.still_blocked { "At the end" } else { "When it was seen at its worst" };
    let age = |what: &str, age: Option<_>| {
        age.map(|age| format!("; {what} was {} old", time(age))).unwrap_or_default()
    };
    format!(
        "{when}, it held up {}{}{}.",
        plural(tree.waiter_count as usize, "waiter"),
        age(
            "its transaction",
            tree.transaction_age_s.or(tree.head.party.prepared.as_ref().and(tree.state_age_s))
        ),
        age("the oldest waiting statement", oldest_statement(&tree.waiters)),
    )
}

/// A waiter that others queue behind, though they want something else.
fn describe_middle(tree: &BlockingTree) -> Option<String> {
    let has_others_behind = |it: &&Blocked| it.waiters.iter().any(|next| next.statement != it.statement);
    let middle = tree.waiters.iter().filter(has_others_behind).max_by_key(|it| it.waiters.len())?;
    let (behind, text) = (plural(middle.waiters.len(), "waiter"), quoted(&middle.statement.as_ref()?.text));
    Some(format!("{behind} stood behind {}, which waited in {text}.", middle.process.name))
}

/// A holder shows itself by waking the waiter, which may be all that is known of it.
fn describe_last_holder(group: &Group, facts: &Facts) -> Option<String> {
    let victim = group.largest(|slice| slice.statement);
    let same = facts.slices.iter().filter(|slice| slice.statement == victim && slice.is_lock_wait());
    let (party, nanos) =
        same.filter_map(|slice| Some((slice.head()?.0, slice.nanos))).max_by_key(|it| it.1)?;
    (nanos > 0)
        .then(|| format!("In the rest of that statement's waits, {} was in the way.", party_name(party)))
}

/// Earlier rules take the time in which the head was held up itself, which its waiters spent waiting all the same.
fn describe_whole(head: &Party, group: &Group, facts: &Facts) -> Option<String> {
    let whole = *facts.heads.get(&head_id(head))?;
    ((whole - group.time().0) * 50 > whole).then(|| {
        let whole = time(crate::Seconds(whole));
        format!("In all, the waits for it took {whole}: the rest is blamed on what held it up in turn.")
    })
}

/// Those who time out and try again are briefly in each other's way, behind the same head.
fn is_backwash(group: &Group, facts: &Facts) -> bool {
    let victim = group.largest(|slice| slice.statement);
    let same = facts
        .slices
        .iter()
        .filter(|slice| slice.statement == victim && slice.is_lock_wait() && culprit(slice, facts).is_some());
    group.time().0 * 8 < same.map(|slice| slice.nanos).sum()
}

fn describe(group: &Group, facts: &Facts) -> Draft {
    // What is left when the large heads have gone may still be nearly all one's.
    let heads =
        group.by(|slice| slice.head().map(|(party, _)| party).filter(|party| head_id(party) != (None, None)));
    let head = group
        .largest(|slice| culprit(slice, facts))
        .or(heads.first().filter(|(_, own)| own.0 * 5 >= group.time().0 * 4).map(|it| it.0));
    let tree = head.and_then(|head| tree_of(head, facts));
    let replay = group.time_where(|slice| slice.is_replay);
    let victims = match (replay.0 > 0, group.db_time().0 > 0) {
        (true, false) => format!("The standby's replay waited {}", time(replay)),
        (true, true) => {
            format!("The standby's replay waited {}, and sessions {},", time(replay), group.amount(facts))
        }
        (false, _) => format!("Sessions waited {}", group.amount(facts)),
    };
    let doing = group.largest(act);
    // A source without causes knows no holders at all.
    let is_unknown = group.largest(|slice| slice.head().map(|_| ())).is_none() && facts.report.cost.is_some();
    let mut text = match (head, &doing) {
        (Some(head), Some(doing)) => format!("{victims} for {}, which was {doing}", party_name(head)),
        (Some(head), None) => format!("{victims} for a lock held by {}", party_name(head)),
        (None, Some(doing)) => {
            format!("{victims} for locks that several held in turn, most of all while {doing}")
        }
        (None, None) if is_unknown => {
            format!("{victims} for locks whose holder was not seen{}", group.mostly_in(facts))
        }
        (None, None) => format!("{victims} for locks{}", group.mostly_in(facts)),
    };
    let still = tree.filter(|tree| tree.still_blocked);
    text += if still.is_some() { ", and the wait had not ended." } else { "." };

    let is_idle = doing.as_ref().is_some_and(|doing| doing.starts_with("idle"));
    let next = match still.and_then(|tree| Some((tree.command.as_ref()?, &tree.host))) {
        Some((command, host)) => {
            let place = host.as_ref().map(|host| format!(" on {host}")).unwrap_or_default();
            format!("If it still blocks and its work may be lost, end it{place}: {command}")
        }
        None if replay.0 > 0 => {
            "Shorten that query or run it elsewhere, or limit how long replay may be delayed.".to_owned()
        }
        None if is_unknown => {
            "Look for the holder in the server's own views while such a wait lasts.".to_owned()
        }
        None if is_idle => {
            "Find why the application pauses inside this transaction, and set a timeout for idle ones."
                .to_owned()
        }
        None if head.is_some() => {
            "Shorten that transaction, or give those that queue behind it a lock timeout.".to_owned()
        }
        None => {
            "Take these locks last in their transactions, or spread the changes over more rows.".to_owned()
        }
    };
    let stalls_replay = replay.share_of(facts.report.duration_s) >= Some(0.1) || replay.0 >= SECOND.into();
    let did_more = group.by(act).get(1).is_some_and(|(_, second)| second.0 * 10 >= group.time().0);
    let evidence = [
        head.and_then(|head| describe_whole(head, group, facts)),
        tree.map(describe_tree),
        describe_last_holder(group, facts).filter(|_| is_unknown),
        tree.and_then(describe_middle),
        head.and_then(|head| {
            Some(format!("It is user {}, from {}.", head.user.as_ref()?, head.client.as_ref()?))
        }),
        group.listing("Meanwhile it was", act).filter(|_| did_more && head.is_some()),
        group.rows(),
    ];
    Draft {
        kind: "lock",
        gravity: match head {
            _ if stalls_replay || tree.is_some_and(is_hang) => Gravity::Always,
            None if is_backwash(group, facts) => Gravity::Harmless,
            _ => Gravity::Abnormal,
        },
        text,
        culprit: head.map(party_name),
        evidence: evidence.into_iter().flatten().collect(),
        next,
    }
}
