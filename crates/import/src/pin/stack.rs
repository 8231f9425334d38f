//! Pairing calls with returns. Pin's only clue is its indentation, which it never corrects after a `longjmp`,
//! and which has gaps where someone has cut or filtered the trace.

use std::sync::Arc;

use rustc_hash::FxHashMap;
use waitscope_model::{CallEnding, CallStep, CallValue, FunctionName, NamedValue, Readings};

use super::line::{Event, Kind, Location};

const UNWINDERS: [&str; 3] = ["longjmp", "__cxa_throw", "_Unwind_RaiseException"];

struct Frame {
    function: Arc<FunctionName>,
    level: usize,
    is_tail: bool,
}

#[derive(Default)]
pub struct Stack {
    frames: Vec<Frame>,
    /// The outermost open call that will leave its callers without return.
    unwinder: Option<usize>,
    /// By how much the indentation is too deep.
    drift: usize,
    /// So many of the frames were open where lines are missing.
    doubted: usize,
    names: FxHashMap<String, Vec<Arc<FunctionName>>>,
    pub ready: Vec<CallStep>,
}

fn readings(event: &Event) -> Readings {
    let place = |at| if event.kind == Kind::Return { "ret".into() } else { format!("arg{at}").into() };
    let values =
        (1..).zip(&event.values).map(|(at, &it)| NamedValue { place: place(at), value: CallValue::Hex(it) });
    Readings { values: values.collect(), dumps: Vec::new() }
}

/// Pin names nameless code after its section, as in `.text+0x1a0`.
fn name_of<'a>(place: &Location<'a>) -> &'a str {
    if place.name.starts_with('.') { place.whole } else { place.name }
}

impl Stack {
    pub fn note_gap(&mut self) {
        self.doubted = self.frames.len();
    }

    pub fn add(&mut self, event: &Event) {
        self.unwind(event);
        // A paste may go on from before the drift.
        self.drift = self.drift.min(event.level);
        let (level, function) = (event.level - self.drift, event.function);
        let is_within = name_of(&function) != function.whole || function.name.contains(".cold");
        if event.kind == Kind::Tail && is_within {
            return;
        }
        let deepest = level + usize::from(event.kind != Kind::Call);
        let kept = self.frames.iter().rposition(|frame| frame.level < deepest).map_or(0, |at| at + 1);
        if kept < self.frames.len() || self.frames.last().is_some_and(|frame| frame.level + 1 < deepest) {
            self.close_to(kept, CallEnding::NotSeen);
            self.note_gap();
        }
        let innermost = self.frames.last().filter(|frame| frame.level == level);
        // Pin does not see indirect jumps, so a call may well return under another name.
        let is_plausible = |frame: &Frame| {
            let name = &frame.function.name;
            self.frames.len() > self.doubted
                || name.trim_end_matches("@plt") == function.name
                || name.contains("plt")
        };
        match (event.kind, innermost.map(is_plausible)) {
            (Kind::Return, Some(true)) => loop {
                let is_tail = self.frames.last().is_some_and(|frame| frame.is_tail);
                self.close(CallEnding::Returned, readings(event));
                if !is_tail {
                    break;
                }
            },
            (Kind::Return, _) => {
                let kept = self.frames.iter().rposition(|frame| frame.level < level).map_or(0, |at| at + 1);
                self.close_to(kept, CallEnding::NotSeen);
                let function = self.function(&function);
                self.ready.push(CallStep::EarlierReturn(function, readings(event)));
            }
            (_, jumper) => {
                if UNWINDERS.iter().any(|name| function.name.contains(name)) {
                    self.unwinder = self.unwinder.or(Some(self.frames.len()));
                }
                let (function, is_tail) = (self.function(&function), jumper.is_some());
                self.ready.push(CallStep::Enter {
                    function: function.clone(),
                    is_tail,
                    arguments: readings(event),
                });
                self.frames.push(Frame { function, level, is_tail });
            }
        }
    }

    /// Once a function from outside an unwinder runs again, all that it had called is gone.
    fn unwind(&mut self, event: &Event) {
        let running = if event.kind == Kind::Return { Some(event.function) } else { event.caller };
        let Some((unwinder, running)) = self.unwinder.zip(running) else { return };
        let is_running = |frame: &Frame| frame.function.name == running.name;
        let (outside, inside) = self.frames.split_at(unwinder);
        if let Some(at) = outside.iter().rposition(is_running).filter(|_| !inside.iter().any(is_running)) {
            self.drift =
                event.level.saturating_sub(self.frames[at].level + usize::from(event.kind == Kind::Call));
            self.close_to(at + 1, CallEnding::LeftWithoutReturn);
        }
    }

    fn close(&mut self, ending: CallEnding, readings: Readings) {
        self.frames.pop();
        self.doubted = self.doubted.min(self.frames.len());
        self.unwinder.take_if(|at| *at >= self.frames.len());
        self.ready.push(CallStep::End(ending, readings));
    }

    pub fn close_to(&mut self, kept: usize, ending: CallEnding) {
        (kept..self.frames.len()).for_each(|_| self.close(ending, Readings::default()));
    }

    fn function(&mut self, place: &Location) -> Arc<FunctionName> {
        let name = name_of(place);
        let known =
            self.names.get(name).and_then(|all| all.iter().find(|it| it.module.as_deref() == place.module));
        known.cloned().unwrap_or_else(|| {
            let new = Arc::new(FunctionName {
                name: name.to_owned(),
                module: place.module.map(str::to_owned),
                address: None,
            });
            self.names.entry(name.to_owned()).or_default().push(new.clone());
            new
        })
    }
}
