//! Running a program at intervals on every CPU that is at work.

use std::{
    io,
    os::fd::{AsRawFd, IntoRawFd, OwnedFd},
};

use libbpf_rs::{Link, ProgramMut, libbpf_sys};

use crate::{Error, error::Step, kernel};

/// A fixed period keeps samples evenly spread, where the kernel's own tuning would bunch them after each pause.
const USUAL_CYCLES_A_SECOND: u64 = 2_500_000_000;

#[derive(Clone, Copy)]
pub(crate) enum Clock {
    Software,
    /// It needs a PMU, and also interrupts the kernel where that has turned interrupts off.
    Cycles,
}

pub(crate) fn attach(
    program: &ProgramMut,
    cpus: &[u32],
    clock: Clock,
    hertz: u64,
) -> Result<Vec<Link>, Error> {
    let attach = |&cpu| {
        let event = open(cpu, clock, hertz).step("open a CPU clock")?;
        let link = program.attach_perf_event(event.as_raw_fd()).step("start sampling")?;
        // The link closes it.
        let _ = event.into_raw_fd();
        Ok(link)
    };
    cpus.iter().map(attach).collect()
}

pub(crate) fn open(cpu: u32, clock: Clock, hertz: u64) -> io::Result<OwnedFd> {
    use libbpf_sys::*;
    let (type_, config, per_second) = match clock {
        Clock::Software => (PERF_TYPE_SOFTWARE, PERF_COUNT_SW_CPU_CLOCK, waitscope_model::SECOND),
        Clock::Cycles => (PERF_TYPE_HARDWARE, PERF_COUNT_HW_CPU_CYCLES, USUAL_CYCLES_A_SECOND),
    };
    let size = size_of::<perf_event_attr>() as u32;
    let mut attributes = perf_event_attr { type_, size, config: config.into(), ..Default::default() };
    attributes.__bindgen_anon_1.sample_period = per_second / hertz.max(1);
    // An idle CPU has no cycles to leave out.
    attributes.set_exclude_idle(matches!(clock, Clock::Software).into());
    let (any_process, no_group, flags) = (-1, -1, libc::c_ulong::from(PERF_FLAG_FD_CLOEXEC));
    // SAFETY: `attributes` is initialised, states its own size, and outlives the call.
    let event =
        unsafe { libc::syscall(libc::SYS_perf_event_open, &attributes, any_process, cpu, no_group, flags) };
    kernel::own(event as i32)
}
