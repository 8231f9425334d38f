//! The things that records refer to by id.

use serde::{Deserialize, Serialize};

use crate::{Cause, Stack, StatementName};

macro_rules! ids {
    ($($(#[$doc:meta])* $name:ident),*) => {$(
        $(#[$doc])*
        #[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash, PartialOrd, Ord, Serialize, Deserialize)]
        #[serde(transparent)]
        pub struct $name(pub u32);
    )*};
}

ids!(
    /// Names a [`Session`] within one source.
    SessionId,
    /// Names a [`Statement`] within one source.
    StatementId,
    /// Names a [`Label`] within one source.
    LabelId,
    /// Names a [`Cause`] within one source.
    CauseId,
    /// Names a [`Stack`] within one source.
    StackId
);

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub enum Entity {
    Session(Session),
    Statement(Statement),
    Label(Label),
    Cause(Cause),
    Stack(Stack),
}

/// A client connection, a worker or a background process, under one application name.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Session {
    pub id: SessionId,
    /// Shared by the entities of one connection, which gets a new entity for each application name.
    pub connection: u32,
    /// The number that the database itself shows.
    pub pid: Option<u32>,
    /// The same process as the host sees it, which differs in a container.
    pub host_pid: Option<u32>,
    /// The engine's word for the kind of process, such as `client backend` or `walwriter`.
    pub role: String,
    /// For a worker, the `pid` of the session that it acts for.
    pub leader_pid: Option<u32>,
    pub user: Option<String>,
    pub database: Option<String>,
    pub client: Option<String>,
    pub application: Option<String>,
    /// It applies another server's log, so the instance falls behind while it cannot keep up.
    pub replays: bool,
    /// Tells it from an earlier session with the same `pid`.
    #[serde(default)]
    pub serial: Option<u32>,
    /// Oracle's names for what it is doing, besides its module, which is the `application`.
    #[serde(default)]
    pub service: Option<String>,
    #[serde(default)]
    pub action: Option<String>,
    #[serde(default)]
    pub client_id: Option<String>,
    /// The client is this program on the server's host, which passes on the calls of others.
    #[serde(default)]
    pub pooler: Option<String>,
}

impl Session {
    /// The `client` on a Unix socket.
    pub const LOCAL: &str = "[local]";
}

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Statement {
    pub id: StatementId,
    /// The same for this statement on every host and in every release. Views merge by it.
    pub fingerprint: u64,
    /// The text without its literals. A placeholder has a description in parentheses.
    pub text: String,
    /// Only the start of the text was known.
    pub truncated: bool,
    /// Stands for DB time outside any known statement, such as logging in. It has no executions.
    pub placeholder: bool,
    /// One execution's text with its literals, if the user asked for them.
    pub example: Option<String>,
    /// The engine's own ids for it, such as PostgreSQL's `query_id`, first seen first.
    pub engine_ids: Vec<String>,
    /// For one run by a procedure or trigger: the statements that it ran within, outermost first.
    /// A statement has an entity for each such list. Its totals are its own time, without its children's.
    pub callers: Vec<StatementName>,
}

/// A wait event, under the name that its own server gives it.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Label {
    pub id: LabelId,
    pub name: String,
    pub class: String,
    pub kind: WaitKind,
}

impl Label {
    /// Starts the class of a label that is no wait event, but names histograms that another tool printed. Those of
    /// different classes may time the same operations, so they are never added together.
    pub const SERIES: &str = "Series";
}

/// What a wait is for, in words that hold for every engine.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, PartialOrd, Ord, Serialize, Deserialize)]
pub enum WaitKind {
    /// A lock that a transaction holds.
    Lock,
    /// A short internal lock.
    Latch,
    /// Making the log durable, here or on a standby.
    Commit,
    Read,
    Write,
    /// The client, or another server.
    Network,
    /// Another process of the instance.
    Process,
    /// A delay that was asked for.
    Sleep,
    /// A background process with nothing to do.
    Idle,
    Other,
}
