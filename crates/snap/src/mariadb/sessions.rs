//! The process list, and InnoDB's waits for row locks, which that does not show.

use std::{
    collections::BTreeMap,
    time::{Duration, Instant},
};

use waitscope_analysis::snap::Attribute;
use waitscope_engines::Wait;
use waitscope_model::{MILLISECOND, Nanos, WaitKind, Work};
use waitscope_sql::ErrorKind;

use super::MariaDb;
use crate::{
    engine::Answer,
    link::{Cells, Link},
    presence::{Key, Presence, Sql, Task},
};

const LONGEST_TEXT: usize = 4096;
/// InnoDB renews its tables only after 100 ms in which nobody has read them.
const BETWEEN_LOCK_READINGS: Duration = Duration::from_millis(150);
/// InnoDB is asked only if some statement is this old, since it pauses its lock system to answer.
const SUSPECT_AGE: Nanos = 10 * MILLISECOND;
/// Every transaction that has only read has the id 0, even if it holds shared locks. One of those is named only if no
/// other has locks.
const LOCK_WAITS: &str = "w.trx_mysql_thread_id, \
    IF(COUNT(DISTINCT IF(b.trx_id = 0, b.trx_mysql_thread_id, NULL)) > 1, \
    GROUP_CONCAT(DISTINCT IF(b.trx_id = 0, NULL, b.trx_mysql_thread_id)), GROUP_CONCAT(DISTINCT b.trx_mysql_thread_id)) \
    FROM information_schema.INNODB_TRX w \
    LEFT JOIN information_schema.INNODB_LOCK_WAITS l ON l.requested_lock_id = w.trx_requested_lock_id \
    LEFT JOIN information_schema.INNODB_TRX b ON b.trx_id = l.blocking_trx_id AND b.trx_lock_structs > 0 \
    AND b.trx_mysql_thread_id <> w.trx_mysql_thread_id \
    WHERE w.trx_state = 'LOCK WAIT' GROUP BY w.trx_mysql_thread_id";
/// In the states of a thread of the server's own that has nothing to do.
const RESTING: [&str; 10] = [
    "Waiting for master to send",
    "Waiting for work",
    "Waiting on empty queue",
    "Waiting for next activation",
    "Waiting for requests",
    "for more updates",
    "Waiting for INSERT",
    "until MASTER_DELAY",
    "wsrep a",
    "InnoDB",
];

#[derive(Default)]
pub struct LockWaits {
    read: Option<Instant>,
    /// By session and call.
    blockers: BTreeMap<(u64, u64), Option<String>>,
}

/// A state such as "Sending data" may be CPU time or a read, so it keeps its name and is never called CPU.
fn wait_in(state: &str) -> Wait {
    let has = |words: &[&str]| words.iter().any(|word| state.contains(word));
    let (class, kind) = match state {
        "User sleep" => ("Sleep", WaitKind::Sleep),
        "Commit" | "Commit implicit" | "Writing to binlog" => ("Commit", WaitKind::Commit),
        "Waiting for query cache lock" => ("Latch", WaitKind::Latch),
        "Waiting due to global read lock" => ("Lock", WaitKind::Lock),
        "Writing to net" | "Reading from net" | "Sending to client" => ("Network", WaitKind::Network),
        _ if has(&["semi-sync ACK", "prior transaction"]) => ("Commit", WaitKind::Commit),
        _ if has(&["metadata lock", "table level lock", "User lock", "backup lock", "table flush"]) => {
            ("Lock", WaitKind::Lock)
        }
        _ => ("State", WaitKind::Other),
    };
    Wait { name: if state.is_empty() { "no state" } else { state }.to_owned(), class: class.to_owned(), kind }
}

