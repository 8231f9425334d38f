//! Builds a timeline in bounded memory, whatever the length of the recording.

use std::collections::{BTreeMap, BTreeSet};
use std::time::Duration;

use rustc_hash::FxHashMap;
use waitscope_model::{Metric, SECOND};

use super::series::{Bucket, Budget, Measure, Sums, prune};
use super::{Edge, Owner, Point, Quantity, Series, Timeline};
use crate::coverage::{Instant, Range};
use crate::profile::{Cell, Names, SHORTAGE, layer_parts};
use crate::window::Epoch;
use crate::{Seconds, TimeSpec};

const MOST_BUCKETS: Bucket = 400;
/// Each divides the next, so that buckets merge whole. After the last, widths double.
const WIDTHS_IN_SECONDS: [i128; 9] = [1, 2, 10, 30, 60, 300, 600, 1800, 3600];
/// How many cells may be added between two prunings.
const CELLS_BETWEEN_PRUNINGS: usize = 300_000;
const WHILE_FOLDING: Budget = Budget { owners: 20_000, cells: 250_000 };
const IN_THE_END: Budget = Budget { owners: 500, cells: 200_000 };

pub(crate) struct Builder {
    epoch: Epoch,
    width: i128,
    /// The first and last bucket in use.
    span: Option<(Bucket, Bucket)>,
    /// The hull of each bucket's totals.
    hulls: BTreeMap<Bucket, Range>,
    totals: i128,
    length_of_totals: i128,
    sums: FxHashMap<Owner, Sums>,
    new_cells: usize,
}

impl Builder {
    pub fn new(epoch: Epoch) -> Self {
        Self {
            epoch,
            width: SECOND.into(),
            span: None,
            hulls: BTreeMap::new(),
            totals: 0,
            length_of_totals: 0,
            sums: FxHashMap::default(),
            new_cells: 0,
        }
    }

    /// Notes a total's interval, even if the filter leaves its session or statement out. The first
    /// `period` of a report sets the width, so that each such report has a bucket.
    pub fn cover(&mut self, range: Range, is_period: bool) {
        const MINUTE: i128 = 60 * SECOND as i128;
        if is_period && self.span.is_none() && range.duration() > MINUTE {
            self.width = (range.duration() + MINUTE / 2) / MINUTE * MINUTE;
        }
        let bucket = self.bucket_for(range);
        self.hulls.entry(bucket).and_modify(|hull| *hull = hull.hull(range)).or_insert(range);
        self.totals += 1;
        self.length_of_totals += range.duration();
    }

    pub fn add(&mut self, owner: Owner, range: Range, measure: Measure, cell: Cell) {
        let bucket = self.bucket_for(range);
        let cells = &mut self.sums.entry(owner).or_default().cells;
        let before = cells.len();
        cells.entry((bucket, measure)).or_default().add(cell);
        self.new_cells += cells.len() - before;
        if self.new_cells >= CELLS_BETWEEN_PRUNINGS {
            prune(&mut self.sums, WHILE_FOLDING);
            self.new_cells = 0;
        }
    }

    fn bucket_for(&mut self, range: Range) -> Bucket {
        loop {
            let bucket = (range.middle() - self.epoch.start).div_euclid(self.width) as Bucket;
            let (first, last) =
                self.span.map_or((bucket, bucket), |(first, last)| (first.min(bucket), last.max(bucket)));
            if last - first < MOST_BUCKETS {
                self.span = Some((first, last));
                return bucket;
            }
            self.coarsen();
        }
    }

    fn coarsen(&mut self) {
        let seconds = self.width / i128::from(SECOND);
        let factor =
            WIDTHS_IN_SECONDS.iter().find(|&&next| next > seconds).map_or(2, |next| (next / seconds).max(2))
                as Bucket;
        self.width *= i128::from(factor);
        self.span = self.span.map(|(first, last)| (first.div_euclid(factor), last.div_euclid(factor)));
        for (bucket, range) in std::mem::take(&mut self.hulls) {
            self.hulls
                .entry(bucket.div_euclid(factor))
                .and_modify(|hull| *hull = hull.hull(range))
                .or_insert(range);
        }
        self.sums.values_mut().for_each(|sums| sums.coarsen(factor));
    }

