//! What the recorder asks of any engine.

use std::{ffi::OsString, path::PathBuf};

use waitscope_host::{Account, Host, Process, Stat};
use waitscope_model::{
    Access, BlockAddress, LogicalIo, Metric, WaitParameters,
    probe::{COUNTERS, FieldValue, Marks, Plan, Position, Witness},
};
use waitscope_sqltext::Dialect;

use crate::{Activity, DataBlock, DataFile, Guarded, Identity, LockWait, Request, Unsupported, Wait};

pub(crate) trait Engine: Sync {
    /// Whether a process of this name is worth opening.
    fn names_its_processes(&self, name: &str) -> bool;

    /// As captures and messages give it.
    fn name(&self) -> &'static str;

    /// The table of its functions' [layers](crate::layers).
    fn layers(&self) -> &'static str;

    /// `None` unless `process` is the main process of one of this engine's instances.
    fn open(&self, host: &Host, process: &Process, stat: &Stat) -> Option<Found>;

    /// The main process of the instance that this process or thread may be part of.
    fn main_of(&self, host: &Host, process: &Process, stat: &Stat) -> Option<u32>;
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
    /// The process that lives as long as the instance does.
    pub main_pid: u32,
    pub main_started: u64,
    /// The one that it acts as.
    pub user: Option<u32>,
    /// Its data directory, or what else tells it from others on the host.
    pub directory: String,
    /// The same as numbers, which outlast a restart.
    pub directory_id: (u64, u64),
    pub port: Option<u32>,
    /// Tells this instance and its physical copies from all others.
    pub system_identifier: Option<u64>,
}

#[derive(Clone, Copy, Debug)]
pub struct Habits {
    pub dialect: Dialect,
    /// It has clients, and may restart. Any other program is always at work, until it ends.
    pub is_server: bool,
    /// Its main process sleeps only to wait for connections.
    pub main_listens: bool,
    /// Its background threads wait for work with no wait event.
    pub rests_unannounced: bool,
    pub counts_executions: bool,
    pub login: LoginUse,
}

/// What a login is good for.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum LoginUse {
    Nothing,
    RelationNames,
    /// It is one of the [`Aids`].
    Layout,
}

/// How the server's own client reaches it with no password.
#[derive(Clone, Debug)]
pub struct LocalClient {
    pub program: PathBuf,
    pub variables: Vec<(&'static str, OsString)>,
    /// That of the server, which may have changed the program, and so is the only one to run it.
    pub account: Account,
}

/// Gives a query's rows, or why it failed.
pub type Query<'a> = &'a mut dyn FnMut(&str) -> Result<Vec<Vec<Option<String>>>, String>;
/// Sets the marks, and passes on what they see until told that it is enough.
pub type Watch<'a> = &'a dyn Fn(&Marks, &mut dyn FnMut(&[Witness]) -> bool) -> Result<(), String>;

/// What an engine may use to check its plan.
pub struct Aids<'a> {
    pub host: &'a Host,
    pub watch: Watch<'a>,
    pub login: Option<Query<'a>>,
}

/// An engine leaves out what it has no use for.
pub trait Instance {
    fn plan(&self) -> &Plan;

    fn habits(&self) -> Habits;

    fn local_client(&self) -> Option<LocalClient> {
        None
    }

    /// It comes before the plan is used, and may take seconds. Only a login can make it fail.
    fn prove(&mut self, _: Aids) -> Result<(), String> {
        Ok(())
    }

    /// For `guard`.
    fn guarded(&self) -> Result<&dyn Guarded, Unsupported> {
        Err(Unsupported("guard does not know where it takes its statements".to_owned()))
    }

    /// Sentences on what cannot be seen, and why.
    fn notes(&self) -> Vec<String> {
        Vec::new()
    }

    /// Changes the plan to do without its marks, and gives whether that was possible.
    fn shed_marks(&mut self) -> bool {
        false
    }

    /// How many processes or threads the instance is set to allow, or 0.
    fn most_processes(&self) -> u32 {
        0
    }

    /// Its processes and threads, each after the one that started it. The main one may be left out.
    fn members(&self, host: &Host) -> Vec<Process>;

    /// Of a thread that follows a marked plan, as it is now.
    fn position(&self, _thread: &Process) -> Position {
        Position::default()
    }

    fn wait(&self, word: u32) -> Wait;

    /// Reads the values of [`Plan::identity`]. `thread` is as the host counts. `None` if they say nothing.
    fn identity(&self, thread: u32, fields: &[FieldValue]) -> Option<Identity>;

    /// What each of [`Plan::counters`] measures, and how much of that one count is, if that is known.
    /// A leader's counters include its workers'. A marked plan's first counts hard parses.
    fn counters(&self) -> [(Metric, Option<u64>); COUNTERS] {
        [(Metric::HardParses, None); COUNTERS]
    }

    /// What the client asked for in a call that named a statement, from the call's last bytes.
    /// `waited` says that the call slept for more bytes, so that these are not its first.
    fn request<'a>(&self, _bytes: &'a [u8], _waited: bool) -> Request<'a> {
        Request::default()
    }

    /// The rows that a call with one execution returned or changed, from the last bytes of its reply.
    fn rows(&self, _request: &[u8], _reply: &[u8]) -> Option<u64> {
        None
    }

    /// Takes what may be the text of a statement that a session is about to show.
    fn note_parse(&self, _text: &[u8]) {}

    /// The text and the id of the statement that a session shows by this number and handle.
    fn statement(&self, _number: u32, _handle: u64) -> Option<(Vec<u8>, String)> {
        None
    }

    /// What each of these processes asks for, and who is in its way, from the server's memory as it
    /// is now. `None` for one that is not waiting for a lock, or where the answer is in doubt.
    fn lock_waits(&self, waiters: &[Process]) -> Vec<Option<LockWait>> {
        vec![None; waiters.len()]
    }

    /// The role of the process that ends this wait, where it can be no other.
    fn usual_waker(&self, _: &Wait) -> Option<&'static str> {
        None
    }

    /// The role of processes that read files on behalf of any session.
    fn shared_reader(&self) -> Option<&'static str> {
        None
    }

    /// Takes the last few parts of a file's path, outermost first.
    fn file(&self, parts: &[&[u8]]) -> DataFile {
        let path = parts[parts.len().saturating_sub(2)..].join(&b'/');
        DataFile { path: String::from_utf8_lossy(&path).into_owned(), relation: None }
    }

    /// Takes a tag of [`Plan::cache`].
    fn block(&self, _tag: [u32; 5]) -> Option<DataBlock> {
        None
    }

    /// What a block's relation is called where only its numbers are known.
    fn relation_path(&self, block: &DataBlock) -> String {
        block.space.to_string()
    }

    /// Takes the operands of a marked visit, and the block of the thread's latest get.
    fn visit(&self, _: Access, _operands: [u32; 4], _before: Option<BlockAddress>) -> Option<LogicalIo> {
        None
    }

    /// Takes a wait that followed a get of this block, since it may tell how blocks are addressed.
    fn note_wait(&self, _word: u32, _: WaitParameters, _after: BlockAddress) {}

    /// The statement that a process is running or ran last, from its memory as it is now.
    fn activity(&self, _: &Process) -> Option<Activity> {
        None
    }
}
