//! The JSON report, read as another program would. Every one is checked to add up.

use anyhow::Result;
use serde::Deserialize;

use super::{Mismatch, check};

#[derive(Debug, Deserialize)]
pub struct Report {
    pub duration_s: f64,
    pub db_time_s: f64,
    pub findings: Vec<Finding>,
    pub blocking: Vec<Tree>,
    pub slow_calls: Vec<Call>,
    pub profile: Vec<Row>,
    pub statements: Vec<Statement>,
    pub sessions: Vec<Session>,
    pub clients: Vec<Client>,
    pub background_roles: Vec<Role>,
    pub notes: Vec<String>,
    pub warnings: Vec<String>,
    pub cost: Cost,
}

#[derive(Debug, Deserialize)]
pub struct Finding {
    pub kind: String,
    pub seconds: f64,
    pub text: String,
    pub next: String,
}

#[derive(Debug, Deserialize)]
pub struct Tree {
    pub head: Blocked,
    pub still_blocked: bool,
    pub state: Option<String>,
    pub transaction_age_s: Option<f64>,
    pub command: Option<String>,
    pub waiters: Vec<Blocked>,
}

/// A head has only a pid.
#[derive(Debug, Deserialize)]
pub struct Blocked {
    pub pid: Option<u32>,
    pub lock: Option<String>,
    pub statement_age_s: Option<f64>,
    #[serde(default)]
    pub waiters: Vec<Blocked>,
}

#[derive(Debug, Deserialize)]
pub struct Call {
    pub text: String,
    pub seconds: f64,
    pub over_limit: bool,
    pub unfinished: bool,
    pub profile: Vec<Row>,
    pub timeline: Vec<Stretch>,
}

#[derive(Debug, Deserialize)]
pub struct Stretch {
    pub name: String,
    pub offset_s: f64,
    pub length_s: f64,
}

#[derive(Debug, Deserialize)]
pub struct Nested {
    pub text: String,
    pub seconds: f64,
    pub inclusive_s: f64,
    pub children: Vec<Nested>,
}

/// A part has no class or count.
#[derive(Debug, Deserialize)]
pub struct Row {
    pub name: String,
    pub class: Option<String>,
    pub seconds: f64,
    pub count: Option<u64>,
    pub estimated: bool,
    pub parts: Vec<Row>,
}

#[derive(Debug, Deserialize)]
pub struct Statement {
    pub id: String,
    pub text: String,
    pub example: Option<String>,
    pub placeholder: bool,
    pub truncated: bool,
    pub seconds: f64,
    pub inclusive_s: f64,
    pub children: Vec<Nested>,
    pub profile: Vec<Row>,
    pub executions: Option<u64>,
    pub unfinished: Option<u64>,
    pub latency: Option<Latency>,
    pub buffers_hit: Option<u64>,
    pub buffers_read: Option<u64>,
    pub temp_bytes: Option<u64>,
    pub wal_bytes: Option<u64>,
    pub query_id: Option<String>,
    pub sql_id: Option<String>,
    pub hard_parses: Option<u64>,
}

#[derive(Debug, Deserialize)]
pub struct Latency {
    pub p50_s: f64,
    pub max_s: f64,
}

#[derive(Debug, Deserialize)]
pub struct Session {
    pub pid: Option<u32>,
    pub host_pid: Option<u32>,
    pub leader_pid: Option<u32>,
    pub user: Option<String>,
    pub database: Option<String>,
    pub client: Option<String>,
    pub applications: Vec<String>,
    pub db_time_s: f64,
    pub profile: Vec<Row>,
    pub idle_s: f64,
    pub idle: Vec<Row>,
    pub idle_in_transaction_s: Option<f64>,
    pub exchanges: Option<Exchanges>,
}

#[derive(Debug, Deserialize)]
pub struct Client {
    pub address: Option<String>,
    pub application: Option<String>,
    pub pooler: Option<String>,
    #[serde(flatten)]
    pub exchanges: Exchanges,
}

#[derive(Debug, Deserialize)]
pub struct Exchanges {
    pub network_s: Option<f64>,
    pub client_s: f64,
    pub pauses_s: f64,
    pub round_trips: u64,
    pub transactions: Option<u64>,
    pub rows: Option<u64>,
    pub round_trips_per_transaction: Option<f64>,
    pub round_trip_s: Option<f64>,
    pub smoothed_round_trip_s: Option<f64>,
    pub bytes_received: Option<u64>,
    pub bytes_sent: Option<u64>,
    pub retransmits: Option<u64>,
    pub stalled_s: Option<f64>,
}

#[derive(Debug, Deserialize)]
pub struct Role {
    pub role: String,
    pub seconds: f64,
    pub profile: Vec<Row>,
}

