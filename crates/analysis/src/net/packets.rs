//! What `net packets` reports.
