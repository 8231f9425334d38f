//! Writes a [`Report`](waitscope_analysis::Report) as text, JSON or one self-contained HTML page, and a
//! trace in the layout of tkprof.

mod columns;
mod escape;
mod header;
mod html;
mod sheets;
mod text;
mod tkprof;

use std::io::{self, Write};

use waitscope_analysis::{Report, units};

pub use escape::printable;
pub use html::html;
pub use text::{TextOptions, text};
pub use tkprof::{SortKey, TkprofOptions, tkprof};

/// The whole report, with nothing in it that a terminal would act on.
pub fn json(report: &Report, out: &mut dyn Write) -> io::Result<()> {
    escape::write_json(out, escape::is_unprintable, |out| serde_json::to_writer_pretty(out, report))?;
    writeln!(out)
}
