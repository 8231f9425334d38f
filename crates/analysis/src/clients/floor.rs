//! A trace times no network. But no wait for the client is shorter than a round trip, and the client
//! often has its next call ready, so the shortest waits are little else.

use waitscope_model::{Distribution, Fact, LONGEST_THOUGHT, Nanos, Phase, Traffic, TrafficSums};

/// One wait in this many lies under the floor, since a few follow no round trip.
const UNDER_THE_FLOOR: u64 = 20;
const FEWEST_WAITS: u64 = 10;

/// Of one session of a trace.
#[derive(Default)]
pub(super) struct TracedWaits {
    pub lengths: Distribution,
    /// Count and time of those too short to be pauses.
    short: (u64, Nanos),
    commits: u64,
    rows: u64,
}

pub(super) fn of(lengths: &Distribution) -> Option<Nanos> {
    let ranges = lengths.buckets.iter().map(|&(bucket, count)| (lengths.bounds.range_of(bucket), count));
    let mut short = ranges.take_while(|(range, _)| range.start < LONGEST_THOUGHT);
    let count = short.clone().fold(0u64, |sum, (_, count)| sum.saturating_add(count));
    let mut under = Some(count).filter(|&it| it >= FEWEST_WAITS)? / UNDER_THE_FLOOR;
    let (range, _) = short.find(|&(_, count)| {
        let holds_it = count > under;
        under = under.saturating_sub(count);
        holds_it
    })?;
    let middle = range.start + range.duration() / 2;
    Some(lengths.extremes.map_or(middle, |(least, most)| middle.max(least).min(most)))
}

impl TracedWaits {
    pub fn add(&mut self, fact: &Fact) {
        match *fact {
            Fact::RoundTrips { count, nanos } => {
                self.short = (self.short.0.saturating_add(count), self.short.1.saturating_add(nanos));
            }
            Fact::Commits { count, .. } => self.commits = self.commits.saturating_add(count),
            Fact::Calls(Phase::Execute | Phase::Fetch, sums) => {
                self.rows = self.rows.saturating_add_signed(sums.rows);
            }
            _ => {}
        }
    }

    pub fn infer(&self, floor: Option<Nanos>, traffic: &mut TrafficSums) {
        let (trips, (short_count, short_nanos)) = (self.lengths.count(), self.short);
        let network = floor.map_or(0, |floor| floor.saturating_mul(short_count).min(short_nanos));
        traffic.add(Traffic::RoundTrips, trips);
        traffic.add(Traffic::TripsWithRows, trips);
        traffic.add(Traffic::Rows, self.rows);
        traffic.add(Traffic::ClientInBurstNanos, short_nanos - network);
        // A trace shows no end of a transaction that only reads.
        if self.commits > 0 {
            traffic.add(Traffic::Transactions, self.commits);
        }
        if let Some(floor) = floor {
            traffic.add(Traffic::TimedTrips, trips);
            traffic.add(Traffic::LeastRoundTripNanos, floor.saturating_mul(trips));
            traffic.add(Traffic::NetworkNanos, network);
        }
    }
}
