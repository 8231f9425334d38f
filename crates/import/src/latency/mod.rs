//! Latencies as other tools print them: PyLatencyMap's records, the histograms of SystemTap, DTrace, bcc and
//! bpftrace, and fio's logs.

mod counts;
mod intervals;
mod line;
mod logs;
mod output;
mod records;
mod snapshot;
mod stamps;
mod tables;

use intervals::Intervals;
use line::Line;
use logs::Log;
use output::Output;
use records::Records;
use tables::Tables;
use waitscope_model::Nanos;

use crate::{
    Cause,
    formats::{Input, Job},
    text,
};

/// What the user knows, and the input does not say.
#[derive(Clone, Copy, Debug, Default)]
pub struct LatencyOptions {
    pub unit: Option<Nanos>,
    pub counts: Option<Counts>,
    /// Between histograms that have no time stamps.
    pub interval: Option<Nanos>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Counts {
    /// Each histogram holds everything since the tool began.
    Cumulative,
    PerInterval,
}

/// Without what a paste, a mail or a terminal added.
fn tidy(line: &[u8]) -> String {
    let line = text::without_codes(line);
    let mut rest = line.trim();
    while let Some(unquoted) = rest
        .strip_prefix("> ")
        .or_else(|| rest.strip_prefix('>').filter(|it| it.starts_with('>') || it.is_empty()))
    {
        rest = unquoted.trim_start();
    }
    rest.trim_start_matches("^C").trim_start().to_owned()
}

fn lines_of(head: &[u8]) -> Vec<String> {
    head.split(|&byte| byte == b'\n' || byte == b'\r').map(tidy).filter(|line| !line.is_empty()).collect()
}

fn has_histogram(lines: &[String]) -> bool {
    let starts = |pair: &[String]| matches!(Line::of(&pair[0]), Line::Header(_)) && pair[1].contains('|');
    lines.iter().any(|line| Line::of(line) == Line::Begin)
        || lines.windows(2).any(starts)
        || lines.iter().any(|line| line.starts_with('[') && matches!(Line::of(line), Line::Row(..)))
}

pub fn recognises(head: &[u8]) -> bool {
    let lines = lines_of(head);
    has_histogram(&lines) || logs::Layout::of(&lines).is_some()
}

pub fn read(Input { whole, head, pipe }: Input, job: &mut Job) -> Result<(), Cause> {
    let (options, lines) = (job.watch.latency.unwrap_or_default(), lines_of(head));
    let mut output = Output::new(job);
    let mut reader: Box<dyn Reader> = match logs::Layout::of(&lines).filter(|_| !has_histogram(&lines)) {
        Some(layout) => Box::new(Log::new(layout, options, &mut output)?),
        None if lines.iter().any(|line| Line::of(line) == Line::Begin) => {
            Box::new(Records::new(Intervals::new(options), options))
        }
        None => Box::new(Tables::new(Intervals::new(options), options)),
    };
    let mut state = (&mut reader, &mut output);
    let take = |(reader, output): &mut (&mut Box<dyn Reader>, &mut Output), line: &[u8], is_ended| {
        output.line += 1;
        reader.take(&tidy(line), is_ended, output);
        Ok(())
    };
    text::follow_lines(whole, pipe, &mut state, take, |(reader, output)| {
        reader.pause(output);
        output.tell_of_pause();
    })?;
    reader.finish(&mut output);
    output.finish()
}

trait Reader {
    fn take(&mut self, line: &str, is_ended: bool, output: &mut Output);
    /// Gives what is whole so far.
    fn pause(&mut self, output: &mut Output);
    fn finish(&mut self, output: &mut Output);
}
