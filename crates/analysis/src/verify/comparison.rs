//! The second reading: both files side by side, in the order of their waits' ends.

use std::{collections::VecDeque, iter::Fuse};

use waitscope_model::{LossKind, Record};

use super::{
    MICROSECOND, Plan, Time, Unverifiable, Verification,
    pairing::{LOOKAHEAD, Step, next_step},
    tally::Tally,
    waits::{During, Seen, Wait, Waits},
};

/// How many of a capture's waits are held to be put in order, as one may be written before those nested in it.
const MOST_HELD: usize = 4096;
/// A wait this close to the start or the end of a recording may not have been seen.
const EDGE: Time = 1000 * MICROSECOND;

/// It is given the capture's records, and takes the trace's as it needs them.
pub struct Comparison<Trace> {
    plan: Plan,
    trace: Fuse<Trace>,
    of_trace: Waits,
    of_capture: Waits,
    traced: VecDeque<Wait>,
    captured: VecDeque<Wait>,
    tally: Tally,
    losses: Losses,
}

/// Within the overlap.
#[derive(Default)]
struct Losses {
    /// By the gaps that may be this session's.
    marked: u64,
    /// By the recording's count for all sessions.
    counted: u64,
    has_gaps: bool,
    is_damaged: bool,
}

impl<Trace: Iterator<Item = Record>> Comparison<Trace> {
    pub fn new(plan: Plan, trace: Trace) -> Self {
        let (of_trace, of_capture, traced, captured, losses) = Default::default();
        let tally = Tally::new(plan.recorded.start, plan.offset.nanos);
        Self { plan, trace: trace.fuse(), of_trace, of_capture, traced, captured, tally, losses }
    }

    pub fn add(&mut self, record: &Record) {
        let Self { plan, of_capture, captured, losses, .. } = self;
        let matters = |during: During| during.overlap(plan.overlap) >= 0;
        if let Record::Loss(loss) = record
            && matters(loss.interval.into())
        {
            losses.is_damaged |= loss.kind == LossKind::Damage;
            if loss.kind == LossKind::EventsDropped {
                losses.counted = losses.counted.saturating_add(loss.count);
            }
        }
        of_capture.add(record, &mut |who, seen| {
            let is_own = who.is_none_or(|who| plan.matched_by.joins(plan.captured, who));
            match seen {
                Seen::Wait(wait) if is_own => {
                    captured.insert(captured.partition_point(|it| it.during.end <= wait.during.end), wait)
                }
                Seen::Wait(_) => {}
                Seen::Gap(during, events) => {
                    losses.has_gaps = true;
                    if is_own && matters(during) {
                        losses.marked = losses.marked.saturating_add(events);
                    }
                }
            }
        });
        while self.captured.len() > MOST_HELD {
            self.step();
        }
    }

    fn read_trace(&mut self) {
        let Self { plan, trace, of_trace, traced, .. } = self;
        while traced.len() < LOOKAHEAD
            && let Some(record) = trace.next()
        {
            of_trace.add(&record, &mut |who, seen| {
                if let Seen::Wait(wait) = seen
                    && who.is_some_and(|who| who.session() == plan.traced.session())
                {
                    traced.push_back(Wait { during: wait.during.moved(-plan.offset.nanos), ..wait });
                }
            });
        }
    }

    /// `None` once both files have ended.
    fn step(&mut self) -> Option<()> {
        self.read_trace();
        let During { start, end } = self.plan.recorded;
        match next_step(&self.traced, &self.captured)? {
            Step::Pair => match (self.traced.pop_front()?, self.captured.pop_front()?) {
                // The probes did not see it begin.
                (traced, captured) if traced.during.start.min(captured.during.start) <= start => {
                    self.tally.pass_over(1, 1)
                }
                (traced, captured) => self.tally.add(Some(traced), Some(captured)),
            },
            Step::OnlyTraced => match self.traced.pop_front()? {
                wait if wait.during.start < start + EDGE || wait.during.end > end - EDGE => {
                    self.tally.pass_over(1, 0)
                }
                wait => self.tally.add(Some(wait), None),
            },
            Step::OnlyCaptured => match (self.captured.pop_front()?, self.traced.front()) {
                (wait, Some(next)) if !next.follows_pause => self.tally.add(None, Some(wait)),
                _ => self.tally.pass_over(0, 1),
            },
        }
        Some(())
    }

    pub fn finish(mut self) -> Result<Verification, Unverifiable> {
        while self.step().is_some() {}
        // Gaps say whose events were lost. Without them, they may have been anyone's.
        let Losses { marked, counted, has_gaps, is_damaged } = self.losses;
        match if has_gaps { marked } else { counted } {
            0 if is_damaged => Err(Unverifiable::Damaged),
            0 => self.tally.finish(self.plan).ok_or(Unverifiable::NoOverlap),
            lost => Err(Unverifiable::LostEvents(lost)),
        }
    }
}
