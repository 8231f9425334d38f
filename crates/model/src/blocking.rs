//! Lock waits that had not ended, as the server's own lock table showed them.

use serde::{Deserialize, Serialize};

use crate::{Nanos, Party, StatementName, Subject};

/// One head of a chain, and those behind it, at one instant. It explains time that totals already
/// hold. Ages are the server's own, so they reach back before the recording.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Blocking {
    pub at: Nanos,
    pub head: Party,
    pub database: Option<String>,
    /// In the server's words, such as `idle in transaction`.
    pub state: Option<String>,
    pub state_age: Option<Nanos>,
    pub transaction_age: Option<Nanos>,
    /// The one that it is running, or ran last.
    pub statement: Option<StatementName>,
    /// What would end the head. It is only ever printed.
    pub command: Option<String>,
    /// Those nearest to the head, and then the oldest.
    pub waiters: Vec<Waiter>,
    /// How many more there were.
    pub omitted: u32,
}

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Waiter {
    /// For filters.
    pub subject: Subject,
    pub party: Party,
    /// The waiter that is directly in its way, by position, which is before its own. `None` is the head.
    pub behind: Option<u32>,
    /// What it asks for, such as `AccessExclusiveLock on relation orders`.
    pub lock: String,
    pub statement: Option<StatementName>,
    pub statement_age: Option<Nanos>,
    pub wait_age: Option<Nanos>,
}
