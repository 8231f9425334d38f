//! Tells every system call, asynchronous I/O and block request of some processes, with what their
//! database was doing.
//!
//! Hooks: `sys_enter`, `sys_exit`, four of the block layer, two of io_uring, the birth and end of
//! processes, and on request `sched_switch`, and uprobes for logical I/O and clock reads.

mod calls;
mod observed;

mod skeleton {
    #![allow(clippy::undocumented_unsafe_blocks)]
    include!(concat!(env!("OUT_DIR"), "/events.skel.rs"));
}

use std::time::Duration;

use libbpf_rs::{
    Link, MapCore, MapFlags,
    skel::{OpenSkel, Skel, SkelBuilder},
};
pub use observed::{Bio, Call, Extent, Observed, Occasion, Seen, Submission};
use skeleton::types;
use waitscope_host::Host;
use waitscope_model::{
    Nanos,
    probe::{Field, Plan, Site},
};

use crate::{Error, error::Step, kernel, plain::Plain, rings::Rings};

const ALL_RINGS: u32 = 64 << 20;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Function {
    Lookup,
    Insertion,
    Change,
    Clock,
    TimeOfDay,
}

pub struct EventProbes {
    skeleton: skeleton::EventsSkel<'static>,
    rings: Rings,
    uprobes: Vec<Link>,
    text_fields: u32,
}

/// Where a thread stands now.
pub struct Standing {
    /// The system call that it is in, with its start.
    pub call: Option<(Nanos, Call)>,
    /// Its events that were dropped since the last that it told.
    pub lost: u32,
}

fn encode_field(field: &Field) -> types::field {
    types::field {
        address: field.address,
        hops: [0, 1].map(|at| field.hops.get(at).copied().unwrap_or(0)),
        hop_count: field.hops.len() as u8,
        size: field.size,
        is_text: field.text.into(),
    }
}

fn encode(plan: &Plan) -> types::plan {
    let cache = plan.cache.as_ref();
    types::plan {
        wait_pointer: plan.wait_pointer,
        status_pointer: plan.status.pointer,
        role: plan.role,
        identity: std::array::from_fn(|at| plan.identity.get(at).map(encode_field).unwrap_or_default()),
        application_at: plan.status.application.into(),
        text_capacity: plan.status.text_capacity,
        hit_counter: cache.map_or(0, |cache| cache.hit_counter),
        descriptors_pointer: cache.map_or(0, |cache| cache.descriptors),
        descriptor_size: cache.map_or(0, |cache| cache.descriptor_size),
        state_at: plan.status.state.into(),
        statement_stamp_at: plan.status.statement_stamp.into(),
        text_at: plan.status.text.into(),
        idle_states: plan.status.idle_states,
        starting_states: plan.status.starting_states | plan.status.blind_states,
    }
}

impl EventProbes {
    /// Without a plan, it traces any program. It follows nothing until told to.
    pub fn attach(
        host: &Host,
        plan: Option<&Plan>,
        ring_bytes: Option<u32>,
        times_cpu: bool,
    ) -> Result<Self, Error> {
        kernel::prepare()?;
        let cpus = host.online_cpus().step("list its CPUs")?;
        let share = (ALL_RINGS / cpus.len().max(1) as u32).clamp(2 << 20, 16 << 20);
        let ring_bytes = ring_bytes.unwrap_or(share).max(kernel::page_bytes()).next_power_of_two();
        let rings = Rings::new(&cpus, ring_bytes)?;

        let mut open =
            skeleton::EventsSkelBuilder::default().open(kernel::object_storage()).step("open the probes")?;
        let settings = open.maps.rodata_data.as_deref_mut().expect("the probes have settings");
        settings.plan = plan.map(encode).unwrap_or_default();
        (settings.cares, settings.names_queue_first) = (calls::cares(), kernel::names_queue_first());
        settings.wake_reader_above = u64::from(ring_bytes) / 4;
        // A server's children start other programs, which the plan does not fit.
        settings.newborn.follows_children = plan.is_none().into();
        open.progs.on_switch.set_autoload(times_cpu);
        rings.size(&mut open.maps.rings)?;
        let has_rings = kernel::has_struct("io_rw") && kernel::has_struct("io_cqe");
        open.progs
            .on_ring_submission
            .set_autoload(has_rings && kernel::has_tracepoint("io_uring_submit_req"));
        open.progs
            .on_older_ring_submission
            .set_autoload(has_rings && kernel::tracepoint_arguments("io_uring_submit_sqe") == Some(2));
        open.progs.on_ring_completion.set_autoload(has_rings);
        open.progs.on_remap.set_autoload(!kernel::names_queue_first());

        let mut skeleton = open.load().step("load the probes")?;
        rings.publish(&skeleton.maps.rings)?;
        skeleton.attach().step("attach the probes")?;
        let fields = plan.iter().flat_map(|plan| &plan.identity).enumerate();
        let text_fields = fields.map(|(at, field)| u32::from(field.text) << at).sum();
        Ok(Self { skeleton, rings, uprobes: Vec::new(), text_fields })
    }

