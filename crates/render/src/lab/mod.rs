//! The results of the `lab` commands.

pub mod encryption;
pub mod io;
pub mod kernel;
