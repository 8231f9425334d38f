//! Which of perf's options drew a report's graphs. The text does not say, so it is told from their shapes.

use super::graph::{Graph, Value};
use super::stacks::is_address;
use super::table::{Entry, INLINED};
use crate::stacks::frames::is_start;

/// Half of the last digit of a printed share.
pub const ROUNDING: f64 = 0.000_05;

#[derive(Clone, Copy)]
pub struct Style {
    /// A way runs from the outermost frame. Otherwise it runs from the sampled one.
    pub is_caller_order: bool,
    /// A share is of the branch above. Otherwise it is of the whole.
    pub is_fractal: bool,
    /// In callee order, a way begins with its row's caller, as with `--sort sym`.
    pub omits_symbol: bool,
    /// What the counts on branches are out of.
    pub all_counts: f64,
}

/// Whether the shares of some branches come to more than what they divide, if they are of the whole.
fn overflows(graph: &Graph, branches: &[usize], whole: f64) -> bool {
    let share = |value| if let Value::Share(share) = value { Some(share) } else { None };
    let sum: f64 = graph.branches(branches).filter_map(|branch| share(branch.value)).sum();
    sum > whole + ROUNDING * (branches.len() + 2) as f64
        || graph.branches(branches).any(|it| overflows(graph, &it.branches, share(it.value).unwrap_or(whole)))
}

/// Positive for caller order, and negative for callee order.
fn lean(entry: &Entry) -> i64 {
    let graph = &entry.graph;
    let count = |names: &mut dyn Iterator<Item = &str>, fits: &dyn Fn(&str) -> bool| {
        i64::from(names.filter(|name| !name.ends_with(INLINED)).any(fits))
    };
    let by_starts = count(&mut graph.roots(), &is_start) - count(&mut graph.tips(), &is_start);
    match &entry.symbol {
        None => by_starts,
        // In either order, the ways of what it called begin with it.
        Some(_) if entry.own == 0.0 || entry.whole() > entry.own => by_starts.min(0),
        Some(symbol) => {
            let is_it = |name: &str| name == symbol;
            by_starts + count(&mut graph.tips(), &is_it) - count(&mut graph.roots(), &is_it)
        }
    }
}

impl Style {
    pub fn of(entries: &[Entry], samples: Option<u64>) -> Self {
        let graphs = || entries.iter().map(|entry| &entry.graph);
        let is_callers_default =
            entries.iter().any(|it| it.children.is_some()) && !graphs().any(|it| it.is_old);
        let lean: i64 = entries.iter().map(lean).sum();
        let counts = |entry: &Entry| {
            let count = |value| if let Value::Count(count) = value { count } else { 0.0 };
            let largest = entry.graph.all.iter().map(|branch| count(branch.value)).fold(0.0, f64::max);
            largest.max(entry.graph.branches(&entry.graph.first).map(|branch| count(branch.value)).sum())
        };
        // perf rounds a large number of samples, but the fullest graph comes close to its row's share.
        let least = entries.iter().map(|it| counts(it) / (it.whole() + ROUNDING)).fold(1.0, f64::max);
        let is_caller_order = if lean == 0 { is_callers_default } else { lean > 0 };
        let begins_elsewhere = |entry: &Entry| {
            let is_caller = |root: &str| {
                !root.ends_with(INLINED) && !is_address(root) && entry.symbol.as_deref() != Some(root)
            };
            entry.graph.roots().any(is_caller)
        };
        let drawn = entries.iter().filter(|entry| !entry.graph.first.is_empty());
        Self {
            is_caller_order,
            omits_symbol: !is_caller_order
                && drawn.clone().filter(|it| begins_elsewhere(it)).count() * 2 > drawn.count(),
            is_fractal: graphs().flat_map(|graph| &graph.all).any(|branch| branch.is_hidden())
                || entries.iter().any(|it| overflows(&it.graph, &it.graph.first, it.whole())),
            all_counts: least.max(samples.unwrap_or(0) as f64),
        }
    }
}
