//! The entities that a writer keeps, so that every segment can repeat those that it uses.

use rustc_hash::{FxHashMap, FxHashSet};
use waitscope_model::{CauseId, Entity, LabelId, Record, SessionId, StackId, StatementId, Subject};

/// An entity of a kind that keeps growing in number during a recording.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum EntityRef {
    Session(SessionId),
    Statement(StatementId),
    Cause(CauseId),
    Stack(StackId),
}

#[derive(Clone, Copy, PartialEq, Eq, Hash, PartialOrd, Ord)]
pub enum Key {
    Session(SessionId),
    Statement(StatementId),
    Label(LabelId),
    Cause(CauseId),
    Stack(StackId),
}

impl Key {
    pub fn of(entity: &Entity) -> Self {
        match entity {
            Entity::Session(session) => Self::Session(session.id),
            Entity::Statement(statement) => Self::Statement(statement.id),
            Entity::Label(label) => Self::Label(label.id),
            Entity::Cause(cause) => Self::Cause(cause.id),
            Entity::Stack(stack) => Self::Stack(stack.id),
        }
    }
}

impl From<EntityRef> for Key {
    fn from(entity: EntityRef) -> Self {
        match entity {
            EntityRef::Session(id) => Self::Session(id),
            EntityRef::Statement(id) => Self::Statement(id),
            EntityRef::Cause(id) => Self::Cause(id),
            EntityRef::Stack(id) => Self::Stack(id),
        }
    }
}

/// Gives each entity that `record` names.
pub fn keys_of(record: &Record, take: &mut impl FnMut(Key)) {
    let mut need = |Subject { session, statement, label }: Subject, other: Option<Key>| {
        let keys = [session.map(Key::Session), statement.map(Key::Statement), label.map(Key::Label), other];
        keys.into_iter().flatten().for_each(&mut *take);
    };
    match record {
        Record::Total(total) => need(total.key.subject, total.key.cause.map(Key::Cause)),
        Record::Span(span) => {
            need(span.subject, span.waker.map(Key::Session));
            for time in &span.times {
                need(Subject { label: time.label, ..Subject::default() }, time.cause.map(Key::Cause));
            }
        }
        Record::Sample(sample) => need(sample.subject, Some(Key::Stack(sample.stack))),
        Record::Histogram(histogram) => need(histogram.subject, None),
        Record::Detail(detail) => need(detail.subject, None),
        Record::Event(event) => event.walk(&mut |event| need(event.subject, None)),
        Record::Counter(counter) => need(counter.subject, None),
        Record::Blocking(blocking) => blocking.waiters.iter().for_each(|waiter| need(waiter.subject, None)),
        Record::Source(_) | Record::Entity(_) | Record::Loss(_) => {}
    }
}

#[derive(Default)]
pub struct Catalog {
    entities: FxHashMap<Key, Entity>,
    /// Stored in the open segment, or about to be.
    in_segment: FxHashSet<Key>,
    to_store: Vec<Key>,
    to_forget: FxHashSet<Key>,
}

impl Catalog {
    /// The same entities, for a file that holds none of them yet.
    pub fn unstored(&self) -> Self {
        Self { entities: self.entities.clone(), to_forget: self.to_forget.clone(), ..Self::default() }
    }

    pub fn insert(&mut self, entity: Entity) {
        let key = Key::of(&entity);
        self.entities.insert(key, entity);
        self.to_forget.remove(&key);
        self.in_segment.insert(key);
        self.to_store.push(key);
    }

    /// Notes that the open segment needs the entities that `record` names.
    pub fn require(&mut self, record: &Record) {
        keys_of(record, &mut |key| self.to_store.extend(self.in_segment.insert(key).then_some(key)));
    }

    /// The entities that are new, changed or required, and not yet stored in the open segment.
    pub fn take_unstored(&mut self) -> impl Iterator<Item = &Entity> {
        self.to_store.sort_unstable();
        self.to_store.dedup();
        self.to_store.drain(..).filter_map(|key| self.entities.get(&key))
    }

    pub fn start_segment(&mut self) {
        self.in_segment.clear();
        self.in_segment.extend(&self.to_store);
    }

    /// Takes effect at [`Self::sweep`], because buffered records may still name the entity.
    pub fn forget(&mut self, entity: EntityRef) {
        self.to_forget.insert(entity.into());
    }

    pub fn sweep(&mut self) {
        for key in self.to_forget.drain() {
            self.entities.remove(&key);
            self.in_segment.remove(&key);
        }
    }
}
