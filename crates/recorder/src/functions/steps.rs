//! Turning what the probes tell into calls that each end once. Nothing is paired across a loss.

use rustc_hash::FxHashMap;
use waitscope_capture::functions::{Event, What};
use waitscope_model::{CallEnding, CallEvent, CallStep, Nanos, Readings};

use super::recipe::{Piece, Recipe};

#[derive(Clone, Copy)]
struct Moment {
    thread: u32,
    at: Nanos,
    probe_time: Nanos,
}

impl Moment {
    fn with(self, step: CallStep) -> CallEvent {
        CallEvent { thread: Some(self.thread), at: Some(self.at), probe_time: self.probe_time, step }
    }

    fn ending(self, ending: CallEnding) -> CallEvent {
        self.with(CallStep::End(ending, Readings::default()))
    }
}

struct Open {
    function: usize,
    /// As the probes count. After a loss, some are missing.
    depth: usize,
    is_tail: bool,
}

#[derive(Default)]
struct Lane {
    open: Vec<Open>,
    /// The innermost call has jumped, perhaps to a traced function.
    jump: Option<Moment>,
    pieces: Vec<Piece>,
}

impl Lane {
    fn close_from(&mut self, depth: usize, event: CallEvent, out: &mut Vec<CallEvent>) {
        while self.open.pop_if(|call| call.depth >= depth).is_some() {
            out.push(event.clone());
        }
    }

    /// Takes the innermost call and those that jumped to it, from the inside out.
    fn take_chain(&mut self) -> Vec<Open> {
        let mut chain = Vec::from_iter(self.open.pop());
        while let Some(caller) = chain
            .last()
            .and_then(|callee| self.open.pop_if(|caller| callee.is_tail && caller.depth + 1 == callee.depth))
        {
            chain.push(caller);
        }
        chain
    }

    fn settle_jump(&mut self, out: &mut Vec<CallEvent>) {
        if let Some(jump) = self.jump.take() {
            out.extend(self.take_chain().iter().map(|_| jump.ending(CallEnding::TailCall)));
        }
    }
}

pub struct Steps {
    recipes: Vec<Recipe>,
    start: Nanos,
    limit: u64,
    lanes: FxHashMap<u32, Lane>,
    calls: u64,
    is_cut: bool,
    pub too_deep: u64,
    pub ready: Vec<CallEvent>,
}

impl Steps {
    pub fn new(recipes: Vec<Recipe>, start: Nanos, limit: Option<u64>) -> Self {
        let (lanes, calls, is_cut, too_deep, ready) = Default::default();
        Self { recipes, start, limit: limit.unwrap_or(u64::MAX), lanes, calls, is_cut, too_deep, ready }
    }

    pub fn name(&self, function: usize) -> &str {
        &self.recipes[function].name.name
    }

    /// The last calls are given the time to end, unless another begins first.
    pub fn is_full(&self) -> bool {
        self.is_cut || self.calls == self.limit && self.lanes.values().all(|lane| lane.open.is_empty())
    }

