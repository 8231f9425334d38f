//! `pg_stat_activity`

use waitscope_analysis::snap::Attribute;
use waitscope_engines::{Wait, postgres::waits};
use waitscope_model::{WaitKind, Work};

use super::Postgres;
use crate::{
    engine::Answer,
    link::{Cells, Link},
    presence::{Key, Presence, Sql, Task},
    statements::WIDEST_CHARACTER,
};

pub const KEY: &str = "pid, extract(epoch FROM backend_start) * 1000000";
const IS_BUSY: &str =
    "coalesce(state NOT LIKE 'idle%', true) AND wait_event_type IS DISTINCT FROM 'Activity'";

/// Such a call, as for a large object, leaves the query, its id and its start as they were.
const IS_FUNCTION_CALL: &str = "state IS NOT DISTINCT FROM 'fastpath function call'";

pub fn key(cells: &mut Cells) -> Key {
    Key { id: cells.number().unwrap_or(0), birth: cells.number().unwrap_or(0) }
}

pub fn wait(name: &str, class: &str) -> Wait {
    Wait { name: name.to_owned(), class: class.to_owned(), kind: waits::kind(class, name) }
}

impl Postgres {
    pub(super) fn activity(&self, link: &mut Link, all: bool) -> Answer<Vec<Presence>> {
        // Each such call locks the whole lock table.
        let blockers = match self.wants_blockers {
            true => "CASE WHEN wait_event_type = 'Lock' THEN array_to_string(pg_blocking_pids(pid), ',') END",
            false => "NULL",
        };
        let start = format!("CASE WHEN {IS_FUNCTION_CALL} THEN state_change ELSE query_start END");
        let rows = link.select(&format!(
            "{KEY}, backend_type, usename, datname, application_name, host(client_addr), \
             CASE WHEN NOT {IS_FUNCTION_CALL} THEN query_id END, {blockers}, leader_pid, {IS_BUSY}, state, wait_event, \
             wait_event_type, CASE WHEN {IS_BUSY} AND NOT {IS_FUNCTION_CALL} THEN query END, \
             extract(epoch FROM {start}) * 1000000, extract(epoch FROM clock_timestamp() - {start}) * 1000000000, \
             extract(epoch FROM clock_timestamp() - backend_start) \
             FROM pg_stat_activity WHERE pid <> pg_backend_pid() AND backend_start IS NOT NULL AND ({all} OR {IS_BUSY})"
        ))?;
        Ok(rows.into_iter().map(|cells| self.presence(cells)).collect())
    }

    fn presence(&self, mut cells: Cells) -> Presence {
        use Attribute::*;
        let mut session = Presence { key: key(&mut cells), ..Presence::default() };
        let pid = session.key.id;
        [Session, Pid].into_iter().for_each(|attribute| session.set(attribute, Some(pid.to_string())));
        for attribute in [Role, User, Database, Application, Client, SqlId, Blocker] {
            session.set(attribute, cells.maybe());
        }
        session.leader = cells.number();
        let (is_busy, state) = (cells.text() == "t", cells.text());
        session.wait = cells.maybe().zip(cells.maybe()).map(|(name, class)| wait(&name, &class));
        let role = session.attributes.get(&Role).map_or("", String::as_str);
        let (is_client, is_worker) = (role == "client backend", role == "parallel worker");
        // An extension's worker waits for work under the class Extension.
        let rests =
            session.wait.as_ref().is_some_and(|it| it.kind == WaitKind::Idle || it.class == "Extension");
        session.work = match is_client || is_worker {
            true => ["active", "fastpath function call"].contains(&&state[..]).then_some(Work::Call),
            false => (is_busy && !rests).then_some(Work::Background),
        };
        session.sql = cells
            .maybe()
            .filter(|text| !text.is_empty())
            .map(|text| Sql::Text { is_cut: text.len() + WIDEST_CHARACTER >= self.text_capacity, text });
        session.call = cells.number().zip(cells.number()).filter(|_| is_client);
        session.task = Some(Task { tid: pid as u32, age: cells.number().map(|age| age as f64) });
        session
    }
}
