//! The process that traces the server's. It reads no rules and writes no file, so that little can hold it up, and
//! its watchdog kills it if anything does.

mod desk;
mod detour;
mod edit;
mod room;
pub(crate) mod tracee;
mod watchdog;
pub(crate) mod wire;

use std::{
    io::{self, ErrorKind, Write},
    os::{fd::AsFd, unix::net::UnixStream},
    time::Duration,
};

use desk::Desk;
use nix::{
    poll::{PollFd, PollFlags, PollTimeout, poll},
    sys::{
        signal::{SigSet, Signal},
        signalfd::{SfdFlags, SignalFd},
    },
};
use tracee::next_happening;
use waitscope_capture::guard::Holds;
use waitscope_host::monotonic_now;
use watchdog::Watchdog;
use wire::Order;

/// The hidden command that calls [`serve`].
pub const COMMAND: &str = "guard-editor";
/// The kernel always tells of the same processes first. After so many stops, each is asked in turn.
const STOPS_IN_A_TURN: usize = 64;

/// Takes orders on standard input, which is a socket, until that is closed.
pub fn serve() -> io::Result<()> {
    let mut socket = UnixStream::from(io::stdin().as_fd().try_clone_to_owned()?);
    socket.set_nonblocking(true)?;
    let child_signal = SigSet::from(Signal::SIGCHLD);
    // The watch says when to end, so that it can first take the last replies.
    (child_signal | Signal::SIGINT | Signal::SIGTERM | Signal::SIGHUP).thread_block()?;
    let stops = SignalFd::with_flags(&child_signal, SfdFlags::SFD_NONBLOCK)?;

    let (mut received, mut unsent) = (Vec::new(), Vec::new());
    let mut begun: Option<(Desk, Watchdog)> = None;
    let (mut longest_nap, mut nap) = (Duration::from_secs(1), Duration::ZERO);
    loop {
        let flags =
            if unsent.is_empty() { PollFlags::POLLIN } else { PollFlags::POLLIN | PollFlags::POLLOUT };
        let mut awaited = [PollFd::new(socket.as_fd(), flags), PollFd::new(stops.as_fd(), PollFlags::POLLIN)];
        // Being interrupted only makes the turn come sooner.
        let _ = poll(&mut awaited, PollTimeout::try_from(nap).unwrap_or(PollTimeout::MAX));
        stops.read_signal()?;
        if !wire::receive(&socket, &mut received) {
            return Ok(());
        }
        for (order, text) in wire::take(&mut received)? {
            match (order, &mut begun) {
                (order, Some((desk, _))) => desk.obey(order, text)?,
                (Order::Begin(setup), None) => {
                    let (deadline, holds) = (Duration::from_nanos(setup.deadline), Holds::open(setup.holds));
                    longest_nap = longest_nap.min(deadline / 8);
                    begun = Some((
                        Desk::new(setup, holds.map_err(io::Error::other)?),
                        Watchdog::start(deadline)?,
                    ));
                }
                (_, None) => return Err(io::Error::other("it got an order before it had begun")),
            }
        }
        nap = longest_nap;
        let Some((desk, watchdog)) = &mut begun else { continue };
        if !attend_to_all(desk)? {
            nap = Duration::ZERO;
        }
        if let Some(deadline) = desk.keep_deadlines()? {
            nap = nap.min(
                Duration::from_nanos(deadline.saturating_sub(monotonic_now())) + Duration::from_millis(1),
            );
        }
        watchdog.feed()?;

        desk.replies.drain(..).for_each(|reply| wire::put(&reply, &[], &mut unsent));
        match (!unsent.is_empty()).then(|| socket.write(&unsent)) {
            Some(Ok(count)) => drop(unsent.drain(..count)),
            Some(Err(error)) if error.kind() != ErrorKind::WouldBlock => return Ok(()),
            _ => {}
        }
    }
}

/// Every process that had stopped is seen to. Gives whether none is left that has stopped since.
fn attend_to_all(desk: &mut Desk) -> io::Result<bool> {
    for _ in 0..STOPS_IN_A_TURN {
        let Some((tracee, happening)) = next_happening(None, false) else { return Ok(true) };
        desk.attend(tracee, happening)?;
    }
    for tracee in desk.tracees() {
        next_happening(Some(tracee), false)
            .map_or(Ok(()), |(_, happening)| desk.attend(tracee, happening))?;
    }
    Ok(false)
}
