//! The output of `perf script`: a line for each sample, and under it its frames from the innermost.

mod line;

use std::collections::BTreeSet;

use line::{Header, Place};
use waitscope_model::{Dimension, Frame, SECOND, Sample, Sampling, Source, Weight};

use super::frames::{Name, engine_of_functions};
use super::output::{MOST_FRAMES, Output, Task};
use super::{choose_event, each_line, is_clock, lines_of, names_event, no_such_event};
use crate::Cause;
use crate::formats::{Input, Job};

const MOST_EVENTS: usize = 30;
/// With --show-mmap-events and the like, perf prints its own bookkeeping as if it were samples.
const BOOKKEEPING: &str = "PERF_RECORD_";

pub fn recognises(head: &[u8]) -> bool {
    let lines: Vec<_> = lines_of(head).into_iter().filter(|line| !line.starts_with('#')).collect();
    let has_object = |text: &str| Place::of(text).is_some_and(|place| place.object.is_some());
    let is_frame =
        |line: &str| line.starts_with(' ') && Header::of(line).is_none() && Place::of(line).is_some();
    let is_sample = |at: usize| {
        let next = lines.get(at + 1).map_or("", |line| line);
        Header::of(&lines[at]).is_some_and(|header| {
            let has_frame =
                has_object(header.rest) || header.at.is_some() && Place::of(header.rest).is_some();
            has_frame || has_object(next) || is_frame(next)
        })
    };
    // perf pads an address to sixteen digits after a tab.
    let is_padded = |line: &str| {
        is_frame(line)
            && line.len() > 25
            && line.as_bytes()[23].is_ascii_hexdigit()
            && line.as_bytes()[24] == b' '
    };
    let fitting =
        (0..lines.len()).filter(|&at| is_sample(at) || is_padded(&lines[at]) || has_object(&lines[at]));
    fitting.count() * 3 > lines.len()
        && ((0..lines.len()).any(is_sample) || lines.iter().any(|line| is_padded(line)))
}

/// A sample whose frames are still coming.
#[derive(Default)]
struct Open {
    task: Task,
    at: Option<u64>,
    period: Option<u64>,
    event: String,
    /// From its first line, for want of a call chain.
    sampled: Option<Name>,
    /// Innermost first, each with its address if it is inlined.
    frames: Vec<(Name, Option<u64>)>,
}

struct Reader<'a, 'b> {
    output: Output<'a, 'b>,
    /// Samples begin with a time or an event. Otherwise only the layout tells them apart.
    has_headers: bool,
    asked: Option<&'b str>,
    event: Option<String>,
    other_events: BTreeSet<String>,
    engine: Option<&'static str>,
    /// What the remarks say, until the first sample completes it.
    source: Option<Source>,
    hertz: Option<u32>,
    open: Option<Open>,
    lost: u64,
    number: u64,
}

pub fn read(input: Input, job: &mut Job) -> Result<(), Cause> {
    let (asked, lines) = (job.watch.stacks.and_then(|it| it.event), lines_of(input.head));
    let lines = || lines.iter().filter(|line| !line.starts_with('#') && !line.contains(BOOKKEEPING));
    let headers: Vec<_> = lines().filter_map(|line| Header::of(line)).collect();
    let places = lines().filter_map(|line| Place::of(Header::of(line).map_or(line, |header| header.rest)));
    let names: Vec<_> = places.map(|place| place.name()).collect();
    let events: Vec<_> = headers.iter().map(|header| header.event).collect();

    let mut output = Output::new(job);
    let commands = headers.iter().filter_map(|header| header.task.command.as_deref());
    let mut programs = commands.chain(names.iter().filter_map(|name| name.module.as_deref()));
    let engine = programs.find_map(|program| output.namer.engine_of(program));
    if engine.is_none() {
        let bare = names.iter().filter(|name| name.module.is_none());
        output.namer.usual_engine = engine_of_functions(bare.map(|name| &name.function[..]));
    }
    let mut reader = Reader {
        has_headers: !headers.is_empty(),
        asked,
        event: choose_event(&events, asked).map(|at| events[at].to_owned()),
        other_events: BTreeSet::new(),
        engine: engine.or(output.namer.usual_engine),
        source: Some(Source { method: "perf script".into(), ..Source::default() }),
        hertz: None,
        open: None,
        lost: 0,
        number: 0,
        output,
    };
    each_line(input, |line, is_ended| {
        reader.take(line, is_ended);
        Ok(())
    })?;
    reader.finish()
}

