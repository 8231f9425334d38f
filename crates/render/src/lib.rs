//! Writes a [`Report`](waitscope_analysis::Report) as text, JSON or one self-contained HTML page.

mod columns;
mod escape;
mod header;
mod html;
mod text;

use std::io::{self, Write};

use waitscope_analysis::{Report, units};

pub use escape::printable;
pub use html::html;
pub use text::{TextOptions, text};

/// The whole report, with nothing in it that a terminal would act on.
pub fn json(report: &Report, out: &mut dyn Write) -> io::Result<()> {
    escape::write_json(out, escape::is_unprintable, |out| serde_json::to_writer_pretty(out, report))?;
    writeln!(out)
}
