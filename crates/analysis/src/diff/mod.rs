//! What changed between two measurements.
