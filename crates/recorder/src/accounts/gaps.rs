//! Whose time it is between a reply and the next request: the network's, the client's, or nobody's.

use waitscope_model::{LONGEST_THOUGHT, MILLISECOND, Nanos, SECOND, Traffic};

const LONGEST_IN_TRANSACTION: Nanos = SECOND;
/// Linux waits at least this long before it sends the last segment of a reply again.
const LEAST_TIMEOUT: Nanos = 200 * MILLISECOND;
/// A client is at its own pace within this factor of its quickest, and always within this time.
const PACE_FACTOR: Nanos = 3;
const ANY_PACE: Nanos = MILLISECOND / 2;
const PACE_WINDOW: u32 = 16;

pub struct Gap {
    pub length: Nanos,
    pub in_transaction: bool,
    /// So it tells nothing of the client's pace.
    pub follows_login: bool,
    pub round_trip: Nanos,
    /// Since the reply before it.
    pub retransmits: u64,
}

/// How quickly a client's calls have lately followed each other. A loop keeps near its quickest, and
/// unrelated requests that share a pooled connection do not.
#[derive(Default)]
pub struct Pace {
    /// In this window, and in the one before.
    quickest: [Option<Nanos>; 2],
    seen: u32,
}

impl Pace {
    fn continues_burst(&mut self, thought: Nanos) -> bool {
        if self.seen == PACE_WINDOW {
            (self.quickest, self.seen) = ([None, self.quickest[0]], 0);
        }
        let this = self.quickest[0].map_or(thought, |it| it.min(thought));
        (self.quickest[0], self.seen) = (Some(this), self.seen + 1);
        let quickest = self.quickest[1].map_or(this, |before| before.min(this));
        thought <= ANY_PACE.max(PACE_FACTOR * quickest)
    }
}

impl Gap {
    /// Gives the network's part, and the client's unless it was a pause.
    pub fn split(&self, pace: &mut Pace) -> (Nanos, Option<(Traffic, Nanos)>) {
        let timeout = LEAST_TIMEOUT + 2 * self.round_trip;
        let timeouts = self.retransmits.min(self.length.saturating_sub(self.round_trip) / LEAST_TIMEOUT);
        let network = self.length.min(self.round_trip + timeouts * timeout);
        let thought = self.length - network;
        let figure = if self.in_transaction {
            (thought < LONGEST_IN_TRANSACTION).then_some(Traffic::ClientInTransactionNanos)
        } else if thought >= LONGEST_THOUGHT {
            None
        } else if timeouts == 0 && !self.follows_login && pace.continues_burst(thought) {
            Some(Traffic::ClientInBurstNanos)
        } else {
            Some(Traffic::OtherClientNanos)
        };
        (network, figure.map(|figure| (figure, thought)))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    const MS: Nanos = MILLISECOND;

    fn split(length: Nanos, in_transaction: bool, retransmits: u64) -> (Nanos, Option<(Traffic, Nanos)>) {
        Gap { length, in_transaction, follows_login: false, round_trip: 5 * MS, retransmits }
            .split(&mut Pace::default())
    }

    #[test]
    fn the_network_has_one_round_trip_and_never_more_than_the_gap() {
        assert_eq!(split(25 * MS, false, 0), (5 * MS, Some((Traffic::ClientInBurstNanos, 20 * MS))));
        assert_eq!(split(MS, true, 0), (MS, Some((Traffic::ClientInTransactionNanos, 0))));
        assert_eq!(split(500 * MS, false, 0), (5 * MS, None));
        assert_eq!(split(500 * MS, true, 0).1, Some((Traffic::ClientInTransactionNanos, 495 * MS)));
    }

    #[test]
    fn a_retransmit_explains_only_a_gap_that_has_room_for_its_timeout() {
        assert_eq!(split(25 * MS, true, 3).0, 5 * MS);
        assert_eq!(split(235 * MS, true, 1), (215 * MS, Some((Traffic::ClientInTransactionNanos, 20 * MS))));
        assert_eq!(split(60 * SECOND, false, 1), (215 * MS, None));
    }

    #[test]
    fn a_loop_is_a_burst_and_random_arrivals_are_not() {
        let share_in_bursts = |thoughts: Vec<Nanos>| {
            let mut pace = Pace::default();
            let in_bursts: Nanos = thoughts.iter().filter(|&&it| pace.continues_burst(it)).sum();
            in_bursts as f64 / thoughts.iter().sum::<Nanos>() as f64
        };
        assert_eq!(share_in_bursts((0..1000).map(|at| 20 * MS + at % 7 * MS).collect()), 1.0);
        let exponential = |at: u64| -((at * 617 % 1009 + 1) as f64 / 1010.0).ln() * 20e6;
        assert!(share_in_bursts((0..1000).map(|at| exponential(at) as Nanos).collect()) < 0.05);
    }
}
