//! Takes records one at a time, and ends in a report.

mod digest;
mod export;
mod finish;
mod focus;
mod heat;
mod report;
mod run;
mod stacks;

use std::sync::{Arc, OnceLock};

pub use digest::Digest;
use focus::Sights;
use waitscope_model::{
    Breakdown, Dimension, Fact, Interval, LossKind, Need, Record, Source, SpanKind, Total,
};

use crate::catalog::{Catalog, describe};
use crate::coverage::{Coverage, Shift, Stretch};
use crate::cpu::{self, CpuOptions};
use crate::diff::Slots;
use crate::heat::{Heat, HeatOptions};
use crate::sums::Sums;
use crate::timeline::Builder;
use crate::warnings::Losses;
use crate::window::{Epoch, Window};
use crate::{Error, Filter};

/// What a fold is made for.
#[derive(Clone, Copy, PartialEq, Eq)]
enum Purpose {
    Report,
    /// A few seconds of a longer input, in which a filter may well match nothing.
    Moment,
    /// A second's DB time by row, and its latencies.
    Digest,
    HeatMap,
    Stacks,
}

impl Purpose {
    fn ends_in_report(self) -> bool {
        matches!(self, Self::Report | Self::Moment)
    }
}

/// Its memory grows with the number of statements and sessions, not of records.
pub struct Fold {
    filter: Filter,
    purpose: Purpose,
    wants_timeline: bool,
    wants_heat: Option<HeatOptions>,
    wants_stacks: CpuOptions,
    wants_slots: bool,
    /// Counts files from one.
    input: usize,
    /// Where the records now arriving come from.
    stretch: Option<Stretch>,
    epoch: Option<Epoch>,
    window: Window,
    sights: Arc<OnceLock<Sights>>,
    catalog: Catalog,
    /// All that the input covers, whatever the filter.
    recorded: Coverage,
    lasting_losses: Losses,
    /// A total reached into the time filter's range, but had its middle outside.
    missed_window: bool,
    sums: Sums,
    /// For an export, the records that have just passed the time filter.
    taken: Option<Vec<Record>>,
    error: Option<Error>,
}

impl Fold {
    /// With `timeline`, the report also gets what the HTML page needs for its chart.
    pub fn new(filter: Filter, timeline: bool) -> Self {
        Self {
            filter,
            purpose: Purpose::Report,
            wants_timeline: timeline,
            wants_heat: timeline.then(HeatOptions::for_report),
            wants_stacks: CpuOptions::default(),
            wants_slots: false,
            input: 1,
            stretch: None,
            epoch: None,
            window: Window::OPEN,
            sights: Arc::default(),
            catalog: Catalog::default(),
            recorded: Coverage::default(),
            lasting_losses: Losses::default(),
            missed_window: false,
            sums: Sums::default(),
            taken: None,
            error: None,
        }
    }

    /// For the reader whose records this is given.
    pub fn focus(&self) -> impl Fn(&Source, Interval) -> Need + Sync + use<> {
        let sights = Arc::clone(&self.sights);
        move |source, interval| sights.get().map_or(Need::Detail, |sights| sights.need(source, interval))
    }

    /// Says that another file begins, so that a recording given twice can be refused.
    pub fn next_input(&mut self) {
        if self.stretch.take().is_some() {
            self.input += 1;
        }
    }

    /// Whether [`finish`](Self::finish) is already sure to fail, so that reading can stop.
    pub fn has_failed(&self) -> bool {
        self.error.is_some()
    }

    pub fn add(&mut self, record: Record) {
        match (record, self.stretch) {
            _ if self.has_failed() => {}
            (Record::Event(_), _) => {}
            (Record::Source(source), _) => self.error = self.begin(*source).err(),
            (Record::Loss(loss), stretch) => {
                if let Some((heat, stretch)) = self.sums.heat.as_mut().zip(stretch) {
                    heat.lose(&loss, self.catalog.sources[stretch.source].shift.range(loss.interval));
                }
                match stretch.filter(|_| Losses::is_passing(&loss)) {
                    Some(stretch) => self.add_timed(&Record::Loss(loss), stretch),
                    None => self.lasting_losses.add(loss),
                }
            }
            // Damage took the source, but the time is still time.
            (record, None) => {
                self.add(
                    Source { engine: "unknown".into(), method: "no header".into(), ..Source::default() }
                        .into(),
                );
                self.add(record);
            }
            (Record::Entity(entity), _) if !self.needs(&entity) => {}
            (Record::Entity(entity), Some(stretch)) => {
                self.catalog.add_entity(stretch.source, *entity, &self.filter)
            }
            (Record::Total(total), Some(stretch)) if self.needs_seconds_of(&total, stretch) => {
                total.by_second().for_each(|second| self.add_timed(&Record::Total(second), stretch));
            }
            (record, Some(stretch)) => self.add_timed(&record, stretch),
        }
    }

    /// As [`add`](Self::add), for a record that the caller keeps. It copies only what it keeps too.
    pub fn add_borrowed(&mut self, record: &Record) {
        match (record, self.stretch) {
            (Record::Entity(entity), _) if !self.needs(entity) => {}
            (Record::Event(_), _) => {}
            (Record::Histogram(_) | Record::Span(_) | Record::Detail(_), Some(stretch))
                if !self.has_failed() =>
            {
                self.add_timed(record, stretch)
            }
            _ => self.add(record.clone()),
        }
    }

