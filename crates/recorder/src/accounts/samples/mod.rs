//! Giving each sampled stack its session, statement and wait event.

mod cycles;
mod table;

use std::io;

use cycles::Cycles;
use rustc_hash::FxHashMap;
use table::Table;
use waitscope_capture::{Activity, Reason, Report, StackCopy, StackNews};
use waitscope_engines::{Duty, Request};
use waitscope_host::{Process, monotonic_now};
use waitscope_model::{
    Counter, Interval, Layer, LayerPath, Metric, Nanos, Record, SECOND, Sample, StackId, Subject, WaitKind,
    Work,
};

use super::{
    Accounts,
    statements::{Known, Placeholder},
};
use crate::{Sink, stacks::Unwinder};

/// A stack whose owner is not known yet.
#[derive(Clone, Copy)]
struct Taken {
    at: Nanos,
    stack: StackId,
    wait: u32,
    activity: Activity,
    nest: u64,
    cost: Cost,
}

#[derive(Clone, Copy)]
enum Cost {
    Cpu(Nanos),
    /// It stands for so many.
    Sleeps(u64),
}

pub struct Samples {
    pub unwinder: Unwinder,
    table: Table,
    period: Nanos,
    cycles: Option<Cycles>,
    /// No probe tells where calls end.
    is_alone: bool,
    /// By thread. As its time does, they go to the statement that its next report names.
    waiting: FxHashMap<u32, Vec<Taken>>,
    /// By thread: the rest of its sleep, and how many sleeps that stands for.
    asleep: FxHashMap<u32, (Sample, u64)>,
    done: Vec<Sample>,
}

impl Samples {
    pub fn new(unwinder: Unwinder, hertz: u32, has_pmu: bool, is_alone: bool) -> Self {
        let (period, (table, waiting, asleep, done)) =
            (SECOND / Nanos::from(hertz.max(1)), Default::default());
        let cycles = has_pmu.then(|| Cycles::new(period));
        Self { unwinder, table, period, cycles, is_alone, waiting, asleep, done }
    }

    fn take(&mut self, copy: &StackCopy) -> Taken {
        let &StackCopy { at, tid, wait, activity, nest, .. } = copy;
        let cost = match (copy.sleeps, &mut self.cycles) {
            (Some(sleeps), _) => Cost::Sleeps(sleeps),
            (None, Some(cycles)) => Cost::Cpu(cycles.time_of_sample(tid, copy.cpu_time)),
            (None, None) => Cost::Cpu(self.period),
        };
        let unwound = self.unwinder.unwind(copy);
        Taken { at, stack: self.table.id(unwound, &self.unwinder, at), wait, activity, nest, cost }
    }

    fn wake(&mut self, tid: u32, at: Nanos, recorded: Interval) {
        if let Some(mut sleep) = self.asleep.remove(&tid) {
            charge(&mut sleep, at, recorded, &mut self.done);
        }
    }
}

/// Makes a sample of the sleep so far.
fn charge((rest, sleeps): &mut (Sample, u64), until: Nanos, recorded: Interval, done: &mut Vec<Sample>) {
    let (from, until) = (rest.at.max(recorded.start), until.min(recorded.end));
    if from < until {
        done.push(Sample { at: from, weight: (until - from).saturating_mul(*sleeps), ..*rest });
        (rest.at, rest.count) = (until, Some(0));
    }
}

impl Accounts {
    pub(super) fn take_stack(&mut self, news: &StackNews) {
        let Some(samples) = &mut self.samples else { return };
        let copy = match *news {
            StackNews::Woken { tid, at } => return samples.wake(tid, at, self.books.ledger.recorded),
            StackNews::Taken(ref copy) => copy,
        };
        let task = self.tasks.get(&copy.tid);
        if task.is_some_and(|it| {
            it.duty == Some(Duty::Client) && !self.books.ledger.takes(it.connection.session.id)
        }) {
            return;
        }
        let taken = samples.take(copy);
        let is_known = task.is_some_and(|task| task.duty != Some(Duty::Client) || task.running().is_some());
        let is_idle = self.is_going_idle(&taken);
        match self
            .samples
            .as_mut()
            .filter(|it| !(is_known || is_idle || it.is_alone || copy.sleeps.is_some()))
        {
            Some(samples) => samples.waiting.entry(copy.tid).or_default().push(taken),
            None => self.file(copy.tid, taken, None),
        }
    }

    /// For a process that has just been adopted in a sleep that is no idle time.
    pub fn take_sleeper(&mut self, process: &Process, wait: u32) {
        if !self.is_worth_a_sample(process.pid, wait) {
            return;
        }
        let Some(Samples { unwinder, table, .. }) = &mut self.samples else { return };
        let (at, Some(unwound)) = (monotonic_now(), unwinder.unwind_sleeper(process)) else { return };
        let stack = table.id(unwound, unwinder, at);
        let taken = Taken { at, stack, wait, activity: Activity::Unknown, nest: 0, cost: Cost::Sleeps(1) };
        self.file(process.pid, taken, None);
    }

