//! What `net model` reports.
