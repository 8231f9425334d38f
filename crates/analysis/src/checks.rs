//! What `doctor` found on a host, and what it made of a log's errors.

use std::collections::BTreeMap;

use serde::Serialize;

/// The gravest first.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize)]
#[serde(rename_all = "lowercase")]
pub enum Status {
    /// Something fails or is exposed now, or will at the next connection or start.
    Problem,
    Warning,
    /// Nothing is known either way.
    Unchecked,
    /// Worth knowing, and no fault.
    Note,
    Ok,
}

#[derive(Clone, Debug, PartialEq, Serialize)]
#[serde(untagged)]
pub enum Value {
    Flag(bool),
    Count(u64),
    Figure(f64),
    Text(String),
    Unknown,
}

macro_rules! values_from {
    ($($kind:ident: $($type:ty),*;)*) => {$($(
        impl From<$type> for Value {
            fn from(value: $type) -> Self {
                Self::$kind(value.into())
            }
        }
    )*)*};
}

values_from! { Flag: bool; Count: u32, u64; Figure: f64; Text: String, &str; }

impl<T: Into<Value>> From<Option<T>> for Value {
    fn from(value: Option<T>) -> Self {
        value.map_or(Self::Unknown, Into::into)
    }
}

/// One step, or one of several ways. It is only ever printed.
#[derive(Clone, Debug, PartialEq, Serialize)]
pub struct Fix {
    pub text: String,
    pub commands: Vec<String>,
}

#[derive(Clone, Debug, PartialEq, Serialize)]
pub struct Check {
    pub id: &'static str,
    pub title: &'static str,
    pub status: Status,
    /// The main process of the server that it is about. `None` for the host, or a server elsewhere.
    pub pid: Option<u32>,
    pub found: String,
    pub why: String,
    pub fixes: Vec<Fix>,
    pub values: BTreeMap<&'static str, Value>,
    /// It has not been run on a real Oracle Database.
    pub unproven: bool,
}

#[derive(Clone, Debug, PartialEq, Serialize)]
pub struct CheckedServer {
    pub pid: u32,
    /// Such as `Oracle ORCL`.
    pub name: String,
    /// Its version, port and folder, as far as they are known.
    pub description: String,
}

#[derive(Clone, Debug, PartialEq, Serialize)]
pub struct Checkup {
    pub schema: u32,
    pub host: Option<String>,
    pub kernel: Option<String>,
    pub servers: Vec<CheckedServer>,
    /// The gravest first.
    pub checks: Vec<Check>,
}

impl Checkup {
    pub fn with(&self, status: Status) -> impl Iterator<Item = &Check> {
        self.checks.iter().filter(move |check| check.status == status)
    }
}

/// Where an error and its repeats stand.
#[derive(Clone, Debug, PartialEq, Serialize)]
pub struct Sightings {
    pub count: u64,
    /// Of the first.
    pub file: String,
    pub line: u64,
    /// As the log gives them.
    pub first_time: Option<String>,
    pub last_time: Option<String>,
}

#[derive(Clone, Debug, PartialEq, Serialize)]
pub struct Explanation {
    pub code: String,
    pub title: String,
    #[serde(flatten)]
    pub seen: Sightings,
    pub values: BTreeMap<&'static str, Value>,
    /// The other errors of its stack.
    pub along_with: Vec<String>,
    pub found: String,
    pub why: String,
    pub fixes: Vec<Fix>,
    pub unproven: bool,
}

#[derive(Clone, Debug, PartialEq, Serialize)]
pub struct UnknownError {
    pub code: String,
    /// Of the first.
    pub message: String,
    #[serde(flatten)]
    pub seen: Sightings,
}

#[derive(Clone, Debug, PartialEq, Serialize)]
pub struct ExplainedLog {
    pub schema: u32,
    pub lines: u64,
    pub explained: Vec<Explanation>,
    pub unknown: Vec<UnknownError>,
    pub warnings: Vec<String>,
}
