//! Writes a [`Report`](waitscope_analysis::Report) as text, JSON or one self-contained HTML page, and a
//! trace in the layout of tkprof, single events and block requests as they come, heat maps, and the screen
//! of `top`.

mod blocks;
pub mod checks;
mod client_sheets;
mod columns;
pub mod cpu;
pub mod diff;
mod escape;
mod events;
pub mod export;
mod header;
pub mod heat;
mod html;
mod io_sheets;
pub mod lab;
mod metrics;
pub mod net;
mod sheets;
mod text;
mod tkprof;
pub mod top;

use std::io::{self, Write};

use serde::Serialize;
use waitscope_analysis::units;

pub use blocks::BlockWriter;
pub use escape::{json_line, printable};
pub use events::EventText;
pub use html::html;
pub use metrics::metrics;
pub use text::functions::{CallText, function_sums};
pub use text::{DiskText, SnapText, TextOptions, text, verification};
pub use tkprof::{SortKey, TkprofOptions, tkprof};

/// The whole report, with nothing in it that a terminal would act on.
pub fn json(report: &impl Serialize, out: &mut dyn Write) -> io::Result<()> {
    escape::write_json(out, escape::is_unprintable, |out| serde_json::to_writer_pretty(out, report))?;
    writeln!(out)
}
