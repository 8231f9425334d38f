//! Grouping the statements of all of Oracle's files that are read together, in bounded memory.

use rustc_hash::FxHashMap;
use waitscope_engines::oracle;
use waitscope_model::Statement;
use waitscope_sqltext::{Dialect, Normalizer, without_secrets};
use xxhash_rust::xxh3::xxh3_64;

use crate::text::decoded;

const MOST_STATEMENTS: usize = 5000;
/// More, for those that come late and prove slow.
const MOST_LATECOMERS: usize = 1000;
const MOST_TEXT_BYTES: usize = 12 << 20;
const MOST_VARIANTS: usize = 900_000;
const MOST_IDS: usize = 8;

/// A position in the table.
pub type Known = u32;

pub const NO_STATEMENT: Known = 0;
pub const OTHER_STATEMENTS: Known = 1;

pub struct Entry {
    pub statement: Statement,
    pub variants: u64,
}

/// A statement as a trace introduces it.
#[derive(Clone, Copy)]
pub struct Written<'a> {
    pub text: &'a [u8],
    pub is_cut: bool,
    pub sql_id: Option<&'a [u8]>,
    pub hash_value: Option<u64>,
}

pub struct Statements {
    pub entries: Vec<Entry>,
    by_fingerprint: FxHashMap<u64, Known>,
    by_text: FxHashMap<u64, Known>,
    normalizer: Normalizer,
    text_bytes: usize,
    redacts: bool,
    pub overflowed: bool,
}

impl Written<'_> {
    /// The trace's own, or else one computed from the text, if that has the trace's hash value.
    pub fn sql_id(&self) -> Option<String> {
        if let Some(id) = self.sql_id {
            return Some(decoded(id));
        }
        // Oracle hashed the text as the client sent it, which a trace shows only nearly.
        let lines: Vec<_> = self.text.split(|&byte| byte == b'\n').collect();
        let filled: Vec<_> = lines.iter().copied().filter(|line| !line.trim_ascii().is_empty()).collect();
        let trimmed: Vec<_> = lines.iter().map(|line| line.trim_ascii_end()).collect();
        let last_trimmed = self.text.trim_ascii_end().to_vec();
        let bodies = [
            last_trimmed,
            self.text.to_vec(),
            lines.join(&b"\r\n"[..]),
            filled.join(&b'\n'),
            trimmed.join(&b'\n'),
        ];
        let endings = [&b""[..], b"\0", b"\n", b" "];
        let mut hashes =
            bodies.iter().flat_map(|body| endings.map(|ending| oracle::sql_hash(&[body, ending].concat())));
        hashes
            .find(|&hash| self.hash_value.is_none_or(|value| value as u32 == hash as u32))
            .filter(|_| !self.is_cut)
            .map(oracle::sql_id)
    }
}

impl Statements {
    pub fn new(redacts: bool) -> Self {
        let mut table = Self {
            entries: Vec::new(),
            by_fingerprint: FxHashMap::default(),
            by_text: FxHashMap::default(),
            normalizer: Normalizer::new(Dialect::Oracle),
            text_bytes: 0,
            redacts,
            overflowed: false,
        };
        table.placeholder("(outside any statement)", 0);
        table.placeholder("(other statements)", 0);
        table
    }

    /// Counting variants stops when there are too many to remember.
    pub fn has_too_many_variants(&self) -> bool {
        self.by_text.len() >= MOST_VARIANTS
    }

    fn has_room(&mut self, is_slow: bool) -> bool {
        let most = MOST_STATEMENTS + if is_slow { MOST_LATECOMERS } else { 0 };
        let has_room = self.entries.len() < most && self.text_bytes < MOST_TEXT_BYTES << u8::from(is_slow);
        self.overflowed |= !has_room;
        has_room
    }

    fn insert(&mut self, statement: Statement) -> Known {
        self.text_bytes += statement.text.len() + statement.example.as_ref().map_or(0, String::len);
        self.by_fingerprint.insert(statement.fingerprint, self.entries.len() as Known);
        self.entries.push(Entry { statement, variants: 0 });
        self.entries.len() as Known - 1
    }

    /// Those of one description are one if they have the same `scope`.
    pub fn placeholder(&mut self, description: &str, scope: u64) -> Known {
        let fingerprint = xxh3_64(description.as_bytes()) ^ scope;
        match self.by_fingerprint.get(&fingerprint).copied() {
            Some(known) => known,
            None if self.has_room(false) => self.insert(Statement {
                fingerprint,
                text: description.to_owned(),
                placeholder: true,
                ..Statement::default()
            }),
            None => OTHER_STATEMENTS,
        }
    }

    pub fn intern(&mut self, written: Written, is_slow: bool) -> Known {
        let exact = xxh3_64(written.text);
        if let Some(&known) = self.by_text.get(&exact) {
            return known;
        }
        let fingerprint = match written.is_cut {
            true => self.normalizer.normalize(written.text, true).fingerprint,
            false => self.normalizer.fingerprint(written.text),
        };
        let known = match self.by_fingerprint.get(&fingerprint).copied() {
            Some(known) => known,
            None if self.has_room(is_slow) => {
                let statement = self.read(written.text, written.is_cut);
                self.insert(Statement { fingerprint, ..statement })
            }
            None => return OTHER_STATEMENTS,
        };
        if !self.has_too_many_variants() {
            self.by_text.insert(exact, known);
            let Entry { statement, variants } = &mut self.entries[known as usize];
            *variants += 1;
            if *variants <= MOST_IDS as u64 {
                statement.engine_ids.extend(written.sql_id().filter(|id| !statement.engine_ids.contains(id)));
            }
        }
        known
    }

    /// A statement that is not in the table.
    pub fn read(&mut self, sql: &[u8], truncated: bool) -> Statement {
        let sql = decoded(sql).into_bytes();
        let example = without_secrets(Dialect::Oracle, &sql, truncated).filter(|_| !self.redacts);
        let normal = self.normalizer.normalize(&sql, truncated);
        Statement {
            fingerprint: normal.fingerprint,
            text: normal.text(),
            truncated,
            example,
            ..Statement::default()
        }
    }

    /// Whether the values of its bind variables may be shown.
    pub fn shows_binds(&self, known: Known) -> bool {
        let statement = &self.entries[known as usize].statement;
        !self.redacts && (statement.example.is_some() || statement.placeholder)
    }
}
