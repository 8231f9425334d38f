//! Sources and their entities, renumbered so that several sources can be summed together.

use rustc_hash::FxHashMap;
use waitscope_model::{
    CauseId, Dimension, Entity, LabelId, Session, SessionId, Source, Statement, StatementId, StatementName,
    Subject, Total, WaitCounts,
};

use crate::coverage::Shift;
use crate::cpu::StackTable;
use crate::profile::{CellKey, Names, RowKind, RowName, Slot, on_host};
use crate::units::shortened;
use crate::{Filter, IndexMap, IndexSet};

/// Bounds the depth of the report's trees, whatever the input holds.
const DEEPEST_NEST: usize = 24;
const MOST_ENGINE_IDS: usize = 100;

pub(crate) struct SourceEntry {
    pub source: Source,
    /// From the first anchor seen, so that a source's seconds stay aligned when its clock is set.
    pub shift: Shift,
    /// Its position among the hosts.
    pub host: usize,
    sessions: FxHashMap<SessionId, usize>,
    statements: FxHashMap<StatementId, StatementUse>,
    causes: FxHashMap<CauseId, u32>,
    labels: FxHashMap<LabelId, u32>,
    /// The database's pids for the sessions that the filter names.
    leaders: Vec<u32>,
}

pub(crate) struct SessionEntry {
    pub session: Session,
    /// Numbers connections across sources.
    pub connection: usize,
    pub role: usize,
    pub taken: bool,
}

/// A statement under one list of callers.
#[derive(Clone, Copy)]
struct StatementUse {
    position: usize,
    nest: Option<usize>,
    taken: bool,
}

/// A record's session and statement, as positions in the catalog.
#[derive(Clone, Copy)]
pub(crate) struct Who {
    pub session: Option<usize>,
    pub statement: Option<usize>,
    pub nest: Option<usize>,
}

#[derive(Default)]
pub(crate) struct Catalog {
    pub sources: IndexMap<u64, SourceEntry>,
    pub hosts: IndexSet<Option<String>>,
    pub sessions: Vec<SessionEntry>,
    /// By fingerprint.
    pub statements: IndexMap<u64, Statement>,
    /// How many texts a statement had, by its position.
    pub variants: FxHashMap<usize, u64>,
    /// Nested statements, each after its callers.
    pub nests: IndexSet<Vec<StatementName>>,
    pub roles: IndexSet<String>,
    pub names: Names,
    pub stacks: StackTable,
    connections: IndexSet<(usize, u32)>,
}

impl Catalog {
    /// Returns the source's position, which is the same each time that it is repeated.
    pub fn add_source(&mut self, source: Source) -> usize {
        if let Some((position, _, entry)) = self.sources.get_full_mut(&source.id) {
            // Each file of a rotated recording has a start of its own.
            entry.source = Source { start: source.start.min(entry.source.start), ..source };
            return position;
        }
        if let (false, Some(only), Some(new)) =
            (self.has_several_hosts(), self.hosts.iter().flatten().next(), &source.host)
            && only != new
        {
            self.names.causes.place_on(only);
        }
        let entry = SourceEntry {
            shift: Shift::of(&source),
            host: self.hosts.insert_full(source.host.clone()).0,
            source,
            sessions: FxHashMap::default(),
            statements: FxHashMap::default(),
            causes: FxHashMap::default(),
            labels: FxHashMap::default(),
            leaders: Vec::new(),
        };
        if let Some((_, first)) = self.sources.first() {
            self.names.has_unsampled_source |=
                first.source.sampling.is_none() || entry.source.sampling.is_none();
        }
        self.sources.insert_full(entry.source.id, entry).0
    }

    pub fn has_several_hosts(&self) -> bool {
        self.hosts.iter().flatten().nth(1).is_some()
    }

    pub fn source_of(&self, connection: usize) -> usize {
        self.connections[connection].0
    }

    /// A source's host, where there are others to tell it from.
    pub fn host_of(&self, source: usize) -> Option<String> {
        self.sources[source].source.host.clone().filter(|_| self.has_several_hosts())
    }

