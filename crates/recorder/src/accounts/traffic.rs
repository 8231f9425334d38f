//! What passes between one task and its client.

use waitscope_capture::{Peer, Report, TcpReading};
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
    /// Its request had come with the one before.
    pub is_pipelined: bool,
    /// `None` where the engine does not show them.
    pub ends_transaction: Option<bool>,
    pub rows: Option<u64>,
}

#[derive(Default)]
pub struct Exchanges {
    /// Its first connection may be older than the recording, and so may what the kernel has counted of it.
    is_adopted: bool,
    serial: u32,
    counted: Option<TcpReading>,
    /// When it was sent, whether a transaction was open, and the retransmits by then.
    latest_reply: Option<(Nanos, bool, u64)>,
    pace: Pace,
}

impl Exchanges {
    pub fn new(is_adopted: bool) -> Self {
        Self { is_adopted, ..Self::default() }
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

    pub fn end_call(&mut self, report: &Report, call: &Call, sums: Option<&mut TrafficSums>) {
        let retransmits = report.tcp.map_or(0, |tcp| tcp.retransmits);
        let before = self.latest_reply.replace((report.end, report.in_transaction, retransmits));
        let Some(sums) = sums else { return };
        let trips = u64::from(!call.is_pipelined);
        sums.add(Traffic::RoundTrips, trips);
        if let Some(ends) = call.ends_transaction {
            sums.add(Traffic::Transactions, ends.into());
        }
        if let Some(rows) = call.rows {
            sums.add(Traffic::Rows, rows);
            sums.add(Traffic::TripsWithRows, trips);
        }
        let timed = report.tcp.and_then(|tcp| Some((tcp.least_round_trip?, tcp.smoothed_round_trip)));
        if let Some((least, smoothed)) = timed {
            sums.add(Traffic::TimedTrips, trips);
            sums.add(Traffic::LeastRoundTripNanos, trips * least);
            sums.add(Traffic::SmoothedRoundTripNanos, trips * smoothed);
        }
        let Some(((replied, in_transaction, retransmits_before), start)) = before.zip(report.call_start)
        else {
            return;
        };
        let gap = Gap {
            length: start.saturating_sub(replied),
            in_transaction,
            round_trip: timed.map_or(0, |(least, _)| least),
            retransmits: retransmits.saturating_sub(retransmits_before),
        };
        let (network, client) = gap.split(&mut self.pace);
        for (figure, nanos) in timed.map(|_| (Traffic::NetworkNanos, network)).into_iter().chain(client) {
            sums.add(figure, nanos);
        }
    }
}