    /// `recorded` is the covered time and `window` the time filter. Offsets name an edge only if the
    /// sources came `in_order`.
    pub fn finish(
        mut self,
        names: &Names,
        recorded: &[Range],
        window: Range,
        in_order: bool,
    ) -> Option<Timeline> {
        // Buckets shorter than the totals would draw spikes with nothing between them.
        let usual_length = self.length_of_totals.checked_div(self.totals)?;
        while self.width * 3 / 2 < usual_length {
            self.coarsen();
        }
        prune(&mut self.sums, IN_THE_END);
        self.sums.retain(|_, sums| !sums.cells.is_empty());
        self.sums.entry(Owner::Instance).or_default();

        let (first, last) = self.span?;
        let start_of = |bucket: Bucket| self.epoch.start + i128::from(bucket) * self.width;
        let covered = |bucket| {
            let whole = Range { start: start_of(bucket), end: start_of(bucket + 1) };
            let inside: i128 = recorded.iter().map(|range| range.overlap(whole)).sum();
            Seconds(inside.max(self.hulls.get(&bucket).map_or(0, |hull| hull.duration())))
        };
        let measures: BTreeSet<_> =
            self.sums.values().flat_map(|sums| sums.cells.keys().map(|key| key.1)).collect();
        let measures: Vec<_> = measures.into_iter().collect();
        let edge = |bucket| self.edge(start_of(bucket), recorded, window, in_order);
        Some(Timeline {
            bucket_s: Seconds(self.width),
            covered_s: (first..=last).map(covered).collect(),
            edges: (first..=last + 1).map(edge).collect(),
            quantities: measures.iter().map(|&measure| quantity(measure, names)).collect(),
            series: self.sums.iter().map(|(&owner, sums)| (owner, series(sums, first, &measures))).collect(),
        })
    }

    fn edge(&self, instant: Instant, recorded: &[Range], window: Range, in_order: bool) -> Edge {
        let cut = instant.max(window.start).min(window.end);
        let offset = u64::try_from(cut - self.epoch.start).ok().filter(|_| in_order);
        let argument = match offset {
            Some(offset) => Some(TimeSpec::Offset(Duration::from_nanos(offset))),
            None => self.epoch.wall_time(cut).map(|time| TimeSpec::Instant(time.instant)),
        };
        let shown = recorded
            .iter()
            .copied()
            .reduce(Range::hull)
            .map_or(instant, |all| instant.clamp(all.start, all.end));
        Edge {
            offset_s: Seconds(shown - self.epoch.start),
            time: self.epoch.wall_time(shown),
            argument: argument.map(|spec| spec.to_string()),
        }
    }
}

fn quantity(measure: Measure, names: &Names) -> Quantity {
    match measure {
        Measure::Time(work, key) => Quantity::Time {
            work,
            row: names.row_name(key.row).clone(),
            path: key.slot.path(names),
            asleep: key.is_asleep(names),
        },
        Measure::Counter(Metric::CpuSamples(path)) if !names.has_unsampled_source => {
            Quantity::Samples { layer: layer_parts(path), is_shortage: path == SHORTAGE }
        }
        Measure::Counter(metric) => Quantity::Counter { metric },
    }
}

fn series(sums: &Sums, first: Bucket, measures: &[Measure]) -> Series {
    let position = |bucket: Bucket| (bucket - first) as usize;
    let mut points: Vec<_> = (sums.cells.iter())
        .map(|(&(bucket, measure), &Cell { amount, waits, uncounted, estimated, cause_estimated })| {
            let quantity = measures.partition_point(|&other| other < measure);
            Point { bucket: position(bucket), quantity, amount, waits, uncounted, estimated, cause_estimated }
        })
        .collect();
    points.sort_unstable_by_key(|point| (point.bucket, point.quantity));
    Series { points, gap: sums.gap.map(|(first, last)| (position(first), position(last))) }
}
