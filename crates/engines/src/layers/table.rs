//! A table of layers.
//!
//! `[name]` starts a layer's patterns. A pattern is a function's name, with `*` at either end for any text, or
//! after `@`, a module's. The one with the most letters wins. Under `[programs]` are the names of the
//! engine's programs and processes.

use waitscope_model::Layer;

#[derive(Default)]
pub struct Table {
    functions: Vec<(Pattern, Layer)>,
    modules: Vec<(Pattern, Layer)>,
    programs: Vec<Pattern>,
}

struct Pattern {
    text: &'static str,
    /// At its start, and at its end.
    is_open: [bool; 2],
}

impl Pattern {
    fn new(word: &'static str) -> Self {
        Self { text: word.trim_matches('*'), is_open: [word.starts_with('*'), word.ends_with('*')] }
    }

    fn matches(&self, name: &str) -> bool {
        match self.is_open {
            [false, false] => name == self.text,
            [false, true] => name.starts_with(self.text),
            [true, false] => name.ends_with(self.text),
            [true, true] => name.contains(self.text),
        }
    }
}

impl Table {
    pub fn parse(text: &'static str) -> Self {
        let (mut table, mut heading) = (Self::default(), "");
        for line in text.lines().filter(|line| !line.starts_with('#')) {
            if let Some(name) = line.strip_prefix('[') {
                heading = name.trim_end_matches(']');
                continue;
            }
            let layer = Layer::ALL.into_iter().find(|layer| layer.name() == heading);
            debug_assert!(layer.is_some() || ["", "programs"].contains(&heading), "{heading}");
            for word in line.split_whitespace() {
                match (layer, word.strip_prefix('@')) {
                    (None, _) => table.programs.push(Pattern::new(word)),
                    (Some(layer), Some(module)) => table.modules.push((Pattern::new(module), layer)),
                    (Some(layer), None) => table.functions.push((Pattern::new(word), layer)),
                }
            }
        }
        table
    }

    pub fn is_program(&self, name: &str) -> bool {
        self.programs.iter().any(|pattern| pattern.matches(name))
    }

    pub fn of_module(&self, module: &str) -> Option<Layer> {
        self.modules.iter().find(|(pattern, _)| pattern.matches(module)).map(|&(_, layer)| layer)
    }

    /// With the length of the pattern.
    pub fn of_function(&self, name: &str) -> Option<(usize, Layer)> {
        let matching = self.functions.iter().filter(|(pattern, _)| pattern.matches(name));
        matching.map(|(pattern, layer)| (pattern.text.len(), *layer)).max()
    }
}
