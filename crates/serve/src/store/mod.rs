//! The database.

pub mod audit;
mod migrations;

use std::{
    path::Path,
    sync::{Mutex, MutexGuard},
    time::Duration,
};

use jiff::Timestamp;
use rusqlite::{Connection, Params, TransactionBehavior, ffi::SQLITE_CONSTRAINT_UNIQUE, types::FromSql};
use serde::de::DeserializeOwned;

use crate::{
    gate::lock,
    problem::{Answer, Problem},
};

pub struct Store(Mutex<Connection>);

impl Store {
    pub fn open(path: &Path, may_migrate: bool) -> anyhow::Result<Self> {
        let mut connection = Connection::open(path)?;
        connection.busy_timeout(Duration::from_secs(30))?;
        migrations::migrate(&mut connection, migrations::MIGRATIONS, may_migrate)?;
        connection.execute_batch(
            "PRAGMA journal_mode = WAL; PRAGMA synchronous = FULL; PRAGMA foreign_keys = ON",
        )?;
        Ok(Self(Mutex::new(connection)))
    }

    pub fn read(&self) -> MutexGuard<'_, Connection> {
        lock(&self.0)
    }

    /// Leaves everything in the one file, for whoever copies only that.
    pub fn settle(&self) -> Answer<()> {
        Ok(self.read().execute_batch("PRAGMA wal_checkpoint(TRUNCATE)")?)
    }

    /// All of it or nothing.
    pub fn write<T>(&self, change: impl FnOnce(&Connection) -> Answer<T>) -> Answer<T> {
        let mut connection = lock(&self.0);
        let transaction = connection.transaction_with_behavior(TransactionBehavior::Immediate)?;
        let outcome = change(&transaction)?;
        transaction.commit()?;
        Ok(outcome)
    }
}

/// Queries of one column. For `objects` and `object` it is JSON.
pub trait Queries {
    fn values<T: FromSql>(&self, sql: &str, parameters: impl Params) -> Answer<Vec<T>>;

    fn value<T: FromSql>(&self, sql: &str, parameters: impl Params) -> Answer<Option<T>> {
        Ok(self.values(sql, parameters)?.into_iter().next())
    }

    fn number(&self, sql: &str, parameters: impl Params) -> Answer<i64> {
        Ok(self.value::<Option<i64>>(sql, parameters)?.flatten().unwrap_or(0))
    }

    fn objects<T: DeserializeOwned>(&self, sql: &str, parameters: impl Params) -> Answer<Vec<T>> {
        self.values::<String>(sql, parameters)?.iter().map(|text| Ok(serde_json::from_str(text)?)).collect()
    }

    fn object<T: DeserializeOwned>(&self, sql: &str, parameters: impl Params) -> Answer<Option<T>> {
        Ok(self.objects(sql, parameters)?.into_iter().next())
    }
}

impl Queries for Connection {
    fn values<T: FromSql>(&self, sql: &str, parameters: impl Params) -> Answer<Vec<T>> {
        Ok(self.prepare(sql)?.query_map(parameters, |row| row.get(0))?.collect::<Result<_, _>>()?)
    }
}

pub fn if_name_is_taken(name: &str) -> impl FnOnce(rusqlite::Error) -> Problem {
    move |error| match error.sqlite_error().map(|it| it.extended_code.get()) {
        Some(SQLITE_CONSTRAINT_UNIQUE) => {
            Problem::conflict(format_args!("the name {name} is taken. Choose another"))
        }
        _ => error.into(),
    }
}

pub fn now() -> String {
    ago(Duration::ZERO)
}

pub fn ago(span: Duration) -> String {
    format!("{:.3}", Timestamp::now().checked_sub(span).unwrap_or_default().max(Timestamp::UNIX_EPOCH))
}

pub fn hence(span: Duration) -> String {
    format!("{:.3}", Timestamp::now().checked_add(span).unwrap_or(Timestamp::MAX))
}
