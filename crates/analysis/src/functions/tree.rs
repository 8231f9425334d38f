//! Nesting each thread's calls. Its lines are held until its outermost call ends, so that threads do not mix.

use std::{path::PathBuf, sync::Arc};

use rustc_hash::FxHashMap;
use waitscope_model::{CallEnding, CallEvent, CallStep, FunctionName, MemoryDump, Nanos, Readings, SECOND};

use super::{
    Call, Dump, FunctionSums, Line, Moment, Value,
    sums::{Spent, Tally, seconds},
};
use crate::IndexMap;

const MOST_HELD: usize = 4096;
const LONGEST_HOLD: Nanos = SECOND;

struct Frame {
    call: Call,
    began: Option<Nanos>,
    probe_time: Nanos,
    /// Its opening line is out.
    is_open: bool,
    beneath: Nanos,
    repeated: Spent,
}

#[derive(Default)]
struct Lane {
    frames: Vec<Frame>,
    held: Vec<Line>,
    held_since: Option<Nanos>,
}

impl Lane {
    fn open_innermost(&mut self) {
        if let Some(frame) = self.frames.last_mut().filter(|frame| !frame.is_open) {
            frame.is_open = true;
            self.held.push(Line::Open(frame.call.clone()));
        }
    }

    /// Passes on to the callers what they must not count again.
    fn credit(&mut self, function: &FunctionName, beneath: Nanos, repeated: Spent) {
        self.frames.last_mut().into_iter().for_each(|parent| parent.beneath += beneath);
        if repeated.all > 0
            && let Some(outer) = self.frames.iter_mut().rfind(|it| *it.call.function == *function)
        {
            outer.repeated.add(repeated);
        }
    }
}

#[derive(Default)]
pub struct Tree {
    lanes: FxHashMap<Option<u32>, Lane>,
    tallies: IndexMap<Arc<FunctionName>, Tally>,
    last_id: u64,
    dump_folder: Option<PathBuf>,
    ready: Vec<Line>,
}

impl Tree {
    /// With a folder, each dump is given a file's name in it.
    pub fn new(dump_folder: Option<PathBuf>) -> Self {
        Self { dump_folder, ..Self::default() }
    }

    pub fn add(&mut self, CallEvent { thread, at, probe_time, step }: CallEvent) {
        let mut lane = self.lanes.remove(&thread).unwrap_or_default();
        lane.held_since = lane.held_since.or(at);
        match step {
            CallStep::Enter { function, is_tail, arguments } => {
                let mut call = Call {
                    tail_call: is_tail,
                    offset_s: at.map(seconds),
                    ..self.new_call(&mut lane, thread, function)
                };
                self.attach(&mut call, Moment::Entry, arguments);
                lane.frames.push(Frame {
                    call,
                    began: at,
                    probe_time,
                    is_open: false,
                    beneath: 0,
                    repeated: Spent::default(),
                });
            }
            CallStep::End(ending, readings) => {
                if let Some(mut frame) = lane.frames.pop() {
                    self.attach(&mut frame.call, Moment::Return, readings);
                    self.end(&mut lane, frame, ending, at, probe_time);
                }
            }
            CallStep::EarlierReturn(function, readings) => {
                let call = self.new_call(&mut lane, thread, function);
                let mut call = Call { began_earlier: true, ending: CallEnding::Returned, ..call };
                self.attach(&mut call, Moment::Return, readings);
                lane.held.push(Line::Close(call));
            }
            CallStep::Lost(events) => lane.held.push(Line::Lost { thread, events }),
        }
        if lane.frames.is_empty() || lane.held.len() >= MOST_HELD {
            self.ready.append(&mut lane.held);
        }
        if !lane.frames.is_empty() {
            self.lanes.insert(thread, lane);
        }
    }

    fn new_call(&mut self, lane: &mut Lane, thread: Option<u32>, function: Arc<FunctionName>) -> Call {
        lane.open_innermost();
        self.last_id += 1;
        Call {
            id: self.last_id,
            parent: lane.frames.last().map(|parent| parent.call.id),
            depth: lane.frames.len(),
            thread,
            function,
            tail_call: false,
            began_earlier: false,
            offset_s: None,
            seconds: None,
            probes_s: None,
            ending: CallEnding::StillRunning,
            arguments: Vec::new(),
            returned: Vec::new(),
            dumps: Vec::new(),
        }
    }

