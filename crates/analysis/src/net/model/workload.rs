//! All that one client did in a file, and the mean transaction in that.

use waitscope_model::Session;

use super::{Baseline, Error, Origin, Per};
use crate::units::{plural, seconds};
use crate::{ClientReport, Report, RowKind, Seconds, SplitMethod};

/// What the user knows better than the file.
#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub struct Stated {
    pub round_trip_s: Option<f64>,
    /// For each transaction.
    pub round_trips: Option<f64>,
}

/// Times are sums over its sessions, in seconds.
#[derive(Default)]
pub(super) struct Workload {
    pub name: String,
    pub address: Option<String>,
    pub application: Option<String>,
    /// Why nothing can be predicted.
    pub withheld: Option<String>,
    /// By the clock.
    pub span_s: Option<f64>,
    pub longest_session_s: f64,
    pub database_s: f64,
    pub network_s: f64,
    pub client_s: f64,
    pub pauses_s: f64,
    pub round_trips: u64,
    pub transactions: Option<u64>,
    pub round_trip: Option<(f64, Origin)>,
    /// Both ways.
    pub bytes: Option<u64>,
    pub is_trace: bool,
    pub notes: Vec<String>,
}

fn why_not(client: &ClientReport) -> Option<String> {
    let unmeasured = match &client.pooler {
        Some(pooler) => format!("The queue in {pooler} and the network beyond it are"),
        None if client.reconnects() => {
            format!(
                "It made {}, and the round trips of connecting are",
                plural(client.sessions, "short connection")
            )
        }
        None => return None,
    };
    let port = if client.pooler.is_some() { "its own" } else { "the server's" };
    Some(format!(
        "{unmeasured} not measured, so nothing is predicted. Capture the packets on {port} port, and model those."
    ))
}

impl Workload {
    pub fn of_client(client: &ClientReport, report: &Report) -> Self {
        let exchanges = &client.exchanges;
        let origin =
            if exchanges.method == Some(SplitMethod::Floor) { Origin::Floor } else { Origin::Kernel };
        let round_trip = match client.address.as_deref() {
            Some(Session::LOCAL) => Some((0.0, Origin::UnixSocket)),
            _ => exchanges.round_trip_s.map(|it| (it.as_f64(), origin)),
        };
        let (network, in_the_way) = (exchanges.network_s.unwrap_or_default(), exchanges.client_in_the_way());
        let mut workload = Self {
            name: client.name(),
            address: client.address.clone(),
            application: client.application.clone(),
            withheld: why_not(client),
            span_s: Some(report.duration_s.min(client.span_s).as_f64()).filter(|&it| it > 0.0),
            longest_session_s: 0.0,
            database_s: exchanges.db_time_s.as_f64().max(0.0),
            network_s: network.as_f64(),
            client_s: in_the_way.as_f64(),
            pauses_s: Seconds(exchanges.between_calls_s.0 - network.0 - in_the_way.0).as_f64().max(0.0),
            round_trips: exchanges.round_trips,
            transactions: exchanges.transactions,
            round_trip,
            bytes: exchanges
                .bytes_sent
                .map(|sent| sent.saturating_add(exchanges.bytes_received.unwrap_or(0))),
            is_trace: report.span_s.is_some() || origin == Origin::Floor,
            notes: Vec::new(),
        };
        let sessions = report.sessions.iter().filter(|it| {
            it.client == client.address
                && client.application.as_ref().is_none_or(|name| it.applications.contains(name))
        });
        let lengths = sessions.clone().map(|it| it.db_time_s.as_f64() + it.idle_s.as_f64());
        workload.longest_session_s = lengths.fold(0.0, f64::max);
        let rows = sessions.clone().flat_map(|it| &it.profile);
        let within_calls: Seconds = rows.filter(|it| it.kind == RowKind::Network).map(|it| it.seconds).sum();
        workload.note_transfers(within_calls.share_of(exchanges.elapsed()).unwrap_or(0.0));
        workload.note_spread(sessions.filter_map(|it| Some(it.exchanges.as_ref()?.round_trip_s?.as_f64())));
        workload.note_retransmits(exchanges.retransmits.unwrap_or(0));
        workload
            .note_stalls(exchanges.stalled_s.and_then(|it| it.share_of(exchanges.elapsed())).unwrap_or(0.0));
        workload
    }

    pub fn connected_s(&self) -> f64 {
        self.database_s + self.network_s + self.client_s + self.pauses_s
    }

    /// Divides the time between calls anew. On a slow link, a trace takes every wait for a pause.
    fn restate(&mut self, round_trip_s: f64) -> Result<(), Error> {
        let (network, close) = (round_trip_s * self.round_trips as f64, self.network_s + self.client_s);
        if network > close + self.pauses_s {
            return Err(Error::Contradiction(format!(
                "--rtt is the round trip when the input was made, and cannot have been {}: calls followed replies \
                 after {} on average. To predict for another round trip, use --at",
                seconds(round_trip_s),
                seconds((close + self.pauses_s) / self.round_trips as f64)
            )));
        }
        self.pauses_s -= (network - close).max(0.0);
        (self.network_s, self.client_s) = (network, (close - network).max(0.0));
        self.round_trip = Some((round_trip_s, Origin::Stated));
        Ok(())
    }

    /// Also notes what the figures rest on.
    pub fn baseline(&mut self, stated: Stated) -> Result<Baseline, Error> {
        stated.round_trip_s.map_or(Ok(()), |it| self.restate(it))?;
        let trips = self.round_trips as f64;
        let counted = self.transactions.filter(|&it| it > 0).map(|it| it as f64);
        let transactions = stated.round_trips.map(|each| trips / each).or(counted);
        let count = transactions.unwrap_or(trips);
        // A client that was there for a part of the recording had its throughput in that part.
        let duration_s = self.span_s.map_or(self.connected_s(), |span| span.min(self.connected_s()));
        let baseline = Baseline {
            per: if transactions.is_some() { Per::Transaction } else { Per::Call },
            count: Some(count),
            duration_s: Some(duration_s),
            sessions: self.connected_s() / duration_s,
            round_trips: stated.round_trips.unwrap_or(trips / count),
            round_trips_are_stated: stated.round_trips.is_some(),
            round_trip_s: self.round_trip.map(|it| it.0),
            round_trip_from: self.round_trip.map(|it| it.1),
            database_s: Some(self.database_s / count),
            client_s: Some(self.client_s / count),
            processing_s: (self.database_s + self.client_s) / count,
            network_s: self.round_trip.map(|_| self.network_s / count),
            pause_s: self.pauses_s / count,
            is_one_run: self.is_trace,
        };
        self.note_grounds(&baseline, duration_s);
        Ok(baseline)
    }
}
