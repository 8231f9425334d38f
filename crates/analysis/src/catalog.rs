//! Sources and their entities, renumbered so that several sources can be summed together.

use rustc_hash::FxHashMap;
use waitscope_model::{
    Dimension, Entity, LabelId, Session, SessionId, Source, Statement, StatementId, Subject, Total,
};

use crate::coverage::Shift;
use crate::profile::{CellKey, Names, RowKind, RowName, Slot};
use crate::{Filter, IndexMap, IndexSet};

pub(crate) struct SourceEntry {
    pub source: Source,
    /// From the first anchor seen, so that a source's seconds stay aligned when its clock is set.
    pub shift: Shift,
    sessions: FxHashMap<SessionId, usize>,
    statements: FxHashMap<StatementId, usize>,
    labels: FxHashMap<LabelId, u32>,
    /// The database's pids for the sessions that the filter names.
    leaders: Vec<u32>,
}

pub(crate) struct SessionEntry {
    pub session: Session,
    /// Numbers connections across sources.
    pub connection: usize,
    pub role: usize,
    taken: bool,
}

pub(crate) struct StatementEntry {
    pub statement: Statement,
    taken: bool,
}

/// A record's session and statement, as positions in the catalog.
#[derive(Clone, Copy)]
pub(crate) struct Who {
    pub session: Option<usize>,
    pub statement: Option<usize>,
}

#[derive(Default)]
pub(crate) struct Catalog {
    pub sources: IndexMap<u64, SourceEntry>,
    pub sessions: Vec<SessionEntry>,
    /// By fingerprint.
    pub statements: IndexMap<u64, StatementEntry>,
    pub roles: IndexSet<String>,
    pub names: Names,
    connections: IndexSet<(usize, u32)>,
}

impl Catalog {
    /// Returns the source's position, which is the same each time that it is repeated.
    pub fn add_source(&mut self, source: Source) -> usize {
        if let Some((position, _, entry)) = self.sources.get_full_mut(&source.id) {
            entry.source = source;
            return position;
        }
        let entry = SourceEntry {
            shift: Shift::of(&source),
            source,
            sessions: FxHashMap::default(),
            statements: FxHashMap::default(),
            labels: FxHashMap::default(),
            leaders: Vec::new(),
        };
        self.sources.insert_full(entry.source.id, entry).0
    }

    pub fn add_entity(&mut self, source: usize, entity: Entity, filter: &Filter) {
        match entity {
            Entity::Session(session) => self.add_session(source, session, filter),
            Entity::Statement(statement) => self.add_statement(source, statement, filter),
            Entity::Label(label) => {
                let row = self.names.row(RowName::new(label.name, label.class, RowKind::from(label.kind)));
                self.sources[source].labels.insert(label.id, row);
            }
            Entity::Cause(_) | Entity::Stack(_) => {}
        }
    }

    fn add_session(&mut self, source: usize, session: Session, filter: &Filter) {
        let owner = &mut self.sources[source];
        if let Some(pid) =
            session.pid.filter(|pid| filter.names_process(&session) && !owner.leaders.contains(pid))
        {
            owner.leaders.push(pid);
            // Its workers may have been introduced before it.
            for &position in owner.sessions.values() {
                let entry = &mut self.sessions[position];
                entry.taken = filter.takes_session(Some(&entry.session), &owner.leaders);
            }
        }
        let position = *owner.sessions.entry(session.id).or_insert(self.sessions.len());
        let entry = SessionEntry {
            connection: self.connections.insert_full((source, session.connection)).0,
            role: self.roles.insert_full(session.role.clone()).0,
            taken: filter.takes_session(Some(&session), &owner.leaders),
            session,
        };
        match self.sessions.get_mut(position) {
            Some(earlier) => *earlier = entry,
            None => self.sessions.push(entry),
        }
    }

    fn add_statement(&mut self, source: usize, mut statement: Statement, filter: &Filter) {
        if let Some(StatementEntry { statement: earlier, .. }) =
            self.statements.get_mut(&statement.fingerprint)
        {
            let ids: IndexSet<_> = earlier.engine_ids.drain(..).chain(statement.engine_ids).collect();
            statement.engine_ids = ids.into_iter().collect();
            statement.example = statement.example.or(earlier.example.take());
        }
        let id = statement.id;
        let entry = StatementEntry { taken: filter.takes_statement(&statement), statement };
        let position = self.statements.insert_full(entry.statement.fingerprint, entry).0;
        self.sources[source].statements.insert(id, position);
    }

    /// `None` if the filter leaves the subject out. An id that was never introduced is unknown.
    pub fn select(&self, source: usize, subject: Subject, filter: &Filter) -> Option<Who> {
        let owner = &self.sources[source];
        let session = subject.session.and_then(|id| owner.sessions.get(&id).copied());
        let statement = subject.statement.and_then(|id| owner.statements.get(&id).copied());
        let taken = session.map_or_else(|| filter.takes_session(None, &[]), |at| self.sessions[at].taken)
            && statement.map_or(filter.statements.is_empty(), |at| self.statements[at].taken);
        taken.then_some(Who { session, statement })
    }

    /// The row and part that a total belongs in.
    pub fn cell_of(&mut self, source: usize, total: &Total) -> CellKey {
        let (owner, key) = (&self.sources[source], total.key);
        let label = key.subject.label.map(|id| owner.labels.get(&id).copied());
        let row = self.names.row_of(key.work, label, key.state);
        let state = key.state.filter(|_| owner.source.knows(Dimension::State));
        CellKey { row, slot: Slot::new(state, None) }
    }
}

/// Names a source in a message.
pub(crate) fn describe(source: &Source) -> String {
    format!("the {} input ({})", source.engine, source.method)
}
