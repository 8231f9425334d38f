//! Prints intervals as they end, and then the report.

use anyhow::Result;
use serde_json::json;
use waitscope_analysis::net::packets::{PacketReport, Period};
use waitscope_render::{
    TextOptions, json_line,
    net::packets::{IntervalText, text},
};

use crate::{
    output::{Output, Stream},
    view::{self, StreamFormat as Format},
};

pub struct Printer {
    format: Format,
    options: TextOptions,
    lines: IntervalText,
    pub stream: Stream,
    /// For one document.
    intervals: Vec<Period>,
    outcome: Result<()>,
}

impl Printer {
    pub fn new(format: Format, top: usize, output: Output) -> Self {
        let color = view::has_color(&output);
        let (options, lines) = (TextOptions { color, top }, IntervalText::new(color));
        Self { format, options, lines, stream: Stream::new(output), intervals: Vec::new(), outcome: Ok(()) }
    }

    fn send_line(&mut self, kind: &str, mut line: serde_json::Value) -> Result<()> {
        line["type"] = json!(kind);
        let mut text = String::new();
        json_line(&line, &mut text);
        self.stream.send(text.as_bytes())
    }

    /// Says whether more are wanted.
    pub fn interval(&mut self, period: Period) -> bool {
        let mut line = Vec::new();
        match self.format {
            _ if self.outcome.is_err() => {}
            Format::Json => self.intervals.push(period),
            Format::Jsonl => self.outcome = self.send_line("interval", json!(period)),
            Format::Text => {
                let written = self.lines.write(&period, &mut line).map_err(Into::into);
                self.outcome = written.and_then(|()| self.stream.send(&line));
            }
        }
        self.outcome.is_ok() && !self.stream.is_closed
    }

    pub fn finish(mut self, report: &PacketReport) -> Result<()> {
        #[derive(serde::Serialize)]
        struct Document<'a> {
            #[serde(flatten)]
            report: &'a PacketReport,
            intervals: &'a [Period],
        }

        std::mem::replace(&mut self.outcome, Ok(()))?;
        let mut bytes = Vec::new();
        match self.format {
            Format::Jsonl => return self.send_line("summary", json!(report)),
            Format::Json => {
                waitscope_render::json(&Document { report, intervals: &self.intervals }, &mut bytes)?
            }
            Format::Text => {
                bytes.extend(self.lines.has_written().then_some(b'\n'));
                text(report, &self.options, &mut bytes)?;
            }
        }
        self.stream.send(&bytes)
    }
}
