//! The results of experiments, and what they show.

pub mod encryption;
mod file;
pub mod io;
pub mod kernel;

pub use file::*;
