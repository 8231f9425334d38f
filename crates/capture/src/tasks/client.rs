//! What the probes say about a task's connection to its client.

use std::{
    net::{IpAddr, Ipv6Addr},
    sync::LazyLock,
};

use nix::time::{ClockId, clock_getres};
use waitscope_model::{MICROSECOND, Nanos};

use super::layout::{Plain, types};

// SAFETY: records.h declares these with integers alone, each at its natural alignment.
unsafe impl Plain for types::peer {}
// SAFETY: as above.
unsafe impl Plain for types::tcp_reading {}

/// A packet from another host wakes the server from whichever program is running, but seldom this often in a row.
const SURE_STREAK: u8 = 8;

/// The coarse clock moves once in each of the kernel's ticks.
static TICK: LazyLock<Nanos> =
    LazyLock::new(|| clock_getres(ClockId::CLOCK_MONOTONIC_COARSE).map_or(0, |it| it.tv_nsec() as Nanos));

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Peer {
    /// Grows with each connection. Only one that has 1 can be older than the probes.
    pub serial: u32,
    /// `None` without TCP.
    pub address: Option<IpAddr>,
    /// The one that seems to be sending the requests.
    pub program: Option<String>,
}

/// Since the connection began.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct TcpReading {
    pub received: u64,
    pub sent: u64,
    pub retransmits: u64,
    /// On the client's full window, in stalls that have ended.
    pub stalled: Nanos,
    /// Of the last five minutes.
    pub least_round_trip: Option<Nanos>,
    /// It includes the time for which the client's kernel held back its acknowledgements.
    pub smoothed_round_trip: Nanos,
}

impl From<types::peer> for Peer {
    fn from(peer: types::peer) -> Self {
        let octets = peer.address.map(u32::to_ne_bytes);
        let address = Ipv6Addr::from(std::array::from_fn(|at| octets[at / 4][at % 4]) as [u8; 16]);
        let name = peer.program.map(u64::to_ne_bytes);
        let name = name.as_flattened().split(|&byte| byte == 0).next().unwrap_or_default();
        let is_sure = peer.streak >= if peer.is_local == 0 { SURE_STREAK } else { 1 };
        Self {
            serial: peer.serial,
            address: (peer.is_tcp != 0).then(|| address.to_canonical()),
            program: is_sure.then(|| String::from_utf8_lossy(name).into_owned()),
        }
    }
}

impl From<types::tcp_reading> for TcpReading {
    fn from(tcp: types::tcp_reading) -> Self {
        let least = Some(tcp.least_us).filter(|it| !matches!(*it, 0 | u32::MAX));
        Self {
            received: tcp.received,
            sent: tcp.sent,
            retransmits: tcp.retransmits.into(),
            stalled: Nanos::from(tcp.stalled_ticks) * *TICK,
            least_round_trip: least.map(|it| Nanos::from(it) * MICROSECOND),
            smoothed_round_trip: Nanos::from(tcp.smoothed_us) * MICROSECOND,
        }
    }
}
