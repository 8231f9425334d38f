//! Wait words and their names. The top byte of a word is its class, and the low 16 bits its event.

mod extensions;

use waitscope_model::WaitKind;

use crate::{Image, Wait};

pub(super) const CLIENT_READ: u32 = 0x0600_0000;
pub(super) const LOCK_CLASS: u8 = 3;
/// A standby's replay waits for its readers' snapshots.
pub(super) const SNAPSHOT_CONFLICT: &str = "RecoveryConflictSnapshot";

struct Class {
    number: u32,
    name: &'static str,
    events: Vec<&'static str>,
}

pub struct WaitTable(Vec<Class>);

impl WaitTable {
    pub(super) fn parse(table: &'static str) -> Self {
        let class = |section: &'static str| {
            let (heading, events) = section.split_once(']')?;
            let (number, name) = heading.split_once(' ')?;
            Some(Class { number: number.parse().ok()?, name, events: events.split_whitespace().collect() })
        };
        Self(table.split('[').filter_map(class).collect())
    }

    /// Every built-in wait: its word, class and name.
    pub fn entries(&self) -> impl Iterator<Item = (u32, &'static str, &'static str)> {
        self.0.iter().flat_map(|class| {
            let events = (class.number << 24..).zip(&class.events);
            events.filter(|(_, name)| **name != "-").map(|(word, name)| (word, class.name, *name))
        })
    }

    /// A word that no table or extension names is shown as a number, never as a guess.
    pub(super) fn resolve(&self, word: u32, image: &Image) -> Wait {
        let class =
            self.0.iter().find(|class| class.number == word >> 24).map_or("Unknown", |class| class.name);
        let built_in = self.entries().find(|&(known, _, name)| known == word && image.has_string(name));
        let name = built_in.map(|(_, _, name)| name.to_owned()).or_else(|| match class {
            "LWLock" => extensions::tranche_name(image, word & 0xffff),
            "Extension" => extensions::event_name(image, word),
            _ => None,
        });
        let name = name.unwrap_or_else(|| format!("unnamed {word:#010x}"));
        Wait { kind: kind(class, &name), class: class.to_owned(), name }
    }
}

pub fn kind(class: &str, name: &str) -> WaitKind {
    // Version 17 changed the case of many names.
    let name = name.to_ascii_lowercase();
    match (class, name.as_str()) {
        ("IO" | "LWLock", "walwrite") | ("IO", "walsync") | ("IPC", "syncrep") => WaitKind::Commit,
        ("Lock" | "BufferPin", _) | ("IPC", "recoveryconflictsnapshot") => WaitKind::Lock,
        ("LWLock", _) | ("Timeout", "spindelay") => WaitKind::Latch,
        ("Activity", _) | ("Client", "walsenderwaitforwal") => WaitKind::Idle,
        ("Client", _) => WaitKind::Network,
        // The checkpointer's queue is full.
        ("Timeout", "registersyncrequest") => WaitKind::Other,
        ("Timeout", _) => WaitKind::Sleep,
        ("IPC", "bufferio") => WaitKind::Read,
        ("IPC", _) => WaitKind::Process,
        ("IO", name) if name.ends_with("read") || name.ends_with("prefetch") || name.starts_with("aio") => {
            WaitKind::Read
        }
        ("IO", _) => WaitKind::Write,
        _ => WaitKind::Other,
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::postgres::versions::VERSIONS;

    #[test]
    fn every_version_has_its_client_wait_where_the_plan_says() {
        for version in VERSIONS {
            let table = WaitTable::parse(version.waits);
            assert!(table.entries().any(|entry| entry == (CLIENT_READ, "Client", "ClientRead")));
        }
    }

    #[test]
    fn a_timeout_that_nobody_asked_for_is_no_sleep() {
        let kinds = ["PgSleep", "SpinDelay", "RegisterSyncRequest"].map(|name| kind("Timeout", name));
        assert_eq!(kinds, [WaitKind::Sleep, WaitKind::Latch, WaitKind::Other]);
    }

    #[test]
    fn kinds_hold_across_renames() {
        assert_eq!(kind("IO", "WALSync"), WaitKind::Commit);
        assert_eq!(kind("IO", "WalSync"), WaitKind::Commit);
        assert_eq!(kind("IO", "BuffileRead"), WaitKind::Read);
        assert_eq!(kind("IO", "DataFileExtend"), WaitKind::Write);
    }
}
