//! Giving each distinct statement an id, in bounded memory.

use std::hash::BuildHasher;

use rustc_hash::{FxBuildHasher, FxHashMap, FxHashSet};
use waitscope_capture::Handle;
use waitscope_model::{Entity, Nanos, Record, SECOND, Statement, StatementId, StatementName};
use waitscope_sqltext::{Dialect, Normalizer, without_secrets};

const MOST_TEXT_BYTES: usize = 12 << 20;
const CHARACTERS_OF_A_NAME: usize = 200;
const LEAST_RATION: usize = 1000;
const SECONDS_TO_FILL_RATION: usize = 50;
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
    statement.text.len()
        + statement.example.as_ref().map_or(0, String::len)
        + statement.callers.iter().map(|caller| caller.text.len()).sum::<usize>()
}

pub struct Statements {
    pub dialect: Dialect,
    normalizer: Normalizer,
    /// Fingerprints.
    pub(super) by_handle: FxHashMap<Handle, u64>,
    /// A nested statement is under a hash of its fingerprint and its callers'.
    by_fingerprint: FxHashMap<u64, Entry>,
    keys: FxHashMap<StatementId, u64>,
    capacity: usize,
    text_bytes: usize,
    literals: bool,
    latest_id: u32,
    /// How many more new statements it takes, other than urgent ones, and whether it has refused any.
    ration: Option<(usize, bool)>,
    pub is_urgent: bool,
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
            dialect: Dialect::Postgres,
            normalizer: Normalizer::new(Dialect::Postgres),
            by_handle: FxHashMap::default(),
            by_fingerprint: FxHashMap::default(),
            keys: FxHashMap::default(),
            capacity,
            text_bytes: 0,
            literals,
            latest_id: PLACEHOLDERS.len() as u32,
            ration: None,
            is_urgent: false,
            now: 0,
            news: PLACEHOLDERS.map(placeholder).into(),
            overflows: 0,
        }
    }

    /// Each statement costs some records in every second in which it runs. Where nearly every call brings a
    /// new one, that would be several times all other cost.
    pub fn rationed(self) -> Self {
        Self { ration: Some((self.largest_ration(), false)), ..self }
    }

    fn largest_ration(&self) -> usize {
        (self.capacity / 10).max(LEAST_RATION)
    }

    /// Once a second. Gives whether the ration ran out, so that stale statements should leave.
    pub fn renew_ration(&mut self) -> bool {
        let largest = self.largest_ration();
        let Some((left, has_refused)) = &mut self.ration else { return false };
        *left = largest.min(*left + largest / SECONDS_TO_FILL_RATION);
        std::mem::take(has_refused)
    }

    fn takes_another(&mut self) -> bool {
        match &mut self.ration {
            _ if self.is_urgent => true,
            Some((0, has_refused)) => {
                *has_refused = true;
                false
            }
            Some((left, _)) => {
                *left -= 1;
                true
            }
            None => true,
        }
    }

    pub fn in_dialect(self, dialect: Dialect) -> Self {
        Self { dialect, normalizer: Normalizer::new(dialect), ..self }
    }

    pub fn with_ids_from(self, latest_id: u32) -> Self {
        Self { latest_id, ..self }
    }

    pub fn intern(&mut self, sql: &[u8], truncated: bool) -> Known {
        let fingerprint = if truncated {
            self.normalizer.normalize(sql, true).fingerprint
        } else {
            self.normalizer.fingerprint(sql)
        };
        self.find_or_add(fingerprint, |table| table.read(sql, truncated))
    }

    pub(super) fn find_or_add(
        &mut self,
        fingerprint: u64,
        make: impl FnOnce(&mut Self) -> Statement,
    ) -> Known {
        if let Some(known) = self.recall(fingerprint) {
            return known;
        }
        if self.is_full() || !self.takes_another() {
            self.overflows += 1;
            return Placeholder::Other.into();
        }
        let statement = make(self);
        Known { id: self.insert(fingerprint, statement), fingerprint }
    }

    /// A statement that has no id yet.
    pub fn read(&mut self, sql: &[u8], truncated: bool) -> Statement {
        let example = self.literals.then(|| without_secrets(self.dialect, sql, truncated)).flatten();
        let normal = self.normalizer.normalize(sql, truncated);
        Statement {
            fingerprint: normal.fingerprint,
            text: normal.text(),
            truncated,
            example,
            ..Statement::default()
        }
    }

    fn is_full(&self) -> bool {
        self.by_fingerprint.len() >= self.capacity || self.text_bytes >= MOST_TEXT_BYTES
    }

    fn insert(&mut self, key: u64, mut statement: Statement) -> StatementId {
        self.latest_id += 1;
        statement.id = StatementId(self.latest_id);
        self.text_bytes += text_bytes(&statement);
        self.news.push(Entity::Statement(statement.clone()).into());
        self.keys.insert(statement.id, key);
        self.by_fingerprint.insert(key, Entry { statement, engine_ids: Vec::new(), last_used: self.now });
        StatementId(self.latest_id)
    }

    /// `nested`, as run by `caller`. Where it cannot be told apart, its time stays the caller's.
    pub fn within(&mut self, caller: StatementId, nested: &Statement) -> StatementId {
        let Some(&caller_key) = self.keys.get(&caller) else { return caller };
        let key = FxBuildHasher.hash_one((caller_key, nested.fingerprint));
        if let Some(known) = self.recall(key) {
            return known.id;
        }
        let outer = &self.by_fingerprint[&caller_key].statement;
        if outer.fingerprint == nested.fingerprint || self.is_full() {
            return caller;
        }
        let callers = outer.callers.iter().cloned().chain(self.name(caller)).collect();
        self.insert(key, Statement { callers, ..nested.clone() })
    }

    /// A placeholder has none.
    pub fn name(&self, id: StatementId) -> Option<StatementName> {
        let Statement { fingerprint, text, .. } = &self.by_fingerprint[self.keys.get(&id)?].statement;
        let text = match text.char_indices().nth(CHARACTERS_OF_A_NAME) {
            Some((end, _)) => format!("{}…", &text[..end]),
            None => text.clone(),
        };
        Some(StatementName { fingerprint: *fingerprint, text })
    }

    pub fn recall(&mut self, fingerprint: u64) -> Option<Known> {
        let entry = self.by_fingerprint.get_mut(&fingerprint)?;
        entry.last_used = self.now;
        Some(Known { id: entry.statement.id, fingerprint })
    }

    pub fn note_engine_id(&mut self, known: Known, engine_id: u64) {
        self.note_engine_name(known, engine_id, || (engine_id as i64).to_string());
    }

    pub(super) fn note_engine_name(&mut self, known: Known, engine_id: u64, name: impl FnOnce() -> String) {
        let Some(entry) = self.by_fingerprint.get_mut(&known.fingerprint) else { return };
        if entry.engine_ids.len() < MOST_ENGINE_IDS && !entry.engine_ids.contains(&engine_id) {
            entry.engine_ids.push(engine_id);
            entry.statement.engine_ids.push(name());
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
            self.keys.remove(&entry.statement.id);
            entry.statement.id
        });
        evicted.collect()
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_flood_of_new_statements_is_rationed_but_urgent_ones_get_in() {
        let mut table = Statements::new(50_000, false).rationed();
        let mut names = 0..;
        let mut taken = |table: &mut Statements| {
            let texts = names.by_ref().take(6000).map(|name| format!("select c{name}"));
            texts.filter(|sql| !table.intern(sql.as_bytes(), false).is_placeholder()).count()
        };
        assert_eq!((taken(&mut table), table.overflows), (5000, 1000));
        assert!(table.renew_ration());
        assert_eq!(taken(&mut table), 100);
        table.is_urgent = true;
        assert_eq!(taken(&mut table), 6000);
    }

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
