//! Calls of functions as a tree, and summed for each function.

mod call;
mod selection;
mod sums;
mod tree;

pub use call::{Call, Dump, Line, Moment, Value};
pub use selection::Selection;
pub use sums::FunctionSums;
pub use tree::Tree;
