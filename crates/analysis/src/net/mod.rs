//! What the `net` commands report.

pub mod model;
pub mod packets;
pub mod probe;
