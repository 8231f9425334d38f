//! How samples were taken, and which can be added together.

use serde::Serialize;
use waitscope_model::{Sampling, Source, Weight};

use super::CpuOptions;
use super::selection::knows_work;
use crate::Error;
use crate::catalog::describe;

#[derive(Clone, Debug, PartialEq, Serialize)]
pub struct SamplingReport {
    /// As perf names it. Each of these three is `None` where it is unknown, or the inputs differ.
    pub event: Option<String>,
    pub clock: Option<Clock>,
    pub hertz: Option<u32>,
    /// Of weights: `nanoseconds`, `events` or `relative`.
    pub unit: &'static str,
    pub has_sleeps: bool,
    /// Each wait event's sleeps were scaled to its exact blocked time.
    pub sleeps_are_scaled: bool,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize)]
#[serde(rename_all = "lowercase")]
pub enum Clock {
    Pmu,
    Software,
}

impl Clock {
    /// `None` for an event such as a tracepoint.
    fn of(event: &str) -> Option<Self> {
        const COUNTERS: [&str; 8] =
            ["cycles", "instructions", "cache-", "branch", "LLC-", "L1-", "TLB-", "cpu/"];
        if ["cpu-clock", "task-clock"].iter().any(|name| event.starts_with(name)) {
            Some(Self::Software)
        } else {
            COUNTERS.iter().any(|name| event.contains(name)).then_some(Self::Pmu)
        }
    }
}

impl SamplingReport {
    pub(super) fn of(all: &[&Sampling], sleeps_are_scaled: bool) -> Self {
        fn shared<T: PartialEq>(all: &[&Sampling], field: impl Fn(&Sampling) -> Option<T>) -> Option<T> {
            let first = field(all.first()?);
            all.iter().all(|it| field(it) == first).then_some(first)?
        }
        Self {
            event: shared(all, |it| it.event.clone()),
            clock: shared(all, |it| Clock::of(it.event.as_ref()?)),
            hertz: shared(all, |it| it.hertz),
            unit: match shared(all, |it| Some(it.unit)) {
                Some(Weight::Nanos) => "nanoseconds",
                Some(Weight::Events) => "events",
                _ => "relative",
            },
            has_sleeps: all.iter().all(|it| it.has_sleeps),
            sleeps_are_scaled,
        }
    }
}

fn measure(sampling: &Sampling) -> String {
    match (sampling.unit, &sampling.event) {
        (Weight::Nanos, _) => "time".to_owned(),
        (Weight::Events, Some(event)) => event.clone(),
        (Weight::Events, None) => "counts of an unnamed event".to_owned(),
        (Weight::Relative, _) => "only shares".to_owned(),
    }
}

/// Whether `source` has what is asked for, in a measure that can be added to that of the `first`.
pub(crate) fn check_source(
    source: &Source,
    first: Option<&Source>,
    options: &CpuOptions,
) -> Result<(), Error> {
    let sampling = source.sampling.as_ref().ok_or_else(|| Error::NoStacks(describe(source)))?;
    if options.off_cpu && !sampling.has_sleeps {
        return Err(Error::NoSleeps(describe(source)));
    }
    let asked =
        [("--wait", "wait event", options.waits.len()), ("--work", "kind of work", options.work.len())];
    if let Some((flag, dimension, _)) = asked.into_iter().find(|it| it.2 > 0 && !knows_work(source)) {
        return Err(Error::MissingDimension { flag, dimension, input: describe(source) });
    }
    match first.filter(|first| first.id != source.id).and_then(|first| first.sampling.as_ref()) {
        Some(earlier) if sampling.unit == Weight::Relative || measure(earlier) != measure(sampling) => {
            Err(Error::MixedSamples { first: measure(earlier), second: measure(sampling) })
        }
        _ => Ok(()),
    }
}
