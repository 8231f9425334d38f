//! Tells every system call, asynchronous I/O and block request of some processes, with what their
//! database was doing.
//!
//! Hooks: `sys_enter`, `sys_exit`, four of the block layer, two of io_uring, the birth and end of
//! processes, and on request `sched_switch`, and uprobes for marks, logical I/O and clock reads.

mod calls;
mod observed;

c_types!("events");

use std::time::Duration;

use libbpf_rs::{MapCore, MapFlags};
pub use observed::{Bio, Call, Extent, Observed, Occasion, Seen, Submission};
use waitscope_host::Host;
use waitscope_model::{
    Interval, Nanos,
    probe::{Action, Field, Mark, Plan, Position, Site},
};

use crate::{
    Error,
    error::Step,
    kernel,
    loader::{Loaded, Setup, c_types, code},
    marks,
    plain::Plain,
    rings::Rings,
    stacks::{Piece, StackNews, Unfinished},
    tasks::types::count,
    traps,
};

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
    loaded: Loaded,
    /// By function: whether its argument is in the register of the second.
    has_moved: [u8; 8],
    /// Of an identity's fields. A text has none.
    field_sizes: Vec<Option<u8>>,
    stacks: Unfinished,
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
        version_at: plan.status.version.into(),
        pid_at: plan.status.pid.into(),
        // The rest is of no use here.
        status_size: u64::from(plan.status.text.max(plan.status.application)) + 8,
        state_at: plan.status.state.into(),
        statement_stamp_at: plan.status.statement_stamp.into(),
        text_at: plan.status.text.into(),
        idle_states: plan.status.idle_states,
        starting_states: plan.status.starting_states | plan.status.blind_states,
        is_marked: plan.marks.is_some().into(),
        marks: plan.marks.as_ref().map(|it| marks::recast(&marks::encode(it))).unwrap_or_default(),
    }
}

impl EventProbes {
    /// Without a plan, it traces any program. It follows nothing until told to.
    pub fn attach(
        host: &Host,
        plan: Option<&Plan>,
        ring_bytes: Option<u32>,
        times_cpu: bool,
        takes_stacks: bool,
    ) -> Result<Self, Error> {
        let cpus = host.online_cpus().step("list its CPUs")?;
        let share = (ALL_RINGS / cpus.len().max(1) as u32).clamp(2 << 20, 8 << 20);
        let marked = plan.and_then(|plan| plan.marks.as_ref());
        let settings = types::settings {
            plan: plan.map(encode).unwrap_or_default(),
            // A server's children start other programs, which the plan does not fit.
            follows_children: marked.map_or(plan.is_none(), |it| it.family.has_children).into(),
            takes_stacks: takes_stacks.into(),
            cares: calls::cares(),
        };
        let has_rings = kernel::has_struct("io_rw");
        let older = "io_uring_submit_sqe";
        let uses = |program: &str| match program {
            "on_switch" => times_cpu,
            "on_stack" => takes_stacks,
            "on_ring_submission" => has_rings && kernel::has_tracepoint("io_uring_submit_req"),
            "on_older_ring_submission" => {
                has_rings && kernel::has_tracepoint(older) && !kernel::has_arguments(older, 3)
            }
            "on_ring_completion" => has_rings && !kernel::has_arguments(older, 3),
            "on_exec" => marked.is_some_and(|it| !it.family.names.is_empty()),
            _ => !marks::is_spare(program, marked),
        };
        let ring_bytes = ring_bytes.unwrap_or(share);
        let loaded = Loaded::new(
            host,
            &Setup { code: code!("events"), settings: settings.bytes(), sizes: &[], ring_bytes, uses: &uses },
        )?;
        let fields = plan.iter().flat_map(|plan| &plan.identity);
        let field_sizes = fields.map(|field| (!field.text).then_some(field.size)).collect();
        Ok(Self { loaded, has_moved: [0; 8], field_sizes, stacks: Unfinished::default() })
    }

