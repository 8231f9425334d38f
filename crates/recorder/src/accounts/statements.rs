//! Giving each distinct statement an id, in bounded memory.

use rustc_hash::{FxHashMap, FxHashSet};
use waitscope_model::{Entity, Nanos, Record, SECOND, Statement, StatementId};
use waitscope_sqltext::{Dialect, Normalizer, without_secrets};

const MOST_TEXT_BYTES: usize = 12 << 20;
const MOST_ENGINE_IDS: usize = 8;
/// Longer than a statement's sums can wait in the ledger.
const STALE_AFTER: Nanos = 3 * SECOND;

/// DB time outside any known statement. The numbers are both id and fingerprint.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Placeholder {
    Connecting = 1,
    Disconnecting,
    NoStatement,
    Other,
    Untracked,
}

const PLACEHOLDERS: [(Placeholder, &str); 5] = [
    (Placeholder::Connecting, "(connecting)"),
    (Placeholder::Disconnecting, "(disconnecting)"),
    (Placeholder::NoStatement, "(outside any statement)"),
    (Placeholder::Other, "(other statements)"),
    (Placeholder::Untracked, "(statements not tracked by the server)"),
];

/// A statement in the table.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Known {
    pub id: StatementId,
    pub fingerprint: u64,
}

impl From<Placeholder> for Known {
    fn from(placeholder: Placeholder) -> Self {
        Self { id: StatementId(placeholder as u32), fingerprint: placeholder as u64 }
    }
}

impl Known {
    pub fn is_placeholder(self) -> bool {
        self.id.0 as usize <= PLACEHOLDERS.len()
    }
}

struct Entry {
    statement: Statement,
    engine_ids: Vec<u64>,
    last_used: Nanos,
}

fn text_bytes(statement: &Statement) -> usize {
    statement.text.len() + statement.example.as_ref().map_or(0, String::len)
}

pub struct Statements {
    normalizer: Normalizer,
    by_fingerprint: FxHashMap<u64, Entry>,
    capacity: usize,
    text_bytes: usize,
    literals: bool,
    latest_id: u32,
    pub now: Nanos,
    /// Entities that are new or changed, and not yet written.
    pub news: Vec<Record>,
    pub overflows: u64,
}

impl Statements {
    pub fn new(capacity: usize, literals: bool) -> Self {
        let placeholder = |(which, text): (Placeholder, &str)| {
            let Known { id, fingerprint } = which.into();
            let text = text.to_owned();
            Entity::Statement(Statement { id, fingerprint, text, placeholder: true, ..Statement::default() })
                .into()
        };
        Self {
            normalizer: Normalizer::new(Dialect::Postgres),
            by_fingerprint: FxHashMap::default(),
            capacity,
            text_bytes: 0,
            literals,
            latest_id: PLACEHOLDERS.len() as u32,
            now: 0,
            news: PLACEHOLDERS.map(placeholder).into(),
            overflows: 0,
        }
    }

    pub fn intern(&mut self, sql: &[u8], truncated: bool) -> Known {
        let fingerprint = if truncated {
            self.normalizer.normalize(sql, true).fingerprint
        } else {
            self.normalizer.fingerprint(sql)
        };
        if let Some(known) = self.recall(fingerprint) {
            return known;
        }
        if self.by_fingerprint.len() >= self.capacity || self.text_bytes >= MOST_TEXT_BYTES {
            self.overflows += 1;
            return Placeholder::Other.into();
        }
        self.latest_id += 1;
        let id = StatementId(self.latest_id);
        let example = self.literals.then(|| without_secrets(Dialect::Postgres, sql, truncated)).flatten();
        let text = self.normalizer.normalize(sql, truncated).text();
        let statement = Statement { id, fingerprint, text, truncated, example, ..Statement::default() };
        self.text_bytes += text_bytes(&statement);
        self.news.push(Entity::Statement(statement.clone()).into());
        self.by_fingerprint
            .insert(fingerprint, Entry { statement, engine_ids: Vec::new(), last_used: self.now });
        Known { id, fingerprint }
    }

    pub fn recall(&mut self, fingerprint: u64) -> Option<Known> {
        let entry = self.by_fingerprint.get_mut(&fingerprint)?;
        entry.last_used = self.now;
        Some(Known { id: entry.statement.id, fingerprint })
    }

    pub fn note_engine_id(&mut self, known: Known, engine_id: u64) {
        let Some(entry) = self.by_fingerprint.get_mut(&known.fingerprint) else { return };
        if entry.engine_ids.len() < MOST_ENGINE_IDS && !entry.engine_ids.contains(&engine_id) {
            entry.engine_ids.push(engine_id);
            entry.statement.engine_ids.push((engine_id as i64).to_string());
            self.news.push(Entity::Statement(entry.statement.clone()).into());
        }
    }

    pub fn is_crowded(&self) -> bool {
        self.by_fingerprint.len() > self.capacity / 2 || self.text_bytes > MOST_TEXT_BYTES / 2
    }

    /// Drops statements that have not run lately. One that runs again gets a new id, and views merge
    /// the two by fingerprint.
    pub fn evict(&mut self, in_use: &FxHashSet<StatementId>) -> Vec<StatementId> {
        let stale = |_: &u64, entry: &mut Entry| {
            entry.last_used + STALE_AFTER < self.now && !in_use.contains(&entry.statement.id)
        };
        let evicted = self.by_fingerprint.extract_if(stale).map(|(_, entry)| {
            self.text_bytes -= text_bytes(&entry.statement);
            entry.statement.id
        });
        evicted.collect()
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_full_table_overflows_until_stale_statements_leave() {
        let mut table = Statements::new(2, false);
        let (running, stale) = (table.intern(b"select a", false), table.intern(b"select b", false));
        assert_eq!(table.intern(b"select c", false), Placeholder::Other.into());
        assert_eq!(table.overflows, 1);

        table.now += 2 * STALE_AFTER;
        assert_eq!(table.evict(&[running.id].into_iter().collect()), [stale.id]);
        let again = table.intern(b"select b", false);
        assert!(again.id != stale.id && again.fingerprint == stale.fingerprint);
    }
}
