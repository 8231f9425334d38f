//! The far end. It keeps nothing, sends no more than it receives, and has room for few clients.

use std::{
    io::{self, ErrorKind},
    net::{SocketAddr, TcpListener},
    sync::atomic::{AtomicU64, AtomicUsize, Ordering::Relaxed},
    thread,
    time::{Duration, Instant},
};

use nix::poll::PollFlags;
use socket2::Socket;
use waitscope_analysis::net::probe::Served;

use super::{BULK, Channel, ECHO, GREETING, LARGEST_SIZE, RECEIPT};
use crate::probe::{
    Error, Pace, Stop,
    line::{Line, Patience},
};

const MOST_CLIENTS: usize = 16;
const LONGEST_SILENCE: Duration = Pace::LONGEST_INTERVAL.saturating_mul(3);
/// A client gives its order at once, so one that does not is soon dropped.
const TIME_TO_ORDER: Duration = Duration::from_secs(5);
/// After a failure to accept, such as for want of descriptors.
const RESPITE: Duration = Duration::from_millis(10);

pub struct Listener {
    socket: Socket,
    address: SocketAddr,
}

pub(super) fn converse(channel: &mut Channel) -> io::Result<()> {
    channel.line.send(GREETING)?;
    let [order, size @ ..] = channel.line.receive_array::<5>()?;
    channel.line.patience.timeout = LONGEST_SILENCE;
    match (order, u32::from_be_bytes(size)) {
        (ECHO, size @ 1..=LARGEST_SIZE) => loop {
            channel.receive(size.into())?;
            channel.outgoing[0] = channel.line.retransmits()? as u8;
            channel.send(size.into())?;
        },
        (BULK, _) => {
            let (bytes, time) = channel.drain()?;
            let Some(rest) = channel.received.checked_sub(RECEIPT as u64) else { return Ok(()) };
            channel.line.send(&[bytes, time.as_nanos() as u64].map(u64::to_be_bytes).concat())?;
            channel.sent += RECEIPT as u64;
            channel.pour(rest)
        }
        _ => Ok(()),
    }
}

impl Listener {
    pub fn bind(address: SocketAddr) -> Result<Self, Error> {
        let bind = || {
            let listener = TcpListener::bind(address)?;
            listener.set_nonblocking(true)?;
            Ok(Self { address: listener.local_addr()?, socket: listener.into() })
        };
        bind().map_err(|cause| Error::Listen { address, cause })
    }

    pub fn address(&self) -> SocketAddr {
        self.address
    }

    /// Ends after `duration`, whatever its clients do.
    pub fn serve(self, duration: Duration, stop: Stop) -> Served {
        let began = Instant::now();
        let patience = Patience { timeout: TIME_TO_ORDER, stop: &|| stop() || began.elapsed() >= duration };
        let (clients, received, sent) = (AtomicUsize::new(0), AtomicU64::new(0), AtomicU64::new(0));
        let attend = |socket| {
            if let Ok(mut channel) = Line::on(socket, patience).map(Channel::new) {
                // It is for the client to report what went wrong.
                let _ = converse(&mut channel);
                received.fetch_add(channel.received, Relaxed);
                sent.fetch_add(channel.sent, Relaxed);
            }
            clients.fetch_sub(1, Relaxed);
        };
        let (mut connections, mut turned_away) = (0, 0);
        thread::scope(|scope| {
            while !(patience.stop)() {
                let ready = patience.wait(&self.socket, PollFlags::POLLIN, Instant::now());
                match ready.and_then(|()| self.socket.accept()) {
                    Ok((socket, _)) => {
                        let start =
                            || thread::Builder::new().spawn_scoped(scope, move || attend(socket)).is_ok();
                        if clients.fetch_add(1, Relaxed) < MOST_CLIENTS && start() {
                            connections += 1;
                        } else {
                            clients.fetch_sub(1, Relaxed);
                            turned_away += 1;
                        }
                    }
                    Err(error) if matches!(error.kind(), ErrorKind::TimedOut | ErrorKind::Interrupted) => {}
                    Err(_) => thread::sleep(RESPITE),
                }
            }
        });
        let (received_bytes, sent_bytes) = (received.into_inner(), sent.into_inner());
        Served {
            schema: 1,
            address: self.address.to_string(),
            connections,
            turned_away,
            received_bytes,
            sent_bytes,
        }
    }
}
