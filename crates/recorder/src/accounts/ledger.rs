//! Sums by second, session and statement, until they are written.

use std::hash::{Hash, Hasher};

use rustc_hash::{FxHashMap, FxHashSet};
use smallvec::SmallVec;
use waitscope_model::{
    CauseId, Counter, Interval, LabelId, Metric, Nanos, Record, SECOND, SessionId, State, StatementId,
    Subject, Total, TotalKey, TrafficSums, Work,
};

use super::{
    cpu_split::CpuSplits,
    division::{self, Divider, Share, Spot},
};
use crate::latencies::{CallLengths, Latencies};

/// After a longer stall, a sum for each session and second would take too much of the host's memory, and the
/// probes' sums no longer tell those seconds apart.
const LONGEST_STALL: Nanos = 300 * SECOND;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Owner {
    pub session: SessionId,
    pub statement: Option<StatementId>,
    pub work: Work,
}

/// As one word, since it is looked up twice for every call.
impl Hash for Owner {
    fn hash<H: Hasher>(&self, state: &mut H) {
        let statement = self.statement.map_or(0, |id| u64::from(id.0));
        state.write_u64(u64::from(self.session.0) << 34 ^ statement << 2 ^ self.work as u64);
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Time {
    pub label: Option<LabelId>,
    pub state: Option<State>,
    pub nanos: Nanos,
    /// Sleeps. On the CPU: samples, or where waits are timed exactly and it has a label, waits that never slept.
    pub count: u64,
}

impl Time {
    #[inline]
    pub fn add_to(self, times: &mut SmallVec<[Self; 4]>) {
        match times.iter_mut().find(|known| (known.label, known.state) == (self.label, self.state)) {
            Some(known) => (known.nanos, known.count) = (known.nanos + self.nanos, known.count + self.count),
            None => times.push(self),
        }
    }
}

#[derive(Default)]
pub struct Tally {
    times: SmallVec<[Time; 4]>,
    counters: SmallVec<[(Metric, u64); 5]>,
    traffic: Option<Box<TrafficSums>>,
    pub latency: CallLengths,
    pub latencies: Latencies,
    /// How its blocked time divides, as far as that is known.
    pub shares: Vec<Share>,
    /// Where those of its samples lay that were marked.
    pub marks: Vec<Spot>,
    /// Blocked time whose cause will be known by the next second.
    held_back: Option<(Option<LabelId>, Nanos)>,
}

impl Tally {
    #[inline]
    pub fn count(&mut self, metric: Metric, value: u64) {
        match self.counters.iter_mut().find(|(known, _)| *known == metric) {
            Some((_, sum)) => *sum = sum.saturating_add(value),
            None => self.counters.push((metric, value)),
        }
    }

    fn take_held_back(&mut self) -> Option<Time> {
        let (label, nanos) = self.held_back?;
        let time =
            self.times.iter_mut().find(|time| (time.label, time.state) == (label, Some(State::Blocked)))?;
        let later = Time { nanos: nanos.min(time.nanos), count: time.count.min(1), ..*time };
        (time.nanos, time.count) = (time.nanos - later.nanos, time.count - later.count);
        Some(later)
    }
}

/// One second's sums.
#[derive(Default)]
struct Page {
    interval: Interval,
    positions: FxHashMap<Owner, usize>,
    tallies: Vec<(Owner, Tally)>,
    /// A call posts by turns to its session's tally, which has no statement, and to its statement's.
    latest: [usize; 2],
}

impl Page {
    #[inline]
    fn tally(&mut self, owner: Owner) -> &mut Tally {
        let side = usize::from(owner.statement.is_some());
        if self.tallies.get(self.latest[side]).is_none_or(|(latest, _)| *latest != owner) {
            self.latest[side] = self.positions.get(&owner).copied().unwrap_or_else(|| self.add(owner));
        }
        &mut self.tallies[self.latest[side]].1
    }

    #[cold]
    fn add(&mut self, owner: Owner) -> usize {
        self.positions.insert(owner, self.tallies.len());
        self.tallies.push((owner, Tally::default()));
        self.tallies.len() - 1
    }
}

#[derive(Default)]
pub struct Ledger {
    /// Time outside the recording is dropped.
    pub recorded: Interval,
    /// So is that in the whole seconds of the latest stall that was too long.
    gap: Interval,
    pub untold_gap: Option<Interval>,
    caught_up: Nanos,
    /// In order of time. A second that was written is opened again for time that comes late.
    pages: Vec<Page>,
    /// If there are any, only these sessions are written.
    pub only: Option<FxHashSet<SessionId>>,
    divider: Divider,
    /// Only room, kept from one tally to the next.
    shares: Vec<Share>,
}

impl Ledger {
    pub fn takes(&self, session: SessionId) -> bool {
        self.only.as_ref().is_none_or(|only| only.contains(&session))
    }

    pub fn catch_up(&mut self, now: Nanos) {
        let (since, until) = (self.caught_up.max(self.recorded.start), now.min(self.recorded.end));
        if until.saturating_sub(since) > LONGEST_STALL {
            self.gap = Interval::new(self.second_of(since).end, self.second_of(until).start);
            self.untold_gap = Some(self.gap);
        }
        self.caught_up = now;
    }

    fn is_in_gap(&self, instant: Nanos) -> bool {
        (self.gap.start..self.gap.end).contains(&instant)
    }

    /// `instant` is in the recording. A gap passes for one second.
    pub fn second_of(&self, instant: Nanos) -> Interval {
        if self.is_in_gap(instant) {
            return self.gap;
        }
        let start = instant - (instant - self.recorded.start) % SECOND;
        Interval::new(start, start + SECOND)
    }

    /// Takes each cause of queueing with its share, for the seconds that are closed next.
    pub fn set_queue_mix(&mut self, shares: impl Iterator<Item = (Option<CauseId>, f64)>) {
        let before = &self.divider.queue_mix;
        let owed = |cause| before.iter().find(|it| it.0 == cause).map_or(0.0, |it| it.2);
        self.divider.queue_mix = shares.map(|(cause, share)| (cause, share, owed(cause))).collect();
    }

    pub fn time_waits_exactly(&mut self, is_exact: bool) {
        self.divider.cpu = CpuSplits::new(is_exact);
    }

    pub fn sampled_statements(&self) -> impl Iterator<Item = StatementId> {
        self.divider.cpu.spots().filter_map(|spot| spot.nested)
    }

    /// Keeps the time of a sleep that has not ended from being written with its second.
    pub fn hold_back(&mut self, owner: Owner, label: Option<LabelId>, during: Interval) {
        if let Some(tally) = self.at(during.start, owner) {
            tally.held_back.get_or_insert((label, 0)).1 += during.duration();
        }
    }

    /// `instant` is in the recording.
    #[inline]
    fn page(&mut self, instant: Nanos) -> &mut Page {
        let is_latest = |page: &Page| (page.interval.start..page.interval.end).contains(&instant);
        let at =
            if self.pages.last().is_some_and(is_latest) { self.pages.len() - 1 } else { self.open(instant) };
        &mut self.pages[at]
    }

    fn open(&mut self, instant: Nanos) -> usize {
        let at =
            self.pages.iter().rposition(|page| page.interval.end <= instant).map_or(0, |before| before + 1);
        if self.pages.get(at).is_none_or(|page| page.interval.start > instant) {
            self.pages.insert(at, Page { interval: self.second_of(instant), ..Page::default() });
        }
        at
    }

    /// The sums of `owner` in the second that holds `instant`, if that is in the recording.
    #[inline]
    pub fn at(&mut self, instant: Nanos, owner: Owner) -> Option<&mut Tally> {
        let is_taken =
            (self.recorded.start..self.recorded.end).contains(&instant) && !self.is_in_gap(instant);
        is_taken.then(|| self.page(instant).tally(owner))
    }

    /// The same, of what passes between a session and its client.
    pub fn traffic(&mut self, instant: Nanos, session: SessionId) -> Option<&mut TrafficSums> {
        let tally = self.at(instant, Owner { session, statement: None, work: Work::Idle })?;
        Some(tally.traffic.get_or_insert_default())
    }

    /// Shares `times` among the seconds that `during` touches. Counts go to the first.
    pub fn charge(&mut self, owner: Owner, during: Interval, times: &[Time]) {
        let end = during.end.min(self.recorded.end);
        let mut from = during.start.max(self.recorded.start);
        let mut first = true;
        while from < end && !times.is_empty() {
            if self.is_in_gap(from) {
                (from, first) = (self.gap.end, false);
                continue;
            }
            let page = self.page(from);
            let to = page.interval.end.min(end);
            let whole = Interval::new(from, to) == during;
            // Differences of a running share leave no remainder.
            let share = |nanos, at: Nanos| {
                (u128::from(nanos) * u128::from(at - during.start) / u128::from(during.duration())) as Nanos
            };
            let tally = page.tally(owner);
            for time in times {
                let nanos = if whole { time.nanos } else { share(time.nanos, to) - share(time.nanos, from) };
                Time { nanos, count: if first { time.count } else { 0 }, ..*time }.add_to(&mut tally.times);
            }
            (from, first) = (to, false);
        }
    }

    /// Takes out every second that starts before `until`.
    pub fn close(&mut self, until: Nanos, records: &mut Vec<Record>) {
        let open = self.pages.split_off(self.pages.partition_point(|page| page.interval.start < until));
        for Page { interval, tallies, .. } in std::mem::replace(&mut self.pages, open) {
            let interval = Interval::new(interval.start, interval.end.min(self.recorded.end));
            // A second that was opened again for a long idle sleep must not age the samples.
            if tallies.iter().any(|(owner, _)| owner.work != Work::Idle) {
                self.divider
                    .cpu
                    .add_second(tallies.iter().map(|(owner, it)| (*owner, &it.times[..], &it.marks[..])));
            }
            for (owner, mut tally) in tallies {
                if let Some(later) = tally.take_held_back() {
                    later.add_to(&mut self.page(interval.start).tally(owner).times);
                }
                if self.takes(owner.session) {
                    self.write(interval, owner, tally, records);
                }
            }
        }
    }

    fn write(&mut self, interval: Interval, owner: Owner, mut tally: Tally, records: &mut Vec<Record>) {
        let subject = Subject { session: Some(owner.session), statement: owner.statement, label: None };
        let mut shares = std::mem::take(&mut self.shares);
        division::merge(&mut tally.shares);
        for time in tally.times {
            self.divider.divide(owner, time, &tally.shares, &mut shares);
            for &Share { spot: Spot { nested, label, cause }, accuracy, nanos, count } in &shares {
                let count = label.map(|_| count);
                if nanos > 0 || count > Some(0) {
                    let subject = Subject { statement: nested.or(owner.statement), label, ..subject };
                    let (work, state) = (owner.work, time.state);
                    let key = TotalKey { subject, work, state, cause, accuracy, ..TotalKey::default() };
                    records.push(Record::Total(Total { interval, key, nanos: nanos as i64, count }));
                }
            }
        }
        self.shares = shares;
        let counter = |(metric, value)| Record::Counter(Counter { interval, subject, metric, value });
        let traffic = tally.traffic.iter().flat_map(|it| it.known());
        let traffic = traffic.map(|(figure, value)| (Metric::Traffic(figure), value));
        records.extend(tally.counters.into_iter().chain(traffic).map(counter));
        records.extend(tally.latency.into_record(interval, subject));
        records.extend(tally.latencies.into_records(interval, subject));
    }
}

#[cfg(test)]
mod tests {
    use waitscope_model::Accuracy;

    use super::*;

    const OWNER: Owner = Owner { session: SessionId(1), statement: Some(StatementId(1)), work: Work::Call };

    fn totals(recorded: Interval, charges: &[(Interval, Time)]) -> Vec<Total> {
        let mut ledger = Ledger { recorded, ..Ledger::default() };
        charges.iter().for_each(|(during, time)| ledger.charge(OWNER, *during, &[*time]));
        let mut records = Vec::new();
        ledger.close(recorded.end, &mut records);
        records
            .into_iter()
            .filter_map(|record| if let Record::Total(total) = record { Some(total) } else { None })
            .collect()
    }

    #[test]
    fn a_long_wait_is_shared_among_its_seconds_and_cut_at_both_ends() {
        let during = Interval::new(SECOND / 2, 9 * SECOND);
        let wait =
            Time { label: Some(LabelId(1)), state: Some(State::Blocked), nanos: during.duration(), count: 1 };
        let totals = totals(Interval::new(SECOND, 7 * SECOND / 2), &[(during, wait)]);
        let shares: Vec<_> = totals.iter().map(|total| (total.nanos as Nanos, total.count)).collect();
        assert_eq!(shares, [(SECOND, Some(1)), (SECOND, Some(0)), (SECOND / 2, Some(0))]);
        assert_eq!(totals[2].interval, Interval::new(3 * SECOND, 7 * SECOND / 2));
    }

    #[test]
    fn samples_divide_cpu_time_without_changing_its_sum() {
        let during = Interval::new(0, 1001);
        let cpu = |label, nanos, count| (during, Time { label, state: Some(State::OnCpu), nanos, count });
        let totals = totals(Interval::new(0, SECOND), &[cpu(None, 1001, 3), cpu(Some(LabelId(7)), 0, 1)]);
        let shares: Vec<_> = totals.iter().map(|total| (total.key.subject.label, total.nanos)).collect();
        assert_eq!(shares, [(None, 750), (Some(LabelId(7)), 251)]);
        assert!(totals.iter().all(|total| total.key.accuracy == Accuracy::Sampled));
    }

    #[test]
    fn the_seconds_of_a_night_in_which_the_recorder_was_stopped_are_left_out() {
        let night = 30_000 * SECOND;
        let mut ledger = Ledger { recorded: Interval::new(0, Nanos::MAX), ..Ledger::default() };
        [SECOND / 2, night + SECOND / 4].into_iter().for_each(|now| ledger.catch_up(now));
        let during = Interval::new(0, night + SECOND / 4);
        let time = Time { label: None, state: Some(State::Blocked), nanos: during.duration(), count: 0 };
        ledger.charge(OWNER, during, &[time]);
        assert!(ledger.at(night / 2, OWNER).is_none());
        let kept = ledger.pages.iter().map(|page| (page.interval.start, page.tallies[0].1.times[0].nanos));
        assert_eq!(Vec::from_iter(kept), [(0, SECOND), (night, SECOND / 4)]);
        assert_eq!(ledger.untold_gap, Some(Interval::new(SECOND, night)));
    }
}
