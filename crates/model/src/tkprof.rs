//! The sums behind a report in the layout of Oracle's tkprof, which counts by rules of its own.

use crate::{CallSums, Nanos, QueryPlan};

#[derive(Clone, Debug, Default)]
pub struct Tkprof {
    pub files: Vec<String>,
    /// In the order of their first appearance.
    pub sections: Vec<Section>,
    /// Of calls at depth 0, and of deeper ones.
    pub totals: [Sums; 2],
    /// How often a cursor was introduced by a user, and by SYS.
    pub introduced: [u64; 2],
    pub unique: u64,
    pub sessions: u64,
    pub lines: u64,
    pub elapsed: Nanos,
    /// Each with its text and code.
    pub parse_errors: Vec<(String, String)>,
    pub warnings: Vec<String>,
}

#[derive(Clone, Debug, Default)]
pub struct Section {
    pub text: String,
    pub sql_id: Option<String>,
    pub plan_hash: Option<u64>,
    pub user: u32,
    pub depth: u8,
    pub optimizer_goal: u8,
    pub sums: Sums,
    pub plan: Option<QueryPlan>,
    pub errors: Vec<String>,
}

#[derive(Clone, Debug, Default)]
pub struct Sums {
    /// Parse, execute and fetch.
    pub calls: [CallSums; 3],
    /// In the order of their first appearance.
    pub waits: Vec<WaitSums>,
}

#[derive(Clone, Debug, Default)]
pub struct WaitSums {
    pub name: String,
    pub count: u64,
    pub longest: Nanos,
    pub nanos: Nanos,
}

impl Sums {
    pub fn add_waits(&mut self, name: &str, count: u64, longest: Nanos, nanos: Nanos) {
        let at = self.waits.iter().position(|known| known.name == name).unwrap_or_else(|| {
            self.waits.push(WaitSums { name: name.to_owned(), ..WaitSums::default() });
            self.waits.len() - 1
        });
        let sums = &mut self.waits[at];
        (sums.count, sums.longest) = (sums.count + count, sums.longest.max(longest));
        sums.nanos = sums.nanos.saturating_add(nanos);
    }

    pub fn add(&mut self, other: &Self) {
        self.calls.iter_mut().zip(other.calls).for_each(|(sums, more)| *sums += more);
        other.waits.iter().for_each(|it| self.add_waits(&it.name, it.count, it.longest, it.nanos));
    }
}
