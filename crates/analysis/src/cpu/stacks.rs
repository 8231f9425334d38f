//! Functions and stacks, numbered across sources.

use std::sync::Arc;

use rustc_hash::FxHashMap;
use waitscope_model::{Frame, Layer, LayerPath, Stack, StackId};

use crate::{IndexMap, IndexSet};

/// Past this many, a new stack keeps only its innermost function.
const MOST_FRAMES: usize = 8 << 20;
/// The one frame of blocked time that is known from totals, and of which no sample was taken.
const NOT_SAMPLED: &str = "[not sampled]";

#[derive(Clone, Debug, PartialEq, Eq, Hash, PartialOrd, Ord)]
pub struct Function {
    pub name: Arc<str>,
    pub module: Option<Arc<str>>,
}

impl Function {
    pub fn is_hidden(&self) -> bool {
        &*self.name == Frame::HIDDEN
    }

    pub fn is_in_kernel(&self) -> bool {
        self.module.as_deref() == Some(Frame::KERNEL)
    }
}

#[derive(Clone, PartialEq, Eq, Hash)]
pub(crate) struct Chain {
    /// Positions of functions, outermost first. There is at least one.
    pub frames: Box<[u32]>,
    pub is_cut: bool,
    /// `None` where too few of its functions are known.
    pub layer: Option<LayerPath>,
}

impl Chain {
    pub fn innermost(&self) -> u32 {
        self.frames[self.frames.len() - 1]
    }
}

#[derive(Default)]
pub(crate) struct StackTable {
    /// Each with its own layer.
    pub functions: IndexMap<Function, Option<Layer>>,
    chains: IndexSet<Chain>,
    ids: FxHashMap<(usize, StackId), u32>,
    frames: usize,
    /// Some stacks lost their callers to the limits on memory.
    pub has_overflowed: bool,
}

impl StackTable {
    pub fn add(&mut self, source: usize, stack: &Stack) {
        let position = match &stack.frames[..] {
            [] => self.stand_in(Frame::UNKNOWN),
            frames => {
                // The hidden frames may well have had a layer.
                let is_unknown =
                    stack.layer.layer == Layer::Other && frames.iter().any(|it| &*it.name == Frame::HIDDEN);
                let frames = frames.iter().map(|frame| self.function_of(frame)).collect();
                let chain =
                    Chain { frames, is_cut: stack.is_cut, layer: (!is_unknown).then_some(stack.layer) };
                let has_room = self.frames < MOST_FRAMES || self.chains.contains(&chain);
                let chain = if has_room { chain } else { self.without_callers(&chain) };
                self.insert(chain)
            }
        };
        self.ids.insert((source, stack.id), position);
    }

    /// An id that was never introduced is unknown.
    pub fn position(&mut self, source: usize, id: StackId) -> u32 {
        self.ids.get(&(source, id)).copied().unwrap_or_else(|| self.stand_in(Frame::UNKNOWN))
    }

    pub fn chain(&self, position: u32) -> &Chain {
        &self.chains[position as usize]
    }

    pub fn function(&self, position: u32) -> (&Function, Option<Layer>) {
        let (function, layer) = self.functions.get_index(position as usize).expect("it was numbered here");
        (function, *layer)
    }

    pub fn is_hidden(&self, function: u32) -> bool {
        self.function(function).0.is_hidden()
    }

    pub fn shortened(&mut self, position: u32) -> u32 {
        let chain = self.without_callers(&self.chain(position).clone());
        self.insert(chain)
    }

    pub fn not_sampled(&mut self) -> u32 {
        self.stand_in(NOT_SAMPLED)
    }

    fn without_callers(&mut self, chain: &Chain) -> Chain {
        if chain.frames.len() == 1 {
            return chain.clone();
        }
        self.has_overflowed = true;
        let frames = [self.function_of(&Frame::HIDDEN.into()), chain.innermost()].into();
        Chain { frames, is_cut: true, layer: chain.layer }
    }

    fn stand_in(&mut self, name: &str) -> u32 {
        let frames = [self.function_of(&name.into())].into();
        self.insert(Chain { frames, is_cut: true, layer: None })
    }

    fn insert(&mut self, chain: Chain) -> u32 {
        let length = chain.frames.len();
        let (position, is_new) = self.chains.insert_full(chain);
        self.frames += if is_new { length } else { 0 };
        position as u32
    }

    fn function_of(&mut self, frame: &Frame) -> u32 {
        let entry = self.functions.entry(Function { name: frame.name.clone(), module: frame.module.clone() });
        let position = entry.index() as u32;
        entry.or_insert(frame.layer);
        position
    }
}
