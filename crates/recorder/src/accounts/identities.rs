//! Learning who a task is. A thread or a shared server is one session after another.

use waitscope_engines::Duty;
use waitscope_model::probe::FieldValue;

use super::Accounts;

impl Accounts {
    /// For a task that has ended. If it lived while the rings were full, only its calls tell what it was.
    pub(super) fn identify_by_calls(&mut self, pid: u32, carried_calls: u32) {
        let is_server = self.books.instance.habits().is_server;
        let Some(task) = self.tasks.get_mut(&pid) else { return };
        if (task.duty.is_none() || task.start.is_some()) && (carried_calls > 0 || !is_server) {
            (task.duty, task.has_calls) = (Some(Duty::Client), is_server);
        }
    }

    /// It comes before the time of the report that has these fields.
    pub(super) fn identify(&mut self, pid: u32, fields: &[FieldValue]) {
        let Some(identity) = self.books.instance.identity(pid, fields) else { return };
        let before = self.tasks.get(&pid).and_then(|task| task.connection.session.pid);
        let leader =
            self.workers.introduce(pid, before, &identity).and_then(|leader| self.tasks.get(&leader));
        let leader = leader.map(|leader| leader.connection.session.clone());
        let Some(task) = self.tasks.get_mut(&pid) else { return };
        let (now, was_client) = (task.timeline.charged_until(), task.duty == Some(Duty::Client));
        let begins_to_serve = task.duty == Some(Duty::Background) && identity.duty == Duty::Client;
        if begins_to_serve || task.connection.is_left_for(&identity) {
            if let Some(history) = self.books.causes.histories.get_mut(&pid) {
                history.hand_over(&task.connection.session, was_client, now);
            }
            task.calls.running = None;
            task.exchanges.break_off();
            self.only_has_left |= was_client && identity.pid.is_none() && self.only_pid == Some(pid);
        }
        task.duty = Some(identity.duty);
        task.has_calls = self.books.instance.habits().is_server;
        let is_starting = identity.is_starting;
        self.books.sessions.describe(&mut task.connection, identity, leader.as_ref(), now);
        if is_starting {
            task.start.get_or_insert_default();
        } else {
            self.end_start(pid);
        }
    }
}
