//! The report's trees of blocked sessions: one for each time that a head held others up.

use std::cmp::Reverse;

use serde::Serialize;
use waitscope_model::{Blocking, Nanos, Party, SECOND, StatementName, Waiter};

use crate::catalog::Catalog;
use crate::coverage::{Coverage, Instant};
use crate::statements::statement_id;
use crate::window::Epoch;
use crate::{Seconds, WallTime, party_name};

const MOST_TREES: usize = 200;
/// The lock table is read once a second, so a longer gap means that the wait had ended.
const LONGEST_GAP: i128 = 3 * SECOND as i128 / 2;

#[derive(Clone, Debug, PartialEq, Serialize)]
pub struct BlockingTree {
    /// In a report of several.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub host: Option<String>,
    /// The instant that the ages are of.
    pub at: Option<WallTime>,
    pub offset_s: Seconds,
    /// That instant is the end of the report's range.
    pub still_blocked: bool,
    pub head: Process,
    pub database: Option<String>,
    pub state: Option<String>,
    pub state_age_s: Option<Seconds>,
    pub transaction_age_s: Option<Seconds>,
    pub statement: Option<StatementText>,
    pub command: Option<String>,
    pub waiters: Vec<Blocked>,
    /// Those in the tree, and those left out of it.
    pub waiter_count: u64,
    pub longest_wait_s: Seconds,
}

#[derive(Clone, Debug, PartialEq, Serialize)]
pub struct Process {
    pub name: String,
    #[serde(flatten)]
    pub party: Party,
}

#[derive(Clone, Debug, PartialEq, Serialize)]
pub struct StatementText {
    pub id: String,
    pub text: String,
}

#[derive(Clone, Debug, PartialEq, Serialize)]
pub struct Blocked {
    #[serde(flatten)]
    pub process: Process,
    pub lock: String,
    pub statement: Option<StatementText>,
    pub statement_age_s: Option<Seconds>,
    pub wait_age_s: Option<Seconds>,
    pub waiters: Vec<Blocked>,
}

struct Episode {
    source: usize,
    /// Each with its instant.
    widest: (Instant, Blocking),
    latest: (Instant, Blocking),
}

#[derive(Default)]
pub(crate) struct Episodes(Vec<Episode>);

fn waited(tree: &Blocking) -> u128 {
    tree.waiters.iter().filter_map(|waiter| waiter.wait_age).map(u128::from).sum()
}

impl Episodes {
    pub fn add(&mut self, source: usize, at: Instant, tree: Blocking) {
        let goes_on = |Episode { source: own, latest: (seen, earlier), .. }: &&mut Episode| {
            (*own, earlier.head.pid, &earlier.head.prepared) == (source, tree.head.pid, &tree.head.prepared)
                && match earlier.transaction_age.zip(tree.transaction_age) {
                    // It is the same transaction if it aged as the clock went on.
                    Some((before, now)) => {
                        (at - seen - (i128::from(now) - i128::from(before))).abs()
                            < LONGEST_GAP.min(at - seen) / 4
                    }
                    None => at - seen <= LONGEST_GAP,
                }
        };
        if let Some(episode) = self.0.iter_mut().rfind(goes_on) {
            if waited(&tree) >= waited(&episode.widest.1) {
                episode.widest = (at, tree.clone());
            }
            episode.latest = (at, tree);
            return;
        }
        if self.0.len() >= 2 * MOST_TREES {
            self.0.sort_by_key(|it| Reverse((at - it.latest.0 <= LONGEST_GAP, waited(&it.widest.1))));
            self.0.truncate(MOST_TREES);
        }
        self.0.push(Episode { source, widest: (at, tree.clone()), latest: (at, tree) });
    }

    /// Those that still block come first.
    pub fn list(&self, coverage: &Coverage, catalog: &Catalog, epoch: Epoch) -> Vec<BlockingTree> {
        let report = |episode: &Episode| {
            let ends = coverage
                .stretches()
                .filter(|(it, _)| it.source == episode.source)
                .map(|(_, range)| range.end);
            let still_blocked = ends.max().is_some_and(|end| episode.latest.0 + 1 >= end);
            let (at, tree) = if still_blocked { &episode.latest } else { &episode.widest };
            let tree_report = BlockingTree {
                host: catalog.host_of(episode.source),
                at: epoch.wall_time(*at),
                offset_s: Seconds(at - epoch.start),
                still_blocked,
                head: process(&tree.head),
                database: tree.database.clone(),
                state: tree.state.clone(),
                state_age_s: age(tree.state_age),
                transaction_age_s: age(tree.transaction_age),
                statement: tree.statement.as_ref().map(text),
                command: tree.command.clone(),
                waiters: behind(&tree.waiters[..tree.waiters.len().min(MOST_TREES)], None),
                waiter_count: tree.waiters.len() as u64 + u64::from(tree.omitted),
                longest_wait_s: age(tree.waiters.iter().filter_map(|it| it.wait_age).max())
                    .unwrap_or_default(),
            };
            (Reverse((still_blocked, waited(tree))), tree_report)
        };
        let mut trees: Vec<_> = self.0.iter().map(report).collect();
        trees.sort_by_key(|(rank, _)| *rank);
        trees.into_iter().take(MOST_TREES).map(|(_, tree)| tree).collect()
    }
}

fn age(nanos: Option<Nanos>) -> Option<Seconds> {
    nanos.map(|nanos| Seconds(nanos.into()))
}

fn process(party: &Party) -> Process {
    Process { name: party_name(party), party: party.clone() }
}

fn text(name: &StatementName) -> StatementText {
    StatementText { id: statement_id(name.fingerprint), text: name.text.clone() }
}

fn behind(all: &[Waiter], ahead: Option<u32>) -> Vec<Blocked> {
    let follows = |&(position, waiter): &(u32, &Waiter)| waiter.behind == ahead && Some(position) > ahead;
    let blocked = |(position, waiter): (u32, &Waiter)| Blocked {
        process: process(&waiter.party),
        lock: waiter.lock.clone(),
        statement: waiter.statement.as_ref().map(text),
        statement_age_s: age(waiter.statement_age),
        wait_age_s: age(waiter.wait_age),
        waiters: behind(all, Some(position)),
    };
    (0..).zip(all).filter(follows).map(blocked).collect()
}
