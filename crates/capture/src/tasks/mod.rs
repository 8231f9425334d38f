//! Follows a server's processes through the scheduler, and reports each call as it ends.
//!
//! Hooks: `sched_switch`, `sched_waking`, `sched_process_fork`, `sched_process_exit`, a CPU clock,
//! `block_rq_issue`, `block_rq_complete`, and `sock_send_length` or else `sys_exit`. A marked plan has
//! `sched_process_exec` and its marks in place of the last.

mod adopt;
mod adopt_marked;
mod adopt_sleep;
mod client;
mod layout;
mod observation;
mod options;
mod plan;
mod queues;
mod sleeps;

c_types!("tasks");

use std::time::Duration;

use adopt::Inspection;
pub use adopt::{Adopted, read_identity};
pub use client::{Peer, TcpReading};
pub use layout::IDENTITY_FIELDS;
pub(crate) use layout::decode_activity;
use layout::{Lists, Plain};
use libbpf_rs::{Link, MapCore, MapFlags, MapHandle};
pub use observation::*;
pub use options::{Hook, Options, StackSampling};
pub use queues::Queues;
pub use sleeps::*;
use types::{count, limit, task_flag};
use waitscope_host::{Host, Process, monotonic_now};
use waitscope_model::{
    LossKind, Nanos,
    probe::{Action, Plan, Position},
};

use crate::{
    Error,
    clocks::{self, Clock},
    error::Step,
    kernel, listing,
    loader::{Loaded, Setup, c_types, code},
    marks,
    stacks::{Piece, Unfinished},
    traps,
};

const SAMPLES_A_SECOND: u64 = limit::SAMPLES_A_SECOND.0 as u64;
const ADOPTION_TRIES: usize = 5;

pub struct Probes {
    samplers: Vec<Link>,
    stack_samplers: Vec<Link>,
    /// Those count the PMU's cycles, and not the software clock.
    pub has_pmu: bool,
    samples_sleeps: bool,
    stacks: Unfinished,
    marks: Vec<Link>,
    host: Host,
    loaded: Loaded,
    tasks: MapHandle,
    controls: types::controls,
    plans: Vec<Plan>,
    latest_plan: usize,
    lists: Lists,
    queue_totals: Vec<types::queue_totals>,
    unadopted: u64,
    _stopwatch: Option<kernel::Stopwatch>,
}

impl Probes {
    /// Attaches the hooks for plans of this one's kind. They follow nothing until given a plan.
    pub fn attach(host: &Host, options: &Options, kind: &Plan) -> Result<Self, Error> {
        let cpus = host.online_cpus().step("list its CPUs")?;
        let settings = types::settings {
            send_syscall: libc::SYS_sendto,
            wait_slots: options.wait_slots.unwrap_or(u32::MAX).clamp(1, limit::WAIT_SLOTS.0 - 1).into(),
            only_stacks: options.has_only_stacks().into(),
            syscall_places: sleeps::syscall_places(),
            file_operations: sleeps::file_operations(),
        };
        let has_send = !options.sends_by_syscall && kernel::has_send_hook();
        let samples_sleeps = options.stacks.is_some_and(|it| it.sleeps);
        let uses = |program: &str| match program {
            "on_send" => options.uses(Hook::Send) && has_send,
            "on_syscall_exit" => options.uses(Hook::Send) && !has_send,
            "on_switch" => options.uses(Hook::Switch),
            "on_waking" => options.uses(Hook::Waking),
            "on_fork" => options.uses(Hook::Fork),
            "on_issue" | "on_completion" => options.uses(Hook::Block),
            "on_sample" => options.uses(Hook::Sample),
            "on_exit" => !options.has_only_stacks(),
            "on_stack_exit" => options.has_only_stacks(),
            "on_stack_tick" => options.stacks.is_some(),
            "on_stack_switch" | "on_stack_waking" => samples_sleeps,
            _ => !marks::is_spare(program, kind.marks.as_ref()),
        };
        let (sizes, ring_bytes) = (&[("tasks", options.tasks.max(1))], options.ring_bytes(cpus.len()));
        let code = if kind.marks.is_some() { code!("tasks.marked") } else { code!("tasks") };
        let loaded =
            Loaded::new(host, &Setup { code, settings: settings.bytes(), sizes, ring_bytes, uses: &uses })?;
        let stopwatch = (!loaded.is_fallback).then(kernel::Stopwatch::start).transpose()?;
        let sample = |program, clock, hertz| clocks::attach(&loaded.program(program), &cpus, clock, hertz);
        let samplers =
            options.uses(Hook::Sample).then(|| sample("on_sample", Clock::Software, SAMPLES_A_SECOND));
        let samplers = samplers.transpose()?.unwrap_or_default();
        let (mut stack_samplers, mut has_pmu) = (Vec::new(), false);
        if let Some(StackSampling { hertz, .. }) = options.stacks {
            let on_pmu = sample("on_stack_tick", Clock::Cycles, hertz.into());
            has_pmu = on_pmu.is_ok();
            stack_samplers = on_pmu.or_else(|_| sample("on_stack_tick", Clock::Software, hertz.into()))?;
        }
        let plans = vec![Plan::default(); limit::PLANS.0 as usize];
        Ok(Self {
            tasks: MapHandle::try_from(&loaded.map("tasks")).step("open a map")?,
            controls: types::controls::default(),
            loaded,
            samplers,
            stack_samplers,
            has_pmu,
            samples_sleeps,
            stacks: Unfinished::default(),
            marks: Vec::new(),
            host: host.clone(),
            plans,
            latest_plan: 0,
            lists: Lists::default(),
            queue_totals: Vec::new(),
            unadopted: 0,
            _stopwatch: stopwatch,
        })
    }

