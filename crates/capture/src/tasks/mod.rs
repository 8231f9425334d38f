//! Follows a server's processes through the scheduler, and reports each call as it ends.
//!
//! Hooks: `sched_switch`, `sched_waking`, `sched_process_fork`, `sched_process_exit`, a CPU clock,
//! `block_rq_issue`, `block_rq_complete`, and `sock_send_length` or else `sys_exit`. Nothing is pinned, so all end with the process.

mod adopt;
mod adopt_sleep;
mod layout;
mod observation;
mod options;
mod plan;
mod queues;
mod sleeps;

mod skeleton {
    #![allow(clippy::undocumented_unsafe_blocks)]
    include!(concat!(env!("OUT_DIR"), "/tasks.skel.rs"));
}

use std::{
    os::fd::{AsRawFd, IntoRawFd},
    time::Duration,
};

use adopt::Inspection;
pub use adopt::read_field;
pub use layout::IDENTITY_FIELDS;
use layout::{Lists, Plain, types};
use libbpf_rs::{
    Link, MapCore, MapFlags,
    skel::{OpenSkel, Skel, SkelBuilder},
};
pub use observation::*;
pub use options::{Hook, Options};
pub use queues::Queues;
pub use sleeps::*;
use types::{limit, loss, task_flag};
use waitscope_host::{Host, Process, monotonic_now};
use waitscope_model::{LossKind, Nanos, probe::Plan};

use crate::{Error, error::Step, kernel, rings::Rings};

/// Not a round number, so that it keeps step with no timer of the server's.
const SAMPLES_A_SECOND: u64 = 99;
const ADOPTION_TRIES: usize = 5;

pub struct Probes {
    skeleton: skeleton::TasksSkel<'static>,
    rings: Rings,
    samplers: Vec<Link>,
    plans: Vec<Plan>,
    latest_plan: usize,
    lists: Lists,
    queue_totals: Vec<types::queue_totals>,
    unadopted: u64,
    _stopwatch: kernel::Stopwatch,
}

impl Probes {
    /// Attaches the hooks. They follow nothing until a process is adopted.
    pub fn attach(host: &Host, options: &Options) -> Result<Self, Error> {
        kernel::prepare()?;
        let cpus = host.online_cpus().step("list its CPUs")?;
        let ring_bytes = options.ring_bytes(cpus.len());
        let rings = Rings::new(&cpus, ring_bytes)?;

        let builder = skeleton::TasksSkelBuilder::default();
        let mut open = builder.open(kernel::object_storage()).step("open the probes")?;
        let settings = open.maps.rodata_data.as_deref_mut().expect("the probes have settings");
        settings.wait_slots = options.wait_slots.unwrap_or(u32::MAX).clamp(1, settings.wait_slots);
        settings.wake_reader_every = u64::from(ring_bytes) / 4;
        settings.send_syscall = libc::SYS_sendto;
        settings.syscall_places = sleeps::syscall_places();
        settings.issue_names_queue_first = kernel::names_queue_first();
        rings.size(&mut open.maps.rings)?;
        open.maps.tasks.set_max_entries(options.tasks.max(1)).step("size a map")?;

        let by_syscall = options.sends_by_syscall || !kernel::has_tracepoint("sock_send_length");
        open.progs.on_send.set_autoload(options.uses(Hook::Send) && !by_syscall);
        open.progs.on_syscall_exit.set_autoload(options.uses(Hook::Send) && by_syscall);
        open.progs.on_switch.set_autoload(options.uses(Hook::Switch));
        open.progs.on_waking.set_autoload(options.uses(Hook::Waking));
        open.progs.on_fork.set_autoload(options.uses(Hook::Fork));
        open.progs.on_issue.set_autoload(options.uses(Hook::Block));
        open.progs.on_completion.set_autoload(options.uses(Hook::Block));

        let mut skeleton = open.load().step("load the probes")?;
        rings.publish(&skeleton.maps.rings)?;
        let stopwatch = kernel::Stopwatch::start()?;
        skeleton.attach().step("attach the probes")?;
        let mut samplers = Vec::new();
        for &cpu in cpus.iter().filter(|_| options.uses(Hook::Sample)) {
            let clock = kernel::open_cpu_clock(cpu, SAMPLES_A_SECOND).step("open a CPU clock")?;
            samplers
                .push(skeleton.progs.on_sample.attach_perf_event(clock.as_raw_fd()).step("start sampling")?);
            // The link closes it.
            let _ = clock.into_raw_fd();
        }
        let plans = vec![Plan::default(); limit::PLANS.0 as usize];
        Ok(Self {
            skeleton,
            rings,
            samplers,
            plans,
            latest_plan: 0,
            lists: Lists::default(),
            queue_totals: Vec::new(),
            unadopted: 0,
            _stopwatch: stopwatch,
        })
    }

    /// Sets the plan for the processes adopted from now on, and their children.
    pub fn use_plan(&mut self, plan: &Plan) {
        self.latest_plan = (self.latest_plan + 1) % self.plans.len();
        let index = self.latest_plan;
        self.plans[index] = plan.clone();
        plan::encode(plan, &mut self.globals().plans[index]);
    }

