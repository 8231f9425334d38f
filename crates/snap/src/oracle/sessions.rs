//! `V$SESSION`

use waitscope_analysis::snap::Attribute;
use waitscope_engines::oracle;
use waitscope_model::Work;

use super::Oracle;
use crate::{
    engine::Answer,
    link::{Cells, Link},
    presence::{Key, Presence, Sql, Task},
};

/// A sleep that a call asked for is in the class Idle, and is DB time all the same.
const IS_BUSY: &str = "s.status = 'ACTIVE' AND (s.state <> 'WAITING' OR s.wait_class <> 'Idle' OR s.event = 'PL/SQL lock timer')";

impl Oracle {
    /// From a SID and a serial number. A pair can come again after a restart.
    pub(super) fn key(&self, cells: &mut Cells) -> Key {
        Key {
            id: cells.number().unwrap_or(0),
            birth: self.started.rotate_left(32) ^ cells.number().unwrap_or(0),
        }
    }

    pub(super) fn session_list(&self, link: &mut Link, all: bool) -> Answer<Vec<Presence>> {
        let task = self.task_column.unwrap_or("NULL");
        let process =
            if self.task_column.is_some() { "LEFT JOIN v$process p ON p.addr = s.paddr" } else { "" };
        let leader = match self.follows_workers {
            true => "(SELECT max(x.qcsid) FROM v$px_session x WHERE x.saddr = s.saddr AND x.qcsid <> x.sid)",
            false => "NULL",
        };
        let rows = link.select(&format!(
            "s.sid, s.serial#, s.serial# AS serial, s.username, s.module, s.machine, s.service_name, s.action, s.client_identifier, \
             s.sql_id, {task}, {leader}, s.type, s.program, s.server, CASE WHEN {IS_BUSY} THEN 1 END, s.state, s.event, \
             s.wait_class, s.blocking_session, s.p1, s.p2, s.p3 FROM v$session s {process} \
             WHERE s.sid <> to_number(sys_context('USERENV', 'SID')) AND ({})",
            if all { "1 = 1" } else { IS_BUSY }
        ))?;
        Ok(rows.into_iter().map(|cells| self.presence(cells)).collect())
    }

    fn presence(&self, mut cells: Cells) -> Presence {
        use Attribute::*;
        let mut session = Presence { key: self.key(&mut cells), ..Presence::default() };
        session.set(Session, Some(format!("{}.{}", session.key.id, cells.text())));
        for attribute in [User, Application, Client, Service, Action, ClientId, SqlId, Pid] {
            session.set(attribute, cells.maybe());
        }
        session.sql = session.attributes.get(&SqlId).cloned().map(Sql::Id);
        session.leader = cells.number();
        let (is_background, program, server) = (cells.text() == "BACKGROUND", cells.text(), cells.text());
        // As in "oracle@db1 (LGWR)".
        let name =
            program.rsplit_once('(').and_then(|(_, name)| name.strip_suffix(')')).filter(|_| is_background);
        session.set(
            Role,
            Some(name.unwrap_or(if is_background { "background" } else { "foreground" }).to_owned()),
        );
        // A shared or pooled server's counters are no one session's.
        let tid =
            session.attributes.get(&Pid).and_then(|pid| pid.parse().ok()).filter(|_| server == "DEDICATED");
        session.task = tid.map(|tid| Task { tid, age: None });
        session.work = cells.maybe().map(|_| if is_background { Work::Background } else { Work::Call });
        // In any other state, these columns are of the last wait.
        if cells.text() == "WAITING" {
            session.wait = Some(oracle::wait(&cells.text(), cells.maybe().as_deref()));
            [Blocker, P1, P2, P3].into_iter().for_each(|attribute| session.set(attribute, cells.maybe()));
        }
        session
    }
}
