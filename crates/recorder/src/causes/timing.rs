//! Joining sleeps into whole waits, and telling the ledger how long each took.

use waitscope_capture::{Sleep, Waker};
use waitscope_model::{LabelId, MILLISECOND, Nanos, WaitKind};

use super::{
    history::{Doing, History},
    naming::Naming,
};
use crate::{
    accounts::{Ledger, Owner},
    latencies::Awaited,
};

/// A process that woke less than this ago may yet sleep on in the same wait.
const LONGEST_BREAK: Nanos = 100 * MILLISECOND;

/// How far one process's sleeps have been timed.
#[derive(Clone, Copy, Default)]
pub struct Timing {
    until: Nanos,
    latest: Option<Wait>,
}

#[derive(Clone, Copy)]
struct Wait {
    owner: Owner,
    label: LabelId,
    blocked: Nanos,
    end: Nanos,
}

impl Wait {
    fn post(self, ledger: &mut Ledger) {
        if let Some(tally) = ledger.at(self.end - 1, self.owner) {
            tally.latencies.record(Awaited::Wait(self.label), self.blocked);
        }
    }
}

impl Timing {
    pub fn since(until: Nanos) -> Self {
        Self { until, latest: None }
    }

    /// Takes the sleeps that ended by `until`. A wait that began before the recording has no known length.
    pub fn advance(
        &mut self,
        history: &History,
        until: Nanos,
        is_last: bool,
        naming: &mut Naming,
        ledger: &mut Ledger,
    ) {
        let known = history.periods.back().map_or(0, |last| last.during.end).min(until);
        let mut at = history.sleep_after(self.until);
        while let Some(sleep) =
            history.sleeps.get(at).filter(|it| it.during.end <= known && !history.is_open(at))
        {
            self.add(history, sleep, naming, ledger);
            (self.until, at) = (sleep.during.end, at + 1);
        }
        let goes_on = |wait: &Wait| match history.sleeps.get(at) {
            Some(next) => next.resumes,
            None => !is_last && history.ended.is_none() && wait.end + LONGEST_BREAK > until,
        };
        self.latest.take_if(|wait| !goes_on(wait)).inspect(|wait| wait.post(ledger));
    }

    fn add(&mut self, history: &History, sleep: &Sleep, naming: &mut Naming, ledger: &mut Ledger) {
        let (end, before) = (sleep.during.end, self.latest.take());
        let before = before.filter(|wait| {
            if !sleep.resumes {
                wait.post(ledger);
            }
            sleep.resumes
        });
        let Some(Doing::Work { owner, .. }) =
            history.periods_after(end.saturating_sub(1)).next().map(|it| it.doing)
        else {
            return;
        };
        if let Waker::Device { device, issued, .. } = sleep.waker
            && (ledger.recorded.start..end).contains(&issued)
            && let Some((name, tally)) = naming.storage.disk_name(device).zip(ledger.at(end - 1, owner))
        {
            tally.latencies.record(Awaited::Device(name), end - issued);
        }
        let label = naming.labels.known(sleep.wait).filter(|(_, wait)| wait.kind != WaitKind::Idle);
        let is_whole =
            if sleep.resumes { before.is_some() } else { sleep.during.start >= ledger.recorded.start };
        let blocked = before.map_or(0, |wait| wait.blocked) + sleep.during.duration();
        self.latest = label.filter(|_| is_whole).map(|&(label, _)| Wait { owner, label, blocked, end });
    }
}
