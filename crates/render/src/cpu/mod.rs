//! A profile of stacks as text, as folded stacks, and as a page with a flame graph.

mod columns;
mod folded;
mod html;
mod text;
mod words;

pub use folded::folded;
pub(crate) use folded::lines;
pub(crate) use html::frames;
pub use html::html;
pub use text::{TextOptions, text};