    /// Sets the plan for the processes adopted from now on, and their children.
    pub fn use_plan(&mut self, plan: &Plan) -> Result<(), Error> {
        self.latest_plan = (self.latest_plan + 1) % self.plans.len();
        self.revise_plan(plan)
    }

    /// Changes the latest plan, also for the processes that follow it already.
    pub fn revise_plan(&mut self, plan: &Plan) -> Result<(), Error> {
        let index = self.latest_plan;
        self.plans[index] = plan.clone();
        // Taking marks off is slow, and some would fire alone meanwhile. The probes ignore those from now on.
        self.control(|controls| {
            plan::encode(plan, &mut controls.plans[index]);
            controls.latest_plan = index as u64;
        });
        self.marks.clear();
        let Some(plan) = &plan.marks else { return Ok(()) };
        for mark in plan.marks.iter().filter(|it| !matches!(it.action, Action::Visit(_))) {
            traps::learn_price(&self.host, !mark.trap.is_emulated);
            self.marks.push(marks::set(&self.loaded, mark, plan.process)?);
        }
        Ok(())
    }

    /// Begins to follow a process in whatever state it is now. `None` if it has ended or is followed
    /// already. Only a marked plan asks for its `position`.
    pub fn adopt(
        &mut self,
        process: &Process,
        follow_children: bool,
        position: impl Fn() -> Position,
    ) -> Option<Adopted> {
        let plan = &self.plans[self.latest_plan];
        let mut seen = Inspection::of(process, plan, &position)?;
        let task = TaskId { pid: process.pid, birth: monotonic_now() };
        let store = |seen: &Inspection, flags| {
            let mut state = seen.task_state(plan, task.birth);
            // The recorder reads the stack of a sleep that has begun already.
            state.sleep_is_sampled = self.samples_sleeps.into();
            state.plan = self.latest_plan as u32;
            state.flags = if follow_children { task_flag::TASK_FOLLOW_CHILDREN.0 as u8 } else { 0 };
            self.tasks.update(&task.pid.to_ne_bytes(), state.bytes(), flags)
        };
        if let Err(error) = store(&seen, MapFlags::NO_EXIST) {
            self.unadopted += u64::from(error.kind() != libbpf_rs::ErrorKind::AlreadyExists);
            return None;
        }
        // It may have gone to sleep between the look and the store, where no hook would see it again.
        let untouched = || self.task(task.pid).is_some_and(|state| state.version == 0);
        for _ in (0..ADOPTION_TRIES).take_while(|_| untouched()) {
            match Inspection::of(process, plan, &position) {
                Some(now) if now.agrees_with(&seen) => break,
                _ if !untouched() => break,
                Some(now) if store(&now, MapFlags::EXIST).is_ok() => seen = now,
                _ => {
                    self.forget(task.pid);
                    return None;
                }
            }
        }
        Some(Adopted { seen, task })
    }

    /// Reports the state that a task was adopted in.
    pub fn announce(&self, Adopted { seen, task }: &Adopted, mut receive: impl FnMut(&Event)) {
        seen.sleep.definitions().for_each(|definition| receive(&Event::Definition(definition)));
        receive(&Event::Report(seen.report(&self.plans[self.latest_plan], *task)));
    }

    /// Reports who a task is and what it is running, from its memory as it is now.
    pub fn inspect(
        &self,
        process: &Process,
        task: TaskId,
        position: Position,
        receive: impl FnOnce(&Report),
    ) {
        let plan = &self.plans[self.latest_plan];
        if let Some(seen) = Inspection::of(process, plan, &|| position) {
            receive(&seen.report(plan, task));
        }
    }

    /// Reports from a task's memory what a full ring kept it from telling, unless it has moved on since the snapshot.
    pub fn untold(
        &self,
        process: &Process,
        snapshot: &Snapshot,
        position: Position,
        receive: impl FnOnce(&Report),
    ) {
        let plan = &self.plans[self.latest_plan];
        let Some(seen) = Inspection::of(process, plan, &|| position) else { return };
        // Read after the memory, it shows that the call is still the same.
        let Some(task) = self.task(process.pid).filter(|task| {
            (task.birth, task.sums.sequence, task.sums.carried_calls)
                == (snapshot.task.birth, snapshot.sequence, snapshot.carried_calls)
        }) else {
            return;
        };
        let mut report = seen.report(plan, snapshot.task);
        report.statement.take_if(|_| !seen.is_news_to(&task));
        report.identity.take_if(|_| !snapshot.is_identity_due);
        receive(&report);
    }

