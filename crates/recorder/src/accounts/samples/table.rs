//! Giving each distinct stack an id, in bounded memory.

use std::io;

use rustc_hash::FxHashMap;
use waitscope_format::EntityRef;
use waitscope_model::{Entity, LayerPath, Nanos, SECOND, Stack, StackId};

use crate::{
    Sink,
    stacks::{Unwinder, Unwound},
};

const ROOMY: usize = 10_000;
/// Longer than a sample waits for its statement.
const STALE_AFTER: Nanos = 5 * SECOND;

#[derive(Default)]
pub struct Table {
    ids: FxHashMap<Unwound, StackId>,
    /// With when each was last used.
    layers: FxHashMap<StackId, (LayerPath, Nanos)>,
    latest_id: u32,
    news: Vec<Stack>,
}

impl Table {
    pub fn id(&mut self, unwound: Unwound, unwinder: &Unwinder, now: Nanos) -> StackId {
        let id = *self.ids.entry(unwound).or_insert_with_key(|unwound| {
            self.latest_id += 1;
            let stack = unwinder.stack(StackId(self.latest_id), unwound);
            self.layers.insert(stack.id, (stack.layer, now));
            self.news.push(stack);
            StackId(self.latest_id)
        });
        self.use_layer(id, now);
        id
    }

    pub fn use_layer(&mut self, id: StackId, now: Nanos) -> LayerPath {
        let Some((layer, used)) = self.layers.get_mut(&id) else { return LayerPath::default() };
        *used = now.max(*used);
        *layer
    }

    pub fn write(&mut self, now: Nanos, writer: &mut impl Sink) -> io::Result<()> {
        self.news.drain(..).try_for_each(|stack| writer.write(Entity::Stack(stack).into()))?;
        if self.ids.len() > ROOMY {
            let stale = self.layers.extract_if(|_, (_, used)| *used + STALE_AFTER < now);
            stale.for_each(|(id, _)| writer.forget(EntityRef::Stack(id)));
            self.ids.retain(|_, id| self.layers.contains_key(id));
        }
        Ok(())
    }
}
