//! What passes between a session and its client. Every figure is a sum, so that any seconds can be joined.

use std::ops::Index;

use serde::{Deserialize, Serialize};

use crate::{MILLISECOND, Nanos};

/// A client that takes longer for its next call is waiting for a person, or for something else to do.
pub const LONGEST_THOUGHT: Nanos = 100 * MILLISECOND;

/// Of a session, with no statement.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, PartialOrd, Ord, Serialize, Deserialize)]
pub enum Traffic {
    /// Calls, without those whose request had come with the one before.
    RoundTrips,
    Transactions,
    /// Returned or changed, and the round trips whose rows are known.
    Rows,
    TripsWithRows,
    /// The round trips for which the kernel had timed the network, and its figures summed over them.
    TimedTrips,
    LeastRoundTripNanos,
    SmoothedRoundTripNanos,
    /// These four are estimated parts of the time between calls. The rest of that is pauses.
    NetworkNanos,
    ClientInTransactionNanos,
    /// Outside transactions, before a call that followed about as quickly as this client's calls ever do.
    ClientInBurstNanos,
    OtherClientNanos,
    /// Of TCP's payload. With bytes and without the last two, there were none of those.
    BytesReceived,
    BytesSent,
    Retransmits,
    /// The server had more to send, and the client's window was full.
    StalledNanos,
}

impl Traffic {
    const ALL: [Self; 15] = [
        Self::RoundTrips,
        Self::Transactions,
        Self::Rows,
        Self::TripsWithRows,
        Self::TimedTrips,
        Self::LeastRoundTripNanos,
        Self::SmoothedRoundTripNanos,
        Self::NetworkNanos,
        Self::ClientInTransactionNanos,
        Self::ClientInBurstNanos,
        Self::OtherClientNanos,
        Self::BytesReceived,
        Self::BytesSent,
        Self::Retransmits,
        Self::StalledNanos,
    ];
}

/// A figure is `None` until something is added to it, if only 0.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct TrafficSums([Option<u64>; Traffic::ALL.len()]);

impl TrafficSums {
    #[inline]
    pub fn add(&mut self, figure: Traffic, value: u64) {
        let sum = self.0[figure as usize].get_or_insert(0);
        *sum = sum.saturating_add(value);
    }

    pub fn known(&self) -> impl Iterator<Item = (Traffic, u64)> {
        Traffic::ALL.into_iter().filter_map(|figure| Some((figure, self[figure]?)))
    }
}

impl Index<Traffic> for TrafficSums {
    type Output = Option<u64>;

    fn index(&self, figure: Traffic) -> &Option<u64> {
        &self.0[figure as usize]
    }
}
