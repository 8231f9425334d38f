//! Giving each distinct cause an id, in bounded memory.

use std::rc::Rc;

use rustc_hash::FxHashMap;
use waitscope_model::{Cause, CauseId, Entity, Nanos, Record, SECOND, Step};

const CROWDED: usize = 10_000;
/// Longer than a cause's time can wait in the ledger.
const STALE_AFTER: Nanos = 3 * SECOND;

pub type Steps = Rc<[Step]>;

#[derive(Default)]
pub struct CauseTable {
    /// With when each was last used.
    ids: FxHashMap<Steps, (CauseId, Nanos)>,
    latest_id: u32,
    now: Nanos,
    /// Entities that are not yet written.
    pub news: Vec<Record>,
}

impl CauseTable {
    /// With no steps, the cause is unknown.
    pub fn id(&mut self, steps: &[Step]) -> Option<CauseId> {
        if steps.is_empty() {
            return None;
        }
        if let Some((id, used)) = self.ids.get_mut(steps) {
            *used = self.now;
            return Some(*id);
        }
        self.latest_id += 1;
        let id = CauseId(self.latest_id);
        self.ids.insert(steps.into(), (id, self.now));
        self.news.push(Entity::Cause(Cause { id, steps: steps.to_vec() }).into());
        Some(id)
    }

    /// Gives the ids that will not be used again.
    pub fn age(&mut self, now: Nanos) -> Vec<CauseId> {
        self.now = now;
        if self.ids.len() < CROWDED {
            return Vec::new();
        }
        self.ids.extract_if(|_, (_, used)| *used + STALE_AFTER < now).map(|(_, (id, _))| id).collect()
    }
}
