//! Posting pieces of time to the ledger, and handing its records to the capture.

use std::io;

use smallvec::SmallVec;
use waitscope_engines::Instance;
use waitscope_format::EntityRef;
use waitscope_model::{Interval, LabelId, Nanos, Record, SessionId, State, Work};

use super::{
    labels::Labels,
    ledger::{Ledger, Owner, Time},
    sessions::Sessions,
    statements::Statements,
    timeline::Piece,
};
use crate::{
    Sink,
    causes::{Causes, Context},
    tracing::WaitCpu,
};

pub struct Books {
    pub instance: Box<dyn Instance>,
    pub ledger: Ledger,
    pub statements: Statements,
    pub sessions: Sessions,
    pub causes: Causes,
    labels: Labels,
    pub wait_cpu: Option<WaitCpu>,
    /// Timed records that the ledger does not hold.
    pub records: Vec<Record>,
}

impl Books {
    pub fn new(instance: Box<dyn Instance>, statements: Statements, causes: Causes) -> Self {
        let (ledger, sessions, labels, records) = Default::default();
        Self { instance, ledger, statements, sessions, causes, labels, wait_cpu: None, records }
    }

    pub fn replace_instance(&mut self, instance: Box<dyn Instance>) {
        self.instance = instance;
        self.labels.forget_words();
    }

    /// Whether the server runs statements that the probes cannot see.
    pub fn lacks_statements(&self) -> bool {
        let marks = self.instance.plan().marks.as_ref();
        marks.is_some_and(|marks| marks.session.statement == 0) && self.instance.habits().is_server
    }

    pub fn for_causes<'a>(
        &'a mut self,
        main_pid: u32,
        host_pid: &'a dyn Fn(u32) -> Option<u32>,
    ) -> (&'a mut Causes, Context<'a>) {
        let Self { instance, ledger, statements, causes, labels, .. } = self;
        (causes, Context { instance: &**instance, labels, ledger, statements, main_pid, host_pid })
    }

    /// Posts the piece's idle time. There only the state matters, and a marked wait for the next call.
    pub fn post_idle(&mut self, piece: &Piece, session: SessionId, background: bool) {
        if let Some(history) = self.causes.histories.get_mut(&piece.pid) {
            let longest =
                piece.cells.iter().filter(|cell| cell.work != Work::Call).max_by_key(|cell| cell.nanos);
            history.add_idle(piece.idle, longest.is_some_and(|cell| cell.work == Work::IdleInTransaction));
        }
        for work in [Work::Idle, Work::IdleInTransaction]
            .into_iter()
            .filter(|&work| piece.cells.iter().any(|cell| cell.work == work))
        {
            let is_marked = self.instance.plan().marks.is_some();
            let mut times = SmallVec::<[Time; 8]>::new();
            for cell in piece.cells.iter().filter(|cell| cell.work == work) {
                let label = if is_marked { self.label(cell.wait) } else { None };
                let count = label.map_or(0, |_| cell.count);
                if cell.nanos > 0 || count > 0 {
                    times.push(Time { label, state: Some(cell.state), nanos: cell.nanos, count });
                }
            }
            if background && !is_marked && !times.is_empty() {
                // A replication connection between commands. Its sleep is a wait like any other.
                let label = self.label(self.instance.plan().client_wait);
                let asleep = times.iter_mut().filter(|time| time.state == Some(State::Blocked));
                asleep.for_each(|time| time.label = label);
            }
            let work = if background { Work::Background } else { work };
            // A wait that never slept has no time of its own, and is counted all the same.
            let during = Interval::new(piece.idle.start, piece.idle.end.max(piece.idle.start + 1));
            self.ledger.charge(Owner { session, statement: None, work }, during, &times);
        }
    }

    /// Posts the rest of the piece.
    pub fn post_work(&mut self, piece: &Piece, owner: Owner) {
        let mut times = SmallVec::<[Time; 8]>::new();
        for cell in piece.cells.iter().filter(|cell| cell.work == Work::Call) {
            let label = self.label(cell.wait);
            times.push(Time { label, state: Some(cell.state), nanos: cell.nanos, count: cell.count });
        }
        self.move_cpu_into_waits(piece, &mut times);
        if piece.unaccounted > 0 {
            times.push(Time { label: None, state: None, nanos: piece.unaccounted, count: 0 });
        }
        self.ledger.charge(owner, piece.calls, &times);
        if let Some(history) =
            self.causes.histories.get_mut(&piece.pid).filter(|_| piece.calls.duration() > 0)
        {
            history.add_work(piece.calls, owner, &times);
        }
    }

    fn move_cpu_into_waits(&mut self, piece: &Piece, times: &mut SmallVec<[Time; 8]>) {
        let Some(wait_cpu) = self.wait_cpu.as_mut().filter(|_| piece.calls.duration() > 0) else { return };
        let mut own = Time { label: None, state: Some(State::OnCpu), nanos: 0, count: 0 };
        times.retain(|time| {
            let is_cpu = time.state == own.state;
            if is_cpu {
                (own.nanos, own.count) = (own.nanos + time.nanos, own.count + time.count);
            }
            !is_cpu
        });
        let mut in_waits = SmallVec::new();
        for spent in wait_cpu.take(piece.pid, piece.calls) {
            let (label, nanos) = (self.labels.id(spent.word, &*self.instance), spent.nanos.min(own.nanos));
            own.nanos -= nanos;
            Time { label, nanos, count: spent.counts.into(), ..own }.add_to(&mut in_waits);
        }
        times.extend(in_waits.into_iter().chain([own]));
    }

    pub fn label(&mut self, word: u32) -> Option<LabelId> {
        self.labels.id(word, &*self.instance)
    }

    /// Gives the writer every second that starts before `until`, each after the entities it names.
    pub fn write(&mut self, until: Nanos, writer: &mut impl Sink) -> io::Result<()> {
        self.ledger.close(until, &mut self.records);
        self.wait_cpu.iter_mut().for_each(|it| it.sweep(until));
        let Self { labels, statements, sessions, causes, records, .. } = self;
        let lists =
            [&mut labels.news, &mut statements.news, &mut sessions.news, &mut causes.table.news, records];
        lists.into_iter().flat_map(|list| list.drain(..)).try_for_each(|record| writer.write(record))?;
        causes.forget_the_past(until).into_iter().for_each(|id| writer.forget(EntityRef::Cause(id)));
        for (_, id) in self.sessions.retired.extract_if(.., |(since, _)| *since < until) {
            writer.forget(EntityRef::Session(id));
        }
        Ok(())
    }
}
