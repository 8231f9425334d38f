//! The timeline that several reports of one period each make.

use serde::Serialize;

use crate::catalog::Catalog;
use crate::sums::Sums;
use crate::window::Epoch;
use crate::{Row, Seconds, WallTime};

#[derive(Clone, Debug, PartialEq, Serialize)]
pub struct Period {
    pub instance: Option<String>,
    pub from: Option<WallTime>,
    pub to: Option<WallTime>,
    pub db_time_s: Seconds,
    pub average_active_sessions: Option<f64>,
    pub profile: Vec<Row>,
}

/// The earliest first. One alone is the report itself.
pub(crate) fn list(sums: &Sums, catalog: &Catalog, epoch: Epoch) -> Vec<Period> {
    let mut stretches: Vec<_> = sums
        .coverage
        .stretches()
        .filter_map(|(it, range)| Some((range, it.source, sums.unsplit.get(&it.source)?)))
        .collect();
    stretches.sort_by_key(|&(range, source, _)| (range, source));
    let periods = stretches.iter().filter(|_| stretches.len() > 1).map(|(range, source, unsplit)| {
        let source = &catalog.sources[*source].source;
        Period {
            instance: source.instance.clone(),
            from: source.clock.and(epoch.wall_time(range.start)),
            to: source.clock.and(epoch.wall_time(range.end)),
            db_time_s: unsplit.profile.seconds(),
            average_active_sessions: unsplit.profile.seconds().share_of(Seconds(range.duration())),
            profile: unsplit.profile.rows(&catalog.names),
        }
    });
    periods.collect()
}