#[derive(Debug, Deserialize)]
pub struct Cost {
    pub cpu_s: f64,
    pub lost_events: u64,
}

fn sums(what: &str, pieces: impl Iterator<Item = f64>, whole: f64) -> Result<()> {
    let sum: f64 = pieces.sum();
    check((sum - whole).abs() < 1e-6, format_args!("the pieces of {what} sum to {sum}, not {whole}"))
}

fn rows_sum(what: &str, rows: &[Row], whole: f64) -> Result<()> {
    sums(what, rows.iter().map(|row| row.seconds), whole)?;
    let mut divided = rows.iter().filter(|row| !row.parts.is_empty());
    divided.try_for_each(|row| rows_sum(&row.name, &row.parts, row.seconds))
}

fn only<'a, T: std::fmt::Debug>(what: &str, all: &'a [T], wanted: impl Fn(&T) -> bool) -> Result<&'a T> {
    match all.iter().filter(|item| wanted(item)).collect::<Vec<_>>()[..] {
        [one] => Ok(one),
        ref found => {
            Err(Mismatch(format!("{} matches for {what} in {:.3000}", found.len(), format!("{all:?}")))
                .into())
        }
    }
}

impl Report {
    pub fn parse(json: &[u8]) -> Result<Self> {
        let report: Self = serde_json::from_slice(json)?;
        rows_sum("DB time", &report.profile, report.db_time_s)?;
        sums("DB time by statement", report.statements.iter().map(|it| it.seconds), report.db_time_s)?;
        sums("DB time by session", report.sessions.iter().map(|it| it.db_time_s), report.db_time_s)?;
        report.statements.iter().try_for_each(|it| rows_sum(&it.text, &it.profile, it.seconds))?;
        report.background_roles.iter().try_for_each(|it| rows_sum(&it.role, &it.profile, it.seconds))?;
        report.slow_calls.iter().try_for_each(|it| rows_sum(&it.text, &it.profile, it.seconds))?;
        for session in &report.sessions {
            rows_sum("a session", &session.profile, session.db_time_s)?;
            rows_sum("a session's idle time", &session.idle, session.idle_s)?;
            if let Some(it) = &session.exchanges {
                let parts = [it.network_s.unwrap_or(0.0), it.client_s, it.pauses_s];
                sums("the time between a session's calls", parts.into_iter(), session.idle_s)?;
            }
        }
        Ok(report)
    }

    pub fn statement(&self, fragment: &str) -> Result<&Statement> {
        only(fragment, &self.statements, |statement| statement.text.contains(fragment))
    }

    pub fn session(&self, pid: u32) -> Result<&Session> {
        only(&format!("pid {pid}"), &self.sessions, |session| session.pid == Some(pid))
    }

    pub fn client(&self, application: &str) -> Result<&Client> {
        only(application, &self.clients, |client| client.application.as_deref() == Some(application))
    }

    pub fn role(&self, name: &str) -> Result<&Role> {
        only(name, &self.background_roles, |role| role.role == name)
    }

    pub fn all_warnings(&self) -> String {
        self.warnings.join("\n")
    }
}

pub trait Rows {
    /// In any case, since PostgreSQL 17 changed that of many waits.
    fn row(&self, name: &str) -> Result<&Row>;
    /// 0 if there is no such row.
    fn seconds(&self, name: &str) -> f64;
    /// One part's seconds in all rows.
    fn in_state(&self, part: &str) -> f64;
    /// The seconds under parts whose names start with these, in this order, at any depth.
    fn under(&self, way: &[&str]) -> f64;
    /// The blocked seconds whose cause is not known at all, or ends in an unknown one.
    fn unexplained(&self) -> f64;
}

impl Rows for [Row] {
    fn row(&self, name: &str) -> Result<&Row> {
        only(name, self, |row| row.name.eq_ignore_ascii_case(name))
    }

    fn seconds(&self, name: &str) -> f64 {
        self.iter().filter(|row| row.name.eq_ignore_ascii_case(name)).map(|row| row.seconds).sum()
    }

    fn under(&self, way: &[&str]) -> f64 {
        let within = |row: &Row| match way {
            [only] if row.name.starts_with(only) => row.seconds,
            [first, rest @ ..] if row.name.starts_with(first) => row.parts.under(rest),
            _ => row.parts.under(way),
        };
        self.iter().map(within).sum()
    }

    fn unexplained(&self) -> f64 {
        let blocked = self.iter().flat_map(|row| &row.parts).filter(|part| part.name == "blocked");
        blocked
            .map(|part| if part.parts.is_empty() { part.seconds } else { part.parts.under(&["unknown"]) })
            .sum()
    }

    fn in_state(&self, part: &str) -> f64 {
        self.iter().map(|row| row.parts.seconds(part)).sum()
    }
}
