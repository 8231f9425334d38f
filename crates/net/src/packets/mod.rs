//! Packets and turns of TCP connections, from a capture file or a port.
//!
//! A file or a [`Tap`] gives frames to a [`Tracker`]. It finds each one's connection, whose two streams put
//! the payload in order for the clock of turns and for the protocol's framing. No payload leaves here.

mod connection;
mod file;
mod filter;
mod frame;
mod intervals;
mod path;
mod protocols;
mod stream;
mod tap;
mod tracker;
mod turns;

use std::{
    io::{self, Read},
    net::IpAddr,
};

pub use tap::Tap;
pub use tracker::Tracker;
use waitscope_analysis::net::packets::{PacketReport, Vantage};
use waitscope_model::Nanos;

#[derive(Clone, Debug, Default)]
pub struct Options {
    /// The servers' ports. With any, other packets are left out.
    pub ports: Vec<u16>,
    /// With any, only packets from or to them count.
    pub hosts: Vec<IpAddr>,
    /// For connections that do not show it.
    pub taken_at: Option<Vantage>,
    /// How long each of the periods is that are reported on the way.
    pub interval: Option<Nanos>,
}

#[derive(Debug, thiserror::Error)]
pub enum Error {
    #[error("it is empty. Check that the capture or the copy that made it succeeded")]
    Empty,
    /// With the input's first bytes.
    #[error("it is no pcap or pcapng file. Make one with `tcpdump -w FILE`, or convert it with editcap")]
    NotACapture(Vec<u8>),
    #[error("it is cut off or damaged in its header. Copy it again")]
    Header,
    #[error(
        "its link type is {0}, and only Ethernet, Linux cooked, loopback and raw IP are read. Capture on another \
         interface, or with `tcpdump -i any`"
    )]
    LinkType(u16),
    #[error("{0}. Check the path and the disk that holds it")]
    Reading(io::Error),
    #[error(
        "capturing packets needs root or CAP_NET_RAW. Run it with sudo, or name a file that `tcpdump -w` wrote"
    )]
    Privileges,
    #[error("there is no interface {name}. Choose from: {choices}")]
    Interface { name: String, choices: String },
    #[error("cannot capture packets: {0}. Try `tcpdump -w FILE`, and name that file")]
    Capturing(io::Error),
}

/// Whether an input that begins so is a pcap or pcapng file.
pub fn is_capture(head: &[u8]) -> bool {
    file::Format::of(head).is_some()
}

/// Reads one uncompressed pcap or pcapng file, as far as it goes. `name` is for warnings.
pub fn read(input: &mut dyn Read, name: &str, options: Options) -> Result<PacketReport, Error> {
    let mut tracker = Tracker::new(options);
    tracker.read(input, name, &mut |_| true)?;
    Ok(tracker.finish())
}
