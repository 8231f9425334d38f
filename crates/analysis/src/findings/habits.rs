//! Marks the time that goes to an application's habits, which only a source that sees every call shows.

use std::sync::LazyLock;

use waitscope_model::{CallSums, Phase};

use super::{outliers, slice::Slice};
use crate::details::Details;
use crate::{Report, RowKind, RowName, Seconds, SplitMethod};

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub(super) enum Habit {
    /// Parsing texts that differ only in their literals.
    Literals,
    Parsing,
    RowByRow,
    /// Waits far longer than the others of their event.
    Outlier,
    /// The two parts of short waits for the client.
    Network,
    RoundTrip,
    Pause,
}

const MANY_VARIANTS: u64 = 10;
const MANY_FETCHES: i64 = 50;
/// Drivers fetch 10 or 15 rows at a time unless told otherwise.
const FEW_ROWS: i64 = 20;
/// Nanoseconds that a fetch call, and a visit to a cached block, may cost of themselves.
const MOST_PER_FETCH: i64 = 100_000;
const MOST_PER_BLOCK: i64 = 20_000;

static BETWEEN_CALLS: LazyLock<RowName> =
    LazyLock::new(|| RowName::new("between calls", "Idle", RowKind::Idle));

/// Moves up to `budget` of the slices that are `wanted` into new ones with the habit. Gives what it moved.
pub(super) fn carve(
    slices: &mut Vec<Slice>,
    habit: Habit,
    budget: i128,
    wanted: impl Fn(&Slice) -> bool,
) -> i128 {
    let mut left = budget.max(0);
    for at in 0..slices.len() {
        let slice = slices[at];
        let nanos = slice.nanos.min(left);
        if nanos > 0 && slice.habit.is_none() && wanted(&slice) {
            slices[at].nanos -= nanos;
            slices.push(Slice { habit: Some(habit), nanos, waits: 0, ..slice });
            left -= nanos;
        }
    }
    budget.max(0) - left
}

/// Their waits for disks and locks stay with those causes.
fn carve_calls(slices: &mut Vec<Slice>, habit: Habit, calls: CallSums) {
    let cpu = if calls.cpu > 0 { calls.cpu.min(calls.elapsed) } else { calls.elapsed };
    let mut left =
        i128::from(calls.elapsed) - carve(slices, habit, cpu.into(), |slice| slice.row.kind == RowKind::Cpu);
    for kind in [RowKind::Latch, RowKind::Unaccounted] {
        left -= carve(slices, habit, left, |slice| slice.row.kind == kind);
    }
}

fn fetches_row_by_row(details: &Details) -> bool {
    let (fetches, executions) = (details.phase(Phase::Fetch), details.phase(Phase::Execute).count);
    fetches.count >= MANY_FETCHES.max(executions.saturating_mul(10))
        && fetches.rows / fetches.count < FEW_ROWS
}

/// Of a trace's short waits for its client.
#[derive(Clone, Copy)]
pub(super) struct TripSplit {
    pub network_share: f64,
    /// The two parts make findings of their own, unless only their sum outweighs the calls.
    pub is_split: bool,
}

impl TripSplit {
    pub fn of(report: &Report) -> Self {
        let traced = || {
            report.clients.iter().map(|it| &it.exchanges).filter(|it| it.method == Some(SplitMethod::Floor))
        };
        let network: Seconds = traced().filter_map(|it| it.network_s).sum();
        let client: Seconds = traced().map(|it| it.client_s).sum();
        let both = Seconds(network.0 + client.0);
        Self {
            network_share: network.share_of(both).unwrap_or(0.0),
            is_split: network.0 > 0 && !(network.max(client)..both).contains(&report.db_time_s),
        }
    }
}

/// `slices` are of one statement, or of a source that does not tell statements apart.
pub(super) fn mark<'a>(
    slices: &mut Vec<Slice<'a>>,
    statement: Option<usize>,
    variants: Option<u64>,
    details: &Details,
    tails: &[outliers::Tail],
    has_waits: bool,
    split: TripSplit,
) {
    let parses = details.phase(Phase::Parse);
    let has_literals = variants >= Some(MANY_VARIANTS) && parses.misses >= MANY_VARIANTS as i64;
    carve_calls(slices, if has_literals { Habit::Literals } else { Habit::Parsing }, parses);
    let executes = details.phase(Phase::Execute);
    if has_literals && executes.misses.saturating_mul(2) > executes.count {
        // The optimizer's work was put off until the execution.
        let on_blocks = executes.query.saturating_add(executes.current).saturating_mul(MOST_PER_BLOCK);
        let cpu = executes.cpu.saturating_sub(on_blocks).max(0);
        carve_calls(slices, Habit::Literals, CallSums { cpu, elapsed: cpu, ..executes });
    }
    let is_row_by_row = fetches_row_by_row(details);
    if is_row_by_row {
        // Larger fetches save the calls, and not the work of finding the rows.
        let fetches = details.phase(Phase::Fetch);
        let most = fetches.count.saturating_mul(MOST_PER_FETCH);
        let calls = CallSums { cpu: fetches.cpu.min(most), elapsed: fetches.elapsed.min(most), ..fetches };
        carve_calls(slices, Habit::RowByRow, calls);
    }
    tails.iter().for_each(|tail| tail.mark(slices, details));

    // Where waits are traced, a gap is lines that are missing, and not the client's doing.
    let waited = details.idle - if has_waits { details.gaps } else { 0 };
    let trips = details.round_trips.1.min(waited);
    let network =
        if split.is_split && !is_row_by_row { (trips as f64 * split.network_share) as i128 } else { 0 };
    for (habit, nanos) in [
        (Habit::Network, network),
        (if is_row_by_row { Habit::RowByRow } else { Habit::RoundTrip }, trips - network),
        (Habit::Pause, waited - trips),
    ] {
        let slice = Slice {
            row: &BETWEEN_CALLS,
            state: None,
            steps: &[],
            nanos,
            waits: 0,
            statement,
            heavy: None,
            habit: Some(habit),
            layer: None,
            is_replay: false,
        };
        slices.extend((nanos != 0).then_some(slice));
    }
}
