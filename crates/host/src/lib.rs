//! Processes and facts of the host, read from procfs and sysfs under a given root.

mod cgroup;
mod machine;
mod memory;
mod process;
mod storage;

pub use cgroup::*;
pub use machine::*;
pub use memory::*;
pub use process::*;
pub use storage::*;
