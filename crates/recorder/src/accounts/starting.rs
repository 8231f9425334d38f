//! On a stalled host a new process takes long to learn its role. Until then, nobody knows whose time that is.

use std::mem;

use waitscope_engines::Duty;

use super::Accounts;

/// Each second adds one.
const MOST_PIECES: usize = 300;

impl Accounts {
    /// Gives whether it has kept the latest piece for later.
    pub(super) fn hold_start(&mut self, pid: u32) -> bool {
        let Some(pieces) = self.tasks.get_mut(&pid).and_then(|task| task.start.as_mut()) else {
            return false;
        };
        pieces.push(self.piece.clone());
        if pieces.len() >= MOST_PIECES {
            self.end_start(pid);
        }
        true
    }

    /// Posts what was kept, as the time of what the process is now.
    pub(super) fn end_start(&mut self, pid: u32) {
        let Some(pieces) = self.tasks.get_mut(&pid).and_then(|task| task.start.take()) else { return };
        self.admit(pid);
        for piece in pieces {
            let task = &self.tasks[&pid];
            if task.duty == Some(Duty::Client) {
                self.books.post_idle(&piece, task.connection.session.id, false);
                self.books.post_work(&piece, task.owner(task.placeholder()));
            } else {
                let latest = mem::replace(&mut self.piece, piece);
                self.post_unattended(pid);
                self.piece = latest;
            }
        }
    }
}
