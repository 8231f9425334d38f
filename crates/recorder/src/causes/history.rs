//! What each process did in the last few seconds, so that a wait can be joined with its blocker's time.

use std::{cell::Cell, collections::VecDeque, rc::Rc};

use rustc_hash::FxHashMap;
use smallvec::SmallVec;
use waitscope_capture::{Episodes, Mark, Sleep, TimedWait};
use waitscope_model::{Interval, MILLISECOND, Nanos, Party, Session, State, StatementId};

use super::{locks::Lookup, timing::Timing};
use crate::accounts::{Owner, Time};

/// Longer than an open sleep's time is held back.
const KEPT: Nanos = 1200 * MILLISECOND;
/// Of each list of one process. Only a stalled recorder has more.
const MOST_ENTRIES: usize = 1 << 17;
/// Most calls are blocked for less, and are spared the search.
const LEAST_LACK: Nanos = 5 * MILLISECOND;
/// Beyond so many steps, a search by halves is quicker.
const NEAR: usize = 12;

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Doing {
    Idle {
        in_transaction: bool,
        after: Option<StatementId>,
    },
    /// `on_cpu` is the share of its time awake that was not spent queueing.
    Work {
        owner: Owner,
        call: u32,
        on_cpu: f32,
        /// A full buffer lost some of its sleeps, so it is not known when it was awake.
        lacks_sleeps: bool,
    },
}

#[derive(Clone, Copy, Debug)]
pub struct Period {
    pub during: Interval,
    pub doing: Doing,
}

#[derive(Default)]
pub struct History {
    pub party: Rc<Party>,
    /// Those that it was before, each with when that ended.
    former: VecDeque<(Nanos, Rc<Party>)>,
    pub database: Option<String>,
    /// For a worker, its leader's pid, as the database counts.
    pub leader: Option<u32>,
    /// These three are in order of time.
    pub periods: VecDeque<Period>,
    pub sleeps: VecDeque<Sleep>,
    pub lookups: Vec<Lookup>,
    /// Where in `periods` the latest search ended. The next is mostly for a little later.
    bookmark: Cell<usize>,
    /// As of the latest snapshot. It is the last of `sleeps`.
    pub is_asleep: bool,
    /// Those not yet given to the ledger.
    pub marks: Vec<Mark>,
    latest_mark: Nanos,
    /// The same.
    pub timed_waits: VecDeque<TimedWait>,
    latest_timed_end: Nanos,
    latest_wait: u32,
    pub explained_until: Nanos,
    pub timing: Timing,
    /// When it entered a lock wait that may not have ended.
    pub lock_wait_since: Option<Nanos>,
    /// When the latest run of sleeps in one kind of wait began.
    pub same_wait_since: Option<Nanos>,
    pub latest_statement: Option<StatementId>,
    /// Counts calls. `call_times` are the present one's.
    pub call: u32,
    pub call_times: SmallVec<[Time; 4]>,
    pub ended: Option<Nanos>,
}

fn push<T>(list: &mut VecDeque<T>, entry: T) {
    if list.len() >= MOST_ENTRIES {
        list.pop_front();
    }
    list.push_back(entry);
}

impl History {
    pub fn describe(&mut self, session: &Session, is_session: bool) {
        let known = &self.party;
        if (known.pid, &known.role, &known.application, &known.user)
            != (session.pid, &session.role, &session.application, &session.user)
        {
            let Session { pid, role, user, application, client, .. } = session.clone();
            self.party = Rc::new(Party { pid, role, is_session, user, application, client, prepared: None });
            self.database = session.database.clone();
        }
        self.leader = session.leader_pid;
    }

    /// It was this session until `now`.
    pub fn hand_over(&mut self, session: &Session, is_session: bool, now: Nanos) {
        self.describe(session, is_session);
        push(&mut self.former, (now, Rc::clone(&self.party)));
        self.end_call();
    }

    pub fn party_at(&self, instant: Nanos) -> &Rc<Party> {
        let then = self.former.get(self.former.partition_point(|(until, _)| *until <= instant));
        then.map_or(&self.party, |(_, party)| party)
    }

    pub fn add_idle(&mut self, during: Interval, in_transaction: bool) {
        self.add_period(during, Doing::Idle { in_transaction, after: self.latest_statement });
    }

    /// It is idle until [`end_idle`](Self::end_idle), and is told nothing meanwhile.
    pub fn stay_idle(&mut self) {
        self.end_idle(Nanos::MAX);
    }

    pub fn end_idle(&mut self, at: Nanos) {
        if let Some(Period { during, doing: Doing::Idle { .. } }) = self.periods.back_mut() {
            during.end = at;
        }
    }

    pub fn add_work(&mut self, during: Interval, owner: Owner, times: &[Time]) {
        let (mut on_cpu, mut queued, mut blocked) = (0, 0, 0);
        for time in times {
            match time.state {
                Some(State::OnCpu) => on_cpu += time.nanos,
                Some(State::RunQueue) => queued += time.nanos,
                Some(State::Blocked) => blocked += time.nanos,
                _ => {}
            }
            time.add_to(&mut self.call_times);
        }
        let on_cpu = if queued == 0 { 1.0 } else { on_cpu as f32 / (on_cpu + queued) as f32 };
        self.latest_statement = owner.statement;
        let lacks_sleeps =
            blocked > LEAST_LACK && blocked - LEAST_LACK > self.asleep_in(during) + during.duration() / 10;
        self.add_period(during, Doing::Work { owner, call: self.call, on_cpu, lacks_sleeps });
    }

