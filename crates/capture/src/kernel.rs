//! What the kernel offers, and the calls that libbpf-rs has no safe form of.

use std::{
    io,
    mem::MaybeUninit,
    os::fd::{AsFd, AsRawFd, FromRawFd, OwnedFd},
};

use libbpf_rs::{
    Btf, MapType, Object, OpenObject, PrintLevel,
    btf::types::{FuncProto, Struct, Typedef},
    libbpf_sys,
};
use nix::sys::resource::{Resource, getrlimit, setrlimit};
use waitscope_host::{Capability, Host};
use waitscope_model::Nanos;

use crate::{Error, error::Step};

/// Says why probes cannot run here, before anything has been started or written.
pub fn check_host(host: &Host) -> Result<(), Error> {
    // CAP_BPF would load the probes, but timing them takes CAP_SYS_ADMIN.
    if !host.grants(Capability::SysAdmin) || !host.grants(Capability::SysPtrace) {
        return Err(Error::NotPermitted);
    }
    let btf = host.path("sys/kernel/btf/vmlinux");
    if !btf.exists() {
        return Err(Error::NoBtf(btf.display().to_string()));
    }
    if !host.shows_kernel_pids() {
        return Err(Error::Namespace("pid"));
    }
    if !host.shows_kernel_clock() {
        return Err(Error::Namespace("time"));
    }
    Ok(())
}

/// Readies this process for loading programs.
pub(crate) fn prepare() -> Result<(), Error> {
    let verbose = std::env::var_os("WAITSCOPE_DEBUG").is_some();
    libbpf_rs::set_print(verbose.then_some((PrintLevel::Info, |_, message| eprint!("{message}"))));
    // Each CPU takes three descriptors. If this fails, opening them says so.
    if let Ok((_, hard)) = getrlimit(Resource::RLIMIT_NOFILE) {
        let _ = setrlimit(Resource::RLIMIT_NOFILE, hard, hard);
    }
    if !has_tracepoint("sched_switch") {
        return Err(Error::Lacks("typed tracepoints (tp_btf)"));
    }
    Ok(())
}

pub(crate) fn lacks_ring_buffers() -> bool {
    matches!(MapType::RingBuf.is_supported(), Ok(false))
}

pub(crate) fn has_tracepoint(name: &str) -> bool {
    Btf::from_vmlinux().is_ok_and(|btf| btf.type_by_name::<Typedef>(&format!("btf_trace_{name}")).is_some())
}

pub(crate) fn tracepoint_arguments(name: &str) -> Option<usize> {
    let btf = Btf::from_vmlinux().ok()?;
    let pointer = btf.type_by_name::<Typedef>(&format!("btf_trace_{name}"))?.next_type()?;
    // The first parameter is the probe's own data.
    FuncProto::try_from(pointer.next_type()?).ok()?.len().checked_sub(1)
}

/// Whether the block layer's hooks are those from before Linux 5.11.
pub(crate) fn names_queue_first() -> bool {
    tracepoint_arguments("block_rq_issue") == Some(2)
}

pub(crate) fn has_struct(name: &str) -> bool {
    Btf::from_vmlinux().is_ok_and(|btf| btf.type_by_name::<Struct>(name).is_some())
}

pub(crate) fn page_bytes() -> u32 {
    nix::unistd::sysconf(nix::unistd::SysconfVar::PAGE_SIZE).ok().flatten().unwrap_or(4096) as u32
}

/// Room for a skeleton's one pointer. The skeleton still frees the object when it is dropped.
pub(crate) fn object_storage() -> &'static mut MaybeUninit<OpenObject> {
    Box::leak(Box::new(MaybeUninit::uninit()))
}

fn own(fd: i32) -> io::Result<OwnedFd> {
    if fd < 0 {
        return Err(io::Error::last_os_error());
    }
    // SAFETY: callers pass a descriptor that the kernel has just made, so nothing else owns it.
    Ok(unsafe { OwnedFd::from_raw_fd(fd) })
}

/// The kernel times all programs for as long as one of these exists.
pub struct Stopwatch {
    _descriptor: OwnedFd,
}

impl Stopwatch {
    pub fn start() -> Result<Self, Error> {
        // SAFETY: the call takes no pointers.
        let descriptor = own(unsafe { libbpf_sys::bpf_enable_stats(libbpf_sys::BPF_STATS_RUN_TIME) });
        Ok(Self { _descriptor: descriptor.step("time the probes")? })
    }
}

#[derive(Clone, Copy, Debug, Default)]
pub(crate) struct Statistics {
    pub run_time: Nanos,
    /// Runs that the kernel skipped because the program was already running on that CPU.
    pub skipped_runs: u64,
}

pub(crate) fn statistics(object: &Object) -> Statistics {
    let mut sum = Statistics::default();
    for program in object.progs().filter(|program| program.autoload()) {
        let mut info = libbpf_sys::bpf_prog_info::default();
        let mut size = size_of_val(&info) as u32;
        // SAFETY: `info` is writable for `size` bytes, and its null pointers ask for no arrays.
        unsafe { libbpf_sys::bpf_prog_get_info_by_fd(program.as_fd().as_raw_fd(), &mut info, &mut size) };
        sum.run_time += info.run_time_ns;
        sum.skipped_runs += info.recursion_misses;
    }
    sum
}

/// A timer that fires on `cpu` at `frequency` a second. It needs no hardware counters.
pub(crate) fn open_cpu_clock(cpu: u32, frequency: u64) -> io::Result<OwnedFd> {
    let mut attributes = libbpf_sys::perf_event_attr {
        type_: libbpf_sys::PERF_TYPE_SOFTWARE,
        size: size_of::<libbpf_sys::perf_event_attr>() as u32,
        config: libbpf_sys::PERF_COUNT_SW_CPU_CLOCK.into(),
        ..Default::default()
    };
    attributes.__bindgen_anon_1.sample_period = waitscope_model::SECOND / frequency;
    attributes.set_exclude_idle(1);
    let (any_process, no_group) = (-1, -1);
    let flags = libc::c_ulong::from(libbpf_sys::PERF_FLAG_FD_CLOEXEC);
    // SAFETY: `attributes` is initialised, states its own size, and outlives the call.
    own(unsafe { libc::syscall(libc::SYS_perf_event_open, &attributes, any_process, cpu, no_group, flags) }
        as i32)
}

#[cfg(test)]
mod tests {
    use std::fs;

    use super::*;

    fn host_with(capabilities: &str) -> (tempfile::TempDir, Host) {
        let root = tempfile::tempdir().unwrap();
        fs::create_dir_all(root.path().join("proc/self")).unwrap();
        fs::write(root.path().join("proc/self/status"), format!("CapEff:\t{capabilities}\n")).unwrap();
        let host = Host::under(root.path());
        (root, host)
    }

    #[test]
    fn privileges_are_checked_before_btf() {
        let (_root, host) = host_with("0");
        assert!(matches!(check_host(&host), Err(Error::NotPermitted)));
        let (_root, host) = host_with("1ffffffffff");
        assert!(matches!(check_host(&host), Err(Error::NoBtf(_))));
    }
}
