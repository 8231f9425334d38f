//! Watches this host's own packets on some ports. It sends nothing, and leaves interfaces as they are.

use std::{
    io::{self, ErrorKind, IoSliceMut},
    os::fd::AsRawFd,
    thread::sleep,
    time::{Duration, Instant, SystemTime},
};

use nix::{
    errno::Errno,
    net::if_::{if_nameindex, if_nametoindex},
    sys::{
        socket::{ControlMessageOwned, LinkAddr, MsgFlags, recvmsg, setsockopt, sockopt},
        time::TimeSpec,
    },
};
use socket2::{Domain, Socket, Type};
use waitscope_analysis::net::packets::PacketReport;
use waitscope_model::Nanos;

use super::{
    Error, Options, Tracker, filter,
    frame::{Frame, Link, Place},
    tracker::Listener,
};

/// The kernel doubles it.
const QUEUE_BYTES: usize = 32 << 20;
/// We sleep rather than wait on the socket, so that the database never pays for waking us.
const NAP: Duration = Duration::from_millis(10);
/// The packets between two looks at the clock.
const BATCH: usize = 1024;
const ETHERNET_HEADER: u32 = 14;

pub struct Tap {
    socket: Socket,
    options: Options,
    /// On the packets' clock, and on one that is never set.
    began: (Nanos, Instant),
}

fn now() -> Nanos {
    SystemTime::UNIX_EPOCH.elapsed().map_or(0, |elapsed| elapsed.as_nanos() as Nanos)
}

fn failure(error: impl Into<io::Error>) -> Error {
    Error::Capturing(error.into())
}

fn index_of(name: &str) -> Result<u32, Error> {
    if_nametoindex(name).map_err(|_| {
        let all = if_nameindex().ok();
        let names = all.iter().flatten().map(|interface| interface.name().to_string_lossy());
        Error::Interface { name: name.to_owned(), choices: names.collect::<Vec<_>>().join(", ") }
    })
}

impl Tap {
    /// On every interface, unless one is named.
    pub fn open(interface: Option<&str>, options: Options) -> Result<Self, Error> {
        let index = interface.filter(|&name| name != "any").map(index_of).transpose()?.unwrap_or(0);
        // With no protocol it gets nothing until it is bound, so no packet slips past the filter.
        let socket = Socket::new(Domain::PACKET, Type::DGRAM, None).map_err(|error| match error.kind() {
            ErrorKind::PermissionDenied => Error::Privileges,
            _ => failure(error),
        })?;
        socket.attach_filter(&filter::tcp_on(&options.ports)).map_err(failure)?;
        // To go beyond net.core.rmem_max needs CAP_NET_ADMIN.
        setsockopt(&socket, sockopt::RcvBufForce, &QUEUE_BYTES)
            .or_else(|_| setsockopt(&socket, sockopt::RcvBuf, &QUEUE_BYTES))
            .map_err(failure)?;
        setsockopt(&socket, sockopt::ReceiveTimestampns, &true).map_err(failure)?;
        // The kernel turns time stamps on a moment later. Until then, a packet would get the time of our read.
        sleep(2 * NAP);
        let address = libc::sockaddr_ll {
            sll_family: libc::AF_PACKET as u16,
            sll_protocol: (libc::ETH_P_ALL as u16).to_be(),
            sll_ifindex: index as i32,
            sll_hatype: 0,
            sll_pkttype: 0,
            sll_halen: 0,
            sll_addr: [0; 8],
        };
        let began = (now(), Instant::now());
        // SAFETY: the address is whole, and has the length given.
        let result = unsafe {
            libc::bind(socket.as_raw_fd(), (&raw const address).cast(), size_of_val(&address) as u32)
        };
        Errno::result(result).map_err(failure)?;
        Ok(Self { socket, options, began })
    }

    pub fn run(
        self,
        limit: Option<Duration>,
        should_stop: impl Fn() -> bool,
        listener: &mut Listener,
    ) -> Result<PacketReport, Error> {
        let (mut tracker, (began, started)) = (Tracker::new(self.options.clone()), self.began);
        tracker.counts_copies = false;
        let (mut buffer, mut control) = (vec![0; filter::LONGEST_PACKET], nix::cmsg_space!(TimeSpec));
        let (mut goes_on, mut dropped) = (tracker.advance(began, listener), 0);
        loop {
            let is_last = !goes_on || should_stop() || limit.is_some_and(|limit| started.elapsed() >= limit);
            if is_last {
                // Nothing more is queued, so the last round ends.
                self.socket.attach_filter(&filter::tcp_on(&[])).map_err(failure)?;
            }
            let end =
                limit.filter(|_| is_last).and_then(|it| began.checked_add(it.as_nanos().try_into().ok()?));
            let end = end.unwrap_or(Nanos::MAX);
            let (time, mut count) = (now().min(end), 0);
            while (is_last || count < BATCH)
                && let Some(frame) = self.receive(&mut buffer, &mut control)?
            {
                goes_on &= frame.time >= end || tracker.add(&frame, listener);
                count += 1;
            }
            dropped += self.newly_dropped()?;
            if is_last || count < BATCH {
                goes_on &= tracker.advance(time, listener);
            }
            if is_last {
                break;
            } else if count < BATCH {
                sleep(NAP);
            }
        }
        tracker.flaws.dropped_packets = Some(dropped);
        tracker.end_interval(listener);
        Ok(tracker.finish())
    }

    fn receive<'a>(&self, buffer: &'a mut [u8], control: &mut [u8]) -> Result<Option<Frame<'a>>, Error> {
        let flags = MsgFlags::MSG_DONTWAIT | MsgFlags::MSG_TRUNC;
        let mut parts = [IoSliceMut::new(buffer)];
        let message = match recvmsg::<LinkAddr>(self.socket.as_raw_fd(), &mut parts, Some(control), flags) {
            // An interface that went down may come back.
            Err(Errno::EAGAIN | Errno::EINTR | Errno::ENETDOWN) => return Ok(None),
            result => result.map_err(failure)?,
        };
        let time = message.cmsgs().map_err(failure)?.find_map(|control| match control {
            ControlMessageOwned::ScmTimestampns(time) => Some(Duration::from(time).as_nanos() as Nanos),
            _ => None,
        });
        let (time, address) = time.zip(message.address).ok_or_else(|| failure(Errno::ENODATA))?;
        let (length, is_outgoing) = (message.bytes, address.pkttype() == libc::PACKET_OUTGOING);
        let has_header = matches!(address.hatype(), libc::ARPHRD_ETHER | libc::ARPHRD_LOOPBACK);
        let data = &buffer[..length.min(filter::LONGEST_PACKET)];
        Ok(Some(Frame {
            time,
            length: length as u32 + if has_header { ETHERNET_HEADER } else { 0 },
            uncaptured: (length - data.len()) as u32,
            link: Link::Ip,
            data,
            place: Place { interface: address.ifindex() as u32, is_outgoing },
        }))
    }

    /// Asking resets the count.
    fn newly_dropped(&self) -> Result<u64, Error> {
        let mut counts = libc::tpacket_stats { tp_packets: 0, tp_drops: 0 };
        let (socket, mut length) = (self.socket.as_raw_fd(), size_of_val(&counts) as u32);
        // SAFETY: the kernel writes at most `length` bytes, and any bytes are valid counts.
        let result = unsafe {
            libc::getsockopt(
                socket,
                libc::SOL_PACKET,
                libc::PACKET_STATISTICS,
                (&raw mut counts).cast(),
                &mut length,
            )
        };
        Errno::result(result).map(|_| counts.tp_drops.into()).map_err(failure)
    }
}
