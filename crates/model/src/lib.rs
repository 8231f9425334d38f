//! The records that every source streams and every view folds.
//!
//! A stream starts with a [`Source`], which owns every record up to the next `Source`. An
//! [`Entity`] comes before the first record that names it. Either may be repeated; the later one
//! then replaces the earlier.
//!
//! Captures store these types as they are declared here. Add a field only at the end of a struct
//! and with `#[serde(default)]`, and never rename a variant.

pub mod block;
mod blocking;
mod calls;
mod cause;
mod detail;
mod entity;
mod event;
mod histogram;
mod loss;
pub mod probe;
mod record;
mod source;
mod stack;
mod time;
mod time_sum;
pub mod tkprof;
mod traffic;

pub use blocking::*;
pub use calls::*;
pub use cause::*;
pub use detail::*;
pub use entity::*;
pub use event::*;
pub use histogram::*;
pub use loss::*;
pub use record::*;
pub use source::*;
pub use stack::*;
pub use time::*;
pub use time_sum::*;
pub use traffic::*;
