//! Statements that are parsed once and run often, for load.

use std::os::fd::OwnedFd;

use crate::{Connection, Error, ErrorKind, postgresql::Execution};

/// It belongs to the connection that prepared it.
pub struct Prepared(pub(crate) Handle);

pub(crate) enum Handle {
    Wire(Execution),
    Postgres(postgres::Statement),
    MariaDb(mysql::Statement),
}

impl Prepared {
    pub(crate) fn foreign() -> Error {
        ErrorKind::Other.because("this connection cannot run that prepared statement")
    }
}

impl Connection {
    /// For a connection of [`Login::open_in`](crate::Login::open_in) to PostgreSQL or MariaDB. The statement takes
    /// two integers, as `$1` and `$2` or as `?`.
    pub fn prepare(&mut self, sql: &str) -> Result<Prepared, Error> {
        self.0.prepare(sql)
    }

    /// Begins one round trip. A connection without a [`socket`](Self::socket) also waits for the reply.
    pub fn start(&mut self, statement: &mut Prepared, values: [i32; 2]) -> Result<(), Error> {
        self.0.start(statement, values)
    }

    /// Ends the round trip, and drops the results.
    pub fn finish(&mut self) -> Result<(), Error> {
        self.0.finish()
    }

    /// It turns readable when the reply comes, so one thread can serve several connections.
    pub fn socket(&self) -> Option<OwnedFd> {
        self.0.socket()
    }
}
