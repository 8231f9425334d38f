//! Writing the records of a file of latencies, and saying what was skipped or assumed.

use rustc_hash::FxHashMap;
use waitscope_model::{
    Dimension, Distribution, Entity, Histogram, Interval, Label, LabelId, Loss, LossKind, Nanos, Record,
    Source, Subject, Total, WaitKind,
};

use super::stamps::Wall;
use crate::{Cause, formats::Job};

const MOST_SERIES: usize = 200;
const MOST_SKIPS_NAMED: u64 = 6;

pub struct Output<'a, 'b> {
    job: &'a mut Job<'b>,
    /// The number of the line being read.
    pub line: u64,
    /// Tells its series from those of other files that time the same operations.
    pub family: &'static str,
    has_source: bool,
    has_histogram: bool,
    labels: FxHashMap<String, LabelId>,
    first_skip: Option<String>,
    skips: u64,
    said: Vec<String>,
}

/// Where a file's first latencies lie.
pub struct Opening {
    pub tool: &'static str,
    pub method: String,
    pub start: Nanos,
    pub has_times: bool,
    /// An instant, and what the wall clock showed then.
    pub wall: Option<(Nanos, Wall)>,
}

impl<'a, 'b> Output<'a, 'b> {
    pub fn new(job: &'a mut Job<'b>) -> Self {
        let (labels, said) = Default::default();
        Self {
            job,
            line: 0,
            family: "",
            has_source: false,
            has_histogram: false,
            labels,
            first_skip: None,
            skips: 0,
            said,
        }
    }

    pub fn name(&self) -> &str {
        self.job.name
    }

    pub fn tell_of_pause(&self) {
        self.job.watch.tell_of_pause();
    }

    /// Only the first counts.
    pub fn open(&mut self, Opening { tool, method, start, has_times, wall }: Opening) {
        if std::mem::replace(&mut self.has_source, true) {
            return;
        }
        (self.job.sink)(Record::from(Source {
            id: self.job.id,
            engine: tool.to_owned(),
            method,
            start,
            clock: wall.map(|(instant, wall)| wall.anchor(instant)),
            zone_is_unknown: wall.is_some_and(|(_, wall)| wall.zone.is_none()),
            date_is_unknown: wall.is_some_and(|(_, wall)| !wall.has_date),
            dimensions: has_times.then_some(Dimension::Time).into_iter().collect(),
            ..Source::default()
        }));
    }

    /// Says that nothing happened in `interval` but what histograms tell.
    pub fn cover(&mut self, interval: Interval) {
        (self.job.sink)(Record::Total(Total { interval, ..Total::default() }));
    }

    pub fn histogram(&mut self, interval: Interval, series: &str, distribution: Distribution) {
        let has_room = self.labels.len() < MOST_SERIES || self.labels.contains_key(series);
        let (name, next) =
            (if has_room { series } else { "(other series)" }, LabelId(self.labels.len() as u32));
        let id = *self.labels.entry(name.to_owned()).or_insert(next);
        if id == next {
            let label = Label {
                id,
                name: name.to_owned(),
                class: format!("{}{}", Label::SERIES, self.family),
                kind: WaitKind::Other,
            };
            (self.job.sink)(Entity::Label(label).into());
        }
        self.has_histogram = true;
        let subject = Subject { label: Some(id), ..Subject::default() };
        (self.job.sink)(Record::Histogram(Histogram::new(interval, subject, distribution)));
    }

    /// `what` is such as "record", and `why` ends the sentence "line 7 …".
    pub fn skip(&mut self, what: &str, line: u64, why: &str) {
        self.skips += 1;
        self.first_skip.get_or_insert_with(|| format!("Line {line} {why}"));
        if self.skips <= MOST_SKIPS_NAMED {
            self.warn(format!("Skipped a {what} of {}: line {line} {why}.", self.job.name));
        }
    }

    /// Each sentence is said once.
    pub fn warn(&mut self, note: String) {
        if self.said.len() < 100 && !self.said.contains(&note) {
            self.said.push(note.clone());
            let loss = Loss {
                interval: Interval::default(),
                kind: LossKind::Incomplete,
                count: 1,
                note: Some(note),
            };
            (self.job.sink)(Record::Loss(loss));
        }
    }

    pub fn finish(mut self) -> Result<(), Cause> {
        if self.skips > MOST_SKIPS_NAMED {
            self.said.clear();
            self.warn(format!("Skipped {} more in {}.", self.skips - MOST_SKIPS_NAMED, self.job.name));
        }
        if self.has_histogram { Ok(()) } else { Err(Cause::NoHistogram(self.first_skip)) }
    }
}
