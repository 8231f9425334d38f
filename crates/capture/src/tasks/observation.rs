//! What the probes say about a task.

use waitscope_model::{
    Nanos, State, Work,
    probe::{COUNTERS, FieldValue},
};

use super::{
    client::{Peer, TcpReading},
    layout::{IDENTITY_FIELDS, types},
    sleeps::{Definition, Episodes, Sleep},
};

/// The wait word under which waits are summed that found their task's table full.
pub const OTHER_WAITS: u32 = types::special_wait::OTHER_WAITS.0;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct TaskId {
    /// As the host sees it.
    pub pid: u32,
    /// When the probes began to follow it, which tells tasks with the same pid apart.
    pub birth: Nanos,
}

/// Time in one state. The probes know no roles, so all that is not between calls is `Work::Call`.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Cell {
    pub work: Work,
    /// The engine's wait word, or 0.
    pub wait: u32,
    pub state: State,
    /// Without marks, on-CPU time is all under wait word 0, and only its samples are divided by wait.
    pub nanos: Nanos,
    /// Waits that slept. On the CPU, samples, or under a marked wait, those that never slept.
    pub count: u64,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Reason {
    /// The call goes on, or the task makes no calls.
    Progress,
    CallEnd,
    /// The task made its waits between calls.
    Idle,
    Exit,
}

/// What the task's status block says.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Activity {
    /// It could not be read just now.
    Unknown,
    NoStatus,
    Blind,
    InCall,
    BetweenCalls,
}

#[derive(Debug)]
#[expect(clippy::large_enum_variant, reason = "nearly every event is a report, and none is kept")]
pub enum Event<'a> {
    Report(Report<'a>),
    Definition(Definition<'a>),
    /// The text of a hard parse.
    Parse(&'a [u8]),
    Stack(crate::StackNews),
}

/// A task's time since its previous report, and what it has been doing.
#[derive(Debug)]
pub struct Report<'a> {
    pub task: TaskId,
    /// How many reports the probes have sent for this task, this one included.
    pub sequence: u32,
    pub end: Nanos,
    pub reason: Reason,
    pub activity: Activity,
    /// Of a task between calls.
    pub in_transaction: bool,
    /// `None` if the call began before the recording.
    pub call_start: Option<Nanos>,
    /// Calls that ended without a report, and whose time is mixed into the cells.
    pub carried_calls: u32,
    pub cells: &'a [Cell],
    pub episodes: &'a Episodes,
    /// It is going to sleep in a wait for a lock.
    pub enters_lock_wait: bool,
    /// The call goes on with another statement, or at its end, the client has gone.
    pub leaves_statement: bool,
    pub statement: Option<StatementView<'a>>,
    /// Absent also where it is as the last report gave it.
    pub application: Option<&'a [u8]>,
    pub counters: Option<[u64; COUNTERS]>,
    pub identity: Option<Box<[FieldValue<'a>; IDENTITY_FIELDS]>>,
    /// Absent also where it is as the last report gave it.
    pub peer: Option<Peer>,
    pub tcp: Option<TcpReading>,
    /// At a call's end: the last bytes that were sent.
    pub reply: Option<&'a [u8]>,
}

/// A statement whose text only the engine can find.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct Handle {
    /// The session's own for it, or 0 for no statement.
    pub number: u32,
    pub address: u64,
}

#[derive(Debug, Default)]
pub struct StatementView<'a> {
    pub engine_id: u64,
    pub handle: Option<Handle>,
    /// Absent if an earlier report of this call had it, or it could not be read.
    pub text: Option<&'a [u8]>,
    /// `text` filled all the room that there is for it.
    pub cut: bool,
    /// The whole of a cut text.
    pub whole_text: Option<&'a [u8]>,
    /// At a call's end: the bytes of the request buffer that the server has taken, or a mark's command.
    pub request: Option<&'a [u8]>,
    /// How many bytes that buffer holds, taken or not.
    pub request_received: u32,
}

/// A task's time since its latest report, with its present state counted up to the snapshot.
#[derive(Debug)]
pub struct Snapshot {
    pub task: TaskId,
    /// How many reports the probes have sent for this task.
    pub sequence: u32,
    pub carried_calls: u32,
    /// It has become another session, and has not said which.
    pub is_identity_due: bool,
    /// The task has ended, and this stands for its last report.
    pub ended: bool,
    pub cells: Vec<Cell>,
    pub episodes: Episodes,
    /// The sleep that it is in, up to `end`, unless that is between calls.
    pub open_sleep: Option<Sleep>,
    /// When it fell asleep, if it sleeps between calls with no transaction open.
    pub idle_since: Option<Nanos>,
    /// The word of that sleep, or 0.
    pub idle_wait: u32,
    /// As of its latest send, if a report has said who the peer is.
    pub tcp: Option<TcpReading>,
    pub end: Nanos,
}
