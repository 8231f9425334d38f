//! Leaving out the processes and files that matter little in a second, so that their causes merge.

use std::{cmp::Reverse, hash::Hash, rc::Rc};

use rustc_hash::{FxHashMap, FxHashSet};
use waitscope_model::{Nanos, Party};

use super::{
    definitions::Definitions,
    path::{PartyRef, Path, Root},
};

const MOST_HEADS: usize = 32;
/// In sampled time, a head is named if it is behind this share of it.
const NOTABLE_SHARE: f64 = 0.25;
const MOST_FILES: usize = 16;

pub struct Brevity<'a> {
    definitions: &'a Definitions,
    whole_heads: FxHashSet<PartyRef>,
    sampled_heads: FxHashSet<PartyRef>,
    files: FxHashSet<&'a str>,
    /// What stands for each process, and the same by their contents.
    nameless: FxHashMap<PartyRef, Rc<Party>>,
    kinds: FxHashSet<Rc<Party>>,
}

/// The `most` keys with the largest sums, of those that have `least` of all.
fn largest<K: Hash + Eq>(times: impl Iterator<Item = (K, f64)>, most: usize, least: f64) -> FxHashSet<K> {
    let mut sums = FxHashMap::<K, f64>::default();
    times.for_each(|(key, nanos)| *sums.entry(key).or_default() += nanos);
    let least = least * sums.values().sum::<f64>();
    let mut ranked: Vec<_> = sums.into_iter().filter(|&(_, nanos)| nanos >= least).collect();
    ranked.sort_by_key(|&(_, nanos)| Reverse(nanos as Nanos));
    ranked.into_iter().take(most).map(|(key, _)| key).collect()
}

fn head((path, nanos): (&Path, f64)) -> Option<(PartyRef, f64)> {
    Some((path.links.get(path.head())?.party.clone(), nanos))
}

impl<'a> Brevity<'a> {
    pub fn new<'p>(
        whole: impl Iterator<Item = (&'p Path, f64)> + Clone,
        sampled: impl Iterator<Item = (&'p Path, f64)> + Clone,
        definitions: &'a Definitions,
    ) -> Self {
        let file = |(path, nanos): (&Path, f64)| match path.root {
            Root::Io(io) => Some((&definitions.file(io.file)?.name.path[..], nanos)),
            _ => None,
        };
        Self {
            definitions,
            files: largest(whole.clone().chain(sampled.clone()).filter_map(file), MOST_FILES, 0.0),
            whole_heads: largest(whole.filter_map(head), MOST_HEADS, 0.0),
            sampled_heads: largest(sampled.filter_map(head), MOST_HEADS, NOTABLE_SHARE),
            nameless: FxHashMap::default(),
            kinds: FxHashSet::default(),
        }
    }

    pub fn shorten(&mut self, path: &mut Path, is_sampled: bool) {
        if let Root::Io(io) = &mut path.root {
            io.is_minor_file =
                self.definitions.file(io.file).is_some_and(|it| !self.files.contains(&it.name.path[..]));
        }
        let at = path.head();
        let named = if is_sampled { &self.sampled_heads } else { &self.whole_heads };
        let is_named = path.links.get(at).is_none_or(|head| named.contains(&head.party));
        if !is_named {
            path.links.drain(..at);
        }
        // Those that a sampled head waited for in turn are many, even where the head is one.
        let kept = if !is_named {
            0
        } else if is_sampled {
            1
        } else {
            usize::MAX
        };
        for link in path.links.iter_mut().skip(kept) {
            let stand_in = || {
                let client = link.party.0.client.clone().filter(|_| !link.party.0.is_session);
                let kind = Rc::new(Party { pid: None, client, ..Party::clone(&link.party.0) });
                self.kinds.insert(Rc::clone(&kind));
                self.kinds.get(&kind).map_or(Rc::clone(&kind), Rc::clone)
            };
            link.party =
                PartyRef(Rc::clone(self.nameless.entry(link.party.clone()).or_insert_with(stand_in)));
        }
    }
}
