//! Sums connections, and keeps the busiest of them singly.

use std::cmp::Reverse;

use super::{Connection, Flaws, PacketReport, Period, Traffic, remarks::Remarks};
use crate::Seconds;

pub const MOST_LISTED: usize = 5000;
/// A sum of counts stands only if this share of the turns is on connections that have the count.
const LEAST_COVERAGE: f64 = 0.99;

#[derive(Default)]
pub struct Ledger {
    total: Sum,
    folded: Sum,
    listed: Vec<Connection>,
    remarks: Remarks,
}

impl Ledger {
    pub fn add(&mut self, connection: Connection) {
        self.total.add(&connection.traffic);
        self.remarks.add(&connection);
        self.listed.push(connection);
        if self.listed.len() >= 2 * MOST_LISTED {
            self.fold();
        }
    }

    fn fold(&mut self) {
        if self.listed.len() > MOST_LISTED {
            self.listed.select_nth_unstable_by_key(MOST_LISTED, rank);
            self.listed.drain(MOST_LISTED..).for_each(|connection| self.folded.add(&connection.traffic));
        }
    }

    pub fn finish(mut self, period: Period, flaws: Flaws, warnings: Vec<String>) -> PacketReport {
        self.fold();
        self.listed.sort_by_key(rank);
        let mut report = PacketReport {
            schema: 1,
            period,
            flaws,
            total: self.total.finish(),
            connections: self.listed,
            folded: Some(self.folded.finish()).filter(|folded| folded.connection_count > 0),
            notes: Vec::new(),
            warnings,
        };
        self.remarks.write(&mut report);
        report
    }
}

fn rank(connection: &Connection) -> impl Ord + use<> {
    let Connection { traffic, client, server, .. } = connection;
    (Reverse((traffic.server_s, traffic.packets)), *client, *server)
}

#[derive(Default)]
struct Sum {
    traffic: Traffic,
    turns_with_calls: u64,
    turns_with_transactions: u64,
    /// The round trip, the handshake and the floor: each times its weight, and the weights.
    weighted: [(i128, i128); 3],
}

impl Sum {
    fn add(&mut self, other: &Traffic) {
        let own = &mut self.traffic;
        macro_rules! combine {
            ($operator:tt $($($field:tt).+),+) => { $(own.$($field).+ $operator other.$($field).+;)+ };
        }
        combine!(+= connection_count, packets, frame_bytes, request_bytes, reply_bytes, turns);
        combine!(+= retransmits, reordered, missed_bytes);
        combine!(+= server_s.0, reply_s.0, client_and_network_s.0, unaccounted_s.0);
        combine!(|= estimated, calls_are_estimated, transactions_are_estimated);
        own.longest_wait_s = own.longest_wait_s.max(other.longest_wait_s);
        own.round_trip_is_upper_bound |= other.round_trip_is_upper_bound && other.turns > 0;
        if let Some(calls) = other.calls {
            *own.calls.get_or_insert(0) += calls;
            self.turns_with_calls += other.turns;
        }
        if let Some(transactions) = other.transactions {
            *own.transactions.get_or_insert(0) += transactions;
            own.in_transaction_s.get_or_insert_default().0 += other.in_transaction_s.unwrap_or_default().0;
            self.turns_with_transactions += other.turns;
        }
        let times = [other.round_trip_s, other.handshake_s, other.floor_s];
        for ((sum, weights), time) in self.weighted.iter_mut().zip(times) {
            *sum += time.map_or(0, |time| time.0 * i128::from(other.turns));
            *weights += time.map_or(0, |_| i128::from(other.turns));
        }
    }

    fn finish(self) -> Traffic {
        let mut sum = self.traffic;
        let turns = sum.turns;
        let settle = |count: &mut Option<u64>, is_estimated: &mut bool, covered: u64| {
            count.take_if(|_| (covered as f64) < turns as f64 * LEAST_COVERAGE);
            *is_estimated = count.is_some() && (*is_estimated || covered < turns);
        };
        settle(&mut sum.calls, &mut sum.calls_are_estimated, self.turns_with_calls);
        settle(&mut sum.transactions, &mut sum.transactions_are_estimated, self.turns_with_transactions);
        sum.in_transaction_s = sum.transactions.and(sum.in_transaction_s);
        [sum.round_trip_s, sum.handshake_s, sum.floor_s] =
            self.weighted.map(|(sum, weights)| sum.checked_div(weights).map(Seconds));
        sum
    }
}
