//! What an engine tells of its processes, waits, locks and files.

use smallvec::SmallVec;
use waitscope_model::{Nanos, WaitKind};

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct DataBlock {
    pub space: u32,
    pub relation: Relation,
    pub fork: &'static str,
    pub number: u64,
    /// Within its file.
    pub offset: u64,
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Activity {
    /// With its literals.
    pub text: Vec<u8>,
    pub text_is_cut: bool,
    /// How long ago it began, and if it has, ended.
    pub age: Nanos,
    pub ended: Option<Nanos>,
    pub wait: u32,
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Wait {
    pub name: String,
    pub class: String,
    pub kind: WaitKind,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Duty {
    Client,
    /// Works for the session with this pid, as the database counts pids.
    Worker {
        leader: u32,
    },
    Background,
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Identity {
    pub duty: Duty,
    pub role: String,
    /// The number that the database shows for it.
    pub pid: Option<u32>,
    pub serial: Option<u32>,
    pub user: Option<String>,
    pub database: Option<String>,
    pub client: Option<String>,
    /// It applies another server's log.
    pub replays: bool,
    /// It is newly born, and has yet to learn what it is for.
    pub is_starting: bool,
}

impl Identity {
    pub fn new(duty: Duty, role: impl Into<String>, pid: Option<u32>) -> Self {
        let (serial, user, database, client) = Default::default();
        Self {
            duty,
            role: role.into(),
            pid,
            serial,
            user,
            database,
            client,
            replays: false,
            is_starting: false,
        }
    }
}

#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Request<'a> {
    pub steps: SmallVec<[Step<'a>; 4]>,
    /// There may have been more executions, or fewer.
    pub uncertain: bool,
}

/// Something done with one statement.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Step<'a> {
    /// Otherwise it is only prepared.
    pub executes: bool,
    /// The name that the session keeps it under, if it keeps it.
    pub name: Option<&'a [u8]>,
    pub text: Option<&'a [u8]>,
}

#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct LockWait {
    /// Such as `AccessExclusiveLock on relation`. The relation's name or number is added to it.
    pub lock: String,
    pub relation: Option<Relation>,
    pub statement_age: Option<Nanos>,
    pub wait_age: Option<Nanos>,
    /// Never empty. The one to blame is first: the holder with the oldest transaction, or if no
    /// holder conflicts, the first conflicting waiter ahead in the queue. The rest follow.
    pub blockers: Vec<Blocker>,
}

#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Blocker {
    /// As the database counts pids, and for a worker, its leader's. A prepared transaction has none.
    pub pid: Option<u32>,
    /// A prepared transaction's name.
    pub prepared: Option<String>,
    /// In the server's words, such as `idle in transaction`.
    pub state: Option<String>,
    pub state_age: Option<Nanos>,
    pub transaction_age: Option<Nanos>,
    /// The statement that it is running or ran last, with its literals. Only the one to blame need have it.
    pub text: Option<Vec<u8>>,
    pub text_is_cut: bool,
    /// The SQL that would end it.
    pub command: Option<String>,
}

/// A table or index, by numbers that only the catalog can name.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Relation {
    ById { database: u32, id: u32 },
    ByFile { database: u32, file: u32 },
}

#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct DataFile {
    /// As a DBA knows it. Files that come and go, such as the log's, have their folder's.
    pub path: String,
    pub relation: Option<Relation>,
}
