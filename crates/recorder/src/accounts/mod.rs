//! Turns the probes' reports and snapshots into totals by session and statement.

mod books;
mod calls;
mod cpu_split;
mod division;
mod dormancy;
mod gaps;
mod handles;
mod identities;
mod labels;
mod ledger;
mod samples;
mod seconds;
mod sessions;
mod starting;
mod statements;
mod task;
mod timeline;
mod traffic;
mod untold;
mod workers;

use books::Books;
pub use division::{Share, Spot, fit};
pub use labels::Labels;
use labels::{ASLEEP, AWAITING_CONNECTIONS};
pub use ledger::{Ledger, Owner, Time};
use rustc_hash::FxHashMap;
pub use samples::Samples;
pub use sessions::{Connection, Sessions};
use statements::Placeholder;
pub use statements::Statements;
use task::Task;
use timeline::Piece;
use waitscope_capture::{Event, Reason, Report, Snapshot, TaskId};
use waitscope_engines::{Duty, Instance};
use waitscope_host::monotonic_now;
use waitscope_model::{Interval, LossKind, Nanos, SECOND, State, Work};
use workers::Workers;

use crate::{
    Options,
    causes::{Causes, History},
    detail::Detail,
};

pub struct Accounts {
    books: Books,
    /// By the host's pid.
    tasks: FxHashMap<u32, Task>,
    workers: Workers,
    pub samples: Option<Samples>,
    only_pid: Option<u32>,
    /// The one session that is wanted has left its thread.
    only_has_left: bool,
    main_pid: u32,
    main_ended: Option<Nanos>,
    shed: bool,
    /// Otherwise no process need be searched for one.
    has_lock_waits: bool,
    piece: Piece,
    carried_calls: u64,
    uncounted_calls: u64,
    untracked_sessions: u64,
    unknown_processes: u64,
}

impl Accounts {
    pub fn new(
        instance: Box<dyn Instance>,
        only_pid: Option<u32>,
        options: &Options,
        causes: Causes,
    ) -> Self {
        let statements =
            Statements::new(options.statements, options.literals).in_dialect(instance.habits().dialect);
        let mut books = Books::new(instance, statements.rationed(), causes);
        // The other processes are followed all the same, since they are what this one waits for.
        books.ledger.only = only_pid.map(|_| Default::default());
        Self {
            books,
            tasks: FxHashMap::default(),
            workers: Workers::default(),
            samples: None,
            only_pid,
            only_has_left: false,
            main_pid: 0,
            main_ended: None,
            shed: false,
            has_lock_waits: false,
            piece: Piece::default(),
            carried_calls: 0,
            uncounted_calls: 0,
            untracked_sessions: 0,
            unknown_processes: 0,
        }
    }

    pub fn begin(&mut self, start: Nanos) {
        self.books.ledger.recorded = Interval::new(start, Nanos::MAX);
        if !self.follows(self.main_pid) {
            self.main_ended = Some(start);
        }
    }

    pub fn end_at(&mut self, end: Nanos) {
        self.books.ledger.recorded.end = end;
    }

    pub fn replace_instance(&mut self, instance: Box<dyn Instance>) {
        self.books.replace_instance(instance);
        // It stands if the new one ends before it is adopted.
        self.main_ended = Some(monotonic_now());
    }

    pub fn instance(&self) -> &dyn Instance {
        &*self.books.instance
    }

    /// Says whether system calls are seen. They, or else marks, tell the CPU time inside waits in place of samples.
    pub fn time_waits_exactly(&mut self, sees_calls: bool) {
        let is_marked = self.instance().plan().marks.is_some();
        self.books.wait_cpu = (sees_calls && !is_marked).then(Default::default);
        self.books.ledger.time_waits_exactly(sees_calls || is_marked);
        self.books.causes.times_waits = !sees_calls;
    }

    /// It comes before the reports up to `until`, whose time it divides.
    pub fn poll(&mut self, detail: &mut Detail, until: Nanos, is_last: bool) {
        let Books { instance, ledger, wait_cpu, .. } = &mut self.books;
        detail.poll(until, is_last, ledger.recorded, &**instance, wait_cpu.as_mut());
    }

    pub fn shed_statements(&mut self) {
        self.shed = true;
    }

    /// Gives whether the instance's plan has changed so.
    pub fn shed_marks(&mut self) -> bool {
        self.books.instance.shed_marks()
    }

    pub fn follows_none(&self) -> bool {
        self.tasks.is_empty()
    }

    pub fn processes(&self) -> usize {
        self.tasks.values().filter(|task| self.wants(task)).count()
    }

    pub fn follows(&self, pid: u32) -> bool {
        self.tasks.contains_key(&pid)
    }

    /// When the main process ended, if it did within the recording.
    pub fn main_ended(&self) -> Option<Nanos> {
        self.main_ended.filter(|&at| at < self.books.ledger.recorded.end)
    }

