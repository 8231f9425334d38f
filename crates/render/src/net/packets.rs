//! `net packets` for a terminal.
