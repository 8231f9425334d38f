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

/// Shorter sleeps come by the thousand, so each is explained by one instant of it.
pub const LONG_SLEEP: Nanos = 20 * MILLISECOND;
const STEPS_FOR_A_SLEEP: usize = 256;
const INSTANTS_OF_A_SLEEP: u64 = 16;
/// Past this many steps in a second, long sleeps too get one instant each.
const STEPS_IN_ALL: usize = 100_000;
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
    random: fastrand::Rng,
    steps: usize,
    last_step: usize,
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
        let random = fastrand::Rng::new();
        Self {
            histories,
            labels,
            instance,
            helpers,
            random,
            steps: 0,
            last_step: 0,
            queuers: 0,
            links,
            leaves,
        }
    }

    /// Divides a part of the process's sleep at this position.
    pub fn explain(&mut self, pid: u32, sleep: usize, during: Interval) -> &[Leaf] {
        let history = &self.histories[&pid];
        let is_long = history.sleeps[sleep].during.duration() >= LONG_SLEEP;
        let is_thorough = is_long && self.steps < STEPS_IN_ALL;
        self.queuers = if is_long { 2 } else { 0 };
        self.leaves.clear();
        // Even with no steps, a sleep with no process in its way is explained whole.
        self.last_step = self.steps + if is_thorough { STEPS_FOR_A_SLEEP } else { 0 };
        if self.follow_sleep(pid, history, sleep, during).is_some() {
            return &self.leaves;
        }
        self.leaves.clear();
        self.last_step = usize::MAX;
        let instants = if is_thorough { INSTANTS_OF_A_SLEEP.min(during.duration()) } else { 1 };
        let stride = during.duration() / instants;
        for index in 0..instants {
            let instant = during.start + index * stride + self.random.u64(..stride);
            self.links.clear();
            self.follow_sleep(pid, history, sleep, Interval::new(instant, instant + 1));
        }
        for leaf in &mut self.leaves {
            leaf.nanos *= during.duration() as f64 / instants as f64;
            leaf.exact = false;
        }
        &self.leaves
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
        let root = match (self.kind_of(sleep), sleep.place, sleep.waker) {
            (_, Place::PageFault | Place::Reclaim, _) => None,
            (Some(WaitKind::Network), ..) => Some(Root::Network),
            (Some(WaitKind::Sleep), ..) | (_, Place::Timer, _) => Some(Root::Timer),
            // Whoever gives an idle process work did not keep it waiting. One that serves another
            // server is in the way only while it waits for that one's answer.
            (Some(WaitKind::Idle), ..) if history.party.client.is_some() => Some(Root::Network),
            (Some(WaitKind::Idle), ..) => Some(Root::End),
            (_, _, Waker::Task(waker)) if waker != pid => return self.follow_process(waker, during),
            (_, Place::File(_), _) => None,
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
        self.steps += 1;
        if self.steps > self.last_step {
            self.links.clear();
            return None;
        }
        Some(())
    }

    fn follow_process(&mut self, pid: u32, during: Interval) -> Option<()> {
        let Some(history) = self.histories.get(&pid) else {
            self.leaf(Root::End, during.duration() as f64, true);
            return Some(());
        };
        let in_circle = self.links.iter().rev().take(8).any(|link| Rc::ptr_eq(&link.party.0, &history.party));
        if in_circle || self.links.len() >= LONGEST_CHAIN {
            self.leaf(Root::End, during.duration() as f64, true);
            return Some(());
        }
        let mut from = during.start;
        for period in history.periods_after(from).take_while(|period| period.during.start < during.end) {
            self.take_step()?;
            let part = Interval::new(period.during.start.max(from), period.during.end.min(during.end));
            self.end_with(&history.party, Act::Working(None), Interval::new(from, part.start));
            match period.doing {
                Doing::Idle { in_transaction, after } => {
                    self.end_with(&history.party, Act::Idle { in_transaction, after }, part);
                }
                Doing::Work { owner, on_cpu, .. } => {
                    self.follow_work(pid, history, Act::Working(owner.statement), on_cpu.into(), part)?;
                }
            }
            from = part.end;
        }
        self.end_with(&history.party, Act::Working(None), Interval::new(from, during.end));
        Some(())
    }

    fn follow_work(
        &mut self,
        pid: u32,
        history: &'a History,
        act: Act,
        on_cpu: f64,
        during: Interval,
    ) -> Option<()> {
        let mut awake = during.duration();
        let first = history.sleep_after(during.start);
        for (at, sleep) in (first..).zip(history.sleeps.range(first..)) {
            if sleep.during.start >= during.end {
                break;
            }
            self.take_step()?;
            let part = Interval::new(sleep.during.start.max(during.start), sleep.during.end.min(during.end));
            awake = awake.saturating_sub(part.duration());
            self.link(&history.party, act, sleep.wait);
            self.follow_sleep(pid, history, at, part)?;
            self.links.pop();
        }
        // Only the sums say how its time awake divides.
        self.link(&history.party, act, 0);
        self.leaf(Root::OnCpu, awake as f64 * on_cpu, false);
        self.leaf(Root::RunQueue, awake as f64 * (1.0 - on_cpu), false);
        self.links.pop();
        Some(())
    }
}
