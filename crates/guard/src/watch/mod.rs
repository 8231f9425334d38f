//! A live guard: attaching, following the rules and the server as they change, and ending.

mod hand;
mod judge;
mod post;
mod summary;
mod verdict;

use std::{
    os::fd::BorrowedFd,
    time::{Duration, Instant},
};

use jiff::Timestamp;
use judge::Judge;
use nix::poll::{PollFd, PollFlags, poll};
use post::Post;
pub use summary::Summary;
pub use verdict::Verdict;
use waitscope_capture::{check_host, guard::Tallies, witness};
use waitscope_engines::{About, Aids, Target, Unsupported, select, successor};
use waitscope_host::{Host, Priority, monotonic_now};

use crate::{Rules, sieve};

const NAP_MILLISECONDS: u8 = 50;
const REVIEW_EVERY: Duration = Duration::from_millis(200);
/// Within a minute. More mean that the editor cannot work here.
const MOST_RESTARTS: usize = 20;
const MANY_FALSE_STOPS: u64 = 10_000;

#[derive(Debug, thiserror::Error)]
pub enum Error {
    #[error(
        "guard needs root, to load probes into the kernel and reach the server's memory. Run it with sudo, or use --check"
    )]
    NotRoot,
    #[error(transparent)]
    Probes(#[from] waitscope_capture::Error),
    #[error(transparent)]
    Server(#[from] waitscope_engines::Error),
    #[error("cannot guard {about}: {reason}")]
    Refused { about: String, reason: Unsupported },
    #[error("refusing to enforce, since {0}. Without --enforce, matches are still logged")]
    NotEnforceable(String),
    #[error(
        "the editor, guard's second process, cannot run: {0}. Nothing is guarded now. If the host is very busy, raise --deadline"
    )]
    Editor(String),
}

#[derive(Clone, Copy, Debug)]
pub struct Options {
    pub pid: Option<u32>,
    pub enforces: bool,
    /// The longest that a process is kept waiting.
    pub deadline: Duration,
}

pub enum Command {
    Replace(Rules),
    Stop,
}

pub enum Event {
    /// Statements are looked at from now on. It comes again after a restart of the server.
    Attached {
        about: About,
        only_pid: Option<u32>,
        cache_advice: String,
    },
    /// So many rules are in force from now on.
    Replaced(usize),
    Warning(String),
    Matched(Verdict),
}

fn nap(descriptors: &[BorrowedFd]) {
    let mut awaited: Vec<_> = descriptors.iter().map(|it| PollFd::new(*it, PollFlags::POLLIN)).collect();
    // Being interrupted only makes the turn come sooner.
    let _ = poll(&mut awaited, NAP_MILLISECONDS);
}

/// Guards until `ask` says to stop, and does so through restarts of the server. The summary holds also after an error.
pub fn run(
    options: Options,
    rules: Rules,
    ask: &mut dyn FnMut() -> Option<Command>,
    tell: &mut dyn FnMut(Event),
) -> (Summary, Result<(), Error>) {
    let judge = Judge::new(rules, options.enforces, tell);
    let mut watch = Watch { options, judge, ask, restarts: Vec::new(), has_warned_of_false_stops: false };
    let result = watch.through_restarts(&Host::local());
    (watch.judge.summary, result)
}

struct Watch<'a> {
    options: Options,
    judge: Judge<'a>,
    ask: &'a mut dyn FnMut() -> Option<Command>,
    restarts: Vec<Instant>,
    has_warned_of_false_stops: bool,
}

/// What was so at the last review.
struct Review {
    at: Instant,
    tallies: Tallies,
    rules_in_force: Vec<String>,
}

