//! Checking what is published against the running instance, by watching its waits for a moment.
//!
//! The event's register is right if waits end with the number that they began with. The names are right if
//! background processes then sleep in idle events. A way to the session and its columns are right if they
//! lead to a session that shows the wait that its thread is in, and that thread's process.

use std::{
    collections::HashMap,
    time::{Duration, Instant},
};

use waitscope_host::{Host, Process};
use waitscope_model::probe::Witness;

use super::{
    columns::Columns,
    events::Events,
    processes::{Kin, Role},
    sessions,
    versions::Way,
};

/// Background processes of an idle instance wake every three seconds.
const LONGEST: Duration = Duration::from_secs(7);
const ENOUGH_PAIRS: u32 = 4;
const ENOUGH_FITS: u32 = 3;
const ENOUGH_FAILURES: u32 = 12;
const LOOKS_AT_A_TIME: usize = 8;
const DEEPEST: usize = 4;

struct Thread {
    process: Process,
    own_pid: u32,
    is_background: bool,
    /// The beginnings of the waits that it is in.
    open: Vec<Witness>,
    r13_at_end: Option<u64>,
}

struct Candidate<'a> {
    way: Way,
    columns: &'a Columns,
    fits: u32,
    failures: u32,
}

pub struct Trial<'a> {
    host: &'a Host,
    kin: &'a Kin,
    events: &'a Events,
    deadline: Instant,
    /// `None` for another instance's.
    threads: HashMap<u32, Option<Thread>>,
    pairs: u32,
    idle_pairs: u32,
    strays: u32,
    candidates: Vec<Candidate<'a>>,
}

fn word(witness: &Witness) -> u32 {
    (witness.operands[0] as u32).wrapping_add(1)
}

impl Candidate<'_> {
    fn is_proven(&self) -> bool {
        self.fits >= ENOUGH_FITS && self.fits > self.failures
    }

    fn is_decided(&self) -> bool {
        self.is_proven() || self.failures >= ENOUGH_FAILURES + 2 * self.fits
    }
}

impl<'a> Trial<'a> {
    pub fn new(
        host: &'a Host,
        kin: &'a Kin,
        events: &'a Events,
        ways: &[Way],
        layouts: &'a [Columns],
    ) -> Self {
        let with = |&way| layouts.iter().map(move |columns| Candidate { way, columns, fits: 0, failures: 0 });
        let (deadline, candidates) = (Instant::now() + LONGEST, ways.iter().flat_map(with).collect());
        Self {
            host,
            kin,
            events,
            deadline,
            threads: HashMap::new(),
            pairs: 0,
            idle_pairs: 0,
            strays: 0,
            candidates,
        }
    }

    /// Gives whether that is enough.
    pub fn hear(&mut self, news: &[Witness]) -> bool {
        news.iter().for_each(|witness| self.follow(witness));
        let mut latest = Vec::new();
        for witness in news.iter().rev().filter(|it| matches!(self.threads.get(&it.thread), Some(Some(_)))) {
            if latest.len() < LOOKS_AT_A_TIME && !latest.contains(&witness.thread) {
                latest.push(witness.thread);
            }
        }
        latest.into_iter().for_each(|thread| self.look_at(thread).unwrap_or(()));
        let first_hope = self.candidates.iter().find(|it| it.is_proven() || !it.is_decided());
        let is_decided = self.verdict_on_waits().is_ok() && first_hope.is_none_or(Candidate::is_proven);
        is_decided || self.strays >= ENOUGH_FAILURES + self.pairs || Instant::now() > self.deadline
    }

    fn follow(&mut self, witness: &Witness) {
        let meet = || {
            let process = Some(self.host.process(witness.thread)).filter(|it| self.kin.includes(it))?;
            let is_background = matches!(Role::of_thread(&process)?, Role::Background(_));
            Some(Thread {
                own_pid: process.own_pid()?,
                process,
                is_background,
                open: Vec::new(),
                r13_at_end: None,
            })
        };
        let Some(thread) = self.threads.entry(witness.thread).or_insert_with(meet) else { return };
        if !witness.ends {
            thread.open.drain(..thread.open.len().saturating_sub(DEEPEST));
            return thread.open.push(*witness);
        }
        thread.r13_at_end = Some(witness.operands[1]);
        let Some(beginning) = thread.open.pop() else { return };
        match self.events.name(word(witness)).filter(|_| word(&beginning) == word(witness)) {
            Some(name) => {
                self.pairs += 1;
                self.idle_pairs += u32::from(thread.is_background && super::wait(name, None).class == "Idle");
            }
            None => self.strays += 1,
        }
    }

    /// A busy thread may have gone on to another wait, so some failures prove nothing.
    fn look_at(&mut self, thread: u32) -> Option<()> {
        let thread = self.threads.get(&thread)?.as_ref()?;
        let (wait, memory) = (thread.open.last()?, thread.process.memory().ok()?);
        for candidate in &mut self.candidates {
            let session = match (candidate.way, thread.r13_at_end) {
                (Way::Slot(slot), _) => sessions::in_slot(&memory, slot, || Some(wait.thread_pointer)),
                (Way::R13 { .. }, None) => continue,
                (Way::R13 { past, at_beginning }, Some(r13)) => {
                    r13.checked_add_signed(-past).filter(|_| !at_beginning || r13 == wait.operands[1])
                }
            };
            let fits =
                session.is_some_and(|it| candidate.columns.fit(&memory, it, thread.own_pid, word(wait)));
            *if fits { &mut candidate.fits } else { &mut candidate.failures } += 1;
        }
        Some(())
    }

    pub fn verdict_on_waits(&self) -> Result<(), String> {
        let Self { pairs, strays, .. } = self;
        if strays * 10 > *pairs {
            Err(format!(
                "{strays} of {} waits did not end with the event that they began with, so the registers of \
                 `kskthbwt` and `kskthewt` are not those published for this version",
                strays + pairs
            ))
        } else if *pairs < ENOUGH_PAIRS {
            Err(format!("too few waits passed in {} s to check the probes against", LONGEST.as_secs()))
        } else if self.idle_pairs == 0 {
            Err("no background process was seen in an idle event, so the names may be wrong".to_owned())
        } else {
            Ok(())
        }
    }

    pub fn way_to_sessions(&self) -> Option<(Way, &'a Columns)> {
        self.candidates.iter().find(|it| it.is_proven()).map(|it| (it.way, it.columns))
    }
}
