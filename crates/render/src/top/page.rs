//! What a tab or an opened page holds, before it is fitted to the screen.

use std::cmp::Ordering;

use anstyle::Style;
use serde_json::Value;
use waitscope_analysis::SessionSpec;

use crate::columns::{Column, Unit};

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Tab {
    Waits,
    Statements,
    Sessions,
    Blocking,
    Devices,
    HeatMap,
}

impl Tab {
    pub const ALL: [Self; 6] =
        [Self::Waits, Self::Statements, Self::Sessions, Self::Blocking, Self::Devices, Self::HeatMap];

    pub fn title(self) -> &'static str {
        ["Waits", "Statements", "Sessions", "Blocking", "Devices", "Heat map"][self as usize]
    }
}

/// What Enter opens.
#[derive(Clone, Debug, PartialEq)]
pub(super) enum Target {
    Wait {
        name: String,
        class: String,
    },
    Statement {
        id: String,
        text: String,
    },
    Session(SessionSpec),
    /// The head of a chain that has no process, by its name.
    Head(String),
    Device(String),
}

impl Target {
    pub fn title(&self) -> String {
        match self {
            Self::Wait { name, .. } | Self::Head(name) => name.clone(),
            Self::Statement { id, .. } => format!("statement {id:.8}"),
            Self::Session(spec) => format!("session {spec}"),
            Self::Device(name) => format!("device {name}"),
        }
    }
}

/// Where the user is on a page.
#[derive(Clone, Default)]
pub(super) struct Place {
    pub row: usize,
    /// Once the cursor has been moved, it stays with this row wherever that goes.
    pub key: Option<String>,
    pub scrolled: usize,
    /// A position among the sortable columns. Without it, the page's own order.
    pub sort: Option<usize>,
    pub is_reversed: bool,
    pub search: String,
}

pub(super) struct Item {
    pub values: Value,
    pub key: String,
    pub target: Option<Target>,
}

pub(super) struct Section {
    pub columns: Vec<Column>,
    pub items: Vec<Item>,
    /// Its order is that of a tree.
    pub is_tree: bool,
}

#[derive(Default)]
pub(super) struct Page {
    /// Paragraphs, each with its most lines.
    pub head: Vec<(Style, String, usize)>,
    pub sections: Vec<Section>,
}

impl Section {
    pub fn sortable(&self) -> impl Iterator<Item = &Column> {
        self.columns.iter().filter(|column| column.unit != Unit::Bar && !self.is_tree)
    }

    /// Figures sort largest first, and names from A.
    pub fn arrange(&mut self, place: &Place) {
        let search = place.search.to_lowercase();
        let has_it = |value: &Value| value.as_str().is_some_and(|text| text.to_lowercase().contains(&search));
        self.items.retain(|item| {
            search.is_empty() || item.values.as_object().is_some_and(|it| it.values().any(has_it))
        });
        if let Some(column) = place.sort.and_then(|at| self.sortable().nth(at).copied()) {
            // A pid is text, but 99 comes before 100.
            let figure = |value: &Value| {
                value.as_f64().or_else(|| Some(-f64::from(value.as_str()?.parse::<u32>().ok()?)))
            };
            self.items.sort_by(|a, b| {
                let (a, b) = (column.read(&a.values), column.read(&b.values));
                let by_figure = figure(b).partial_cmp(&figure(a)).unwrap_or(Ordering::Equal);
                by_figure.then_with(|| (a.is_null(), a.as_str()).cmp(&(b.is_null(), b.as_str())))
            });
        }
        if place.is_reversed && !self.is_tree {
            self.items.reverse();
        }
    }
}
