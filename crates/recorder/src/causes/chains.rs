//! Following a sleep through those who were in its way, to where the time was really spent.

use std::rc::Rc;

use waitscope_capture::{Place, Sleep, Waker};
use waitscope_engines::Instance;
use waitscope_model::{Interval, MILLISECOND, Nanos, Party, Shortage, WaitKind};

use super::{
    history::{Doing, Histories, History},
    locks::{self, Holder},
    path::{Act, Io, IoStage, Link, PartyRef, Path, Root},
};
use crate::accounts::Labels;

/// Shorter sleeps behind other processes come by the thousand, and are only sampled. So are longer
/// ones that take more steps than these, each or in a second.
const LONG_SLEEP: Nanos = 100 * MILLISECOND;
const STEPS_FOR_A_SLEEP: usize = 32;
const STEPS_IN_ALL: usize = 20_000;
/// Of a queue, how many are kept besides its head when a sleep is followed whole.
const QUEUERS: usize = 2;
const SLEEPS_OF_A_WAIT: usize = 16;
const LONGEST_CHAIN: usize = 1024;
/// Less than this between a sleep's start and its request is the ordinary way through the kernel.
const SHORTEST_HOLD: Nanos = MILLISECOND / 2;

pub struct Leaf {
    pub path: Path,
    pub nanos: f64,
    pub exact: bool,
}

pub struct Chains<'a> {
    histories: &'a Histories,
    labels: &'a Labels,
    instance: &'a dyn Instance,
    /// Those who may be named as wakers of sleeps that have not ended.
    helpers: Vec<(u32, &'a History)>,
    steps: usize,
    steps_left: usize,
    queuers: usize,
    links: Vec<Link>,
    leaves: Vec<Leaf>,
}

impl<'a> Chains<'a> {
    pub fn new(histories: &'a Histories, labels: &'a Labels, instance: &'a dyn Instance) -> Self {
        let on_file = |sleep: &Sleep| matches!(sleep.place, Place::File(_));
        let may_help = |it: &History| {
            it.ended.is_none() && (!it.party.is_session || it.open_sleep().is_some_and(on_file))
        };
        let helpers = histories.iter().filter(|(_, it)| may_help(it)).map(|(&pid, it)| (pid, it)).collect();
        let (links, leaves) = Default::default();
        Self { histories, labels, instance, helpers, steps: 0, steps_left: 0, queuers: 0, links, leaves }
    }

    /// Divides a part of the process's sleep at this position. `None` if it can only be sampled.
    pub fn explain(&mut self, pid: u32, sleep: usize, during: Interval) -> Option<&[Leaf]> {
        let history = &self.histories[&pid];
        let is_thorough = history.sleeps[sleep].during.duration() >= LONG_SLEEP && self.steps < STEPS_IN_ALL;
        self.leaves.clear();
        self.queuers = QUEUERS;
        // Even with no steps, a sleep with no process in its way is explained whole.
        self.steps_left = if is_thorough { STEPS_FOR_A_SLEEP } else { 0 };
        self.follow_sleep(pid, history, sleep, during).map(|()| &self.leaves[..])
    }

    /// The cause of one instant of a sleep. `chance`, from 0 to 1, decides where only shares are known.
    pub fn sample(&mut self, pid: u32, sleep: usize, instant: Nanos, chance: f64) -> Option<Path> {
        self.leaves.clear();
        (self.queuers, self.steps_left) = (0, usize::MAX);
        self.follow_sleep(pid, &self.histories[&pid], sleep, Interval::new(instant, instant + 1));
        let mut reached = 0.0;
        let is_drawn = |leaf: &Leaf| {
            reached += leaf.nanos;
            reached > chance
        };
        let drawn = self.leaves.iter().position(is_drawn).unwrap_or(0);
        self.leaves.drain(..).nth(drawn).map(|leaf| leaf.path)
    }

    fn leaf(&mut self, root: Root, nanos: f64, exact: bool) {
        if nanos > 0.0 {
            self.leaves.push(Leaf { path: Path::new(&self.links, root, self.queuers), nanos, exact });
        }
    }

    fn kind_of(&self, sleep: &Sleep) -> Option<WaitKind> {
        self.labels.known(sleep.wait).map(|(_, wait)| wait.kind)
    }