    /// The wait word of the sleep that a task is in, unless that is between calls.
    pub fn open_wait(&self, pid: u32) -> Option<u32> {
        self.task(pid)
            .filter(|task| task.sleep_open != 0 && task.sleep_is_sampled != 0)
            .map(|it| it.sleep.wait)
    }

    pub fn follows(&self, pid: u32) -> bool {
        self.task(pid).is_some()
    }

    /// Stops following a process.
    pub fn forget(&self, pid: u32) {
        // It is no fault if the entry has gone already.
        let _ = self.tasks.delete(&pid.to_ne_bytes());
    }

    /// The same for one that has ended, unless another has its pid by now.
    pub fn forget_ended(&self, ended: TaskId) {
        if self.task(ended.pid).is_some_and(|task| task.birth == ended.birth) {
            self.forget(ended.pid);
        }
    }

    /// Has [`wait`](Self::wait) end also when the rings of `others` need reading.
    pub fn wake_for(&self, others: &crate::EventProbes) -> Result<(), Error> {
        self.loaded.rings.wake_for(others.rings())
    }

    /// Sleeps until reports need reading, a signal comes, or `longest` has passed.
    pub fn wait(&self, longest: Duration) {
        self.loaded.rings.wait(longest);
    }

    /// Hands on every event up to `until`, which must be past, in order of time.
    pub fn drain(&mut self, until: Nanos, mut receive: impl FnMut(&Event)) {
        self.loaded.rings.drain(until, |bytes| match self.stacks.take(bytes) {
            Piece::Kept => {}
            Piece::Ends(news) => receive(&Event::Stack(news)),
            Piece::Foreign => {
                let event = layout::decode(bytes, &self.plans, &mut self.lists);
                receive(event.as_ref().expect("the probes and this program were built from one header"));
            }
        });
    }

    /// Every task's unreported time, up to `at` (which must be past) or its latest hook.
    pub fn snapshots(&self, at: Nanos) -> Result<Vec<Snapshot>, Error> {
        const TRIES: usize = 100;
        let snapshot = |key: &[u8], mut value: &[u8]| {
            let pid = u32::from_ne_bytes(key.try_into().ok()?);
            let again = std::iter::from_fn(|| self.task(pid)).take(TRIES);
            let mut readings = types::task_state::take(&mut value).into_iter().chain(again);
            let at_rest = readings.find(|state| state.version % 2 == 0)?;
            Some(layout::decode_snapshot(pid, at_rest, at))
        };
        let mut snapshots = Vec::new();
        let keep = |key: &[u8], value: &[u8]| snapshots.extend(snapshot(key, value));
        if self.loaded.is_fallback {
            listing::key_by_key(&self.tasks, keep);
        } else {
            listing::in_batches(&self.tasks, keep).step("list the traced processes")?;
        }
        Ok(snapshots)
    }

    /// Why tasks queued for a CPU since this was last asked.
    pub fn queues(&mut self) -> Queues {
        Queues::take(&self.loaded.map("cpu_states"), &self.loaded.map("rivals"), &mut self.queue_totals)
    }

    /// Has every file and nest defined again when it is next met, so that the others can be forgotten.
    pub fn renew_definitions(&mut self) {
        self.control(|controls| controls.definitions_epoch += 1);
    }

    /// Stops reporting calls, sleeps and samples. Time is still summed by session, state and wait.
    pub fn shed_statements(&mut self) {
        self.control(|controls| controls.statements_shed = 1);
        self.samplers.clear();
    }

    /// Gives whether it was taking any.
    pub fn shed_stacks(&mut self) -> bool {
        self.control(|controls| controls.stacks_shed = 1);
        !std::mem::take(&mut self.stack_samplers).is_empty()
    }

    /// How long the probes have run in all.
    pub fn run_time(&self) -> Nanos {
        self.loaded.run_time()
    }

    /// All that was lost since attaching.
    pub fn losses(&self) -> [(LossKind, u64); 5] {
        let (of, skipped) = (|which| self.loaded.count(which), self.loaded.skipped_runs());
        [
            (LossKind::WaitTableFull, of(count::COUNT_WAIT_TABLE_FULL)),
            (LossKind::TaskTableFull, of(count::COUNT_TASK_TABLE_FULL) + self.unadopted),
            (LossKind::ProbeMissed, of(count::COUNT_MISSED) + skipped),
            (LossKind::UnreadableMemory, of(count::COUNT_UNREADABLE)),
            (LossKind::SamplesDropped, of(count::COUNT_STACKS_DROPPED)),
        ]
    }

    fn task(&self, pid: u32) -> Option<types::task_state> {
        let value = self.tasks.lookup(&pid.to_ne_bytes(), MapFlags::ANY).ok()??;
        types::task_state::take(&mut &value[..])
    }

    fn control(&mut self, change: impl FnOnce(&mut types::controls)) {
        change(&mut self.controls);
        self.loaded.set_controls(self.controls.bytes());
    }
}
