//! A call that hangs while the buffers are full cannot announce its statement, and has no later chance.

use waitscope_capture::{Snapshot, StatementView};
use waitscope_engines::{Duty, Request};
use waitscope_model::SECOND;

use super::Accounts;

impl Accounts {
    /// Whether all the snapshot's new time is of one call, which has long slept without naming a statement.
    pub fn lacks_statement(&self, snapshot: &Snapshot) -> bool {
        snapshot.open_sleep.is_some_and(|sleep| sleep.during.duration() > SECOND / 2)
            && !self.shed
            && !self.books.lacks_statements()
            && self.tasks.get(&snapshot.task.pid).is_some_and(|task| {
                (task.id, task.sequence, task.charged_calls)
                    == (snapshot.task, snapshot.sequence, snapshot.carried_calls)
                    && task.duty == Some(Duty::Client)
                    && task.has_calls
                    && task.running().is_none()
            })
    }

    pub fn name_call(&mut self, pid: u32, view: &StatementView) {
        let Some(task) = self.tasks.get_mut(&pid) else { return };
        self.books.statements.is_urgent = true;
        task.calls.running = task.shown_in(view, &Request::default(), &mut self.books);
        if let Some(statement) = task.running() {
            self.workers.release(pid, statement, &mut self.books);
        }
    }
}
