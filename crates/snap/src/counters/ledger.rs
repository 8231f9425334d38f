//! Subtracts each reading from the next. Where growth may have gone unseen, the sum is a lower bound and says so.

use std::collections::{BTreeMap, BTreeSet};

use serde::{Deserialize, Serialize};
use waitscope_analysis::snap::Unit;
use waitscope_model::{MILLISECOND, Nanos};

use super::{Figure, Row, Table};
use crate::{Part, presence::Key};

/// A process exists for a moment before the server lists it.
const BIRTH_SLACK: Nanos = 100 * MILLISECOND;

#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Growth {
    pub unit: Unit,
    /// Of a level, its last value.
    pub value: u64,
    pub is_level: bool,
    pub at_least: bool,
}

#[derive(Debug, Default)]
pub struct Item {
    pub class: String,
    pub figures: BTreeMap<String, Growth>,
}

#[derive(Debug, Default)]
pub struct Sums {
    /// By session, part and item. The instance has no session.
    pub items: BTreeMap<(Option<Key>, Part, String), Item>,
    /// Views in which something was reset.
    pub resets: BTreeSet<String>,
    /// The instance's views that were not read at the start.
    pub late: BTreeSet<String>,
    /// Parts that were not read at both ends, with whether of sessions.
    gaps: BTreeSet<(Part, bool)>,
}

#[derive(Default, Serialize, Deserialize)]
pub struct Ledger {
    /// The latest reading of each view.
    latest: BTreeMap<String, Table>,
    /// When the interval began.
    pub opened: Nanos,
    #[serde(skip)]
    sums: Sums,
}

