//! Sums paired and unpaired waits, and gives the verdict.

use std::{cmp::Reverse, sync::Arc};

use super::{MICROSECOND, Plan, Time, pairing::parameters_agree, report::*, waits::Wait};
use crate::{IndexMap, Seconds};

/// Of each kind.
const MOST_LISTED: u64 = 5;
const TOLERANCE_PERCENT: Time = 5;
/// A probe is hit a trap later than Oracle reads its clock. In a virtual machine, a trap takes about 10 µs on
/// cold caches and a tenth of that on warm ones, and a wait often has one of each.
const PROBE_TIME: Time = 20 * MICROSECOND;
/// One interrupt can take this long.
const LEAST_TOLERANCE: Time = 100 * MICROSECOND;

fn tolerance(traced: Time, waits: u64) -> Time {
    LEAST_TOLERANCE.max(traced * TOLERANCE_PERCENT / 100 + Time::from(waits) * PROBE_TIME)
}

#[derive(Default)]
pub struct Tally {
    start: Time,
    offset: Time,
    events: IndexMap<Arc<str>, EventComparison>,
    counts: Counts,
    differences: Vec<Difference>,
}

impl Tally {
    /// `start` is the recording's, and `offset` leads from its clock to the trace's.
    pub fn new(start: Time, offset: Time) -> Self {
        Self { start, offset, ..Self::default() }
    }

    pub fn pass_over(&mut self, traced: u64, captured: u64) {
        self.counts.traced_outside += traced;
        self.counts.captured_outside += captured;
    }

    fn event(&mut self, wait: &Wait) -> &mut EventComparison {
        let new = || EventComparison { name: wait.name.to_string(), agrees: true, ..Default::default() };
        self.events.entry(wait.name.clone()).or_insert_with(new)
    }

    pub fn add(&mut self, traced: Option<Wait>, captured: Option<Wait>) {
        traced.iter().for_each(|wait| self.event(wait).trace.add(wait.during.length()));
        captured.iter().for_each(|wait| self.event(wait).capture.add(wait.during.length()));
        let kind = match (&traced, &captured) {
            (Some(traced), Some(captured)) => self.compare(traced, captured),
            (Some(_), None) => Some(DifferenceKind::Missing),
            (None, _) => Some(DifferenceKind::Extra),
        };
        let Some(kind) = kind else { return };
        // Lengths are judged by their sum, since a process that loses the CPU makes a probe late.
        if kind != DifferenceKind::Length {
            traced.iter().chain(&captured).for_each(|wait| self.event(wait).agrees = false);
        }
        let count = self.counts.of(kind);
        *count += 1;
        if *count <= MOST_LISTED {
            let [trace, capture] = [traced, captured].map(|wait| wait.map(|wait| self.single(wait)));
            self.differences.push(Difference { kind, trace, capture });
        }
    }

    fn compare(&mut self, traced: &Wait, captured: &Wait) -> Option<DifferenceKind> {
        self.counts.paired += 1;
        self.counts.with_parameters +=
            u64::from(traced.parameters.values.and(captured.parameters.values).is_some());
        self.counts.with_object +=
            u64::from(traced.parameters.object.and(captured.parameters.object).is_some());
        if traced.name != captured.name {
            return Some(DifferenceKind::Name);
        }
        let deviation = (captured.during.length() - traced.during.length()).abs();
        self.event(traced).deviation_s.0 += deviation;
        match parameters_agree(traced.parameters, captured.parameters) {
            true => (deviation > tolerance(traced.during.length(), 1)).then_some(DifferenceKind::Length),
            false => Some(DifferenceKind::Parameters),
        }
    }

    fn single(&self, Wait { during, name, parameters, .. }: Wait) -> SingleWait {
        SingleWait {
            name: name.to_string(),
            seconds: Seconds(during.length()),
            offset_s: Seconds(during.start - self.start),
            tim: ((during.end + self.offset) / MICROSECOND) as i64,
            parameters: parameters.values,
            object: parameters.object.map(|it| if it == u32::MAX { -1 } else { it.into() }),
        }
    }

    /// `None` if no wait was compared.
    pub fn finish(self, plan: Plan) -> Option<Verification> {
        let mut events = Vec::from_iter(self.events.into_values());
        for event in &mut events {
            event.difference_s = Seconds(event.capture.seconds.0 - event.trace.seconds.0);
            event.tolerance_s = Seconds(tolerance(event.trace.seconds.0, event.trace.count));
            event.agrees &= event.deviation_s <= event.tolerance_s;
        }
        events.sort_by_key(|it| Reverse(it.trace.seconds.max(it.capture.seconds)));
        (!events.is_empty()).then(|| Verification {
            schema: 1,
            agrees: events.iter().all(|it| it.agrees),
            trace_session: plan.traced.to_string(),
            capture_session: plan.captured.to_string(),
            matched_by: plan.matched_by,
            clock: plan.offset.clock,
            clock_offset_s: Seconds(plan.offset.nanos),
            from_offset_s: Seconds(plan.overlap.start - self.start),
            to_offset_s: Seconds(plan.overlap.end - self.start),
            waits: self.counts,
            events,
            differences: self.differences,
            warnings: plan.warnings,
        })
    }
}
