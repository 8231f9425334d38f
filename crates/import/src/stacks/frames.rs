//! Frames as perf names them, and whose tables give them their layers.

use std::collections::BTreeSet;

use rustc_hash::FxHashMap;
use waitscope_engines::layers::{Layers, guess_engine};
use waitscope_model::Frame;

const MOST_REMEMBERED: usize = 200_000;
/// An engine is known by its functions alone if its tables know this many of them, and this share.
const LEAST_KNOWN_NAMES: (usize, f64) = (3, 0.2);

/// Where a program, a thread or a task of the kernel begins.
const STARTS: [&str; 17] = [
    "main",
    "_start",
    "__libc_start_main",
    "__libc_start_main_impl",
    "__libc_start_call_main",
    "start_thread",
    "thread_start",
    "clone",
    "clone3",
    "__clone",
    "__clone3",
    "runtime.goexit",
    "kthread",
    "ret_from_fork",
    "cpu_startup_entry",
    "start_secondary",
    "start_kernel",
];

pub fn is_start(name: &str) -> bool {
    STARTS.contains(&name.split('@').next().unwrap_or(name))
}

/// A function and its module, before it has a layer.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct Name {
    pub function: String,
    pub module: Option<String>,
}

impl Name {
    pub fn new(function: &str, module: Option<&str>) -> Self {
        Self { function: function.to_owned(), module: module.map(str::to_owned) }
    }
}

/// From a path or a name that perf prints.
pub fn module_of(object: &str) -> Option<&str> {
    let name = object.trim_end_matches(" (deleted)").rsplit('/').next()?;
    let is_kernel = name.starts_with("[kernel.")
        || name.starts_with("vmlinux")
        || name.ends_with(".ko")
        || name.contains(".ko.");
    if is_kernel {
        Some(Frame::KERNEL)
    } else {
        Some(name).filter(|name| ![Frame::UNKNOWN, ""].contains(name))
    }
}

/// For a file that names neither commands nor modules.
pub fn engine_of_functions<'a>(names: impl Iterator<Item = &'a str>) -> Option<&'static str> {
    let names: BTreeSet<_> = names.collect();
    let has_layer = |layers: &Layers, name: &str| layers.frame(name.into(), None).layer.is_some();
    let shared = Layers::of_engine("");
    let own: Vec<_> = names.into_iter().filter(|name| !has_layer(&shared, name)).collect();
    let known = |engine| {
        let layers = Layers::of_engine(engine);
        (own.iter().filter(|name| has_layer(&layers, name)).count(), engine)
    };
    let ((count, engine), (least, share)) = (waitscope_engines::names().map(known).max()?, LEAST_KNOWN_NAMES);
    (count >= least && count as f64 >= share * own.len() as f64).then_some(engine)
}

/// Gives frames their layers. One file may hold several programs.
#[derive(Default)]
pub struct Namer {
    /// For stacks that do not tell their own.
    pub usual_engine: Option<&'static str>,
    /// As it may be in folded stacks.
    pub outermost_is_command: bool,
    engines: FxHashMap<String, Option<&'static str>>,
    tables: FxHashMap<Option<&'static str>, (Layers, FxHashMap<Name, Frame>)>,
}

impl Namer {
    /// Of a command or a module.
    pub fn engine_of(&mut self, program: &str) -> Option<&'static str> {
        if let Some(&engine) = self.engines.get(program) {
            return engine;
        } else if self.engines.len() >= MOST_REMEMBERED {
            self.engines.clear();
        }
        *self.engines.entry(program.to_owned()).or_insert(guess_engine(program))
    }

    pub fn frames(&mut self, command: Option<&str>, names: &[Name]) -> Vec<Frame> {
        let modules =
            || names.iter().filter_map(|name| name.module.as_deref()).filter(|&it| it != Frame::KERNEL);
        let command =
            command.or(names.first().filter(|_| self.outermost_is_command).map(|it| &it.function[..]));
        let engine = command.into_iter().chain(modules()).find_map(|program| self.engine_of(program));
        let engine = engine.or(self.usual_engine.filter(|_| modules().next().is_none()));
        let (layers, known) = self
            .tables
            .entry(engine)
            .or_insert_with(|| (Layers::of_engine(engine.unwrap_or("")), FxHashMap::default()));
        if known.len() >= MOST_REMEMBERED {
            known.clear();
        }
        let frame = |name: &Name| {
            known.get(name).cloned().unwrap_or_else(|| {
                let frame =
                    layers.frame(name.function.as_str().into(), name.module.as_deref().map(Into::into));
                known.insert(name.clone(), frame.clone());
                frame
            })
        };
        names.iter().map(frame).collect()
    }
}
