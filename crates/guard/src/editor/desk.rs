//! The seized processes, and what is done when one stops or an order comes.

use std::{
    collections::{HashMap, VecDeque},
    io,
};

use waitscope_capture::guard::{Hold, Holds};
use waitscope_host::monotonic_now;
use waitscope_model::Nanos;

use super::{
    detour::{Detour, Libraries},
    edit::{self, Progress},
    room::Room,
    tracee::{Happening, Tracee, next_happening},
    wire::{Order, Reply, Setup, Ticket},
};

const LATE: &str = "the guard did not decide within the deadline";
const LATE_OR_ENDED: &str = "the guard did not decide within the deadline, or its process was killed";
const ENDED: &str = "its process ended";

#[derive(Default)]
struct Seized {
    forks: bool,
    room: Option<Room>,
    /// An order may come before the stop. Without a text, it is to let the statement go.
    order: Option<(Nanos, Option<Vec<u8>>)>,
    hold: Option<Hold>,
    detour: Option<Detour>,
    /// The latest statement that was let go.
    settled: Nanos,
}

pub struct Desk {
    setup: Setup,
    holds: Holds,
    seized: HashMap<Tracee, Seized>,
    /// Holds in the order of their deadlines. Some are over.
    waiting: VecDeque<(Nanos, Ticket)>,
    /// A deadline was missed, and no order has come since. So no other process is made to wait.
    is_unheard: bool,
    libraries: Libraries,
    pub replies: Vec<Reply>,
}

/// A process that was killed meanwhile refuses all requests, and its end comes next.
fn unless_killed(result: io::Result<()>) -> io::Result<()> {
    result.or_else(|error| if error.raw_os_error() == Some(libc::ESRCH) { Ok(()) } else { Err(error) })
}

impl Desk {
    pub fn new(setup: Setup, holds: Holds) -> Self {
        let (seized, waiting, libraries, replies) = Default::default();
        Self { setup, holds, seized, waiting, is_unheard: false, libraries, replies }
    }

    pub fn tracees(&self) -> Vec<Tracee> {
        self.seized.keys().copied().collect()
    }

    /// An error means that a process may be stuck, so the editor must end.
    pub fn attend(&mut self, tracee: Tracee, happening: Happening) -> io::Result<()> {
        let seized = self.seized.entry(tracee).or_default();
        if happening == Happening::SystemCall
            && let Some(detour) = &mut seized.detour
        {
            let step = detour.advance();
            return unless_killed(step.and_then(|result| self.after_detour(tracee, result)));
        }
        // It comes back from a detour by itself.
        if seized.detour.is_some() || happening == Happening::Ended {
            self.settle(
                tracee,
                Err(if happening == Happening::Ended { ENDED } else { "it was paused" }.into()),
            );
        }
        unless_killed(match happening {
            Happening::Ended => {
                next_happening(Some(tracee), true);
                self.forget(tracee);
                Ok(())
            }
            Happening::Signal(signal) => {
                match Some(tracee.0)
                    .filter(|_| signal == self.setup.signal)
                    .and_then(|pid| self.holds.of(pid))
                {
                    Some(hold) => self.hold(tracee, hold),
                    None => tracee.resume(signal),
                }
            }
            Happening::Paused => tracee.leave_paused(),
            Happening::Other if !self.seized[&tracee].forks => {
                tracee.leave_its_children().and_then(|()| tracee.resume(0))
            }
            Happening::Other | Happening::SystemCall => tracee.resume(0),
        })
    }

    fn forget(&mut self, tracee: Tracee) {
        if self.seized.remove(&tracee).is_some_and(|it| it.settled > 0) {
            self.replies.push(Reply::Ended(tracee.0));
        }
    }

    fn hold(&mut self, tracee: Tracee, hold: Hold) -> io::Result<()> {
        // Otherwise the same stop would be told again and again. If that was its end instead, it is reaped now.
        if let Some((_, Happening::Ended)) = next_happening(Some(tracee), true) {
            self.settle(tracee, Err(ENDED.into()));
            self.forget(tracee);
            return Ok(());
        }
        let seized = self.seized.entry(tracee).or_default();
        seized.hold = Some(hold);
        if seized.order.as_ref().is_some_and(|(at, _)| *at == hold.at) {
            return self.act(tracee);
        }
        if self.is_unheard {
            return self.let_go(tracee, Err(LATE.into()));
        }
        self.waiting
            .push_back((monotonic_now() + self.setup.deadline, Ticket { pid: tracee.0, at: hold.at }));
        Ok(())
    }

