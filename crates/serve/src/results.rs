//! Results: whatever opens as a report, and who may see it.

use rusqlite::Connection;
use serde_json::Value;

use crate::{
    accounts::users::{GRANTED, IS_ADMIN, User},
    problem::{Answer, Problem},
    store::{Queries, now},
    viewer::Summary,
};

const FIELDS: &str = "json_object(
    'id', results.id, 'kind', kind, 'name', name, 'run', run_id, 'template_name', template_name, 'note', note,
    'user', results.user_name, 'bytes', results.bytes, 'db_time_s', db_time_s, 'finding', finding,
    'created_at', results.created_at)";

fn visible(fields: &str) -> String {
    format!(
        "SELECT {fields} FROM results LEFT JOIN runs ON runs.id = run_id
        WHERE ({IS_ADMIN} OR results.user_id = ?1 OR template_id IN {GRANTED})"
    )
}

pub fn find(db: &Connection, user: &User, id: i64) -> Answer<Value> {
    db.object(&format!("{} AND results.id = ?2", visible(FIELDS)), [user.id, id])?
        .ok_or_else(|| Problem::missing("result"))
}

/// With `only_wholes`, a run of several hosts has one result, and not also one for each.
pub fn list(
    db: &Connection,
    user: &User,
    run: Option<i64>,
    only_wholes: bool,
    (before, count): (i64, i64),
) -> Answer<Vec<Value>> {
    let rest = "AND (?2 IS NULL OR run_id = ?2) AND results.id < ?3
        AND NOT (?5 AND kind = 'host' AND run_id IN (SELECT run_id FROM results WHERE kind = 'fleet'))
        ORDER BY results.id DESC LIMIT ?4";
    db.objects(&format!("{} {rest}", visible(FIELDS)), (user.id, run, before, count, only_wholes))
}

/// Its files and folders, from the data folder.
pub fn paths(db: &Connection, user: &User, id: i64) -> Answer<Vec<String>> {
    db.object(&format!("{} AND results.id = ?2", visible("paths")), [user.id, id])?
        .ok_or_else(|| Problem::missing("result"))
}

pub struct NewResult {
    pub kind: &'static str,
    pub name: String,
    pub paths: Vec<String>,
    pub bytes: u64,
    pub summary: Option<Summary>,
}

impl NewResult {
    /// It has a `run` or an `owner`.
    pub fn insert(
        &self,
        db: &Connection,
        run: Option<i64>,
        owner: Option<i64>,
        user_name: &str,
    ) -> Answer<i64> {
        let (paths, summary) = (serde_json::to_string(&self.paths)?, self.summary.as_ref());
        let (db_time, finding) = (summary.and_then(|it| it.db_time_s), summary.and_then(Summary::finding));
        db.execute(
            "INSERT INTO results (kind, run_id, user_id, user_name, name, paths, bytes, db_time_s, finding, created_at)
            VALUES (?, ?, ?, ?, ?, ?, ?, ?, ?, ?)",
            (self.kind, run, owner, user_name, &self.name, paths, self.bytes as i64, db_time, finding, now()),
        )?;
        Ok(db.last_insert_rowid())
    }
}
