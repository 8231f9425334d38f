//! What can be run, and with what.

pub mod built_in;
pub mod folders;
pub mod parameters;
pub mod templates;
