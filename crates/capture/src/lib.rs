//! The eBPF probes and their loader. They know no database: an engine gives them a plan.

mod baseline;
mod error;
mod kernel;
mod rings;
mod tasks;

pub use baseline::Baseline;
pub use error::Error;
pub use kernel::check_host;
pub use tasks::*;
