//! What passes between one task and its client.

use waitscope_capture::{Activity, Peer, Report, TcpReading};
use waitscope_model::{Nanos, Traffic, TrafficSums};

use super::gaps::{Gap, Pace};

/// The starts of the names of programs that pass on the calls of others.
const POOLERS: [&str; 11] = [
    "pgbouncer",
    "pgpool",
    "odyssey",
    "pgcat",
    "pgdog",
    "pgagroal",
    "pg_doorman",
    "proxysql",
    "maxscale",
    "haproxy",
    "cmgw",
];

pub fn pooler(peer: &Peer) -> Option<&str> {
    peer.program.as_deref().filter(|name| POOLERS.iter().any(|pooler| name.starts_with(pooler)))
}

/// A call that has ended.
pub struct Call {
    pub has_statement: bool,
    /// The next call's request is there already, so that one is no round trip.
    pub has_more: bool,
    /// `None` where the engine does not show them.
    pub ends_transaction: Option<bool>,
    pub rows: Option<u64>,
}

#[derive(Clone, Copy)]
struct Reply {
    at: Nanos,
    in_transaction: bool,
    retransmits: u64,
    has_more: bool,
    is_to_login: bool,
}

#[derive(Default)]
pub struct Exchanges {
    /// Its first connection may be older than the recording, and so may what the kernel has counted of it.
    is_adopted: bool,
    /// A login takes any number of calls, which count as no round trips. It is over once the server has had a
    /// session to show at the end of one.
    has_logged_in: bool,
    serial: u32,
    counted: Option<TcpReading>,
    latest_reply: Option<Reply>,
    pace: Pace,
}

impl Exchanges {
    pub fn new(is_adopted: bool) -> Self {
        Self { is_adopted, has_logged_in: is_adopted, ..Self::default() }
    }

    pub fn meet(&mut self, peer: &Peer) {
        if std::mem::replace(&mut self.serial, peer.serial) != peer.serial {
            self.counted = (!self.is_adopted || peer.serial > 1).then(TcpReading::default);
        }
    }

    /// No call before now is the one before the next.
    pub fn break_off(&mut self) {
        self.latest_reply = None;
    }

    /// Adds what the counters have grown by. A snapshot's reading may be older than the latest report's.
    pub fn count(&mut self, now: TcpReading, sums: Option<&mut TrafficSums>) {
        let counted = self.counted.get_or_insert(now);
        let growth =
            |before: &mut u64, now: u64| now.saturating_sub(std::mem::replace(before, now.max(*before)));
        let bytes = [
            (Traffic::BytesReceived, growth(&mut counted.received, now.received)),
            (Traffic::BytesSent, growth(&mut counted.sent, now.sent)),
        ];
        let troubles = [
            (Traffic::Retransmits, growth(&mut counted.retransmits, now.retransmits)),
            (Traffic::StalledNanos, growth(&mut counted.stalled, now.stalled)),
        ];
        let Some(sums) = sums else { return };
        let grown = bytes.into_iter().chain(troubles.into_iter().filter(|&(_, value)| value > 0));
        grown.for_each(|(figure, value)| sums.add(figure, value));
    }

    /// Whether the reading has anything that [`count`](Self::count) has not seen.
    pub fn is_behind(&self, now: &TcpReading) -> bool {
        self.counted.is_none_or(|it| it.sent < now.sent || it.stalled < now.stalled)
    }

    /// Without `sums`, the report is from outside the recording.
    pub fn report(&mut self, report: &Report, call: Option<Call>, mut sums: Option<&mut TrafficSums>) {
        if let Some(tcp) = report.tcp {
            self.count(tcp, sums.as_deref_mut());
        }
        let Some(call) = call else { return };
        let has_session = report.activity != Activity::NoStatus;
        let is_login = !(call.has_statement || self.has_logged_in && has_session);
        self.has_logged_in = has_session;
        let reply = Reply {
            at: report.end,
            in_transaction: report.in_transaction,
            retransmits: report.tcp.map_or(0, |tcp| tcp.retransmits),
            has_more: call.has_more,
            is_to_login: is_login,
        };
        let before = self.latest_reply.replace(reply);
        // With calls that had no report among them, neither the gap nor the transactions are known.
        if let Some(sums) = sums.filter(|_| !is_login && report.carried_calls == 0) {
            let trips = u64::from(!before.is_some_and(|it| it.has_more));
            let round_trip = count_call(report, &call, trips, sums);
            let Some((before, start)) = before.zip(report.call_start) else { return };
            let gap = Gap {
                length: start.saturating_sub(before.at),
                in_transaction: before.in_transaction,
                follows_login: before.is_to_login,
                round_trip: round_trip.unwrap_or(0),
                retransmits: reply.retransmits.saturating_sub(before.retransmits),
            };
            let (network, client) = gap.split(&mut self.pace);
            let parts = round_trip.map(|_| (Traffic::NetworkNanos, network)).into_iter().chain(client);
            parts.for_each(|(figure, nanos)| sums.add(figure, nanos));
        }
    }
}

/// Gives the kernel's least round trip.
fn count_call(report: &Report, call: &Call, trips: u64, sums: &mut TrafficSums) -> Option<Nanos> {
    sums.add(Traffic::RoundTrips, trips);
    if let Some(ends) = call.ends_transaction {
        sums.add(Traffic::Transactions, ends.into());
    }
    if let Some(rows) = call.rows {
        sums.add(Traffic::Rows, rows);
        sums.add(Traffic::TripsWithRows, trips);
    }
    let tcp = report.tcp?;
    let least = tcp.least_round_trip?;
    sums.add(Traffic::TimedTrips, trips);
    sums.add(Traffic::LeastRoundTripNanos, trips * least);
    sums.add(Traffic::SmoothedRoundTripNanos, trips * tcp.smoothed_round_trip);
    Some(least)
}
