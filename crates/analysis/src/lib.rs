//! Folds a stream of records into a [`Report`]. Nothing here does I/O.
//!
//! [`Fold`] looks up each record's entities, applies the [`Filter`], and adds what passes to integer
//! sums, which become the report at the end.

mod blocking;
mod catalog;
pub mod census;
pub mod checks;
mod clients;
mod coverage;
pub mod cpu;
mod details;
pub mod diff;
pub mod disks;
mod error;
pub mod estimate;
pub mod events;
pub mod export;
mod filter;
mod findings;
mod fold;
pub mod functions;
pub mod heat;
mod hosts;
pub mod lab;
pub mod metrics;
mod nesting;
pub mod net;
mod periods;
mod profile;
mod report;
mod sessions;
mod slow_calls;
pub mod snap;
mod statements;
mod sums;
mod time_spec;
pub mod timeline;
pub mod units;
pub mod verify;
mod warnings;
mod window;

pub use blocking::{Blocked, BlockingTree, Process, StatementText};
pub use catalog::is_oracle;
pub use clients::{ClientReport, Exchanges, SplitMethod};
pub use details::{
    Bucket, Calls, ErrorReport, IoReport, PlanReport, Segment, Statistic, StepReport, SystemCallReport,
    WaitReport,
};
pub use error::Error;
pub use filter::{Filter, HostGate, SessionSpec};
pub use findings::{Finding, Hurt};
pub use fold::{Digest, Fold};
pub use hosts::HostReport;
pub use nesting::Nested;
pub use periods::Period;
pub use profile::{Part, Row, RowKind, RowName, party_name, pid_in_party_name};
pub use report::*;
pub use sessions::{RoleReport, SessionReport};
pub use slow_calls::{SlowCall, Stretch};
pub use statements::{Latency, StatementReport, statement_id};
pub use time_spec::TimeSpec;

type IndexMap<K, V> = indexmap::IndexMap<K, V, rustc_hash::FxBuildHasher>;
type IndexSet<K> = indexmap::IndexSet<K, rustc_hash::FxBuildHasher>;
