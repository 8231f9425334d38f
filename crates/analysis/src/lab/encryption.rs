//! What encryption cost.