impl LockWaits {
    fn mark(&mut self, sessions: &mut [Presence], link: &mut Link) -> Answer<()> {
        let is_suspect = |it: &Presence| {
            it.work.is_some()
                && it.wait.as_ref().is_some_and(|wait| wait.kind == WaitKind::Other)
                && it.call.is_some_and(|(_, age)| age >= SUSPECT_AGE)
        };
        let call = |it: &Presence| Some((it.key.id, it.call?.0));
        if self.read.is_none_or(|read| read.elapsed() >= BETWEEN_LOCK_READINGS)
            && sessions.iter().any(is_suspect)
        {
            let rows = match link.select(LOCK_WAITS) {
                Err(error) if error.kind == ErrorKind::Lost => return Err(error),
                // A server may run without InnoDB.
                rows => rows.unwrap_or_default(),
            };
            let waiting: BTreeMap<_, _> =
                rows.into_iter().filter_map(|mut it| Some((it.number()?, it.maybe()))).collect();
            let blocked = |it: &Presence| Some((call(it)?, waiting.get(&it.key.id)?.clone()));
            *self =
                Self { read: Some(Instant::now()), blockers: sessions.iter().filter_map(blocked).collect() };
        }
        for session in sessions.iter_mut().filter(|it| is_suspect(it)) {
            if let Some(blocker) = call(session).and_then(|call| self.blockers.get(&call)) {
                session.wait = Some(Wait {
                    name: "row lock".to_owned(),
                    class: "Lock".to_owned(),
                    kind: WaitKind::Lock,
                });
                session.set(Attribute::Blocker, blocker.clone());
            }
        }
        Ok(())
    }
}

impl MariaDb {
    /// Ids begin again only with the server.
    pub(super) fn key(&self, cells: &mut Cells) -> Key {
        Key { id: cells.number().unwrap_or(0), birth: self.started }
    }

    pub(super) fn process_list(&mut self, link: &mut Link, all: bool) -> Answer<Vec<Presence>> {
        let rows = link.select(&format!(
            "ID, USER, DB, HOST, TID, COMMAND, STATE, LEFT(INFO, {LONGEST_TEXT}), QUERY_ID, \
             TIME_MS * 1000000 FROM information_schema.PROCESSLIST WHERE ID <> CONNECTION_ID() AND ({all} OR COMMAND <> 'Sleep')"
        ))?;
        let mut sessions: Vec<_> = rows.into_iter().map(|cells| self.presence(cells)).collect();
        self.lock_waits.as_mut().map(|waits| waits.mark(&mut sessions, link)).transpose()?;
        Ok(sessions)
    }

    fn presence(&self, mut cells: Cells) -> Presence {
        use Attribute::*;
        let mut session = Presence { key: self.key(&mut cells), ..Presence::default() };
        session.set(Session, Some(session.key.id.to_string()));
        [User, Database].into_iter().for_each(|attribute| session.set(attribute, cells.maybe()));
        // A port follows an address, even one of IPv6, with no brackets.
        let host = cells.text();
        session.set(Client, Some(host.rsplit_once(':').map_or(&host[..], |(name, _)| name).to_owned()));
        let tid = cells.number().filter(|tid| *tid != 0 && self.has_own_threads);
        let age = Some(self.uptime.0 as f64 + self.uptime.1.elapsed().as_secs_f64());
        session.task = tid.map(|tid| Task { tid: tid as u32, age });
        session.set(Pid, tid.map(|tid| tid.to_string()));

        let (command, state, text) = (cells.text(), cells.text(), cells.maybe());
        // These two hide the command. A KILL QUERY that finds no query shows until the session's next one.
        let is_hidden = matches!(&command[..], "Killed" | "Busy");
        let is_idle = command == "Sleep" || is_hidden && state.is_empty() && text.is_none();
        let is_system = session.attributes.get(&User).is_some_and(|user| user == "system user");
        let is_client = !is_system
            && !["Daemon", "Binlog Dump", "Delayed insert"].contains(&&command[..])
            && !command.starts_with("Slave_");
        session.work = match is_client {
            true => (!is_idle).then_some(Work::Call),
            false => (!state.is_empty() && !RESTING.iter().any(|it| state.contains(it)))
                .then_some(Work::Background),
        };
        session.set(Role, Some(if is_client { "connection".to_owned() } else { command }));
        session.wait = Some(wait_in(&state));
        session.sql = text.map(|text| Sql::Text { is_cut: text.chars().count() >= LONGEST_TEXT, text });
        session.call = cells.number().zip(cells.number()).filter(|_| is_client && !is_idle);
        session
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_states_that_wait_for_a_lock_are_called_so() {
        let states = ["Waiting due to global read lock", "Waiting for query cache lock", "System lock"];
        assert_eq!(states.map(|it| wait_in(it).kind), [WaitKind::Lock, WaitKind::Latch, WaitKind::Other]);
    }
}
