//! Folding the seconds that are shown, and keeping the results for as long as they hold.

use std::collections::BTreeMap;
use std::ops::Range;
use std::rc::Rc;
use std::time::{Duration, Instant};

use waitscope_analysis::{Digest, Error, Filter, Fold, Report};
use waitscope_model::{Dimension, Record, Work};

use super::Past;

fn fill(mut fold: Fold, past: &dyn Past, range: Range<i64>) -> Fold {
    let mut is_recording = false;
    past.replay(range, &mut |record| match record {
        // A recording writes it up to ten seconds late, so a replay would show what the live screen could not.
        Record::Total(total) if is_recording && total.key.work == Work::Idle => {}
        _ => {
            if let Record::Source(source) = record {
                is_recording = source.knows(Dimension::State);
            }
            fold.add_borrowed(record);
        }
    });
    fold
}

pub fn report(past: &dyn Past, range: Range<i64>, filter: &Filter) -> Result<Report, Error> {
    fill(Fold::of_moment(filter), past, range).finish()
}

struct Folded {
    filter: Vec<String>,
    seconds: Vec<(i64, u64)>,
    report: Result<Rc<Report>, Error>,
}

#[derive(Default)]
pub(super) struct Sight {
    /// That of the screen, and that of an opened page.
    reports: [Option<Folded>; 2],
    /// By second, with its version.
    digests: BTreeMap<i64, (u64, Digest)>,
    /// How long the screen's latest report took.
    pub effort: Duration,
}

impl Sight {
    pub fn report(
        &mut self,
        past: &dyn Past,
        range: Range<i64>,
        filter: &Filter,
        is_narrowed: bool,
    ) -> Result<Rc<Report>, Error> {
        let (seconds, arguments, started) = (past.seconds(range.clone()), filter.arguments(), Instant::now());
        let slot = &mut self.reports[usize::from(is_narrowed)];
        if let Some(known) = slot.as_ref().filter(|it| it.filter == arguments && it.seconds == seconds) {
            return known.report.clone();
        }
        let report = slot
            .insert(Folded { filter: arguments, seconds, report: report(past, range, filter).map(Rc::new) })
            .report
            .clone();
        self.effort = if is_narrowed { self.effort } else { started.elapsed() };
        report
    }

    pub fn digests(
        &mut self,
        past: &dyn Past,
        range: Range<i64>,
        filter: &Filter,
    ) -> impl Iterator<Item = (i64, &Digest)> + Clone {
        const MARGIN: i64 = 900;
        self.digests.retain(|second, _| (range.start - MARGIN..range.end + MARGIN).contains(second));
        for (second, version) in past.seconds(range.clone()) {
            if self.digests.get(&second).is_none_or(|(known, _)| *known != version) {
                self.digests.insert(
                    second,
                    (version, fill(Fold::for_digest(filter), past, second..second + 1).digest()),
                );
            }
        }
        self.digests.range(range).map(|(&second, (_, digest))| (second, digest))
    }
}
