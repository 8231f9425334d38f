//! The ways into the readers of a server's memory that only probes or threads lead to otherwise, for `fuzz/`.

pub use crate::{mariadb::fuzzing::blocker as mariadb_blocker, oracle::fuzzing::session as oracle_session};
