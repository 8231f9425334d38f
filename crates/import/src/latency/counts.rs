//! Telling cumulative counts from those that restart, and taking the differences of the first.

use rustc_hash::FxHashMap;

use super::{
    Counts,
    snapshot::{Snapshot, Table},
};

/// A restart that is undone by the next snapshot shows as growth of over this many times the one before.
const LEAP: u64 = 4;

/// Counts that restart nearly always fall in some bucket, and cumulative ones only when they are reset.
/// `None` if these do not show which it is.
pub fn judge<'a>(snapshots: impl Iterator<Item = &'a Snapshot>) -> Option<Counts> {
    let (mut latest, mut grew, mut fell) = (FxHashMap::<&str, &Table>::default(), 0, 0);
    let (mut usual, mut tolerated) = (Counts::PerInterval, 0);
    for snapshot in snapshots {
        // Where the format says so, it takes more than one fall to doubt it.
        (usual, tolerated) = (snapshot.maker.usual_counts, i32::from(snapshot.maker.is_certain));
        if snapshot.starts_run {
            latest.clear();
        }
        for (name, table) in &snapshot.tables {
            match latest.insert(name, table).map(|before| table.since(before)) {
                Some(None) => fell += 1,
                Some(Some(added)) if added.count() > 0 => grew += 1,
                _ => {}
            }
        }
    }
    match usual {
        Counts::Cumulative if fell > grew + tolerated => Some(Counts::PerInterval),
        Counts::Cumulative => (grew > fell).then_some(Counts::Cumulative),
        Counts::PerInterval if grew >= 2 && grew > 3 * fell => Some(Counts::Cumulative),
        Counts::PerInterval => (fell > 0 && fell >= grew).then_some(Counts::PerInterval),
    }
}

#[derive(Default)]
pub struct Differences {
    latest: FxHashMap<String, Table>,
    /// Those from before the latest fall, until the next snapshot shows whether it lasts.
    before_fall: Option<FxHashMap<String, Table>>,
    latest_growth: u64,
}

pub enum Change {
    Added(Vec<(String, Table)>),
    /// Since the snapshot before the last, in which some counts were only missing.
    AddedOverTwo(Vec<(String, Table)>),
    Fell,
}

fn added(now: &[(String, Table)], before: &FxHashMap<String, Table>) -> Option<Vec<(String, Table)>> {
    let since = |(name, table): &(String, Table)| {
        Some((name.clone(), table.since(before.get(name).unwrap_or(&Table::default()))?))
    };
    now.iter().map(since).collect()
}

pub fn count(tables: &[(String, Table)]) -> u64 {
    tables.iter().fold(0, |sum, (_, table)| sum.saturating_add(table.count()))
}

impl Differences {
    pub fn take(&mut self, tables: Vec<(String, Table)>) -> Change {
        let over_two = self.before_fall.take().and_then(|before| added(&tables, &before));
        let change = match (added(&tables, &self.latest), over_two) {
            (Some(leap), Some(both)) if count(&leap) / LEAP > self.latest_growth => {
                Change::AddedOverTwo(both)
            }
            (Some(added), _) => Change::Added(added),
            (None, _) => Change::Fell,
        };
        match &change {
            Change::Added(added) | Change::AddedOverTwo(added) => self.latest_growth = count(added),
            Change::Fell => self.before_fall = Some(std::mem::take(&mut self.latest)),
        }
        self.latest.extend(tables);
        change
    }
}
