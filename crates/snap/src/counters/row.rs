//! Cumulative counters, as one query read them.

use std::collections::{BTreeMap, BTreeSet, btree_map::Entry};

use serde::{Deserialize, Serialize};
use waitscope_analysis::snap::Unit;
use waitscope_model::Nanos;

use crate::{Part, link::Cells, presence::Key};

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Figure {
    pub name: String,
    pub unit: Unit,
    /// Time is in microseconds.
    pub value: u64,
    /// How much of it our own connection has caused.
    #[serde(skip)]
    pub own: u64,
    /// It rises and falls, and counts nothing.
    pub is_level: bool,
}

impl Figure {
    pub fn new(name: impl Into<String>, unit: Unit, value: u64) -> Self {
        Self { name: name.into(), unit, value, own: 0, is_level: false }
    }
}

/// Counters that are reset together.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub struct Row {
    pub session: Option<Key>,
    /// Tells it from the table's other rows.
    pub id: String,
    /// The wait, statement or table that it is added to. Statistics have none.
    pub item: String,
    pub class: String,
    /// When this changes, it has begun again from zero.
    pub epoch: String,
    /// When this changes, it may have.
    pub stamp: String,
    /// Only a new epoch resets it, so a fall is a flaw of the reading.
    pub is_never_reset: bool,
    /// When it began to count, if that may be before its session did.
    pub born: Option<Nanos>,
    pub figures: Vec<Figure>,
}

impl Row {
    pub fn new(id: impl Into<String>) -> Self {
        Self { id: id.into(), ..Self::default() }
    }

    pub fn of_item(item: impl Into<String>) -> Self {
        let item = item.into();
        Self { id: item.clone(), item, ..Self::default() }
    }

    /// An unknown value is left out.
    pub fn with(mut self, name: impl Into<String>, unit: Unit, value: Option<u64>) -> Self {
        self.figures.extend(value.map(|value| Figure::new(name, unit, value)));
        self
    }

    /// A figure from each of the next cells.
    pub fn with_cells(self, figures: &[(&str, Unit)], cells: &mut Cells) -> Self {
        figures.iter().fold(self, |row, &(name, unit)| row.with(name, unit, cells.number()))
    }

    pub fn figure(&self, name: &str) -> Option<&Figure> {
        self.figures.iter().find(|figure| figure.name == name)
    }
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Table {
    pub view: String,
    pub part: Part,
    pub at: Nanos,
    /// In a table of sessions: those that existed, and were not read.
    pub passed_over: Option<BTreeSet<Key>>,
    /// By session and id, ascending.
    pub rows: Vec<Row>,
}

impl Table {
    /// Rows of one session and id are added together.
    pub fn new(
        view: &str,
        part: Part,
        at: Nanos,
        passed_over: Option<BTreeSet<Key>>,
        rows: impl IntoIterator<Item = Row>,
    ) -> Self {
        let mut sorted = BTreeMap::new();
        for row in rows {
            let mut first = match sorted.entry((row.session, row.id.clone())) {
                Entry::Occupied(first) => first,
                Entry::Vacant(place) => {
                    place.insert(row);
                    continue;
                }
            };
            for more in row.figures {
                let figures = &mut first.get_mut().figures;
                match figures.iter_mut().find(|figure| figure.name == more.name) {
                    Some(figure) => figure.value = figure.value.saturating_add(more.value),
                    None => figures.push(more),
                }
            }
        }
        Self { view: view.to_owned(), part, at, passed_over, rows: sorted.into_values().collect() }
    }

    pub fn row_like(&self, row: &Row) -> Option<&Row> {
        let found = self.rows.binary_search_by(|own| (own.session, &own.id).cmp(&(row.session, &row.id)));
        found.ok().map(|at| &self.rows[at])
    }
}
