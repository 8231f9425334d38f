//! Finds out what a port speaks. It listens before it says anything, since our listener and MySQL speak first.

use std::{
    io::{self, ErrorKind},
    mem::MaybeUninit,
    net::SocketAddr,
    time::{Duration, Instant},
};

use nix::poll::PollFlags;
use waitscope_analysis::net::probe::{Protocol, Reply, Status, Tally};

use super::{
    Plan,
    database::{self, mysql},
    echo, handshake,
    line::{Line, Patience, unexpected},
    pace::prevented_by,
};

/// How long a server gets to speak first, besides three round trips.
const FIRST_WORD: Duration = Duration::from_millis(250);
const USUAL_PORTS: [(u16, Protocol); 5] = [
    (5432, Protocol::PostgreSql),
    (6432, Protocol::PostgreSql),
    (3306, Protocol::MySql),
    (1521, Protocol::Tns),
    (1522, Protocol::Tns),
];

pub enum Service {
    Closed,
    Listener,
    Database(Protocol),
    /// Its greeting had to be answered, which gave all the round trips that there are without a login.
    MySql(Tally),
    Unknown(Tally),
}

pub struct Port {
    pub address: SocketAddr,
    pub service: Service,
    /// Those that the server saw.
    pub connections: usize,
}

/// Takes the first of the addresses that accepts, or else the first.
pub fn port(addresses: &[SocketAddr], plan: &Plan) -> Port {
    let patience = Patience { timeout: plan.timeout, stop: &|| false };
    let mut first_refusal = None;
    for &address in addresses {
        match handshake::knock(address, false, patience.for_tcp()) {
            Ok(reply) => {
                let round_trip = if let Reply::Answered(time) = reply { time } else { patience.timeout };
                let mut asking = Asking { address, patience, round_trip, connections: 0 };
                let service = asking.service(plan).unwrap_or_else(|it| Service::Unknown(prevented_by(&it)));
                return Port { address, service, connections: asking.connections };
            }
            Err(error) => first_refusal = first_refusal.or(Some(error)),
        }
    }
    let service = match first_refusal.map(|error| error.kind()) {
        Some(ErrorKind::ConnectionRefused) => Service::Closed,
        _ => Service::Unknown(Tally::prevented(Status::Skipped, "the port cannot be reached")),
    };
    Port { address: addresses[0], service, connections: 0 }
}

/// What has come so far, which stays to be read. It is empty if the far end has hung up.
fn peek(line: &Line, time: Duration) -> io::Result<Option<Vec<u8>>> {
    match line.patience.of(time).wait(&line.socket, PollFlags::POLLIN, Instant::now()) {
        Err(error) if error.kind() == ErrorKind::TimedOut => return Ok(None),
        waited => waited?,
    }
    let mut start = [MaybeUninit::new(0); 40];
    let length = line.socket.peek(&mut start).unwrap_or(0);
    // SAFETY: every element was initialised above.
    Ok(Some(start[..length].iter().map(|byte| unsafe { byte.assume_init() }).collect()))
}

struct Asking<'a> {
    address: SocketAddr,
    patience: Patience<'a>,
    round_trip: Duration,
    connections: usize,
}

impl<'a> Asking<'a> {
    fn open(&mut self) -> io::Result<Line<'a>> {
        Line::open(self.address, self.patience.for_tcp()).inspect(|_| self.connections += 1)
    }

    fn service(&mut self, plan: &Plan) -> io::Result<Service> {
        let usual = USUAL_PORTS.iter().find(|(port, _)| *port == self.address.port()).map(|&(_, it)| it);
        let expected = plan.protocol.or(usual);
        if let Some(protocol) = expected.filter(|_| plan.user.is_some()) {
            return Ok(Service::Database(protocol));
        }
        let line = self.open()?;
        let first_word = match plan.protocol {
            // It may look up our name first.
            _ if expected == Some(Protocol::MySql) => self.patience.timeout * 15,
            Some(_) => database::SETTLING + self.round_trip,
            None => FIRST_WORD + self.round_trip * 3,
        };
        match (peek(&line, first_word)?, expected) {
            (Some(start), _) => greeted(&line, &start),
            (None, Some(Protocol::MySql)) => Err(unexpected("no MySQL greeting came. Check --protocol")),
            (None, Some(protocol)) => self.try_out(line, &[protocol], self.patience.for_tcp().timeout),
            (None, None) => self.try_out(line, &[Protocol::PostgreSql, Protocol::Tns], self.patience.timeout),
        }
    }

    fn try_out(&mut self, first: Line<'a>, guesses: &[Protocol], time: Duration) -> io::Result<Service> {
        let (mut first, mut last_error) = (Some(first), String::new());
        for &guess in guesses {
            let line = first.take().map_or_else(|| self.open(), Ok)?;
            let (question, answer) = database::exchange(guess);
            line.send(&question)?;
            last_error = match peek(&line, time)? {
                None => "no answer came".to_owned(),
                Some(start) if echo::is_greeting(&start) => return Ok(Service::Listener),
                Some(start) if mysql::is_greeting(&start) => {
                    return Err(unexpected("MySQL greeted too late to be recognised. Add --protocol mysql"));
                }
                Some(_) => match answer(&line) {
                    Ok(()) => return Ok(Service::Database(guess)),
                    Err(error) if error.kind() == ErrorKind::Unsupported => return Err(error),
                    Err(error) => error.to_string(),
                },
            };
        }
        Err(unexpected(match guesses {
            [only] => format!("the port does not speak {}: {last_error}. Check --protocol", only.name()),
            _ => "the port speaks none of PostgreSQL, MySQL and TNS. Check it, or name one with --protocol"
                .to_owned(),
        }))
    }
}

fn greeted(line: &Line, start: &[u8]) -> io::Result<Service> {
    match start {
        [] => {
            Err(unexpected("the port hung up without a word. The server may be full, or not admit this host"))
        }
        _ if echo::is_greeting(start) => Ok(Service::Listener),
        _ if mysql::is_greeting(start) => Ok(Service::MySql(mysql::be_refused(line))),
        _ => {
            let words = start.trim_ascii().escape_ascii();
            Err(unexpected(format!("the port is not a database's: it greets with \"{words}\"")))
        }
    }
}
