//! One session at one instant.

use serde::{Deserialize, Serialize};
use waitscope_analysis::snap::{Attribute, Attributes};
use waitscope_engines::Wait;
use waitscope_model::{Nanos, Work};

/// Names one session for good, though its id may be used again.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
pub struct Key {
    pub id: u64,
    pub birth: u64,
}

pub enum Sql {
    /// As the client sent it, so it may hold a password.
    Text { text: String, is_cut: bool },
    /// The engine has the text under this id.
    Id(String),
}

/// The task that serves a session, in the server's pid namespace.
#[derive(Clone, Copy)]
pub struct Task {
    pub tid: u32,
    /// Of its process, in seconds, where the server tells it.
    pub age: Option<f64>,
}

#[derive(Default)]
pub struct Presence {
    pub key: Key,
    pub attributes: Attributes,
    /// The id of the session that it works for.
    pub leader: Option<u64>,
    /// `None` while it has nothing to do.
    pub work: Option<Work>,
    /// With none, it is on the CPU or queued for one.
    pub wait: Option<Wait>,
    pub sql: Option<Sql>,
    /// What tells its call from its others, and the call's age.
    pub call: Option<(u64, Nanos)>,
    pub task: Option<Task>,
}

impl Presence {
    pub fn set(&mut self, attribute: Attribute, value: Option<String>) {
        self.attributes.extend(value.filter(|value| !value.is_empty()).map(|value| (attribute, value)));
    }

    /// Who it is, without what it is doing.
    pub fn identity(&self) -> Attributes {
        self.attributes
            .range(..Attribute::Wait)
            .map(|(attribute, value)| (*attribute, value.clone()))
            .collect()
    }
}
