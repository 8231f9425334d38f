//! Throwaway servers, load and faults. The labs, the demo, the benchmark and the live tests use these.

mod cgroup;
mod client;
mod cluster;
mod disk;
pub mod encryption;
pub mod experiment;
mod faults;
mod installation;
pub mod io;
pub mod kernel;
mod link;
mod mariadb;
mod scene;
mod shop;
mod throwaway;

use std::path::PathBuf;

pub use cgroup::Cgroup;
pub use client::{Client, Watch};
pub use cluster::{Cluster, Setup};
pub use disk::{Disk, Frozen, Loop};
pub use faults::{FAULTS, Fault};
pub use installation::Installation;
pub use link::{End, Link};
pub use mariadb::{MariaDb, MariaDbSession};
pub use scene::{Expected, Scene};

#[derive(Debug, thiserror::Error)]
pub enum Error {
    #[error(
        "no PostgreSQL 14 to 18 server programs were found. Install them (`apt install postgresql` or \
         `dnf install postgresql-server`), or name their bin folder with --postgres"
    )]
    NotInstalled,
    #[error("{} holds no `postgres` and `initdb` of version 14 to 18. Name a PostgreSQL bin folder", .0.display())]
    NotAnInstallation(PathBuf),
    #[error(
        "cannot {action}: {cause}. The throwaway server runs as `nobody` in a folder under TMPDIR or /var/tmp; \
         check that this user can reach that folder and the server's programs"
    )]
    System { action: String, cause: std::io::Error },
    #[error("{program} failed for the throwaway server. It said:\n{output}")]
    Program { program: &'static str, output: String },
    #[error("this fault needs {0}, or choose another")]
    Lacks(String),
    #[error("the fault could not be planted: a minute passed before {0}. Try again on a less busy machine")]
    Stalled(&'static str),
    #[error("the throwaway server refused a request: {0}")]
    Sql(#[from] waitscope_sql::Error),
}

fn system(action: &str) -> impl FnOnce(std::io::Error) -> Error {
    move |cause| Error::System { action: action.to_owned(), cause }
}
