//! A live trace: events as they happen, with no profile and no capture.

use std::time::Duration;

use waitscope_capture::check_host;
use waitscope_engines::{About, Error as Discovery, Instance, Target, select};
use waitscope_host::{Host, monotonic_now};
use waitscope_model::{Interval, MILLISECOND, Nanos, Record, SECOND, Total};

use super::{Scope, Summary, Tracer};
use crate::{Error, Priority, heap, server, stacks::Unwinder};

/// An event is stamped just before it can be read.
const LAG: Nanos = 2 * MILLISECOND;
const NAP: Duration = Duration::from_millis(20);

#[derive(Clone, Debug, Default)]
pub struct TraceOptions {
    /// A server's main process, one of its sessions, or any other program. Without it, the only server.
    pub pid: Option<u32>,
    pub sessions: Vec<u32>,
    pub logical: bool,
    pub clock: bool,
    pub literals: bool,
    /// Take the stack of each system call and read of a clock.
    pub stacks: bool,
    pub debuginfod: bool,
    pub connect: Option<String>,
    pub ring_bytes: Option<u32>,
}

#[derive(Clone, Copy, Debug)]
pub struct TraceSummary {
    pub duration: Nanos,
    pub lost_events: u64,
    pub lost_stacks: u64,
    /// All that it followed have ended.
    pub has_ended: bool,
}

pub struct Trace {
    instance: Option<Box<dyn Instance>>,
    tracer: Tracer,
    start: Nanos,
    /// What it traces, in words.
    pub target: String,
    /// Its source, and the sessions that there are now.
    pub opening: Vec<Record>,
    /// Sentences about what it costs, or cannot show.
    pub notes: Vec<String>,
}

impl Trace {
    pub fn attach(host: &Host, options: &TraceOptions) -> Result<Self, Error> {
        check_host(host)?;
        let _priority = Priority::raise();
        let connect = options.connect.as_deref();
        let (catalog, about, instance, only_pid) = match select(host, options.pid) {
            Ok(mut target) => {
                server::prove(host, &mut target, connect)?;
                let Target { about, instance, only_pid } = target;
                (server::relations(connect, &about, &*instance, None)?, about, Some(instance), only_pid)
            }
            Err(Discovery::NotDatabase { name, .. }) if connect.is_some() => {
                return Err(Error::Connect(format!("{name} is no database")));
            }
            Err(Discovery::NotDatabase { pid, name, .. }) => {
                (Default::default(), About::of_program(pid, name), None, None)
            }
            Err(error) => return Err(error.into()),
        };
        let scope = Scope {
            main_pid: about.main_pid,
            directory: instance.as_ref().map(|_| about.directory.clone()),
            sessions: if options.sessions.is_empty() {
                only_pid.into_iter().collect()
            } else {
                options.sessions.clone()
            },
            logical: options.logical,
            clock: options.clock,
            literals: options.literals,
            times_cpu: false,
            stacks: options.stacks,
            ring_bytes: options.ring_bytes,
        };
        let is_whole = scope.sessions.is_empty();
        let unwinder = options.stacks.then(|| Unwinder::new(host, &about, options.debuginfod, false));
        let (unwinder, start) = (unwinder.transpose()?, monotonic_now());
        let (mut tracer, mut notes) = Tracer::attach(host, scope, instance.as_deref(), catalog)?;
        tracer.threads.unwinder = unwinder;
        if let Some(instance) = &instance {
            notes.extend(instance.notes());
            let is_logical = options.logical && server::has_logical_io(&**instance);
            notes.extend((is_whole && is_logical).then(|| server::LOGICAL_EVERYWHERE.to_owned()));
            let lanes = tracer.threads.lanes.iter().filter(|(_, lane)| !is_whole && lane.is_wanted);
            notes.extend(lanes.filter_map(|(&pid, _)| asleep(host, pid, &**instance)));
        }
        let source = server::source(host, &about, "live".to_owned(), start);
        let opening = [source.into()].into_iter().chain(tracer.news()).collect();
        let target = match instance {
            Some(_) => format!("{about} (pid {})", about.main_pid),
            None => format!(
                "{} (pid {}), which is no database",
                about.directory.replace('\n', " "),
                about.main_pid
            ),
        };
        Ok(Self { instance, tracer, start, target, opening, notes })
    }

    /// `receive` is given the records of each moment, and may take its time: the probes never wait for it.
    pub fn run<E>(
        mut self,
        duration: Option<Duration>,
        should_stop: impl Fn() -> bool,
        mut receive: impl FnMut(&mut dyn Iterator<Item = Record>) -> Result<(), E>,
    ) -> Result<TraceSummary, E> {
        heap::keep_what_is_freed();
        let (began, mut events) = (monotonic_now(), Vec::new());
        let deadline = server::deadline(began, duration);
        loop {
            self.tracer.probes.wait(NAP);
            let has_ended = !self.tracer.follows_any();
            let is_last = has_ended || should_stop() || monotonic_now() >= deadline;
            let now = monotonic_now().saturating_sub(if is_last { 0 } else { LAG }).max(self.start);
            self.tracer
                .poll(now, is_last, self.instance.as_deref(), None, |event| events.push(Box::new(event)));
            self.tracer.forgotten.clear();
            receive(&mut self.tracer.news().chain(events.drain(..).map(Record::Event)))?;
            if is_last {
                return Ok(TraceSummary {
                    duration: now - began,
                    lost_events: self.tracer.probes.lost().0,
                    lost_stacks: self.tracer.probes.lost_stacks(),
                    has_ended,
                });
            }
        }
    }

    /// As [`run`](Self::run), but once a second, with the events summed as at the `io` level.
    pub fn run_summed<E>(
        self,
        duration: Option<Duration>,
        should_stop: impl Fn() -> bool,
        mut receive: impl FnMut(Vec<Record>) -> Result<(), E>,
    ) -> Result<TraceSummary, E> {
        let (start, mut summary, mut entities) = (self.start, Summary::default(), self.opening.clone());
        let mut due = start + SECOND;
        let mut give = |summary: &mut Summary, entities: &mut Vec<Record>, until| {
            let interval = Interval::new(start, until);
            let covered = Record::Total(Total { interval, ..Total::default() });
            receive(entities.drain(..).chain([covered]).chain(summary.take(interval)).collect())
        };
        let ending = self.run(duration, should_stop, |records| {
            for record in records {
                match record {
                    Record::Event(event) => summary.add(&event, start),
                    other => entities.push(other),
                }
            }
            let now = monotonic_now();
            if now < due {
                return Ok(());
            }
            due = now - (now - start) % SECOND + SECOND;
            give(&mut summary, &mut entities, now)
        })?;
        give(&mut summary, &mut entities, monotonic_now()).map(|()| ending)
    }
}

/// The start of its system call was not seen, so it would show nothing until that ends.
fn asleep(host: &Host, pid: u32, instance: &dyn Instance) -> Option<String> {
    let activity = instance
        .activity(&host.process(pid))
        .filter(|it| it.ended.is_none() && it.wait != 0 && it.age > SECOND)?;
    Some(format!(
        "Process {pid} is waiting for {}, in a statement that is {:.1} s old. Its events begin when that wait ends; `waitscope record` names what it waits for.",
        instance.wait(activity.wait).name,
        activity.age as f64 / SECOND as f64
    ))
}
