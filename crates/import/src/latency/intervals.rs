//! Giving each snapshot the interval that it is of, and the counts of that interval alone.

use std::collections::VecDeque;

use waitscope_model::{Interval, Nanos, SECOND};

use super::{
    Counts, LatencyOptions,
    counts::{self, Change, Differences},
    output::{Opening, Output},
    snapshot::{Snapshot, Stamp, Table},
};

/// How many are looked at to judge their counts.
const MOST_HELD: usize = 32;
const DAY: i128 = 86_400 * SECOND as i128;
/// Where the first snapshot is put, so that its interval has room before it.
const ORIGIN: Nanos = 1 << 58;
const LONGEST_STEP: i128 = 3650 * DAY;

pub struct Intervals {
    options: LatencyOptions,
    counts: Option<Counts>,
    held: VecDeque<Snapshot>,
    has_stamps: bool,
    /// Where the latest snapshot was put, and its stamp.
    latest: Option<(Nanos, Option<Stamp>)>,
    /// Where the latest whole counts were put. Cumulative ones are compared with those.
    counted_until: Option<Nanos>,
    /// Before that, in case those were not whole after all.
    counted_before: Nanos,
    /// `None` if the latest snapshot was not drawn.
    drawn: Option<Interval>,
    latest_length: Option<Nanos>,
    differences: Differences,
}

/// `None` if the clock went back.
fn step(from: Stamp, to: Stamp) -> Option<Nanos> {
    let by_wall = || {
        Some(
            i128::from(to.wall.filter(|it| it.has_date)?.local)
                - i128::from(from.wall.filter(|it| it.has_date)?.local),
        )
    };
    let past_midnight =
        || (from.nanos < DAY).then_some(to.nanos - from.nanos + DAY).filter(|&it| it < DAY / 2);
    let is_sound = |step: &i128| (0..LONGEST_STEP).contains(step);
    let own = Some(to.nanos - from.nanos).filter(is_sound);
    // A clock that counts from midnight or from a boot starts again.
    own.or_else(|| by_wall().filter(|it| is_sound(it) && *it > 0))
        .or_else(past_midnight)
        .map(|step| step as Nanos)
}

impl Intervals {
    pub fn new(options: LatencyOptions) -> Self {
        let (held, latest, counted_until, drawn, differences) = Default::default();
        Self {
            options,
            counts: options.counts,
            held,
            has_stamps: false,
            latest,
            counted_until,
            counted_before: ORIGIN,
            drawn,
            latest_length: None,
            differences,
        }
    }

    pub fn has_stamps(&self) -> bool {
        self.has_stamps
    }

    pub fn add(&mut self, snapshot: Snapshot, output: &mut Output) {
        self.has_stamps |= snapshot.stamp.is_some();
        if snapshot.maker.is_certain && snapshot.maker.usual_counts == Counts::PerInterval {
            self.counts.get_or_insert(Counts::PerInterval);
        }
        self.held.push_back(snapshot);
        if self.held.len() >= MOST_HELD {
            self.decide(true, output);
        }
        self.release(self.held.len() >= MOST_HELD, output);
    }

    pub fn pause(&mut self, output: &mut Output) {
        self.decide(false, output);
        self.release(false, output);
    }

    pub fn finish(&mut self, output: &mut Output) {
        // One alone has nothing to be compared with, so it is shown as it is.
        if self.latest.is_none()
            && self.held.iter().filter(|it| !it.is_rest && !it.tables.is_empty()).count() == 1
        {
            self.held.retain(|it| !it.tables.is_empty());
            self.counts = Some(Counts::PerInterval);
        }
        self.decide(true, output);
        self.release(true, output);
    }

    fn decide(&mut self, must: bool, output: &mut Output) {
        let Some(maker) = self.held.front().map(|it| it.maker).filter(|_| self.counts.is_none()) else {
            return;
        };
        let is_late = must || self.held.len() > 3;
        let has_repeat = self.held.iter().skip(1).any(|it| !it.starts_run && !it.is_rest);
        let usual = if has_repeat || maker.is_certain { maker.usual_counts } else { Counts::PerInterval };
        self.counts = counts::judge(self.held.iter()).or(is_late.then_some(usual));
        let (taken, other) = match self.counts {
            Some(counts) if counts == maker.usual_counts && maker.is_certain || !has_repeat => return,
            Some(Counts::Cumulative) => ("as cumulative, and their differences are drawn", "interval"),
            Some(Counts::PerInterval) if maker.usual_counts == Counts::Cumulative => {
                ("to restart with each histogram", "cumulative")
            }
            _ => return,
        };
        output.warn(format!(
            "The counts of {} are taken {taken}. If they are not, give --counts {other}.",
            output.name()
        ));
    }

    fn release(&mut self, must: bool, output: &mut Output) {
        while let Some((counts, first)) = self.counts.zip(self.held.front()) {
            let went_back = self
                .latest
                .and_then(|it| it.1)
                .zip(first.stamp)
                .is_some_and(|(from, to)| step(from, to).is_none());
            let opens = first.starts_run || went_back || self.latest.is_none_or(|(_, stamp)| stamp.is_none());
            let next = self.held.iter().skip(1).find(|it| !it.is_rest);
            // Only the next one shows how long the first of a run took.
            let needs_next =
                opens && first.stamp.is_some() && !first.is_rest && self.options.interval.is_none();
            if needs_next && next.is_none() && !must {
                return;
            }
            let ahead = next
                .filter(|it| !it.starts_run)
                .and_then(|it| step(first.stamp?, it.stamp?))
                .filter(|&it| it > 0);
            let Some(snapshot) = self.held.pop_front() else { return };
            self.place(snapshot, counts, opens, ahead, output);
        }
    }