    fn attach(&self, call: &mut Call, moment: Moment, Readings { values, dumps }: Readings) {
        *if moment == Moment::Entry { &mut call.arguments } else { &mut call.returned } =
            values.into_iter().map(Value).collect();
        let file = |memory: &MemoryDump| {
            // The program chose its functions' names.
            let plain = |it: char| if it.is_ascii_alphanumeric() { it } else { '_' };
            let function: String = call.function.name.chars().take(64).map(plain).collect();
            let name = format!("{:04}-{function}-{}-{}.bin", call.id, memory.place, moment.name());
            self.dump_folder.as_ref().filter(|_| !memory.bytes.is_empty()).map(|folder| folder.join(name))
        };
        let dumps: Vec<_> =
            dumps.into_iter().map(|it| Dump { moment, file: file(&it), memory: it.into() }).collect();
        call.dumps.extend(dumps);
    }

    fn end(
        &mut self,
        lane: &mut Lane,
        frame: Frame,
        ending: CallEnding,
        at: Option<Nanos>,
        probe_time: Nanos,
    ) {
        let Frame { mut call, beneath, repeated, .. } = frame;
        let tally = self.tallies.entry(call.function.clone()).or_default();
        let is_timed = matches!(ending, CallEnding::Returned | CallEnding::TailCall);
        let length = at.zip(frame.began).filter(|_| is_timed).map(|(end, start)| end.saturating_sub(start));
        let spent =
            length.map(|all| Spent { all, probes: probe_time.saturating_sub(frame.probe_time).min(all) });
        tally.count(ending);
        spent.inspect(|&spent| tally.time(spent, beneath, repeated));
        lane.credit(&call.function, length.unwrap_or(beneath), spent.unwrap_or(repeated));
        (call.ending, call.seconds, call.probes_s) =
            (ending, length.map(seconds), spent.map(|it| seconds(it.probes)));
        lane.held.push(if frame.is_open { Line::Close(call) } else { Line::Whole(call) });
    }

    /// Lets out what has been held for long by `now`, so that a call that hangs is seen.
    pub fn release_slow(&mut self, now: Nanos) {
        for lane in self.lanes.values_mut() {
            if lane.held_since.take_if(|since| now >= *since + LONGEST_HOLD).is_some() {
                lane.open_innermost();
                self.ready.append(&mut lane.held);
            }
        }
    }

    pub fn take_lines(&mut self) -> impl Iterator<Item = Line> {
        self.ready.drain(..)
    }

    /// Ends the calls that are still open.
    pub fn end_all(&mut self, ending: CallEnding) {
        while let Some(&thread) = self.lanes.keys().next() {
            self.add(CallEvent {
                thread,
                at: None,
                probe_time: 0,
                step: CallStep::End(ending, Readings::default()),
            });
        }
    }

    /// The largest total first, and then the most calls.
    pub fn sums(self) -> Vec<FunctionSums> {
        let mut sums: Vec<_> =
            self.tallies.into_iter().map(|(function, tally)| tally.finish(function)).collect();
        sums.sort_by(|a, b| {
            let by_total = b.total_s.unwrap_or(-1.0).total_cmp(&a.total_s.unwrap_or(-1.0));
            by_total.then(b.calls.cmp(&a.calls)).then_with(|| a.function.cmp(&b.function))
        });
        sums
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    /// A letter enters that function, `.` returns and `!` leaves without return, each a second after the last.
    fn tree_of(steps: &str) -> Tree {
        let mut tree = Tree::default();
        for (second, letter) in (0..).zip(steps.chars()) {
            let function = FunctionName { name: letter.into(), module: None, address: None }.into();
            let step = match letter {
                '.' => CallStep::End(CallEnding::Returned, Readings::default()),
                '!' => CallStep::End(CallEnding::LeftWithoutReturn, Readings::default()),
                _ => CallStep::Enter { function, is_tail: false, arguments: Readings::default() },
            };
            tree.add(CallEvent { thread: None, at: Some(second * SECOND), probe_time: 0, step });
        }
        tree
    }

    #[test]
    fn recursion_is_in_the_total_once_and_a_call_without_return_has_no_time() {
        let figures = |steps| -> Vec<_> {
            tree_of(steps).sums().iter().map(|it| (it.calls, it.total_s, it.self_s, it.mean_s)).collect()
        };
        assert_eq!(
            figures("aba..."),
            [(2, Some(5.0), Some(3.0), Some(3.0)), (1, Some(3.0), Some(2.0), Some(3.0))]
        );
        assert_eq!(figures("aba.!."), [(2, Some(5.0), Some(5.0), Some(3.0)), (1, None, None, None)]);
        assert_eq!(figures("aa.!"), [(2, Some(1.0), Some(1.0), Some(1.0))]);
    }

    #[test]
    fn a_call_that_hangs_is_shown_once() {
        let mut tree = tree_of("a");
        let counts = [SECOND / 2, 2 * SECOND, 9 * SECOND].map(|now| {
            tree.release_slow(now);
            tree.take_lines().count()
        });
        assert_eq!(counts, [0, 1, 0]);
    }
}
