//! A live recording: finding the server, attaching, turning the probes' reports into records, and
//! keeping the cost within its limit.

mod accounts;
mod causes;
mod cost;
mod detail;
mod disks;
pub mod functions;
mod heap;
mod latencies;
mod recording;
mod room;
pub mod rotation;
mod server;
mod sink;
mod stacks;
mod tracing;

use std::{io, time::Duration};

pub use detail::Level;
pub use disks::{DiskNews, DiskOptions, DiskWatch};
pub use recording::Recording;
pub use room::Sparing;
pub use sink::Sink;
pub use tracing::{Trace, TraceOptions, TraceSummary};
pub use waitscope_capture::{
    Baseline, Hook, Options as ProbeOptions, Stopwatch, check_host, has_fallen_back,
};
pub use waitscope_engines::About;
pub use waitscope_host::Priority;
use waitscope_model::Nanos;

#[derive(Clone, Debug)]
pub struct Options {
    /// A server's main process, one session's, or any other program. Without it, the only server on the host.
    pub pid: Option<u32>,
    /// Refuse a program that is no database.
    pub servers_only: bool,
    /// Record also while the server takes no login for `connect`.
    pub is_unattended: bool,
    /// Without it, until told to stop.
    pub duration: Option<Duration>,
    pub level: Level,
    /// Keep one example of each statement with its literals.
    pub literals: bool,
    /// Every call that takes this long is kept singly.
    pub slow: Duration,
    /// A login with which to name relations, or to learn Oracle's offsets.
    pub connect: Option<String>,
    /// In percent of the whole machine.
    pub max_cost: f64,
    /// The most statements to tell apart at one time.
    pub statements: usize,
    pub stacks: Option<StackOptions>,
    /// A `tasks` of 0 is taken from the server's settings.
    pub probes: ProbeOptions,
}

impl Default for Options {
    fn default() -> Self {
        Self {
            pid: None,
            servers_only: false,
            is_unattended: false,
            duration: None,
            level: Level::Light,
            literals: false,
            slow: Duration::from_millis(100),
            connect: None,
            max_cost: 10.0,
            statements: 50_000,
            stacks: None,
            probes: ProbeOptions::default(),
        }
    }
}

#[derive(Clone, Copy, Debug)]
pub struct StackOptions {
    /// For each CPU.
    pub hertz: u32,
    /// Also sample the stacks of sleeps.
    pub sleeps: bool,
    /// Ask debuginfod's servers for the names that stripped files lack.
    pub debuginfod: bool,
    /// Nothing but stacks is wanted. Without `sleeps`, the scheduler is then not followed, which is far cheaper.
    pub alone: bool,
}

impl Default for StackOptions {
    fn default() -> Self {
        Self { hertz: 99, sleeps: false, debuginfod: false, alone: false }
    }
}

#[derive(Debug, thiserror::Error)]
pub enum Error {
    #[error(transparent)]
    Probes(#[from] waitscope_capture::Error),
    #[error(transparent)]
    Discovery(#[from] waitscope_engines::Error),
    #[error("cannot use --connect: {0}. Correct it, or leave it out: tracing needs no login")]
    Connect(String),
    #[error("cannot take stacks: {0}")]
    Stacks(String),
    /// A filter that nothing on this host could match, with the valid choices.
    #[error("{0}")]
    Filter(String),
    #[error("cannot write the capture: {cause}. {}. Make room, or record to another file system", kept(*.seconds))]
    Write { cause: io::Error, seconds: u64 },
}

fn kept(seconds: u64) -> String {
    match seconds {
        0 => "Nothing was recorded".to_owned(),
        _ => format!("Its first {seconds} s can still be reported"),
    }
}

impl Error {
    /// Whether `--pid` names another program.
    pub fn is_no_database(&self) -> bool {
        matches!(self, Self::Discovery(waitscope_engines::Error::NotDatabase { .. }))
    }

    /// Whether there are several servers to choose from.
    pub fn is_ambiguity(&self) -> bool {
        matches!(self, Self::Discovery(waitscope_engines::Error::Several(_)))
    }

    /// Whether the server is not running, or not yet.
    pub fn is_absence(&self) -> bool {
        use waitscope_engines::Error::{NoDatabase, NoProcess};
        self.is_no_database() || matches!(self, Self::Discovery(NoDatabase | NoProcess { .. }))
    }
}

/// Something to tell the user while the recording runs.
#[derive(Clone, Debug)]
pub enum Notice {
    /// From now on nothing is missed.
    Attached { processes: usize },
    /// Sent once a second.
    Progress { elapsed: Nanos, bytes: u64, cost_percent: f64 },
    /// A sentence that is also stored in the capture.
    Warning(String),
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum Ending {
    /// Its time was up, it was told to stop, or the one session that it followed ended.
    #[default]
    Done,
    CostLimit,
    /// The server came back as one that cannot be traced.
    ServerChanged,
}

#[derive(Clone, Debug, Default)]
pub struct Summary {
    pub ending: Ending,
    pub duration: Nanos,
    pub cpus: usize,
    pub probe_time: Nanos,
    pub recorder_time: Nanos,
    /// What was lost, as sentences, apart from those that came as notices.
    pub warnings: Vec<String>,
    pub lost_events: u64,
}

impl Summary {
    /// Takes in a later recording's figures and warnings.
    pub fn add(&mut self, later: Self) {
        self.duration += later.duration;
        self.probe_time += later.probe_time;
        self.recorder_time += later.recorder_time;
        self.lost_events += later.lost_events;
        (self.cpus, self.warnings) = (later.cpus, later.warnings);
    }

    pub fn cost_percent(&self) -> f64 {
        cost::percent(self.probe_time + self.recorder_time, self.duration, self.cpus)
    }
}
