//! Counting parallel workers toward their leader's statement.

use rustc_hash::FxHashMap;
use waitscope_engines::{Duty, Identity};
use waitscope_model::{Interval, Nanos, SessionId, Work};

use super::{
    books::Books,
    ledger::Owner,
    statements::{Known, Placeholder},
    task::Task,
    timeline::Piece,
};

/// A process can name a leader that never runs a statement.
const MOST_HELD: usize = 4096;

/// A worker's time, from before its leader had named a statement.
struct Held {
    leader: u32,
    session: SessionId,
    piece: Piece,
}

#[derive(Default)]
pub struct Workers {
    /// The host's pid for each of the database's own. Workers know their leaders by the latter.
    host_pids: FxHashMap<u32, u32>,
    held: Vec<Held>,
    /// Workers that have ended while some of their time is held.
    lingering: Vec<SessionId>,
}

impl Workers {
    fn forget(&mut self, host_pid: u32, pid: Option<u32>) {
        if let Some(pid) = pid.filter(|pid| self.host_pids.get(pid) == Some(&host_pid)) {
            self.host_pids.remove(&pid);
        }
    }

    /// Notes who a process is, in place of who it was `before`, and gives its leader's host pid.
    pub fn introduce(&mut self, host_pid: u32, before: Option<u32>, identity: &Identity) -> Option<u32> {
        self.forget(host_pid, before);
        self.host_pids.insert(identity.pid?, host_pid);
        let Duty::Worker { leader } = identity.duty else { return None };
        self.host_pids.get(&leader).copied()
    }

    pub fn host_pid(&self, pid: u32) -> Option<u32> {
        self.host_pids.get(&pid).copied()
    }

    pub fn leader_of(&self, task: &Task) -> Option<u32> {
        let Some(Duty::Worker { leader }) = task.duty else { return None };
        self.host_pids.get(&leader).copied()
    }

    pub fn post(&mut self, tasks: &mut FxHashMap<u32, Task>, pid: u32, piece: &Piece, books: &mut Books) {
        let worker = &tasks[&pid];
        let leader = self.leader_of(worker).and_then(|leader| tasks.get(&leader));
        // While its leader's calls went unreported, the statement that it took may have ended already.
        let lapses = leader.map_or(worker.lapses, |leader| leader.lapses);
        let statement = match (worker.served.filter(|_| worker.lapses == lapses), leader) {
            (Some((_, statement)), _) => statement,
            (None, Some(leader)) if leader.duty == Some(Duty::Background) => {
                return books.post_work(piece, worker.background_owner());
            }
            (None, Some(leader)) => {
                let ended =
                    leader.served.filter(|(call, _)| (call.start..=call.end).contains(&worker.id.birth));
                let overflow = (self.held.len() >= MOST_HELD).then(|| Placeholder::Other.into());
                let Some(statement) = ended.map(|(_, statement)| statement).or(leader.running()).or(overflow)
                else {
                    let session = worker.connection.session.id;
                    return self.held.push(Held { leader: leader.id.pid, session, piece: piece.clone() });
                };
                statement
            }
            (None, None) => Placeholder::NoStatement.into(),
        };
        books.post_work(piece, worker.owner(statement));
        if let Some(worker) = tasks.get_mut(&pid).filter(|_| !statement.is_placeholder()) {
            (worker.served, worker.lapses) = (Some((Interval::default(), statement)), lapses);
        }
    }

    /// Posts what was held for the leader with this host pid.
    pub fn release(&mut self, leader: u32, statement: Known, books: &mut Books) {
        if self.held.is_empty() {
            return;
        }
        for Held { session, piece, .. } in self.held.extract_if(.., |held| held.leader == leader) {
            books.post_work(&piece, Owner { session, statement: Some(statement.id), work: Work::Call });
        }
        let free =
            self.lingering.extract_if(.., |session| self.held.iter().all(|held| held.session != *session));
        books.sessions.retired.extend(free.map(|session| (books.statements.now, session)));
    }

    /// Lets go of a process that has ended, whether it was a leader or a worker.
    pub fn part_with(&mut self, task: &Task, now: Nanos, books: &mut Books) {
        self.release(task.id.pid, task.placeholder(), books);
        let session = &task.connection.session;
        self.forget(task.id.pid, session.pid);
        if self.held.iter().any(|held| held.session == session.id) {
            self.lingering.push(session.id);
        } else {
            books.sessions.close(&task.connection, now);
        }
    }
}

#[cfg(test)]
mod tests {
    use waitscope_capture::TaskId;
    use waitscope_host::Host;
    use waitscope_model::{Record, SECOND};

    use super::{super::statements::Statements, *};
    use crate::causes::{Causes, Relations};

    /// The leader is 1, and its worker 2.
    fn leader_and_worker() -> (Workers, FxHashMap<u32, Task>, Books) {
        let host = Host::local();
        let instance = waitscope_engines::select_any(&host, Some(std::process::id())).unwrap().instance;
        let causes = Causes::new(&host, SECOND, Relations::default());
        let mut books = Books::new(instance, Statements::new(10, false), causes);
        books.ledger.recorded = Interval::new(0, SECOND);
        let mut task = |pid| Task::new(TaskId { pid, birth: 0 }, false, books.sessions.open(pid));
        let (leader, mut worker) = (task(1), task(2));
        worker.duty = Some(Duty::Worker { leader: 1 });
        let workers = Workers { host_pids: FxHashMap::from_iter([(1, 1)]), ..Workers::default() };
        (workers, FxHashMap::from_iter([(1, leader), (2, worker)]), books)
    }

    #[test]
    fn a_worker_keeps_its_statement_unless_its_leaders_calls_went_unreported() {
        let (mut workers, mut tasks, mut books) = leader_and_worker();
        let [stale, true_one] =
            ["select a", "select b"].map(|it| books.statements.intern(it.as_bytes(), false));
        let served = [(stale, 0), (true_one, 0), (true_one, 1)].map(|(statement, lapses)| {
            let leader = tasks.get_mut(&1).unwrap();
            (leader.calls.running, leader.lapses) = (Some(statement.into()), lapses);
            workers.post(&mut tasks, 2, &Piece::default(), &mut books);
            tasks[&2].served.unwrap().1
        });
        assert_eq!(served, [stale, stale, true_one]);
    }

    #[test]
    fn a_leader_that_names_no_statement_holds_up_only_so_much_and_no_time_is_lost() {
        let (mut workers, mut tasks, mut books) = leader_and_worker();
        for at in 0..MOST_HELD as Nanos + 100 {
            let piece =
                Piece { pid: 2, calls: Interval::new(at, at + 1), unaccounted: 1, ..Piece::default() };
            workers.post(&mut tasks, 2, &piece, &mut books);
        }
        assert_eq!(workers.held.len(), MOST_HELD);
        workers.release(1, Placeholder::NoStatement.into(), &mut books);

        let mut records = Vec::new();
        books.ledger.close(SECOND, &mut records);
        let sums = records.iter().filter_map(|record| match record {
            Record::Total(total) => Some((total.key.subject.statement?, total.nanos as usize)),
            _ => None,
        });
        let expected = [(Placeholder::Other, 100), (Placeholder::NoStatement, MOST_HELD)];
        assert_eq!(Vec::from_iter(sums), expected.map(|(which, nanos)| (Known::from(which).id, nanos)));
    }
}