    /// Without a `pid`, every process that runs the file takes the probe's trap.
    pub fn probe(&mut self, function: Function, site: &Site, pid: Option<u32>) -> Result<(), Error> {
        let globals = self.skeleton.maps.bss_data.as_deref_mut().expect("the probes have globals");
        globals.has_moved[function as usize] = site.argument.into();
        let programs = &self.skeleton.progs;
        let program = match function {
            Function::Lookup => &programs.on_lookup,
            Function::Insertion => &programs.on_insertion,
            Function::Change => &programs.on_change,
            Function::Clock => &programs.on_clock,
            Function::TimeOfDay => &programs.on_time_of_day,
        };
        let link =
            program.attach_uprobe(false, pid.map_or(-1, u32::cast_signed), &site.file, site.offset as usize);
        self.uprobes.push(link.step("set a probe in the program")?);
        Ok(())
    }

    /// Threads that it starts are followed too.
    pub fn follow(&self, tid: u32, with_children: bool) -> Result<(), Error> {
        let thread = types::thread { follows_children: with_children.into(), ..Default::default() };
        match self.skeleton.maps.threads.update(&tid.to_ne_bytes(), thread.bytes(), MapFlags::NO_EXIST) {
            Err(error) if error.kind() == libbpf_rs::ErrorKind::AlreadyExists => Ok(()),
            result => result.step("follow another thread"),
        }
    }

    pub fn unfollow(&self, tid: u32) {
        // It is no fault if the thread has ended already.
        let _ = self.skeleton.maps.threads.delete(&tid.to_ne_bytes());
    }

    /// Has the file told again when it is next used.
    pub fn forget_file(&self, id: u64) {
        let _ = self.skeleton.maps.known.delete(&id.to_ne_bytes());
    }

    pub fn standing(&self, tid: u32) -> Option<Standing> {
        let bytes = self.skeleton.maps.threads.lookup(&tid.to_ne_bytes(), MapFlags::ANY).ok()??;
        let types::thread { call, lost, .. } = types::thread::take(&mut &bytes[..])?;
        Some(Standing { call: (call.start != 0).then(|| (call.start, observed::call(&call))), lost })
    }

    pub(crate) fn rings(&self) -> &Rings {
        &self.rings
    }

    pub fn wait(&self, longest: Duration) {
        self.rings.wait(longest);
    }

    /// Hands on every event up to `until`, which must be past, in order of time.
    pub fn drain(&mut self, until: Nanos, mut receive: impl FnMut(Observed)) {
        self.rings.drain(until, |bytes| {
            observed::decode(bytes, self.text_fields).into_iter().for_each(&mut receive)
        });
    }

    /// Events that were dropped or missed since attaching: all, and those that no thread will tell of.
    pub fn lost(&self) -> (u64, u64) {
        let globals = self.skeleton.maps.bss_data.as_deref().expect("the probes have globals");
        let skipped = kernel::statistics(self.skeleton.object()).skipped_runs;
        (globals.dropped + skipped, globals.dropped_of_no_thread + skipped)
    }

    /// It is counted only while some probes ask the kernel to.
    pub fn run_time(&self) -> Nanos {
        kernel::statistics(self.skeleton.object()).run_time
    }
}
