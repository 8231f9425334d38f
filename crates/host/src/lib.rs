//! Processes and facts of the host, read from procfs and sysfs under a given root.

mod machine;
mod process;

pub use machine::*;
pub use process::*;
