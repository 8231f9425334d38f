//! What `guard` asks of an engine: where statements come in, and who sends them.

use waitscope_host::{Host, Process};
use waitscope_model::probe::{Field, FieldValue};
use waitscope_symbols::Handover;
pub use waitscope_symbols::Home;

use crate::Unsupported;

pub(crate) const THREADED: &str = "it is a threaded server, where stopping one session could stop them all";

/// A place that a statement's text passes before the server has made any use of it.
#[derive(Clone, Debug)]
pub struct Gate {
    pub text: Handover,
    /// The register with the text's length. Without one, it ends at a NUL.
    pub length: Option<u8>,
    /// The server keeps what comes through, and runs it again without parsing it.
    pub caches: bool,
}

#[derive(Clone, Debug)]
pub struct Gateway {
    pub gates: Vec<Gate>,
    /// Whether the main process forks all sessions. Otherwise each starts the program anew.
    pub main_forks: bool,
    /// The address of a byte that is set in processes that must be left alone, or 0.
    pub exempt: u64,
    /// What [`Guarded::sender`] is given.
    pub fields: Vec<Field>,
    /// Sentences for the user.
    pub notes: Vec<String>,
}

/// The session that a statement comes from. What is not known is `None`.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Sender {
    /// As the database shows it.
    pub pid: Option<u32>,
    pub user: Option<String>,
    pub database: Option<String>,
    pub application: Option<String>,
    /// The database is known to keep its text in UTF-8.
    pub is_utf8: bool,
    /// It makes or restores a dump, which a rewrite would spoil unnoticed.
    pub is_backup: bool,
}

pub trait Guarded {
    fn gateway(&self, host: &Host) -> Result<Gateway, Unsupported>;

    /// Whether a process that runs the server's program is this instance's, and may come to have a client.
    fn serves_clients(&self, process: &Process) -> bool;

    /// `None` if the process is not one to guard.
    fn sender(&self, process: &Process, fields: &[FieldValue]) -> Option<Sender>;

    /// A text that the parser refuses, with `reason` in its error if the engine quotes any. That has no quotes.
    fn refused_text(&self, reason: &str) -> String;

    /// Says how to clear what is cached, in these sessions or, with none, in any.
    fn cache_advice(&self, pids: &[u32]) -> String;
}
