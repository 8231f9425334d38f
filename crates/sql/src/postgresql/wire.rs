//! PostgreSQL's protocol on a socket without TLS, for load. An execution allocates nothing, and the library's
//! runtime, which costs more than the call itself, is not in its way.

use std::{
    io::{self, Read, Write},
    net::TcpStream,
    os::{
        fd::{AsRawFd, OwnedFd},
        unix::net::UnixStream,
    },
};

use nix::{
    errno::Errno,
    sys::socket::{MsgFlags, recv, send},
};
use postgres_protocol::authentication::{
    md5_hash,
    sasl::{ChannelBinding, SCRAM_SHA_256, ScramSha256},
};

use crate::{Driver, Error, ErrorKind, Prepared, Row, prepared::Handle};

const VERSION: [u8; 4] = [0, 3, 0, 0];
const TLS_REQUEST: [u8; 8] = [0, 0, 0, 8, 4, 210, 22, 47];
/// A message's kind and length.
const HEAD: usize = 5;
const LONGEST_MESSAGE: usize = 1 << 30;
const INTEGER: [u8; 4] = 23u32.to_be_bytes();

pub struct Wire {
    socket: OwnedFd,
    buffer: Vec<u8>,
    unread: std::ops::Range<usize>,
    statements: u32,
}

/// The whole request for one execution, with room for its two values.
pub struct Execution {
    request: Vec<u8>,
    values_at: [usize; 2],
}

fn lost(error: impl Into<io::Error>) -> Error {
    ErrorKind::Lost.because(error.into().to_string())
}

fn malformed() -> Error {
    ErrorKind::Lost.because("the server's reply is not PostgreSQL's")
}

/// The first message of all has no kind.
fn message(kind: &str, parts: &[&[u8]]) -> Vec<u8> {
    let body = parts.concat();
    [kind.as_bytes(), &(body.len() as u32 + 4).to_be_bytes(), &body].concat()
}

pub fn refusal(fields: &[u8]) -> Error {
    let field = |code| fields.split(|&byte| byte == 0).find_map(|field| field.strip_prefix(&[code]));
    let kind = match (field(b'C'), field(b'V')) {
        (Some(b"42501"), _) => ErrorKind::Denied,
        (_, Some(b"FATAL" | b"PANIC")) => ErrorKind::Lost,
        _ => ErrorKind::Other,
    };
    kind.because(String::from_utf8_lossy(field(b'M').unwrap_or_default()))
}

pub fn row(body: &[u8]) -> Option<Row> {
    let (count, mut rest) = body.split_first_chunk()?;
    let value = |_| {
        let length;
        (length, rest) = rest.split_first_chunk().map(|(it, rest)| (i32::from_be_bytes(*it), rest))?;
        let Ok(length) = usize::try_from(length) else { return Some(None) };
        rest.split_off(..length).map(|text| Some(String::from_utf8_lossy(text).into_owned()))
    };
    (0..u16::from_be_bytes(*count)).map(value).collect()
}

impl Wire {
    fn on(socket: OwnedFd) -> Self {
        Self { socket, buffer: vec![0; 8192], unread: 0..0, statements: 0 }
    }

    pub fn local(path: &str) -> io::Result<Self> {
        Ok(Self::on(UnixStream::connect(path)?.into()))
    }

    /// With `asks_for_tls`, it gives nothing unless the server has none.
    pub fn over(mut stream: TcpStream, asks_for_tls: bool) -> io::Result<Option<Self>> {
        let mut answer = *b"N";
        stream.set_nodelay(true)?;
        if asks_for_tls {
            stream.write_all(&TLS_REQUEST)?;
            stream.read_exact(&mut answer)?;
        }
        Ok((answer == *b"N").then(|| Self::on(stream.into())))
    }

    pub fn log_in(&mut self, user: &str, settings: &[(&str, &str)], password: &str) -> Result<(), Error> {
        let settings = settings.iter().copied().chain([("user", user), ("client_encoding", "UTF8")]);
        let settings: String = settings.map(|(name, value)| format!("{name}\0{value}\0")).collect();
        self.send(&message("", &[&VERSION, settings.as_bytes(), b"\0"]))?;
        let mut scram = None::<ScramSha256>;
        loop {
            let request = match self.receive()? {
                (b'R', body) => body.split_first_chunk().ok_or_else(malformed)?,
                (b'E', fields) => return Err(refusal(fields)),
                _ => return Err(malformed()),
            };
            let answer = match (u32::from_be_bytes(*request.0), request.1, &mut scram) {
                // A server that began SCRAM must first prove that it knows the password.
                (0, _, None) => return self.until_ready(|_| ()),
                (3, ..) => [password.as_bytes(), b"\0"].concat(),
                (5, &[a, b, c, d], _) => {
                    (md5_hash(user.as_bytes(), password.as_bytes(), [a, b, c, d]) + "\0").into_bytes()
                }
                (10, _, scram) => {
                    let first =
                        scram.insert(ScramSha256::new(password.as_bytes(), ChannelBinding::unsupported()));
                    let length = (first.message().len() as u32).to_be_bytes();
                    [SCRAM_SHA_256.as_bytes(), b"\0", &length, first.message()].concat()
                }
                (11, challenge, Some(scram)) => {
                    scram.update(challenge).map_err(lost)?;
                    scram.message().to_vec()
                }
                (12, proof, Some(exchange)) => {
                    exchange.finish(proof).map_err(lost)?;
                    scram = None;
                    continue;
                }
                _ => return Err(malformed()),
            };
            self.send(&message("p", &[&answer]))?;
        }
    }