    /// `None` if the steps ran out.
    fn follow_sleep(&mut self, pid: u32, history: &'a History, at: usize, during: Interval) -> Option<()> {
        let sleep = &history.sleeps[at];
        if self.instance.plan().is_lock_wait(sleep.wait) {
            let mut from = during.start;
            while from < during.end {
                let (holder, until) = locks::holder_at(history, at, from);
                let part = Interval::new(from, until.min(during.end));
                match holder {
                    Some(Holder::Process(holder)) => self.follow_process(holder, part)?,
                    Some(Holder::Prepared(party)) => self.end_with(&party, Act::Working(None), part),
                    None => self.leaf(Root::End, part.duration() as f64, true),
                }
                from = part.end;
            }
            return Some(());
        }
        if let Some(waker) = self.waker_of_marked_wait(history, at).filter(|&waker| waker != pid) {
            return self.follow_process(waker, during);
        }
        let root = match (self.kind_of(sleep), sleep.place, sleep.waker) {
            (_, Place::PageFault | Place::Reclaim, _) => None,
            (Some(WaitKind::Network), ..) => Some(Root::Network),
            (Some(WaitKind::Sleep), ..) | (_, Place::Timer, _) => Some(Root::Timer),
            // Whoever gives an idle process work did not keep it waiting. One that serves another
            // server is in the way only while it waits for that one's answer.
            (Some(WaitKind::Idle), ..) if history.party.client.is_some() => Some(Root::Network),
            (Some(WaitKind::Idle), ..) => Some(Root::End),
            (_, _, Waker::Task(waker)) if waker != pid => return self.follow_process(waker, during),
            (_, Place::File(_) | Place::Reap, _) => None,
            (_, _, Waker::Program(name)) => Some(Root::Program(name)),
            (_, _, Waker::Unseen) => match self.likely_waker(history, sleep) {
                Some(waker) => return self.follow_process(waker, during),
                None => None,
            },
            _ => None,
        };
        match root {
            Some(root) => self.leaf(root, during.duration() as f64, true),
            None => self.divide_io(pid, sleep, during),
        }
        Some(())
    }

    /// A marked wait may poll, or wake now and then to look around. Whoever ends it was in its way all along.
    fn waker_of_marked_wait(&self, history: &History, at: usize) -> Option<u32> {
        let sleep = &history.sleeps[at];
        let is_timeout =
            sleep.waker == Waker::Interrupt && matches!(sleep.place, Place::Unknown | Place::Timer);
        let (_, wait) = self
            .labels
            .known(sleep.wait)
            .filter(|_| is_timeout && self.instance.plan().times_wait(sleep.wait))?;
        if matches!(wait.kind, WaitKind::Idle | WaitKind::Sleep | WaitKind::Network) {
            return None;
        }
        let rest = history.sleeps.range(at + 1..).take(SLEEPS_OF_A_WAIT).take_while(|next| next.resumes);
        match rest.last().map(|last| last.waker) {
            Some(Waker::Task(waker)) => Some(waker),
            _ => self.instance.usual_waker(wait).and_then(|_| self.likely_waker(history, sleep)),
        }
    }

    /// For a sleep that has not ended.
    fn likely_waker(&self, history: &History, sleep: &Sleep) -> Option<u32> {
        let (_, wait) = self.labels.known(sleep.wait)?;
        let role = self.instance.usual_waker(wait);
        let writes_log =
            |it: &Sleep| matches!(it.place, Place::File(_)) && self.kind_of(it) == Some(WaitKind::Commit);
        let mut found = self.helpers.iter().filter(|(_, other)| match (role, wait.kind) {
            (Some(role), _) => other.party.role == role,
            (_, WaitKind::Commit) => other.open_sleep().is_some_and(writes_log),
            (_, WaitKind::Process) => other.leader.is_some() && other.leader == history.party.pid,
            _ => false,
        });
        // A leader waits for all of its workers. Of others, several leave it in doubt.
        let &(first, _) = found.next()?;
        (role.is_none() && wait.kind == WaitKind::Process || found.next().is_none()).then_some(first)
    }

