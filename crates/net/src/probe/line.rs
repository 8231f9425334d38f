//! A TCP connection on which every wait has an end, and can be cut short.

use std::{
    io::{self, ErrorKind, Read, Write},
    mem,
    net::{Shutdown, SocketAddr},
    os::fd::{AsFd, AsRawFd},
    thread,
    time::{Duration, Instant},
};

use nix::{
    errno::Errno,
    poll::{PollFd, PollFlags, ppoll},
};
use socket2::{Domain, Socket, Type};
use waitscope_analysis::{net::probe::Reply, units::seconds};

/// Tells whether to end now.
pub type Stop<'a> = &'a (dyn Fn() -> bool + Sync);

/// How often a wait looks whether to stop.
const GLANCE: Duration = Duration::from_millis(50);

#[derive(Clone, Copy)]
pub struct Patience<'a> {
    pub timeout: Duration,
    pub stop: Stop<'a>,
}

impl Patience<'_> {
    pub fn of(self, timeout: Duration) -> Self {
        Self { timeout, ..self }
    }

    /// Long enough for TCP to mend a loss or two.
    pub fn for_tcp(self) -> Self {
        self.of(self.timeout * 5)
    }

    fn next_glance(&self, deadline: Instant) -> io::Result<Duration> {
        match (self.stop)() {
            true => Err(ErrorKind::Interrupted.into()),
            false => Ok(deadline.saturating_duration_since(Instant::now()).min(GLANCE)),
        }
    }

    pub fn sleep_until(&self, deadline: Instant) -> io::Result<()> {
        loop {
            match self.next_glance(deadline)? {
                Duration::ZERO => return Ok(()),
                time => thread::sleep(time),
            }
        }
    }

    /// Until the socket is ready or in error, counting from `began`.
    pub fn wait(&self, socket: &Socket, events: PollFlags, began: Instant) -> io::Result<()> {
        loop {
            let time = self.next_glance(began + self.timeout)?;
            match ppoll(&mut [PollFd::new(socket.as_fd(), events)], Some(time.into()), None) {
                Ok(1..) => return Ok(()),
                Ok(_) | Err(Errno::EINTR) if !time.is_zero() => {}
                Ok(_) | Err(Errno::EINTR) => return Err(self.ran_out()),
                Err(error) => return Err(error.into()),
            }
        }
    }

    fn ran_out(&self) -> io::Error {
        io::Error::new(
            ErrorKind::TimedOut,
            format!("no answer came within {}", seconds(self.timeout.as_secs_f64())),
        )
    }
}

pub fn unexpected(what: impl Into<String>) -> io::Error {
    io::Error::new(ErrorKind::InvalidData, what.into())
}

pub struct Line<'a> {
    pub socket: Socket,
    pub patience: Patience<'a>,
}

impl<'a> Line<'a> {
    pub fn on(socket: Socket, patience: Patience<'a>) -> io::Result<Self> {
        socket.set_nonblocking(true)?;
        socket.set_tcp_nodelay(true)?;
        Ok(Self { socket, patience })
    }

    pub fn unconnected(address: SocketAddr, patience: Patience<'a>) -> io::Result<Self> {
        Self::on(Socket::new(Domain::for_address(address), Type::STREAM, None)?, patience)
    }

    pub fn open(address: SocketAddr, patience: Patience<'a>) -> io::Result<Self> {
        let line = Self::unconnected(address, patience)?;
        line.connect(address).map(|()| line)
    }

    pub fn connect(&self, address: SocketAddr) -> io::Result<()> {
        match self.socket.connect(&address.into()) {
            Err(error) if error.raw_os_error() == Some(libc::EINPROGRESS) => {
                self.patience.wait(&self.socket, PollFlags::POLLOUT, Instant::now())?;
                self.socket.take_error()?.map_or(Ok(()), Err)
            }
            done => done,
        }
    }

    pub fn send(&self, mut bytes: &[u8]) -> io::Result<()> {
        while !bytes.is_empty() {
            match (&self.socket).write(bytes) {
                Ok(written) => bytes = &bytes[written..],
                Err(error) if error.kind() == ErrorKind::WouldBlock => {
                    self.patience.wait(&self.socket, PollFlags::POLLOUT, Instant::now())?;
                }
                Err(error) => return Err(error),
            }
        }
        Ok(())
    }

    pub fn end_sending(&self) -> io::Result<()> {
        self.socket.shutdown(Shutdown::Write)
    }

    /// Gives 0 at the end.
    pub fn receive_some(&self, buffer: &mut [u8]) -> io::Result<usize> {
        let began = Instant::now();
        loop {
            self.patience.wait(&self.socket, PollFlags::POLLIN, began)?;
            match (&self.socket).read(buffer) {
                Err(error) if error.kind() == ErrorKind::WouldBlock => {}
                read => return read,
            }
        }
    }

    pub fn receive(&self, mut buffer: &mut [u8]) -> io::Result<()> {
        while !buffer.is_empty() {
            match self.receive_some(buffer)? {
                0 => {
                    return Err(io::Error::new(
                        ErrorKind::UnexpectedEof,
                        "the far end closed the connection",
                    ));
                }
                read => buffer = &mut buffer[read..],
            }
        }
        Ok(())
    }

    pub fn receive_array<const N: usize>(&self) -> io::Result<[u8; N]> {
        let mut bytes = [0; N];
        self.receive(&mut bytes).map(|()| bytes)
    }

    /// The segments that this end has sent again.
    pub fn retransmits(&self) -> io::Result<u32> {
        // SAFETY: `tcp_info` is plain integers, for which zeroes are valid.
        let mut info: libc::tcp_info = unsafe { mem::zeroed() };
        let mut length = size_of_val(&info) as libc::socklen_t;
        let (socket, place) = (self.socket.as_raw_fd(), (&raw mut info).cast());
        // SAFETY: the kernel writes at most `length` bytes, which is the size of `info`.
        Errno::result(unsafe {
            libc::getsockopt(socket, libc::SOL_TCP, libc::TCP_INFO, place, &mut length)
        })?;
        Ok(info.tcpi_total_retrans)
    }

    /// Times one round trip.
    pub fn time<T>(&self, exchange: impl FnOnce() -> io::Result<T>) -> io::Result<(Reply, T)> {
        let (before, began) = (self.retransmits()?, Instant::now());
        let answer = exchange()?;
        let time = began.elapsed();
        Ok((if self.retransmits()? == before { Reply::Answered(time) } else { Reply::Resent(time) }, answer))
    }
}

/// Readers would retry a wait that was cut short, if its error kept its kind.
fn for_good(error: io::Error) -> io::Error {
    if error.kind() == ErrorKind::Interrupted { io::Error::other(error) } else { error }
}

impl Read for &Line<'_> {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        self.receive_some(buffer).map_err(for_good)
    }
}

impl Write for &Line<'_> {
    fn write(&mut self, bytes: &[u8]) -> io::Result<usize> {
        self.send(bytes).map(|()| bytes.len()).map_err(for_good)
    }

    fn flush(&mut self) -> io::Result<()> {
        Ok(())
    }
}
