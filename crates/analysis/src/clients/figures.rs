//! The figures of some sessions' exchanges with their clients.

use serde::Serialize;
use waitscope_model::Traffic;

use super::Sums;
use crate::Seconds;

/// Where the length of a round trip comes from.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize)]
#[serde(rename_all = "snake_case")]
pub enum SplitMethod {
    /// The least that the kernel timed on the connection.
    Kernel,
    /// The floor of a trace's waits for its client.
    Floor,
}

#[derive(Clone, Debug, PartialEq, Serialize)]
pub struct Exchanges {
    pub db_time_s: Seconds,
    /// The sum of `network_s`, `client_s` and `pauses_s`, which are estimated.
    pub between_calls_s: Seconds,
    pub estimated: bool,
    pub method: Option<SplitMethod>,
    /// `None` where no round trip was timed, which leaves any network's time with the client's.
    pub network_s: Option<Seconds>,
    pub client_s: Seconds,
    pub pauses_s: Seconds,
    /// Parts of `client_s`. A trace counts all of that as in bursts.
    pub client_in_transactions_s: Seconds,
    pub client_in_bursts_s: Seconds,
    pub round_trips: u64,
    pub transactions: Option<u64>,
    pub rows: Option<u64>,
    pub round_trips_per_transaction: Option<f64>,
    /// Of the calls whose rows are known.
    pub round_trips_per_row: Option<f64>,
    pub round_trip_s: Option<Seconds>,
    /// The kernel's running mean, which includes delayed acknowledgements.
    pub smoothed_round_trip_s: Option<Seconds>,
    pub bytes_received: Option<u64>,
    pub bytes_sent: Option<u64>,
    pub retransmits: Option<u64>,
    pub stalled_s: Option<Seconds>,
}

impl Exchanges {
    /// `None` if nothing was exchanged.
    pub(super) fn of(sums: &Sums) -> Option<Self> {
        let of = |figure| sums.traffic[figure];
        let round_trips = of(Traffic::RoundTrips).unwrap_or(0);
        let bytes_sent = of(Traffic::BytesSent);
        if round_trips == 0 && bytes_sent.unwrap_or(0) == 0 {
            return None;
        }
        // A gap is counted where it ends, so the first may have begun before the time range.
        let mut left = sums.between_calls.max(0);
        let mut take = |figure| {
            let part = i128::from(of(figure).unwrap_or(0)).min(left);
            left -= part;
            Seconds(part)
        };
        let [network, in_transactions, in_bursts, other] = [
            Traffic::NetworkNanos,
            Traffic::ClientInTransactionNanos,
            Traffic::ClientInBurstNanos,
            Traffic::OtherClientNanos,
        ]
        .map(&mut take);
        let client_s: Seconds = [in_transactions, in_bursts, other].into_iter().sum();
        let mean = |figure| Some(Seconds(of(figure)?.checked_div(of(Traffic::TimedTrips)?)?.into()));
        let ratio = |trips: u64, figure| Some(trips as f64 / of(figure).filter(|&it| it > 0)? as f64);
        let round_trip_s = mean(Traffic::LeastRoundTripNanos);
        let method = if sums.is_from_floor { SplitMethod::Floor } else { SplitMethod::Kernel };
        Some(Self {
            db_time_s: Seconds(sums.db_time),
            between_calls_s: Seconds(sums.between_calls),
            estimated: true,
            method: round_trip_s.map(|_| method),
            network_s: round_trip_s.map(|_| network),
            client_s,
            pauses_s: Seconds(sums.between_calls - network.0 - client_s.0),
            client_in_transactions_s: in_transactions,
            client_in_bursts_s: in_bursts,
            round_trips,
            transactions: of(Traffic::Transactions),
            rows: of(Traffic::Rows),
            round_trips_per_transaction: ratio(round_trips, Traffic::Transactions),
            round_trips_per_row: of(Traffic::TripsWithRows).and_then(|trips| ratio(trips, Traffic::Rows)),
            round_trip_s,
            smoothed_round_trip_s: mean(Traffic::SmoothedRoundTripNanos),
            bytes_received: of(Traffic::BytesReceived),
            bytes_sent,
            retransmits: bytes_sent.map(|_| of(Traffic::Retransmits).unwrap_or(0)),
            stalled_s: bytes_sent.map(|_| Seconds(of(Traffic::StalledNanos).unwrap_or(0).into())),
        })
    }

    /// The client's time that holds up its next call.
    pub fn client_in_the_way(&self) -> Seconds {
        Seconds(self.client_in_transactions_s.0 + self.client_in_bursts_s.0)
    }

    /// What the application's transactions and bursts of calls took, as it saw them.
    pub fn elapsed(&self) -> Seconds {
        Seconds(self.db_time_s.0 + self.network_s.unwrap_or_default().0 + self.client_in_the_way().0)
    }
}