    fn needs_seconds_of(&self, total: &Total, stretch: Stretch) -> bool {
        let range = || self.catalog.sources[stretch.source].shift.range(total.interval);
        total.is_long_sleep()
            && (self.wants_timeline
                || self.wants_slots
                || (1..range().duration()).contains(&self.window.range.overlap(range())))
    }

    fn begin(&mut self, source: Source) -> Result<(), Error> {
        if self.purpose == Purpose::Stacks {
            cpu::check_source(&source, self.sources().first().copied(), &self.wants_stacks)?;
        }
        self.filter.check_dimensions(&source)?;
        let start = Shift::of(&source).instant(source.start);
        if self.epoch.is_none() {
            let epoch = *self.epoch.insert(Epoch::new(start, &source));
            self.window = Window::new(&self.filter, epoch, &describe(&source))?;
            self.sights.get_or_init(|| Sights {
                first_source: source.id,
                first_start: source.start,
                window: self.window.settled_range(),
                has_timeline: self.wants_timeline
                    || self.wants_heat.is_some()
                    || self.wants_slots
                    || self.taken.is_some(),
                needs_seconds: self.taken.is_some()
                    || self.wants_heat.as_ref().is_some_and(|it| it.width.is_some() || it.scrolls),
                needs_names: !Filter { from: None, to: None, hosts: Vec::new(), ..self.filter.clone() }
                    .arguments()
                    .is_empty(),
            });
            self.restart_sums();
        } else if !self.catalog.sources.contains_key(&source.id) {
            let first = &self.catalog.sources[0].source;
            if first.clock.is_some() != source.clock.is_some() {
                let clockless = describe(if first.clock.is_none() { first } else { &source });
                self.wants_timeline = false;
                if self.purpose == Purpose::HeatMap {
                    return Err(Error::NoPlaceInTime(clockless));
                } else if self.filter.times().next().is_some() {
                    return Err(Error::NoClock(clockless));
                }
            }
        }
        if self.epoch.is_some_and(|epoch| start < epoch.start)
            && self.filter.times().any(|it| it.is_relative())
        {
            return Err(Error::InputsOutOfOrder);
        }
        self.wants_timeline &= source.knows(Dimension::Time);
        self.sums.timeline.take_if(|_| !self.wants_timeline);
        self.sums.heat.take_if(|_| !self.wants_timeline && self.purpose == Purpose::Report);
        self.stretch = Some(Stretch { input: self.input, source: self.catalog.add_source(source) });
        Ok(())
    }

    fn restart_sums(&mut self) {
        let heat = self.wants_heat.clone().zip(self.epoch).map(|(options, epoch)| Heat::new(options, epoch));
        self.sums = Sums::new(self.epoch.filter(|_| self.wants_timeline).map(Builder::new), heat);
        self.sums.slots = self.epoch.filter(|_| self.wants_slots).map(|epoch| Slots::new(epoch.start));
    }

    fn add_timed(&mut self, record: &Record, stretch: Stretch) {
        let Some(interval) = record.interval() else { return };
        let range = self.catalog.sources[stretch.source].shift.range(interval);
        if let Record::Loss(loss) = record {
            if self.window.range.overlap(range) > 0 {
                self.sums.passing_losses.add(loss.clone());
                if loss.kind == LossKind::Suspension {
                    self.sums.coverage.leave_out(stretch, range);
                }
            }
            return;
        }
        // It holds for the whole input, whatever the filter.
        if let Record::Detail(detail) = record
            && let Fact::Variants(count) = detail.fact
        {
            return self.catalog.add_variants(stretch.source, detail.subject, count);
        }
        if let Record::Span(span) = record
            && span.kind == SpanKind::Wait
            && self.purpose.ends_in_report()
        {
            self.sums.slow_calls.add_wait(&mut self.catalog, stretch.source, range, span);
        }
        let is_total = matches!(record, Record::Total(total) if total.key.breakdown == Breakdown::Main);
        self.recorded.add(stretch, range, is_total);
        if self.window.moves_for(range.middle()) {
            self.restart_sums();
        }
        self.sums.blurred |=
            matches!(record, Record::Counter(_) | Record::Histogram(_)) && self.window.cuts(range);
        if !self.window.holds(range) {
            self.missed_window |= is_total && self.window.range.overlap(range) > 0;
            return;
        }
        self.sums.coverage.add(stretch, range, is_total);
        if let Some(timeline) = self.sums.timeline.as_mut().filter(|_| is_total) {
            timeline.cover(range, !self.catalog.sources[stretch.source].source.knows(Dimension::Statement));
        }

        self.taken.iter_mut().for_each(|taken| taken.push(record.clone()));
        self.add_heat(record, stretch, range);
        match self.purpose {
            Purpose::Report | Purpose::Moment => self.add_to_report(record, stretch, range),
            Purpose::Digest | Purpose::HeatMap => self.add_to_digest(record, stretch),
            Purpose::Stacks => self.add_to_stacks(record, stretch, range),
        }
    }
}
