//! The files and nested statements that the probes' ids stand for.

use std::cell::Cell;

use rustc_hash::FxHashMap;
use waitscope_capture::Definition;
use waitscope_engines::{DataFile, Instance};
use waitscope_host::DeviceNumber;
use waitscope_model::{Nanos, SECOND, Statement, StatementId};

use crate::accounts::Statements;

const RENEWED_EVERY: Nanos = 30 * SECOND;
/// After a renewal, by when every id still in use has been met again.
const GRACE: Nanos = 2 * SECOND;
const MOST_BYTES: usize = 16 << 20;
const BYTES_AN_ENTRY: usize = 256;

pub struct File {
    pub device: DeviceNumber,
    pub name: DataFile,
}

enum Meaning {
    File(File),
    Nest(Vec<Statement>),
}

struct Entry {
    meaning: Meaning,
    bytes: usize,
    /// Since the latest renewal.
    used: Cell<bool>,
}

#[derive(Default)]
pub struct Definitions {
    entries: FxHashMap<u64, Entry>,
    bytes: usize,
    renewed: Nanos,
    is_swept: bool,
}

impl Definitions {
    pub fn add(&mut self, definition: &Definition, instance: &dyn Instance, statements: &mut Statements) {
        let (Definition::File { id, .. } | Definition::Nest { id, .. }) = *definition;
        if self.meaning(id).is_some() || self.bytes > MOST_BYTES {
            return;
        }
        let (meaning, text_bytes) = match definition {
            Definition::File { device, parts, .. } => {
                (Meaning::File(File { device: DeviceNumber::packed(*device), name: instance.file(parts) }), 0)
            }
            Definition::Nest { texts, .. } => (
                Meaning::Nest(texts.iter().map(|&(text, cut)| statements.read(text, cut)).collect()),
                texts.iter().map(|(text, _)| text.len()).sum(),
            ),
        };
        let bytes = BYTES_AN_ENTRY + text_bytes;
        self.bytes += bytes;
        self.entries.insert(id, Entry { meaning, bytes, used: Cell::new(true) });
    }

    fn meaning(&self, id: u64) -> Option<&Meaning> {
        self.entries.get(&id).inspect(|entry| entry.used.set(true)).map(|entry| &entry.meaning)
    }

    pub fn file(&self, id: u64) -> Option<&File> {
        match self.meaning(id)? {
            Meaning::File(file) => Some(file),
            Meaning::Nest(_) => None,
        }
    }

    /// The innermost statement of the nest, as run by a call of `top`.
    pub fn innermost(
        &self,
        nest: u64,
        top: Option<StatementId>,
        table: &mut Statements,
    ) -> Option<StatementId> {
        let Some(Meaning::Nest(levels)) = self.meaning(nest) else { return top };
        Some(levels.iter().fold(top?, |caller, level| table.within(caller, level)))
    }

    /// Forgets what is no longer used. Gives whether the probes must define everything anew for that.
    pub fn age(&mut self, now: Nanos) -> bool {
        if now <= self.renewed + GRACE {
            return false;
        }
        if !std::mem::replace(&mut self.is_swept, true) {
            self.entries.retain(|_, entry| entry.used.get());
            self.bytes = self.entries.values().map(|entry| entry.bytes).sum();
        }
        let is_due = now >= self.renewed + RENEWED_EVERY || self.bytes > MOST_BYTES / 2;
        if is_due {
            (self.renewed, self.is_swept) = (now, false);
            self.entries.values().for_each(|entry| entry.used.set(false));
        }
        is_due
    }
}
