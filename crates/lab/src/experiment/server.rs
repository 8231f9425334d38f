//! The server that an experiment works on: one of our own, or the user's.

use std::{
    fs::File,
    os::unix::fs::OpenOptionsExt,
    path::{Path, PathBuf},
};

use nix::{
    fcntl::{OFlag, PosixFadviseAdvice, posix_fadvise},
    sys::statvfs::statvfs,
};
use waitscope_analysis::units::bytes;
use waitscope_sql::{Login, Product};

use super::Error;
use crate::{Cluster, Installation, MariaDb, Setup};

#[derive(Clone)]
pub enum Place {
    Postgres(Installation),
    MariaDb,
    Connect(Box<Login>),
}

impl Place {
    pub fn product(&self) -> Product {
        match self {
            Self::Postgres(_) => Product::Postgres,
            Self::MariaDb => Product::MariaDb,
            Self::Connect(login) => login.product(),
        }
    }
}

pub enum Throwaway {
    Postgres(Cluster),
    MariaDb(MariaDb),
}

impl Throwaway {
    pub fn postgres(installation: &Installation, settings: &[String]) -> Result<Self, Error> {
        let setup = Setup { settings: settings.to_vec(), ..Setup::default() };
        Ok(Self::Postgres(Cluster::start(installation, setup)?))
    }

    pub fn mariadb(settings: &[String]) -> Result<Self, Error> {
        // Its root has no password, so only those who can enter its folder may reach it.
        let settings: Vec<_> = settings.iter().map(String::as_str).chain(["skip-networking"]).collect();
        match MariaDb::start(&settings) {
            Err(crate::Error::Lacks(program)) => Err(Error::Cannot(format!(
                "{program} was not found. Install the server (`apt install mariadb-server` or \
                 `dnf install mariadb-server`), or use --connect"
            ))),
            started => Ok(Self::MariaDb(started?)),
        }
    }

    pub fn login(&self) -> Result<Login, Error> {
        Ok(match self {
            Self::Postgres(cluster) => Login::to_own_postgres(&cluster.conninfo())?,
            Self::MariaDb(server) => Login::to_own_mariadb(&server.socket())?,
        })
    }

    pub fn pid(&self) -> u32 {
        match self {
            Self::Postgres(cluster) => cluster.pid(),
            Self::MariaDb(server) => server.pid(),
        }
    }

    pub fn data(&self) -> PathBuf {
        match self {
            Self::Postgres(cluster) => cluster.data(),
            Self::MariaDb(server) => server.data(),
        }
    }

    pub fn restart(&mut self, settings: &[String]) -> Result<(), Error> {
        Ok(match self {
            Self::Postgres(cluster) => cluster.restart_with(settings),
            Self::MariaDb(server) => server.restart_with(settings),
        }?)
    }
}

/// A file of the server's, which could be a link or a pipe in its place.
pub(crate) fn open_data_file(path: &Path) -> Option<File> {
    let flags = OFlag::O_NOFOLLOW | OFlag::O_NONBLOCK;
    path.symlink_metadata().ok().filter(|it| it.is_file())?;
    File::options().read(true).custom_flags(flags.bits()).open(path).ok()
}

/// Takes a file's clean pages out of the page cache.
pub(crate) fn evict(file: &File) {
    // Whether it worked is seen in the kernel's counters.
    let _ = posix_fadvise(file, 0, 0, PosixFadviseAdvice::POSIX_FADV_DONTNEED);
}

/// Gives the bytes that are free, if they can be known. A tenth of them is left to others.
pub fn check_room(folder: &Path, needed: u64, place: &str, remedy: &str) -> Result<Option<u64>, Error> {
    let free = statvfs(folder).ok().map(|it| it.blocks_available().saturating_mul(it.fragment_size()));
    match free {
        Some(free) if needed > free - free / 10 => Err(Error::Cannot(format!(
            "the lab needs about {}, which is too much for {place}, where {} is free. Choose a smaller size, {remedy}",
            bytes(needed as f64),
            bytes(free as f64)
        ))),
        _ => Ok(free),
    }
}
