//! Dividing a profile's time on the CPU by the layers of its samples. The page's `recompute.js` does the same.

use waitscope_model::{Layer, LayerPath};

use crate::cpu::part_name;

/// The kernel's work for a shortage of memory is sampled as this, and is already a part of its own.
pub(crate) const SHORTAGE: LayerPath = LayerPath { layer: Layer::Memory, part: None };

/// In the order of their paths.
#[derive(Clone, Default)]
pub(super) struct LayerSamples(Vec<(LayerPath, u64)>);

impl LayerSamples {
    pub fn add(&mut self, path: LayerPath, count: u64) {
        match self.0.binary_search_by_key(&path, |&(path, _)| path) {
            Ok(at) => self.0[at].1 = self.0[at].1.saturating_add(count),
            Err(at) => self.0.insert(at, (path, count)),
        }
    }

    pub fn merge(&mut self, other: &Self) {
        other.0.iter().for_each(|&(path, count)| self.add(path, count));
    }

    /// Shares that sum to `own` exactly, or none. The samples are also of `caused`, the time that has a cause.
    pub fn divide(&self, own: i128, caused: i128) -> Vec<(LayerPath, i128)> {
        let samples: f64 = self.0.iter().map(|&(_, count)| count as f64).sum();
        let weight = |&(path, count): &(LayerPath, u64)| {
            let nanos = count as f64 / samples * (own + caused) as f64;
            (nanos - if path == SHORTAGE { caused as f64 } else { 0.0 }).max(0.0)
        };
        let all: f64 = self.0.iter().map(weight).sum();
        let (mut reached, mut given) = (0.0, 0);
        let share = |entry: &(LayerPath, u64)| {
            reached += weight(entry);
            let end = if reached < all { (own as f64 * (reached / all)) as i128 } else { own };
            (entry.0, end - std::mem::replace(&mut given, end))
        };
        self.0.iter().filter(|_| all > 0.0).map(share).collect()
    }
}

/// The parts below `on CPU`, each with whether it is known, as in a slot's path.
pub(crate) fn layer_parts(path: LayerPath) -> [(String, bool); 2] {
    [(path.layer.name().to_owned(), true), (part_name(path).to_owned(), path.part.is_some())]
}
