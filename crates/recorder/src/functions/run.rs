//! Draining the probes until it is time to stop. Slow output must never keep them on, so it has its own thread.

use std::{
    sync::{
        atomic::{AtomicU64, Ordering::Relaxed},
        mpsc::{TrySendError, sync_channel},
    },
    thread,
    time::Duration,
};

use waitscope_capture::functions::DEEPEST;
use waitscope_host::{monotonic_now, thread_cpu_time};
use waitscope_model::{CallEvent, MILLISECOND, Nanos};

use super::{Running, steps::Steps};
use crate::{
    Priority,
    cost::{self, CostLimit, Verdict},
    server,
};

const NAP: Duration = Duration::from_millis(20);
const JUDGE_EVERY: Nanos = 250 * MILLISECOND;
const BATCHES: usize = 16;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum FunctionsEnding {
    /// Its time was up, or it was told to stop.
    Done,
    ProcessEnded,
    CallLimit,
    CostLimit,
}

#[derive(Clone, Debug)]
pub struct FunctionsSummary {
    pub ending: FunctionsEnding,
    pub duration: Nanos,
    /// The probes' and our own.
    pub cpu_time: Nanos,
    pub cost_percent: f64,
    pub lost_events: u64,
    pub warnings: Vec<String>,
}

impl Running {
    fn too_costly(&self, percent: f64, steps: &Steps) -> String {
        let mut entries = self.probes.entries();
        entries.sort_unstable_by_key(|&(_, hits)| std::cmp::Reverse(hits));
        let busiest = entries.iter().take(3).filter(|(_, hits)| *hits > 0);
        let busiest: Vec<_> =
            busiest.map(|&(function, hits)| format!("{} ({hits})", steps.name(function))).collect();
        format!(
            "The probes cost {percent:.1}% of the machine, over the --max-cost of {}%, so tracing stopped early. \
             The most calls, shown or not, were of {}. Leave functions out with --except, or raise the limit.",
            self.max_cost,
            if busiest.is_empty() { "no function".to_owned() } else { busiest.join(", ") }
        )
    }

    /// `receive` is given what is new every few milliseconds, and says whether it wants more.
    pub fn run(
        mut self,
        duration: Option<Duration>,
        should_stop: impl Fn() -> bool,
        mut receive: impl FnMut(Vec<CallEvent>) -> bool + Send,
    ) -> FunctionsSummary {
        let (sender, batches) = sync_channel(BATCHES);
        let (receiver_time, began) = (&AtomicU64::new(0), thread_cpu_time());
        let mut steps = Steps::new(std::mem::take(&mut self.recipes), self.start, self.limit);
        let (deadline, mut limit) = (server::deadline(self.start, duration), CostLimit::new(self.max_cost));
        thread::scope(|scope| {
            scope.spawn(move || {
                for batch in batches {
                    if !receive(batch) {
                        break;
                    }
                    receiver_time.store(thread_cpu_time(), Relaxed);
                }
            });
            let _priority = Priority::raise();
            let used = |this: &Self| {
                this.probes.run_time() + thread_cpu_time() - began + receiver_time.load(Relaxed)
            };
            let (unjudged, mut warnings) = (used(&self), Vec::new());
            let mut judged = (self.start, unjudged);
            let ending = loop {
                self.probes.wait(NAP);
                let now = monotonic_now();
                // While the output is behind, events wait in the kernel, which counts what it must drop.
                if steps.ready.is_empty() {
                    self.probes.drain(now, |event| steps.add(event));
                }
                match sender.try_send(std::mem::take(&mut steps.ready)) {
                    Err(TrySendError::Full(batch)) => steps.ready = batch,
                    Err(TrySendError::Disconnected(_)) => break FunctionsEnding::Done,
                    Ok(()) => {}
                }
                if now >= judged.0 + JUDGE_EVERY {
                    let before = std::mem::replace(&mut judged, (now, used(&self)));
                    let percent = cost::percent(judged.1.saturating_sub(before.1), now - before.0, self.cpus);
                    // There is no detail to shed.
                    if limit.judge(percent) != Verdict::Continue {
                        warnings.push(self.too_costly(percent, &steps));
                        break FunctionsEnding::CostLimit;
                    }
                }
                if steps.is_full() || self.scope.has_ended() {
                    break FunctionsEnding::ProcessEnded;
                }
                if should_stop() || now >= deadline {
                    break FunctionsEnding::Done;
                }
            };
            self.probes.switch(false);
            let (end, cpu_time) = (monotonic_now(), used(&self).saturating_sub(unjudged));
            self.probes.take_off();
            self.probes.drain(monotonic_now(), |event| steps.add(event));
            let is_at_limit = steps.is_full() && ending != FunctionsEnding::CostLimit;
            steps.finish(end, |thread| self.probes.is_behind(thread));
            // The receiver may have had enough.
            let _ = sender.send(std::mem::take(&mut steps.ready));
            drop(sender);

            let (lost_events, duration) = (self.probes.lost(), end - self.start);
            warnings.extend((lost_events > 0).then(|| {
                format!(
                    "{lost_events} events were lost, so the counts are lower bounds, and calls that were open then have no \
                     duration. Choose fewer functions, write to a file, or give --summary."
                )
            }));
            warnings.extend((steps.too_deep > 0).then(|| {
                format!(
                    "{} calls lay under {DEEPEST} others. They are counted, and have no duration.",
                    steps.too_deep
                )
            }));
            let ending = if is_at_limit { FunctionsEnding::CallLimit } else { ending };
            let cost_percent = cost::percent(cpu_time, duration, self.cpus);
            FunctionsSummary { ending, duration, cpu_time, cost_percent, lost_events, warnings }
        })
    }
}