    pub fn add(&mut self, event: Event) {
        self.is_cut |= self.calls == self.limit && matches!(event.what, What::Enter { .. });
        if self.is_cut {
            return;
        }
        let Event { thread, probe_time, depth, .. } = event;
        let now = Moment { thread, at: event.at.saturating_sub(self.start), probe_time };
        let (lane, out) = (self.lanes.entry(thread).or_default(), &mut self.ready);
        if event.lost > 0 {
            lane.close_from(0, now.ending(CallEnding::NotSeen), out);
            *lane = Lane::default();
            out.push(now.with(CallStep::Lost(event.lost.into())));
        }
        if let What::Piece { read, address, wanted, offset, bytes } = event.what {
            match lane.pieces.last_mut() {
                _ if offset == 0 => {
                    lane.pieces.push(Piece { depth, read, address, wanted, bytes: bytes.to_vec() })
                }
                Some(last) => last.bytes.extend(bytes),
                None => {}
            }
            return;
        }
        if !matches!(event.what, What::Enter { is_tail: true, .. }) {
            lane.settle_jump(out);
        }
        let alive = if matches!(event.what, What::ThreadEnd) { 0 } else { depth };
        lane.close_from(alive, now.ending(CallEnding::LeftWithoutReturn), out);
        let (pieces, is_known) =
            (std::mem::take(&mut lane.pieces), lane.open.last().is_some_and(|it| it.depth + 1 == depth));
        match event.what {
            What::Enter { function, arguments, is_tail, has_end, is_too_deep } => {
                let recipe = &self.recipes[function];
                let arguments = recipe.on_entry(arguments, depth, &pieces);
                out.push(now.with(CallStep::Enter { function: recipe.name.clone(), is_tail, arguments }));
                (self.calls, self.too_deep) = (self.calls + 1, self.too_deep + u64::from(is_too_deep));
                match has_end {
                    true => lane.open.push(Open { function, depth, is_tail }),
                    false => out.push(now.ending(CallEnding::NotSeen)),
                }
                // A function whose end will not be seen is as good as not traced to those that jumped to it.
                lane.jump.take_if(|_| has_end || is_too_deep);
                lane.settle_jump(out);
            }
            What::Return { result } if is_known => {
                for call in lane.take_chain() {
                    let readings = self.recipes[call.function].on_return(result, call.depth, &pieces);
                    out.push(now.with(CallStep::End(CallEnding::Returned, readings)));
                }
            }
            What::Jump { may_be_traced } if is_known => {
                lane.jump = Some(now);
                if !may_be_traced {
                    lane.settle_jump(out);
                }
            }
            What::ThreadEnd => drop(self.lanes.remove(&thread)),
            _ => {}
        }
    }

    /// `is_behind` says whether a thread has lost events since its last.
    pub fn finish(&mut self, end: Nanos, is_behind: impl Fn(u32) -> bool) {
        for (thread, mut lane) in self.lanes.drain().filter(|(_, lane)| !lane.open.is_empty()) {
            let now = Moment { thread, at: end.saturating_sub(self.start), probe_time: 0 };
            if !self.is_cut && is_behind(thread) {
                lane.close_from(0, now.ending(CallEnding::NotSeen), &mut self.ready);
                continue;
            }
            // Where the limit cut in, the next event may have been the target's entry.
            if !self.is_cut {
                lane.settle_jump(&mut self.ready);
            }
            lane.close_from(0, now.ending(CallEnding::StillRunning), &mut self.ready);
        }
    }
}

#[cfg(test)]
mod tests {
    use waitscope_model::FunctionName;

    use super::*;

    const RETURN: What = What::Return { result: 0 };

    fn enter(is_tail: bool) -> What<'static> {
        What::Enter { function: 0, arguments: [0; 6], is_tail, has_end: true, is_too_deep: false }
    }

    /// Takes each event's losses and depth. Its time is its position.
    fn endings(events: &[(u32, usize, What)]) -> Vec<(Nanos, CallEnding)> {
        let name = FunctionName { name: "f".to_owned(), module: None, address: None };
        let mut steps = Steps::new(vec![Recipe::new(name, Vec::new(), Vec::new()).unwrap()], 0, None);
        for (at, &(lost, depth, what)) in (0..).zip(events) {
            steps.add(Event { at, thread: 1, probe_time: 0, lost, depth, what });
        }
        let ending =
            |it: &CallEvent| if let CallStep::End(how, _) = it.step { Some((it.at?, how)) } else { None };
        steps.ready.iter().filter_map(ending).collect()
    }

    #[test]
    fn a_return_after_a_loss_ends_no_call_from_before_it() {
        let events = [(0, 0, enter(false)), (2, 1, enter(false)), (0, 2, RETURN), (0, 1, RETURN)];
        assert_eq!(endings(&events), [(1, CallEnding::NotSeen), (2, CallEnding::Returned)]);
    }

    #[test]
    fn a_jump_ends_its_call_unless_the_target_is_entered_next() {
        let jump = What::Jump { may_be_traced: true };
        let events = [(0, 0, enter(false)), (0, 1, jump), (0, 1, enter(true)), (0, 2, RETURN)];
        assert_eq!(endings(&events), [(3, CallEnding::Returned); 2]);
        assert_eq!(
            endings(&[(0, 0, enter(false)), (0, 1, jump), (0, 0, enter(false))]),
            [(1, CallEnding::TailCall)]
        );
    }
}