/// What a row is subtracted from.
enum Base<'a> {
    Zero,
    Earlier(&'a Row),
    /// Zero for the figures that have fallen. One may have overflowed alone, as MariaDB's picoseconds do.
    WhereNotFallen(&'a Row),
    Unknown,
}

impl Ledger {
    pub fn new(opened: Nanos) -> Self {
        Self { opened, ..Self::default() }
    }

    /// Our own counts begin again.
    pub fn connect_anew(&mut self) {
        let rows = self.latest.values_mut().flat_map(|table| &mut table.rows);
        rows.flat_map(|row| &mut row.figures).for_each(|figure| figure.own = 0);
    }

    /// Gives when the view was read before, and what grew since then.
    pub fn post(&mut self, mut table: Table) -> Option<(Nanos, Sums)> {
        let grown = self.latest.get(&table.view).map(|before| (before.at, subtract(before, &mut table)));
        match &grown {
            Some((_, grown)) => self.sums.add(grown),
            None if table.at > self.opened => {
                self.sums.gaps.insert((table.part, table.passed_over.is_some()));
                self.sums.late.extend(table.passed_over.is_none().then(|| table.view.clone()));
            }
            None => {}
        }
        self.latest.insert(table.view.clone(), table);
        grown
    }

    /// Ends the interval, and begins the next. A view that was not read `at` its end would carry growth into that one.
    pub fn close(&mut self, at: Nanos, has_ended: impl Fn(Key) -> bool) -> Sums {
        let mut sums = std::mem::take(&mut self.sums);
        let stale = self.latest.values().filter(|table| table.at != at);
        sums.gaps.extend(stale.map(|table| (table.part, table.passed_over.is_some())));
        self.latest.retain(|_, table| table.at == at);
        self.opened = at;
        for ((session, part, _), item) in &mut sums.items {
            let is_cut = sums.gaps.contains(&(*part, session.is_some())) || session.is_some_and(&has_ended);
            item.figures.values_mut().for_each(|it| it.at_least = (it.at_least || is_cut) && !it.is_level);
        }
        sums
    }
}

fn subtract(before: &Table, after: &mut Table) -> Sums {
    let mut sums = Sums::default();
    // A table that is dropped takes its counters with it, which is no reset.
    let may_go = |row: &Row| row.session.is_some() || row.is_never_reset || after.part == Part::Tables;
    let mut is_reset = before.rows.iter().any(|row| !may_go(row) && after.row_like(row).is_none());
    let new_rows_are_cut = is_reset;
    for row in &mut after.rows {
        let (base, is_doubtful) = match before.row_like(row) {
            Some(earlier) => {
                let (base, is_doubtful) = base_of(earlier, row);
                is_reset |= is_doubtful;
                (base, is_doubtful)
            }
            None if existed_unread(row, before) => (Base::Unknown, true),
            None => (Base::Zero, new_rows_are_cut),
        };
        let place = (row.session, after.part, row.item.clone());
        for figure in &mut row.figures {
            let earlier = match base {
                Base::Earlier(row) => row.figure(&figure.name),
                Base::WhereNotFallen(row) => row.figure(&figure.name).filter(|it| figure.value >= it.value),
                Base::Zero | Base::Unknown => None,
            };
            let (value, own) = match (&base, earlier) {
                (Base::Unknown, _) => (figure.value, figure.own),
                (_, earlier) => earlier.map_or((0, 0), |it| (it.value, it.own)),
            };
            let has_fallen = figure.value < value && !figure.is_level;
            // A wait that ends while it is read can be missed once, and its time is then still to come.
            let at_least = is_doubtful || has_fallen && after.part != Part::Waits;
            let grown = figure.value.saturating_sub(value).saturating_sub(figure.own.saturating_sub(own));
            let is_news = if figure.is_level { figure.value != value } else { grown > 0 || at_least };
            if is_news {
                let Figure { unit, is_level, .. } = *figure;
                let value = if is_level { figure.value } else { grown };
                sums.add_one(
                    place.clone(),
                    &row.class,
                    &figure.name,
                    Growth { unit, value, is_level, at_least },
                );
            }
            if has_fallen && row.is_never_reset {
                figure.value = value;
            }
        }
    }
    sums.resets.extend(is_reset.then(|| after.view.clone()));
    sums
}

/// With whether a reset may have hidden some growth.
fn base_of<'a>(earlier: &'a Row, row: &Row) -> (Base<'a>, bool) {
    let has_fallen_below = |divisor: u64| {
        let mut counters = earlier.figures.iter().filter(|it| !it.is_level);
        counters.any(|it| row.figure(&it.name).is_some_and(|now| now.value < it.value.div_ceil(divisor)))
    };
    let is_stamped = earlier.stamp != row.stamp;
    // Sums over threads dip as one of those ends. To take that for a reset would give a lifetime's count.
    let is_reset =
        earlier.epoch != row.epoch || !row.is_never_reset && has_fallen_below(if is_stamped { 1 } else { 2 });
    match is_reset {
        true if is_stamped || earlier.epoch != row.epoch => (Base::Zero, true),
        true => (Base::WhereNotFallen(earlier), true),
        false => (Base::Earlier(earlier), is_stamped),
    }
}

fn existed_unread(row: &Row, before: &Table) -> bool {
    let was_passed_over =
        row.session.zip(before.passed_over.as_ref()).is_some_and(|(key, all)| all.contains(&key));
    was_passed_over || row.born.is_some_and(|born| born + BIRTH_SLACK < before.at)
}

impl Sums {
    fn add(&mut self, other: &Self) {
        for (place, item) in &other.items {
            item.figures
                .iter()
                .for_each(|(name, more)| self.add_one(place.clone(), &item.class, name, *more));
        }
        self.resets.extend(other.resets.iter().cloned());
    }

    fn add_one(&mut self, place: (Option<Key>, Part, String), class: &str, name: &str, more: Growth) {
        let item =
            self.items.entry(place).or_insert_with(|| Item { class: class.to_owned(), ..Item::default() });
        let sum = item.figures.entry(name.to_owned()).or_insert(Growth { value: 0, ..more });
        sum.value = if more.is_level { more.value } else { sum.value.saturating_add(more.value) };
        sum.at_least |= more.at_least;
    }
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;

    use super::*;

    const SESSION: Key = Key { id: 7, birth: 1 };

    fn row(value: u64) -> Row {
        Row::new("").with("calls", Unit::Count, Some(value))
    }

