//! The eBPF probes and their loader. They know no database: an engine gives them a plan.

mod baseline;
mod clocks;
mod disks;
mod error;
mod events;
mod features;
pub mod functions;
pub mod guard;
mod kernel;
mod listing;
mod loader;
mod marks;
mod perf_buffers;
mod plain;
mod rings;
mod stacks;
mod tasks;
mod traps;
mod witness;

pub use baseline::Baseline;
pub use disks::{DiskProbes, Flight, RequestFilter, RequestSums};
pub use error::Error;
pub use events::*;
pub use features::{Feature, try_cycle_counter, try_feature};
pub use kernel::{Stopwatch, check_host};
pub use loader::has_fallen_back;
pub use stacks::{StackBytes, StackCopy, StackNews};
pub use tasks::*;
pub use witness::witness;
