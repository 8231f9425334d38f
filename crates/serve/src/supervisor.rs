//! A small process between the server and each program that it runs.
//!
//! When its standard input closes, because the server wants that or has died, it ends the program and all that
//! descends from it. A process group would not do: Ansible's workers and ssh's shared connections leave theirs.

use std::{
    ffi::OsString,
    fs, io,
    os::unix::process::CommandExt,
    process::{Child, Command, ExitStatus, Stdio},
    sync::mpsc::{self, RecvTimeoutError},
    thread,
    time::Duration,
};

use anyhow::{Result, anyhow};
use nix::{
    errno::Errno,
    sys::{
        prctl::set_child_subreaper,
        resource::{Resource, setrlimit},
        signal::{Signal, kill, killpg},
        wait::{WaitStatus, wait},
    },
    unistd::{Pid, getpid, setsid},
};

/// It stays this very program when an upgrade replaces the file.
pub const THIS_PROGRAM: &str = "/proc/self/exe";
const GRACE: Duration = Duration::from_secs(2);
const TICK: Duration = Duration::from_millis(20);
/// Each run has its own, so that none borrows a connection that another's key opened.
const SCRATCH_VARIABLES: [&str; 2] = ["ANSIBLE_SSH_CONTROL_PATH_DIR", "ANSIBLE_LOCAL_TEMP"];

/// `memory` bounds the program's data, and each file that it writes.
pub fn supervised(program: &str, memory: Option<u64>) -> Command {
    let mut command = Command::new(THIS_PROGRAM);
    command
        .arg0("waitscope")
        .args(["serve", "supervise"])
        .args(memory.map(|bytes| format!("--memory={bytes}")));
    command.args(["--", program]).stdin(Stdio::piped());
    command
}

/// Waits for a supervised program, and ends it as soon as `reason_to_stop` gives one.
pub fn wait_for<T>(
    mut child: Child,
    mut reason_to_stop: impl FnMut() -> Option<T>,
) -> io::Result<Result<ExitStatus, T>> {
    loop {
        if let Some(status) = child.try_wait()? {
            return Ok(Ok(status));
        } else if let Some(reason) = reason_to_stop() {
            // This closes its standard input first.
            return child.wait().map(|_| Err(reason));
        }
        thread::sleep(TICK);
    }
}

fn children() -> Vec<Pid> {
    let parent = |pid: i32| {
        let stat = fs::read(format!("/proc/{pid}/stat")).ok()?;
        String::from_utf8_lossy(&stat).rsplit_once(')')?.1.split_whitespace().nth(1)?.parse().ok()
    };
    let pids = fs::read_dir("/proc")
        .into_iter()
        .flatten()
        .flatten()
        .filter_map(|it| it.file_name().to_str()?.parse().ok());
    pids.filter(|&pid| parent(pid) == Some(getpid().as_raw())).map(Pid::from_raw).collect()
}

/// Reaps until nothing is left, and sends the program's exit code on the way.
fn reap(program: Pid, ended: mpsc::Sender<i32>) {
    loop {
        match wait() {
            Ok(WaitStatus::Exited(pid, code)) if pid == program => _ = ended.send(code),
            Ok(WaitStatus::Signaled(pid, signal, _)) if pid == program => _ = ended.send(128 + signal as i32),
            Ok(_) | Err(Errno::EINTR) => {}
            Err(_) => return,
        }
    }
}

/// The supervisor's own work. It gives the program's exit code, or 128 and its signal.
pub fn supervise(
    program: &str,
    arguments: &[OsString],
    memory: Option<u64>,
    is_signalled: &dyn Fn() -> bool,
) -> Result<i32> {
    // Without a terminal, ssh cannot ask anything, and Ctrl-C reaches only the server.
    let _ = setsid();
    set_child_subreaper(true)?;
    let scratch = tempfile::Builder::new().prefix("waitscope-").tempdir()?;
    let mut command = Command::new(program);
    command
        .args(arguments)
        .envs(SCRATCH_VARIABLES.map(|name| (name, scratch.path())))
        .stdin(Stdio::null())
        .process_group(0);
    if let Some(bytes) = memory {
        let limits =
            [(Resource::RLIMIT_DATA, bytes), (Resource::RLIMIT_FSIZE, bytes), (Resource::RLIMIT_CORE, 0)];
        // A lower limit that is there already stays.
        let limit = move || limits.iter().for_each(|&(resource, most)| _ = setrlimit(resource, most, most));
        // SAFETY: between fork and exec this only makes system calls.
        unsafe {
            command.pre_exec(move || {
                limit();
                Ok(())
            })
        };
    }
    let child = command
        .spawn()
        .map_err(|error| anyhow!("cannot start {program}: {error}. Install it on the server, on its PATH"))?;
    let (pid, (sender, ended)) = (Pid::from_raw(child.id() as i32), mpsc::channel());
    thread::spawn(move || reap(pid, sender));
    let lifeline = thread::spawn(|| io::copy(&mut io::stdin(), &mut io::sink()));
    let code = loop {
        if let Ok(code) = ended.recv_timeout(TICK) {
            break code;
        } else if lifeline.is_finished() || is_signalled() {
            let _ = killpg(pid, Signal::SIGTERM);
            break ended.recv_timeout(GRACE).unwrap_or(128 + Signal::SIGKILL as i32);
        }
    };
    // The children of each one that dies become ours.
    while ended.recv_timeout(TICK) != Err(RecvTimeoutError::Disconnected) {
        children().into_iter().for_each(|pid| _ = kill(pid, Signal::SIGKILL));
    }
    Ok(code)
}
