//! All that the rules may look at.

use rustc_hash::FxHashMap;
use waitscope_model::{Party, Step};

use super::{cpu, group::quoted, habits, layers, outliers, slice::Slice};
use crate::catalog::Catalog;
use crate::details::Details;
use crate::profile::{Names, Profile};
use crate::sums::Sums;
use crate::timeline::Owner;
use crate::{Report, RowKind, Seconds};

pub(crate) struct Facts<'a> {
    pub(super) report: &'a Report,
    pub(super) catalog: &'a Catalog,
    pub(super) sums: &'a Sums,
    pub(super) details: &'a Details,
    pub(super) tails: Vec<outliers::Tail<'a>>,
    pub(super) lacks_cpu: bool,
    pub(super) trip_split: habits::TripSplit,
    pub(super) layers: Vec<layers::Notable>,
    /// All DB time, a standby's lock waits, and a trace's time between calls.
    pub(super) slices: Vec<Slice<'a>>,
    /// From a source that measures its statements apart from its DB time.
    pub(super) separate_statements: Option<Vec<Slice<'a>>>,
    pub(super) replay: Vec<Slice<'a>>,
    /// Time and number of the waits for each device or mount, by whether they read.
    latencies: FxHashMap<(&'a Step, bool), (i128, i128)>,
    /// Lock waits by their head.
    pub(super) heads: FxHashMap<HeadId<'a>, i128>,
}

pub(super) type HeadId<'a> = (Option<u32>, Option<&'a str>);

pub(super) fn head_id(party: &Party) -> HeadId<'_> {
    (party.pid, party.prepared.as_deref())
}

/// A statement too short to have been sampled is divided by layer as the `whole` is.
fn slices<'a>(
    profile: &'a Profile,
    whole: &Profile,
    statement: Option<usize>,
    names: &'a Names,
) -> impl Iterator<Item = Slice<'a>> + use<'a> {
    profile.pieces(names, whole).into_iter().map(move |(key, cell, layer)| Slice {
        row: names.row_name(key.row),
        state: key.slot.state,
        steps: names.causes.steps(key.slot.cause),
        nanos: cell.amount,
        waits: cell.waits.unwrap_or(0),
        statement,
        heavy: None,
        habit: None,
        layer,
        is_replay: false,
    })
}

impl<'a> Facts<'a> {
    pub fn new(report: &'a Report, sums: &'a Sums, catalog: &'a Catalog) -> Self {
        let (names, details) = (&catalog.names, &sums.details);
        let tails = outliers::tails(details, names);
        let trip_split = habits::TripSplit::of(report);
        let of_statement = |(at, statement): (usize, &'a crate::StatementReport)| {
            let Owner::Statement(position) = statement.owner else { return None };
            let mut own = slices(
                &sums.statements.get(&position)?.profile,
                &sums.profile,
                position.and(Some(at)),
                names,
            )
            .collect();
            if let Some(details) = position.and_then(|position| sums.statement_details.get(&position)) {
                habits::mark(
                    &mut own,
                    Some(at),
                    statement.variants,
                    details,
                    &tails,
                    !report.waits.is_empty(),
                    trip_split,
                );
            }
            Some(own)
        };
        let mut by_statement: Vec<_> =
            report.statements.iter().enumerate().filter_map(of_statement).flatten().collect();
        layers::agree_with_row(&mut by_statement, slices(&sums.profile, &sums.profile, None, names));
        let (mut all, separate_statements) = match report.statements_sum_to_db_time {
            true => (cpu::blame_heavy_statements(by_statement, report), None),
            false => {
                let mut all = slices(&sums.profile, &sums.profile, None, names).collect();
                habits::mark(&mut all, None, None, details, &[], true, trip_split);
                (all, Some(by_statement))
            }
        };
        let replay: Vec<_> = slices(&sums.replay, &sums.replay, None, names).collect();
        for wait in replay.iter().filter(|slice| slice.is_lock_wait()) {
            // It is the reader that is in the way, whatever slows the reader down.
            let rest = wait.head().map_or(0, |(_, rest)| rest.len().saturating_sub(1));
            all.push(Slice { steps: &wait.steps[..wait.steps.len() - rest], is_replay: true, ..*wait });
        }

        let mut latencies = FxHashMap::<_, (i128, i128)>::default();
        for slice in [&sums.profile, &sums.background].into_iter().flat_map(|it| slices(it, it, None, names))
        {
            if let (Some(place), Some(reads), None, None) =
                (slice.place(), slice.reads(), slice.head(), slice.throttle())
            {
                let (nanos, waits) = latencies.entry((place, reads)).or_default();
                (*nanos, *waits) = (*nanos + slice.nanos, *waits + i128::from(slice.waits));
            }
        }
        let mut heads = FxHashMap::default();
        for slice in all.iter().filter(|slice| slice.is_lock_wait()) {
            *heads.entry(slice.head().map(|(party, _)| head_id(party)).unwrap_or_default()).or_default() +=
                slice.nanos;
        }
        let lacks_cpu = sums.lacks_cpu(catalog);
        let facts = Self {
            report,
            catalog,
            sums,
            details,
            tails,
            lacks_cpu,
            trip_split,
            slices: all,
            separate_statements,
            replay,
            latencies,
            heads,
            layers: Vec::new(),
        };
        Self { layers: layers::notable(&facts), ..facts }
    }

