//! `top` without a screen: a block for each interval.

use std::time::Duration;

use anyhow::Result;
use waitscope_render::{
    json_line,
    top::{self, Past},
};

use super::{
    Format,
    kept::{Kept, MOST_BYTES},
};
use crate::{
    exit::{Outcome, say},
    feed::{Feed, Kind, News},
    live::{self, Interrupt},
    output::{Output, Stream},
    view,
};

/// No record of a capture comes later than this after its second.
const LATEST: i64 = 15;

pub struct Printer {
    format: Format,
    stream: Stream,
    length: i64,
    most_rows: usize,
    printed_until: Option<i64>,
}

impl Printer {
    pub fn new(format: Format, output: Output, length: i64, most_rows: usize) -> Self {
        Self { format, stream: Stream::new(output), length, most_rows, printed_until: None }
    }

    /// Prints the intervals that end by `until`, and if `is_last`, the rest too.
    fn print(&mut self, kept: &mut Kept, until: i64, is_last: bool) -> Result<()> {
        while let Some(second) =
            kept.nearest(self.printed_until.unwrap_or(kept.extent().start), true).filter(|&it| it < until)
        {
            // Intervals count from the source's start, so that a replay has the same.
            let start = second - second.rem_euclid(self.length);
            if start + self.length > until && !is_last || self.stream.is_closed {
                break;
            }
            let report = top::report(kept, start..(start + self.length).min(until), &kept.filter)
                .map_err(view::refusal)?;
            let (mut text, mut json) = (Vec::new(), String::new());
            match self.format {
                Format::Text => top::block(&report, self.most_rows, &mut text)?,
                Format::Json => {
                    json +=
                        if self.printed_until.is_none() { "{\"schema\":1,\"intervals\":[\n" } else { "," };
                    json_line(&report, &mut json);
                }
                Format::Jsonl => json_line(&report, &mut json),
            }
            self.stream.send(if text.is_empty() { json.as_bytes() } else { &text })?;
            self.printed_until = Some(start + self.length);
        }
        if let Some(until) = self.printed_until.filter(|&until| until > kept.extent().start) {
            kept.history.forget_before(until);
            kept.history.forget_unused_entities();
        }
        Ok(())
    }

    pub fn run(
        mut self,
        mut feed: Feed,
        kept: &mut Kept,
        duration: Option<Duration>,
        interrupt: &Interrupt,
    ) -> Result<Outcome> {
        loop {
            let Some(news) = feed.next(interrupt.came() || self.stream.is_closed && kept.kind != Kind::Files)
            else {
                continue;
            };
            if let News::Attached(target) = &news {
                say(format_args!("waitscope: attached to {target}. Watching {}.", live::how_long(duration)));
            }
            kept.take(news)?;
            let until = kept.extent().end;
            if let Some(outcome) = kept.ending {
                self.print(kept, until, true)?;
                if self.format == Format::Json {
                    self.stream.send(if self.printed_until.is_some() {
                        b"]}\n"
                    } else {
                        b"{\"schema\":1,\"intervals\":[]}\n"
                    })?;
                }
                return Ok(outcome);
            } else if kept.is_in_order() && kept.kind != Kind::Files {
                self.print(kept, until, false)?;
            } else if kept.is_in_order() && kept.history.bytes() > MOST_BYTES / 2 {
                self.print(kept, until - LATEST, false)?;
            }
            kept.keep_in_bounds();
        }
    }
}
