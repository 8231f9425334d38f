//! `net packets` on captures that are made here, and on real ones.

mod calls;
mod corpus;
mod files;
mod postgres;
mod scripts;
mod times;
mod tshark;
mod wire;

use serde_json::{Value, json};
use waitscope_net::packets::{Options, read};
use wire::{PLAIN, Packet};

use crate::program::{Folder, Run};

/// One PostgreSQL session.
pub fn example() -> Vec<u8> {
    PLAIN.file(&times::planted(0, 2000))
}

fn run(capture: impl AsRef<[u8]>, flags: &[&str]) -> Run {
    Folder::with("in", capture).run(&[&["net", "packets", "in"], flags].concat())
}

/// With no process started, for tests that read many.
fn report_of(capture: &[u8]) -> Value {
    json!(read(&mut &capture[..], "in", Options::default()).unwrap())
}

fn only_connection(packets: &[Packet]) -> Value {
    let mut report = report_of(&PLAIN.file(packets));
    assert_eq!(report["total"]["connection_count"], 1);
    report["connections"][0].take()
}

#[track_caller]
fn assert_has(found: &Value, expected: Value) {
    for (name, value) in expected.as_object().unwrap() {
        assert_eq!(&found[name], value, "{name} in {found}");
    }
}
