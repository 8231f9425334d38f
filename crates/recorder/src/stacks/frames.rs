//! Each function that has been met, once, with its layer.

use std::{fs, sync::Arc};

use rustc_hash::FxHashMap;
use waitscope_engines::layers::Layers;
use waitscope_host::Host;
use waitscope_model::Frame;
use waitscope_symbols::KernelNames;

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct FrameId(u32);

pub struct Frames {
    layers: Layers,
    all: Vec<Frame>,
    ids: FxHashMap<(Arc<str>, Option<Arc<str>>), FrameId>,
    kernel: Option<KernelNames>,
    kernel_module: Arc<str>,
    by_kernel_address: FxHashMap<u64, FrameId>,
}

impl Frames {
    pub fn new(host: &Host, engine: &str, with_kernel: bool) -> Self {
        let list = || fs::read(host.path("proc/kallsyms")).unwrap_or_default();
        let (all, ids, by_kernel_address) = Default::default();
        Self {
            layers: Layers::of_engine(engine),
            all,
            ids,
            kernel: with_kernel.then(|| KernelNames::parse(&list())),
            kernel_module: Frame::KERNEL.into(),
            by_kernel_address,
        }
    }

    pub fn lacks_kernel(&self) -> bool {
        self.kernel.as_ref().is_some_and(KernelNames::is_empty)
    }

    pub fn get(&self, id: FrameId) -> &Frame {
        &self.all[id.0 as usize]
    }

    pub fn of(&mut self, name: &str, module: Option<&Arc<str>>) -> FrameId {
        *self.ids.entry((name.into(), module.cloned())).or_insert_with_key(|(name, module)| {
            self.all.push(self.layers.frame(Arc::clone(name), module.clone()));
            FrameId(self.all.len() as u32 - 1)
        })
    }

    pub fn unknown(&mut self, module: Option<&Arc<str>>) -> FrameId {
        self.of(Frame::UNKNOWN, module)
    }

    pub fn in_kernel(&mut self, name: &str) -> FrameId {
        self.of(name, Some(&Arc::clone(&self.kernel_module)))
    }

    fn at_kernel_address(&mut self, address: u64) -> FrameId {
        if let Some(&id) = self.by_kernel_address.get(&address) {
            return id;
        }
        let name = self.kernel.as_ref().and_then(|names| names.at(address)).unwrap_or(Frame::UNKNOWN);
        let id = self.in_kernel(&String::from(name));
        self.by_kernel_address.insert(address, id);
        id
    }

    /// Both are innermost first. Of a sleep, the frames of the probe and the scheduler are left out, as in `/proc`.
    pub fn of_kernel(&mut self, addresses: &[u64], is_sleep: bool) -> Vec<FrameId> {
        let mut frames = Vec::with_capacity(64);
        // All but the first are return addresses.
        let within =
            addresses.iter().enumerate().map(|(at, address)| address.saturating_sub((at > 0).into()));
        frames.extend(within.map(|address| self.at_kernel_address(address)));
        let is_scheduler =
            |id: &FrameId| is_sleep && self.get(*id).name.trim_start_matches('_').starts_with("schedule");
        frames.drain(..frames.iter().rposition(is_scheduler).map_or(0, |at| at + 1));
        frames.dedup_by(|a, b| a == b && *self.get(*a).name == *Frame::UNKNOWN);
        frames
    }
}
