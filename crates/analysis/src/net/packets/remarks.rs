//! What a reader must know to trust the figures.

use super::{Connection, PacketReport, Vantage};
use crate::units::{bytes, count, plural, seconds};

/// The connections with turns of which each thing is true.
#[derive(Default)]
pub(super) struct Remarks {
    unplaced: usize,
    remote: usize,
    remote_by_floor: usize,
    guessed: usize,
    opaque: usize,
}

impl Remarks {
    pub fn add(&mut self, connection: &Connection) {
        let Connection { traffic, taken_at, .. } = connection;
        if traffic.turns == 0 {
            return;
        }
        let is_remote = matches!(taken_at, Some(Vantage::Client | Vantage::Between));
        self.unplaced += usize::from(taken_at.is_none());
        self.remote += usize::from(is_remote);
        self.remote_by_floor += usize::from(is_remote && traffic.round_trip_is_upper_bound);
        self.guessed += usize::from(connection.roles_are_guessed);
        self.opaque += usize::from(traffic.calls.is_none());
    }

    pub fn write(&self, report: &mut PacketReport) {
        let PacketReport { flaws, total, folded, notes, warnings, .. } = report;
        let say = |list: &mut Vec<String>, number: u64, noun, sentence: &dyn Fn(String) -> String| {
            list.extend((number > 0).then(|| sentence(plural(number as usize, noun))));
        };
        say(warnings, flaws.dropped_packets.unwrap_or(0), "packet", &|some| {
            format!(
                "The capturing kernel dropped {some}, so the counts are too low. Capture fewer ports or hosts."
            )
        });
        if total.missed_bytes > 0 {
            warnings.push(format!(
                "The capture misses {} of payload that was sent. The time around it, {}, is unaccounted.",
                bytes(total.missed_bytes as f64),
                seconds(total.unaccounted_s.as_f64())
            ));
        }
        say(warnings, flaws.forgotten_connections, "quiet connection", &|some| {
            format!(
                "Too many were open at once, so {some} had to be ended early. Any that went on count twice."
            )
        });
        say(warnings, self.guessed as u64, "connection", &|some| {
            format!("For {some}, the lower port was taken for the server's. Name the server's with --port.")
        });
        say(notes, self.unplaced as u64, "connection", &|some| {
            format!(
                "For {some}, nothing says where the capture was taken. Server time holds the way from there to \
                 the server and back. If that was at the client, give --taken-at client."
            )
        });
        say(notes, self.remote as u64, "connection", &|some| {
            format!(
                "For {some}, the capture was not taken at the server, so the way there and back was moved from \
                 server time to the network for each turn."
            )
        });
        say(notes, self.remote_by_floor as u64, "connection", &|some| {
            format!(
                "For {some}, that way is known only from the quickest answer, so server time is too low by up to that much a turn."
            )
        });
        say(notes, self.opaque as u64, "connection", &|some| {
            format!(
                "Calls cannot be counted on {some}: encrypted, of another protocol, or captured without payload."
            )
        });
        say(notes, flaws.truncated_packets, "packet", &|some| {
            format!(
                "The capture cut {some} short. Sizes, turns and times are not affected; calls and transactions may be."
            )
        });
        say(notes, flaws.copied_packets, "packet", &|some| {
            format!(
                "The capture has a second copy of {some}, from another interface. Copies count only as packets and bytes."
            )
        });
        say(notes, flaws.other_packets, "packet", &|some| {
            format!("No connection has {some}: not TCP, in fragments, or cut off in the headers.")
        });
        if let Some(folded) = folded {
            notes.push(format!(
                "The {} connections with the least server time are folded into one entry.",
                count(folded.connection_count as f64)
            ));
        }
    }
}
