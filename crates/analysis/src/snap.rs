//! What `snap` found in one interval. Figures that did not change are left out.

use std::collections::BTreeMap;

use serde::{Deserialize, Serialize, Serializer};

use crate::{Bucket, RowKind, Seconds, WallTime};

#[derive(Clone, Debug, Serialize)]
pub struct Snap {
    pub engine: String,
    pub engine_version: String,
    /// Who logged in, and where.
    pub login: String,
    pub from: WallTime,
    pub to: WallTime,
    pub duration_s: Seconds,
    /// The flags that chose sessions.
    pub filters: Vec<String>,
    /// The server answered at the interval's end.
    pub complete: bool,
    pub samples: Option<Samples>,
    pub instance: Option<Counters>,
    pub sessions: Vec<SessionCounters>,
    pub statements: Vec<Listed>,
    pub tables: Vec<Listed>,
    pub processes: Vec<Listed>,
    pub histograms: Vec<WaitHistogram>,
    pub warnings: Vec<String>,
    pub notes: Vec<String>,
}

/// Something that sessions are chosen by, or their samples grouped by.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Attribute {
    Session,
    Pid,
    Role,
    User,
    Database,
    Application,
    Client,
    Service,
    Action,
    ClientId,
    Wait,
    Class,
    Statement,
    SqlId,
    Blocker,
    P1,
    P2,
    P3,
}

pub type Attributes = BTreeMap<Attribute, String>;

impl Attribute {
    /// Each with its key in JSON, and its title.
    pub const ALL: [(Self, &str, &str); 18] = [
        (Self::Session, "session", "Session"),
        (Self::Pid, "pid", "Pid"),
        (Self::Role, "role", "Role"),
        (Self::User, "user", "User"),
        (Self::Database, "database", "Database"),
        (Self::Application, "application", "Application"),
        (Self::Client, "client", "Client"),
        (Self::Service, "service", "Service"),
        (Self::Action, "action", "Action"),
        (Self::ClientId, "client_id", "Client id"),
        (Self::Wait, "wait", "Activity"),
        (Self::Class, "class", "Class"),
        (Self::Statement, "statement", "Statement"),
        (Self::SqlId, "sql_id", "SQL id"),
        (Self::Blocker, "blocker", "Blocker"),
        (Self::P1, "p1", "p1"),
        (Self::P2, "p2", "p2"),
        (Self::P3, "p3", "p3"),
    ];

    pub fn key(self) -> &'static str {
        Self::ALL[self as usize].1
    }

    pub fn title(self) -> &'static str {
        Self::ALL[self as usize].2
    }
}

#[derive(Clone, Debug, Serialize)]
pub struct Samples {
    /// How many times the sessions were looked at.
    pub count: u64,
    pub db_time_s: Seconds,
    pub average_active_sessions: f64,
    pub groupings: Vec<Grouping>,
}

#[derive(Clone, Debug, Serialize)]
pub struct Grouping {
    pub by: Vec<Attribute>,
    /// Its time is not DB time.
    pub background: bool,
    pub groups: Vec<Group>,
}

#[derive(Clone, Debug, Serialize)]
pub struct Group {
    #[serde(flatten)]
    pub attributes: Attributes,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub statement_id: Option<String>,
    /// Where the grouping is by wait or class.
    pub kind: Option<RowKind>,
    pub samples: u64,
    pub seconds: Seconds,
    pub active_sessions: f64,
    pub share: f64,
}

#[derive(Clone, Debug, Default, Serialize)]
pub struct Counters {
    pub db_time_s: Option<Seconds>,
    pub cpu_s: Option<Seconds>,
    /// DB time less CPU and the waits inside calls, where the engine's figures divide it. It is signed.
    pub unaccounted_s: Option<Seconds>,
    pub time_model: Vec<Delta>,
    pub waits: Vec<WaitDelta>,
    pub background_waits: Vec<WaitDelta>,
    pub statistics: Vec<Delta>,
    pub os: Vec<Delta>,
}

#[derive(Clone, Debug, Serialize)]
pub struct SessionCounters {
    #[serde(flatten)]
    pub attributes: Attributes,
    /// Within the interval.
    pub began: bool,
    pub ended: bool,
    #[serde(flatten)]
    pub counters: Counters,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub enum Unit {
    #[serde(rename = "count")]
    Count,
    #[serde(rename = "B")]
    Bytes,
    #[serde(rename = "s")]
    Time,
}

/// Time is held in microseconds, and serialised as seconds.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Amount(pub u64, pub Unit);

impl Amount {
    pub fn as_f64(self) -> f64 {
        if self.1 == Unit::Time { self.0 as f64 / 1e6 } else { self.0 as f64 }
    }

    pub fn seconds(self) -> Seconds {
        Seconds(i128::from(self.0) * 1000)
    }
}

impl Serialize for Amount {
    fn serialize<S: Serializer>(&self, out: S) -> Result<S::Ok, S::Error> {
        if self.1 == Unit::Time { out.serialize_f64(self.as_f64()) } else { out.serialize_u64(self.0) }
    }
}

#[derive(Clone, Debug, Serialize)]
pub struct Delta {
    pub name: String,
    pub unit: Unit,
    pub delta: Option<Amount>,
    pub per_second: Option<f64>,
    /// What rises and falls has its last value in place of a delta.
    pub level: Option<Amount>,
    /// Some of its growth could not be seen.
    pub at_least: bool,
}

#[derive(Clone, Debug, Serialize)]
pub struct WaitDelta {
    pub name: String,
    pub class: String,
    pub kind: RowKind,
    pub seconds: Seconds,
    pub count: u64,
    pub at_least: bool,
}

/// A statement, table or process, with several deltas.
#[derive(Clone, Debug, Serialize)]
pub struct Listed {
    pub id: Option<String>,
    pub name: String,
    #[serde(flatten)]
    pub deltas: BTreeMap<String, Amount>,
    pub at_least: bool,
}

#[derive(Clone, Debug, Serialize)]
pub struct WaitHistogram {
    pub name: String,
    pub kind: RowKind,
    pub count: u64,
    pub histogram: Vec<Bucket>,
}
