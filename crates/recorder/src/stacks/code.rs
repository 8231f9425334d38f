//! A file of code, and what has been looked up in it.

use std::{cell::RefCell, rc::Rc, sync::Arc};

use rustc_hash::FxHashMap;
use waitscope_model::Frame;
use waitscope_symbols::{Module, Rule};

use super::frames::{FrameId, Frames};

const MOST_PLACES: usize = 50_000;

pub struct Code {
    name: Arc<str>,
    /// `None` for what is no ELF file, such as a JIT compiler's output.
    pub module: Option<Module>,
    /// By offset in the file.
    places: RefCell<FxHashMap<u64, Rc<Place>>>,
}

/// One instruction.
pub struct Place {
    pub frame: FrameId,
    /// Where its function starts.
    pub function: Option<u64>,
    pub rule: Option<Rule>,
}

impl Code {
    pub fn new(name: &str, module: Option<Module>) -> Self {
        Self {
            name: if name.is_empty() { Frame::GENERATED } else { name }.into(),
            module,
            places: RefCell::default(),
        }
    }

    pub fn place(&self, offset: u64, frames: &mut Frames) -> Rc<Place> {
        let mut places = self.places.borrow_mut();
        if places.len() >= MOST_PLACES {
            places.clear();
        }
        Rc::clone(places.entry(offset).or_insert_with(|| Rc::new(self.look_up(offset, frames))))
    }

    fn look_up(&self, offset: u64, frames: &mut Frames) -> Place {
        let inside = self.module.as_ref().and_then(|module| Some((module, module.address_of(offset)?)));
        let function = inside.and_then(|(module, address)| Some((module, module.function_at(address)?)));
        let frame = match &function {
            Some((module, function)) => frames.of(&module.name_of(function), Some(&self.name)),
            None => frames.unknown(Some(&self.name)),
        };
        let rule = inside.and_then(|(module, address)| module.rule_at(address));
        Place { frame, function: function.map(|(_, function)| function.start), rule }
    }

    pub fn called_before(&self, offset: u64) -> Option<u64> {
        self.module.as_ref().and_then(|module| module.called_before(module.address_of(offset)?))
    }
}
