//! Choosing a map's topics, and saying what it shows.

use std::cmp::Reverse;
use std::collections::BTreeSet;

use waitscope_model::{Dimension, Source, WaitCounts};

use super::builder::{Heat, TopicSums, is_report};
use super::cells::{Quality, lowest_row};
use super::{Choice, HeatMap, Timing, Topic, TopicKind, TopicName};
use crate::filter::no_match;
use crate::units::count;
use crate::{Error, SourceReport};

const MOST_NAMED: usize = 4;
const FOREIGN: &str =
    "waits, devices or calls by name, only another tool's series. Choose among those with --series";

fn listed<'a>(names: impl ExactSizeIterator<Item = &'a str>) -> String {
    let rest = names.len().saturating_sub(MOST_NAMED);
    let named = names.take(MOST_NAMED).collect::<Vec<_>>().join(", ");
    if rest > 0 { format!("{named} and {rest} more") } else { named }
}

impl Heat {
    /// The topic as it is shown: among several hosts, a device has its own in its name.
    fn shown(&self, topic: &Topic, sources: &[&Source]) -> Topic {
        let mut hosts =
            sources.iter().map(|it| &it.host).chain(self.topics.iter().map(|it| &it.topic.host)).flatten();
        let name = match &topic.host {
            Some(host) if hosts.any(|other| other != host) => format!("{host}:{}", topic.name),
            _ => topic.name.clone(),
        };
        Topic { name, ..topic.clone() }
    }

    /// Those that were taken, by kind, and then the most time first.
    fn ranked(&self) -> Vec<usize> {
        let mut taken: Vec<_> = (0..self.topics.len()).filter(|&at| self.topics[at].is_taken).collect();
        let rank = |sums: &TopicSums| {
            (sums.topic.is_rest, sums.topic.kind, Reverse(sums.whole.nanos), sums.topic.clone())
        };
        taken.sort_by_cached_key(|&at| rank(&self.topics[at]));
        taken
    }

    /// A map for each topic that has any operation, up to `most` of each kind.
    pub fn maps(&self, most: usize, sources: &[&Source]) -> Vec<HeatMap> {
        let mut ranked = self.ranked();
        ranked.retain(|&at| self.topics[at].whole.count > 0);
        let alike = ranked.chunk_by(|&a, &b| self.topics[a].topic.kind == self.topics[b].topic.kind);
        alike.flat_map(|topics| topics.iter().take(most)).map(|&at| self.map(&[at], sources)).collect()
    }

    /// The map that was asked for, as far as the records go.
    pub fn chosen(&self, sources: &[&Source]) -> HeatMap {
        let (ranked, topic) = (self.ranked(), |at: &usize| &self.topics[*at].topic);
        let kind_of = |at: &usize| topic(at).kind;
        let family =
            ranked.iter().filter(|at| kind_of(at) == TopicKind::Series).map(|at| &topic(at).class).min();
        let is_drawn = |at: &usize| match family {
            Some(family) => topic(at).class == *family,
            None => self.options.choice != Choice::Largest || ranked.first() == Some(at),
        };
        let (ranked, others): (Vec<_>, Vec<_>) = ranked.iter().copied().partition(is_drawn);
        let mut map = self.map(&ranked, sources);
        let names = |kind| {
            let names: Vec<_> = others
                .iter()
                .filter(|at| kind_of(at) == kind)
                .map(|at| self.shown(topic(at), sources).name)
                .collect();
            (!names.is_empty()).then(|| listed(names.iter().map(String::as_str)))
        };
        let offers: Vec<_> = [
            names(TopicKind::Series).map(|names| format!("--series has {names}")),
            names(TopicKind::Wait).map(|names| format!("--wait has {names}")),
            names(TopicKind::Device).map(|names| format!("--device has {names}")),
            names(TopicKind::Calls).map(|_| "--calls or --statement has the calls".to_owned()),
        ]
        .into_iter()
        .flatten()
        .collect();
        map.notes.extend((!offers.is_empty()).then(|| format!("For other maps: {}.", offers.join("; "))));
        map.notes.extend(
            self.check_choice()
                .err()
                .filter(|it| matches!(it, Error::NoMatch { .. }))
                .map(|it| format!("So far, {it}.")),
        );
        map
    }

    /// Fails if the choice names nothing, as it is then most likely a typing error.
    pub fn check_choice(&self) -> Result<(), Error> {
        let (choice, topics) = (&self.options.choice, || self.topics.iter().map(|it| &it.topic));
        let Some((flag, kind, values)) = choice.parts() else {
            return self.ranked().first().map(drop).ok_or(Error::NoLatencies(what_is_missing(None)));
        };
        let of_kind = || topics().filter(move |topic| topic.kind == kind);
        if of_kind().next().is_none() {
            let is_foreign = topics().any(|topic| topic.kind == TopicKind::Series);
            return Err(Error::NoLatencies(if is_foreign { FOREIGN } else { what_is_missing(Some(kind)) }));
        }
        let name = |topic: &Topic| {
            format!(
                "\"{}\"",
                if flag == "--class" { topic.class.clone() } else { self.shown(topic, &[]).name }
            )
        };
        match values.iter().find(|value| !of_kind().any(|topic| choice.names(value, TopicName::of(topic)))) {
            Some(value) => Err(no_match(flag, value, of_kind().map(name).collect::<BTreeSet<_>>())),
            None => Ok(()),
        }
    }

