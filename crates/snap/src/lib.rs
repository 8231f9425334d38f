//! Deltas of a database's own counters, and samples of its active sessions, taken through a login.
//!
//! An engine is a folder that turns its views into [`Presence`](presence::Presence)s and counter
//! [`Row`](counters::Row)s. All else is shared.

mod calls;
mod capture;
mod clock;
mod counters;
mod engine;
mod link;
mod mariadb;
mod oracle;
mod os;
mod postgres;
mod presence;
mod request;
mod roster;
mod samples;
mod snapper;
mod statements;

use std::io;

pub use request::{Part, Request};
#[doc(hidden)]
pub use snapper::fuzzing;
pub use snapper::{Mark, Snapper};
pub use waitscope_sql::PASSWORD_VARIABLE;
use waitscope_sql::{ErrorKind, Product};

#[derive(Debug, thiserror::Error)]
pub enum Error {
    #[error(transparent)]
    Sql(#[from] waitscope_sql::Error),
    #[error("{0}")]
    Usage(String),
    #[error("{0}")]
    Refused(String),
    #[error("cannot write the capture: {0}. What came before is there. Make room, or choose another place")]
    Capture(#[from] io::Error),
}

impl Error {
    pub fn is_usage(&self) -> bool {
        matches!(self, Self::Usage(_) | Self::Sql(waitscope_sql::Error { kind: ErrorKind::Usage, .. }))
    }
}

fn opener_of(product: Product) -> engine::Opener {
    match product {
        Product::Postgres => postgres::open,
        Product::MariaDb => mariadb::open,
        Product::Oracle => oracle::open,
    }
}
