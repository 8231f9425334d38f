//! Samples by statement, session, role, wait event and kind of work, each split by layer.

use std::collections::BTreeMap;

use serde::Serialize;
use waitscope_model::{Dimension, LayerPath, Session};

use super::layers::LayerSums;
use super::selection::{Selection, Whole, knows_work, sum};
use super::sums::{Amount, StackCell};
use super::{Figures, LayerShare, WorkKind};
use crate::catalog::Catalog;
use crate::statements::statement_id;

const UNKNOWN: &str = "(unknown)";

#[derive(Clone, Debug, PartialEq, Serialize)]
pub struct StatementShare {
    pub id: String,
    pub text: String,
    #[serde(flatten)]
    pub figures: Figures,
    /// Here and below, their shares are of this entry.
    pub layers: Vec<LayerShare>,
}

#[derive(Clone, Debug, PartialEq, Serialize)]
pub struct SessionShare {
    pub pid: Option<u32>,
    pub serial: Option<u32>,
    pub host_pid: Option<u32>,
    /// In perf's files, the command.
    pub role: String,
    pub user: Option<String>,
    pub database: Option<String>,
    pub application: Option<String>,
    #[serde(flatten)]
    pub figures: Figures,
    pub layers: Vec<LayerShare>,
}

#[derive(Clone, Debug, PartialEq, Serialize)]
pub struct RoleShare {
    pub role: String,
    #[serde(flatten)]
    pub figures: Figures,
    pub layers: Vec<LayerShare>,
}

#[derive(Clone, Debug, PartialEq, Serialize)]
pub struct WaitShare {
    /// `None` outside any wait event.
    pub name: Option<String>,
    pub class: Option<String>,
    #[serde(flatten)]
    pub figures: Figures,
    pub layers: Vec<LayerShare>,
    /// Its heaviest stack, outermost first, and that one's share of it.
    pub stack: Vec<String>,
    pub stack_share: f64,
}

/// Its share and those of its roles are of all kinds of work together.
#[derive(Clone, Debug, PartialEq, Serialize)]
pub struct WorkShare {
    pub name: WorkKind,
    /// The rest of the profile is of this.
    pub is_shown: bool,
    #[serde(flatten)]
    pub figures: Figures,
    pub roles: Vec<RoleShare>,
}

/// Largest first.
fn by<K: Ord>(
    cells: impl Iterator<Item = (K, Option<LayerPath>, Amount)>,
    whole: Whole,
) -> impl Iterator<Item = (K, Figures, Vec<LayerShare>)> {
    let mut sums = BTreeMap::<K, LayerSums>::new();
    cells.for_each(|(key, layer, amount)| sums.entry(key).or_default().add(layer, amount));
    let mut list: Vec<_> =
        sums.into_iter().map(|(key, it)| (key, whole.figures(it.amount()), it.list(whole.is_time))).collect();
    list.sort_by(|a, b| b.1.share.total_cmp(&a.1.share));
    list.into_iter()
}

/// Its id and its text.
pub(super) fn statement_name(catalog: &Catalog, position: Option<usize>) -> (String, String) {
    match position.map(|at| &catalog.statements[at]) {
        Some(statement) => (statement_id(statement.fingerprint), statement.text.clone()),
        None => (statement_id(0), "(no statement)".to_owned()),
    }
}

impl Selection<'_> {
    pub fn knows_work(&self) -> bool {
        self.catalog.sources.values().any(|it| knows_work(&it.source))
    }

    pub fn statement_list(&self) -> Vec<StatementShare> {
        let is_known = self.catalog.sources.values().any(|it| it.source.knows(Dimension::Statement));
        let cells =
            self.stacks().filter(|_| is_known).map(|(it, amount)| (it.statement, self.layer(it), amount));
        let entry = |(position, figures, layers)| {
            let (id, text) = statement_name(self.catalog, position);
            StatementShare { id, text, figures, layers }
        };
        by(cells, self.whole).map(entry).collect()
    }

    pub fn session_list(&self) -> Vec<SessionShare> {
        let is_known = self.catalog.sources.values().any(|it| it.source.knows(Dimension::Session));
        let cells =
            self.sessions().filter(|_| is_known).map(|(it, amount)| (it.connection, it.layer, amount));
        let entry = |(connection, figures, layers): (Option<usize>, _, _)| {
            let Session { pid, serial, host_pid, role, user, database, application, .. } = match connection {
                Some(connection) => {
                    self.catalog.sessions[self.sums.latest_sessions[&connection]].session.clone()
                }
                None => Session { role: UNKNOWN.to_owned(), ..Session::default() },
            };
            SessionShare { pid, serial, host_pid, role, user, database, application, figures, layers }
        };
        by(cells, self.whole).map(entry).collect()
    }

    pub fn role_list<'a>(
        &self,
        cells: impl Iterator<Item = (&'a StackCell, Amount)>,
        whole: Whole,
    ) -> Vec<RoleShare> {
        let cells = cells.filter(|_| !self.catalog.roles.is_empty());
        let entry = |(role, figures, layers): (Option<usize>, _, _)| RoleShare {
            role: role.map_or(UNKNOWN, |at| &self.catalog.roles[at]).to_owned(),
            figures,
            layers,
        };
        by(cells.map(|(it, amount)| (it.role, self.layer(it), amount)), whole).map(entry).collect()
    }

    pub fn wait_list(&self) -> Vec<WaitShare> {
        let (table, is_known) = (&self.catalog.stacks, self.knows_work());
        let mut stacks = BTreeMap::<_, BTreeMap<u32, f64>>::new();
        for (cell, amount) in self.stacks() {
            *stacks.entry(cell.activity.wait).or_default().entry(cell.stack).or_default() += amount.weight;
        }
        let entry = |(row, figures, layers): (Option<u32>, _, _)| {
            let (wait, own) = (row.map(|row| self.catalog.names.row_name(row)), &stacks[&row]);
            let heaviest = own.iter().max_by(|a, b| a.1.total_cmp(b.1));
            let frames = heaviest.iter().flat_map(|it| &table.chain(*it.0).frames);
            WaitShare {
                name: wait.map(|it| it.name.clone()),
                class: wait.map(|it| it.class.clone()),
                figures,
                layers,
                stack: frames.map(|&at| table.function(at).0.name.to_string()).collect(),
                stack_share: heaviest.map_or(0.0, |(_, weight)| weight / own.values().sum::<f64>()),
            }
        };
        let cells = self.stacks().filter(|_| is_known);
        by(cells.map(|(it, amount)| (it.activity.wait, self.layer(it), amount)), self.whole)
            .map(entry)
            .collect()
    }

    pub fn work_list(&self) -> Vec<WorkShare> {
        let whole = Whole { amount: sum(self.of_any_work()), ..self.whole };
        let entry = |name| {
            let cells = || self.of_any_work().filter(move |(cell, _)| cell.activity.work == name);
            let (figures, roles) = (whole.figures(sum(cells())), self.role_list(cells(), whole));
            WorkShare { name, is_shown: self.work.contains(&name), figures, roles }
        };
        WorkKind::ALL.into_iter().filter(|_| self.knows_work()).map(entry).collect()
    }
}
