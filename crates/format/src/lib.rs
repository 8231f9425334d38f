//! The capture file (`.wsc`): versioned, append-only and checksummed.
//!
//! `docs/capture-format.md` describes the bytes.

mod catalog;
mod error;
mod gaps;
mod history;
mod layout;
mod payload;
mod reader;
mod rollup;
mod scanner;
mod writer;

pub use catalog::EntityRef;
pub use error::Error;
pub use history::History;
pub use layout::{MAX_PAYLOAD, VERSION, is_capture};
pub use reader::{Reader, Resolution};
pub use writer::Writer;