    /// `statement` is the one that a client's report was about.
    pub(super) fn file_samples(&mut self, report: &Report, statement: Option<Known>) {
        let (pid, Some(samples)) = (report.task.pid, &mut self.samples) else { return };
        let worker = self.tasks.get_mut(&pid).filter(|task| matches!(task.duty, Some(Duty::Worker { .. })));
        // A leader that sleeps is not sampled, and so has not named its statement.
        if let Some((task, view)) = worker.zip(report.statement.as_ref()).filter(|_| samples.is_alone) {
            let own = task.calls.identify(view, &Request::default(), &mut self.books.statements);
            task.served = own.map(|own| (Interval::default(), own.statement)).or(task.served);
        }
        if report.reason == Reason::Exit {
            samples.wake(pid, report.end, self.books.ledger.recorded);
        }
        let waiting = samples.waiting.remove(&pid).unwrap_or_default();
        waiting.into_iter().for_each(|taken| self.file(pid, taken, statement));
    }

    fn is_going_idle(&self, taken: &Taken) -> bool {
        let plan = self.instance().plan();
        taken.activity == Activity::BetweenCalls && (plan.marks.is_some() || taken.wait == plan.client_wait)
    }

    /// A background process that waits for work holds up nobody.
    fn is_worth_a_sample(&self, tid: u32, wait: u32) -> bool {
        let habits = self.instance().habits();
        let is_background = self.tasks.get(&tid).is_none_or(|task| task.duty == Some(Duty::Background));
        let rests = match wait {
            0 => habits.rests_unannounced || tid == self.main_pid && habits.main_listens,
            _ => self.instance().wait(wait).kind == WaitKind::Idle,
        };
        !(is_background && rests)
    }

    fn file(&mut self, tid: u32, taken: Taken, statement: Option<Known>) {
        let Taken { at, stack, wait, nest, cost, .. } = taken;
        let Some(task) = self.tasks.get(&tid).filter(|it| self.books.ledger.takes(it.connection.session.id))
        else {
            return;
        };
        let layer = self.samples.as_mut().map(|it| it.table.use_layer(stack, at).layer);
        let is_leaving = task.has_calls && layer == Some(Layer::Exit);
        let leader = self.workers.leader_of(task).and_then(|leader| self.tasks.get(&leader));
        let (work, statement) = match task.duty {
            Some(Duty::Client) if self.is_going_idle(&taken) => (Work::Idle, None),
            Some(Duty::Client) if is_leaving => (Work::Call, Some(Placeholder::Disconnecting.into())),
            Some(Duty::Client) => (Work::Call, statement.or(task.running()).or(Some(task.placeholder()))),
            Some(Duty::Worker { .. }) if leader.is_none_or(|it| it.duty != Some(Duty::Background)) => {
                (Work::Call, task.served.map(|(_, it)| it).or(leader.and_then(|it| it.running())))
            }
            _ => (Work::Background, None),
        };
        let session = Some(task.connection.session.id);
        if matches!(cost, Cost::Sleeps(_)) && !self.is_worth_a_sample(tid, wait) {
            return;
        }
        let books = &mut self.books;
        books.statements.is_urgent = true;
        let statement =
            books.causes.definitions.innermost(nest, statement.map(|it| it.id), &mut books.statements);
        // As in the totals, the way into the wait for a client is plain CPU time.
        let is_plain = matches!(cost, Cost::Cpu(_)) && wait == books.instance.plan().client_wait;
        let subject = Subject { session, statement, label: books.label(if is_plain { 0 } else { wait }) };
        let sample = Sample { at, subject, stack, work, is_blocked: false, weight: 0, count: Some(1) };
        let Some(samples) = &mut self.samples else { return };
        match cost {
            Cost::Cpu(weight) => samples.done.push(Sample { weight, ..sample }),
            Cost::Sleeps(sleeps) => {
                _ = samples.asleep.insert(tid, (Sample { is_blocked: true, ..sample }, sleeps))
            }
        }
    }

    /// It comes before the books are written, which have the entities that samples name.
    pub(super) fn close_samples(&mut self, until: Nanos, writer: &mut impl Sink) -> io::Result<()> {
        let (recorded, Some(samples)) = (self.books.ledger.recorded, &mut self.samples) else {
            return Ok(());
        };
        let is_overdue = |_: &u32, all: &mut Vec<Taken>| until >= recorded.end || all[0].at + SECOND < until;
        for (tid, all) in samples.waiting.extract_if(is_overdue).collect::<Vec<_>>() {
            all.into_iter().for_each(|taken| self.file(tid, taken, None));
        }
        let Some(Samples { table, asleep, done, .. }) = &mut self.samples else { return Ok(()) };
        asleep.values_mut().for_each(|sleep| charge(sleep, until, recorded, done));
        let mut layers = FxHashMap::<(Nanos, Subject, LayerPath), u64>::default();
        for sample in done.drain(..).filter(|it| (recorded.start..recorded.end).contains(&it.at)) {
            let layer = table.use_layer(sample.stack, until);
            if sample.work == Work::Call && !sample.is_blocked && sample.subject.label.is_none() {
                let second = self.books.ledger.second_of(sample.at);
                *layers.entry((second.start, sample.subject, layer)).or_default() += 1;
            }
            self.books.records.push(Record::Sample(sample));
        }
        self.books.records.extend(layers.into_iter().map(|((start, subject, layer), value)| {
            let interval = Interval::new(start, recorded.end.min(start + SECOND));
            Record::Counter(Counter { interval, subject, metric: Metric::CpuSamples(layer), value })
        }));
        table.write(until, writer)
    }
}
