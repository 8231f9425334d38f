//! Oracle Database: the classes of its wait events, its ids for statements, and tracing it live.

mod blocks;
mod columns;
pub(crate) mod data_block;
mod events;
pub(crate) mod fuzzing;
mod gates;
mod instance;
mod processes;
mod proof;
mod sessions;
mod texts;
mod trial;
mod versions;

use std::sync::LazyLock;

pub(crate) use instance::Oracle;
use md5::{Digest, Md5};
use waitscope_model::WaitKind;

use crate::Wait;

pub const ENGINE: &str = "Oracle Database";
pub const CLIENT_WAIT: &str = "SQL*Net message from client";

const CLASSES: [&str; 13] = [
    "Idle",
    "User I/O",
    "System I/O",
    "Commit",
    "Concurrency",
    "Application",
    "Configuration",
    "Network",
    "Cluster",
    "Scheduler",
    "Administrative",
    "Queueing",
    "Other",
];

/// Each class with its events. One that ends in `*` stands for all that start so.
fn events() -> impl Iterator<Item = (&'static str, &'static str)> {
    static EVENTS: LazyLock<Vec<(&str, &str)>> = LazyLock::new(|| {
        let sections = include_str!("waits.txt").split("\n[").filter_map(|section| section.split_once("]\n"));
        let events = sections.flat_map(|(class, names)| {
            names.split([';', '\n']).filter(|it| !it.is_empty()).map(move |it| (class, it.trim()))
        });
        events.collect()
    });
    EVENTS.iter().copied()
}

/// `printed_class` is the one that the source gives, perhaps cut short. It goes before our own table.
pub fn wait(name: &str, printed_class: Option<&str>) -> Wait {
    let printed = printed_class
        .filter(|it| it.len() > 3)
        .and_then(|it| CLASSES.into_iter().find(|class| class.starts_with(it)));
    let matches =
        |known: &str| known.strip_suffix('*').map_or(known == name, |start| name.starts_with(start));
    let class = printed
        .or_else(|| events().find(|(_, known)| matches(known)).map(|(class, _)| class))
        .unwrap_or("Other");
    Wait { name: name.to_owned(), class: class.to_owned(), kind: kind(name, class) }
}

/// The whole name of the one known event that starts so.
pub fn completed(start: &str) -> Option<&'static str> {
    let mut found =
        events().map(|(_, name)| name).filter(|name| name.starts_with(start) && !name.ends_with('*'));
    found.next().filter(|_| found.next().is_none())
}

fn kind(name: &str, class: &str) -> WaitKind {
    let has = |words: &[&str]| words.iter().any(|word| name.contains(word));
    match class {
        "Idle" if name == "PL/SQL lock timer" => WaitKind::Sleep,
        "Idle" => WaitKind::Idle,
        "Commit" => WaitKind::Commit,
        "Network" => WaitKind::Network,
        "User I/O" | "System I/O" if has(&["write", "sync"]) => WaitKind::Write,
        "User I/O" | "System I/O" if has(&["read", "scan"]) => WaitKind::Read,
        "Configuration" if has(&["free buffer", "write complete", "log buffer", "log file switch"]) => {
            WaitKind::Write
        }
        "Application" if name.starts_with("enq:") => WaitKind::Lock,
        "Concurrency" => WaitKind::Latch,
        "Cluster" => WaitKind::Process,
        _ if name.starts_with("latch") => WaitKind::Latch,
        _ => WaitKind::Other,
    }
}

/// Its low 32 bits are the statement's `hash_value`.
pub fn sql_hash(text: &[u8]) -> u64 {
    let digest = Md5::new().chain_update(text).chain_update([0]).finalize();
    let word = |at: usize| {
        u64::from(u32::from_le_bytes([digest[at], digest[at + 1], digest[at + 2], digest[at + 3]]))
    };
    word(8) << 32 | word(12)
}

pub fn sql_id(hash: u64) -> String {
    const DIGITS: &[u8] = b"0123456789abcdfghjkmnpqrstuvwxyz";
    (0..13).rev().map(|place| char::from(DIGITS[(hash >> (5 * place)) as usize & 31])).collect()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn ids_equal_those_that_oracle_gives() {
        for (text, id, hash_value) in [
            ("select * from dual", "a5ks9fhw2v9s1", 942_515_969),
            ("alter session set events '10046 trace name context off'", "06nvwn223659v", 2_217_940_283),
        ] {
            let hash = sql_hash(text.as_bytes());
            assert_eq!((&sql_id(hash)[..], hash as u32), (id, hash_value));
        }
    }

    #[test]
    fn events_get_their_classes() {
        let class = |name, printed| wait(name, printed).class;
        assert_eq!(class("SQL*Net message from client", None), "Idle");
        assert_eq!(class("SQL*Net message from dblink", None), "Network");
        assert_eq!(class("gc current block 2-way", None), "Cluster");
        assert_eq!(class("some new event", Some("Configurat")), "Configuration");
        assert_eq!(completed("enq: TX - row lock content"), Some("enq: TX - row lock contention"));
        assert_eq!(completed("db file s"), None);
    }
}