    /// Each reading is of one row or none, and comes with whether the session was passed over.
    fn growth(readings: impl IntoIterator<Item = (Option<Row>, bool)>) -> (u64, bool) {
        let (mut ledger, mut last) = (Ledger::new(0), 0);
        for (second, (row, passed_over)) in (0..).zip(readings) {
            last = second * 1000 * MILLISECOND;
            let passed_over = Some(passed_over.then_some(SESSION).into_iter().collect());
            ledger.post(Table::new("view", Part::Statistics, last, passed_over, row));
        }
        let sums = ledger.close(last, |_| false);
        sums.items
            .values()
            .next()
            .map_or((0, false), |it| (it.figures["calls"].value, it.figures["calls"].at_least))
    }

    fn of(rows: impl IntoIterator<Item = Row>) -> (u64, bool) {
        growth(rows.into_iter().map(|row| (Some(row), false)))
    }

    #[test]
    fn a_reset_is_told_from_a_dip_and_from_a_stamp_that_moved_for_another_row() {
        let stamped = |value| Row { stamp: "new".into(), ..row(value) };
        assert_eq!(of([row(1000), row(1007)]), (7, false));
        assert_eq!(of([row(1000), row(7)]), (7, true));
        assert_eq!(of([row(1000), row(998)]), (0, true));
        assert_eq!(of([row(1000), stamped(998)]), (998, true));
        assert_eq!(of([row(1000), stamped(1007)]), (7, true));
        assert_eq!(of([row(1000), Row { epoch: "new".into(), ..row(1007) }]), (1007, true));
        assert_eq!(of([1000, 0, 1007].map(|value| Row { is_never_reset: true, ..row(value) })), (7, true));
    }

    #[test]
    fn a_timer_that_overflows_does_not_make_a_lifetimes_calls_this_intervals() {
        let timed = |calls, microseconds| row(calls).with("time", Unit::Time, Some(microseconds));
        assert_eq!(of([timed(9_000_000, u64::MAX / 1_000_000), timed(9_000_007, 40)]), (7, true));
        assert_eq!(of([timed(9_000_000, 500_000), timed(7, 40)]), (7, true));
    }

    #[test]
    fn only_what_was_born_since_the_last_reading_counts_from_zero() {
        let own = |value, born| Some(Row { session: Some(SESSION), born, ..row(value) });
        assert_eq!(growth([(None, false), (own(5, None), false)]), (5, false));
        assert_eq!(growth([(None, true), (own(500, None), false), (own(505, None), false)]), (5, true));
        assert_eq!(growth([(None, false), (None, false), (own(500, Some(0)), false)]), (0, true));
    }

    #[test]
    fn growth_while_the_server_was_away_is_not_put_in_a_later_interval() {
        let mut ledger = Ledger::new(0);
        let post = |ledger: &mut Ledger, at, value| {
            _ = ledger.post(Table::new("v", Part::Tables, at, None, [row(value)]))
        };
        post(&mut ledger, 0, 10);
        ledger.close(1, |_| false);
        post(&mut ledger, 2, 500);
        post(&mut ledger, 3, 505);
        let found = ledger.close(3, |_| false).items.into_values().next().unwrap().figures["calls"];
        assert_eq!((found.value, found.at_least), (5, true));
    }

    proptest! {
        #[test]
        fn a_delta_is_exact_or_a_marked_lower_bound(
            first in 0..1000u64,
            steps in prop::collection::vec((0..1000u64, prop::bool::weighted(0.3), 0..1000u64), 1..6),
        ) {
            let (mut rows, mut value, mut resets) = (vec![Row { stamp: "0".into(), ..row(first) }], first, 0);
            for &(before, is_reset, after) in &steps {
                (value, resets) = if is_reset { (after, resets + 1) } else { (value + before + after, resets) };
                rows.push(Row { stamp: resets.to_string(), ..row(value) });
            }
            let (truth, (found, at_least)) = (steps.iter().map(|it| it.0 + it.2).sum::<u64>(), of(rows));
            prop_assert_eq!(at_least, resets > 0);
            prop_assert!(found == truth || at_least && found < truth);
        }
    }
}
