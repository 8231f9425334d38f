//! What a source tells of a statement or an instance besides where its time went.

use std::ops::{AddAssign, SubAssign};

use serde::{Deserialize, Serialize};

use crate::{Distribution, Interval, Nanos, Subject};

/// It explains time that totals already hold.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Detail {
    pub interval: Interval,
    pub subject: Subject,
    pub fact: Fact,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub enum Fact {
    /// Without what their recursive calls did.
    Calls(Phase, CallSums),
    /// Waits for the client after its calls that were too short for a person to have thought in them.
    RoundTrips {
        count: u64,
        nanos: Nanos,
    },
    /// Commits that had something to commit, and the rows that were changed.
    Commits {
        count: u64,
        rows: u64,
    },
    /// Waits of the subject's label for blocks of one file and object.
    Segment {
        file: Option<u32>,
        object: Option<u32>,
        count: u64,
        nanos: Nanos,
    },
    Plan(QueryPlan),
    Error {
        code: String,
        count: u64,
        first_line: u64,
    },
    /// How many different texts the statement has had so far, in all inputs.
    Variants(u64),
    /// A figure of the instance, as a report printed it.
    Statistic {
        section: String,
        name: String,
        value: f64,
        tally: Tally,
    },
    /// Those of one name, under the subject's label or outside any wait.
    SystemCalls(String, SystemCallSums),
    /// The waits of the subject's label, or what happened outside any.
    Io(IoSums),
}

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct SystemCallSums {
    pub nanos: Nanos,
    pub bytes: u64,
    /// Reads that the page cache served at once, and calls that waited for block requests.
    pub cached: u64,
    pub at_device: u64,
    pub latency: Distribution,
}

impl SystemCallSums {
    pub fn add(&mut self, other: &Self) {
        for (sum, more) in [
            (&mut self.nanos, other.nanos),
            (&mut self.bytes, other.bytes),
            (&mut self.cached, other.cached),
            (&mut self.at_device, other.at_device),
        ] {
            *sum = sum.saturating_add(more);
        }
        self.latency.merge(&other.latency);
    }
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct IoSums {
    pub waits: u64,
    /// From the start of each wait's first system call to the end of its last.
    pub wait_nanos: Nanos,
    /// Reads, writes and flushes that the process asked for, and how many of them it did not wait for.
    pub asked: u64,
    pub asked_bytes: u64,
    pub asynchronous: u64,
    /// Of those asked: reads that the page cache served, and writes that went no further.
    pub cached: u64,
    /// System calls that waited or polled for asynchronous requests.
    pub reaps: u64,
    /// Block requests that it caused, and their time.
    pub requests: u64,
    pub request_bytes: u64,
    pub request_nanos: Nanos,
    /// Of the process's asynchronous requests, or else of one call's block requests.
    pub most_in_flight: u64,
}

impl IoSums {
    pub fn add(&mut self, other: &Self) {
        for (sum, more) in [
            (&mut self.waits, other.waits),
            (&mut self.wait_nanos, other.wait_nanos),
            (&mut self.asked, other.asked),
            (&mut self.asked_bytes, other.asked_bytes),
            (&mut self.asynchronous, other.asynchronous),
            (&mut self.cached, other.cached),
            (&mut self.reaps, other.reaps),
            (&mut self.requests, other.requests),
            (&mut self.request_bytes, other.request_bytes),
            (&mut self.request_nanos, other.request_nanos),
        ] {
            *sum = sum.saturating_add(more);
        }
        self.most_in_flight = self.most_in_flight.max(other.most_in_flight);
    }
}

/// What a statistic measures, which says how those of several periods are joined.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub enum Tally {
    Count,
    Seconds,
    PerSecond,
    MeanSeconds,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, PartialOrd, Ord, Serialize, Deserialize)]
pub enum Phase {
    Parse,
    Execute,
    Fetch,
    Close,
}

/// Signed, because a caller's figure less its children's can be.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct CallSums {
    pub count: i64,
    pub cpu: i64,
    pub elapsed: i64,
    /// Blocks read from disk, in consistent mode, and in current mode.
    pub disk: i64,
    pub query: i64,
    pub current: i64,
    pub rows: i64,
    /// Of the cache of parsed statements.
    pub misses: i64,
}

impl AddAssign for CallSums {
    #[inline]
    fn add_assign(&mut self, other: Self) {
        let Self { count, cpu, elapsed, disk, query, current, rows, misses } = other;
        self.count = self.count.saturating_add(count);
        self.cpu = self.cpu.saturating_add(cpu);
        self.elapsed = self.elapsed.saturating_add(elapsed);
        self.disk = self.disk.saturating_add(disk);
        self.query = self.query.saturating_add(query);
        self.current = self.current.saturating_add(current);
        self.rows = self.rows.saturating_add(rows);
        self.misses = self.misses.saturating_add(misses);
    }
}

/// Takes off what a call's children did. Its count, rows and misses never included theirs.
impl SubAssign for CallSums {
    #[inline]
    fn sub_assign(&mut self, children: Self) {
        self.cpu = self.cpu.saturating_sub(children.cpu);
        self.elapsed = self.elapsed.saturating_sub(children.elapsed);
        self.disk = self.disk.saturating_sub(children.disk);
        self.query = self.query.saturating_sub(children.query);
        self.current = self.current.saturating_sub(children.current);
    }
}

/// One plan, summed over the times that its statistics were written.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct QueryPlan {
    /// The engine's own number for it.
    pub hash: Option<u64>,
    pub captures: u64,
    pub steps: Vec<PlanStep>,
}

/// Its figures include those of the steps under it.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct PlanStep {
    pub depth: u16,
    pub operation: String,
    pub object: Option<u32>,
    pub rows: u64,
    pub first_rows: u64,
    pub most_rows: u64,
    /// Blocks read in consistent mode, read from disk, and written.
    pub blocks: Option<[u64; 3]>,
    pub nanos: Option<Nanos>,
    pub starts: Option<u64>,
    /// The optimizer's cost, bytes and rows.
    pub estimates: Option<[u64; 3]>,
}

impl QueryPlan {
    pub fn is_same(&self, other: &Self) -> bool {
        let shape =
            |plan: &Self| plan.steps.iter().map(|it| (it.depth, it.operation.clone())).collect::<Vec<_>>();
        self.hash == other.hash && self.steps.len() == other.steps.len() && shape(self) == shape(other)
    }

    /// `other` is the same plan.
    pub fn add(&mut self, other: &Self) {
        self.captures = self.captures.saturating_add(other.captures);
        self.steps.iter_mut().zip(&other.steps).for_each(|(step, more)| step.add(more));
    }
}

impl PlanStep {
    pub fn add(&mut self, more: &Self) {
        let sum = |a: Option<u64>, b: Option<u64>| Some(a?.saturating_add(b?));
        self.rows = self.rows.saturating_add(more.rows);
        self.most_rows = self.most_rows.max(more.most_rows);
        self.blocks =
            self.blocks.zip(more.blocks).map(|(a, b)| [0, 1, 2].map(|at| a[at].saturating_add(b[at])));
        (self.nanos, self.starts) = (sum(self.nanos, more.nanos), sum(self.starts, more.starts));
    }
}
