//! Checks of a database host. They change nothing.