    pub fn only_session_ended(&self) -> bool {
        self.only_has_left || self.only_pid.is_some_and(|pid| !self.follows(pid))
    }

    pub fn losses(&self) -> [(LossKind, u64); 6] {
        [
            (LossKind::BufferFull, self.carried_calls),
            (LossKind::StatementTableFull, self.books.statements.overflows),
            (LossKind::UncountedExecutions, self.uncounted_calls),
            (LossKind::Untracked, self.untracked_sessions),
            (LossKind::UnknownProcesses, self.unknown_processes),
            (LossKind::SlowCallsDropped, self.books.causes.slow_calls.dropped),
        ]
    }

    /// Takes the first look at a process that is older than the probes.
    pub fn adopt(&mut self, event: &Event, is_main: bool) {
        if let Event::Report(report) = event {
            self.open(report.task, true);
            if is_main {
                (self.main_pid, self.main_ended) = (report.task.pid, None);
            }
        }
        self.event(event);
    }

    /// Whether no report has said who the task is, as when its ring was full.
    pub fn is_stranger(&self, id: TaskId) -> bool {
        self.tasks.get(&id.pid).is_none_or(|task| task.id.birth < id.birth)
    }

    pub fn event(&mut self, event: &Event) {
        let Books { causes, instance, statements, .. } = &mut self.books;
        match event {
            Event::Report(report) => self.report(report),
            Event::Definition(definition) => causes.define(definition, &**instance, statements),
            Event::Parse(text) => instance.note_parse(text),
            Event::Stack(news) => self.take_stack(news),
        }
    }

    pub fn report(&mut self, report: &Report) {
        let pid = report.task.pid;
        self.books.statements.now = report.end;
        // A statement that sleeps or runs long may be the one that matters.
        self.books.statements.is_urgent = report.reason == Reason::Progress;
        if self.tasks.get(&pid).is_none_or(|task| task.id != report.task) {
            self.open(report.task, false);
        }
        if let Some(fields) = &report.identity {
            self.identify(pid, &fields[..]);
        } else if report.reason == Reason::Exit {
            self.identify_by_calls(pid, report.carried_calls);
        }
        self.admit(pid);
        self.rouse(pid);
        if let Some(history) = self.books.causes.histories.get_mut(&pid) {
            history.add_episodes(report.episodes, None);
            history.lock_wait_since = report.enters_lock_wait.then_some(report.end);
            self.has_lock_waits |= report.enters_lock_wait;
        }
        self.piece.pid = pid;
        let Some(task) = self.tasks.get_mut(&pid) else { return };
        (task.sequence, task.charged_calls) = (report.sequence, 0);
        task.timeline.settle(report.cells, report.end, &mut self.piece);
        let mut served = None;
        if task.duty == Some(Duty::Client) {
            let was_untracked = task.untracked;
            let mixed = report.carried_calls > 0 || self.shed || self.books.lacks_statements();
            let (statement, uncounted) = task.serve(report, &self.piece, mixed, &mut self.books);
            served = Some(statement);
            self.uncounted_calls += u64::from(uncounted);
            self.untracked_sessions += u64::from(task.untracked && !was_untracked);
            self.carried_calls += if self.shed { 0 } else { u64::from(report.carried_calls) };
            if report.reason != Reason::Progress || task.running().is_some() {
                self.workers.release(pid, statement, &mut self.books);
            }
        } else {
            self.post_unattended(pid);
        }
        self.admit(pid);
        self.file_samples(report, served);
        if report.reason == Reason::Exit {
            self.close(pid, report.end);
        }
    }

    /// Charges what is certain of a task's unreported time, or all of it if this is the `last`
    /// chance. Gives whether the probes should go on following the task.
    pub fn snapshot(&mut self, snapshot: &Snapshot, last: bool) -> bool {
        let pid = snapshot.task.pid;
        if snapshot.ended && self.is_stranger(snapshot.task) {
            self.open(snapshot.task, false);
        }
        let Some(task) = self.tasks.get(&pid).filter(|task| task.id == snapshot.task) else {
            return !snapshot.ended;
        };
        // Otherwise a newer report has covered this time already.
        if task.sequence == snapshot.sequence && !self.let_sleep(snapshot, last) {
            self.rouse(pid);
            if let Some(history) = self.books.causes.histories.get_mut(&pid) {
                history.add_episodes(&snapshot.episodes, snapshot.open_sleep);
                let for_lock =
                    snapshot.open_sleep.filter(|it| self.books.instance.plan().is_lock_wait(it.wait));
                history.lock_wait_since = for_lock.map(|sleep| sleep.during.start);
                self.has_lock_waits |= for_lock.is_some();
            }
            self.piece.pid = pid;
            self.charge_snapshot(snapshot, last || snapshot.ended);
        }
        if snapshot.ended {
            self.close(pid, snapshot.end);
        }
        !snapshot.ended
    }

