//! How often a method probes, and when it ends. One probe is out at a time, and time lost is never made up.

use std::{
    io::{self, ErrorKind},
    time::{Duration, Instant},
};

use waitscope_analysis::net::probe::{Reply, Status, Tally};

use super::line::Patience;

/// Of one method. Each one's time is kept.
pub const MOST_PROBES: u32 = 1_000_000;
/// A method ends if its first so many are all unanswered.
const ENOUGH_SILENCE: usize = 3;
const METHODS: u32 = 4;
const LONGEST_BURST: u32 = 5;
const LONGEST_PAUSE_FOR_A_BURST: Duration = Duration::from_millis(100);

#[derive(Clone, Copy, Debug)]
pub struct Pace {
    count: u32,
    interval: Duration,
    duration: Duration,
    burst: u32,
    turn: u32,
}

impl Pace {
    pub const SHORTEST_INTERVAL: Duration = Duration::from_millis(1);
    /// Our listener hangs up on a client that is silent for much longer.
    pub const LONGEST_INTERVAL: Duration = Duration::from_secs(10);

    pub fn new(count: u32, interval: Duration, duration: Option<Duration>) -> Self {
        let interval = interval.clamp(Self::SHORTEST_INTERVAL, Self::LONGEST_INTERVAL);
        let duration = duration.unwrap_or(Duration::MAX);
        Self { count: count.min(MOST_PROBES), interval, duration, burst: 1, turn: 0 }
    }

    /// How long a run takes on a fast network.
    pub fn length(&self) -> Duration {
        self.duration.min(self.interval * self.count)
    }

    /// The methods take turns, so that they are not in each other's way.
    pub(super) fn in_turn(self, turn: u32) -> Self {
        Self { turn, ..self }
    }

    /// A few in a row, as in a transaction, at the same mean rate. After a pause, both ends have cold caches and
    /// sleeping CPUs, which would pass for network time.
    pub(super) fn in_bursts(self) -> Self {
        let fitting = LONGEST_PAUSE_FOR_A_BURST.div_duration_f64(self.interval) as u32;
        Self { burst: fitting.clamp(1, LONGEST_BURST), ..self }
    }

    /// Fewer and slower, spread over the same length.
    pub(super) fn limited(self, most: u32, shortest_interval: Duration) -> Self {
        let fitting = self.length().div_duration_f64(shortest_interval).ceil() as u32;
        let count = self.count.min(most).min(fitting).max(1);
        Self { count, interval: self.interval.max(shortest_interval).max(self.length() / count), ..self }
    }

    /// Goes on until the first error. `silence` is the reason to give if nothing is ever answered.
    pub(super) fn repeat(
        self,
        patience: Patience,
        silence: &str,
        mut probe: impl FnMut() -> io::Result<Reply>,
    ) -> Tally {
        let (began, mut tally, mut was_answered) = (Instant::now(), Tally::default(), false);
        let period = self.interval * self.burst;
        let mut next = began + period.min(self.duration) * self.turn / METHODS;
        let mut burst_began = next;
        while tally.replies.len() < self.count as usize
            && next - began < self.duration
            && (was_answered || tally.replies.len() < ENOUGH_SILENCE)
            && patience.sleep_until(next).is_ok()
        {
            if tally.replies.len().is_multiple_of(self.burst as usize) {
                burst_began = Instant::now();
            }
            match probe() {
                Ok(reply) => {
                    was_answered |= reply != Reply::Unanswered;
                    tally.replies.push(reply);
                }
                Err(error) if error.kind() == ErrorKind::Interrupted => break,
                Err(error) => {
                    let timed_out = error.kind() == ErrorKind::TimedOut;
                    tally.replies.extend(timed_out.then_some(Reply::Unanswered));
                    tally.obstacle = Some(obstacle(&error));
                    return tally;
                }
            }
            let has_ended = tally.replies.len().is_multiple_of(self.burst as usize);
            next = if has_ended { Instant::now().max(burst_began + period) } else { Instant::now() };
        }
        tally.obstacle = (!was_answered).then(|| (Status::NoAnswer, silence.to_owned()));
        if tally.replies.is_empty() { cut_short() } else { tally }
    }
}

pub fn cut_short() -> Tally {
    Tally::prevented(Status::Skipped, "the run ended first")
}

pub fn obstacle(error: &io::Error) -> (Status, String) {
    let status = if error.kind() == ErrorKind::TimedOut { Status::NoAnswer } else { Status::Failed };
    let words = error.to_string();
    (status, words.split(" (os error").next().unwrap_or_default().to_owned())
}

pub fn prevented_by(error: &io::Error) -> Tally {
    Tally { replies: Vec::new(), obstacle: Some(obstacle(error)) }
}
