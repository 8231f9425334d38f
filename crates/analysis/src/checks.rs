//! What `doctor` found.
