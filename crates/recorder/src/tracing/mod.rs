//! Single events, from the probes that tell every system call to trees of them.

mod blocks;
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

use std::{borrow::Cow, sync::Arc};

use blocks::Blocks;
use files::Files;
use lane::Lane;
use names::Names;
use rustc_hash::FxHashMap;
pub use scope::Scope;
use steps::Role;
pub use summary::Summary;
pub use trace::{Trace, TraceOptions, TraceSummary};
pub use wait_cpu::WaitCpu;
use waitscope_capture::{EventProbes, Observed, Occasion, ProgramName, Seen};
use waitscope_engines::{Duty, Identity, Instance};
use waitscope_format::EntityRef;
use waitscope_host::{Host, monotonic_now};
use waitscope_model::{
    Access, Act, Event, Execution, Interval, LabelId, LogicalIo, Nanos, Record, SECOND, StackId, Subject,
    WaitKind, probe::FieldValue,
};
use waitscope_sqltext::{Dialect, without_secrets};

use crate::{Error, causes::Relations, stacks::Unwinder};

/// That of the login that asks for the names of relations.
const OWN_APPLICATION: &str = "waitscope";
const CLOCKS: [&str; 8] = [
    "REALTIME",
    "MONOTONIC",
    "PROCESS_CPUTIME_ID",
    "THREAD_CPUTIME_ID",
    "MONOTONIC_RAW",
    "REALTIME_COARSE",
    "MONOTONIC_COARSE",
    "BOOTTIME",
];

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
            let unmarked = self.probes.lost().1.saturating_sub(self.marked);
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

    /// A call that hangs would otherwise show nothing, and a gap at the very end would go unmarked.
    fn look_at_quiet_threads(&mut self, now: Nanos, is_last: bool, instance: Option<&dyn Instance>) {
        let Threads { lanes, parting, names, files, .. } = &mut self.threads;
        // The news of their ends was dropped.
        parting.extend(lanes.extract_if(|_, lane| lane.is_gone).map(|(_, lane)| lane.ended()));
        let is_quiet = |lane: &Lane| is_last || lane.heard.end + SECOND < now;
        for (&tid, lane) in lanes.iter_mut().filter(|(_, lane)| lane.is_wanted && is_quiet(lane)) {
            let Some(standing) = self.probes.standing(tid) else {
                lane.is_gone = true;
                continue;
            };
            if standing.lost > 0 && is_last {
                lane.gap(now, standing.lost.into());
            }
            let is_news = |start: Nanos| {
                start + if is_last { 0 } else { SECOND } < now && (is_last || start != lane.shown_open)
            };
            let Some((start, call)) =
                standing.call.filter(|(start, call)| is_news(*start) && !call.is_idle && standing.lost == 0)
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
        // A new process soon knows whose it is.
        let is_stranger = |tid: &u32, lane: &mut Lane| {
            !lane.is_wanted && *tid != scope.main_pid && lane.heard.start + SECOND < now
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

fn label(names: &mut Names, word: u32, instance: Option<&dyn Instance>) -> Option<LabelId> {
    names.labels.id(word, instance?)
}

fn clock_name(number: Option<u32>) -> Cow<'static, str> {
    match number.map(|number| CLOCKS.get(number as usize)) {
        None => "gettimeofday".into(),
        Some(None) => "clock_gettime".into(),
        Some(Some(name)) => format!("clock_gettime {name}").into(),
    }
}

impl Threads {
    fn take(
        &mut self,
        Observed { during, pid, tid, lost, what }: Observed,
        instance: Option<&dyn Instance>,
        cpu: Option<&mut WaitCpu>,
    ) {
        let at = during.end;
        match what {
            Seen::File { id, device, parts, is_whole, holds_data } => {
                return self.files.define(id, device, &parts, is_whole, holds_data);
            }
            Seen::Bio(bio, Occasion::Journal) => return drop(self.blocks.enter(bio, at, true)),
            Seen::Remap(bio, from) => return self.blocks.hand_on(bio, from, at),
            Seen::Request { extent, failed } => return self.blocks.complete(extent, during, failed),
            Seen::Identity { program, ref fields } => self.identify(pid, tid, program, fields, instance),
            _ => {}
        }
        let Self { scope, lanes, parting, names, files, blocks, unknown_files, unwinder } = self;
        if !lanes.contains_key(&tid) && lost > 0 {
            let lane = lanes.entry(tid).or_insert(Lane::new(names.sessions.open(tid), at));
            lane.is_wanted = scope.sessions.is_empty();
        }
        let Some(lane) = lanes.get_mut(&tid) else { return };
        if lost > 0 {
            lane.gap(during.start, lost.into());
        }
        (lane.heard.end, lane.is_gone) = (at, false);
        let mut file = |id| {
            files.get(id).or_else(|| {
                unknown_files.extend((id != 0).then_some(id));
                None
            })
        };
        match what {
            Seen::SystemCall(call) => {
                let file = file(call.file);
                let plan = instance.map(Instance::plan);
                let word = plan.and_then(|plan| marked::file_wait(plan, &call, file)).unwrap_or(call.wait);
                let (label, is_timed) =
                    (label(names, word, instance), plan.is_some_and(|it| it.times_wait(word)));
                let is_work = label.is_some() && !call.is_idle;
                // Polling again and handling a signal lie within a wait that is counted already.
                let name = &call.call.name;
                let is_own_wait =
                    call.file != 0 || ["futex", "sem", "io_"].iter().any(|start| name.starts_with(start));
                let (on_cpu, counts) =
                    (during.duration().saturating_sub(call.off_cpu), !call.call.slept && is_own_wait);
                let begins_wait = lane.call(during, call, label, is_timed, file, blocks);
                if let Some(cpu) = cpu.filter(|_| is_work) {
                    cpu.add(pid, at, word, on_cpu, begins_wait && counts);
                }
            }
            Seen::Statement { application, text, is_cut, began_earlier } => {
                names.sessions.set_application(&mut lane.connection, application, lane.has_logged_in, at);
                lane.has_logged_in = true;
                lane.is_wanted &= application != OWN_APPLICATION.as_bytes();
                if !text.is_empty() && lane.is_wanted {
                    let literal = scope
                        .literals
                        .then(|| without_secrets(names.statements.dialect, text, is_cut))
                        .flatten();
                    let execution = Execution { is_continued: false, began_earlier, text: literal };
                    lane.begin_statement(names.statements.intern(text, is_cut).id, during, execution);
                }
            }
            Seen::Logical { tag, access } => {
                let Some(instance) = instance.filter(|_| lane.is_wanted) else { return };
                let Some(block) = instance.block(tag) else { return };
                let io = LogicalIo {
                    relation: names.relation(&block, instance),
                    fork: block.fork.into(),
                    block: block.number,
                    access,
                    address: None,
                };
                // A hit is learnt of at the next probe, which says nothing of how long it took.
                let (during, role) = if access == Access::Miss {
                    (during, Role::Misses(block.offset))
                } else {
                    (Interval::new(during.start, during.start), Role::Plain)
                };
                lane.add(during, None, Act::Logical(io), role);
            }
            Seen::Clock { number, wait } => {
                let role = if instance.is_some_and(|it| it.plan().times_wait(wait)) {
                    Role::InWait
                } else {
                    Role::Plain
                };
                lane.add(during, label(names, wait, instance), Act::Clock(clock_name(number)), role)
            }
            Seen::Submission(submission) => {
                let file = file(submission.file);
                lane.submit(at, submission, file);
            }
            Seen::Reaping { key, result, how } => lane.reap(at, key, result, how),
            Seen::Bio(bio, occasion) => {
                blocks.enter(bio, at, false).into_iter().for_each(|claim| lane.claim(claim, occasion, at))
            }
            Seen::Stack(copy) => {
                lane.stack = unwinder.as_mut().filter(|_| lane.is_wanted).map(|unwinder| {
                    let unwound = unwinder.unwind(&copy);
                    Arc::new(unwinder.stack(StackId::default(), &unwound))
                })
            }
            Seen::Exit => parting.extend(lanes.remove(&tid).map(Lane::ended)),
            other => {
                instance.into_iter().for_each(|instance| marked::take(&other, during, lane, names, instance))
            }
        }
    }

    fn identify(
        &mut self,
        pid: u32,
        tid: u32,
        program: ProgramName,
        fields: &[FieldValue],
        instance: Option<&dyn Instance>,
    ) {
        let duty = if tid == pid { Duty::Client } else { Duty::Worker { leader: pid } };
        let thread = || Some(Identity::new(duty, program.to_string(), Some(tid)));
        let Some(identity) = instance.map_or_else(thread, |instance| instance.identity(tid, fields)) else {
            return;
        };
        let leader = match identity.duty {
            Duty::Worker { leader } => self
                .lanes
                .values()
                .map(|lane| &lane.connection.session)
                .find(|it| it.pid == Some(leader))
                .cloned(),
            _ => None,
        };
        let lane = self
            .lanes
            .entry(tid)
            .or_insert_with(|| Lane::new(self.names.sessions.open(tid), monotonic_now()));
        self.names.sessions.describe(&mut lane.connection, identity, leader.as_ref(), lane.heard.end);
        let session = &lane.connection.session;
        let is_own = session.application.as_deref() == Some(OWN_APPLICATION);
        lane.is_wanted =
            !is_own && (self.scope.takes(session) || leader.is_some_and(|leader| self.scope.takes(&leader)));
    }
}
