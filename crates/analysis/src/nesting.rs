//! Statements that ran within others: their inclusive time, and the tree under each caller.

use std::cmp::Reverse;

use rustc_hash::FxHashMap;
use serde::Serialize;
use waitscope_model::StatementName;

use crate::statements::statement_id;
use crate::{IndexMap, IndexSet, Seconds};

/// A statement as one caller ran it.
#[derive(Clone, Debug, PartialEq, Serialize)]
pub struct Nested {
    pub id: String,
    pub text: String,
    /// Without its children.
    pub seconds: Seconds,
    pub inclusive_s: Seconds,
    pub children: Vec<Nested>,
}

/// Statements from a call's own inward, and the innermost's time.
type Way<'a> = (&'a [StatementName], i128);

/// By fingerprint.
#[derive(Default)]
pub(crate) struct Nesting<'a> {
    below: FxHashMap<u64, Vec<Way<'a>>>,
    callers: FxHashMap<u64, IndexSet<u64>>,
    /// Time that a statement has as its own, and again below itself.
    recursive: FxHashMap<u64, i128>,
    /// The part of a statement's own time that lies under any caller.
    nested: FxHashMap<u64, i128>,
    ways: Vec<Way<'a>>,
}

impl<'a> Nesting<'a> {
    pub fn of(ways: impl Iterator<Item = Way<'a>>) -> Self {
        let mut nesting = Self::default();
        for (way, nanos) in ways {
            let Some((own, callers)) = way.split_last() else { continue };
            nesting.ways.push((way, nanos));
            *nesting.nested.entry(own.fingerprint).or_default() += nanos;
            nesting
                .callers
                .entry(own.fingerprint)
                .or_default()
                .extend(callers.last().map(|it| it.fingerprint));
            for (depth, caller) in callers.iter().enumerate() {
                if callers[..depth].iter().all(|outer| outer.fingerprint != caller.fingerprint) {
                    nesting.below.entry(caller.fingerprint).or_default().push((&way[depth + 1..], nanos));
                    if caller.fingerprint == own.fingerprint {
                        *nesting.recursive.entry(own.fingerprint).or_default() += nanos;
                    }
                }
            }
        }
        nesting
    }

    pub fn callers_with_time(&self) -> impl Iterator<Item = u64> {
        self.below.keys().copied()
    }

    pub fn inclusive(&self, fingerprint: u64, own: Seconds) -> Seconds {
        let below: i128 = self.below.get(&fingerprint).into_iter().flatten().map(|(_, nanos)| nanos).sum();
        Seconds(own.0 + below - self.recursive.get(&fingerprint).unwrap_or(&0))
    }

    pub fn callers(&self, fingerprint: u64) -> Vec<String> {
        self.callers.get(&fingerprint).into_iter().flatten().copied().map(statement_id).collect()
    }

    /// The outermost callers. `own` gives all of a statement's own time.
    pub fn roots(&self, own: impl Fn(u64) -> Seconds) -> Vec<Nested> {
        let mut roots = tree(&self.ways);
        for root in &mut roots {
            let fingerprint = u64::from_str_radix(&root.id, 16).unwrap_or(0);
            root.seconds = Seconds(own(fingerprint).0 - self.nested.get(&fingerprint).unwrap_or(&0));
            root.inclusive_s.0 += root.seconds.0;
        }
        roots.sort_by_key(|root| Reverse(root.inclusive_s));
        roots
    }

    pub fn children(&self, fingerprint: u64) -> Vec<Nested> {
        tree(self.below.get(&fingerprint).map_or(&[], Vec::as_slice))
    }
}

fn tree(ways: &[Way]) -> Vec<Nested> {
    let mut by_first = IndexMap::<u64, (&StatementName, Vec<Way>)>::default();
    for &(way, nanos) in ways {
        if let [first, rest @ ..] = way {
            by_first.entry(first.fingerprint).or_insert((first, Vec::new())).1.push((rest, nanos));
        }
    }
    let node = |(name, ways): (&StatementName, Vec<Way>)| Nested {
        id: statement_id(name.fingerprint),
        text: name.text.clone(),
        seconds: ways.iter().filter(|(rest, _)| rest.is_empty()).map(|&(_, nanos)| Seconds(nanos)).sum(),
        inclusive_s: ways.iter().map(|&(_, nanos)| Seconds(nanos)).sum(),
        children: tree(&ways),
    };
    let mut nodes: Vec<_> = by_first.into_values().map(node).collect();
    nodes.sort_by_key(|node| Reverse(node.inclusive_s));
    nodes
}
