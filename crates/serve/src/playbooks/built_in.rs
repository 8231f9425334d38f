//! Our own collection, which the program holds, and the parameters that its playbooks take.

use std::{fs, io};

use serde_json::json;

use super::parameters::{Kind, Parameter};
use crate::data::{COLLECTIONS, Data};

const FILES: &[(&str, &[u8])] = include!(concat!(env!("OUT_DIR"), "/collection.rs"));
const PREFIX: &str = "waitscope.fleet.";

pub struct BuiltIn {
    file: &'static str,
    pub description: &'static str,
    pub parameters: Vec<Parameter>,
}

pub fn all() -> Vec<BuiltIn> {
    let number = |name, label, default: i64, max| Parameter {
        min: Some(1),
        max: Some(max),
        ..Parameter::new(name, label, Kind::Integer, json!(default))
    };
    let detail = Parameter {
        choices: Some(["light", "io", "full"].map(str::to_owned).into()),
        ..Parameter::new("waitscope_detail", "Detail", Kind::Choice, json!("light"))
    };
    let stacks = Parameter::new("waitscope_stacks", "Sample stacks", Kind::Boolean, json!(false));
    let playbook = |file, description, parameters| BuiltIn { file, description, parameters };
    vec![
        playbook(
            "record",
            "Record on all hosts at once, and fetch the captures",
            vec![number("waitscope_duration", "Seconds to record", 30, 3600), detail, stacks],
        ),
        playbook(
            "fetch",
            "Fetch the latest captures of the always-on recorder",
            vec![number("waitscope_last_minutes", "Minutes to go back", 60, 7 * 24 * 60)],
        ),
        playbook("doctor", "Check each host, and change nothing", vec![]),
        playbook("install", "Install waitscope on each host", vec![]),
        playbook("recorder", "Set up the always-on recorder", vec![]),
        playbook("server", "Set up a server like this one", vec![]),
    ]
}

pub fn find(name: &str) -> Option<BuiltIn> {
    all().into_iter().find(|it| it.name() == name)
}

impl BuiltIn {
    pub fn name(&self) -> String {
        format!("{PREFIX}{}", self.file)
    }

    /// A playbook that only calls this one. Older versions of Ansible warn if they are given one inside a collection.
    pub fn caller(&self) -> String {
        format!("- ansible.builtin.import_playbook: {}\n", self.name())
    }
}

/// At every start, so that the playbooks are always those of this release.
pub fn unpack(data: &Data) -> io::Result<()> {
    FILES.iter().try_for_each(|(name, content)| {
        let path = data.root.join(COLLECTIONS).join("ansible_collections/waitscope/fleet").join(name);
        path.parent().map_or(Ok(()), fs::create_dir_all)?;
        fs::write(path, content)
    })
}
