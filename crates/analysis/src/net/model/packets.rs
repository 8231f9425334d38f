//! The workloads in a packet capture: one for each client's address and server.

use std::net::{IpAddr, SocketAddr};

use waitscope_model::{LONGEST_THOUGHT, SECOND};

use super::{Origin, Workload};
use crate::IndexMap;
use crate::clients::are_short_lived;
use crate::net::packets::{Connection, PacketReport, Protocol, Traffic, Vantage};

/// Connections with fewer of the turns, such as failed logins, do not hide what the others show.
const NEARLY_ALL: f64 = 0.95;

/// Databases' come first, and then the busiest.
pub(super) fn workloads(report: &PacketReport) -> Vec<Workload> {
    let mut groups = IndexMap::<_, Vec<_>>::default();
    for connection in report.connections.iter().filter(|it| it.traffic.turns > 0) {
        groups.entry((connection.client.ip(), connection.server)).or_default().push(connection);
    }
    let span_s = Some(report.period.duration_s.as_f64()).filter(|&it| it > 0.0);
    let ranked = groups.into_iter().map(|((client, server), connections)| {
        let is_database = connections.iter().any(|it| it.protocol.is_some_and(|it| it != Protocol::Tls));
        (is_database, Workload { span_s, ..workload(client, server, &connections) })
    });
    let mut ranked: Vec<_> = ranked.collect();
    let busy = |it: &Workload| it.connected_s() - it.pauses_s;
    ranked.sort_by(|one, other| other.0.cmp(&one.0).then(busy(&other.1).total_cmp(&busy(&one.1))));
    ranked.into_iter().map(|(_, workload)| workload).collect()
}

/// Never longer than the time between turns, as a slow handshake can be.
fn round_trip(traffic: &Traffic) -> Option<f64> {
    let timed = traffic.round_trip_s?.as_f64();
    Some(match traffic.turns {
        0 | 1 => timed,
        turns => timed.min(traffic.client_and_network_s.as_f64() / (turns - 1) as f64),
    })
}

/// The client's time that holds up its work, and its pauses.
fn client_and_pauses(traffic: &Traffic, round_trip: f64) -> (f64, f64) {
    let without_network = |time: f64, gaps: u64| (time - gaps as f64 * round_trip).max(0.0);
    let all = without_network(traffic.client_and_network_s.as_f64(), traffic.turns - 1);
    let client = match traffic.in_transaction_s.zip(traffic.transactions) {
        // Every call but a transaction's last leaves it open. A login's turns are no calls.
        Some((open, count)) => {
            let calls = traffic.calls.map_or(traffic.turns, |calls| calls.min(traffic.turns));
            without_network(open.as_f64(), calls.saturating_sub(count)).min(all)
        }
        None if all / (traffic.turns as f64) < LONGEST_THOUGHT as f64 / SECOND as f64 => all,
        None => 0.0,
    };
    (client, all - client)
}

fn workload(client: IpAddr, server: SocketAddr, connections: &[&Connection]) -> Workload {
    let traffics = || connections.iter().map(|it| &it.traffic);
    let turns: u64 = traffics().map(|it| it.turns).sum();
    let turns_where = |holds: fn(&Traffic) -> bool| {
        traffics().filter(|it| holds(it)).map(|it| it.turns as f64).sum::<f64>()
    };
    let timed = turns_where(|it| it.round_trip_s.is_some());
    let mean = (timed > 0.0)
        .then(|| traffics().filter_map(|it| Some(round_trip(it)? * it.turns as f64)).sum::<f64>() / timed);
    let has_transactions = turns_where(|it| it.transactions.is_some()) >= NEARLY_ALL * turns as f64;
    let mut workload = Workload {
        name: format!("{client} to {server}"),
        address: Some(client.to_string()),
        longest_session_s: connections.iter().map(|it| it.duration_s.as_f64()).fold(0.0, f64::max),
        round_trips: turns,
        transactions: has_transactions.then(|| traffics().filter_map(|it| it.transactions).sum()),
        round_trip: mean.map(|it| (it, Origin::Packets)),
        bytes: Some(traffics().map(|it| it.request_bytes + it.reply_bytes).sum()),
        ..Workload::default()
    };
    for traffic in traffics() {
        let round_trip = round_trip(traffic).or(mean).unwrap_or(0.0);
        let (client, pauses) = client_and_pauses(traffic, round_trip);
        workload.database_s += traffic.server_s.as_f64();
        workload.network_s += round_trip * traffic.turns as f64;
        workload.client_s += client;
        workload.pauses_s += pauses + traffic.unaccounted_s.as_f64();
    }
    if are_short_lived(connections.len(), turns) {
        let handshakes = traffics().filter(|it| it.handshake_s.is_some());
        workload.round_trips += handshakes.clone().count() as u64;
        workload.network_s += handshakes.filter_map(round_trip).sum::<f64>();
    }
    let mut note = |applies: fn(&Connection) -> bool, note: &str| {
        let turns_affected: u64 =
            connections.iter().filter(|it| applies(it)).map(|it| it.traffic.turns).sum();
        workload
            .notes
            .extend((turns_affected as f64 > (1.0 - NEARLY_ALL) * turns as f64).then(|| note.to_owned()));
    };
    note(
        |it| it.traffic.transactions_are_estimated,
        "Transactions are estimated from the packets. If you know better, give --round-trips.",
    );
    note(
        |it| it.traffic.in_transaction_s.is_none(),
        "These packets do not tell the client's work from its pauses, so its time and the latency may hold some pauses.",
    );
    note(
        |it| it.traffic.round_trip_is_upper_bound,
        "The capture has no handshake, so the round trip may hold some of an end's own time. --farther does not depend on it.",
    );
    note(
        |it| it.taken_at.is_none(),
        "Nothing says where the capture was taken. If that was at the client, give --taken-at client, or the network counts as the database.",
    );
    note(
        |it| it.taken_at == Some(Vantage::Loopback),
        "Both ends are on one host. If this client is a pooler, the application's network is not in these packets.",
    );
    workload.note_spread(traffics().filter_map(round_trip));
    workload.note_retransmits(traffics().map(|it| it.retransmits).sum());
    workload
}
