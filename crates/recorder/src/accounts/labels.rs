//! Giving each wait word a label.

use rustc_hash::FxHashMap;
use waitscope_capture::OTHER_WAITS;
use waitscope_engines::{Instance, Wait};
use waitscope_model::{Entity, Label, LabelId, Record, WaitKind};

/// Far more than any engine has. It bounds what a corrupted wait word can cost.
const MOST_LABELS: usize = 2000;

/// The main process sleeps with no wait event, which would read as being busy.
pub const AWAITING_CONNECTIONS: u32 = OTHER_WAITS - 1;
/// So do the background threads of some servers.
pub const ASLEEP: u32 = OTHER_WAITS - 2;

#[derive(Default)]
pub struct Labels {
    by_word: FxHashMap<u32, (LabelId, Wait)>,
    latest_id: u32,
    /// Entities that are not yet written.
    pub news: Vec<Record>,
}

impl Labels {
    pub fn from_id(latest_id: u32) -> Self {
        Self { latest_id, ..Self::default() }
    }

    /// A restarted server may number its waits anew.
    pub fn forget_words(&mut self) {
        self.by_word.clear();
    }

    /// Only if some time was posted under it.
    pub fn known(&self, word: u32) -> Option<&(LabelId, Wait)> {
        self.by_word.get(&word)
    }

    pub fn id(&mut self, word: u32, instance: &dyn Instance) -> Option<LabelId> {
        if word == 0 {
            return None;
        }
        if let Some(&(id, _)) = self.by_word.get(&word) {
            return Some(id);
        }
        let own =
            |name: &str, class: &str, kind| Wait { name: name.to_owned(), class: class.to_owned(), kind };
        let wait = match word {
            OTHER_WAITS => own("Other waits", "Other", WaitKind::Other),
            AWAITING_CONNECTIONS => own("Awaiting connections", "Idle", WaitKind::Idle),
            ASLEEP => own("Asleep, no wait event", "Idle", WaitKind::Idle),
            _ if self.by_word.len() >= MOST_LABELS => return self.id(OTHER_WAITS, instance),
            _ => instance.wait(word),
        };
        self.latest_id += 1;
        let id = LabelId(self.latest_id);
        let Wait { name, class, kind } = wait.clone();
        self.news.push(Entity::Label(Label { id, name, class, kind }).into());
        self.by_word.insert(word, (id, wait));
        Some(id)
    }
}
