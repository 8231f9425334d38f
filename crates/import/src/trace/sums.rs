//! A map for sums, quick for the key that was used last, since lines come in runs.

use std::hash::Hash;

use rustc_hash::FxHashMap;

pub struct Sums<K, V> {
    positions: FxHashMap<K, u32>,
    entries: Vec<(K, V)>,
    latest: usize,
}

impl<K, V> Default for Sums<K, V> {
    fn default() -> Self {
        Self { positions: FxHashMap::default(), entries: Vec::new(), latest: 0 }
    }
}

impl<K: Copy + Eq + Hash, V> Sums<K, V> {
    #[inline(always)]
    pub fn of(&mut self, key: K, new: impl FnOnce() -> V) -> &mut V {
        if self.entries.get(self.latest).is_none_or(|(latest, _)| *latest != key) {
            self.latest = match self.positions.get(&key) {
                Some(&position) => position as usize,
                None => self.insert(key, new()),
            };
        }
        &mut self.entries[self.latest].1
    }

    #[cold]
    fn insert(&mut self, key: K, value: V) -> usize {
        self.positions.insert(key, self.entries.len() as u32);
        self.entries.push((key, value));
        self.entries.len() - 1
    }

    #[inline]
    pub fn len(&self) -> usize {
        self.entries.len()
    }

    pub fn values(&self) -> impl Iterator<Item = &V> {
        self.entries.iter().map(|(_, value)| value)
    }

    /// In the order of their first use.
    pub fn take(&mut self) -> Vec<(K, V)> {
        self.positions.clear();
        std::mem::take(&mut self.entries)
    }
}