    fn charge_snapshot(&mut self, snapshot: &Snapshot, last: bool) {
        if snapshot.ended {
            self.identify_by_calls(snapshot.task.pid, snapshot.carried_calls);
        }
        let Some(task) = self.tasks.get_mut(&snapshot.task.pid) else { return };
        self.unknown_processes += u64::from(snapshot.ended && task.duty.is_none());
        if task.duty != Some(Duty::Client) {
            task.timeline.advance(snapshot.cells.iter(), snapshot.end, &mut self.piece);
            return self.post_unattended(snapshot.task.pid);
        }
        let (session, mixed) = (
            task.connection.session.id,
            snapshot.carried_calls > task.charged_calls || self.shed || self.books.lacks_statements(),
        );
        let idle = snapshot.cells.iter().filter(|cell| cell.work != Work::Call);
        task.timeline.advance(idle, snapshot.end, &mut self.piece);
        self.books.post_idle(&self.piece, session, false);
        // Only a long reply has sent anything since the latest report.
        if let Some(tcp) = snapshot.tcp.filter(|tcp| task.has_calls && task.exchanges.is_behind(tcp)) {
            task.exchanges.count(tcp, self.books.ledger.traffic(snapshot.end - 1, session));
        }

        // A call that has not yet named its statement soon will, so its time waits for that.
        let overdue = snapshot.end.saturating_sub(task.timeline.charged_until()) > SECOND;
        let statement = match task.running() {
            _ if mixed => Placeholder::Other.into(),
            Some(running) => running,
            None if snapshot.carried_calls > 0 => Placeholder::Other.into(),
            None if last || overdue || !self.books.instance.habits().is_server => task.placeholder(),
            None => return,
        };
        task.timeline.advance(snapshot.cells.iter(), snapshot.end, &mut self.piece);
        self.books.post_work(&self.piece, task.owner(statement));
        if last && !self.shed {
            self.carried_calls += u64::from(snapshot.carried_calls);
        }
        if mixed {
            let was_inspected =
                snapshot.open_sleep.is_some_and(|it| task.inspected_sleep == Some(it.during.start));
            task.calls.running.take_if(|_| !was_inspected || self.shed);
            task.lapses += u32::from(snapshot.carried_calls > task.charged_calls);
            task.charged_calls = snapshot.carried_calls;
            task.end_call(None, snapshot.end, false, &mut self.books);
            self.workers.release(snapshot.task.pid, statement, &mut self.books);
        }
    }

    /// Posts the latest piece for a process that has no client of its own.
    fn post_unattended(&mut self, pid: u32) {
        if self.hold_start(pid) {
            return;
        }
        let task = &self.tasks[&pid];
        if let Some(Duty::Worker { .. }) = task.duty {
            return self.workers.post(&mut self.tasks, pid, &self.piece, &mut self.books);
        }
        let habits = self.books.instance.habits();
        let listens = pid == self.main_pid && habits.main_listens;
        if listens || habits.rests_unannounced {
            let asleep =
                self.piece.cells.iter_mut().filter(|cell| (cell.wait, cell.state) == (0, State::Blocked));
            asleep.for_each(|cell| cell.wait = if listens { AWAITING_CONNECTIONS } else { ASLEEP });
        }
        self.books.post_idle(&self.piece, task.connection.session.id, true);
        self.books.post_work(&self.piece, task.background_owner());
    }

    fn wants(&self, task: &Task) -> bool {
        self.only_pid.is_none_or(|only| task.id.pid == only || self.workers.leader_of(task) == Some(only))
    }

    /// Lets the ledger write the process's time, if only some are wanted and this is one.
    fn admit(&mut self, pid: u32) {
        if self.only_pid.is_some()
            && let Some(task) = self.tasks.get(&pid).filter(|task| self.wants(task))
        {
            self.books.ledger.only.get_or_insert_default().insert(task.connection.session.id);
        }
    }

    fn open(&mut self, id: TaskId, adopted: bool) {
        self.close(id.pid, id.birth);
        let connection = self.books.sessions.open(id.pid);
        self.books.causes.histories.insert(id.pid, History::default());
        self.tasks.insert(id.pid, Task::new(id, adopted, connection));
    }

    fn close(&mut self, pid: u32, now: Nanos) {
        self.end_start(pid);
        if let Some(task) = self.tasks.remove(&pid) {
            self.main_ended = self.main_ended.or((pid == self.main_pid).then_some(now));
            self.workers.part_with(&task, now, &mut self.books);
            if let Some(history) = self.books.causes.histories.get_mut(&pid) {
                history.describe(&task.connection.session, task.duty == Some(Duty::Client));
                (history.ended, history.lock_wait_since) = (Some(now), None);
            }
        }
    }
}
