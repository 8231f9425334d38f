//! `net probe` for a terminal.
