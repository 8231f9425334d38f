//! The editor's process, as the watch sees it.

use std::{
    io::{self, Write},
    os::{
        fd::{AsFd, BorrowedFd, OwnedFd},
        unix::{net::UnixStream, process::CommandExt},
    },
    process::{Child, Command, Stdio},
    time::{Duration, Instant},
};

use super::{Error, nap};
use crate::editor::{
    COMMAND,
    tracee::Tracee,
    wire::{self, Order, Reply, Setup},
};

const LONGEST_START: Duration = Duration::from_secs(30);

pub struct Hand {
    child: Child,
    socket: UnixStream,
    received: Vec<u8>,
    pub has_died: bool,
}

impl Hand {
    pub fn start(setup: Setup) -> Result<Self, Error> {
        let start = || {
            let (socket, theirs) = UnixStream::pair()?;
            let mut command = Command::new("/proc/self/exe");
            // In a group of its own, it does not get the terminal's Ctrl-C or Ctrl-Z.
            command.arg0("waitscope").arg(COMMAND).process_group(0);
            let child = command.stdin(OwnedFd::from(theirs)).stdout(Stdio::null()).spawn()?;
            io::Result::Ok(Self { child, socket, received: Vec::new(), has_died: false })
        };
        let mut hand = start().map_err(|error| Error::Editor(error.to_string()))?;
        hand.send(&Order::Begin(setup), &[]);
        Ok(hand)
    }

    pub fn pid(&self) -> u32 {
        self.child.id()
    }

    pub fn descriptor(&self) -> BorrowedFd<'_> {
        self.socket.as_fd()
    }

    /// If the editor hangs, its watchdog ends this wait.
    pub fn send(&mut self, order: &Order, text: &[u8]) {
        let mut bytes = Vec::new();
        wire::put(order, text, &mut bytes);
        // Its death shows when its last replies have been taken.
        let _ = self.socket.write_all(&bytes);
    }

    pub fn replies(&mut self) -> Vec<Reply> {
        self.has_died |= !wire::receive(&self.socket, &mut self.received);
        wire::take(&mut self.received).unwrap_or_default().into_iter().map(|(reply, _)| reply).collect()
    }

    /// Gives those that could not be seized, with the reason. No edit may be on its way.
    pub fn seize_all(&mut self, pids: &[u32], forks: bool) -> Result<Vec<(u32, String)>, Error> {
        pids.iter().for_each(|&pid| self.send(&Order::Seize { pid, forks }, &[]));
        let (began, mut replies) = (Instant::now(), Vec::new());
        while replies.len() < pids.len() {
            if self.has_died || began.elapsed() > LONGEST_START {
                return Err(Error::Editor("it ended, or did not answer".to_owned()));
            }
            nap(&[self.descriptor()]);
            replies.extend(self.replies().into_iter().filter(|it| matches!(it, Reply::Seized { .. })));
        }
        Ok(replies.iter().filter_map(refusal).collect())
    }
}

/// A process that has ended is none.
pub fn refusal(reply: &Reply) -> Option<(u32, String)> {
    let &Reply::Seized { pid, errno: Some(errno) } = reply else { return None };
    Tracee(pid).status("State").filter(|state| errno != libc::ESRCH && !state.starts_with(['Z', 'X']))?;
    let reason = match Tracee(pid).tracer() {
        Some(tracer) => format!(
            "process {tracer} traces it already, as a debugger or another guard would. End that first"
        ),
        None => format!(
            "this host forbids ptrace ({}). See kernel.yama.ptrace_scope, SELinux's deny_ptrace, and any seccomp filter",
            io::Error::from_raw_os_error(errno)
        ),
    };
    Some((pid, reason))
}

impl Drop for Hand {
    fn drop(&mut self) {
        // This is safe at any instant, and quick even if it has been stopped.
        let _ = self.child.kill().and_then(|()| self.child.wait());
    }
}
