//! Processes and facts of the host, read from procfs and sysfs under a given root.

mod cgroup;
pub mod clock;
mod files;
mod machine;
mod mappings;
mod memory;
mod platform;
mod priority;
mod process;
mod storage;
mod text;

pub use cgroup::*;
pub use files::*;
pub use machine::*;
pub use mappings::*;
pub use memory::*;
pub use priority::Priority;
pub use process::*;
pub use storage::*;
pub use text::*;
