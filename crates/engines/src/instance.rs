//! What the recorder asks of any engine.

use smallvec::SmallVec;
use waitscope_host::{Host, Process, Stat};
use waitscope_model::{
    Metric, WaitKind,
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
