//! What differs between major versions. Minor versions keep their major's layout.

use crate::Unsupported;

pub struct Version {
    pub major: u32,
    pub waits: &'static str,
    /// `BackendState`, in order.
    states: &'static [&'static str],
    /// `BackendType`, in order, under the names that pg_stat_activity gives.
    pub roles: &'static [&'static str],
    /// The offset of `database_name` in `Port`. `user_name` follows it.
    pub port_database: u16,
    /// Of `PgBackendStatus`.
    pub status_size: usize,
    /// The offset of `sourceText` in `PortalData`.
    pub portal_text: u16,
    pub proc: ProcLayout,
}

/// The size of `PGPROC`, and the offsets of `pid` and `lockGroupLeader`.
pub struct ProcLayout {
    pub size: usize,
    pub pid: usize,
    pub leader: usize,
}

pub const STARTING: &str = "starting";
pub const STARTUP: &str = "startup";
pub const CLIENT: &str = "client backend";
pub const BACKGROUND_WORKER: &str = "background worker";
pub const IO_WORKER: &str = "io worker";

const STATES: &[&str] = &["starting", "idle", "active", "transaction", "active", "transaction", "disabled"];

#[rustfmt::skip]
pub const VERSIONS: &[Version] = &[
    Version {
        major: 14,
        waits: include_str!("waits/14.txt"),
        states: STATES,
        roles: &[
            STARTING, "autovacuum launcher", "autovacuum worker", CLIENT, BACKGROUND_WORKER,
            "background writer", "checkpointer", STARTUP, "walreceiver", "walsender", "walwriter",
            "archiver", "stats collector", "logger",
        ],
        port_database: 328,
        status_size: 432,
        portal_text: 48,
        proc: ProcLayout { size: 880, pid: 64, leader: 840 },
    },
    Version {
        major: 15,
        waits: include_str!("waits/15.txt"),
        states: STATES,
        roles: &[
            STARTING, "autovacuum launcher", "autovacuum worker", CLIENT, BACKGROUND_WORKER,
            "background writer", "checkpointer", STARTUP, "walreceiver", "walsender", "walwriter",
            "archiver", "logger",
        ],
        port_database: 328,
        status_size: 432,
        portal_text: 56,
        proc: ProcLayout { size: 880, pid: 64, leader: 840 },
    },
    Version {
        major: 16,
        waits: include_str!("waits/16.txt"),
        states: STATES,
        roles: &[
            STARTING, "archiver", "autovacuum launcher", "autovacuum worker", CLIENT, BACKGROUND_WORKER,
            "background writer", "checkpointer", "logger", "standalone backend", STARTUP, "walreceiver",
            "walsender", "walwriter",
        ],
        port_database: 328,
        status_size: 432,
        portal_text: 56,
        proc: ProcLayout { size: 880, pid: 64, leader: 840 },
    },
    Version {
        major: 17,
        waits: include_str!("waits/17.txt"),
        states: STATES,
        roles: &[
            STARTING, CLIENT, "autovacuum launcher", "autovacuum worker", BACKGROUND_WORKER, "walsender",
            "slotsync worker", "standalone backend", "archiver", "background writer", "checkpointer",
            STARTUP, "walreceiver", "walsummarizer", "walwriter", "logger",
        ],
        port_database: 320,
        status_size: 432,
        portal_text: 56,
        proc: ProcLayout { size: 888, pid: 60, leader: 848 },
    },
    Version {
        major: 18,
        waits: include_str!("waits/18.txt"),
        states: &["starting", "starting", "idle", "active", "transaction", "active", "transaction", "disabled"],
        // The second client is one that the server starts only to refuse it.
        roles: &[
            STARTING, CLIENT, CLIENT, "autovacuum launcher", "autovacuum worker", BACKGROUND_WORKER,
            "walsender", "slotsync worker", "standalone backend", "archiver", "background writer",
            "checkpointer", IO_WORKER, STARTUP, "walreceiver", "walsummarizer", "walwriter", "logger",
        ],
        port_database: 384,
        status_size: 440,
        portal_text: 56,
        proc: ProcLayout { size: 832, pid: 60, leader: 792 },
    },
];

impl Version {
    /// Betas and development builds are refused, because their wait events are still renumbered.
    pub fn of(number: Option<&str>) -> Result<&'static Self, Unsupported> {
        let major = number.and_then(|number| number.split_once('.')?.0.parse::<u32>().ok());
        VERSIONS.iter().find(|version| Some(version.major) == major).ok_or_else(|| {
            let it =
                number.map_or("its version is unknown".to_owned(), |it| format!("it is PostgreSQL {it}"));
            let (first, last) = (VERSIONS[0].major, VERSIONS[VERSIONS.len() - 1].major);
            Unsupported(format!(
                "{it}, and this waitscope knows the wait events of releases {first} to {last} only. \
                 Use a waitscope that supports it, or a supported server"
            ))
        })
    }

    /// The states called `name`, as a bit mask.
    pub fn states(&self, name: &str) -> u32 {
        self.states.iter().enumerate().filter(|(_, state)| **state == name).map(|(bit, _)| 1 << bit).sum()
    }

    pub fn state_count(&self) -> u32 {
        self.states.len() as u32
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_known_releases_are_accepted() {
        assert_eq!(Version::of(Some("15.4")).unwrap().major, 15);
        for refused in [Some("13.22"), Some("19.0"), Some("18beta1"), Some("9.6.24"), None] {
            assert!(Version::of(refused).is_err_and(|reason| reason.0.contains("14 to 18")), "{refused:?}");
        }
    }
}
