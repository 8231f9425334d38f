//! What was lost, and what else a reader must know before trusting the figures.

use std::collections::BTreeMap;

use waitscope_model::{Loss, LossKind, MILLISECOND};

use crate::units::seconds;
use crate::{ClientReport, IndexSet, LossReport, Report, RowKind, SplitMethod};

/// A badly damaged file has a note for every chunk.
const MOST_NOTES: usize = 10;

pub(crate) const NO_CPU: &str =
    "CPU was not reported: every call has c=0. Any time on the CPU is therefore Unaccounted.";

pub(crate) const OVERLAP: &str =
    "Two recordings of one instance overlap, so the time that both hold is counted twice.";

#[derive(Clone, Default)]
pub(crate) struct Losses(BTreeMap<LossKind, (u64, IndexSet<String>)>);

impl Losses {
    /// Whether a loss affects only its own interval, so that a time filter may leave it out.
    pub fn is_passing(loss: &Loss) -> bool {
        use LossKind::*;
        let passes = match loss.kind {
            TaskTableFull => false,
            UncountedExecutions | UnknownProcesses | SlowCallsDropped | Restart | Suspension => true,
            other => other.counts_events(),
        };
        passes && loss.interval.duration() > 0
    }

    pub fn add(&mut self, loss: Loss) {
        if loss.count > 0 || loss.note.is_some() {
            let (count, notes) = self.0.entry(loss.kind).or_default();
            *count = count.saturating_add(loss.count);
            notes.extend(loss.note);
        }
    }

    /// Both sets of losses as one list.
    pub fn list_with(self, other: Self) -> Vec<LossReport> {
        let mut all = self.0;
        for (kind, (count, notes)) in other.0 {
            let sum = all.entry(kind).or_default();
            sum.0 = sum.0.saturating_add(count);
            sum.1.extend(notes);
        }
        all.into_iter()
            .map(|(kind, (count, notes))| LossReport { kind, count, notes: notes.into_iter().collect() })
            .collect()
    }
}

pub(crate) fn lost_events(losses: &[LossReport]) -> u64 {
    losses.iter().filter(|loss| loss.kind.counts_events()).fold(0, |sum, loss| sum.saturating_add(loss.count))
}

pub(crate) fn of_loss(loss: &LossReport) -> Vec<String> {
    let mut sentences: Vec<_> = loss.kind.explain(loss.count).into_iter().collect();
    sentences.extend(loss.notes.iter().take(MOST_NOTES).cloned());
    if loss.notes.len() > MOST_NOTES {
        let more = loss.notes.len() - MOST_NOTES;
        sentences.push(format!("There are {more} more like this, under \"losses\" in the JSON report."));
    }
    if sentences.is_empty() {
        sentences.push(format!("Some of the recording is missing ({:?}: {}).", loss.kind, loss.count));
    }
    sentences
}

pub(crate) fn of_report(report: &Report) -> Vec<String> {
    let mut warnings: Vec<_> = report.losses.iter().flat_map(of_loss).collect();
    let hidden = report.statements.iter().fold(0u64, |sum, it| sum.saturating_add(it.hidden_executions));
    if hidden > 0 {
        warnings.push(format!(
            "Executions that were pipelined with another statement: {hidden}. Pipelining hides where one \
             statement ends, so their CPU time may be under a neighbour. Those prepared before the recording \
             began may be missing."
        ));
    }
    let truncated = report.statements.iter().filter(|it| it.truncated && it.variants.is_none()).count();
    if truncated > 0 {
        warnings.push(format!(
            "Statements whose text is truncated: {truncated}. Those that begin alike are counted as one. \
             PostgreSQL shows more with a higher track_activity_query_size."
        ));
    }
    warnings
}

pub(crate) fn notes(report: &Report) -> Vec<String> {
    let is_negative =
        |rows: &[crate::Row]| rows.iter().any(|row| row.kind == RowKind::Unaccounted && row.seconds.0 < 0);
    let overlaps =
        is_negative(&report.profile) || report.statements.iter().any(|it| is_negative(&it.profile));
    let note = "Unaccounted is negative where CPU and waits overlap: CPU that is used during a wait is counted in both, \
                and CPU time is measured more coarsely than elapsed time.";
    let is_numbered =
        |lock: &str| lock.rsplit_once("relation ").is_some_and(|(_, name)| name.parse::<u32>().is_ok());
    let lacks_names =
        report.blocking.iter().flat_map(|tree| &tree.waiters).any(|waiter| is_numbered(&waiter.lock));
    let notes = [
        (overlaps, note),
        (
            report.io.iter().any(|io| !io.in_statements),
            "In the tables of I/O, * marks what background processes did, and sessions outside their statements.",
        ),
        (lacks_names, "Relations have their names where a recording was made with --connect."),
    ];
    let notes = notes.into_iter().filter(|&(applies, _)| applies).map(|(_, note)| note.to_owned());
    notes.chain(of_clients(&report.clients)).collect()
}

fn of_clients(clients: &[ClientReport]) -> impl Iterator<Item = String> {
    let pooled = clients.iter().find_map(|it| it.pooler.as_ref()).map(|pooler| {
        format!(
            "Clients connect through {pooler}, so round trips are those to it. Its queue and the network beyond \
             it are not measured, and their time is in the client's."
        )
    });
    let is_inflated = |it: &&ClientReport| {
        let (least, smoothed) = (it.exchanges.round_trip_s, it.exchanges.smoothed_round_trip_s);
        least.zip(smoothed).is_some_and(|(least, smoothed)| smoothed.0 > 2 * least.0 + MILLISECOND as i128)
    };
    let inflated = clients.iter().find(is_inflated).map(|it| {
        format!(
            "For {}, `ss -i` would show an RTT of {}. That mean includes delayed acknowledgements, so this report \
             uses the kernel's least.",
            it.name(),
            seconds(it.exchanges.smoothed_round_trip_s.unwrap_or_default().as_f64())
        )
    });
    let floor = clients.iter().any(|it| it.exchanges.method == Some(SplitMethod::Floor)).then(|| {
        "A trace's RTT is the floor of its waits for the client, so it includes the least that the client does."
            .to_owned()
    });
    [pooled, inflated, floor].into_iter().flatten()
}
