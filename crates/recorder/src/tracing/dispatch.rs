//! Giving each thing that the probes saw to its thread's lane, or to the block layer.

use std::{borrow::Cow, sync::Arc};

use waitscope_capture::{Observed, Occasion, ProgramName, Seen};
use waitscope_engines::{Duty, Identity, Instance};
use waitscope_host::monotonic_now;
use waitscope_model::{Access, Act, Execution, Interval, LabelId, LogicalIo, StackId, probe::FieldValue};
use waitscope_sqltext::without_secrets;

use super::{Threads, WaitCpu, lane::Lane, marked, names::Names, steps::Role};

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

pub(super) fn label(names: &mut Names, word: u32, instance: Option<&dyn Instance>) -> Option<LabelId> {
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
    pub(super) fn take(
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
            let marked = lane.marked_early.min(lost);
            lane.marked_early -= marked;
            if lost > marked {
                lane.gap(during.start, (lost - marked).into());
            }
        }
        (lane.heard.end, lane.is_gone) = (at, false);
        if lane.is_own && !matches!(what, Seen::Statement { .. } | Seen::Exit) {
            return;
        }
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
                lane.is_own = application == OWN_APPLICATION.as_bytes();
                if !text.is_empty() && lane.is_wanted && !lane.is_own {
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

    pub(super) fn identify(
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
        lane.is_starting = identity.is_starting;
        self.names.sessions.describe(&mut lane.connection, identity, leader.as_ref(), lane.heard.end);
        let session = &lane.connection.session;
        lane.is_wanted = self.scope.takes(session) || leader.is_some_and(|leader| self.scope.takes(&leader));
    }
}
