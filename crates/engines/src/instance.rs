//! What the recorder asks of any engine.

use smallvec::SmallVec;
use waitscope_host::{Host, Process, Stat};
use waitscope_model::{
    Metric, Nanos, WaitKind,
    probe::{COUNTERS, FieldValue, Plan},
};

use crate::Unsupported;

pub(crate) trait Engine: Sync {
    /// Whether a process of this name is worth opening.
    fn names_its_processes(&self, name: &str) -> bool;

    /// `None` unless `process` is the main process of one of this engine's instances.
    fn open(&self, host: &Host, process: &Process, stat: &Stat) -> Option<Found>;
}

/// A running instance, whether or not it can be traced.
pub struct Found {
    pub about: About,
    pub instance: Result<Box<dyn Instance>, Unsupported>,
}

#[derive(Clone, Debug)]
pub struct About {
    pub engine: &'static str,
    pub version: Option<String>,
    /// The process that starts all the others.
    pub main_pid: u32,
    pub main_started: u64,
    pub directory: String,
    /// The directory's device and inode, which outlast a restart.
    pub directory_id: (u64, u64),
    pub port: Option<u32>,
    /// Tells this instance and its physical copies from all others.
    pub system_identifier: Option<u64>,
}

pub trait Instance {
    fn plan(&self) -> &Plan;

    /// How many processes the instance is set to allow.
    fn most_processes(&self) -> u32;

    fn wait(&self, word: u32) -> Wait;

    /// Reads the values of [`Plan::identity`].
    fn identity(&self, fields: &[FieldValue]) -> Identity;

    /// What each of [`Plan::counters`] measures, and how much of that one count is, if that is known.
    /// A leader's counters include its workers'.
    fn counters(&self) -> [(Metric, Option<u64>); COUNTERS];

    /// What the client asked for in a call that named a statement, from the call's last bytes.
    /// `waited` says that the call slept for more bytes, so that these are not its first.
    fn request<'a>(&self, bytes: &'a [u8], waited: bool) -> Request<'a>;

    /// What each of these processes asks for, and who is in its way, from the server's memory as it
    /// is now. `None` for one that is not waiting for a lock, or where the answer is in doubt.
    fn lock_waits(&self, waiters: &[Process]) -> Vec<Option<LockWait>>;

    /// The role of the process that ends this wait, where it can be no other.
    fn usual_waker(&self, wait: &Wait) -> Option<&'static str>;

    /// The role of processes that read files on behalf of any session.
    fn shared_reader(&self) -> Option<&'static str>;

    /// Takes the last few parts of a file's path, outermost first.
    fn file(&self, parts: &[&[u8]]) -> DataFile;

    /// Takes a tag of [`Plan::cache`].
    fn block(&self, tag: [u32; 5]) -> DataBlock;

    /// What a block's relation is called where only its numbers are known.
    fn relation_path(&self, block: &DataBlock) -> String;

    /// The statement that a process is running or ran last, from its memory as it is now.
    fn activity(&self, process: &Process) -> Option<Activity>;
}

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
    pub pid: Option<u32>,
    pub user: Option<String>,
    pub database: Option<String>,
    pub client: Option<String>,
    /// It applies another server's log.
    pub replays: bool,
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
    /// The statement that it is running or ran last, with its literals.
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
