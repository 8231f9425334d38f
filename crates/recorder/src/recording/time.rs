//! What is said when time jumps: the host's clock is set, or the recorder has not run.

use waitscope_model::{ClockAnchor, Loss, LossKind, Nanos, SECOND};

use super::Recording;
use crate::{Notice, server};

/// A leap second is twice this. Slewing moves both clocks alike.
const LEAST_STEP: Nanos = SECOND / 2;

fn step(before: ClockAnchor, now: ClockAnchor) -> Option<String> {
    let step = now.unix_nanos.saturating_sub(before.unix_nanos_at(now.monotonic));
    let (way, seconds) =
        (if step < 0 { "back" } else { "forward" }, step.unsigned_abs() as f64 / SECOND as f64);
    (step.unsigned_abs() >= LEAST_STEP).then(|| format!("{way} by {seconds:.1} s"))
}

impl Recording {
    pub(super) fn watch_time(&mut self, notify: &mut impl FnMut(Notice)) {
        if let Some(gap) = self.accounts.take_suspension() {
            let note = format!(
                "The recorder was stopped or held up from {}, and the {} s from then are left out.",
                server::time_of(gap.start),
                gap.duration() / SECOND
            );
            notify(Notice::Warning(note.clone()));
            // A report takes just this interval off its length.
            self.notes.push(Loss { interval: gap, kind: LossKind::Suspension, count: 1, note: Some(note) });
        }
        let now = server::clock_anchor();
        if let Some(step) = step(std::mem::replace(&mut self.clock, now), now) {
            let note = format!(
                "The host's clock was set {step}, to {}. Recorded time is measured by another clock, and is right. \
                 Times of day in one report all go by one setting, so those on the other side of the step are off by as much.",
                server::time_of(now.monotonic)
            );
            self.note(LossKind::ClockStep, now.monotonic, note, notify);
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_step_is_what_the_wall_clock_did_beyond_the_monotonic_one() {
        let at = |monotonic: Nanos, milliseconds: i64| ClockAnchor {
            monotonic: monotonic * SECOND,
            unix_nanos: milliseconds * 1_000_000,
            utc_offset_seconds: 0,
        };
        let steps = [101_100, 100_000, 161_000].map(|wall| step(at(5, 1000), at(105, wall)));
        assert_eq!(
            steps.each_ref().map(Option::as_deref),
            [None, Some("back by 1.0 s"), Some("forward by 60.0 s")]
        );
    }
}
