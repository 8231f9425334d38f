//! Telling cumulative counts from those that restart, and taking the differences of the first.

use rustc_hash::FxHashMap;

use super::{
    Counts,
    snapshot::{Snapshot, Table},
};

/// A fall that is undone shows as growth of over this many times the one before.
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
            let Some(before) = latest.insert(name, table) else { continue };
            match table.since(before) {
                // A reset leaves little.
                None if tolerated == 0 && table.count() / 7 > before.count() / 10 => fell += 4,
                None => fell += 1,
                Some(added) if added.count() > 0 => grew += 1,
                Some(_) => {}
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
    /// Those from before the latest fall, until the counts have reached them again.
    before_fall: Option<FxHashMap<String, Table>>,
    has_just_fallen: bool,
    latest_growth: u64,
}

pub enum Change {
    Added(Vec<(String, Table)>),
    /// Since the snapshot before the last, in which some counts were only missing.
    AddedOverTwo(Vec<(String, Table)>),
    Fell,
    /// Back to what they were before a longer fall.
    Leapt,
}

fn added(now: &[(String, Table)], before: &FxHashMap<String, Table>) -> Option<Vec<(String, Table)>> {
    let since = |(name, table): &(String, Table)| {
        Some((name.clone(), table.since(before.get(name).unwrap_or(&Table::default()))?))
    };
    now.iter().map(since).collect()
}

fn count(tables: &[(String, Table)]) -> u64 {
    tables.iter().fold(0, |sum, (_, table)| sum.saturating_add(table.count()))
}

impl Differences {
    pub fn take(&mut self, tables: Vec<(String, Table)>) -> Change {
        let since_fall = self.before_fall.as_ref().and_then(|before| added(&tables, before));
        self.before_fall.take_if(|_| since_fall.is_some());
        let is_leap = |added: &[(String, Table)]| count(added) / LEAP > self.latest_growth;
        let change = match (added(&tables, &self.latest), since_fall) {
            (Some(leap), Some(both)) if is_leap(&leap) && self.has_just_fallen => Change::AddedOverTwo(both),
            (Some(leap), Some(_)) if is_leap(&leap) => Change::Leapt,
            (Some(added), _) => Change::Added(added),
            (None, _) => Change::Fell,
        };
        self.has_just_fallen = matches!(change, Change::Fell) && self.before_fall.is_none();
        match &change {
            Change::Added(added) | Change::AddedOverTwo(added) => self.latest_growth = count(added),
            Change::Fell => _ = self.before_fall.get_or_insert(std::mem::take(&mut self.latest)),
            Change::Leapt => {}
        }
        self.latest.extend(tables);
        change
    }
}
