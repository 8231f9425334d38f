//! The figures of an instance, joined over the periods of several reports.

use serde::Serialize;
use waitscope_model::Tally;

use crate::{IndexMap, Seconds};

#[derive(Clone, Debug, PartialEq, Serialize)]
pub struct Statistic {
    pub section: String,
    pub name: String,
    pub value: f64,
    /// `count`, `s` or `/s`.
    pub unit: &'static str,
}

struct Sum {
    tally: Tally,
    periods: u32,
    values: f64,
    /// Of each value times its period's seconds.
    weighted: f64,
}

#[derive(Default)]
pub(crate) struct Statistics(IndexMap<(String, String), Sum>);

impl Statistics {
    pub fn add(&mut self, key: (String, String), value: f64, tally: Tally, period: Seconds) {
        let sum = self.0.entry(key).or_insert(Sum { tally, periods: 0, values: 0.0, weighted: 0.0 });
        (sum.periods, sum.values, sum.weighted) =
            (sum.periods + 1, sum.values + value, sum.weighted + value * period.as_f64());
    }

    /// `duration` counts once the time that several instances share. Means cannot be joined.
    pub fn list(&self, duration: Seconds, sources: usize) -> Vec<Statistic> {
        let statistic = |((section, name), sum): (&(String, String), &Sum)| {
            let (value, unit) = match sum.tally {
                Tally::Count => (sum.values, "count"),
                Tally::Seconds => (sum.values, "s"),
                Tally::MeanSeconds if sum.periods == 1 => (sum.values, "s"),
                Tally::PerSecond if sources == 1 => (sum.values, "/s"),
                Tally::PerSecond if duration.0 > 0 => (sum.weighted / duration.as_f64(), "/s"),
                _ => return None,
            };
            Some(Statistic { section: section.clone(), name: name.clone(), value, unit })
        };
        self.0.iter().filter_map(statistic).collect()
    }
}