impl Watch<'_> {
    fn warn(&mut self, sentence: impl Into<String>) {
        (self.judge.tell)(Event::Warning(sentence.into()));
    }

    fn through_restarts(&mut self, host: &Host) -> Result<(), Error> {
        check_host(host).map_err(|error| match error {
            waitscope_capture::Error::NotPermitted => Error::NotRoot,
            other => other.into(),
        })?;
        let mut target = select(host, self.options.pid)?;
        let _priority = Priority::raise();
        while self.guard(host, &mut target)? {
            if target.only_pid.is_some() {
                self.warn("The session has ended.");
                break;
            }
            self.warn("The server has ended. Waiting for it to start again.");
            self.judge.summary.still_cached = None;
            self.judge.cached_in.clear();
            target = loop {
                match ((self.ask)(), successor(host, &target.about)) {
                    (Some(Command::Stop), _) => return Ok(()),
                    (Some(Command::Replace(rules)), _) => {
                        self.replace(rules);
                        let in_force = self.names_in_force().len();
                        (self.judge.tell)(Event::Replaced(in_force));
                    }
                    (None, Some(next)) => break next?,
                    (None, None) => std::thread::sleep(REVIEW_EVERY),
                }
            };
        }
        Ok(())
    }

    fn replace(&mut self, mut rules: Rules) {
        rules.keep_clocks_of(&self.judge.rules);
        self.judge.summary.list(&rules);
        self.judge.rules = rules;
    }

    fn sieve(&self) -> waitscope_capture::guard::Sieve {
        sieve::of(self.judge.rules.in_force(Timestamp::now()), self.options.enforces)
    }

    fn names_in_force(&self) -> Vec<String> {
        self.judge.rules.in_force(Timestamp::now()).map(|rule| rule.name.clone()).collect()
    }

    fn engage(&mut self, post: &mut Post) -> Result<(), Error> {
        self.judge.engaged_at = monotonic_now();
        post.engage()?.into_iter().for_each(|sentence| self.warn(sentence));
        Ok(())
    }

    /// Gives whether it was the server that ended.
    fn guard(&mut self, host: &Host, target: &mut Target) -> Result<bool, Error> {
        // This finds where Oracle keeps its sessions' users. Only a login can make it fail.
        if target.instance.guarded().is_ok_and(|it| it.gateway(host).is_ok()) {
            let watch = |marks: &_, is_enough: &mut dyn FnMut(&[_]) -> bool| {
                witness(host, marks, is_enough).map_err(|error| error.to_string())
            };
            let _ = target.instance.prove(Aids { host, watch: &watch, login: None });
        }
        let mut post = Post::new(host, target, self.options.deadline)?;
        if self.options.enforces {
            self.engage(&mut post)?;
        }
        let mut review =
            Review { at: Instant::now(), tallies: Tallies::default(), rules_in_force: self.names_in_force() };
        post.open(&self.sieve())?;
        post.gateway.notes.iter().for_each(|note| self.warn(note));
        let (about, cache_advice) = (target.about.clone(), post.guarded.cache_advice(&[]));
        (self.judge.tell)(Event::Attached { about, only_pid: target.only_pid, cache_advice });

        let result = self.follow(&mut post, &mut review);
        self.finish(&mut post, &review);
        result
    }

    fn follow(&mut self, post: &mut Post, review: &mut Review) -> Result<bool, Error> {
        loop {
            if !self.judge.turn(post) {
                nap(&[post.probes.descriptor()]
                    .into_iter()
                    .chain(post.hand.as_ref().map(|it| it.descriptor()))
                    .collect::<Vec<_>>());
            }
            match (self.ask)() {
                Some(Command::Stop) => return Ok(false),
                Some(Command::Replace(rules)) => {
                    self.replace(rules);
                    review.rules_in_force = self.names_in_force();
                    post.probes.set_sieve(&self.sieve())?;
                    (self.judge.tell)(Event::Replaced(review.rules_in_force.len()));
                }
                None => {}
            }
            let has_lost_editor = post.hand.as_ref().is_some_and(|hand| hand.has_died);
            if has_lost_editor || review.at.elapsed() > REVIEW_EVERY {
                if !post.is_running() {
                    return Ok(true);
                }
                self.review(post, review)?;
            }
            if has_lost_editor {
                self.restart_editor(post)?;
            }
        }
    }

    fn restart_editor(&mut self, post: &mut Post) -> Result<(), Error> {
        post.hand = None;
        self.judge.give_up(post, "the editor hung past the deadline, or was killed");
        self.restarts.retain(|it| it.elapsed().as_secs() < 60);
        self.restarts.push(Instant::now());
        if self.restarts.len() > MOST_RESTARTS {
            return Err(Error::Editor(format!("it died {MOST_RESTARTS} times within a minute")));
        }
        self.judge.summary.editor_restarts += 1;
        self.engage(post)?;
        self.warn("The editor hung past the deadline, or was killed, and has been started again. Meanwhile statements ran unchanged.");
        Ok(())
    }

    fn review(&mut self, post: &mut Post, review: &mut Review) -> Result<(), Error> {
        let (before, tallies, in_force) =
            (self.judge.summary.clone(), post.probes.tallies(), self.names_in_force());
        self.judge.summary.add(tallies, review.tallies);
        if before.unseen() == 0 && self.judge.summary.unseen() > 0 {
            self.warn("Some statements ran unexamined, being over 4 MB or too many at once. They are counted at the end.");
        }
        if before.false_stops >= MANY_FALSE_STOPS
            && !std::mem::replace(&mut self.has_warned_of_false_stops, true)
        {
            self.warn("Many statements were stopped that no rule changes. A longer fixed text in each rule would spare them.");
        }
        if in_force != review.rules_in_force {
            post.probes.set_sieve(&self.sieve())?;
            for name in review.rules_in_force.iter().filter(|name| !in_force.contains(name)) {
                self.warn(format!("The rule {name} has expired."));
            }
        }
        *review = Review { at: Instant::now(), tallies, rules_in_force: in_force };
        Ok(())
    }

    /// What has been stopped is still seen to, so that the audit log is whole.
    fn finish(&mut self, post: &mut Post, review: &Review) {
        // If this fails, the deadline below still ends it.
        let _ = post.probes.shut();
        let began = Instant::now();
        let has_editor = |post: &Post| post.hand.as_ref().is_some_and(|hand| !hand.has_died);
        while began.elapsed() < 4 * self.options.deadline {
            match (self.judge.turn(post), &post.hand) {
                (true, _) => {}
                (false, Some(hand)) if self.judge.is_waiting() && has_editor(post) => {
                    nap(&[hand.descriptor()])
                }
                (false, _) => break,
            }
        }
        post.hand = None;
        self.judge.give_up(post, "the guard ended");
        self.judge.summary.add(post.probes.tallies(), review.tallies);
        self.judge.summary.still_cached = self.judge.cache_advice(post);
    }
}
