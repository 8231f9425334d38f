//! The stacks themselves, for flame graphs.

use std::collections::BTreeSet;

use waitscope_model::{Layer, LayerPath};

use super::owners::statement_name;
use super::selection::Selection;
use super::{Function, WorkKind};
use crate::IndexSet;

/// On the CPU and off it, in every kind of work, so that a page can offer the choice.
#[derive(Clone, Debug, Default)]
pub struct Flames {
    /// Each with its own layer.
    pub functions: Vec<(Function, Option<Layer>)>,
    /// Positions in `functions`, outermost first.
    pub stacks: Vec<Box<[u32]>>,
    /// Each one's id and text.
    pub statements: Vec<(String, String)>,
    /// Each as `CLASS:NAME`.
    pub waits: Vec<String>,
    pub roles: Vec<String>,
    pub flames: Vec<Flame>,
}

/// Its numbers are positions in the lists above.
#[derive(Clone, Copy, Debug)]
pub struct Flame {
    pub stack: usize,
    pub layer: Option<LayerPath>,
    pub statement: usize,
    pub wait: Option<usize>,
    pub role: Option<usize>,
    pub work: WorkKind,
    pub is_blocked: bool,
    /// The rest of the profile is of this.
    pub is_shown: bool,
    /// It holds the function that was asked for, if one was.
    pub has_function: bool,
    pub weight: f64,
    pub count: Option<u64>,
}

impl Selection<'_> {
    pub fn flames(&self, function: Option<&BTreeSet<u32>>) -> Flames {
        let table = &self.catalog.stacks;
        let (mut stacks, mut statements, mut waits) =
            (IndexSet::default(), IndexSet::default(), IndexSet::default());
        let flames = (self.of_any_state())
            .map(|(cell, amount)| Flame {
                stack: stacks.insert_full(cell.stack).0,
                layer: self.layer(cell),
                statement: statements.insert_full(cell.statement).0,
                wait: cell.activity.wait.map(|row| waits.insert_full(row).0),
                role: cell.role,
                work: cell.activity.work,
                is_blocked: cell.activity.is_blocked,
                is_shown: self.is_chosen(cell.activity),
                has_function: function
                    .is_none_or(|asked| table.chain(cell.stack).frames.iter().any(|it| asked.contains(it))),
                weight: amount.weight,
                count: amount.count,
            })
            .collect();
        let wait_names = waits.into_iter().map(|row| self.catalog.names.row_name(row));
        Flames {
            functions: table.functions.iter().map(|(function, &layer)| (function.clone(), layer)).collect(),
            stacks: stacks.into_iter().map(|stack| table.chain(stack).frames.clone()).collect(),
            statements: statements.into_iter().map(|at| statement_name(self.catalog, at)).collect(),
            waits: wait_names.map(|wait| format!("{}:{}", wait.class, wait.name)).collect(),
            roles: self.catalog.roles.iter().cloned().collect(),
            flames,
        }
    }
}