    /// Without a `pid`, every process that runs the file takes the probe's trap.
    pub fn probe(&mut self, function: Function, site: &Site, pid: Option<u32>) -> Result<(), Error> {
        self.has_moved[function as usize] = site.argument;
        self.loaded.set_controls(&self.has_moved);
        let program = self.loaded.program(
            ["on_lookup", "on_insertion", "on_change", "on_clock", "on_time_of_day"][function as usize],
        );
        let link =
            program.attach_uprobe(false, pid.map_or(-1, u32::cast_signed), &site.file, site.offset as usize);
        self.loaded.links.push(link.step("set a probe in the program")?);
        Ok(())
    }

    /// As [`probe`](Self::probe), for one of the plan's marks.
    pub fn mark(&mut self, host: &Host, mark: &Mark, pid: Option<u32>) -> Result<(), Error> {
        if matches!(mark.action, Action::Visit(_)) {
            traps::learn_price(host, !mark.trap.is_emulated);
        }
        let link = marks::set(&self.loaded, mark, pid)?;
        self.loaded.links.push(link);
        Ok(())
    }

    /// Threads that it starts are followed too.
    pub fn follow(&self, tid: u32, with_children: bool, at: Option<(&Plan, Position)>) -> Result<(), Error> {
        let standing = at.and_then(|(plan, position)| Some(marks::standing(plan.marks.as_ref()?, position)));
        let thread = types::thread {
            follows_children: with_children.into(),
            standing: standing.as_ref().map(marks::recast).unwrap_or_default(),
            ..Default::default()
        };
        match self.loaded.map("threads").update(&tid.to_ne_bytes(), thread.bytes(), MapFlags::NO_EXIST) {
            Err(error) if error.kind() == libbpf_rs::ErrorKind::AlreadyExists => Ok(()),
            result => result.step("follow another thread"),
        }
    }

    pub fn unfollow(&self, tid: u32) {
        // It is no fault if the thread has ended already.
        let _ = self.loaded.map("threads").delete(&tid.to_ne_bytes());
    }

    /// Has the file told again when it is next used.
    pub fn forget_file(&self, id: u64) {
        let _ = self.loaded.map("known").delete(&id.to_ne_bytes());
    }

    pub fn standing(&self, tid: u32) -> Option<Standing> {
        let bytes = self.loaded.map("threads").lookup(&tid.to_ne_bytes(), MapFlags::ANY).ok()??;
        let types::thread { call: types::framed { event: call, .. }, lost, .. } =
            types::thread::take(&mut &bytes[..])?;
        Some(Standing { call: (call.start != 0).then(|| (call.start, observed::call(&call))), lost })
    }

    pub(crate) fn rings(&self) -> &Rings {
        &self.loaded.rings
    }

    pub fn wait(&self, longest: Duration) {
        self.loaded.rings.wait(longest);
    }

    /// Hands on every event up to `until`, which must be past, in order of time.
    pub fn drain(&mut self, until: Nanos, mut receive: impl FnMut(Observed)) {
        self.loaded.rings.drain(until, |bytes| match self.stacks.take(bytes) {
            Piece::Foreign => observed::decode(bytes, &self.field_sizes).into_iter().for_each(&mut receive),
            Piece::Ends(StackNews::Taken(stack)) => receive(Observed {
                during: Interval::new(stack.at, stack.at),
                pid: stack.pid,
                tid: stack.tid,
                lost: 0,
                what: Seen::Stack(stack),
            }),
            _ => {}
        });
    }

    /// Events that were dropped or missed since attaching: all, and those that no thread will tell of.
    pub fn lost(&self) -> (u64, u64) {
        let lost = |which| self.loaded.count(which) + self.loaded.skipped_runs();
        (lost(count::COUNT_DROPPED), lost(count::COUNT_DROPPED_OF_NO_THREAD))
    }

    pub fn lost_stacks(&self) -> u64 {
        self.loaded.count(count::COUNT_STACKS_DROPPED)
    }

    pub fn run_time(&self) -> Nanos {
        self.loaded.run_time()
    }
}
