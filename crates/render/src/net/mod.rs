//! The results of the `net` commands, for a terminal.

pub mod model;
pub mod packets;
pub mod probe;
