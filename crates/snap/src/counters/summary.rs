//! An interval's sums, as the lists that are shown.

use std::{cmp::Reverse, collections::BTreeMap};

use waitscope_analysis::{
    Bucket, RowKind, Seconds,
    snap::{Amount, Counters, Delta, Listed, Unit, WaitDelta, WaitHistogram},
};
use waitscope_model::{Bounds, Distribution, Interval, Nanos};

use super::{BACKGROUND_WAITED, BACKGROUND_WAITS, Growth, Sums, WAITED, WAITS, ledger::Item};
use crate::{Part, Request, engine::Server, presence::Key};

pub struct Summary<'a> {
    pub sums: &'a Sums,
    pub server: &'a Server,
    pub request: &'a Request,
    pub duration: Nanos,
}

impl Growth {
    fn amount(self) -> Amount {
        Amount(self.value, self.unit)
    }
}

/// Names a bucket's figure: its ends in microseconds. The last has no upper one.
pub fn bounds(from: u64, to: Option<u64>) -> String {
    format!("{from}-{}", to.map(|to| to.to_string()).unwrap_or_default())
}

fn buckets(item: &Item) -> Vec<(Interval, u64)> {
    let nanos = |text: &str| text.parse().map_or(Nanos::MAX, |it: u64| it.saturating_mul(1000));
    let bucket = |(name, growth): (&String, &Growth)| {
        let (from, to) = name.split_once('-').filter(|_| growth.value > 0)?;
        Some((Interval::new(nanos(from), nanos(to)), growth.value))
    };
    let mut buckets: Vec<_> = item.figures.iter().filter_map(bucket).collect();
    buckets.sort();
    buckets
}

/// Its bounds are the same for every reading of a view, so that they merge exactly.
pub fn distribution(item: &Item) -> Option<Distribution> {
    let buckets = buckets(item);
    let (lowest, _) = buckets.first()?;
    let is_in_milliseconds =
        [lowest.start, lowest.end].iter().all(|it| it % 1_000_000 == 0 || *it == Nanos::MAX);
    let (unit, powers) = if is_in_milliseconds { (1_000_000, 22) } else { (1000, 32) };
    let bounds = Bounds::Listed(
        [0].into_iter().chain((0..=powers).map(|it| unit << it)).chain([Nanos::MAX]).collect(),
    );
    let buckets = buckets.into_iter().map(|(range, count)| (bounds.bucket_of(range.start), count)).collect();
    Some(Distribution { bounds, buckets, ..Distribution::default() })
}

