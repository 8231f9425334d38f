//! What a packet capture shows: rates and sizes, and where each connection's time went.

mod ledger;
mod remarks;
mod sizes;

use std::net::SocketAddr;

use jiff::{Timestamp, tz::Offset};
pub use ledger::{Ledger, MOST_LISTED};
use serde::Serialize;
pub use sizes::{Period, SizeSums, Sizes, Volume};
use waitscope_model::Nanos;

use crate::{Seconds, WallTime};

#[derive(Clone, Debug, Serialize)]
pub struct PacketReport {
    pub schema: u32,
    #[serde(flatten)]
    pub period: Period,
    #[serde(flatten)]
    pub flaws: Flaws,
    pub total: Traffic,
    /// The longest server time first.
    pub connections: Vec<Connection>,
    /// The connections that are in the total, but too many to list.
    pub folded: Option<Traffic>,
    pub notes: Vec<String>,
    pub warnings: Vec<String>,
}

/// What kept packets from being followed.
#[derive(Clone, Debug, Default, Serialize)]
pub struct Flaws {
    /// Not TCP, fragments, or cut off before the TCP header's end.
    pub other_packets: u64,
    /// Their payload was not captured whole.
    pub truncated_packets: u64,
    /// Seen again on another interface.
    pub copied_packets: u64,
    /// By the capturing kernel. A pcap file does not say.
    pub dropped_packets: Option<u64>,
    /// They were still open when their room was needed.
    pub forgotten_connections: u64,
}

#[derive(Clone, Debug, Serialize)]
pub struct Connection {
    pub client: SocketAddr,
    pub server: SocketAddr,
    /// Only the lower port says which end is the server.
    pub roles_are_guessed: bool,
    pub protocol: Option<Protocol>,
    /// By TLS or GSSAPI.
    pub encrypted: bool,
    pub taken_at: Option<Vantage>,
    /// From its first packet to its last.
    pub duration_s: Seconds,
    #[serde(flatten)]
    pub traffic: Traffic,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize)]
#[serde(rename_all = "lowercase")]
pub enum Protocol {
    Tns,
    PostgreSql,
    MySql,
    /// Nothing came before it that says what it carries.
    Tls,
}

/// Where a capture was taken.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize)]
#[serde(rename_all = "lowercase")]
pub enum Vantage {
    Server,
    Client,
    Between,
    /// Both ends are on the capturing host.
    Loopback,
}

/// Of one connection, or summed over several.
///
/// Server time, client-plus-network time and unaccounted time add up to the time from the first byte of
/// payload to the last.
#[derive(Clone, Debug, Default, Serialize)]
pub struct Traffic {
    pub connection_count: u64,
    pub packets: u64,
    pub frame_bytes: u64,
    /// Payload as captured, with what was sent again.
    pub request_bytes: u64,
    pub reply_bytes: u64,
    /// How often the server answered the client. Each costs one round trip.
    pub turns: u64,
    /// In a sum, this and `transactions` are known only if they are for nearly all turns.
    pub calls: Option<u64>,
    pub calls_are_estimated: bool,
    /// A statement outside any transaction is one.
    pub transactions: Option<u64>,
    pub transactions_are_estimated: bool,
    /// From each request's last byte to its reply's last, less the way from the capture to the server and back.
    pub server_s: Seconds,
    /// The part of it after the reply's first byte.
    pub reply_s: Seconds,
    /// The longest wait for a reply's first byte.
    pub longest_wait_s: Option<Seconds>,
    pub client_and_network_s: Seconds,
    /// The part of it during which a transaction was open.
    pub in_transaction_s: Option<Seconds>,
    /// Around packets that the capture missed.
    pub unaccounted_s: Seconds,
    /// The split of the time rests on the round trip, since the capture was not taken at the server.
    pub estimated: bool,
    /// The network's own: the least of the handshakes between these hosts and the quickest answers. In a sum,
    /// this and the next two are means by turns.
    pub round_trip_s: Option<Seconds>,
    pub handshake_s: Option<Seconds>,
    /// From the shortest times that data took to be acknowledged.
    pub floor_s: Option<Seconds>,
    /// No handshake was seen, so the round trip may hold some of an end's own time.
    pub round_trip_is_upper_bound: bool,
    pub retransmits: u64,
    pub reordered: u64,
    /// Payload that was sent, but is not in the capture.
    pub missed_bytes: u64,
}

fn wall_time(unix_nanos: Nanos) -> Option<WallTime> {
    let instant = Timestamp::from_nanosecond(unix_nanos.into()).ok()?;
    Some(WallTime { instant, zone: Offset::UTC, zone_is_unknown: false })
}
