//! What waitscope knows of each database: how to find its processes, where the probes should look,
//! and what the bytes that they bring back mean.

mod clock;
mod discovery;
mod instance;
pub mod oracle;
pub mod postgres;

pub use clock::clock_site;
pub use discovery::*;
pub use instance::*;

const ENGINES: &[&dyn Engine] = &[&postgres::Postgres];
