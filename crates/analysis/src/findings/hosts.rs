//! `host`: one of several hosts is out of line. And for any other finding, the host that it is on.

use super::{
    Draft, Facts, Gravity,
    group::{Group, time},
};
use crate::hosts::{Excess, HostReport, median};
use crate::units::{plural, seconds, share, three_digits};
use crate::{IndexSet, Row, Seconds};

/// More than these are left to the table of hosts.
const MOST_NAMED: usize = 2;

pub(super) fn drafts(facts: &Facts) -> Vec<(Draft, Seconds)> {
    let hosts = &facts.report.hosts;
    let mut odd: Vec<_> = hosts.iter().filter_map(|host| Some((host, host.excess?))).collect();
    odd.sort_by_key(|(_, excess)| std::cmp::Reverse(excess.seconds));
    odd.into_iter()
        .take(MOST_NAMED)
        .map(|(host, excess)| (draft(host, excess, hosts), excess.seconds))
        .collect()
}

fn draft(host: &HostReport, excess: Excess, hosts: &[HostReport]) -> Draft {
    let others: Vec<_> = hosts.iter().filter(|it| it.host != host.host).collect();
    let elsewhere = match others[..] {
        [only] => format!("on {}", only.host),
        _ => format!("as the median of {}", plural(others.len(), "other host")),
    };
    let (name, Excess { own, usual, .. }) = (&host.host, excess);
    let is_cut_short = host.unfinished.saturating_mul(10) >= host.executions.unwrap_or(u64::MAX);
    let how = match (excess.is_per_execution, is_cut_short) {
        (true, true) => format!(
            "an execution takes at least {} of DB time there, with {} unfinished, against {}",
            seconds(own),
            host.unfinished,
            seconds(usual)
        ),
        (true, _) => {
            format!("an execution takes {} of DB time there, against {}", seconds(own), seconds(usual))
        }
        _ => format!("it has {} average active sessions, against {}", three_digits(own), three_digits(usual)),
    };
    // A row's part of the figure that is out of line.
    let part = |host: &HostReport, row: &Row| {
        let whole = if excess.is_per_execution { host.per_execution_s } else { host.average_active_sessions };
        let same = host.profile.iter().find(|it| (&it.name, &it.class) == (&row.name, &row.class));
        Some(whole? * same.and_then(|it| it.seconds.share_of(host.db_time_s)).unwrap_or(0.0))
    };
    let beyond = |row: &Row| {
        let usual = median(others.iter().filter_map(|it| part(it, row)).collect());
        part(host, row).unwrap_or(0.0) - usual.unwrap_or(0.0)
    };
    let largest = host.profile.iter().max_by(|a, b| beyond(a).total_cmp(&beyond(b)));
    let row = largest.and_then(|row| {
        let of_host = share(row.seconds.share_of(host.db_time_s)?);
        Some(format!("The largest difference is in {}, which is {of_host} of its DB time.", row.name))
    });
    Draft {
        kind: "host",
        gravity: Gravity::Always,
        text: format!("The host {name} is out of line: {how} {elsewhere}."),
        culprit: Some(name.clone()),
        evidence: row
            .into_iter()
            .chain([format!("At the usual figure, it would have {} less.", time(excess.seconds))])
            .collect(),
        next: format!("If the hosts should be doing the same work, look at this one alone (--host {name})."),
    }
}

/// Names the host that has at least nine tenths of a finding's time, if one has.
pub(super) fn place_of(group: &Group, facts: &Facts) -> Option<String> {
    let names = &facts.catalog.names;
    let cells: IndexSet<_> = group.0.iter().map(|it| (&it.row.name, it.state, it.steps)).collect();
    let amounts = facts.sums.hosts.0.iter().map(|host| {
        let own = host.profile.cells().filter(|(key, _)| {
            cells.contains(&(
                &names.row_name(key.row).name,
                key.slot.state,
                names.causes.steps(key.slot.cause),
            ))
        });
        own.map(|(_, cell)| cell.amount).sum::<i128>()
    });
    let amounts: Vec<_> = amounts.filter(|_| facts.catalog.has_several_hosts()).collect();
    let (at, most) = amounts.iter().enumerate().max_by_key(|(_, amount)| **amount)?;
    let elsewhere = amounts.iter().sum::<i128>() - most;
    let host =
        facts.catalog.hosts[at].as_ref().filter(|_| *most > 0 && 10 * elsewhere <= group.db_time().0)?;
    Some(format!("{} {host}", if elsewhere == 0 { "On" } else { "Mostly on" }))
}
