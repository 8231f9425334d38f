//! What `doctor` found, for a terminal.
