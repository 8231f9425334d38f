//! Asking the server's lock table who is in a waiter's way. A wake-up alone cannot say that for a wait
//! that goes on or times out, nor for one behind a prepared transaction.

use std::rc::Rc;

use rustc_hash::FxHashSet;
use smallvec::SmallVec;
use waitscope_capture::Waker;
use waitscope_engines::{Blocker, LockWait};
use waitscope_host::{Host, Process, monotonic_now};
use waitscope_model::{MILLISECOND, Nanos, Party, SECOND};

use super::history::{Histories, History};

/// Once a second, and in each of the rounds between. The oldest waits come first.
const MOST_LOOKUPS: [usize; 2] = [2048, 8];
const MOST_ROUNDS: usize = 8;
/// A shorter wait is likely to end before it is looked up.
const SHORTEST_WAIT: Nanos = 20 * MILLISECOND;
/// Sleeps of one wait follow each other within this, as when a deadlock check comes between.
const LONGEST_BREAK: Nanos = 50 * MILLISECOND;
const MOST_SLEEPS_OF_A_WAIT: usize = 16;

#[derive(Clone, Debug, PartialEq)]
pub enum Holder {
    /// By the host's pid.
    Process(u32),
    Prepared(Rc<Party>),
}

pub struct Lookup {
    pub at: Nanos,
    /// Never empty. The one to blame is first.
    pub holders: SmallVec<[Holder; 2]>,
}

pub fn prepared_party(blocker: &Blocker) -> Option<Party> {
    let name = blocker.prepared.clone()?;
    Some(Party { role: "prepared transaction".to_owned(), prepared: Some(name), ..Party::default() })
}

/// Looks up those who have waited a while: `all` of them, or those not yet looked up in this sleep.
/// `host_pid` translates the database's pids.
pub fn look_up(
    histories: &mut Histories,
    all: bool,
    host: &Host,
    lock_waits: impl Fn(&[Process]) -> Vec<Option<LockWait>>,
    host_pid: impl Fn(u32) -> Option<u32>,
) -> Vec<(u32, LockWait)> {
    let now = monotonic_now();
    let is_due = |history: &History| {
        let since = history.lock_wait_since?;
        let is_known = history.lookups.last().is_some_and(|lookup| lookup.at > since);
        (all || since + SHORTEST_WAIT <= now && !is_known).then_some(since)
    };
    let mut due: Vec<_> = histories.iter().filter_map(|(&pid, it)| Some((is_due(it)?, pid))).collect();
    due.sort_unstable();
    let mut next: Vec<_> =
        due.into_iter().take(MOST_LOOKUPS[usize::from(!all)]).map(|(_, pid)| pid).collect();
    let holder = |blocker: &Blocker| match prepared_party(blocker) {
        Some(party) => Some(Holder::Prepared(Rc::new(party))),
        None => host_pid(blocker.pid?).map(Holder::Process),
    };
    let (mut found, mut asked) = (Vec::new(), FxHashSet::from_iter(next.iter().copied()));
    // A holder may wait itself, though it is awake for a moment, as for a deadlock check. It must not pass for a head.
    for _ in 0..if all { MOST_ROUNDS } else { 1 } {
        let waiters: Vec<_> = next.drain(..).map(|pid| host.process(pid)).collect();
        for (waiter, wait) in waiters.iter().zip(lock_waits(&waiters)) {
            let Some(history) = histories.get_mut(&waiter.pid) else { continue };
            let Some((first, wait)) = wait.and_then(|wait| Some((holder(&wait.blockers[0])?, wait))) else {
                // The next snapshot says whether it still waits.
                history.lock_wait_since = None;
                continue;
            };
            history
                .lookups
                .push(Lookup { at: now, holders: wait.blockers.iter().filter_map(holder).collect() });
            found.push((waiter.pid, wait));
            if let Holder::Process(pid) = first {
                next.extend(asked.insert(pid).then_some(pid));
            }
        }
        if next.is_empty() {
            break;
        }
    }
    found
}

