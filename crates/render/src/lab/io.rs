//! Reads, DB time and CPU by number of sessions.
