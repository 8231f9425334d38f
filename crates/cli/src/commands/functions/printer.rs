//! Writing calls out as they come, or as one document at the end.

use std::path::PathBuf;

use anyhow::Result;
use serde::Serialize;
use waitscope_analysis::functions::{Call, FunctionSums, Line, Tree};
use waitscope_model::CallEnding;
use waitscope_render::{CallText, function_sums};

use crate::{
    output::{Output, Stream},
    view::{self, PlainFormat},
};

const CHUNK: usize = 64 << 10;

/// What is known only at the end.
#[derive(Default, Serialize)]
pub struct Closing {
    pub duration_s: Option<f64>,
    pub stopped_by: Option<&'static str>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub cost: Option<Cost>,
    pub warnings: Vec<String>,
}

#[derive(Serialize)]
pub struct Cost {
    pub cpu_s: f64,
    pub percent: f64,
    pub lost_events: u64,
}

#[derive(Serialize)]
struct Document {
    schema: u32,
    #[serde(flatten)]
    closing: Closing,
    functions: Vec<FunctionSums>,
    #[serde(skip_serializing_if = "Option::is_none")]
    calls: Option<Vec<Call>>,
}

pub struct Printer {
    pub tree: Tree,
    pub stream: Stream,
    format: PlainFormat,
    has_tree: bool,
    color: bool,
    text: CallText,
    unsent: Vec<u8>,
    has_lines: bool,
    /// For one document.
    held: Vec<Call>,
}

impl Printer {
    pub fn new(
        output: Output,
        format: PlainFormat,
        has_tree: bool,
        is_live: bool,
        dump_folder: Option<PathBuf>,
    ) -> Self {
        let color = view::has_color(&output);
        Self {
            tree: Tree::new(dump_folder),
            stream: Stream::new(output),
            format,
            has_tree,
            color,
            text: CallText::new(color, is_live),
            unsent: Vec::new(),
            has_lines: false,
            held: Vec::new(),
        }
    }

    /// Takes the lines that the tree has ready.
    pub fn print(&mut self, is_urgent: bool) -> Result<()> {
        for line in self.tree.take_lines().filter(|_| self.has_tree) {
            for dump in line.new_dumps().filter(|dump| dump.file.is_some()) {
                Output::new(dump.file.as_deref())?.write(|out| out.write_all(&dump.memory.bytes))?;
            }
            self.has_lines = true;
            match (self.format, line) {
                (PlainFormat::Text, line) => self.text.write(&line, &mut self.unsent)?,
                (PlainFormat::Json, Line::Whole(call) | Line::Close(call)) => self.held.push(call),
                (PlainFormat::Json, _) => {}
            }
        }
        if self.unsent.len() >= if is_urgent { 1 } else { CHUNK } {
            self.stream.send(&std::mem::take(&mut self.unsent))?;
        }
        Ok(())
    }

    pub fn finish(mut self, closing: Closing) -> Result<()> {
        self.tree.end_all(CallEnding::StillRunning);
        self.print(true)?;
        let (functions, mut bytes) = (self.tree.sums(), Vec::new());
        if self.format == PlainFormat::Text {
            bytes.extend(self.has_lines.then_some(b'\n'));
            function_sums(&functions, self.color, &mut bytes)?;
        } else {
            self.held.sort_unstable_by_key(|call| call.id);
            let document =
                Document { schema: 1, closing, functions, calls: self.has_tree.then_some(self.held) };
            waitscope_render::json(&document, &mut bytes)?;
        }
        self.stream.send(&bytes)
    }
}
