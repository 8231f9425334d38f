//! Folds of a few seconds, for a view that steps through time.

use std::ops;
use std::sync::Arc;

use waitscope_model::Source;

use super::{Fold, Purpose};
use crate::catalog::describe;
use crate::coverage::Shift;
use crate::heat::{Choice, Heat, HeatMap, HeatOptions};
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
    pub fn of_moment(filter: &Filter) -> Self {
        let options =
            HeatOptions { choice: Choice::Largest, width: None, most_columns: 1 << 16, scrolls: false };
        let filter = Filter { from: None, to: None, ..filter.clone() };
        Self { purpose: Purpose::Moment, wants_heat: Some(options), ..Self::new(filter, false) }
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
