//! Joining sleeps into whole waits, where no marks time them, and telling the ledger how long each took.

use waitscope_capture::{Sleep, Waker};
use waitscope_model::{LabelId, MILLISECOND, Nanos, WaitKind, probe::Plan};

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
    /// The same for its marked waits.
    pub known: Nanos,
    latest: Option<Wait>,
}

#[derive(Clone, Copy)]
struct Wait {
    owner: Owner,
    label: LabelId,
    /// Of a joined one, the time that it was blocked.
    length: Nanos,
    end: Nanos,
}

impl Wait {
    fn post(self, ledger: &mut Ledger) {
        if let Some(tally) = ledger.at(self.end - 1, self.owner) {
            tally.latencies.record(Awaited::Wait(self.label), self.length);
        }
    }
}

/// Of the work that ends at `end`.
fn owner_at(history: &History, end: Nanos) -> Option<Owner> {
    match history.periods_after(end.saturating_sub(1)).next()?.doing {
        Doing::Work { owner, .. } => Some(owner),
        Doing::Idle { .. } => None,
    }
}

fn label_of(word: u32, naming: &Naming) -> Option<LabelId> {
    naming.labels.known(word).filter(|(_, wait)| wait.kind != WaitKind::Idle).map(|&(label, _)| label)
}

impl Timing {
    pub fn since(until: Nanos) -> Self {
        Self { until, known: until, latest: None }
    }

    /// Takes the sleeps that ended by `until`. A wait that began before the recording has no known length.
    pub fn advance(
        &mut self,
        history: &History,
        until: Nanos,
        is_last: bool,
        plan: &Plan,
        naming: &mut Naming,
        ledger: &mut Ledger,
    ) {
        let known = history.periods.back().map_or(0, |last| last.during.end).min(until);
        self.known = known;
        for timed in history.timed_waits.iter().take_while(|it| it.during.end <= known) {
            let (end, is_whole) = (timed.during.end, timed.during.start >= ledger.recorded.start);
            if let Some((owner, label)) =
                owner_at(history, end).zip(label_of(timed.wait, naming)).filter(|_| is_whole)
            {
                Wait { owner, label, length: timed.during.duration(), end }.post(ledger);
            }
        }
        let mut at = history.sleep_after(self.until);
        while let Some(sleep) =
            history.sleeps.get(at).filter(|it| it.during.end <= known && !history.is_open(at))
        {
            self.add(history, sleep, naming, ledger);
            self.latest.take_if(|_| plan.times_wait(sleep.wait));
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
        let Some(owner) = owner_at(history, end) else { return };
        if let Waker::Device { device, issued, .. } = sleep.waker
            && (ledger.recorded.start..end).contains(&issued)
            && let Some((name, tally)) = naming.storage.disk_name(device).zip(ledger.at(end - 1, owner))
        {
            tally.latencies.record(Awaited::Device(name), end - issued);
        }
        let is_whole =
            if sleep.resumes { before.is_some() } else { sleep.during.start >= ledger.recorded.start };
        let length = before.map_or(0, |wait| wait.length) + sleep.during.duration();
        self.latest =
            label_of(sleep.wait, naming).filter(|_| is_whole).map(|label| Wait { owner, label, length, end });
    }
}
