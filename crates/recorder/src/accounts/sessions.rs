//! Session entities: one for each session of a process, and each application name, user and database of that.

use waitscope_capture::Peer;
use waitscope_engines::Identity;
use waitscope_model::{Entity, Nanos, Record, Session, SessionId};

/// Some poolers make up a name for every client.
const MOST_APPLICATIONS: usize = 64;
/// Of a shared server, whose sessions come back.
const MOST_FORMER: usize = 64;

#[derive(Default)]
pub struct Sessions {
    latest_id: u32,
    /// Entities that are new or changed, and not yet written.
    pub news: Vec<Record>,
    /// Entities that no time after the given instant will name.
    pub retired: Vec<(Nanos, SessionId)>,
}

/// One process's entities.
pub struct Connection {
    pub session: Session,
    application: Vec<u8>,
    earlier: Vec<(Vec<u8>, SessionId)>,
    /// The latest last.
    former: Vec<Session>,
    is_described: bool,
}

fn is_same_session(session: &Session, identity: &Identity) -> bool {
    (session.pid, session.serial) == (identity.pid, identity.serial)
}

/// What is not known yet, or no longer, does not differ.
fn is_alike(session: &Session, identity: &Identity) -> bool {
    let agree = |a: &Option<String>, b: &Option<String>| a.is_none() || b.is_none() || a == b;
    is_same_session(session, identity)
        && agree(&session.user, &identity.user)
        && agree(&session.database, &identity.database)
}

impl Connection {
    /// Whether its present entity cannot stand for `identity`. A process may learn its number late.
    pub fn is_left_for(&self, identity: &Identity) -> bool {
        let learns_number = self.session.pid.is_none() && self.session.role == identity.role;
        self.is_described && !learns_number && !is_alike(&self.session, identity)
    }
}

impl Sessions {
    pub fn from_id(latest_id: u32) -> Self {
        Self { latest_id, ..Self::default() }
    }

    fn next_id(&mut self) -> SessionId {
        self.latest_id += 1;
        SessionId(self.latest_id)
    }

    fn publish(&mut self, connection: &Connection) {
        self.news.push(Entity::Session(connection.session.clone()).into());
    }

    pub fn open(&mut self, host_pid: u32) -> Connection {
        let id = self.next_id();
        let role = "unknown process".to_owned();
        let session = Session { id, connection: id.0, host_pid: Some(host_pid), role, ..Session::default() };
        let (application, earlier, former, is_described) = Default::default();
        let connection = Connection { session, application, earlier, former, is_described };
        self.publish(&connection);
        connection
    }

    /// A worker is filed under its leader's user, database and application.
    pub fn describe(
        &mut self,
        connection: &mut Connection,
        identity: Identity,
        leader: Option<&Session>,
        now: Nanos,
    ) {
        let is_new = connection.is_left_for(&identity) && self.switch(connection, &identity, now);
        connection.is_described = true;
        let session = &mut connection.session;
        let before = session.clone();
        session.role = identity.role;
        session.replays = identity.replays;
        (session.pid, session.serial) = (identity.pid, identity.serial);
        session.user = identity.user.or(session.user.take());
        session.database = identity.database.or(session.database.take());
        session.client = identity.client.or(session.client.take());
        if let Some(leader) = leader {
            session.leader_pid = leader.pid;
            session.user = leader.user.clone();
            session.database = leader.database.clone();
            session.application = leader.application.clone();
        }
        if is_new || *session != before {
            self.publish(connection);
        }
    }

    /// Gives whether the entity that it takes up is new.
    fn switch(&mut self, connection: &mut Connection, identity: &Identity, now: Nanos) -> bool {
        let Connection { session: left, former, .. } = connection;
        let known = former.iter().rposition(|session| is_alike(session, identity));
        let taken = known.map(|at| former.remove(at)).unwrap_or_else(|| {
            let id = self.next_id();
            let connection = if is_same_session(left, identity) { left.connection } else { id.0 };
            Session { id, connection, host_pid: left.host_pid, ..Session::default() }
        });
        former.push(std::mem::replace(left, taken));
        if former.len() > MOST_FORMER {
            self.retired.push((now, former.remove(0).id));
        }
        known.is_none()
    }

    /// The engine's own word for the address stands.
    pub fn set_peer(&mut self, connection: &mut Connection, peer: &Peer) {
        let session = &mut connection.session;
        let pooler = super::traffic::pooler(peer).filter(|_| session.pooler.is_none());
        if session.client.is_none() || pooler.is_some() {
            let address = || peer.address.map_or(Session::LOCAL.to_owned(), |it| it.to_string());
            session.client.get_or_insert_with(address);
            session.pooler = pooler.map(str::to_owned);
            self.publish(connection);
        }
    }

    /// While it logs in, a session keeps its entity. After that each name has its own.
    pub fn set_application(&mut self, connection: &mut Connection, name: &[u8], logged_in: bool, now: Nanos) {
        if name == connection.application {
            return;
        }
        let old = (std::mem::replace(&mut connection.application, name.to_vec()), connection.session.id);
        connection.session.application =
            (!name.is_empty()).then(|| String::from_utf8_lossy(name).into_owned());
        if logged_in {
            if connection.earlier.len() >= MOST_APPLICATIONS {
                self.retired.push((now, connection.earlier.remove(0).1));
            }
            let known = connection.earlier.iter().position(|(earlier, _)| earlier == name);
            connection.session.id =
                known.map(|at| connection.earlier.remove(at).1).unwrap_or_else(|| self.next_id());
            connection.earlier.push(old);
            if known.is_some() {
                return;
            }
        }
        self.publish(connection);
    }

    pub fn close(&mut self, connection: &Connection, now: Nanos) {
        let ids = connection.earlier.iter().map(|(_, id)| *id);
        let ids = ids.chain(connection.former.iter().chain([&connection.session]).map(|session| session.id));
        self.retired.extend(ids.map(|id| (now, id)));
    }
}
