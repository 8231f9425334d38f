//! Whether the clock is read without a system call, and what timing a wait costs. After James Morle's
//! "Who Stole gettimeofday() System Calls From Oracle strace() sessions?".

use std::{io, mem::MaybeUninit, ptr, thread};

use waitscope_analysis::{
    checks::{Check, Fix, Status},
    units::{seconds, share},
};
use waitscope_host::{Host, clock};

use crate::check::{Filling, Topic, fix, listed, quoted, reason};

const CLOCK: Topic = Topic {
    id: "clock",
    title: "Clock",
    why: "A database reads it around every wait, and should not enter the kernel for that.",
};
const TIMING: Topic = Topic {
    id: "wait-timing",
    title: "Timing a wait",
    why: "Oracle pays this for every wait, and PostgreSQL with track_io_timing.",
};
const SOURCES: &str = "sys/devices/system/clocksource/clocksource0";
/// Those that user space can read, the best first.
const QUICK_SOURCES: [&str; 4] = ["tsc", "arch_sys_counter", "kvm-clock", "hyperv_clocksource_tsc_page"];
/// No clock gives this error by itself.
const FORBIDDEN: i32 = libc::EDOM;
const BUSY_WAITS_A_SECOND: f64 = 100_000.0;

pub fn checks(host: &Host) -> [Check; 2] {
    let source = host.line(&format!("{SOURCES}/current_clocksource"));
    let named = format!("The clock source is {}.", source.as_deref().unwrap_or("unknown"));
    let trial = thread::spawn(functions_that_enter_the_kernel).join();
    let trial = trial.unwrap_or_else(|_| Err(io::Error::other("the trial failed")));
    let way = match &trial {
        Ok(entering) if entering.is_empty() => CLOCK.found(Status::Ok, "It is read with no system call."),
        Ok(entering) => CLOCK
            .found(Status::Problem, format!("Each call of {} is a system call.", listed(entering)))
            .fixed_by([remedy(host, source.as_deref())]),
        Err(error) => {
            CLOCK.found(Status::Unchecked, format!("Cannot try it with seccomp: {}.", reason(error)))
        }
    };
    let way = way.also(Status::Ok, named).value("clock_source", source);
    [way.value("is_system_call", trial.ok().map(|entering| !entering.is_empty())), timing()]
}

fn remedy(host: &Host, source: Option<&str>) -> Fix {
    if host.line("proc/sys/kernel/vsyscall64").as_deref() == Some("0") {
        return fix("Turn the quick way on:", ["sysctl -w kernel.vsyscall64=1"]);
    }
    let available = host.line(&format!("{SOURCES}/available_clocksource")).unwrap_or_default();
    match QUICK_SOURCES.into_iter().find(|quick| available.split(' ').any(|it| it == *quick)) {
        Some(quick) if source != Some(quick) => fix(
            format!("Change the source, and keep it with clocksource={quick} among the kernel's options:"),
            [&format!("echo {quick} > {}", quoted(format!("/{SOURCES}/current_clocksource")))],
        ),
        _ => fix(
            "No better source is on offer. See whether the kernel gave up the TSC, or the vDSO is off or bypassed:",
            [
                "dmesg | grep -i -e tsc -e clocksource",
                "grep -o 'vdso=[^ ]*' /proc/cmdline; echo \"$LD_PRELOAD\"",
            ],
        ),
    }
}

fn timing() -> Check {
    let (usual, forced) =
        (clock::typical_seconds(clock::read_by_vdso), clock::typical_seconds(clock::read_by_system_call));
    let (each, of_a_cpu) = (2.0 * usual, 2.0 * usual * BUSY_WAITS_A_SECOND);
    let found = format!(
        "{} for two reads of the clock, or {} of a CPU at 100,000 waits a second. By system call, {}.",
        seconds(each),
        share(of_a_cpu),
        seconds(2.0 * forced)
    );
    // Whether it is a fault is the other check's to say, which no busy moment can sway.
    TIMING
        .found(Status::Note, found)
        .value("wait_s", each)
        .value("read_s", usual)
        .value("system_call_read_s", forced)
}

/// Forbids the clocks' system calls to the calling thread for good, and sees which of the C library's functions fail.
fn functions_that_enter_the_kernel() -> io::Result<Vec<&'static str>> {
    forbid([libc::SYS_clock_gettime, libc::SYS_gettimeofday])?;
    let was_stopped =
        |status: i64| status != 0 && io::Error::last_os_error().raw_os_error() == Some(FORBIDDEN);
    let (mut exact, mut of_day) = (MaybeUninit::<libc::timespec>::uninit(), MaybeUninit::uninit());
    // SAFETY: each call writes at most one time, to a place of its type that outlives it.
    let [control, monotonic, wall] = unsafe {
        [
            was_stopped(libc::syscall(libc::SYS_clock_gettime, libc::CLOCK_MONOTONIC, exact.as_mut_ptr())),
            was_stopped(libc::clock_gettime(libc::CLOCK_MONOTONIC, exact.as_mut_ptr()).into()),
            // The C library may hand this one straight to the vDSO, which sets no errno.
            libc::gettimeofday(of_day.as_mut_ptr(), ptr::null_mut()) != 0,
        ]
    };
    if !control {
        return Err(io::Error::other("its filter stops nothing"));
    }
    let functions = [(monotonic, "clock_gettime"), (wall, "gettimeofday")];
    Ok(functions.into_iter().filter(|&(enters, _)| enters).map(|(_, name)| name).collect())
}

fn forbid(calls: [libc::c_long; 2]) -> io::Result<()> {
    use libc::{BPF_ABS, BPF_JEQ, BPF_JMP, BPF_LD, BPF_RET, BPF_W};
    let step =
        |code: u32, skip_if_equal, k| libc::sock_filter { code: code as u16, jt: skip_if_equal, jf: 0, k };
    let mut filter = [
        // The call's number comes first in what a filter is given.
        step(BPF_LD | BPF_W | BPF_ABS, 0, 0),
        step(BPF_JMP | BPF_JEQ, 2, calls[0] as u32),
        step(BPF_JMP | BPF_JEQ, 1, calls[1] as u32),
        step(BPF_RET, 0, libc::SECCOMP_RET_ALLOW),
        step(BPF_RET, 0, libc::SECCOMP_RET_ERRNO | FORBIDDEN as u32),
    ];
    let program = libc::sock_fprog { len: filter.len() as u16, filter: filter.as_mut_ptr() };
    nix::sys::prctl::set_no_new_privs()?;
    // SAFETY: the kernel copies the program, which outlives the call. Both settings are this thread's alone.
    let status = unsafe {
        libc::prctl(libc::PR_SET_SECCOMP, libc::SECCOMP_MODE_FILTER as libc::c_ulong, &raw const program)
    };
    Ok(nix::errno::Errno::result(status).map(drop)?)
}
