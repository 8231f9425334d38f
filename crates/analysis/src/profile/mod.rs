//! Profiles: rows that split into parts. Every figure is a sum of the same cells, so all add up.

mod causes;
mod cell;
mod names;

use std::cmp::Reverse;
use std::collections::BTreeMap;

use serde::Serialize;

pub use causes::{party_name, pid_in_party_name};
pub(crate) use cell::{Cell, CellKey, Slot};
pub(crate) use names::Names;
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
pub(crate) struct Profile(Vec<(CellKey, Cell)>);

impl Profile {
    pub fn add(&mut self, key: CellKey, cell: Cell) {
        match self.0.binary_search_by_key(&key.rank(), |&(key, _)| key.rank()) {
            Ok(at) => self.0[at].1.add(cell),
            Err(at) => self.0.insert(at, (key, cell)),
        }
    }

    pub fn merge(&mut self, other: &Self) {
        other.0.iter().for_each(|&(key, cell)| self.add(key, cell));
    }

    pub fn cells(&self) -> impl Iterator<Item = (CellKey, Cell)> {
        self.0.iter().copied()
    }

    pub fn is_empty(&self) -> bool {
        self.0.is_empty()
    }

    pub fn seconds(&self) -> Seconds {
        self.0.iter().map(|(_, cell)| Seconds(cell.amount)).sum()
    }

    pub fn without_sleep(&self, names: &Names) -> Self {
        Self(self.0.iter().filter(|(key, _)| !key.is_asleep(names)).copied().collect())
    }

    pub fn rows(&self, names: &Names) -> Vec<Row> {
        let mut rows: Vec<_> =
            self.0.chunk_by(|a, b| a.0.row == b.0.row).map(|cells| row(cells, names)).collect();
        rows.retain(|row| row.seconds != Seconds(0) || row.count > Some(0) || !row.parts.is_empty());
        rows.sort_by(|a, b| (b.seconds, &a.name, &a.class).cmp(&(a.seconds, &b.name, &b.class)));
        rows
    }
}

fn row(cells: &[(CellKey, Cell)], names: &Names) -> Row {
    let RowName { name, class, kind } = names.row_name(cells[0].0.row).clone();
    let mut sum = Cell::default();
    cells.iter().for_each(|&(_, cell)| sum.add(cell));
    let paths: Vec<_> = cells
        .iter()
        .filter(|(_, cell)| cell.amount != 0)
        .map(|&(key, cell)| (key.slot.path(names), cell))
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