impl Summary<'_> {
    pub fn items(&self, session: Option<Key>, part: Part) -> impl Iterator<Item = (&String, &Item)> {
        let own = self.sums.items.range((session, part, String::new())..);
        own.take_while(move |(place, _)| (place.0, place.1) == (session, part))
            .map(|(place, item)| (&place.2, item))
    }

    fn deltas(&self, session: Option<Key>, part: Part) -> Vec<Delta> {
        let delta = |(name, growth): (&String, &Growth)| {
            let delta = (!growth.is_level).then_some(growth.amount());
            Delta {
                name: name.clone(),
                unit: growth.unit,
                delta,
                per_second: delta.map(|it| it.as_f64() * 1e9 / self.duration.max(1) as f64),
                level: growth.is_level.then_some(growth.amount()),
                at_least: growth.at_least,
            }
        };
        let figures = self.items(session, part).flat_map(|(_, item)| &item.figures);
        figures.filter(|(_, growth)| growth.value > 0 || growth.is_level).map(delta).collect()
    }

    fn waits(&self, session: Option<Key>, [count, time]: [&str; 2]) -> Vec<WaitDelta> {
        let wait = |(name, item): (&String, &Item)| {
            let [count, time] = [count, time].map(|name| item.figures.get(name));
            let wait = (self.server.wait)(name, &item.class);
            WaitDelta {
                name: wait.name,
                class: wait.class,
                kind: wait.kind.into(),
                seconds: time.map_or(Seconds(0), |it| it.amount().seconds()),
                count: count.map_or(0, |it| it.value),
                at_least: count.into_iter().chain(time).any(|it| it.at_least),
            }
        };
        let all = self.items(session, Part::Waits).map(wait);
        let mut waits: Vec<_> = all.filter(|it| it.count > 0 || it.seconds.0 > 0).collect();
        waits.sort_by_key(|it| Reverse(it.seconds));
        waits
    }

    /// With all names, whatever the request.
    pub fn whole_counters(&self, session: Option<Key>) -> Counters {
        let (mut time_model, statistics): (Vec<_>, _) =
            self.deltas(session, Part::Statistics).into_iter().partition(|it| it.unit == Unit::Time);
        time_model.sort_by_key(|it| Reverse(it.delta.map(|it| it.0)));
        let time = |name| Some(time_model.iter().find(|it| it.name == name)?.delta?.seconds());
        let (db_time_s, cpu_s) = (time(self.server.db_time), self.server.cpu_time.and_then(time));
        let waits = self.waits(session, [WAITS, WAITED]);
        let in_calls: Seconds = waits.iter().filter(|it| it.class != "Idle").map(|it| it.seconds).sum();
        let has_waits = self.request.parts.contains(&Part::Waits) && !waits.is_empty();
        let divided = db_time_s.zip(cpu_s).filter(|_| has_waits);
        Counters {
            db_time_s,
            cpu_s,
            unaccounted_s: divided.map(|(all, cpu)| Seconds(all.0 - cpu.0 - in_calls.0)),
            background_waits: self.waits(session, [BACKGROUND_WAITS, BACKGROUND_WAITED]),
            os: self.deltas(session, Part::Os),
            time_model,
            waits,
            statistics,
        }
    }

    pub fn counters(&self, session: Option<Key>) -> Counters {
        let mut counters = self.whole_counters(session);
        for list in [&mut counters.time_model, &mut counters.statistics, &mut counters.os] {
            list.retain(|it| self.request.shows(&it.name));
        }
        for list in [&mut counters.waits, &mut counters.background_waits] {
            list.retain(|it| self.request.shows(&it.name));
        }
        counters
    }

    /// Items with one id and name are added together. The largest come first, by the sum of the deltas in `order`.
    pub fn listed<'a>(
        named: impl Iterator<Item = (Option<String>, String, &'a Item)>,
        order: &[&str],
    ) -> Vec<Listed> {
        let mut all = BTreeMap::<(Option<String>, Option<String>), Listed>::new();
        for (id, name, item) in named {
            let place = (id.clone(), id.is_none().then(|| name.clone()));
            let listed =
                all.entry(place).or_insert(Listed { id, name, deltas: BTreeMap::new(), at_least: false });
            for (figure, growth) in &item.figures {
                let sum = listed.deltas.entry(figure.clone()).or_insert(Amount(0, growth.unit));
                sum.0 = sum.0.saturating_add(growth.value);
                listed.at_least |= growth.at_least;
            }
        }
        let mut list: Vec<_> = all.into_values().filter(|it| it.deltas.values().any(|it| it.0 > 0)).collect();
        let size = |listed: &Listed| {
            order.iter().filter_map(|it| listed.deltas.get(*it)).map(|it| u128::from(it.0)).sum()
        };
        list.sort_by_key(|listed| Reverse::<u128>(size(listed)));
        list
    }

    /// Those with the most time come first.
    pub fn histograms(&self) -> Vec<WaitHistogram> {
        let bucket = |(range, count): (Interval, u64)| Bucket {
            from_s: Seconds(range.start.into()),
            to_s: (range.end != Nanos::MAX).then_some(Seconds(range.end.into())),
            count,
        };
        let histogram = |(name, item): (&String, &Item)| {
            let histogram: Vec<_> = buckets(item).into_iter().map(bucket).collect();
            let count = histogram.iter().fold(0u64, |sum, it| sum.saturating_add(it.count));
            let kind = RowKind::from((self.server.wait)(name, &item.class).kind);
            WaitHistogram { name: name.clone(), kind, count, histogram }
        };
        let all = self.items(None, Part::Histograms).map(histogram);
        let mut list: Vec<_> = all.filter(|it| it.count > 0 && self.request.shows(&it.name)).collect();
        let time = |bucket: &Bucket| bucket.to_s.unwrap_or(bucket.from_s).as_f64() * bucket.count as f64;
        list.sort_by_cached_key(|it| Reverse((it.histogram.iter().map(time).sum::<f64>() * 1e6) as u64));
        list
    }
}
