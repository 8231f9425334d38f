//! A pool's idle connections come by the thousand. One that sleeps through a whole second is left alone,
//! and its sleep is written in stretches of ten seconds.

use waitscope_capture::Snapshot;
use waitscope_engines::Duty;
use waitscope_model::{Interval, Nanos, Record, SECOND, State, Subject, Total, TotalKey, Work};

use super::Accounts;

/// It divides a minute, so that no stretch lies in two of a capture's segments.
const STRETCH: Nanos = 10 * SECOND;

impl Accounts {
    /// Gives whether that has dealt with the snapshot.
    pub(super) fn let_sleep(&mut self, snapshot: &Snapshot, last: bool) -> bool {
        let (pid, recorded) = (snapshot.task.pid, self.books.ledger.recorded);
        let Some(task) = self.tasks.get_mut(&pid) else { return false };
        let is_same_sleep = snapshot.idle_since.is_some() && task.idle_since == snapshot.idle_since;
        task.idle_since = snapshot.idle_since;
        let slept = Interval::new(task.timeline.charged_until(), snapshot.end);
        let stretch_of = |instant: Nanos| (instant - recorded.start) / STRETCH;
        let is_on_a_second =
            slept.start >= recorded.start && (slept.start - recorded.start).is_multiple_of(SECOND);
        // After a stall of the recorder, the ordinary way divides it by seconds.
        if !is_same_sleep
            || !is_on_a_second
            || task.duty != Some(Duty::Client)
            || slept.end <= slept.start
            || slept.end > recorded.end
            || stretch_of(slept.start) != stretch_of(slept.end - 1)
        {
            return false;
        }
        if !std::mem::replace(&mut task.is_dormant, true) {
            self.books.causes.histories.entry(pid).and_modify(|history| history.stay_idle());
        }
        let session = task.connection.session.id;
        if last || stretch_of(slept.end) != stretch_of(slept.start) {
            task.timeline.sleep_until(slept.end, snapshot.idle_wait);
            let subject = Subject {
                session: Some(session),
                statement: None,
                label: self.books.label(snapshot.idle_wait),
            };
            let key =
                TotalKey { subject, work: Work::Idle, state: Some(State::Blocked), ..TotalKey::default() };
            let total = Total { interval: slept, key, nanos: slept.duration() as i64, count: None };
            self.books.records.extend(self.books.ledger.takes(session).then_some(Record::Total(total)));
        }
        true
    }

    /// It comes before any of the process's time is charged in the ordinary way.
    pub(super) fn rouse(&mut self, pid: u32) {
        if let Some(task) = self.tasks.get_mut(&pid).filter(|task| task.is_dormant) {
            task.is_dormant = false;
            self.books
                .causes
                .histories
                .entry(pid)
                .and_modify(|history| history.end_idle(task.timeline.charged_until()));
        }
    }
}
