//! A process that answers each byte with a byte. On our CPU, each such round trip is two context switches.

use std::io::{self, PipeReader, PipeWriter, Read, Write};

use nix::{
    libc,
    sys::{
        signal::{Signal, kill},
        wait::waitpid,
    },
    unistd::{ForkResult, Pid, fork},
};

use super::Usage;

const PING: u8 = 0;
const TELL_USAGE: u8 = 1;

/// A process and not a thread, since databases switch between address spaces, and so do mitigations' costs.
pub struct Echo {
    child: Pid,
    requests: PipeWriter,
    replies: PipeReader,
}

impl Echo {
    /// It may run on the same CPUs as the calling thread.
    pub fn start() -> io::Result<Self> {
        let ((input, requests), (replies, output)) = (io::pipe()?, io::pipe()?);
        // SAFETY: the child only makes system calls, and touches no lock or allocator.
        match unsafe { fork() }? {
            ForkResult::Parent { child } => Ok(Self { child, requests, replies }),
            ForkResult::Child => {
                // Its input then ends when we do, however that comes about.
                drop(requests);
                let _ = answer(input, output);
                // SAFETY: it leaves without running the parent's destructors or handlers.
                unsafe { libc::_exit(0) }
            }
        }
    }

    pub fn round_trip(&mut self) -> io::Result<()> {
        self.requests.write_all(&[PING])?;
        self.replies.read_exact(&mut [0])
    }

    pub fn usage(&mut self) -> io::Result<Usage> {
        let mut words = [[0; 8]; 3];
        self.requests.write_all(&[TELL_USAGE])?;
        self.replies.read_exact(words.as_flattened_mut())?;
        let [cpu_nanos, switches, sectors_read] = words.map(u64::from_ne_bytes);
        Ok(Usage { cpu_nanos, switches, sectors_read })
    }
}

fn answer(mut input: PipeReader, mut output: PipeWriter) -> io::Result<()> {
    let mut request = [PING];
    loop {
        input.read_exact(&mut request)?;
        if request == [TELL_USAGE] {
            let Usage { cpu_nanos, switches, sectors_read } = Usage::of_this_thread()?;
            output.write_all([cpu_nanos, switches, sectors_read].map(u64::to_ne_bytes).as_flattened())?;
        } else {
            output.write_all(&request)?;
        }
    }
}

impl Drop for Echo {
    fn drop(&mut self) {
        let _ = kill(self.child, Signal::SIGKILL).and_then(|()| waitpid(self.child, None));
    }
}