    fn send(&self, mut bytes: &[u8]) -> Result<(), Error> {
        while !bytes.is_empty() {
            match send(self.socket.as_raw_fd(), bytes, MsgFlags::MSG_NOSIGNAL) {
                Ok(sent) => bytes = &bytes[sent..],
                Err(Errno::EINTR) => {}
                Err(error) => return Err(lost(error)),
            }
        }
        Ok(())
    }

    /// Reads until this many bytes are unread.
    fn fill(&mut self, wanted: usize) -> Result<(), Error> {
        while self.unread.len() < wanted {
            self.buffer.copy_within(self.unread.clone(), 0);
            self.unread = 0..self.unread.len();
            self.buffer.resize(self.buffer.len().max(wanted), 0);
            match recv(self.socket.as_raw_fd(), &mut self.buffer[self.unread.end..], MsgFlags::empty()) {
                Ok(0) => return Err(ErrorKind::Lost.because("the server closed the connection")),
                Ok(received) => self.unread.end += received,
                Err(Errno::EINTR) => {}
                Err(error) => return Err(lost(error)),
            }
        }
        Ok(())
    }

    fn receive(&mut self) -> Result<(u8, &[u8]), Error> {
        self.fill(HEAD)?;
        let head = &self.buffer[self.unread.start..];
        let size = 1 + u32::from_be_bytes([head[1], head[2], head[3], head[4]]) as usize;
        if !(HEAD..=LONGEST_MESSAGE).contains(&size) {
            return Err(malformed());
        }
        self.fill(size)?;
        let start = self.unread.start;
        self.unread.start += size;
        Ok((self.buffer[start], &self.buffer[start + HEAD..start + size]))
    }

    fn until_ready(&mut self, mut take_row: impl FnMut(&[u8])) -> Result<(), Error> {
        let mut outcome = Ok(());
        loop {
            match self.receive() {
                Ok((b'Z', _)) => return outcome,
                Ok((b'D', body)) => take_row(body),
                Ok((b'E', fields)) => outcome = Err(refusal(fields)),
                Ok(_) => {}
                // A server says why before it hangs up.
                Err(error) => return outcome.and(Err(error)),
            }
        }
    }
}

impl Driver for Wire {
    fn rows(&mut self, sql: &str) -> Result<Vec<Row>, Error> {
        let mut rows = Vec::new();
        self.send(&message("Q", &[sql.as_bytes(), b"\0"]))?;
        self.until_ready(|body| rows.push(row(body)))?;
        rows.into_iter().collect::<Option<_>>().ok_or_else(malformed)
    }

    fn prepare(&mut self, sql: &str) -> Result<Prepared, Error> {
        self.statements += 1;
        let (name, sync) = (format!("s{}\0", self.statements).into_bytes(), message("S", &[]));
        let parse = message("P", &[&name, sql.as_bytes(), b"\0", &[0, 2], &INTEGER, &INTEGER]);
        self.send(&[parse, sync.clone()].concat())?;
        self.until_ready(|_| ())?;

        let (all_binary, value) = ([0, 1, 0, 1], [0, 0, 0, 4, 0, 0, 0, 0]);
        let bind = message("B", &[b"\0", &name, &all_binary, &[0, 2], &value, &value, &all_binary]);
        let last_value = bind.len() - all_binary.len() - size_of::<i32>();
        let request = [bind, message("E", &[b"\0", &[0; 4]]), sync].concat();
        Ok(Prepared(Handle::Wire(Execution { request, values_at: [last_value - value.len(), last_value] })))
    }

    fn start(&mut self, statement: &mut Prepared, values: [i32; 2]) -> Result<(), Error> {
        let Handle::Wire(Execution { request, values_at }) = &mut statement.0 else {
            return Err(Prepared::foreign());
        };
        request[values_at[0]..][..4].copy_from_slice(&values[0].to_be_bytes());
        request[values_at[1]..][..4].copy_from_slice(&values[1].to_be_bytes());
        self.send(request)
    }

    fn finish(&mut self) -> Result<(), Error> {
        self.until_ready(|_| ())
    }

    fn socket(&self) -> Option<OwnedFd> {
        self.socket.try_clone().ok()
    }
}

impl Drop for Wire {
    /// Servers log a client that leaves without a goodbye.
    fn drop(&mut self) {
        let _ = self.send(&message("X", &[]));
    }
}
