//! Where guard must not enforce, it says why and leaves the server alone.

use std::{io, os::unix::process::CommandExt, process::Command};

use anyhow::Result;
use nix::libc;
use waitscope_lab::MariaDb;

use super::{SHORTENED, three_rules};
use crate::rig::{
    Rig,
    clients::Client,
    equal,
    guard::{Guard, tracer_of},
    mentions,
};

pub(super) fn is_refused(mut guard: Guard, phrases: &[&str]) -> Result<()> {
    guard.process.until_it_ends()?;
    let ended = guard.process.wait()?;
    mentions(&ended.stderr, phrases)?;
    equal("the exit code", ended.code, Some(1))
}

/// Only for this one child, as a container's seccomp profile would.
pub(super) fn without_ptrace(command: &mut Command) -> &mut Command {
    let step = |code: u32, jf, k| libc::sock_filter { code: code as u16, jt: 0, jf, k };
    let mut filter = [
        step(libc::BPF_LD | libc::BPF_W | libc::BPF_ABS, 0, 0),
        step(libc::BPF_JMP | libc::BPF_JEQ, 1, libc::SYS_ptrace as u32),
        step(libc::BPF_RET, 0, libc::SECCOMP_RET_ERRNO | libc::EPERM as u32),
        step(libc::BPF_RET, 0, libc::SECCOMP_RET_ALLOW),
    ];
    let install = move || {
        let program = libc::sock_fprog { len: filter.len() as u16, filter: filter.as_mut_ptr() };
        // SAFETY: the call only reads the program, which outlives it.
        let result =
            unsafe { libc::prctl(libc::PR_SET_SECCOMP, libc::SECCOMP_MODE_FILTER, &raw const program) };
        if result == 0 { Ok(()) } else { Err(io::Error::last_os_error()) }
    };
    // SAFETY: the closure makes one system call, and touches no lock or allocator.
    unsafe { command.pre_exec(install) }
}

pub fn it_refuses_without_ptrace_beside_another_guard_or_with_no_audit_log(rig: &Rig) -> Result<()> {
    let cluster = rig.cluster(&[])?;
    let (pid, rules, mut client) = (cluster.pid(), three_rules(), Client::of(&cluster)?);
    let forbidden = Guard::spawn(pid, &rules, |it| without_ptrace(it.arg("--enforce")))?;
    is_refused(forbidden, &["refusing to enforce", "forbids ptrace"])?;
    let mut logging = Guard::spawn(pid, &rules, without_ptrace)?;
    logging.process.until_it_says("attached to")?;
    equal("the answer", client.value::<u32>(SHORTENED)?, 41)?;
    equal("what is logged", logging.stop()?.column(&["rule"]), ["shorter"])?;

    let first = Guard::enforce(pid, &rules)?;
    is_refused(Guard::spawn(pid, &rules, |it| it.arg("--enforce"))?, &["traces it already"])?;
    equal("the first guard's answer", client.value::<u32>(SHORTENED)?, 42)?;
    first.stop()?;

    let full = Guard::start(pid, &rules, &["--enforce", "--audit=/dev/full"])?;
    client.run(SHORTENED)?;
    is_refused(full, &["cannot write the audit log", "The guard has stopped"])?;
    equal("the tracer afterwards", tracer_of(client.pid)?, 0)
}

pub fn it_refuses_mariadb(_: &Rig) -> Result<()> {
    let server = MariaDb::start(&[])?;
    is_refused(
        Guard::spawn(server.pid(), &three_rules(), |it| it.arg("--enforce"))?,
        &["threaded server", "stop them all"],
    )
}
