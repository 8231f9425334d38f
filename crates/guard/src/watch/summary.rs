//! What a guard has done, in counts.

use serde::Serialize;
use waitscope_capture::guard::Tallies;

use super::Verdict;
use crate::{Action, Outcome, Rules};

#[derive(Clone, Debug, Default, Serialize)]
pub struct Summary {
    pub enforced: bool,
    /// Messages that came through a gate.
    pub statements: u64,
    /// Those that the kernel passed on, and those of them whose process it stopped.
    pub examined: u64,
    pub stops: u64,
    /// Stops after which no rule wanted a change.
    pub false_stops: u64,
    /// These ran unchanged and are not in the audit log: over 4 MB, unreadable, or passed on while the guard was behind.
    pub too_long: u64,
    pub unreadable: u64,
    pub dropped: u64,
    pub editor_restarts: u64,
    /// Every rule that was ever in force.
    pub rules: Vec<RuleCounts>,
    /// If a rewritten text may still be cached, how to clear it.
    pub still_cached: Option<String>,
}

#[derive(Clone, Debug, Serialize)]
pub struct RuleCounts {
    pub name: String,
    pub action: Action,
    pub matches: u64,
    /// Blocked or rewritten.
    pub changed: u64,
    /// It should have been changed, and was not, or may not have been.
    pub missed: u64,
}

impl Summary {
    pub(super) fn list(&mut self, rules: &Rules) {
        for rule in &rules.0 {
            match self.rules.iter_mut().find(|it| it.name == rule.name) {
                Some(counts) => counts.action = rule.action,
                None => {
                    let (name, action) = (rule.name.clone(), rule.action);
                    self.rules.push(RuleCounts { name, action, matches: 0, changed: 0, missed: 0 });
                }
            }
        }
    }

    pub(super) fn count(&mut self, verdict: &Verdict) {
        for found in &verdict.matches {
            let Some(counts) = self.rules.iter_mut().find(|it| it.name == found.rule) else { continue };
            counts.matches += 1;
            match verdict.outcome_of(found).0 {
                Outcome::Logged => {}
                Outcome::Blocked | Outcome::Rewritten => counts.changed += 1,
                Outcome::Unchanged | Outcome::Unknown => counts.missed += 1,
            }
        }
    }

    pub(super) fn add(&mut self, now: Tallies, before: Tallies) {
        self.statements += now.seen - before.seen;
        self.too_long += now.too_long - before.too_long;
        self.unreadable += now.unreadable - before.unreadable;
        self.dropped += now.no_room - before.no_room;
    }

    pub fn unseen(&self) -> u64 {
        self.too_long + self.unreadable + self.dropped
    }
}
