//! ICMP echo, as `ping` sends it.

use std::{
    io::{self, ErrorKind, Read},
    net::SocketAddr,
    time::Instant,
};

use etherparse::checksum::Sum16BitWords;
use nix::poll::PollFlags;
use socket2::{Domain, Protocol, Socket, Type};
use waitscope_analysis::net::probe::{Reply, Status, Tally};

use super::{
    line::Patience,
    pace::{Pace, prevented_by},
    target::at_port,
};

/// With its header of 8 bytes, as `ping`'s.
const LENGTH: usize = 64;
const SEQUENCE_AT: usize = 6;

struct Pinger {
    socket: Socket,
    reply_type: u8,
    /// Its random data tells our replies from those of any other program.
    request: [u8; LENGTH],
    sequence: u16,
}

impl Pinger {
    fn new(address: SocketAddr) -> io::Result<Self> {
        let (protocol, request_type, reply_type) =
            if address.is_ipv4() { (Protocol::ICMPV4, 8, 0) } else { (Protocol::ICMPV6, 128, 129) };
        let open = |kind| Socket::new(Domain::for_address(address), kind, Some(protocol));
        let socket = open(Type::DGRAM).or_else(|_| open(Type::RAW))?;
        socket.set_nonblocking(true)?;
        let mut request = [0; LENGTH];
        fastrand::fill(&mut request);
        request[..2].copy_from_slice(&[request_type, 0]);
        Ok(Self { socket, reply_type, request, sequence: 0 })
    }

    /// A raw IPv4 socket gives the IP header too, and a datagram socket changes the identifier.
    fn is_reply(&self, packet: &[u8]) -> bool {
        let is_ours =
            |it: &[u8; LENGTH]| it[0] == self.reply_type && it[SEQUENCE_AT..] == self.request[SEQUENCE_AT..];
        packet.last_chunk().is_some_and(is_ours)
    }

    fn ping(&mut self, patience: Patience) -> io::Result<Reply> {
        self.sequence = self.sequence.wrapping_add(1);
        self.request[SEQUENCE_AT..][..2].copy_from_slice(&self.sequence.to_be_bytes());
        self.request[2..4].fill(0);
        // For IPv6, the kernel puts its own in place of this.
        let checksum = Sum16BitWords::new().add_slice(&self.request).ones_complement();
        self.request[2..4].copy_from_slice(&checksum.to_ne_bytes());

        let (mut packet, began) = ([0; 256], Instant::now());
        self.socket.send(&self.request)?;
        while began.elapsed() < patience.timeout {
            match patience.wait(&self.socket, PollFlags::POLLIN, began) {
                Err(error) if error.kind() == ErrorKind::TimedOut => break,
                waited => waited?,
            }
            match (&self.socket).read(&mut packet) {
                Ok(length) if self.is_reply(&packet[..length]) => {
                    return Ok(Reply::Answered(began.elapsed()));
                }
                // A router said that it will not pass it on.
                Err(error) if error.kind() != ErrorKind::WouldBlock => break,
                _ => {}
            }
        }
        Ok(Reply::Unanswered)
    }
}

pub fn measure(address: SocketAddr, pace: Pace, patience: Patience) -> Tally {
    let mut pinger = match Pinger::new(address) {
        Ok(pinger) => pinger,
        Err(error) if error.kind() == ErrorKind::PermissionDenied => {
            let remedy = "it needs root, CAP_NET_RAW, or a group in the sysctl net.ipv4.ping_group_range";
            return Tally::prevented(Status::Unprivileged, remedy);
        }
        Err(error) => return prevented_by(&error),
    };
    // The socket then hears only this host.
    if let Err(error) = pinger.socket.connect(&at_port(address, 0).into()) {
        return prevented_by(&error);
    }
    pace.in_bursts().repeat(patience, "no echo came back. Firewalls and clouds often block ICMP", || {
        pinger.ping(patience)
    })
}
