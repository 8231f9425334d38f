//! Statements that are parsed once and run often, for load.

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

    /// In one round trip. It drops the results.
    pub fn execute(&mut self, statement: &mut Prepared, values: [i32; 2]) -> Result<(), Error> {
        self.0.execute(statement, values)
    }
}