    fn asleep_in(&self, during: Interval) -> Nanos {
        let sleeps = self.sleeps.range(self.sleep_after(during.start)..).map(|sleep| sleep.during);
        let within = sleeps.take_while(|sleep| sleep.start < during.end);
        within.map(|sleep| sleep.end.min(during.end).saturating_sub(sleep.start.max(during.start))).sum()
    }

    fn add_period(&mut self, during: Interval, doing: Doing) {
        match self.periods.back_mut() {
            _ if during.duration() == 0 => {}
            Some(last) if last.during.end > during.start => {}
            Some(last) if last.doing == doing && last.during.end == during.start => {
                last.during.end = during.end
            }
            _ => push(&mut self.periods, Period { during, doing }),
        }
    }

    pub fn shorten_call(&mut self, by: Nanos) {
        if let Some(longest) = self.call_times.iter_mut().filter(|_| by > 0).max_by_key(|time| time.nanos) {
            longest.nanos = longest.nanos.saturating_sub(by);
        }
    }

    pub fn end_call(&mut self) {
        self.call = self.call.wrapping_add(1);
        self.call_times.clear();
    }

    /// Snapshots and reports overlap, so some of these may be known.
    pub fn add_episodes(&mut self, episodes: &Episodes, open: Option<Sleep>) {
        if std::mem::replace(&mut self.is_asleep, open.is_some()) {
            self.sleeps.pop_back();
        }
        for sleep in episodes.sleeps.iter().chain(&open) {
            if self.sleeps.back().is_some_and(|last| last.during.start >= sleep.during.start) {
                self.is_asleep &= Some(*sleep) != open;
            } else {
                if std::mem::replace(&mut self.latest_wait, sleep.wait) != sleep.wait {
                    self.same_wait_since = Some(sleep.during.start);
                }
                push(&mut self.sleeps, *sleep);
            }
        }
        for wait in &episodes.waits {
            if wait.during.end > self.latest_timed_end {
                self.latest_timed_end = wait.during.end;
                push(&mut self.timed_waits, *wait);
            }
        }
        for mark in &episodes.marks {
            if mark.at > self.latest_mark {
                self.latest_mark = mark.at;
                self.marks.push(*mark);
            }
        }
    }

    pub fn open_sleep(&self) -> Option<&Sleep> {
        self.sleeps.back().filter(|_| self.is_asleep)
    }

    pub fn is_open(&self, sleep: usize) -> bool {
        self.is_asleep && sleep + 1 == self.sleeps.len()
    }

    /// The position of the first sleep that ends after `instant`.
    pub fn sleep_after(&self, instant: Nanos) -> usize {
        self.sleeps.partition_point(|sleep| sleep.during.end <= instant)
    }

    /// The periods that end after `instant`.
    pub fn periods_after(&self, instant: Nanos) -> impl Iterator<Item = &Period> {
        let is_past = |period: &Period| period.during.end <= instant;
        let from = self.bookmark.get().min(self.periods.len()).saturating_sub(1);
        let at = match self.periods.range(from..).take(NEAR).take_while(|it| is_past(it)).count() {
            0 | NEAR => self.periods.partition_point(is_past),
            steps => from + steps,
        };
        self.bookmark.set(at);
        self.periods.range(at..)
    }

    /// The latest call that had begun by `instant`.
    pub fn call_at(&self, instant: Nanos) -> Option<u32> {
        self.periods.iter().rev().find_map(|period| match period.doing {
            Doing::Work { call, .. } if period.during.start < instant => Some(call),
            _ => None,
        })
    }

    fn forget_before(&mut self, instant: Nanos) {
        self.periods.drain(..self.periods.partition_point(|period| period.during.end <= instant));
        let old = self.sleep_after(instant).min(self.sleeps.len() - usize::from(self.is_asleep));
        self.sleeps.drain(..old);
        self.former.retain(|(until, _)| *until > instant);
        self.lookups.retain(|lookup| lookup.at > instant);
        self.periods.shrink_to(4 * self.periods.len());
        self.sleeps.shrink_to(4 * self.sleeps.len());
    }
}

/// By the host's pid.
pub type Histories = FxHashMap<u32, History>;

pub fn forget_the_past(histories: &mut Histories, now: Nanos) {
    let before = now.saturating_sub(KEPT);
    histories.retain(|_, history| {
        history.forget_before(before);
        history.ended.is_none_or(|ended| ended > before)
    });
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;

    use super::*;

    proptest! {
        #[test]
        fn a_search_finds_the_same_whatever_came_before(instants in prop::collection::vec(0..520u64, 1..30)) {
            let mut history = History::default();
            (0..50).for_each(|at| history.add_idle(Interval::new(10 * at, 10 * at + 5), false));
            for instant in instants {
                let expected = history.periods.iter().filter(|it| it.during.end > instant).count();
                prop_assert_eq!(history.periods_after(instant).count(), expected);
            }
        }
    }
}
