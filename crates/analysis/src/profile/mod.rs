//! Profiles: rows that split into parts. Every figure is a sum of the same cells, so all add up.

mod causes;
mod cell;
mod layers;
mod names;

use std::cmp::Reverse;
use std::collections::BTreeMap;

use serde::Serialize;
use waitscope_model::{LayerPath, State};

pub(crate) use causes::on_host;
pub use causes::{party_name, pid_in_party_name};
pub(crate) use cell::{Cell, CellKey, Slot};
use layers::LayerSamples;
pub(crate) use layers::{SHORTAGE, layer_parts};
pub(crate) use names::{Names, unlabelled};
pub use names::{RowKind, RowName};

use crate::Seconds;

#[derive(Clone, Debug, PartialEq, Serialize)]
pub struct Row {
    pub name: String,
    pub class: String,
    pub kind: RowKind,
    pub seconds: Seconds,
    /// The number of waits; see [`Report::counts_only_blocked_waits`](crate::Report).
    pub count: Option<u64>,
    pub estimated: bool,
    /// Empty without scheduler data.
    pub parts: Vec<Part>,
}

#[derive(Clone, Debug, PartialEq, Serialize)]
pub struct Part {
    pub name: String,
    pub seconds: Seconds,
    pub estimated: bool,
    pub parts: Vec<Part>,
}

/// Cells in key order. Most profiles have a handful, and there may be very many profiles.
#[derive(Clone, Default)]
pub(crate) struct Profile(Vec<(CellKey, Cell)>, LayerSamples);

/// A cell, or the share of one that lies in a layer.
pub(crate) type Piece = (CellKey, Cell, Option<LayerPath>);

impl Profile {
    pub fn add(&mut self, key: CellKey, cell: Cell) {
        match self.0.binary_search_by_key(&key.rank(), |&(key, _)| key.rank()) {
            Ok(at) => self.0[at].1.add(cell),
            Err(at) => self.0.insert(at, (key, cell)),
        }
    }

    pub fn add_samples(&mut self, path: LayerPath, count: u64) {
        self.1.add(path, count);
    }

    pub fn merge(&mut self, other: &Self) {
        self.1.merge(&other.1);
        other.0.iter().for_each(|&(key, cell)| self.add(key, cell));
    }

    pub fn cells(&self) -> impl Iterator<Item = (CellKey, Cell)> {
        self.0.iter().copied()
    }

    /// Its cells, with the time on the CPU divided by its own samples, or if it has none, by those of `fallback`.
    pub fn pieces(&self, names: &Names, fallback: &Self) -> Vec<Piece> {
        let runs = |key: CellKey| {
            key.slot.state == Some(State::OnCpu) && names.row_name(key.row).kind == RowKind::Cpu
        };
        let caused = self
            .cells()
            .filter(|&(key, _)| runs(key) && key.slot.cause.is_some())
            .map(|it| it.1.amount)
            .sum();
        let mut pieces = Vec::with_capacity(self.0.len());
        for (key, cell) in self.cells() {
            let is_divided = runs(key) && key.slot.cause.is_none() && !names.has_unsampled_source;
            let samples = [&self.1, &fallback.1].into_iter().filter(|_| is_divided);
            match samples.map(|it| it.divide(cell.amount, caused)).find(|shares| !shares.is_empty()) {
                Some(shares) => pieces.extend(shares.into_iter().enumerate().map(|(at, (path, amount))| {
                    let waits = cell.waits.filter(|_| at == 0);
                    (key, Cell { amount, waits, cause_estimated: true, ..cell }, Some(path))
                })),
                None => pieces.push((key, cell, None)),
            }
        }
        pieces
    }

    pub fn is_empty(&self) -> bool {
        self.0.is_empty()
    }

    pub fn seconds(&self) -> Seconds {
        self.0.iter().map(|(_, cell)| Seconds(cell.amount)).sum()
    }

    pub fn without_sleep(&self, names: &Names) -> Self {
        Self(self.0.iter().filter(|(key, _)| !key.is_asleep(names)).copied().collect(), self.1.clone())
    }

    pub fn rows(&self, names: &Names) -> Vec<Row> {
        let pieces = self.pieces(names, self);
        let mut rows: Vec<_> =
            pieces.chunk_by(|a, b| a.0.row == b.0.row).map(|cells| row(cells, names)).collect();
        rows.retain(|row| row.seconds != Seconds(0) || row.count > Some(0) || !row.parts.is_empty());
        rows.sort_by(|a, b| (b.seconds, &a.name, &a.class).cmp(&(a.seconds, &b.name, &b.class)));
        rows
    }
}

fn row(cells: &[Piece], names: &Names) -> Row {
    let RowName { name, class, kind } = names.row_name(cells[0].0.row).clone();
    let mut sum = Cell::default();
    cells.iter().for_each(|&(_, cell, _)| sum.add(cell));
    let paths: Vec<_> = cells
        .iter()
        .filter(|(_, cell, _)| cell.amount != 0)
        .map(|&(key, cell, layer)| {
            let mut path = key.slot.path(names);
            if let Some(layer) = layer {
                path.splice(1.., layer_parts(layer));
            }
            (path, cell)
        })
        .collect();
    let leaves: Vec<_> = paths.iter().map(|(path, cell)| (path.as_slice(), *cell)).collect();
    let (seconds, count, estimated) = (Seconds(sum.amount), sum.count(), sum.estimated);
    Row { name, class, kind, seconds, count, estimated, parts: parts(&leaves) }
}

/// A cell, and the rest of the way down to it.
type Leaf<'a> = (&'a [(String, bool)], Cell);

fn below_state<'a>(&(path, cell): &Leaf<'a>) -> Leaf<'a> {
    (path, Cell { estimated: cell.estimated || cell.cause_estimated, ..cell })
}

/// Splits time by the first step of each path, unless that step is unknown for all of it.
fn parts(leaves: &[Leaf]) -> Vec<Part> {
    if !leaves.iter().any(|(path, _)| path.first().is_some_and(|&(_, known)| known)) {
        return Vec::new();
    }
    let mut by_name = BTreeMap::<_, Vec<Leaf>>::new();
    for &(path, cell) in leaves {
        if let [(name, _), rest @ ..] = path {
            by_name.entry(name).or_default().push((rest, cell));
        }
    }
    let mut split: Vec<_> = by_name
        .into_iter()
        .map(|(name, leaves)| Part {
            name: name.to_owned(),
            seconds: leaves.iter().map(|(_, cell)| Seconds(cell.amount)).sum(),
            estimated: leaves.iter().any(|(_, cell)| cell.estimated),
            parts: parts(&leaves.iter().map(below_state).collect::<Vec<_>>()),
        })
        .collect();
    split.sort_by_key(|part| Reverse(part.seconds));
    split
}
