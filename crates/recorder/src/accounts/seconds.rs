//! What the accounts do as time passes: look up lock waits, explain each second, and write it.

use std::io;

use waitscope_capture::Queues;
use waitscope_engines::Duty;
use waitscope_format::EntityRef;
use waitscope_model::{Interval, Metric, Nanos};

use super::{Accounts, task::Task};
use crate::Sink;

impl Accounts {
    /// It comes before any report up to `now`.
    pub fn catch_up(&mut self, now: Nanos) {
        self.books.ledger.catch_up(now);
    }

    /// Gives each stretch that was left out once.
    pub fn take_suspension(&mut self) -> Option<Interval> {
        self.books.ledger.untold_gap.take()
    }

    /// A wait may end before the next second does, and its blocker is only known while it lasts.
    pub fn look_up_new_locks(&mut self) {
        if !self.has_lock_waits {
            return;
        }
        let host_pid = |pid| self.workers.host_pid(pid);
        let (causes, mut context) = self.books.for_causes(self.main_pid, &host_pid);
        context.statements.is_urgent = true;
        causes.look_up_locks(false, &mut context);
    }

    /// Follows the snapshots. Gives whether the probes must renew their definitions.
    pub fn explain(&mut self, until: Nanos, last: bool, queues: Queues) -> bool {
        self.books.statements.is_urgent = true;
        for (pid, task) in self.tasks.iter().filter(|(_, task)| !task.is_dormant) {
            if let Some(history) = self.books.causes.histories.get_mut(pid) {
                history.describe(&task.connection.session, task.duty == Some(Duty::Client));
            }
        }
        let host_pid = |pid| self.workers.host_pid(pid);
        let (causes, context) = self.books.for_causes(self.main_pid, &host_pid);
        let records = causes.explain(until, last, queues, context);
        self.books.records.extend(records);
        self.has_lock_waits &= self.books.causes.histories.values().any(|it| it.lock_wait_since.is_some());
        self.books.causes.definitions.age(until)
    }

    /// Notes the calls that the end of the recording cuts short.
    pub fn finish(&mut self) {
        let last_instant = self.books.ledger.recorded.end.saturating_sub(1);
        Vec::from_iter(self.tasks.keys().copied()).into_iter().for_each(|pid| self.end_start(pid));
        for (&pid, task) in &self.tasks {
            self.workers.release(pid, task.running().unwrap_or(task.placeholder()), &mut self.books);
            let Some(running) = task.running().filter(|running| !running.is_placeholder()) else { continue };
            let tally = self.books.ledger.at(last_instant, task.owner(running));
            if let Some(tally) = tally.filter(|_| self.books.instance.habits().counts_executions) {
                tally.count(Metric::Executions, 0);
                tally.count(Metric::Unfinished, 1);
            }
            task.end_call(Some(running), task.timeline.charged_until(), true, &mut self.books);
        }
    }

    pub fn write(&mut self, until: Nanos, writer: &mut impl Sink) -> io::Result<()> {
        self.close_samples(until, writer)?;
        self.books.write(until, writer)?;
        self.books.statements.now = until;
        if self.books.statements.renew_ration() | self.books.statements.is_crowded() {
            let of_task =
                |task: &Task| task.running().into_iter().chain(task.served.map(|(_, statement)| statement));
            let of_tasks = self.tasks.values().flat_map(of_task).map(|statement| statement.id);
            let in_use = of_tasks.chain(self.books.ledger.sampled_statements()).collect();
            self.books
                .statements
                .evict(&in_use)
                .into_iter()
                .for_each(|id| writer.forget(EntityRef::Statement(id)));
        }
        Ok(())
    }
}