    pub fn add_entity(&mut self, source: usize, entity: Entity, filter: &Filter) {
        match entity {
            Entity::Session(session) => self.add_session(source, session, filter),
            Entity::Statement(statement) => self.add_statement(source, statement, filter),
            Entity::Label(label) => {
                let row = self.names.row(RowName::new(label.name, label.class, RowKind::from(label.kind)));
                self.sources[source].labels.insert(label.id, row);
            }
            Entity::Cause(mut cause) => {
                if let Some(host) = self.host_of(source) {
                    cause.steps = on_host(cause.steps, &host);
                }
                self.sources[source].causes.insert(cause.id, self.names.causes.add(cause.steps));
            }
            Entity::Stack(stack) => self.stacks.add(source, &stack),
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
        if let Some(earlier) = self.statements.get_mut(&statement.fingerprint) {
            let ids: IndexSet<_> = earlier.engine_ids.drain(..).chain(statement.engine_ids).collect();
            statement.engine_ids = ids.into_iter().take(MOST_ENGINE_IDS).collect();
            statement.example = statement.example.or(earlier.example.take());
        }
        let (id, mut way) = (statement.id, std::mem::take(&mut statement.callers));
        way.truncate(DEEPEST_NEST);
        let caller_is_taken = |name: &StatementName| {
            let named = || Statement {
                fingerprint: name.fingerprint,
                text: name.text.clone(),
                ..Statement::default()
            };
            filter.takes_statement(&self.statements.get(&name.fingerprint).cloned().unwrap_or_else(named))
        };
        let taken = filter.takes_statement(&statement) || way.iter().any(caller_is_taken);
        let nest = (!way.is_empty()).then(|| {
            way.push(StatementName {
                fingerprint: statement.fingerprint,
                text: shortened(&statement.text, 200),
            });
            self.nests.insert_full(way).0
        });
        let position = self.statements.insert_full(statement.fingerprint, statement).0;
        self.sources[source].statements.insert(id, StatementUse { position, nest, taken });
    }

    /// An id that was never introduced is unknown.
    pub fn who(&self, source: usize, subject: Subject) -> Who {
        let owner = &self.sources[source];
        let statement = subject.statement.and_then(|id| owner.statements.get(&id));
        Who {
            session: subject.session.and_then(|id| owner.sessions.get(&id).copied()),
            statement: statement.map(|it| it.position),
            nest: statement.and_then(|it| it.nest),
        }
    }

    /// `None` if the filter leaves the subject out.
    pub fn select(&self, source: usize, subject: Subject, filter: &Filter) -> Option<Who> {
        let who = self.who(source, subject);
        let is_taken = |id| self.sources[source].statements.get(&id).is_some_and(|it| it.taken);
        let taken = who.session.map_or_else(|| filter.takes_session(None, &[]), |at| self.sessions[at].taken)
            && (filter.statements.is_empty() || subject.statement.is_some_and(is_taken));
        taken.then_some(who)
    }

    pub fn add_variants(&mut self, source: usize, subject: Subject, count: u64) {
        if let Some(statement) = self.who(source, subject).statement {
            let most = self.variants.entry(statement).or_default();
            *most = count.max(*most);
        }
    }

    /// The row of a wait event.
    pub fn row_of(&self, source: usize, subject: Subject) -> Option<u32> {
        self.sources[source].labels.get(&subject.label?).copied()
    }

    /// The row and part that a total belongs in.
    pub fn cell_of(&mut self, source: usize, total: &Total) -> CellKey {
        let (owner, key) = (&self.sources[source], total.key);
        let label = key.subject.label.map(|id| owner.labels.get(&id).copied());
        let row = self.names.row_of(key.work, label, key.state);
        let state = key.state.filter(|_| owner.source.knows(Dimension::State));
        let cause = key.cause.filter(|_| state.is_some()).and_then(|id| owner.causes.get(&id).copied());
        CellKey { row, slot: Slot { state, cause } }
    }
}

/// Whether it follows single sessions through every call, as a SQL trace does.
pub(crate) fn is_trace(source: &Source) -> bool {
    source.knows(Dimension::Session)
        && source.wait_counts == WaitCounts::All
        && !source.knows(Dimension::State)
}

/// Whether it tells idle time within a transaction from any other.
pub(crate) fn shows_transactions(source: &Source) -> bool {
    !is_trace(source) && !is_oracle(&source.engine)
}

/// Oracle is the one engine that views tell from the others by its name.
pub fn is_oracle(engine: &str) -> bool {
    engine.starts_with("Oracle")
}

/// Names a source in a message.
pub(crate) fn describe(source: &Source) -> String {
    format!("the {} input ({})", source.engine, source.method)
}
