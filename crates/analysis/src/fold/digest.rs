//! Folds of a few seconds, for a view that steps through time.

use std::ops;
use std::sync::Arc;

use waitscope_model::{Breakdown, Record, Source, WaitCounts, Work};

use super::{Fold, Purpose};
use crate::catalog::describe;
use crate::coverage::{Shift, Stretch};
use crate::heat::{Choice, Heat, HeatMap, HeatOptions};
use crate::profile::Cell;
use crate::window::{Epoch, Window};
use crate::{Error, Filter, RowKind, Seconds};

/// What a chart and a heat map need of one second.
#[derive(Clone)]
pub struct Digest {
    /// DB time by wait class. The CPU queue is one too.
    pub classes: Vec<(String, Seconds)>,
    pub covered: Seconds,
    heat: Option<Heat>,
    source: Option<Arc<Source>>,
}

impl Fold {
    /// It takes whatever time it is given, so `--from` and `--to` are for the caller.
    fn of_seconds(filter: &Filter, purpose: Purpose, choice: Choice) -> Self {
        let options = HeatOptions { choice, width: None, most_columns: 1 << 16, scrolls: false };
        let filter = Filter { from: None, to: None, ..filter.clone() };
        Self { purpose, wants_heat: Some(options), ..Self::new(filter, false) }
    }

    /// Its report has a heat map of each device.
    pub fn of_moment(filter: &Filter) -> Self {
        Self::of_seconds(filter, Purpose::Moment, Choice::Devices(Vec::new()))
    }

    pub fn for_digest(filter: &Filter) -> Self {
        Self::of_seconds(filter, Purpose::Digest, Choice::Largest)
    }

    pub(super) fn add_to_digest(&mut self, record: &Record, Stretch { source, .. }: Stretch) {
        if let (Record::Total(total), Purpose::Digest) = (record, self.purpose)
            && (total.key.work, total.key.breakdown) == (Work::Call, Breakdown::Main)
            && self.catalog.select(source, total.key.subject, &self.filter).is_some()
        {
            self.sums.profile.add(self.catalog.cell_of(source, total), Cell::of(total, WaitCounts::Unknown));
        }
    }

    pub fn digest(self) -> Digest {
        let mut classes = Vec::<(String, Seconds)>::new();
        for (key, cell) in self.sums.profile.cells() {
            let row = self.catalog.names.row_name(key.row);
            let class = if matches!(row.kind, RowKind::CpuQueue | RowKind::Unaccounted) {
                &row.name
            } else {
                &row.class
            };
            match classes.iter_mut().find(|(known, _)| known == class) {
                Some((_, sum)) => sum.0 += cell.amount,
                None => classes.push((class.clone(), Seconds(cell.amount))),
            }
        }
        let covered = self.sums.coverage.union().iter().map(|range| Seconds(range.duration())).sum();
        let source = self.sources().first().map(|&source| source.clone().into());
        Digest { classes, covered, source, heat: self.sums.heat }
    }
}

impl Digest {
    /// One for each wait, each device and the calls. All the folds had the same first source.
    pub fn heat_maps<'a>(digests: impl Iterator<Item = &'a Self>) -> Vec<HeatMap> {
        let mut digests = digests.filter_map(|digest| digest.heat.as_ref().zip(digest.source.as_deref()));
        let Some((first, source)) = digests.next() else { return Vec::new() };
        let mut all = first.clone();
        digests.for_each(|(heat, _)| all.merge(heat));
        all.maps(usize::MAX, &[source])
    }
}

impl Filter {
    /// Checks it against the first source, and gives `--from` and `--to` as nanoseconds from that one's start.
    pub fn offsets(&self, first: &Source) -> Result<ops::Range<i128>, Error> {
        self.check_dimensions(first)?;
        let epoch = Epoch::new(Shift::of(first).instant(first.start), first);
        let range = Window::new(self, epoch, &describe(first))?.range;
        Ok(range.start - epoch.start..range.end - epoch.start)
    }
}
