//! Single events, from the probes that tell every system call to trees of them.

mod blocks;
mod dispatch;
mod files;
mod lane;
mod marked;
mod names;
mod nest;
mod scope;
mod steps;
mod summary;
mod trace;
mod wait_cpu;

use blocks::Blocks;
use dispatch::label;
use files::Files;
use lane::Lane;
use names::Names;
use rustc_hash::FxHashMap;
pub use scope::Scope;
pub use summary::Summary;
pub use trace::{Trace, TraceOptions, TraceSummary};
pub use wait_cpu::WaitCpu;
use waitscope_capture::{EventProbes, Seen};
use waitscope_engines::Instance;
use waitscope_format::EntityRef;
use waitscope_host::{Host, monotonic_now};
use waitscope_model::{Act, Event, Interval, Nanos, Record, SECOND, Subject, WaitKind};
use waitscope_sqltext::Dialect;

use crate::{Error, causes::Relations, stacks::Unwinder};

/// On a stalled host, a wanted session's worker can take long to learn whose it is.
const LONGEST_START: Nanos = 300 * SECOND;

pub struct Tracer {
    pub probes: EventProbes,
    threads: Threads,
    swept: Nanos,
    /// Dropped events of no thread that a gap has marked.
    marked: u64,
    /// Entities that no later event will name.
    pub forgotten: Vec<EntityRef>,
}

struct Threads {
    scope: Scope,
    lanes: FxHashMap<u32, Lane>,
    /// Those that have ended, until their last I/O has.
    parting: Vec<Lane>,
    names: Names,
    files: Files,
    blocks: Blocks,
    unknown_files: Vec<u64>,
    unwinder: Option<Unwinder>,
}

impl Tracer {
    /// `instance` is `None` for a program that is no database. Gives sentences about what cannot be seen.
    pub fn attach(
        host: &Host,
        scope: Scope,
        instance: Option<&dyn Instance>,
        catalog: Relations,
    ) -> Result<(Self, Vec<String>), Error> {
        Self::attach_with(
            host,
            scope,
            instance,
            Names::new(catalog, instance.map_or(Dialect::Postgres, |it| it.habits().dialect)),
        )
    }

    /// Goes on with a server that has restarted.
    pub fn succeed(self, host: &Host, main_pid: u32, instance: &dyn Instance) -> Result<Self, Error> {
        let Threads { scope, mut names, .. } = self.threads;
        names.labels.forget_words();
        Ok(Self::attach_with(host, Scope { main_pid, ..scope }, Some(instance), names)?.0)
    }

    fn attach_with(
        host: &Host,
        scope: Scope,
        instance: Option<&dyn Instance>,
        names: Names,
    ) -> Result<(Self, Vec<String>), Error> {
        let mut probes = EventProbes::attach(
            host,
            instance.map(Instance::plan),
            scope.ring_bytes,
            scope.times_cpu,
            scope.stacks,
        )?;
        let files = Files::new(host.process(scope.main_pid), scope.directory.as_deref());
        let (lanes, parting, unknown_files) = Default::default();
        let mut threads = Threads {
            scope,
            lanes,
            parting,
            names,
            files,
            blocks: Blocks::new(host.clone()),
            unknown_files,
            unwinder: None,
        };
        let notes = threads.follow_all(host, &mut probes, instance)?;
        let now = monotonic_now();
        Ok((Self { probes, threads, swept: now, marked: 0, forgotten: Vec::new() }, notes))
    }

    /// Whether any thread that was asked for is left.
    pub fn follows_any(&self) -> bool {
        self.threads.lanes.values().any(|lane| lane.is_wanted)
    }

    pub fn news(&mut self) -> impl Iterator<Item = Record> {
        self.threads.names.news()
    }

