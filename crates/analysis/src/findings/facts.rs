//! All that the rules may look at.

use rustc_hash::FxHashMap;
use waitscope_model::{Party, Step};

use super::{cpu, group::quoted, slice::Slice};
use crate::profile::{Names, Profile};
use crate::sums::Sums;
use crate::timeline::Owner;
use crate::{Report, Seconds};

pub(crate) struct Facts<'a> {
    pub(super) report: &'a Report,
    names: &'a Names,
    /// All DB time, and a standby's lock waits.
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

fn slices<'a>(
    profile: &'a Profile,
    statement: Option<usize>,
    names: &'a Names,
) -> impl Iterator<Item = Slice<'a>> {
    profile.cells().map(move |(key, cell)| Slice {
        row: names.row_name(key.row),
        state: key.slot.state,
        steps: names.causes.steps(key.slot.cause),
        nanos: cell.amount,
        waits: cell.waits.unwrap_or(0),
        statement,
        heavy: None,
        is_replay: false,
    })
}

impl<'a> Facts<'a> {
    pub fn new(report: &'a Report, sums: &'a Sums, names: &'a Names) -> Self {
        let of_statement = |(at, statement): (usize, &'a crate::StatementReport)| {
            let Owner::Statement(position) = statement.owner else { return None };
            Some(slices(
                &sums.statements.get(&position)?.profile,
                Some(at).filter(|_| position.is_some()),
                names,
            ))
        };
        let by_statement: Vec<_> =
            report.statements.iter().enumerate().filter_map(of_statement).flatten().collect();
        let (mut all, separate_statements) = match report.statements_sum_to_db_time {
            true => (cpu::blame_heavy_statements(by_statement, report), None),
            false => (slices(&sums.profile, None, names).collect(), Some(by_statement)),
        };
        let replay: Vec<_> = slices(&sums.replay, None, names).collect();
        for wait in replay.iter().filter(|slice| slice.is_lock_wait()) {
            // It is the reader that is in the way, whatever slows the reader down.
            let rest = wait.head().map_or(0, |(_, rest)| rest.len().saturating_sub(1));
            all.push(Slice { steps: &wait.steps[..wait.steps.len() - rest], is_replay: true, ..*wait });
        }

        let mut latencies = FxHashMap::<_, (i128, i128)>::default();
        for slice in [&sums.profile, &sums.background].into_iter().flat_map(|it| slices(it, None, names)) {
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
        Self { report, names, slices: all, separate_statements, replay, latencies, heads }
    }

    pub(super) fn name(&self, step: &Step) -> String {
        self.names.causes.name(step)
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
        let peers = self.latencies.iter().filter(|((other, same), (_, waits))| {
            *other != place && *same == reads && *waits >= ENOUGH_WAITS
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
