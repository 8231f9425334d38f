//! Samples by layer, and each layer by the others that worked for it.

use std::collections::BTreeMap;

use serde::Serialize;
use waitscope_model::{Layer, LayerPath};

use super::Figures;
use super::selection::{Whole, sum};
use super::sums::Amount;

/// Of samples whose stack the input does not show.
pub const UNKNOWN_LAYER: &str = "unknown";

#[derive(Clone, Debug, PartialEq, Serialize)]
pub struct LayerShare {
    pub name: &'static str,
    #[serde(flatten)]
    pub figures: Figures,
    /// Empty where no other layer worked for it.
    pub parts: Vec<PartShare>,
}

#[derive(Clone, Debug, PartialEq, Serialize)]
pub struct PartShare {
    pub name: &'static str,
    #[serde(flatten)]
    pub figures: Figures,
}

pub fn part_name(path: LayerPath) -> &'static str {
    match path {
        LayerPath { part: Some(part), .. } => part.name(),
        LayerPath { layer: Layer::Encryption, .. } => "cipher",
        _ => "own work",
    }
}

#[derive(Default)]
pub(super) struct LayerSums(BTreeMap<Option<LayerPath>, Amount>);

impl LayerSums {
    pub fn add(&mut self, path: Option<LayerPath>, amount: Amount) {
        *self.0.entry(path).or_default() += amount;
    }

    pub fn amount(&self) -> Amount {
        sum(self.0.iter().map(|(path, &amount)| (path, amount)))
    }

    pub fn largest(&self) -> Option<LayerPath> {
        *self.0.iter().max_by(|a, b| a.1.weight.total_cmp(&b.1.weight))?.0
    }

    /// Shares are of these samples alone.
    pub fn list(&self, is_time: bool) -> Vec<LayerShare> {
        let whole = Whole { amount: self.amount(), is_time };
        let paths: Vec<_> = self.0.iter().map(|(&path, &amount)| (path, amount)).collect();
        let layer_of = |path: Option<LayerPath>| path.map(|it| it.layer);
        let share = |group: &[(Option<LayerPath>, Amount)]| {
            let known = || group.iter().filter_map(|&(path, amount)| Some((path?, amount)));
            let is_split = known().any(|(path, _)| path.part.is_some());
            let mut parts: Vec<_> = (known().filter(|_| is_split))
                .map(|(path, amount)| PartShare { name: part_name(path), figures: whole.figures(amount) })
                .collect();
            parts.sort_by(|a, b| b.figures.share.total_cmp(&a.figures.share));
            let name = layer_of(group[0].0).map_or(UNKNOWN_LAYER, Layer::name);
            LayerShare { name, figures: whole.figures(sum(group.iter().copied())), parts }
        };
        let mut list: Vec<_> = paths.chunk_by(|a, b| layer_of(a.0) == layer_of(b.0)).map(share).collect();
        list.sort_by(|a, b| b.figures.share.total_cmp(&a.figures.share));
        list
    }
}
