//! Decoded blocks as they come, and then their count, as text or as one JSON document.

mod json;
mod summary;
mod text;

use std::io::{self, Write};

use waitscope_analysis::census::Summary;
use waitscope_model::block::Block;

use crate::{escape::is_unprintable, json_line, text::screen::Screen};

pub struct BlockWriter {
    is_json: bool,
    color: bool,
    shown: u64,
}

impl BlockWriter {
    pub fn new(is_json: bool, color: bool) -> Self {
        Self { is_json, color, shown: 0 }
    }

    /// Writes nothing of a block that is only counted.
    pub fn block(&mut self, block: &Block, out: &mut dyn Write) -> io::Result<()> {
        let Some(sections) = &block.sections else { return Ok(()) };
        self.shown += 1;
        if self.is_json {
            let mut line = if self.shown == 1 { json::OPENING } else { "," }.to_owned();
            json_line(&json::block(block, sections), &mut line);
            return out.write_all(line.as_bytes());
        }
        let mut screen = Screen::new(out, self.color);
        if self.shown > 1 {
            screen.blank()?;
        }
        text::block(&mut screen, block, sections)
    }

    pub fn finish(self, summary: &Summary, warnings: &[String], out: &mut dyn Write) -> io::Result<()> {
        if self.is_json {
            let mut end = format!("{}],\"warnings\":", if self.shown == 0 { json::OPENING } else { "" });
            json_line(&warnings, &mut end);
            end.push_str(",\"summary\":");
            json_line(summary, &mut end);
            return writeln!(out, "{end}}}");
        }
        let mut screen = Screen::new(out, self.color);
        match self.shown {
            shown if shown < summary.counts.blocks => {
                if shown > 0 {
                    screen.blank()?;
                }
                summary::whole(&mut screen, summary)
            }
            1 => Ok(()),
            _ => summary::brief(&mut screen, summary),
        }
    }
}

/// A column has no type in its block, so it counts as text only if all of it is.
fn as_text(bytes: &[u8]) -> Option<&str> {
    str::from_utf8(bytes).ok().filter(|text| !text.is_empty() && !text.chars().any(is_unprintable))
}

fn hex(bytes: &[u8], between: &str) -> String {
    bytes.iter().map(|byte| format!("{byte:02x}")).collect::<Vec<_>>().join(between)
}
