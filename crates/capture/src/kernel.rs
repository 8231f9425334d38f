//! What the kernel offers, and the calls that libbpf-rs has no safe form of.

use std::{
    ffi::CString,
    io,
    os::fd::{AsFd, AsRawFd, FromRawFd, OwnedFd},
    ptr,
    sync::LazyLock,
};

use libbpf_rs::{Btf, Object, PrintLevel, btf::types::Struct, libbpf_sys};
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

pub(crate) fn is_verbose() -> bool {
    std::env::var_os("WAITSCOPE_DEBUG").is_some()
}

/// Whether to do without everything that Linux 5.4 lacks, even where this kernel has it.
pub(crate) fn forces_fallbacks() -> bool {
    std::env::var_os("WAITSCOPE_FALLBACKS").is_some_and(|value| !value.is_empty())
}

/// Readies this process for loading programs.
pub(crate) fn prepare() -> Result<(), Error> {
    libbpf_rs::set_print(is_verbose().then_some((PrintLevel::Debug, |_, message| eprint!("{message}"))));
    // Each CPU takes three descriptors. If this fails, opening them says so.
    if let Ok((_, hard)) = getrlimit(Resource::RLIMIT_NOFILE) {
        let _ = setrlimit(Resource::RLIMIT_NOFILE, hard, hard);
    }
    let counts_to_two = [ZERO_RESULT, instruction(0x07, 0, 0, 1), instruction(0x55, 0, -2, 2), EXIT];
    for (code, feature) in [
        (&[ZERO_RESULT, EXIT][..], "raw tracepoints for BPF (CONFIG_BPF_EVENTS)"),
        (&counts_to_two, "loops in BPF programs"),
    ] {
        match load(code) {
            Err(error) if matches!(error.raw_os_error(), Some(libc::EINVAL | libc::ENOSYS)) => {
                return Err(Error::Lacks(feature.to_owned()));
            }
            result => result.map(drop).step("load a probe")?,
        }
    }
    Ok(())
}

const fn instruction(operation: u8, registers: u8, offset: i16, value: u32) -> u64 {
    operation as u64 | (registers as u64) << 8 | (offset as u16 as u64) << 16 | (value as u64) << 32
}

const ZERO_RESULT: u64 = instruction(0xb7, 0, 0, 0);
const EXIT: u64 = instruction(0x95, 0, 0, 0);

fn load(code: &[u64]) -> io::Result<OwnedFd> {
    let (kind, licence) = (libbpf_sys::BPF_PROG_TYPE_RAW_TRACEPOINT, c"Dual MIT/GPL".as_ptr());
    // SAFETY: an instruction is 64 bits, and the name and the options may be null.
    own(unsafe {
        libbpf_sys::bpf_prog_load(
            kind,
            ptr::null(),
            licence,
            code.as_ptr().cast(),
            code.len() as _,
            ptr::null_mut(),
        )
    })
}

/// Attaches a program that reads so many of the tracepoint's arguments, and takes it off again.
fn try_tracepoint(name: &str, arguments: i16) -> io::Result<OwnedFd> {
    let (program, name) =
        (load(&[instruction(0x79, 0x10, 8 * (arguments - 1), 0), ZERO_RESULT, EXIT])?, CString::new(name)?);
    // SAFETY: `name` ends with a NUL, and outlives the call.
    own(unsafe { libbpf_sys::bpf_raw_tracepoint_open(name.as_ptr(), program.as_raw_fd()) })
}

pub(crate) fn has_tracepoint(name: &str) -> bool {
    // None has as many, so nothing is attached, and only the error differs.
    try_tracepoint(name, 12).err().is_none_or(|error| error.kind() != io::ErrorKind::NotFound)
}

pub(crate) fn has_arguments(tracepoint: &str, at_least: i16) -> bool {
    try_tracepoint(tracepoint, at_least).is_ok()
}

pub(crate) fn has_send_hook() -> bool {
    !forces_fallbacks() && has_tracepoint("sock_send_length")
}

/// Whether the probes of single events can tell io_uring's requests.
pub(crate) fn has_io_uring_hooks() -> bool {
    let older = "io_uring_submit_sqe";
    has_struct("io_rw")
        && (has_tracepoint("io_uring_submit_req") || has_tracepoint(older) && !has_arguments(older, 3))
}

/// As bits, in the order of the probes' `block_hook`.
pub(crate) fn hooks_that_name_queue_first() -> u64 {
    const ARGUMENTS_WITH_QUEUE: [(&str, i16); 4] =
        [("block_rq_issue", 2), ("block_getrq", 2), ("block_bio_queue", 2), ("block_bio_remap", 4)];
    static ANSWER: LazyLock<u64> = LazyLock::new(|| {
        let hooks = ARGUMENTS_WITH_QUEUE.iter().enumerate();
        hooks.map(|(bit, &(name, count))| u64::from(has_arguments(name, count)) << bit).sum()
    });
    *ANSWER
}

/// Only loading it shows whether the kernel has all that it needs.
pub(crate) fn may_take_typed_form() -> bool {
    !forces_fallbacks() && hooks_that_name_queue_first() == 0
}

pub(crate) fn has_struct(name: &str) -> bool {
    Btf::from_vmlinux().is_ok_and(|btf| btf.type_by_name::<Struct>(name).is_some())
}

pub(crate) fn page_bytes() -> u32 {
    nix::unistd::sysconf(nix::unistd::SysconfVar::PAGE_SIZE).ok().flatten().unwrap_or(4096) as u32
}

pub(crate) fn own(fd: i32) -> io::Result<OwnedFd> {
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