    /// Hands on the trees that are whole by `until`, which must be past, or with `is_last`, all that are left.
    pub fn poll(
        &mut self,
        until: Nanos,
        is_last: bool,
        instance: Option<&dyn Instance>,
        mut cpu: Option<&mut WaitCpu>,
        mut receive: impl FnMut(Event),
    ) {
        let out = &mut Vec::new();
        self.probes.drain(until, |observed| {
            let (tid, now, is_call) =
                (observed.tid, observed.during.end, matches!(observed.what, Seen::SystemCall(_)));
            self.threads.names.recent_events += 1;
            self.threads.take(observed, instance, cpu.as_deref_mut());
            // A tree that leaves at once is still in the processor's cache.
            if is_call && let Some(lane) = self.threads.lanes.get_mut(&tid) {
                lane.release(now, false, out);
                out.drain(..).filter(|_| lane.is_wanted).for_each(&mut receive);
            }
        });
        self.threads.unknown_files.drain(..).for_each(|id| self.probes.forget_file(id));
        let is_due = is_last || until >= self.swept + SECOND;
        if is_due {
            self.threads.names.recent_events /= 2;
            self.look_at_quiet_threads(until, is_last, instance);
            // A thread whose end was dropped has left all its drops to no thread, also those that were marked.
            let gone = self.threads.lanes.values().filter(|lane| lane.is_gone);
            let early: u64 = gone.map(|lane| u64::from(lane.marked_early)).sum();
            let unmarked = self.probes.lost().1.saturating_sub(self.marked + early);
            self.marked += unmarked;
            out.extend((unmarked > 0).then(|| {
                Event::new(Interval::new(self.swept, until), Subject::default(), Act::Gap(unmarked))
            }));
        }
        let Threads { lanes, parting, names, .. } = &mut self.threads;
        for lane in parting.iter_mut().chain(lanes.values_mut()) {
            let before = out.len();
            lane.release(until, is_last, out);
            out.truncate(if lane.is_wanted { out.len() } else { before });
        }
        parting
            .extract_if(.., |lane| lane.is_over())
            .for_each(|lane| names.sessions.close(&lane.connection, until));
        out.drain(..).for_each(receive);
        if is_due {
            self.sweep(until);
        }
    }

    /// A call that hangs would otherwise show nothing, and neither would a gap before it.
    fn look_at_quiet_threads(&mut self, now: Nanos, is_last: bool, instance: Option<&dyn Instance>) {
        let Threads { lanes, parting, names, files, .. } = &mut self.threads;
        // The news of their ends was dropped.
        for (_, lane) in lanes.extract_if(|_, lane| lane.is_gone) {
            self.marked += u64::from(lane.marked_early);
            parting.push(lane.ended());
        }
        let is_quiet = |lane: &Lane| is_last || lane.heard.end + SECOND < now;
        for (&tid, lane) in lanes.iter_mut().filter(|(_, lane)| lane.is_wanted && is_quiet(lane)) {
            let Some(standing) = self.probes.standing(tid) else {
                lane.is_gone = true;
                continue;
            };
            if standing.lost > lane.marked_early {
                let until = standing.call.as_ref().map_or(now, |(start, _)| now.min(*start));
                lane.gap(until, (standing.lost - lane.marked_early).into());
                lane.marked_early = standing.lost;
            }
            let is_news = |start: Nanos| {
                start + if is_last { 0 } else { SECOND } < now && (is_last || start != lane.shown_open)
            };
            let Some((start, call)) =
                standing.call.filter(|(start, call)| is_news(*start) && !call.is_idle && !lane.is_own)
            else {
                continue;
            };
            let label = label(names, call.wait, instance);
            if names.labels.known(call.wait).is_none_or(|(_, wait)| wait.kind != WaitKind::Idle) {
                let file = files.get(call.file);
                lane.open_call(Interval::new(start, now), call, label, file);
            }
        }
    }

    fn sweep(&mut self, now: Nanos) {
        let Threads { scope, lanes, parting, names, blocks, .. } = &mut self.threads;
        self.swept = now;
        blocks.sweep(now);
        let is_stranger = |tid: &u32, lane: &mut Lane| {
            let patience = if lane.is_starting { LONGEST_START } else { SECOND };
            !lane.is_wanted && *tid != scope.main_pid && lane.heard.start + patience < now
        };
        for (tid, lane) in lanes.extract_if(is_stranger) {
            self.probes.unfollow(tid);
            names.sessions.close(&lane.connection, now);
        }
        // Longer than events and their sums are held.
        let retired = names.sessions.retired.extract_if(.., |(since, _)| *since + 5 * SECOND < now);
        self.forgotten.extend(retired.map(|(_, id)| EntityRef::Session(id)));
        names.statements.now = now;
        if names.statements.is_crowded() {
            let in_use = lanes.values().chain(&*parting).flat_map(Lane::statements).collect();
            self.forgotten.extend(names.statements.evict(&in_use).into_iter().map(EntityRef::Statement));
        }
    }
}
