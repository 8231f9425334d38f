//! The entities that events name. Their ids are apart from those of a recording's totals, and views
//! join the two by fingerprint and name.

use std::{sync::Arc, time::Duration};

use rustc_hash::FxHashMap;
use waitscope_engines::{DataBlock, Instance, Relation};
use waitscope_model::Record;
use waitscope_sqltext::Dialect;

use crate::{
    accounts::{Labels, Sessions, Statements},
    causes::Relations,
};

const FIRST_ID: u32 = 1 << 30;
const MOST_STATEMENTS: usize = 50_000;
const MOST_RELATIONS: usize = 20_000;
/// Events wait in the rings meanwhile, so a name is waited for longer while there are few.
const PATIENCE_WHEN_QUIET: Duration = Duration::from_secs(1);
const PATIENCE_WHEN_BUSY: Duration = Duration::from_millis(100);
const FEW_EVENTS: u64 = 5_000;

pub struct Names {
    pub sessions: Sessions,
    pub statements: Statements,
    pub labels: Labels,
    /// Halved once a second.
    pub recent_events: u64,
    catalog: Relations,
    /// Each with whether the catalog may yet give a better one.
    relations: FxHashMap<(u32, Relation), (Arc<str>, bool)>,
}

impl Names {
    pub fn new(catalog: Relations, dialect: Dialect) -> Self {
        Self {
            sessions: Sessions::from_id(FIRST_ID),
            statements: Statements::new(MOST_STATEMENTS, false).in_dialect(dialect).with_ids_from(FIRST_ID),
            labels: Labels::from_id(FIRST_ID),
            recent_events: 0,
            catalog,
            relations: FxHashMap::default(),
        }
    }

    pub fn relation(&mut self, block: &DataBlock, instance: &dyn Instance) -> Arc<str> {
        let key = (block.space, block.relation);
        if let Some((name, _)) = self.relations.get(&key).filter(|(_, is_asked)| !is_asked) {
            return Arc::clone(name);
        }
        if self.relations.len() >= MOST_RELATIONS {
            self.relations.clear();
        }
        let patience = if self.recent_events < FEW_EVENTS { PATIENCE_WHEN_QUIET } else { PATIENCE_WHEN_BUSY };
        let (name, is_asked) = self.catalog.name_within(block.relation, patience);
        let name: Arc<str> = name.unwrap_or_else(|| instance.relation_path(block)).into();
        self.relations.insert(key, (Arc::clone(&name), is_asked));
        name
    }

    /// The entities that are new or changed.
    pub fn news(&mut self) -> impl Iterator<Item = Record> {
        [&mut self.labels.news, &mut self.statements.news, &mut self.sessions.news]
            .into_iter()
            .flat_map(|list| list.drain(..))
    }
}