    fn place(
        &mut self,
        snapshot: Snapshot,
        counts: Counts,
        opens: bool,
        ahead: Option<Nanos>,
        output: &mut Output,
    ) {
        let (stamp, line) = (snapshot.stamp.or_else(|| self.assume_stamp(&snapshot, output)), snapshot.line);
        let (before, stamps) = self.latest.map_or((ORIGIN, None), |(at, earlier)| (at, earlier.zip(stamp)));
        let stepped = stamps.map(|(earlier, stamp)| step(earlier, stamp));
        if snapshot.is_rest || stepped == Some(Some(0)) && !opens {
            return self.place_rest(snapshot, counts, output);
        }
        if stamp.is_none() && self.has_stamps && snapshot.tables.is_empty() {
            return;
        }
        let went_back = stepped == Some(None);
        if went_back {
            let name = output.name();
            output.warn(format!("The clock of {name} goes back at line {line}. The rest is drawn after a gap, later than its own times."));
        }
        let length = match stepped.flatten() {
            Some(step) if !opens => Some(step),
            step => self
                .options
                .interval
                .or(ahead)
                .map(|length| length.min(step.filter(|&it| it > 0).unwrap_or(length))),
        };
        // One of unknown length is an instant, at which the next must not begin.
        let apart = Nanos::from(length.is_some() && self.drawn.is_some_and(|it| it.duration() == 0));
        let assumed = length.unwrap_or(SECOND) * if went_back { 2 } else { 1 } + apart;
        let end = before
            .saturating_add(stepped.flatten().filter(|&it| it > 0).unwrap_or(assumed))
            .min(Nanos::MAX / 2);
        let interval = Interval::new(end - length.unwrap_or(0).min(end), end);
        (self.latest, self.latest_length) = (Some((end, stamp)), length);
        let start = if counts == Counts::Cumulative { end } else { interval.start };
        let (tool, wall) = (snapshot.maker.name, stamp.and_then(|it| Some((end, it.wall?))));
        let how = if counts == Counts::Cumulative { "differences between cumulative " } else { "" };
        let method = format!("{how}{}", snapshot.maker.method);
        output.open(Opening { tool, method, start, has_times: length.is_some(), wall });

        self.drawn = None;
        if snapshot.starts_run || went_back {
            (self.counted_until, self.differences) = Default::default();
        }
        if snapshot.tables.is_empty() {
            return;
        }
        let (interval, tables) = match counts {
            Counts::PerInterval => (interval, snapshot.tables),
            Counts::Cumulative => match self.difference(snapshot, end, output) {
                Some((start, tables)) => {
                    (Interval::new(if length.is_some() { start } else { end }, end), tables)
                }
                None => return,
            },
        };
        self.drawn = Some(interval);
        draw(interval, &tables, output);
    }

    /// bpftrace prints its maps once more as it ends, with no time. A whole interval cannot make a spike of that.
    fn assume_stamp(&self, snapshot: &Snapshot, output: &mut Output) -> Option<Stamp> {
        let follows = !snapshot.starts_run && !snapshot.is_rest && !snapshot.tables.is_empty();
        let (latest, length) = self.latest?.1.zip(self.latest_length).filter(|_| follows)?;
        let (name, line) = (output.name(), snapshot.line);
        output.warn(format!("The histogram at line {line} of {name} has no time, and is taken to last as long as the one before."));
        Some(Stamp { nanos: latest.nanos + i128::from(length), wall: None })
    }

    /// With the instant from which they were counted.
    fn difference(
        &mut self,
        snapshot: Snapshot,
        end: Nanos,
        output: &mut Output,
    ) -> Option<(Nanos, Vec<(String, Table)>)> {
        let (name, line) = (output.name().to_owned(), snapshot.line);
        let (start, earlier) = (self.counted_until.replace(end), self.counted_before);
        self.counted_before = start.unwrap_or(end);
        match (self.differences.take(snapshot.tables), start) {
            (Change::Added(tables), Some(start)) => return Some((start, tables)),
            (Change::AddedOverTwo(tables), Some(_)) => return Some((earlier, tables)),
            (Change::Leapt, _) => output.warn(format!(
                "The counts of {name} leap back at line {line}, as when an instance was missing for a while, so that interval is not drawn."
            )),
            (Change::Fell, _) => {
                output.warn(format!("The counts of {name} fell at line {line}, as when they are reset, so that interval is not drawn by itself."))
            }
            _ => {}
        }
        None
    }

    fn place_rest(&mut self, snapshot: Snapshot, counts: Counts, output: &mut Output) {
        let tables = match counts {
            _ if snapshot.tables.is_empty() => return,
            Counts::PerInterval => snapshot.tables,
            Counts::Cumulative => match self.differences.take(snapshot.tables) {
                Change::Added(tables) => tables,
                _ => return,
            },
        };
        self.drawn.inspect(|&interval| draw(interval, &tables, output));
    }
}

fn draw(interval: Interval, tables: &[(String, Table)], output: &mut Output) {
    tables.iter().for_each(|(name, table)| output.histogram(interval, name, table.distribution()));
}
