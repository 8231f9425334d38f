//! The time from SYN to SYN-ACK, as `hping -S` takes it, but with no privilege.
//!
//! The handshake is never finished, so no server accepts the connection, logs it or counts it against us.

use std::{
    io::{self, ErrorKind},
    net::SocketAddr,
    time::Duration,
};

use waitscope_analysis::net::probe::{Reply, Tally};

use super::{
    line::{Line, Patience},
    pace::{MOST_PROBES, Pace},
};

/// Firewalls take a higher rate of SYNs for a flood.
const SHORTEST_INTERVAL: Duration = Duration::from_millis(50);

/// Connects, and leaves the server's kernel with a reset in place of the last ACK.
pub fn knock(address: SocketAddr, port_is_closed: bool, patience: Patience) -> io::Result<Reply> {
    let line = Line::unconnected(address, patience)?;
    // Linux then holds that ACK back for up to 200 ms, in the hope of data to go with it.
    line.socket.set_tcp_quickack(false)?;
    line.socket.set_linger(Some(Duration::ZERO))?;
    let connect = || match line.connect(address) {
        Err(error) if port_is_closed && error.kind() == ErrorKind::ConnectionRefused => Ok(()),
        connected => connected,
    };
    line.time(connect).map(|(reply, ())| reply)
}

pub fn measure(address: SocketAddr, port_is_closed: bool, pace: Pace, patience: Patience) -> Tally {
    let silence = "no SYN was answered. The host is down, or a firewall drops what comes to this port";
    pace.limited(MOST_PROBES, SHORTEST_INTERVAL).repeat(patience, silence, || {
        match knock(address, port_is_closed, patience) {
            Err(error) if error.kind() == ErrorKind::TimedOut => Ok(Reply::Unanswered),
            // The kernel's second SYN races with the usual timeout of 1 s.
            Ok(Reply::Resent(time)) if time >= patience.timeout => Ok(Reply::Unanswered),
            reply => reply,
        }
    })
}