/// Who was in the way of this sleep at `instant`, and until when that answer holds.
///
/// One who is in the way at some time was so earlier in that wait too, as a holder or ahead in the queue.
pub fn holder_at(history: &History, sleep: usize, instant: Nanos) -> (Option<Holder>, Nanos) {
    let mut last = sleep;
    while let Some(next) = history.sleeps.get(last + 1).filter(|_| last < sleep + MOST_SLEEPS_OF_A_WAIT) {
        let this = &history.sleeps[last];
        if matches!(this.waker, Waker::Task(_))
            || next.wait != this.wait
            || next.during.start > this.during.end + LONGEST_BREAK
        {
            break;
        }
        last += 1;
    }
    let start = history.sleeps[sleep].during.start;
    let end = if history.is_open(last) { Nanos::MAX } else { history.sleeps[last].during.end };
    let waker = match history.sleeps[last].waker {
        Waker::Task(pid) => Some(Holder::Process(pid)),
        _ => None,
    };
    let blame = |lookup: &Lookup| {
        waker.clone().filter(|waker| lookup.holders.contains(waker)).or(lookup.holders.first().cloned())
    };
    let (earlier, later) = history.lookups.split_at(history.lookups.partition_point(|it| it.at <= instant));
    if let Some(next) = later.first().filter(|next| next.at <= end) {
        return (blame(next), next.at);
    }
    let holder = match (earlier.last(), &waker) {
        (Some(latest), _) if latest.at >= start => blame(latest),
        (_, Some(_)) => waker.clone(),
        // It timed out unseen, and one that keeps trying mostly meets the same holder.
        _ => earlier
            .last()
            .into_iter()
            .chain(later.first())
            .find(|it| it.at.abs_diff(instant) < SECOND)
            .and_then(blame),
    };
    (holder, Nanos::MAX)
}

#[cfg(test)]
mod tests {
    use waitscope_capture::{Episodes, Place, Sleep};
    use waitscope_model::Interval;

    use super::*;

    fn holder(
        sleeps: &[(Nanos, Nanos, Waker)],
        lookups: &[(Nanos, &[u32])],
        instant: Nanos,
    ) -> Option<Holder> {
        let sleep = |&(start, end, waker): &(Nanos, Nanos, Waker)| Sleep {
            during: Interval::new(start, end),
            wait: 3 << 24,
            place: Place::Poll,
            nest: 0,
            waker,
            resumes: false,
        };
        let mut history = History::default();
        history.add_episodes(
            &Episodes { sleeps: sleeps.iter().map(sleep).collect(), ..Episodes::default() },
            None,
        );
        let lookup = |&(at, pids): &(Nanos, &[u32])| Lookup {
            at,
            holders: pids.iter().copied().map(Holder::Process).collect(),
        };
        history.lookups = lookups.iter().map(lookup).collect();
        holder_at(&history, 0, instant).0
    }

    #[test]
    fn a_holder_that_is_awake_for_a_moment_is_still_a_waiter() {
        let mut histories: Histories = (1..=3).map(|pid| (pid, History::default())).collect();
        histories.get_mut(&3).unwrap().lock_wait_since = Some(0);
        let behind = |pid| LockWait {
            blockers: vec![Blocker { pid: Some(pid), ..Blocker::default() }],
            ..LockWait::default()
        };
        let table =
            |waiters: &[Process]| waiters.iter().map(|it| (it.pid > 1).then(|| behind(it.pid - 1))).collect();
        let found = look_up(&mut histories, true, &Host::local(), table, Some);
        assert_eq!(Vec::from_iter(found.iter().map(|it| it.0)), [3, 2]);
    }

    #[test]
    fn a_deadlock_check_does_not_hide_the_waker() {
        let sleeps = [(0, 100, Waker::Interrupt), (101, 200, Waker::Task(7))];
        assert_eq!(holder(&sleeps, &[], 50), Some(Holder::Process(7)));
    }

    #[test]
    fn a_waker_is_blamed_only_if_the_lock_table_agrees() {
        let sleeps = [(0, 100, Waker::Task(7))];
        for instant in [10, 90] {
            assert_eq!(holder(&sleeps, &[(50, &[8, 7])], instant), Some(Holder::Process(7)));
            assert_eq!(holder(&sleeps, &[(50, &[8])], instant), Some(Holder::Process(8)));
        }
    }
}
