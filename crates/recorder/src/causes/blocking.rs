//! Arranging the lock waits of one instant into trees.

use std::{cmp::Reverse, collections::VecDeque};

use rustc_hash::FxHashMap;
use waitscope_engines::{LockWait, Relation};
use waitscope_model::{Blocking, MILLISECOND, Nanos, Party, Subject, Waiter};

use super::{
    history::{Doing, Histories},
    locks::{Holder, prepared_party},
    relations::Relations,
};
use crate::accounts::Statements;

/// A tree is kept once one of its waits is this old, or its head's state is: waiters that time out
/// and try again never grow old.
const NOTABLE_WAIT: Nanos = 100 * MILLISECOND;
const NOTABLE_STATE: Nanos = 1000 * MILLISECOND;
const MOST_TREES: usize = 5;
const MOST_WAITERS: usize = 20;

#[derive(PartialEq, Eq, Hash)]
enum Node<'a> {
    Process(u32),
    Prepared(&'a Party),
}

pub struct Trees<'a> {
    pub histories: &'a Histories,
    pub statements: &'a mut Statements,
    pub relations: &'a mut Relations,
    pub at: Nanos,
}

impl Trees<'_> {
    /// `waits` were just looked up, and are by the host's pid. Those in a deadlock have no head.
    pub fn of(&mut self, waits: &[(u32, LockWait)]) -> Vec<Blocking> {
        let histories = self.histories;
        let mut behind = FxHashMap::<Node, Vec<&(u32, LockWait)>>::default();
        for wait in waits {
            let node = match histories[&wait.0].lookups.last().map(|lookup| &lookup.holders[0]) {
                Some(Holder::Process(pid)) => Node::Process(*pid),
                Some(Holder::Prepared(party)) => Node::Prepared(party),
                None => continue,
            };
            behind.entry(node).or_default().push(wait);
        }
        behind.values_mut().for_each(|waits| waits.sort_by_key(|(pid, wait)| Reverse(self.age(*pid, wait))));

        let is_head = |node: &Node| !waits.iter().any(|(pid, _)| *node == Node::Process(*pid));
        let mut trees = Vec::new();
        for (head, first) in behind.iter().filter(|(node, _)| is_head(node)) {
            let mut members = Vec::new();
            let mut next: VecDeque<_> = first.iter().map(|&wait| (None, wait)).collect();
            while let Some((ahead, wait)) = next.pop_front() {
                let followers = behind.get(&Node::Process(wait.0)).into_iter().flatten();
                next.extend(followers.map(|&follower| (Some(members.len() as u32), follower)));
                members.push((ahead, wait));
            }
            let ages = || members.iter().map(|(_, (pid, wait))| self.age(*pid, wait).unwrap_or(0));
            if ages().any(|age| age >= NOTABLE_WAIT)
                || first[0].1.blockers[0].state_age >= Some(NOTABLE_STATE)
            {
                trees.push((ages().fold(0, Nanos::saturating_add), head, members));
            }
        }
        trees.sort_by_key(|&(waited, ..)| Reverse(waited));
        trees.iter().take(MOST_TREES).filter_map(|(_, head, members)| self.tree(head, members)).collect()
    }

    /// Where the server keeps no age, the wait is at least as old as the sleeps that were seen.
    fn age(&self, pid: u32, wait: &LockWait) -> Option<Nanos> {
        let history = &self.histories[&pid];
        let seen_since = history.lock_wait_since.and(history.same_wait_since);
        wait.wait_age.or(seen_since.map(|since| self.at.saturating_sub(since)))
    }

    fn tree(&mut self, head: &Node, members: &[(Option<u32>, &(u32, LockWait))]) -> Option<Blocking> {
        let blocker = members.first()?.1.1.blockers.first()?;
        let (party, database) = match head {
            Node::Process(pid) => {
                self.histories.get(pid).map(|it| (Party::clone(&it.party), it.database.clone()))?
            }
            Node::Prepared(_) => (prepared_party(blocker)?, self.histories[&members[0].1.0].database.clone()),
        };
        let statement = blocker.text.as_ref().map(|text| self.statements.intern(text, blocker.text_is_cut));
        let waiters = members.iter().take(MOST_WAITERS);
        Some(Blocking {
            at: self.at,
            head: party,
            database,
            state: blocker.state.clone(),
            state_age: blocker.state_age,
            transaction_age: blocker.transaction_age,
            statement: statement.and_then(|known| self.statements.name(known.id)),
            command: blocker.command.clone(),
            waiters: waiters.map(|(behind, (pid, wait))| self.waiter(*pid, wait, *behind)).collect(),
            omitted: members.len().saturating_sub(MOST_WAITERS) as u32,
        })
    }

    fn waiter(&mut self, pid: u32, wait: &LockWait, behind: Option<u32>) -> Waiter {
        let history = &self.histories[&pid];
        let subject = match history.periods.back().map(|period| period.doing) {
            Some(Doing::Work { owner, .. }) => {
                // A wait that only the lock table has shown may be of a later statement.
                let statement = history.lock_wait_since.and(owner.statement);
                Subject { session: Some(owner.session), statement, label: None }
            }
            _ => Subject::default(),
        };
        let lock = match wait.relation {
            Some(relation @ (Relation::ById { id, .. } | Relation::ByFile { file: id, .. })) => {
                format!("{} {}", wait.lock, self.relations.name(relation).unwrap_or_else(|| id.to_string()))
            }
            None => wait.lock.clone(),
        };
        Waiter {
            subject,
            party: Party::clone(&history.party),
            behind,
            lock,
            statement: subject.statement.and_then(|id| self.statements.name(id)),
            statement_age: wait.statement_age.filter(|_| history.party.is_session),
            wait_age: self.age(pid, wait),
        }
    }
}
