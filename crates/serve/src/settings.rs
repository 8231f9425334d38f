//! What the command line decides.

use std::{net::SocketAddr, path::PathBuf, time::Duration};

pub struct Settings {
    pub listen: SocketAddr,
    pub protection: Protection,
    pub data: PathBuf,
    /// These three are in `data` unless named.
    pub playbooks: Option<PathBuf>,
    pub inventories: Option<PathBuf>,
    pub keys: Option<PathBuf>,
    pub limits: Limits,
    pub keep: Keep,
}

/// What keeps passwords from being overheard.
#[derive(PartialEq)]
pub enum Protection {
    Loopback,
    Tls { certificate: PathBuf, key: PathBuf },
    Proxy,
}

pub struct Limits {
    pub parallel_runs: usize,
    pub run_time: Duration,
    pub log_bytes: u64,
    pub upload_bytes: u64,
    /// Of all the uploads of one user.
    pub upload_quota: u64,
    pub parallel_reports: usize,
    pub report_time: Duration,
    pub report_memory: u64,
}

pub struct Keep {
    pub age: Duration,
    pub bytes: u64,
    pub audit: Duration,
}
