//! What every lab shares: a server to work on, a schedule of runs, and the measuring of one run.

mod dialect;
mod processes;
mod recording;
mod schedule;
mod schema;
mod server;
mod stage;

pub use dialect::{create_schema, drop_schema, use_schema};
pub use processes::{Processes, Usage};
pub use recording::{LAYER_PART, Record};
pub use schedule::{Measured, Runs, Schedule};
pub use schema::Session;
pub use server::Place;
pub(crate) use server::{evict, open_data_file};
pub use stage::{Needs, Stage};
use waitscope_analysis::lab::Machine;
use waitscope_host::Host;
pub use waitscope_sql::{ErrorKind, Login, Product};

/// Whoever started the experiment.
pub trait Audience: Send + Sync {
    fn tell(&self, news: &str);
    /// A sentence that is also kept with the results.
    fn warn(&self, warning: &str);
    fn progress(&self, done: usize, of: usize, doing: &str);
    fn wants_stop(&self) -> bool;

    fn check(&self) -> Result<(), Error> {
        if self.wants_stop() { Err(Error::Interrupted) } else { Ok(()) }
    }
}

#[derive(Debug, thiserror::Error)]
pub enum Error {
    #[error("interrupted")]
    Interrupted,
    #[error(transparent)]
    Throwaway(#[from] crate::Error),
    #[error("the server refused a request: {0}")]
    Sql(#[from] waitscope_sql::Error),
    /// With its cause and its remedy.
    #[error("{0}")]
    Cannot(String),
}

pub fn this_machine() -> Machine {
    let host = Host::local();
    Machine {
        host: host.name(),
        boot_id: host.boot_id(),
        kernel: host.kernel(),
        cpus: host.online_cpus().ok().map(|cpus| cpus.len() as u32),
        platform: host.platform(),
    }
}
