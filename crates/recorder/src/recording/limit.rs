//! Giving up detail, step by step, while a recording costs more than it may.

use waitscope_host::monotonic_now;
use waitscope_model::{LossKind, Nanos, SECOND};

use super::Recording;
use crate::{Ending, Notice, cost::Verdict, server};

const STOPPED: (&str, Option<Ending>) = ("stopped early", Some(Ending::CostLimit));

impl Recording {
    pub(super) fn keep_to_limit(
        &mut self,
        percent: f64,
        elapsed: Nanos,
        notify: &mut impl FnMut(Notice),
    ) -> Option<Ending> {
        let (action, ending) = match self.limit.judge(percent) {
            Verdict::Continue => return None,
            // There is nothing to give up but what was asked for.
            Verdict::Shed if self.stacks.is_some_and(|it| it.alone) => STOPPED,
            Verdict::Shed if self.probes.shed_stacks() => {
                self.limit.forgive();
                (
                    "stopped taking stacks, so that layers and functions are of the time before. A lower --frequency costs less",
                    None,
                )
            }
            Verdict::Shed if self.detail.is_some() => {
                self.limit.forgive();
                self.is_shedding_detail = true;
                let action = match server::times_waits(self.accounts.instance()) {
                    true => "went on at the light level: a second later, system calls and single events end",
                    false => {
                        "went on at the light level: a second later, system calls end, and only waits that blocked are counted"
                    }
                };
                (action, None)
            }
            // Their traps are most of the cost, and the server's own time.
            Verdict::Shed if self.accounts.shed_marks() => {
                self.limit.forgive();
                match self.probes.revise_plan(self.accounts.instance().plan()) {
                    Ok(()) => (
                        "took its probes off the server's functions: from then on there are states and causes, \
                         and no wait events or statements. To get them back, start a new recording, with a higher --max-cost",
                        None,
                    ),
                    Err(_) => STOPPED,
                }
            }
            Verdict::Shed => {
                self.probes.shed_statements();
                self.accounts.shed_statements();
                (
                    "shed detail to its end: time is under \"(other statements)\", waits have no causes, and executions are not counted. \
                     To get them back, start a new recording, with a higher --max-cost",
                    None,
                )
            }
            Verdict::Stop => STOPPED,
        };
        let note = format!(
            "At {}, after {} s, the recording cost {percent:.2}% of the machine, over the --max-cost of {}%, so it {action}.",
            jiff::ZonedDateTime::now().strftime("%F %T"),
            elapsed / SECOND,
            self.limit.percent
        );
        self.note(LossKind::CostLimit, monotonic_now(), note, notify);
        ending
    }
}
