//! Runs of templates.

mod ansible;
mod harvest;
pub mod log;
pub mod queue;

use rusqlite::Connection;
use serde::{Deserialize, Serialize};
use serde_json::{Map, Value};

use crate::{
    accounts::users::{GRANTED, IS_ADMIN, User},
    problem::{Answer, Problem},
    store::Queries,
};

#[derive(Clone, Copy, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum Status {
    Queued,
    Running,
    Succeeded,
    /// Ansible failed, but some hosts gave their files.
    Partial,
    Failed,
    Cancelled,
    Interrupted,
}

impl Status {
    pub const NAMES: [&str; 7] =
        ["queued", "running", "succeeded", "partial", "failed", "cancelled", "interrupted"];

    pub fn name(self) -> &'static str {
        Self::NAMES[self as usize]
    }

    pub fn has_ended(self) -> bool {
        !matches!(self, Self::Queued | Self::Running)
    }
}

#[derive(Serialize, Deserialize)]
pub struct Run {
    pub id: i64,
    pub template: Option<i64>,
    pub template_name: String,
    pub user: String,
    #[serde(skip_serializing)]
    pub user_id: Option<i64>,
    pub playbook: String,
    pub inventory: String,
    pub key_file: Option<String>,
    pub parameters: Map<String, Value>,
    pub limit: Vec<String>,
    pub note: String,
    pub status: Status,
    pub message: Option<String>,
    pub exit_code: Option<i32>,
    pub created_at: String,
    pub started_at: Option<String>,
    pub ended_at: Option<String>,
}

#[derive(Clone)]
pub struct Ending {
    pub status: Status,
    pub message: Option<String>,
    pub exit_code: Option<i32>,
}

impl Ending {
    pub fn new(status: Status, message: impl ToString) -> Self {
        Self { status, message: Some(message.to_string()), exit_code: None }
    }
}

const SELECT: &str = "SELECT json_object(
    'id', id, 'template', template_id, 'template_name', template_name, 'user', user_name, 'user_id', user_id,
    'playbook', playbook, 'inventory', inventory, 'key_file', key_file, 'parameters', json(parameters),
    'limit', json(host_limit), 'note', note, 'status', status, 'message', message, 'exit_code', exit_code,
    'created_at', created_at, 'started_at', started_at, 'ended_at', ended_at) FROM runs";

fn visible() -> String {
    format!("{SELECT} WHERE ({IS_ADMIN} OR template_id IN {GRANTED})")
}

pub fn find(db: &Connection, user: &User, id: i64) -> Answer<Run> {
    db.object(&format!("{} AND id = ?2", visible()), [user.id, id])?.ok_or_else(|| Problem::missing("run"))
}

pub fn list(
    db: &Connection,
    user: &User,
    template: Option<i64>,
    (before, count): (i64, i64),
) -> Answer<Vec<Run>> {
    let rest = "AND (?2 IS NULL OR template_id = ?2) AND id < ?3 ORDER BY id DESC LIMIT ?4";
    db.objects(&format!("{} {rest}", visible()), (user.id, template, before, count))
}

/// The oldest first.
fn with_status(db: &Connection, status: Status) -> Answer<Vec<Run>> {
    db.objects(&format!("{SELECT} WHERE status = ? ORDER BY id"), [status.name()])
}
