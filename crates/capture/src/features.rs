//! Trying what the commands need of the kernel, one thing at a time. No probe is told to follow anything.

use std::io;

use waitscope_host::Host;
use waitscope_model::{
    Nanos,
    probe::{Marks, Plan},
};

use crate::{
    DiskProbes, Error, EventProbes, Options, Probes, RequestFilter, StackSampling,
    clocks::{self, Clock},
    error::Step,
    functions, kernel, witness,
};

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Feature {
    /// Raw tracepoints and loops.
    Programs,
    /// The probes of a recording, for an engine with a wait word.
    Scheduler,
    /// The same for an engine with marks.
    MarkedScheduler,
    Stacks,
    SystemCalls,
    Disks,
    Uprobes,
    ManyUprobesAtOnce,
    SendHook,
    IoUringHooks,
}

/// Loads and attaches the feature's own probes, and takes them off again.
pub fn try_feature(host: &Host, feature: Feature) -> Result<(), Error> {
    let offered =
        |is_there: bool, what: &str| is_there.then_some(()).ok_or_else(|| Error::Lacks(what.to_owned()));
    let options = Options { tasks: 1, ring_bytes: Some(0), ..Options::default() };
    match feature {
        Feature::Programs => kernel::prepare(),
        Feature::Scheduler => Probes::attach(host, &options, &Plan::default()).map(drop),
        Feature::MarkedScheduler => {
            Probes::attach(host, &options, &Plan::marked(Marks::default(), Vec::new())).map(drop)
        }
        Feature::Stacks => {
            let stacks = Some(StackSampling { hertz: 1, sleeps: true, only: true });
            Probes::attach(host, &Options { stacks, ..options }, &Plan::default()).map(drop)
        }
        Feature::SystemCalls => EventProbes::attach(host, None, Some(0), false, false).map(drop),
        Feature::Disks => DiskProbes::attach(host, RequestFilter::default(), Nanos::MAX).map(drop),
        Feature::Uprobes => probe_own_function(host),
        Feature::ManyUprobesAtOnce => offered(functions::sets_many_at_once(), "links of many uprobes"),
        Feature::SendHook => offered(kernel::has_send_hook(), "the tracepoint sock_send_length"),
        Feature::IoUringHooks => offered(kernel::has_io_uring_hooks(), "io_uring's tracepoints"),
    }
}

/// Opens a counter of the first CPU's cycles, and closes it again.
pub fn try_cycle_counter(host: &Host) -> io::Result<()> {
    clocks::open(host.online_cpus()?.first().copied().unwrap_or(0), Clock::Cycles, 1).map(drop)
}

fn probe_own_function(host: &Host) -> Result<(), Error> {
    extern "C" fn specimen() {}
    let own = host.process(std::process::id());
    let offset = own.file_offset(specimen as extern "C" fn() as usize as u64);
    let offset = offset.ok_or("its code is not among its mappings").step("show waitscope its own code")?;
    let loaded = witness::load(host, &Marks::default())?;
    let link = loaded.program("on_nothing").attach_uprobe(
        false,
        own.pid as i32,
        own.program_path(),
        offset as usize,
    );
    link.step("set a probe in a program").map(drop)
}
