//! The trees of a differential flame graph.

use std::collections::BTreeMap;

use super::comparison::{Basis, Comparison};
use super::runs::Run;
use super::tally::Tally;
use super::{Case, Kind};
use crate::Part;
use crate::cpu::WorkKind;

/// Below a row's state and cause, parts name sessions, which differ from run to run.
const DEEPEST_PART: usize = 2;

#[derive(Clone, Debug)]
pub struct Graph {
    pub title: String,
    pub branches: Vec<Branch>,
}

/// The time that ends at one place in the tree.
#[derive(Clone, Debug)]
pub struct Branch {
    /// Outermost first.
    pub path: Vec<String>,
    /// A's and B's, for each unit of the basis.
    pub weights: [f64; 2],
}

#[derive(Default)]
struct Tree(BTreeMap<Vec<String>, [f64; 2]>);

impl Tree {
    /// A box has no negative width, so Unaccounted is left out where CPU and waits overlap.
    fn add(&mut self, side: usize, path: Vec<String>, weight: f64) {
        if weight > 0.0 && weight.is_finite() {
            self.0.entry(path).or_default()[side] += weight;
        }
    }

    fn add_parts(&mut self, side: usize, path: Vec<String>, seconds: f64, parts: &[Part], divisor: f64) {
        if parts.is_empty() || path.len() > DEEPEST_PART {
            return self.add(side, path, seconds / divisor);
        }
        for Part { name, seconds, parts, .. } in parts {
            let path = path.iter().chain([name]).cloned().collect();
            self.add_parts(side, path, seconds.as_f64(), parts, divisor);
        }
    }

    fn titled(self, title: &str) -> Option<Graph> {
        let branches: Vec<_> = self.0.into_iter().map(|(path, weights)| Branch { path, weights }).collect();
        (!branches.is_empty()).then(|| Graph { title: title.to_owned(), branches })
    }
}

pub(super) fn of_runs(a: &[&Run], b: &[&Run], whole: &Comparison) -> Vec<Graph> {
    let (mut stacks, mut profile, mut statements) = <(Tree, Tree, Tree)>::default();
    let have_stacks = a.iter().chain(b).all(|run| run.flames.is_some());
    for (side, runs) in [a, b].into_iter().enumerate() {
        let divisor = whole.basis.divisor(&Tally::sum(runs.iter().map(|run| &run.whole)));
        for run in runs {
            for row in &run.profile {
                profile.add_parts(side, vec![row.name.clone()], row.seconds.as_f64(), &row.parts, divisor);
            }
            let Some(all) = run.flames.as_ref().filter(|_| have_stacks) else { continue };
            let is_foreign = run.kind == Kind::Stacks;
            let shown =
                || all.flames.iter().filter(|it| it.is_shown && (is_foreign || it.work == WorkKind::Db));
            let weight = shown().map(|flame| flame.weight).sum::<f64>();
            let to_seconds = if is_foreign { run.whole.all.seconds / weight } else { 1e-9 };
            for flame in shown() {
                let path =
                    all.stacks[flame.stack].iter().map(|&at| all.functions[at as usize].0.name.to_string());
                stacks.add(side, path.collect(), flame.weight * to_seconds / divisor);
            }
        }
    }
    for statement in whole.statements.iter().filter(|it| it.change.is_some() && whole.basis != Basis::Share) {
        let name = crate::units::shortened(&statement.text, 200);
        for (side, seconds) in [statement.a, statement.b].into_iter().enumerate() {
            statements.add(side, vec![name.clone()], seconds.unwrap_or(0.0));
        }
    }
    let trees = [
        (stacks, "Stacks on the CPU"),
        (profile, "Profile rows and their parts"),
        (statements, "Statements"),
    ];
    trees.into_iter().filter_map(|(tree, title)| tree.titled(title)).collect()
}

/// One for all cases, each as wide as one operation takes.
pub(super) fn of_cases(cases: &[Case]) -> Vec<Graph> {
    let mut tree = Tree::default();
    for Case { name, comparison, .. } in cases {
        let rows =
            comparison.profile.iter().map(|row| (vec![name.clone(), row.name.clone()], [row.a, row.b]));
        let bare = (vec![name.clone()], [comparison.time.a, comparison.time.b].map(Some));
        for (path, sides) in rows.chain(comparison.profile.is_empty().then_some(bare)) {
            (0..2).for_each(|side| tree.add(side, path.clone(), sides[side].unwrap_or(0.0)));
        }
    }
    tree.titled("Cases and their profile rows").into_iter().collect()
}
