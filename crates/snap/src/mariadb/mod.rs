//! MariaDB, from its status variables, its process list and performance_schema.

mod performance_schema;
mod sessions;
mod status;

use std::time::{Duration, Instant};

use sessions::LockWaits;
use waitscope_analysis::snap::Attribute;
use waitscope_sql::ErrorKind;
use waitscope_sqltext::Dialect;

use crate::{
    Error, Request,
    engine::{Answer, Engine, Reader, Server},
    link::{Link, quoted},
    presence::Presence,
    statements::LONGEST_TEXT,
};

/// Both times are of the statement's start, so their difference is steady.
const ABOUT: &str = "@@hostname, @@port, @@datadir, CURRENT_USER(), @@performance_schema, @@thread_handling, \
    VARIABLE_VALUE, UNIX_TIMESTAMP() - VARIABLE_VALUE FROM information_schema.GLOBAL_STATUS WHERE VARIABLE_NAME = 'UPTIME'";
const NO_SCHEMA: &str = "performance_schema is off, so there are no counters of waits, statements, tables or sessions. \
                         Set performance_schema = ON, and restart the server.";

struct MariaDb {
    started: u64,
    /// The server's age in seconds, and when that was.
    uptime: (u64, Instant),
    /// As `GRANT` takes it.
    account: String,
    has_schema: bool,
    /// In a pool, a thread's counters are no one session's.
    has_own_threads: bool,
    /// `None` if we may not see them.
    lock_waits: Option<LockWaits>,
}

pub fn open(link: &mut Link, _: &Request) -> Result<(Server, Box<dyn Engine>), Error> {
    let full_version = link.select_one("VERSION()")?.text();
    let Some((version, _)) = full_version.split_once("-MariaDB") else {
        return Err(Error::Refused(format!(
            "this is MySQL {full_version}, and snap knows only MariaDB's views"
        )));
    };
    let mut about = link.select_one(ABOUT)?;
    let (host, port, folder, account) = (about.text(), about.text(), about.text(), about.text());
    let (user, from) = account.rsplit_once('@').unwrap_or((&account, "%"));
    let account = [user, from].map(|name| format!("'{}'", name.replace('\'', "''"))).join("@");
    let (has_schema, has_own_threads) =
        (about.number() == Some(1), about.text() == "one-thread-per-connection");
    let (uptime, started) = ((about.number().unwrap_or(0), Instant::now()), about.number().unwrap_or(0));
    // This takes the same privilege as others' rows of the process list, which are hidden without a word.
    let sees_all = match link.select("COUNT(*) FROM information_schema.INNODB_CMP") {
        Err(error) if error.kind == ErrorKind::Lost => return Err(error.into()),
        answer => !answer.is_err_and(|error| error.kind == ErrorKind::Denied),
    };
    let note = match has_schema {
        true => {
            "MariaDB counts a statement or a wait when it ends. A table's wait includes its files' waits and its row \
                 locks. Status variables leave out most of snap's own queries."
        }
        false => NO_SCHEMA,
    };
    let server = Server {
        engine: "MariaDB",
        version: version.to_owned(),
        dialect: Dialect::MariaDb,
        identity: format!("{host} {port} {folder}"),
        host: Some(host),
        instance: folder,
        started,
        lag: Duration::ZERO,
        programs: &["mariadbd", "mysqld"],
        lacks: {
            use Attribute::*;
            &[Application, Service, Action, ClientId, SqlId, P1, P2, P3]
        },
        no_session_counters: (!has_schema)
            .then_some("The counters of the instance are shown in place of the sessions'."),
        grant_for_sessions: (!sees_all).then(|| format!("GRANT PROCESS ON *.* TO {account};")),
        db_time: performance_schema::STATEMENT_TIME,
        cpu_time: None,
        wait: performance_schema::wait,
        warnings: Vec::new(),
        notes: vec![note.to_owned()],
    };
    let lock_waits = sees_all.then(LockWaits::default);
    Ok((server, Box::new(MariaDb { started, uptime, account, has_schema, has_own_threads, lock_waits })))
}

impl Engine for MariaDb {
    fn sessions(&mut self, link: &mut Link, all: bool) -> Answer<Vec<Presence>> {
        self.process_list(link, all)
    }

    fn read(&mut self, reader: &mut Reader) -> Answer<()> {
        if self.has_schema {
            self.performance_schema(reader)?;
        }
        // What we ask after this cannot be taken off at `snap end`.
        self.global_status(reader)
    }

    fn texts(&mut self, link: &mut Link, ids: &[String]) -> Answer<Vec<(String, String)>> {
        let rows = link.select(&format!(
            "DIGEST, LEFT(DIGEST_TEXT, {LONGEST_TEXT}) FROM performance_schema.events_statements_summary_by_digest \
             WHERE DIGEST IN ({})",
            quoted(ids)
        ))?;
        Ok(rows.into_iter().map(|mut cells| (cells.text(), cells.text())).collect())
    }
}
