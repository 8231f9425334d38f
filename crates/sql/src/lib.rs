//! Database connections behind one blocking interface. Values come back as text.

mod conninfo;
mod relation_names;

use std::error::Error as _;

use postgres::{Client, Config, NoTls, SimpleQueryMessage};
pub use relation_names::RelationNames;

#[derive(Debug, thiserror::Error)]
#[error("{0}")]
pub struct Error(String);

impl From<postgres::Error> for Error {
    fn from(error: postgres::Error) -> Self {
        Self(error.source().map_or_else(|| error.to_string(), |cause| format!("{error}: {cause}")))
    }
}

#[derive(Clone, Debug)]
pub struct Address {
    /// A host name, or the folder of a Unix socket.
    pub host: String,
    pub port: u16,
    pub user: String,
    pub database: String,
    pub application: String,
}

pub struct Connection(Client);

pub type Row = Vec<Option<String>>;

impl Connection {
    pub fn open(address: &Address) -> Result<Self, Error> {
        let mut config = Config::new();
        config.host(&address.host).port(address.port).user(&address.user).dbname(&address.database);
        Ok(Self(config.application_name(&address.application).connect(NoTls)?))
    }

    /// Sends one or more statements as a single call, and drops their results.
    pub fn run(&mut self, sql: &str) -> Result<(), Error> {
        Ok(self.0.batch_execute(sql)?)
    }

    pub fn rows(&mut self, sql: &str) -> Result<Vec<Row>, Error> {
        let row = |message| match message {
            SimpleQueryMessage::Row(row) => {
                Some((0..row.len()).map(|at| row.get(at).map(str::to_owned)).collect())
            }
            _ => None,
        };
        Ok(self.0.simple_query(sql)?.into_iter().filter_map(row).collect())
    }

    /// The first column of the first row, if there is one and it is not null.
    pub fn value(&mut self, sql: &str) -> Result<Option<String>, Error> {
        Ok(self.rows(sql)?.into_iter().flatten().next().flatten())
    }
}