    pub fn obey(&mut self, order: Order, text: Vec<u8>) -> io::Result<()> {
        self.is_unheard = false;
        let (ticket, text) = match order {
            Order::Begin(_) => return Err(io::Error::other("it has begun already")),
            Order::Seize { pid, forks } => {
                self.seize(Tracee(pid), forks);
                return Ok(());
            }
            Order::Release(ticket) => (ticket, None),
            Order::Edit(ticket) => (ticket, Some(text)),
        };
        let tracee = Tracee(ticket.pid);
        let refusal = match self.seized.get_mut(&tracee) {
            None => LATE_OR_ENDED,
            Some(seized) if ticket.at <= seized.settled => LATE,
            Some(seized) => {
                if let Some((at, Some(_))) = seized.order.replace((ticket.at, text)) {
                    let missed = Err("its process did not stop".into());
                    self.replies.push(Reply::Edited(Ticket { at, ..ticket }, missed));
                }
                let is_waiting = seized.hold.is_some_and(|hold| hold.at == ticket.at);
                return if is_waiting { unless_killed(self.act(tracee)) } else { Ok(()) };
            }
        };
        self.replies.extend(text.map(|_| Reply::Edited(ticket, Err(refusal.into()))));
        Ok(())
    }

    fn seize(&mut self, tracee: Tracee, forks: bool) {
        let result = tracee
            .seize(forks)
            .or_else(|error| if tracee.tracer() == Some(std::process::id()) { Ok(()) } else { Err(error) });
        if result.is_ok() {
            self.seized.entry(tracee).or_default().forks = forks;
        }
        self.replies
            .push(Reply::Seized { pid: tracee.0, errno: result.err().and_then(|it| it.raw_os_error()) });
    }

    /// It is held, and has its order.
    fn act(&mut self, tracee: Tracee) -> io::Result<()> {
        let Some(Seized { order: Some((_, Some(text))), hold: Some(hold), room, detour, .. }) =
            self.seized.get_mut(&tracee)
        else {
            return self.let_go(tracee, Ok(()));
        };
        let stop = self.setup.stops[hold.gate as usize];
        let result = match edit::prepare(tracee, (hold, stop), text, room, &mut self.libraries) {
            Ok(Progress::Away(away)) => {
                *detour = Some(away);
                return Ok(());
            }
            Ok(Progress::Ready(switch)) => {
                // If we die, the watch can tell by this that the switch may have been made.
                self.holds.forget(tracee.0);
                switch.make(tracee)
            }
            Err(error) => Err(error),
        };
        self.let_go(tracee, result.map_err(|error| error.to_string()))
    }

    fn after_detour(&mut self, tracee: Tracee, result: Option<io::Result<()>>) -> io::Result<()> {
        let Some(result) = result else { return Ok(()) };
        self.seized.entry(tracee).or_default().detour = None;
        match result {
            Ok(()) => self.act(tracee),
            Err(error) => self.let_go(tracee, Err(format!("its process could not get memory: {error}"))),
        }
    }

    fn settle(&mut self, tracee: Tracee, result: Result<(), String>) {
        let seized = self.seized.entry(tracee).or_default();
        seized.settled = seized.hold.take().map_or(seized.settled, |hold| hold.at);
        seized.detour = None;
        if let Some((at, Some(_))) = seized.order.take() {
            self.replies.push(Reply::Edited(Ticket { pid: tracee.0, at }, result));
        }
        self.holds.forget(tracee.0);
    }

    fn let_go(&mut self, tracee: Tracee, result: Result<(), String>) -> io::Result<()> {
        self.settle(tracee, result);
        tracee.resume(0)
    }

    /// Lets go of those that have waited too long for their order, and gives the next deadline.
    pub fn keep_deadlines(&mut self) -> io::Result<Option<Nanos>> {
        while let Some(&(deadline, ticket)) = self.waiting.front() {
            let is_waiting =
                |it: &Seized| it.detour.is_none() && it.hold.is_some_and(|hold| hold.at == ticket.at);
            if self.seized.get(&Tracee(ticket.pid)).is_some_and(is_waiting) {
                if monotonic_now() < deadline {
                    return Ok(Some(deadline));
                }
                self.is_unheard = true;
                unless_killed(self.let_go(Tracee(ticket.pid), Err(LATE.into())))?;
            }
            self.waiting.pop_front();
        }
        Ok(None)
    }
}
