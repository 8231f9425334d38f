//! A call that hangs while the buffers are full cannot say whose and what it is, and has no later chance.

use waitscope_capture::{Report, Snapshot};
use waitscope_engines::{Duty, Request};
use waitscope_model::SECOND;

use super::Accounts;

impl Accounts {
    /// Whether the task has long been asleep with something untold. Each sleep is looked into once.
    pub fn has_untold(&self, snapshot: &Snapshot) -> bool {
        let Some(sleep) = snapshot.open_sleep.filter(|it| it.during.duration() > SECOND / 2) else {
            return false;
        };
        self.tasks.get(&snapshot.task.pid).is_some_and(|task| {
            let is_unnamed = task.running().is_none() || snapshot.carried_calls > task.charged_calls;
            (task.id, task.sequence) == (snapshot.task, snapshot.sequence)
                && task.inspected_sleep != Some(sleep.during.start)
                && (snapshot.is_identity_due
                    || is_unnamed && task.has_calls && task.duty == Some(Duty::Client))
        })
    }

    /// It comes before the snapshot's time.
    pub fn take_untold(&mut self, snapshot: &Snapshot, report: &Report) {
        let pid = snapshot.task.pid;
        if let Some(fields) = &report.identity {
            self.identify(pid, &fields[..]);
            self.admit(pid);
        }
        let Some(task) = self.tasks.get_mut(&pid) else { return };
        task.inspected_sleep = snapshot.open_sleep.map(|sleep| sleep.during.start);
        if task.duty != Some(Duty::Client) || self.shed || self.books.lacks_statements() {
            return;
        }
        self.books.statements.is_urgent = true;
        let view = report.statement.as_ref();
        let named = view.and_then(|view| task.shown_in(view, &Request::default(), &mut self.books));
        task.calls.running =
            named.or(task.calls.running.filter(|_| snapshot.carried_calls == task.charged_calls));
        if let Some(statement) = task.running() {
            self.workers.release(pid, statement, &mut self.books);
        }
    }
}