    /// DB time without the delays that were asked for, which would dilute all else.
    pub(super) fn awake(&self) -> Seconds {
        self.report.profile.iter().filter(|row| row.kind != RowKind::Sleep).map(|row| row.seconds).sum()
    }

    /// By its position in the report's list.
    pub(super) fn details_of(&self, at: usize) -> Option<&'a Details> {
        let Owner::Statement(position) = self.report.statements[at].owner else { return None };
        self.sums.statement_details.get(&position?)
    }

    pub(super) fn name(&self, step: &Step) -> String {
        self.catalog.names.causes.name(step)
    }

    /// Its text, and that of its caller if it has just one.
    pub(super) fn statement(&self, at: usize) -> String {
        let statements = &self.report.statements;
        let caller = match &statements[at].callers[..] {
            [only] => statements.iter().find(|it| it.id == *only),
            _ => None,
        };
        let within = caller.map(|caller| format!(" inside {}", quoted(&caller.text))).unwrap_or_default();
        quoted(&statements[at].text) + &within
    }

    /// The mean length of a wait for it, without any throttling.
    pub(super) fn latency(&self, place: &Step, reads: bool) -> Option<Seconds> {
        let (nanos, waits) = self.latencies.get(&(place, reads))?;
        Some(Seconds(nanos / waits.max(&1)))
    }

    /// The quickest of the other devices that did enough of the same to tell.
    pub(super) fn quickest_peer(&self, place: &Step, reads: bool) -> Option<(&'a Step, Seconds)> {
        const ENOUGH_WAITS: i128 = 20;
        /// Shorter waits only met a request that was under way.
        const SHORTEST_REQUEST: i128 = 30_000;
        let peers = self.latencies.iter().filter(|((other, same), (nanos, waits))| {
            *other != place && *same == reads && *waits >= ENOUGH_WAITS && *nanos >= SHORTEST_REQUEST * waits
        });
        peers
            .map(|((other, _), (nanos, waits))| (*other, Seconds(nanos / waits)))
            .min_by_key(|&(_, mean)| mean)
    }

    pub(super) fn is_slow(&self, place: &Step, reads: bool) -> bool {
        const MILLISECOND: i128 = waitscope_model::MILLISECOND as i128;
        self.latency(place, reads).is_some_and(|Seconds(mean)| {
            let lags = self.quickest_peer(place, reads).is_some_and(|(_, peer)| mean >= 4 * peer.0);
            mean >= 5 * MILLISECOND || mean >= MILLISECOND && lags
        })
    }
}
