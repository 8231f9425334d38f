//! Two network namespaces with a planted delay between them, and no way out.
//!
//! They have no names: only descriptors and processes hold them, so they go when those do.

mod end;
mod relay;

use std::{sync::atomic::Ordering::Relaxed, time::Duration};

pub use end::End;
use relay::Relay;

use crate::{Error, system};

#[derive(Debug)]
pub struct Link {
    pub client: End,
    pub server: End,
    relay: Relay,
}

impl Link {
    /// Half of `round_trip` is planted each way. The real round trip is a little longer, so measure it.
    pub fn new(round_trip: Duration) -> Result<Self, Error> {
        let ((client, client_device), (server, server_device)) = (End::new(1)?, End::new(2)?);
        let sides = [(client_device, client.traffic()), (server_device, server.traffic())];
        let link = Self { client, server, relay: Relay::start(sides).map_err(system("start the relay"))? };
        link.set_round_trip(round_trip);
        Ok(link)
    }

    /// Packets on their way keep their delay, and are not overtaken.
    pub fn set_round_trip(&self, round_trip: Duration) {
        self.relay.rules.one_way_ns.store((round_trip / 2).as_nanos() as u64, Relaxed);
    }

    /// As a firewall does, silently. For both IPv4 and IPv6.
    pub fn drop_icmp(&self, is_dropped: bool) {
        self.relay.rules.drops_icmp.store(is_dropped, Relaxed);
    }
}
