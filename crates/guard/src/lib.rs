//! Blocking and rewriting statements in a running server. `docs/guard.md` has the method.
//!
//! The probes copy out what may match and stop its process, the watch decides, and the editor, a process of
//! its own, acts as a debugger. If that dies, the kernel lets go of every process that it holds.

mod audit;
mod decision;
pub mod editor;
#[doc(hidden)]
pub mod fuzzing;
mod rewrite;
mod rules;
mod sieve;
mod text;
mod watch;

pub use audit::{Entry, Outcome, Session};
pub use decision::{Decision, Match, decide};
pub use rules::{Action, Limits, Rule, Rules, RulesError};
pub use waitscope_capture::guard::LONGEST;
pub use waitscope_host::decoded;
pub use waitscope_sqltext::Dialect;
pub use watch::{Command, Error, Event, Options, Summary, Verdict, run};
