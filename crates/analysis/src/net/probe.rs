//! What `net probe` reports.