    fn map(&self, positions: &[usize], sources: &[&Source]) -> HeatMap {
        let mut quality = Quality::default();
        positions.iter().for_each(|&at| quality.merge(self.topics[at].quality));
        let (unit, coarsest) = quality.units.unwrap_or((1000, 1000));
        let all_cells =
            self.grid.values().chain(self.periods.values().map(|period| &period.cells)).flat_map(|it| &it.0);
        let rows =
            all_cells.filter(|it| positions.contains(&it.0.0.into())).map(|it| it.0.1.max(quality.floor));
        let (lowest, highest) = rows
            .fold(None, |ends: Option<(u8, u8)>, row| {
                Some(ends.map_or((row, row), |it| (it.0.min(row), it.1.max(row))))
            })
            .unwrap_or((20, 20));
        let topics: Vec<_> =
            positions.iter().map(|&at| self.shown(&self.topics[at].topic, sources)).collect();
        let kind = topics
            .first()
            .map(|it| it.kind)
            .or(self.options.choice.parts().map(|it| it.1))
            .unwrap_or(TopicKind::Series);
        let mut map = HeatMap {
            title: self.title(kind, &topics),
            noun: match kind {
                _ if quality.timing == Timing::Unknown => "means",
                TopicKind::Series => "operations",
                TopicKind::Wait => "waits",
                TopicKind::Device => "I/Os",
                TopicKind::Calls | TopicKind::SystemCall => "calls",
            },
            sources: sources.iter().copied().map(SourceReport::from).collect(),
            filters: Vec::new(),
            notes: Vec::new(),
            warnings: Vec::new(),
            timing: quality.timing,
            unit,
            lowest,
            row_count: usize::from(highest - lowest) + 1,
            open_ends: (lowest <= quality.floor.max(lowest_row(unit)), false),
            has_dates: !sources.iter().any(|source| source.date_is_unknown),
            columns: self.columns(positions, lowest..=highest),
            topics,
        };
        let any = |test: fn(&Source) -> bool| sources.iter().any(|source| test(source));
        let instances: BTreeSet<_> =
            sources.iter().filter_map(|it| Some((it.instance.as_ref()?, &it.host))).collect();
        let notes = [
            (kind == TopicKind::Wait && any(|it| it.wait_counts == WaitCounts::Blocked), "Only waits that blocked the process are counted, by their time asleep.".to_owned()),
            (kind == TopicKind::Device && any(|it| it.knows(Dimension::Session)), "Only the requests of the database's processes are counted, by their time in the device.".to_owned()),
            (any(is_report), "The counts are estimated from the reports' rounded percentages.".to_owned()),
            (quality.timing == Timing::Unknown, "Each value is fio's mean over an interval, which hides the slow I/Os and the time waited. Log without log_avg_msec to see those.".to_owned()),
            (quality.vague > 0, format!("{} {} are in buckets that reach over several rows, and are drawn in one of those.", count(quality.vague as f64), map.noun)),
            (unit != coarsest, "Histograms in different units are drawn together, taking 1,024 of one for 1 of the next.".to_owned()),
            (kind == TopicKind::Series && positions.len() > 1, format!("{} series are added together. --series chooses among them.", positions.len())),
            (!map.is_timed(), "Not every histogram says over what time it was taken, so values are for each histogram. For rates, give --interval, or have the tool print times.".to_owned()),
            (instances.len() > 1, format!("It is of {} instances, added together where their times meet.", instances.len())),
            (self.dropped_until.is_some(), "Earlier columns were dropped, and are in no total.".to_owned()),
        ];
        map.notes = notes.into_iter().filter_map(|(applies, note)| applies.then_some(note)).collect();
        map
    }

    fn title(&self, kind: TopicKind, topics: &[Topic]) -> String {
        let asked = self.options.choice.parts().map_or(&[][..], |it| it.2);
        let names = match topics {
            [] => listed(asked.iter().map(String::as_str)),
            _ => listed(topics.iter().map(|topic| &topic.name[..])),
        };
        match (kind, topics) {
            (TopicKind::Calls, _) => "Calls".to_owned(),
            (TopicKind::Device, []) if asked.is_empty() => "Block I/O".to_owned(),
            (TopicKind::Device, _) => format!("Block I/O on {names}"),
            (TopicKind::SystemCall, _) => format!("System call {names}"),
            (TopicKind::Wait, _) if matches!(self.options.choice, Choice::Classes(_)) => {
                format!("Waits of class {}", listed(asked.iter().map(String::as_str)))
            }
            (TopicKind::Wait, [topic]) => format!("{} ({})", topic.name, topic.class),
            _ => names,
        }
    }
}

fn what_is_missing(kind: Option<TopicKind>) -> &'static str {
    match kind {
        None => {
            "latency histogram. Give a capture, a SQL trace, AWR reports with their histograms (11g on), or a tracing tool's histograms"
        }
        Some(TopicKind::Wait) => {
            "histograms of waits. At the light level only waits that block have one: try --detail io, or leave --wait and --class out"
        }
        Some(TopicKind::Device) => {
            "block requests. Only a capture has them, if its sessions waited for a device. Leave --device and --disk out"
        }
        Some(TopicKind::Calls) => {
            "latencies of calls. Only a capture or a SQL trace has them, for calls that ended. Choose a --wait instead"
        }
        Some(TopicKind::SystemCall) => {
            "system calls. Record with --detail io while the server is busy, or leave --syscall out"
        }
        Some(TopicKind::Series) => {
            "series of a tracing tool. Choose with --wait, --device or --statement instead"
        }
    }
}