impl Reader<'_, '_> {
    fn take(&mut self, line: &str, is_ended: bool) {
        self.number += 1;
        let is_indented = line.starts_with(' ');
        if let Some(remark) = line.strip_prefix('#') {
            self.note(remark.trim());
        } else if line.trim().is_empty() {
            if !self.has_headers {
                self.close();
            }
        } else if let Some((_, record)) = line.split_once(BOOKKEEPING) {
            self.close();
            let count =
                record.strip_prefix("LOST").and_then(|rest| rest.split_whitespace().last()?.parse().ok());
            self.lost = self.lost.saturating_add(count.unwrap_or(0));
        } else if let Some(Header { task, at, period, event, rest }) = Header::of(line) {
            self.close();
            let sampled = Place::of(rest).map(|place| place.name());
            self.open = Some(Open { task, at, period, event: event.to_owned(), sampled, frames: Vec::new() });
        } else if !self.has_headers && !is_indented {
            self.close();
            self.open = Some(Open {
                task: line::task(&line.split_whitespace().collect::<Vec<_>>()),
                ..Open::default()
            });
        } else if !line::is_source_line(line) {
            // The end of the input may have cut a name short.
            self.add_frame(
                Place::of(line).filter(|place| place.object.is_some() || is_ended && is_indented),
                is_indented,
            );
        }
    }

    fn add_frame(&mut self, place: Option<Place>, is_indented: bool) {
        if !self.has_headers {
            self.open.get_or_insert_default();
        }
        match (&mut self.open, place) {
            (Some(open), Some(place)) if place.is_end_mark() || open.frames.len() >= MOST_FRAMES => {}
            (Some(open), Some(place)) => {
                let name = place.name();
                // perf names no module for what was inlined into the function at this address.
                let inlined = open.frames.iter_mut().rev().take_while(|it| it.1 == Some(place.address));
                inlined.for_each(|it| it.0.module.clone_from(&name.module));
                open.frames.push((name, place.is_inlined().then_some(place.address)));
            }
            (Some(open), None)
                if is_indented && open.sampled.is_none() && open.frames.len() < MOST_FRAMES =>
            {
                open.frames.push((Name::new(Frame::UNKNOWN, None), None));
                self.output.skip_line(self.number);
            }
            // It may be a damaged first line, whose frames must not join the sample before.
            _ => {
                self.close();
                self.output.skip_line(self.number);
            }
        }
    }

    fn note(&mut self, remark: &str) {
        let (Some(source), Some((key, value))) = (&mut self.source, remark.split_once(':')) else { return };
        let (value, after) =
            (value.trim(), |mark| value.split_once(mark)?.1.split([',', ' ']).find(|it| !it.is_empty()));
        match key.trim() {
            "hostname" => source.host = Some(value.to_owned()),
            "os release" => source.kernel = Some(value.to_owned()),
            "nrcpus online" => source.cpus = value.parse().ok(),
            "event" if value.contains(", freq = 1") => {
                self.hertz = after("sample_freq } =").and_then(|it| it.parse().ok())
            }
            _ => {}
        }
    }

    fn close(&mut self) {
        let Some(open) = self.open.take() else { return };
        if self.event.is_none() && self.asked.is_none_or(|asked| names_event(asked, &open.event)) {
            self.event = Some(open.event.clone());
        }
        if self.event.as_ref() != Some(&open.event) {
            if self.other_events.len() < MOST_EVENTS {
                self.other_events.insert(open.event);
            }
            return;
        }
        if let Some(source) = self.source.take() {
            self.begin(source, &open);
        }
        let mut names: Vec<_> = open.frames.into_iter().rev().map(|(name, _)| name).collect();
        names.extend(open.sampled.filter(|_| names.is_empty()));
        let sample = Sample {
            at: open.at.unwrap_or(0),
            weight: open.period.unwrap_or(1),
            count: Some(1),
            ..Sample::default()
        };
        self.output.sample(&open.task, &names, sample);
    }

    fn begin(&mut self, source: Source, first: &Open) {
        let (unit, hertz) = match first.period {
            Some(period @ 1..) if is_clock(&first.event) => {
                (Weight::Nanos, u32::try_from((SECOND + period / 2) / period).ok().filter(|&hertz| hertz > 0))
            }
            Some(_) => (Weight::Events, self.hertz),
            None => (Weight::Relative, self.hertz),
        };
        let event = Some(first.event.clone()).filter(|event| !event.is_empty());
        let known = [first.at.map(|_| Dimension::Time), first.task.thread.map(|_| Dimension::Session)];
        let source = Source {
            start: first.at.unwrap_or(0),
            dimensions: known.into_iter().flatten().collect(),
            sampling: Some(Sampling { event, hertz, unit, has_sleeps: false }),
            ..source
        };
        self.output.begin(self.engine, source);
    }

    fn finish(mut self) -> Result<(), Cause> {
        self.close();
        let others = self.other_events.iter().map(String::as_str);
        match (&self.source, self.asked) {
            (Some(_), Some(asked)) => return Err(no_such_event(asked, others)),
            (Some(_), None) => return Err(Cause::NoStacks(None)),
            (None, Some(_)) => {}
            (None, None) => {
                let others =
                    others.map(|event| if event.is_empty() { "samples of no named event" } else { event });
                self.output.warn_of_other_events(self.event.as_deref().unwrap_or_default(), others);
            }
        }
        self.output.warn_of_lost_samples(self.lost);
        self.output.finish();
        Ok(())
    }
}
