//! The time model, waits and statistics of a session or the instance.

use std::io;

use serde_json::{Value, json};
use waitscope_analysis::{
    Seconds,
    snap::{Attribute, Counters, Delta, SessionCounters, Unit as Measure, WaitDelta},
};

use super::Page;
use super::columns::{DELTAS, TIMES, WAITS, plain};
use crate::columns::{Column, Unit};
use crate::text::screen::{FAINT, PLAIN};
use crate::units::{bytes, count, seconds, three_digits};

fn amount(value: f64, unit: Measure) -> String {
    match unit {
        Measure::Time => seconds(value),
        Measure::Bytes => bytes(value),
        Measure::Count if value.fract() != 0.0 && value < 999.5 => three_digits(value),
        Measure::Count => count(value.round()),
    }
}

pub fn session_title(SessionCounters { attributes, began, ended, .. }: &SessionCounters) -> String {
    let id = attributes.get(&Attribute::Session).map_or("", String::as_str);
    let word = |(attribute, value): (&Attribute, &String)| match attribute {
        Attribute::Session => None,
        Attribute::Pid if value == id => None,
        Attribute::Role => Some(value.clone()),
        _ => Some(format!("{} {value}", attribute.title().to_lowercase())),
    };
    let life = match (began, ended) {
        (true, true) => " (began and ended)",
        (true, false) => " (began)",
        (false, true) => " (ended)",
        (false, false) => "",
    };
    format!("Session {id}{life}: {}", attributes.iter().filter_map(word).collect::<Vec<_>>().join(", "))
}

fn delta_item(delta: &Delta) -> Value {
    json!({
        "name": delta.name,
        "mark": if delta.level.is_some() { Some("now") } else { delta.at_least.then_some("≥") },
        "delta": delta.delta.or(delta.level).map(|it| amount(it.as_f64(), delta.unit)),
        "rate": delta.per_second.map(|rate| amount(rate, delta.unit)),
    })
}

impl Page<'_> {
    pub(super) fn counters(&mut self, title: &str, counters: &Counters) -> io::Result<()> {
        self.screen.heading(title)?;
        let Counters { time_model, waits, background_waits, statistics, os, .. } = counters;
        let times = time_model.iter().filter_map(|it| {
            let kind = if it.name.to_lowercase().contains("cpu") { "cpu" } else { "other" };
            Some((
                it.delta?.seconds(),
                json!({ "name": it.name, "kind": kind, "mark": it.at_least.then_some("≥") }),
            ))
        });
        let wait = |it: &WaitDelta| {
            let mut item = json!(it);
            item["mark"] = json!(it.at_least.then_some("≥"));
            item["rate"] = json!(it.count as f64 / self.duration.as_f64());
            item["mean"] = json!((it.count > 0).then(|| it.seconds.as_f64() / it.count as f64));
            (it.seconds, item)
        };
        let sheets = [
            ("Time model", self.timed(times.collect())),
            ("Wait event", self.timed(waits.iter().map(wait).collect())),
            ("Background wait event", self.timed(background_waits.iter().take(self.top).map(wait).collect())),
        ];
        let mut is_empty = true;
        for (title, items) in sheets {
            self.sheet(&mut is_empty, title, &[&TIMES[..], &WAITS].concat(), &items)?;
        }
        self.rest(background_waits.len(), "more event")?;
        if let Some(rest) = counters.unaccounted_s.map(Seconds::as_f64).filter(|rest| *rest != 0.0) {
            let text = match rest > 0.0 {
                true => format!("Unaccounted: {} of DB time is neither CPU nor a wait.", seconds(rest)),
                false => format!(
                    "CPU and waits exceed DB time by {}: they overlap, or the time model lags.",
                    seconds(-rest)
                ),
            };
            self.screen.blank()?;
            self.screen.paragraph(2, PLAIN, &text)?;
        }
        for (title, deltas) in [("Statistic", statistics), ("Operating system", os)] {
            self.sheet(&mut is_empty, title, &DELTAS, &deltas.iter().map(delta_item).collect::<Vec<_>>())?;
        }
        if is_empty { self.screen.paragraph(2, FAINT, "No counter was seen to change.") } else { Ok(()) }
    }

    fn timed(&self, items: Vec<(Seconds, Value)>) -> Vec<Value> {
        let longest = items.iter().map(|it| it.0).fold(self.duration, Seconds::max);
        let item = |(time, mut item): (Seconds, Value)| {
            (item["seconds"], item["share"]) = (json!(time), json!(time.share_of(self.duration)));
            item["bar"] = json!(time.share_of(longest));
            item
        };
        items.into_iter().map(item).collect()
    }

    fn sheet(
        &mut self,
        is_first: &mut bool,
        title: &'static str,
        figures: &[Column],
        items: &[Value],
    ) -> io::Result<()> {
        if !items.is_empty() && !std::mem::take(is_first) {
            self.screen.blank()?;
        }
        self.table(&[&[plain("name", title, Unit::Text)], figures].concat(), items, |_| None)
    }
}
