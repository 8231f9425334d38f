//! The slices of one finding, and the phrases that several rules make from them.

use std::cmp::Reverse;
use std::hash::Hash;

use waitscope_model::Step;

use super::{Facts, Hurt, slice::Slice};
use crate::units::{plural, seconds, share, shortened};
use crate::{IndexMap, Seconds};

const MOST_HURT: usize = 5;

#[derive(Default)]
pub(super) struct Group<'a>(pub Vec<&'a Slice<'a>>);

pub(super) fn time(time: Seconds) -> String {
    seconds(time.as_f64())
}

/// A statement's text, short enough for a sentence.
pub(super) fn quoted(sql: &str) -> String {
    format!("\"{}\"", shortened(&sql.split_whitespace().collect::<Vec<_>>().join(" "), 90))
}

impl<'a> Group<'a> {
    pub fn time(&self) -> Seconds {
        self.time_where(|_| true)
    }

    pub fn db_time(&self) -> Seconds {
        self.time_where(|slice| !slice.is_replay && !slice.is_between_calls())
    }

    pub fn time_where(&self, wanted: impl Fn(&Slice) -> bool) -> Seconds {
        self.0.iter().filter(|slice| wanted(slice)).map(|slice| Seconds(slice.nanos)).sum()
    }

    /// Its time by `key`, largest first.
    pub fn by<K: Hash + Eq>(&self, key: impl Fn(&'a Slice<'a>) -> Option<K>) -> Vec<(K, Seconds)> {
        let mut sums = IndexMap::<K, Seconds>::default();
        for (key, nanos) in self.0.iter().filter_map(|slice| Some((key(slice)?, slice.nanos))) {
            sums.entry(key).or_default().0 += nanos;
        }
        let mut ranked: Vec<_> = sums.into_iter().collect();
        ranked.sort_by_key(|&(_, time)| Reverse(time));
        ranked
    }

    pub fn largest<K: Hash + Eq>(&self, key: impl Fn(&'a Slice<'a>) -> Option<K>) -> Option<K> {
        self.by(key).into_iter().next().map(|(key, _)| key)
    }

    /// Such as `2.90 s (93.0% of DB time)`.
    pub fn amount(&self, facts: &Facts) -> String {
        let of_all = self.db_time().share_of(facts.report.db_time_s).unwrap_or(0.0);
        format!("{} ({} of DB time)", time(self.db_time()), share(of_all))
    }

    /// Such as `Files: orders 2.00 s, items 1.00 s.`, of those that are not negligible.
    pub fn listing(&self, title: &str, name: impl Fn(&'a Slice<'a>) -> Option<String>) -> Option<String> {
        let notable = self.by(name).into_iter().take(4).filter(|(_, it)| it.0 * 50 >= self.time().0);
        let items: Vec<_> = notable.map(|(name, it)| format!("{name} {}", time(it))).collect();
        (!items.is_empty()).then(|| format!("{title}: {}.", items.join(", ")))
    }

    pub fn steps(
        &self,
        title: &str,
        facts: &Facts,
        step: fn(&Slice<'a>) -> Option<&'a Step>,
    ) -> Option<String> {
        self.listing(title, |slice| step(slice).map(|step| facts.name(step)))
    }

    pub fn rows(&self) -> Option<String> {
        self.listing("In the profile", |slice| Some(slice.row.name.clone()))
    }

    /// How much of it shows as lock waits, which are then only a symptom.
    pub fn symptoms(&self) -> Option<String> {
        let locked = self.time_where(|slice| slice.is_lock_wait());
        (locked.0 * 50 > self.time().0)
            .then(|| format!("Of this, {} are waits for locks whose holders were held up so.", time(locked)))
    }

    /// Such as `1,200 waits of 4.00 ms`, of those that waited for no other process.
    pub fn waits(&self, facts: &Facts) -> Option<String> {
        // The time of outliers has gone to another finding, and their number has not.
        let has_outliers = |slice: &Slice| facts.tails.iter().any(|tail| tail.is_of(slice.row));
        let own = || self.0.iter().filter(|slice| slice.head().is_none() && !has_outliers(slice));
        let (nanos, count) =
            (own().map(|it| it.nanos).sum::<i128>(), own().map(|it| it.waits).fold(0, u64::saturating_add));
        Some(format!(
            "{} of {}",
            plural(count as usize, "wait"),
            time(Seconds(nanos.checked_div(count.into())?))
        ))
    }

    pub fn hurt(&self, facts: &Facts) -> Vec<Hurt> {
        let hurt = |(at, seconds): (usize, Seconds)| {
            let statement = &facts.report.statements[at];
            Hurt { id: statement.id.clone(), text: shortened(&statement.text, 200), seconds }
        };
        self.by(|slice| slice.statement)
            .into_iter()
            .filter(|(_, time)| time.0 > 0)
            .take(MOST_HURT)
            .map(hurt)
            .collect()
    }

    /// Such as `, most of it in "SELECT 1"`, if that is so.
    pub fn mostly_in(&self, facts: &Facts) -> String {
        match self.by(|slice| slice.statement).first() {
            Some(&(at, own)) if own.0 * 2 > self.time().0 => format!(", mostly in {}", facts.statement(at)),
            _ => String::new(),
        }
    }
}
