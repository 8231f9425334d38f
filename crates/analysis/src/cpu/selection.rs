//! Which of the summed samples a profile is of.

use waitscope_model::{Dimension, LayerPath, SECOND, Source};

use super::sums::{Activity, Amount, SessionCell, StackCell};
use super::{CpuOptions, Figures, SampleSums, WorkKind};
use crate::catalog::Catalog;
use crate::filter::no_match;
use crate::{Error, RowName};

const NO_WAIT: &str = "none";

/// Whether it tells calls from other work, and has wait events. Other tools' files do not.
pub(super) fn knows_work(source: &Source) -> bool {
    source.knows(Dimension::Statement) || source.knows(Dimension::State)
}

fn names_wait(value: &str, wait: Option<&RowName>) -> bool {
    wait.map_or(value.eq_ignore_ascii_case(NO_WAIT), |RowName { name, class, .. }| {
        value.eq_ignore_ascii_case(name) || value.eq_ignore_ascii_case(&format!("{class}:{name}"))
    })
}

/// What shares are of.
#[derive(Clone, Copy)]
pub(super) struct Whole {
    pub amount: Amount,
    pub is_time: bool,
}

impl Whole {
    pub fn share(self, weight: f64) -> f64 {
        if self.amount.weight > 0.0 { weight / self.amount.weight } else { 0.0 }
    }

    pub fn seconds(self, weight: f64) -> Option<f64> {
        self.is_time.then_some(weight.round() / SECOND as f64)
    }

    pub fn figures(self, Amount { weight, count }: Amount) -> Figures {
        Figures { share: self.share(weight), seconds: self.seconds(weight), samples: count }
    }
}

pub(super) struct Selection<'a> {
    pub catalog: &'a Catalog,
    pub sums: &'a SampleSums,
    pub options: &'a CpuOptions,
    pub work: Vec<WorkKind>,
    pub whole: Whole,
}

impl<'a> Selection<'a> {
    pub fn new(
        catalog: &'a Catalog,
        sums: &'a SampleSums,
        options: &'a CpuOptions,
        is_time: bool,
    ) -> Result<Self, Error> {
        let whole = Whole { amount: Amount::default(), is_time };
        let mut selection = Self { catalog, sums, options, work: options.work.clone(), whole };
        selection.check_waits()?;
        if selection.work.is_empty() {
            let has_db_time = selection.of_any_work().any(|(cell, _)| cell.activity.work == WorkKind::Db);
            selection.work = if has_db_time { vec![WorkKind::Db] } else { WorkKind::ALL.into() };
        }
        selection.whole.amount = sum(selection.stacks());
        Ok(selection)
    }

    pub fn wait(&self, activity: Activity) -> Option<&'a RowName> {
        activity.wait.map(|row| self.catalog.names.row_name(row))
    }

    pub fn layer(&self, cell: &StackCell) -> Option<LayerPath> {
        self.catalog.stacks.chain(cell.stack).layer
    }

    /// On the CPU and off it, in any kind of work.
    pub fn of_any_state(&self) -> impl Iterator<Item = (&'a StackCell, Amount)> {
        let cells = self.sums.stacks.iter().map(|(cell, &amount)| (cell, amount));
        cells.filter(|(cell, amount)| amount.weight > 0.0 && self.matches(cell.activity, self.layer(cell)))
    }

    pub fn of_any_work(&self) -> impl Iterator<Item = (&'a StackCell, Amount)> {
        self.of_any_state().filter(|(cell, _)| cell.activity.is_blocked == self.options.off_cpu)
    }

    pub fn stacks(&self) -> impl Iterator<Item = (&'a StackCell, Amount)> {
        self.of_any_state().filter(|(cell, _)| self.is_chosen(cell.activity))
    }

    pub fn sessions(&self) -> impl Iterator<Item = (&'a SessionCell, Amount)> {
        let cells = self.sums.sessions.iter().map(|(cell, &amount)| (cell, amount));
        cells.filter(|(cell, amount)| {
            amount.weight > 0.0 && self.is_chosen(cell.activity) && self.matches(cell.activity, cell.layer)
        })
    }

    /// A report's printed figures are of all of its own samples, and of no others.
    pub fn takes_printed_figures(&self) -> bool {
        self.options.layers.is_empty() && self.catalog.sources.len() == 1
    }

    pub fn is_chosen(&self, activity: Activity) -> bool {
        activity.is_blocked == self.options.off_cpu && self.work.contains(&activity.work)
    }

    fn matches(&self, activity: Activity, path: Option<LayerPath>) -> bool {
        let CpuOptions { waits, layers, .. } = self.options;
        let holds = |path: LayerPath| layers.iter().any(|&it| path.layer == it || path.part == Some(it));
        (layers.is_empty() || path.is_some_and(holds))
            && (waits.is_empty() || waits.iter().any(|value| names_wait(value, self.wait(activity))))
    }

    fn check_waits(&self) -> Result<(), Error> {
        let sampled = || self.sums.stacks.keys().map(|cell| self.wait(cell.activity));
        match self.options.waits.iter().find(|value| !sampled().any(|wait| names_wait(value, wait))) {
            Some(value) => {
                let choices = sampled().map(|wait| format!("\"{}\"", wait.map_or(NO_WAIT, |it| &it.name)));
                Err(no_match("--wait", value, choices.collect()))
            }
            None => Ok(()),
        }
    }
}

pub(super) fn sum<T>(cells: impl Iterator<Item = (T, Amount)>) -> Amount {
    let mut sum = Amount::default();
    cells.for_each(|(_, amount)| sum += amount);
    sum
}