    /// Begins to follow a process in whatever state it is now, and reports that state. Does nothing
    /// if it has ended or is followed already.
    pub fn adopt(&mut self, process: &Process, follow_children: bool, mut receive: impl FnMut(&Event)) {
        let plan = &self.plans[self.latest_plan];
        let Some(mut seen) = Inspection::of(process, plan) else { return };
        let task = TaskId { pid: process.pid, birth: monotonic_now() };
        let store = |seen: &Inspection, flags| {
            let mut state = seen.task_state(plan, task.birth);
            state.plan = self.latest_plan as u32;
            state.flags = if follow_children { task_flag::TASK_FOLLOW_CHILDREN.0 as u8 } else { 0 };
            self.skeleton.maps.tasks.update(&task.pid.to_ne_bytes(), state.bytes(), flags)
        };
        if let Err(error) = store(&seen, MapFlags::NO_EXIST) {
            self.unadopted += u64::from(error.kind() != libbpf_rs::ErrorKind::AlreadyExists);
            return;
        }
        // It may have gone to sleep between the look and the store, where no hook would see it again.
        let untouched = || self.task(task.pid).is_some_and(|state| state.version == 0);
        for _ in (0..ADOPTION_TRIES).take_while(|_| untouched()) {
            match Inspection::of(process, plan) {
                Some(now) if now.agrees_with(&seen) => break,
                _ if !untouched() => break,
                Some(now) if store(&now, MapFlags::EXIST).is_ok() => seen = now,
                _ => return self.forget(task.pid),
            }
        }
        seen.sleep.definitions().for_each(|definition| receive(&Event::Definition(definition)));
        receive(&Event::Report(seen.report(plan, task)));
    }

    /// Reports who a task is and what it is running, from its memory as it is now.
    pub fn inspect(&self, process: &Process, task: TaskId, receive: impl FnOnce(&Report)) {
        let plan = &self.plans[self.latest_plan];
        if let Some(seen) = Inspection::of(process, plan) {
            receive(&seen.report(plan, task));
        }
    }

    /// Stops following a process.
    pub fn forget(&self, pid: u32) {
        // It is no fault if the entry has gone already.
        let _ = self.skeleton.maps.tasks.delete(&pid.to_ne_bytes());
    }

    /// Has [`wait`](Self::wait) end also when the rings of `others` need reading.
    pub fn wake_for(&self, others: &crate::EventProbes) -> Result<(), Error> {
        self.rings.wake_for(others.rings())
    }

    /// Sleeps until reports need reading, a signal comes, or `longest` has passed.
    pub fn wait(&self, longest: Duration) {
        self.rings.wait(longest);
    }

    /// Hands on every event up to `until`, which must be past, in order of time.
    pub fn drain(&mut self, until: Nanos, mut receive: impl FnMut(&Event)) {
        self.rings.drain(until, |bytes| {
            let event = layout::decode(bytes, &self.plans, &mut self.lists);
            receive(&event.expect("the probes and this program were built from one header"));
        });
    }

    /// Every task's unreported time, up to `at` (which must be past) or its latest hook.
    pub fn snapshots(&self, at: Nanos) -> Result<Vec<Snapshot>, Error> {
        const BATCH: u32 = 256;
        const TRIES: usize = 100;
        let tasks = &self.skeleton.maps.tasks;
        let entries =
            tasks.lookup_batch(BATCH, MapFlags::ANY, MapFlags::ANY).step("list the traced processes")?;
        let snapshot = |(key, value): (Vec<u8>, Vec<u8>)| {
            let pid = u32::from_ne_bytes(key.try_into().ok()?);
            let again = std::iter::from_fn(|| self.task(pid)).take(TRIES);
            let mut readings = types::task_state::take(&mut &value[..]).into_iter().chain(again);
            let at_rest = readings.find(|state| state.version % 2 == 0)?;
            Some(layout::decode_snapshot(pid, at_rest, at))
        };
        Ok(entries.filter_map(snapshot).collect())
    }

    /// Why tasks queued for a CPU since this was last asked.
    pub fn queues(&mut self) -> Queues {
        Queues::take(&self.skeleton.maps.cpu_states, &self.skeleton.maps.rivals, &mut self.queue_totals)
    }

    /// Has every file and nest defined again when it is next met, so that the others can be forgotten.
    pub fn renew_definitions(&mut self) {
        self.globals().definitions_epoch += 1;
    }

    /// Stops reporting calls, sleeps and samples. Time is still summed by session, state and wait.
    pub fn shed_statements(&mut self) {
        self.globals().statements_shed = true;
        self.samplers.clear();
    }

    /// How long the probes have run in all.
    pub fn run_time(&self) -> Nanos {
        kernel::statistics(self.skeleton.object()).run_time
    }

    /// All that was lost since attaching.
    pub fn losses(&self) -> [(LossKind, u64); 4] {
        let count = |kind: loss| -> u64 {
            let per_cpu = self.skeleton.maps.losses.lookup_percpu(&kind.0.to_ne_bytes(), MapFlags::ANY);
            let counts = per_cpu.into_iter().flatten().flatten();
            counts.filter_map(|count| count.try_into().ok().map(u64::from_ne_bytes)).sum()
        };
        let skipped = kernel::statistics(self.skeleton.object()).skipped_runs;
        [
            (LossKind::WaitTableFull, count(loss::LOSS_WAIT_TABLE)),
            (LossKind::TaskTableFull, count(loss::LOSS_TASK_TABLE) + self.unadopted),
            (LossKind::ProbeMissed, count(loss::LOSS_MISSED) + skipped),
            (LossKind::UnreadableMemory, count(loss::LOSS_UNREADABLE)),
        ]
    }

    fn task(&self, pid: u32) -> Option<types::task_state> {
        let value = self.skeleton.maps.tasks.lookup(&pid.to_ne_bytes(), MapFlags::ANY).ok()??;
        types::task_state::take(&mut &value[..])
    }

    fn globals(&mut self) -> &mut types::bss {
        self.skeleton.maps.bss_data.as_deref_mut().expect("the probes have globals")
    }
}
