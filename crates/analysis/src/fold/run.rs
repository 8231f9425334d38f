//! A fold that ends in one run of a comparison.

use waitscope_model::Source;

use super::Fold;
use crate::diff::{RunSums, Slots};
use crate::{Error, Filter, Report};

impl Fold {
    pub(crate) fn for_run(filter: Filter) -> Self {
        Self { wants_slots: true, ..Self::new(filter, false) }
    }

    pub(crate) fn finish_run(mut self) -> Result<(Report, RunSums, Vec<Source>), Error> {
        let sums = self.sums.slots.take().unwrap_or_else(|| Slots::new(0)).finish(&self.catalog);
        let sources = self.sources().into_iter().cloned().collect();
        Ok((self.finish()?, sums, sources))
    }
}
