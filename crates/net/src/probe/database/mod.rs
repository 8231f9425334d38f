//! A round trip to the database itself: by a session, or with what its protocol allows before a login.

mod login;
pub mod mysql;
mod postgresql;
mod tns;

use std::{
    io,
    net::SocketAddr,
    time::{Duration, Instant},
};

use login::Session;
pub use login::User;
use waitscope_analysis::{
    net::probe::{Protocol, Status, Tally},
    units::plural,
};

use super::{
    Plan,
    identify::Service,
    line::{Line, Patience},
    pace::Pace,
};

/// Between connecting and asking, so that accepting the connection and starting a process are not timed.
pub const SETTLING: Duration = Duration::from_millis(50);
/// Without a login each round trip costs the server a connection, so a run makes few, and slowly.
const MOST_CONNECTIONS: u32 = 20;
const SHORTEST_INTERVAL: Duration = Duration::from_millis(100);

type Answer = fn(&Line) -> io::Result<()>;

/// For the protocols in which the client speaks first: its question, and the reader of the answer.
pub fn exchange(protocol: Protocol) -> (Vec<u8>, Answer) {
    match protocol {
        Protocol::Tns => (tns::ping(), tns::answer),
        // MySQL has greeted before anything is asked.
        Protocol::PostgreSql | Protocol::MySql => (postgresql::question(), postgresql::answer),
    }
}

enum Way {
    Session(Session),
    Connections(Protocol),
    /// Nothing more is to be sent.
    Settled(Tally),
}

pub struct Database {
    pub protocol: Option<Protocol>,
    way: Way,
    /// Those that came to no login.
    connections: usize,
    has_user: bool,
}

impl Database {
    pub fn new(service: Service, connections: usize, address: SocketAddr, plan: &Plan) -> Self {
        let skipped = |reason| Way::Settled(Tally::prevented(Status::Skipped, reason));
        let (protocol, way, connections) = match service {
            Service::Closed => (None, skipped("nothing listens on the port"), 0),
            Service::Listener => {
                (None, skipped("the port is our listener's. Name the database's, and add --echo-port"), 0)
            }
            Service::Unknown(tally) => (None, Way::Settled(tally), connections),
            Service::MySql(tally) => (Some(Protocol::MySql), Way::Settled(tally), connections),
            Service::Database(protocol) => (Some(protocol), Way::Connections(protocol), connections),
        };
        let login = protocol.zip(plan.user.as_ref());
        let way = match login.map(|(protocol, user)| Session::open(protocol, user, &plan.target, address)) {
            Some(Ok(session)) => Way::Session(session),
            Some(Err(reason)) => Way::Settled(Tally::prevented(Status::Failed, reason)),
            None => way,
        };
        Self { protocol, way, connections, has_user: login.is_some() }
    }

    pub fn has_user(&self) -> bool {
        self.has_user
    }

    pub fn measure(&mut self, address: SocketAddr, pace: Pace, patience: Patience) -> Tally {
        match &mut self.way {
            Way::Settled(tally) => tally.clone(),
            Way::Session(session) => pace.in_bursts().repeat(patience, "", || session.select()),
            Way::Connections(protocol) => {
                let (question, answer) = exchange(*protocol);
                pace.limited(MOST_CONNECTIONS, SHORTEST_INTERVAL).repeat(patience, "", || {
                    let line = Line::open(address, patience.for_tcp())?;
                    self.connections += 1;
                    patience.sleep_until(Instant::now() + SETTLING)?;
                    line.time(|| line.send(&question).and_then(|()| answer(&line))).map(|(reply, ())| reply)
                })
            }
        }
    }

    /// What an administrator may find in the server's logs.
    pub fn footprint(&self) -> Option<String> {
        let connections = plural(self.connections, "connection");
        let before_login = (self.connections > 0).then(|| match self.protocol {
            Some(Protocol::PostgreSql) => {
                format!("{connections} with no login, logged only with log_connections")
            }
            Some(Protocol::MySql) => {
                format!("{connections} with no login, which it may log as refused (user {})", mysql::USER)
            }
            Some(Protocol::Tns) => {
                format!("{}, each a line in listener.log", plural(self.connections, "ping"))
            }
            None => format!("{connections}, which it may log as malformed or aborted"),
        });
        let session = match &self.way {
            Way::Session(session) => {
                Some(format!("one session with {}", plural(session.statements, "statement")))
            }
            _ => self.has_user.then(|| "a login that failed".to_owned()),
        };
        let seen: Vec<_> = before_login.into_iter().chain(session).collect();
        (!seen.is_empty()).then(|| format!("The server saw {}.", seen.join(", and ")))
    }
}
