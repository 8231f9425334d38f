//! `net model` for a terminal.
