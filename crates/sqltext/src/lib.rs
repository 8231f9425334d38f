//! Normalising, redacting and identifying SQL statements.
//!
//! `docs/statements.md` gives the rules. Fingerprints are stored and compared across releases, so
//! the canonical form must not change.

mod canonical;
mod display;
mod lists;
mod mariadb;
mod misquoted;
mod normalizer;
mod oracle;
mod postgres;
mod secrets;
mod split;
mod templates;
mod token;

pub use normalizer::{Normalized, Normalizer};
pub use secrets::without_secrets;
pub use split::{Piece, split, strings};

/// Whose lexical rules a statement follows.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Dialect {
    Postgres,
    Oracle,
    MariaDb,
}
