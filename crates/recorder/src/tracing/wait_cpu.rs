//! The CPU time that system calls took inside waits, which the scheduler's hooks cannot tell from any other.

use std::collections::VecDeque;

use rustc_hash::FxHashMap;
use waitscope_model::{Interval, Nanos, SECOND};

#[derive(Clone, Copy)]
pub struct Spent {
    end: Nanos,
    pub word: u32,
    pub nanos: Nanos,
    /// It was a wait that never slept.
    pub counts: bool,
}

/// By pid, until each process's own report covers it.
#[derive(Default)]
pub struct WaitCpu(FxHashMap<u32, VecDeque<Spent>>);

impl WaitCpu {
    pub fn add(&mut self, pid: u32, end: Nanos, word: u32, nanos: Nanos, counts: bool) {
        self.0.entry(pid).or_default().push_back(Spent { end, word, nanos, counts });
    }

    /// Takes out all that ended by the end of `during`.
    pub fn take(&mut self, pid: u32, during: Interval) -> impl Iterator<Item = Spent> {
        self.0
            .get_mut(&pid)
            .into_iter()
            .flat_map(move |list| list.drain(..list.partition_point(|it| it.end <= during.end)))
    }

    /// Drops what no report came for.
    pub fn sweep(&mut self, now: Nanos) {
        self.0.retain(|_, list| {
            list.drain(..list.partition_point(|it| it.end + 5 * SECOND < now));
            !list.is_empty()
        });
    }
}
