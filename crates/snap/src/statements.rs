//! Statements without their literals. No text leaves here as the server gave it.

use std::{collections::HashMap, rc::Rc};

use waitscope_model::Statement;
use waitscope_sql::ErrorKind;
use waitscope_sqltext::{Dialect, Normalizer};

use crate::{
    engine::{Answer, Engine},
    link::{Link, MARK},
    presence::Sql,
};

const MOST_KEPT: usize = 20_000;
const MOST_TRIES: u8 = 3;
const IDS_A_QUERY: usize = 900;
/// Engines cut the texts of ids to this many characters or bytes.
pub const LONGEST_TEXT: usize = 1000;
/// A text is cut between characters, so up to this many bytes short of its room.
pub const WIDEST_CHARACTER: usize = 4;

pub struct Statements {
    normalizer: Normalizer,
    /// Our own queries are `None`.
    by_id: HashMap<String, Option<Rc<Statement>>>,
    /// How often each was asked for. One that is still being parsed has no text yet.
    tries: HashMap<String, u8>,
}

/// For a text that has left the server's cache.
fn unknown(id: &str) -> Statement {
    // FNV-1a, so that it is the same in every run.
    let fingerprint = id
        .bytes()
        .fold(0xcbf2_9ce4_8422_2325, |hash, byte| (hash ^ u64::from(byte)).wrapping_mul(0x100_0000_01b3));
    Statement { fingerprint, text: format!("({id}, whose text is not known)"), ..Statement::default() }
}

impl Statements {
    pub fn new(dialect: Dialect) -> Self {
        Self { normalizer: Normalizer::new(dialect), by_id: HashMap::new(), tries: HashMap::new() }
    }

    fn read(&mut self, text: &str, is_cut: bool) -> Statement {
        let normal = self.normalizer.normalize(text.as_bytes(), is_cut);
        Statement {
            fingerprint: normal.fingerprint,
            text: normal.text(),
            truncated: is_cut,
            ..Statement::default()
        }
    }

    /// Asks for the texts of those that are new.
    pub fn learn<'a>(
        &mut self,
        ids: impl Iterator<Item = &'a String>,
        engine: &mut dyn Engine,
        link: &mut Link,
    ) -> Answer<()> {
        if self.tries.len() > MOST_KEPT {
            self.by_id.clear();
            self.tries.clear();
        }
        let mut new: Vec<_> = ids
            .filter(|id| !self.by_id.contains_key(*id) && self.tries.get(*id) < Some(&MOST_TRIES))
            .cloned()
            .collect();
        new.sort();
        new.dedup();
        for ids in new.chunks(IDS_A_QUERY) {
            let texts = match engine.texts(link, ids) {
                Err(error) if error.kind == ErrorKind::Lost => return Err(error),
                texts => texts.unwrap_or_default(),
            };
            ids.iter().for_each(|id| *self.tries.entry(id.clone()).or_default() += 1);
            for (id, text) in texts {
                let mut statement = self.read(&text, text.len() + WIDEST_CHARACTER > LONGEST_TEXT);
                // Many statements begin alike, and only the id tells them apart.
                if statement.truncated {
                    statement.fingerprint = unknown(&id).fingerprint;
                }
                self.by_id.insert(id, (!text.contains(MARK)).then(|| Rc::new(statement)));
            }
        }
        Ok(())
    }

    pub fn with_id(&self, id: &str) -> Option<Rc<Statement>> {
        self.by_id.get(id).cloned().unwrap_or_else(|| Some(Rc::new(unknown(id))))
    }

    pub fn of(&mut self, sql: &Sql) -> Option<Rc<Statement>> {
        match sql {
            Sql::Text { text, is_cut } => Some(Rc::new(self.read(text, *is_cut))),
            Sql::Id(id) => self.with_id(id),
        }
    }
}

pub fn id_of(statement: &Statement) -> String {
    format!("{:016x}", statement.fingerprint)
}
