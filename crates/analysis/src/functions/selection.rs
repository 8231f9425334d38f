//! Choosing among the calls of a trace of one thread, as the probes do for a running program.

use std::sync::Arc;

use rustc_hash::FxHashMap;
use waitscope_model::{CallEvent, CallStep, FunctionName, FunctionPattern};

#[derive(Clone, Copy)]
struct Frame {
    is_shown: bool,
    /// Under the nearest of `under`, if there is one.
    level: Option<u32>,
}

pub struct Selection {
    functions: Vec<FunctionPattern>,
    under: Vec<FunctionPattern>,
    except: Vec<FunctionPattern>,
    depth: Option<u32>,
    frames: Vec<Frame>,
    /// Whether each is among `functions`, `under` and `except`.
    seen: FxHashMap<Arc<FunctionName>, [bool; 3]>,
}

impl Selection {
    pub fn new(
        functions: Vec<FunctionPattern>,
        under: Vec<FunctionPattern>,
        except: Vec<FunctionPattern>,
        depth: Option<u32>,
    ) -> Self {
        Self { functions, under, except, depth, frames: Vec::new(), seen: FxHashMap::default() }
    }

    fn frame_for(&mut self, function: &Arc<FunctionName>, is_tail: bool) -> Frame {
        let takes = || {
            [&self.functions, &self.under, &self.except]
                .map(|patterns| patterns.iter().any(|it| it.takes(function)))
        };
        let [is_named, is_root, is_excepted] = *self.seen.entry(function.clone()).or_insert_with(takes);
        let outer = self.frames.last().map_or(self.under.is_empty().then_some(0), |frame| frame.level);
        let level = if is_root { Some(0) } else { outer.map(|level| level + 1) };
        let is_near = self.depth.map(|depth| level.is_some_and(|level| level <= depth));
        let is_shown = match self.under.is_empty() {
            true => (is_named || self.functions.is_empty()) && is_near != Some(false),
            false => is_root || level.is_some() && (is_named || is_near.unwrap_or(self.functions.is_empty())),
        };
        Frame { is_shown: (is_shown || is_tail) && !is_excepted, level }
    }

    pub fn filter(&mut self, mut event: CallEvent) -> Option<CallEvent> {
        let is_shown = match &mut event.step {
            CallStep::Enter { function, is_tail, .. } => {
                *is_tail &= self.frames.last().is_some_and(|parent| parent.is_shown);
                let frame = self.frame_for(function, *is_tail);
                self.frames.push(frame);
                frame.is_shown
            }
            CallStep::End(..) => self.frames.pop()?.is_shown,
            CallStep::EarlierReturn(function, _) => self.frame_for(function, false).is_shown,
            CallStep::Lost(_) => true,
        };
        is_shown.then_some(event)
    }

    /// A sentence, with no full stop, for each pattern that no function of the trace has fitted.
    pub fn unmatched(&self) -> Vec<String> {
        let missing = self
            .under
            .iter()
            .chain(&self.functions)
            .filter(|it| !self.seen.keys().any(|name| it.takes(name)));
        let sentence = |pattern: &FunctionPattern| match pattern
            .nearest(self.seen.keys().map(|it| &it.name))
            .join(", ")
        {
            nearest if nearest.is_empty() => {
                format!("no function in the trace is called {pattern}. Give --summary alone to list them")
            }
            nearest => format!("no function in the trace is called {pattern}. The nearest are: {nearest}"),
        };
        missing.map(sentence).collect()
    }
}
