//! A comparison as text, or as a page with a differential flame graph.

mod html;
mod sheets;
mod text;
mod words;

pub use html::html;
pub use text::text;
