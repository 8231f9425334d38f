//! Where `snap`'s results and its capture go.

use std::io::{self, IsTerminal, Write};

use anyhow::Result;
use serde_json::json;
use waitscope_analysis::snap::Snap;
use waitscope_render::{SnapText, json_line};
use waitscope_snap::Snapper;

use super::arguments::Showing;
use crate::{
    exit::{Outcome, Usage, say, shell_word},
    output::{Output, Stream},
    view::{self, StreamFormat},
};

pub struct Printer {
    format: StreamFormat,
    text: SnapText,
    stream: Stream,
    capture: Option<Output>,
    /// For the one JSON document.
    intervals: Vec<Snap>,
    is_complete: bool,
}

impl Printer {
    pub fn new(Showing { top, format, output, .. }: Showing) -> Result<Self> {
        let capture = output.map(|path| Output::new(Some(&path))).transpose()?;
        let is_displaced = capture == Some(Output::Standard);
        if is_displaced && io::stdout().is_terminal() {
            return Err(Usage(
                "a capture is not text. Name a file after -o, or pipe it to a command".to_owned(),
            )
            .into());
        }
        let (text, stream) =
            (SnapText::new(view::has_color(&Output::Standard), top), Stream::new(Output::Standard));
        Ok(Self { format, text, stream, capture, intervals: Vec::new(), is_complete: true })
    }

    pub fn attach(&self, snapper: &mut Snapper) -> Result<()> {
        self.capture.iter().try_for_each(|output| Ok(snapper.capture_to(output.open()?)?))
    }

    /// Removes the capture that [`attach`](Self::attach) made.
    pub fn discard(&self) {
        self.capture.iter().for_each(Output::remove);
    }

    /// Whether a command's own words may come between ours.
    pub fn shares_its_output(&self) -> bool {
        self.format == StreamFormat::Text && self.capture != Some(Output::Standard)
    }

    pub fn is_closed(&self) -> bool {
        self.stream.is_closed && self.capture.is_none()
    }

    fn send(&mut self, bytes: &[u8]) -> Result<()> {
        match self.capture {
            Some(Output::Standard) => _ = io::stderr().write_all(bytes),
            _ => self.stream.send(bytes)?,
        }
        Ok(())
    }

    fn send_json(&mut self, value: &impl serde::Serialize) -> Result<()> {
        let mut line = String::new();
        json_line(value, &mut line);
        self.send(line.as_bytes())
    }

    pub fn print(&mut self, snap: Snap) -> Result<()> {
        self.is_complete = snap.complete;
        match self.format {
            StreamFormat::Text => {
                let mut bytes = Vec::new();
                self.text.write(&snap, &mut bytes)?;
                self.send(&bytes)?;
            }
            StreamFormat::Jsonl => self.send_json(&snap)?,
            StreamFormat::Json => self.intervals.push(snap),
        }
        Ok(())
    }

    /// With a command, `exit_code` holds its own, unless a signal ended it.
    pub fn finish(mut self, snapper: Snapper, exit_code: Option<Option<i32>>) -> Result<Outcome> {
        if self.format == StreamFormat::Json {
            self.send_json(&json!({ "schema": 1, "exit_code": exit_code, "intervals": self.intervals }))?;
        }
        snapper.finish()?;
        if let Some(Output::File(path)) = &self.capture {
            say(format_args!(
                "Read the capture with: waitscope report {}",
                shell_word(&path.to_string_lossy())
            ));
        }
        match exit_code {
            _ if !self.is_complete => say("waitscope: the connection was lost, and could not be made again"),
            None | Some(Some(0)) => return Ok(Outcome::Done),
            Some(Some(code)) => say(format_args!("waitscope: the command failed, with exit code {code}")),
            Some(None) => say("waitscope: the command was ended by a signal"),
        }
        Ok(Outcome::Failed)
    }
}
