//! Numbering the sessions, statements and waits of a capture, and writing each once.

use std::{
    collections::BTreeMap,
    io::{self, Write},
};

use waitscope_analysis::snap::{Attribute, Attributes};
use waitscope_engines::Wait;
use waitscope_format::{EntityRef, Writer};
use waitscope_model::{Entity, Label, LabelId, Session, SessionId, Statement, StatementId, Subject};

use crate::{presence::Key, samples::Active};

const MOST_KEPT: usize = 20_000;

type Out = Writer<Box<dyn Write>>;

#[derive(Default)]
pub struct Entities {
    latest: u32,
    /// A connection's number, and its entity for each set of names that it has had.
    sessions: BTreeMap<Key, (u32, BTreeMap<Attributes, SessionId>)>,
    session_count: usize,
    statements: BTreeMap<(u64, Option<String>), StatementId>,
    labels: BTreeMap<(String, String), LabelId>,
}

impl Entities {
    fn next(&mut self) -> u32 {
        self.latest += 1;
        self.latest
    }

    pub fn are_many(&self) -> bool {
        self.session_count + self.statements.len() > MOST_KEPT
    }

    pub fn forget(&mut self, out: &mut Out) {
        let sessions =
            std::mem::take(&mut self.sessions).into_values().flat_map(|(_, ids)| ids.into_values());
        let statements = std::mem::take(&mut self.statements).into_values();
        sessions
            .map(EntityRef::Session)
            .chain(statements.map(EntityRef::Statement))
            .for_each(|it| out.forget(it));
        self.session_count = 0;
    }

    pub fn subject(
        &mut self,
        Active { session, statement, .. }: &Active,
        out: &mut Out,
    ) -> io::Result<Subject> {
        let own_id = session.attributes.get(&Attribute::SqlId);
        Ok(Subject {
            session: Some(self.session(session.key, session.identity(), session.leader, out)?),
            statement: statement.as_deref().map(|it| self.statement(it, own_id, out)).transpose()?,
            label: session.wait.as_ref().map(|wait| self.label(wait, out)).transpose()?,
        })
    }

    pub fn session(
        &mut self,
        key: Key,
        names: Attributes,
        leader: Option<u64>,
        out: &mut Out,
    ) -> io::Result<SessionId> {
        if let Some(id) = self.sessions.get(&key).and_then(|(_, ids)| ids.get(&names)) {
            return Ok(*id);
        }
        let id = SessionId(self.next());
        let (connection, ids) = self.sessions.entry(key).or_insert((id.0, BTreeMap::new()));
        let name = |attribute| names.get(&attribute).cloned();
        let session = Session {
            id,
            connection: *connection,
            pid: key.id.try_into().ok(),
            serial: name(Attribute::Session).and_then(|it| it.split_once('.')?.1.parse().ok()),
            role: name(Attribute::Role).unwrap_or_default(),
            leader_pid: leader.and_then(|id| id.try_into().ok()),
            user: name(Attribute::User),
            database: name(Attribute::Database),
            client: name(Attribute::Client),
            application: name(Attribute::Application),
            service: name(Attribute::Service),
            action: name(Attribute::Action),
            client_id: name(Attribute::ClientId),
            ..Session::default()
        };
        ids.insert(names, id);
        self.session_count += 1;
        out.write(Entity::Session(session).into()).map(|()| id)
    }

    fn statement(
        &mut self,
        statement: &Statement,
        own_id: Option<&String>,
        out: &mut Out,
    ) -> io::Result<StatementId> {
        let key = (statement.fingerprint, own_id.cloned());
        if let Some(id) = self.statements.get(&key) {
            return Ok(*id);
        }
        let id = StatementId(self.next());
        self.statements.insert(key, id);
        let engine_ids = own_id.into_iter().cloned().collect();
        out.write(Entity::Statement(Statement { id, engine_ids, ..statement.clone() }).into()).map(|()| id)
    }

    pub fn label(&mut self, wait: &Wait, out: &mut Out) -> io::Result<LabelId> {
        let Wait { name, class, kind } = wait.clone();
        if let Some(id) = self.labels.get(&(name.clone(), class.clone())) {
            return Ok(*id);
        }
        let id = LabelId(self.next());
        self.labels.insert((name.clone(), class.clone()), id);
        out.write(Entity::Label(Label { id, name, class, kind }).into()).map(|()| id)
    }
}
