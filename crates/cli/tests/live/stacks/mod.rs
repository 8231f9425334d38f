//! Sampled stacks: their layers and owners, and their names and frames.

mod layers;
mod names;
mod sleeps;

pub use layers::*;
pub use names::*;
pub use sleeps::*;
