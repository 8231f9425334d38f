//! A message that matched, and what became of it.

use jiff::Timestamp;
use waitscope_engines::Sender;
use waitscope_sqltext::{Dialect, Normalizer};

use crate::{Action, Decision, Entry, Outcome, Session, audit::shown};

pub struct Verdict {
    pub(super) time: Timestamp,
    pub(super) host_pid: u32,
    pub(super) sender: Sender,
    pub(super) dialect: Dialect,
    pub(super) matches: Vec<Found>,
    pub(super) blocker: Option<String>,
    /// The server may keep what it is given.
    pub(super) may_be_cached: bool,
    /// Of the whole message, and why.
    pub(super) outcome: (Outcome, Option<String>),
}

pub(super) struct Found {
    pub rule: String,
    action: Action,
    before: String,
    after: Option<String>,
}

impl Found {
    pub fn all(decision: Decision) -> Vec<Self> {
        let own = |it: crate::Match| Self {
            rule: it.rule.name.clone(),
            action: it.rule.action,
            before: it.before,
            after: it.after,
        };
        decision.matches.into_iter().map(own).collect()
    }
}

impl Verdict {
    pub(super) fn outcome_of(&self, found: &Found) -> (Outcome, Option<String>) {
        match (found.action, &self.outcome, &self.blocker) {
            (Action::Log, ..) => (Outcome::Logged, None),
            (Action::Rewrite, (Outcome::Blocked, _), Some(blocker)) => {
                (Outcome::Blocked, Some(format!("the rule {blocker} blocked the message")))
            }
            (_, outcome, _) => outcome.clone(),
        }
    }

    /// For the audit log. This takes time, and so is left to another thread.
    pub fn entries(&self, literals: bool) -> Vec<Entry> {
        let Sender { pid, user, database, application, .. } = self.sender.clone();
        let session = Session { pid, host_pid: self.host_pid, user, database, application };
        let mut normalizer = Normalizer::new(self.dialect);
        let entry = |found: &Found| {
            let mut show = |sql: &str| shown(&mut normalizer, self.dialect, sql, literals);
            let ((statement, before), (outcome, reason)) = (show(&found.before), self.outcome_of(found));
            Entry {
                time: format!("{:.6}", self.time),
                session: session.clone(),
                rule: found.rule.clone(),
                action: found.action,
                outcome,
                reason,
                statement,
                before,
                after: found.after.as_deref().map(|it| show(it).1),
            }
        };
        self.matches.iter().map(entry).collect()
    }
}
