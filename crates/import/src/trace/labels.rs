//! Numbering a trace's wait events.

use rustc_hash::FxHashMap;
use waitscope_engines::{Wait, oracle};
use waitscope_model::{Entity, Label, LabelId, Record, WaitKind};

use crate::text::decoded;

/// Far more than Oracle has.
const MOST_LABELS: usize = 4000;
const RECENT: usize = 32;

pub const CLIENT: u16 = 0;
pub const BETWEEN_CALLS: u16 = 1;
pub const RECURSIVE_CALLS: u16 = 2;
const OTHER_WAITS: u16 = 3;

#[derive(Clone, Copy)]
struct Traits {
    is_idle: bool,
    is_for_blocks: bool,
}

pub struct Labels {
    by_name: FxHashMap<Box<[u8]>, u16>,
    /// By the length of the name, which is quicker than its hash.
    recent: [(Vec<u8>, u16); RECENT],
    traits: Vec<Traits>,
    /// Entities that are not yet written.
    pub news: Vec<Record>,
}

pub fn id(label: u16) -> LabelId {
    LabelId(label.into())
}

impl Default for Labels {
    fn default() -> Self {
        let mut labels = Self {
            by_name: FxHashMap::default(),
            recent: Default::default(),
            traits: Vec::new(),
            news: Vec::new(),
        };
        labels.of(oracle::CLIENT_WAIT.as_bytes());
        for name in ["Unaccounted between calls", "Recursive calls", "Other waits"] {
            labels.add(Wait { name: name.to_owned(), class: "Other".to_owned(), kind: WaitKind::Other });
        }
        labels
    }
}

impl Labels {
    #[inline]
    pub fn of(&mut self, name: &[u8]) -> u16 {
        let slot = name.len() % RECENT;
        if self.recent[slot].0 != name || name.is_empty() {
            let label = self.look_up(name);
            name.clone_into(&mut self.recent[slot].0);
            self.recent[slot].1 = label;
        }
        self.recent[slot].1
    }

    fn look_up(&mut self, name: &[u8]) -> u16 {
        match self.by_name.get(name) {
            Some(&label) => label,
            None if self.by_name.len() >= MOST_LABELS || name.len() > 200 => OTHER_WAITS,
            None => {
                let words = decoded(name).split_whitespace().collect::<Vec<_>>().join(" ");
                let label = match words.as_bytes() == name {
                    true => self.add(oracle::wait(&words, None)),
                    false => self.of(words.as_bytes()),
                };
                *self.by_name.entry(name.into()).or_insert(label)
            }
        }
    }

    fn add(&mut self, Wait { name, class, kind }: Wait) -> u16 {
        let label = self.traits.len() as u16;
        let is_for_blocks = ["User I/O", "Cluster"].contains(&&class[..])
            || name == "buffer busy waits"
            || name.starts_with("enq: TX");
        self.traits.push(Traits { is_idle: class == "Idle", is_for_blocks });
        self.news.push(Entity::Label(Label { id: id(label), name, class, kind }).into());
        label
    }

    #[inline]
    pub fn is_idle(&self, label: u16) -> bool {
        self.traits[usize::from(label)].is_idle
    }

    /// Other waits carry the object of an earlier one.
    #[inline]
    pub fn is_for_blocks(&self, label: u16) -> bool {
        self.traits[usize::from(label)].is_for_blocks
    }
}