    fn divide_io(&mut self, pid: u32, sleep: &Sleep, during: Interval) {
        let mut io = Io::default();
        match sleep.place {
            Place::File(file) => io.file = file,
            Place::PageFault => io.shortage = Some(Shortage::PageFault),
            Place::Reclaim => io.shortage = Some(Shortage::Reclaim),
            _ => {}
        }
        let Waker::Device { device, made, issued, from_swap } = sleep.waker else {
            if let Waker::KernelThread(name) = sleep.waker {
                io.journal = name.0.starts_with(b"jbd2/").then_some(name);
            }
            let root = if io == Io::default() { Root::End } else { Root::Io(io) };
            return self.leaf(root, during.duration() as f64, true);
        };
        io.device = Some(device);
        if from_swap {
            io.shortage = Some(Shortage::Swap);
        }
        let Interval { start, end } = sleep.during;
        let issued = issued.clamp(start, end);
        let made = Some(made.min(issued)).filter(|&made| made >= start + SHORTEST_HOLD).unwrap_or(start);
        for (stage, from, to) in [
            (IoStage::InDevice, issued, end),
            (IoStage::Queued, made, issued),
            (IoStage::Held { pid }, start, made),
        ] {
            let nanos = during.overlap(Interval::new(from, to)) as f64;
            self.leaf(Root::Io(Io { stage: Some(stage), ..io }), nanos, true);
        }
    }

    fn link(&mut self, party: &Rc<Party>, act: Act, wait: u32) {
        let queues = self.instance.plan().is_lock_wait(wait);
        self.links.push(Link { party: PartyRef(Rc::clone(party)), act, wait, queues });
    }

    fn end_with(&mut self, party: &Rc<Party>, act: Act, during: Interval) {
        self.link(party, act, 0);
        self.leaf(Root::End, during.duration() as f64, true);
        self.links.pop();
    }

    fn take_step(&mut self) -> Option<()> {
        let Some(left) = self.steps_left.checked_sub(1) else {
            self.links.clear();
            return None;
        };
        (self.steps, self.steps_left) = (self.steps + 1, left);
        Some(())
    }

    fn follow_process(&mut self, pid: u32, during: Interval) -> Option<()> {
        let Some(history) = self.histories.get(&pid) else {
            self.leaf(Root::End, during.duration() as f64, true);
            return Some(());
        };
        let in_circle = self.links.iter().rev().take(8).any(|link| Rc::ptr_eq(&link.party.0, &history.party));
        if in_circle || self.links.len() >= LONGEST_CHAIN {
            // The holder of a short wait may be a guess, which can close a circle that never was.
            let is_long = history
                .sleeps
                .get(history.sleep_after(during.start))
                .is_some_and(|it| it.during.duration() >= LONG_SLEEP);
            let is_deadlock = in_circle && is_long && self.links.iter().all(|link| link.queues);
            self.leaf(if is_deadlock { Root::Deadlock } else { Root::End }, during.duration() as f64, true);
            return Some(());
        }
        let mut from = during.start;
        for period in history.periods_after(from).take_while(|period| period.during.start < during.end) {
            self.take_step()?;
            let part = Interval::new(period.during.start.max(from), period.during.end.min(during.end));
            let party = history.party_at(part.start);
            self.end_with(party, Act::Working(None), Interval::new(from, part.start));
            match period.doing {
                Doing::Idle { in_transaction, after } => {
                    self.end_with(party, Act::Idle { in_transaction, after }, part);
                }
                Doing::Work { owner, on_cpu, lacks_sleeps, .. } => {
                    let on_cpu = (!lacks_sleeps).then_some(on_cpu.into());
                    self.follow_work(pid, history, Act::Working(owner.statement), on_cpu, part)?;
                }
            }
            from = part.end;
        }
        self.end_with(history.party_at(from), Act::Working(None), Interval::new(from, during.end));
        Some(())
    }

    fn follow_work(
        &mut self,
        pid: u32,
        history: &'a History,
        act: Act,
        on_cpu: Option<f64>,
        during: Interval,
    ) -> Option<()> {
        let (party, mut awake) = (history.party_at(during.start), during.duration());
        let first = history.sleep_after(during.start);
        for (at, sleep) in (first..).zip(history.sleeps.range(first..)) {
            if sleep.during.start >= during.end {
                break;
            }
            self.take_step()?;
            let part = Interval::new(sleep.during.start.max(during.start), sleep.during.end.min(during.end));
            awake = awake.saturating_sub(part.duration());
            self.link(party, act, sleep.wait);
            self.follow_sleep(pid, history, at, part)?;
            self.links.pop();
        }
        // Only the sums say how its time awake divides.
        self.link(party, act, 0);
        if let Some(on_cpu) = on_cpu {
            self.leaf(Root::OnCpu, awake as f64 * on_cpu, false);
            self.leaf(Root::RunQueue, awake as f64 * (1.0 - on_cpu), false);
        } else {
            self.leaf(Root::End, awake as f64, true);
        }
        self.links.pop();
        Some(())
    }
}
