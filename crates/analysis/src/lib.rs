//! Folds a stream of records into a [`Report`]. Nothing here does I/O.
//!
//! [`Fold`] looks up each record's entities, applies the [`Filter`], and adds what passes to integer
//! sums, which become the report at the end.

mod catalog;
mod coverage;
mod error;
mod filter;
mod fold;
mod profile;
mod report;
mod sessions;
mod statements;
mod sums;
mod time_spec;
pub mod timeline;
mod warnings;
mod window;

pub use error::Error;
pub use filter::Filter;
pub use fold::Fold;
pub use profile::{Part, Row, RowKind, RowName};
pub use report::*;
pub use sessions::{RoleReport, SessionReport};
pub use statements::{Latency, StatementReport};
pub use time_spec::TimeSpec;

type IndexMap<K, V> = indexmap::IndexMap<K, V, rustc_hash::FxBuildHasher>;
type IndexSet<K> = indexmap::IndexSet<K, rustc_hash::FxBuildHasher>;
