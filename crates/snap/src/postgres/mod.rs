//! PostgreSQL 14 and later, from its statistics views and pg_stat_statements.

mod counters;
mod sessions;

use std::time::Duration;

use waitscope_analysis::snap::Attribute;
use waitscope_sql::ErrorKind;
use waitscope_sqltext::Dialect;

use crate::{
    Error, Part, Request,
    engine::{Answer, Engine, Reader, Server},
    link::{Link, quoted},
    presence::Presence,
    statements::LONGEST_TEXT,
};

const OLDEST: u64 = 14;
/// Version 14 answers from a file that its collector renews twice a second.
const COLLECTOR_LAG: Duration = Duration::from_millis(550);
/// They end with each call. A pooler would hand a session's settings on to the application.
const SETTINGS: &str = "pg_catalog.set_config('search_path', 'pg_catalog, pg_temp', true), \
    pg_catalog.set_config('transaction_read_only', 'on', true), \
    pg_catalog.set_config('statement_timeout', '15s', true), pg_catalog.set_config('lock_timeout', '2s', true), \
    pg_catalog.set_config('TimeZone', 'UTC', true), pg_catalog.set_config('DateStyle', 'ISO', true)";
/// A crash restarts the checkpointer, but not the postmaster.
const ABOUT: &str = "current_setting('server_version_num')::int / 10000, split_part(current_setting('server_version'), ' ', 1), \
    current_database(), pg_has_role('pg_read_all_stats', 'USAGE'), \
    extract(epoch FROM coalesce((SELECT min(backend_start) FROM pg_stat_activity WHERE backend_type = 'checkpointer'), \
                                pg_postmaster_start_time())) * 1000000, \
    concat_ws(' ', inet_server_addr(), current_setting('port'), (SELECT oid FROM pg_database WHERE datname = current_database())), \
    (SELECT setting FROM pg_settings WHERE name = 'track_activity_query_size'), \
    (SELECT string_agg(name, ' and ') FROM pg_settings WHERE name IN ('track_activities', 'track_counts') AND setting = 'off'), \
    (SELECT extnamespace::regnamespace FROM pg_extension WHERE extname = 'pg_stat_statements'), \
    has_function_privilege('pg_control_system()', 'EXECUTE'), \
    has_function_privilege(to_regproc('pg_stat_force_next_flush'), 'EXECUTE'), \
    EXISTS (SELECT FROM pg_proc WHERE proname = 'pg_stat_statements' AND 'stats_since' = ANY (proargnames))";

struct Postgres {
    major: u64,
    started: u64,
    /// As SQL would spell them.
    user: String,
    schema_of_statements: Option<String>,
    /// The extension tells when each statement's counters began, as it does from version 17.
    dates_statements: bool,
    text_capacity: usize,
    wants_blockers: bool,
    /// We can have our own work counted at once.
    flushes: bool,
}

pub fn open(link: &mut Link, request: &Request) -> Result<(Server, Box<dyn Engine>), Error> {
    link.begin_each_call_with(SETTINGS);
    let user = link.select_one("quote_ident(current_user)")?.text();
    let mut about = link.select_one(ABOUT).map_err(|error| match error.kind {
        ErrorKind::Denied => {
            Error::Refused(format!("{error}. Run: GRANT SELECT ON pg_stat_activity, pg_settings TO {user};"))
        }
        _ => error.into(),
    })?;
    let (major, version, database) = (about.number().unwrap_or(0), about.text(), about.text());
    if major < OLDEST {
        return Err(Error::Refused(format!(
            "this is PostgreSQL {version}, and snap needs {OLDEST} or later"
        )));
    }
    let (sees_all, started, place) = (about.text() == "t", about.number().unwrap_or(0), about.text());
    let (text_capacity, untracked, schema_of_statements) =
        (about.number().unwrap_or(1024) as usize, about.maybe(), about.maybe());
    let cluster = match about.text() == "t" {
        true => link.select_one("system_identifier FROM pg_control_system()")?.text(),
        false => String::new(),
    };
    let (flushes, dates_statements) = (about.text() == "t", about.text() == "t");
    let lacks_statements = schema_of_statements.is_none() && request.parts.contains(&Part::Statements);
    let notes = [
        Some(match major {
            14 => {
                "PostgreSQL counts a session's work up to 0.5 s late, or with its next statement. The instance's figures \
                   include snap's own queries."
            }
            _ => {
                "PostgreSQL counts a session's work after its transaction, up to 10 s late. The instance's figures include \
                  snap's own queries, apart from their commits."
            }
        }),
        lacks_statements
            .then_some("Statements have counters where this database has the extension pg_stat_statements."),
    ];
    let server = Server {
        engine: "PostgreSQL",
        version,
        dialect: Dialect::Postgres,
        host: None,
        identity: format!("{cluster} {place}"),
        instance: format!("database {database}"),
        started,
        lag: if major == 14 { COLLECTOR_LAG } else { Duration::ZERO },
        programs: &["postgres", "postmaster"],
        lacks: &[
            Attribute::Service,
            Attribute::Action,
            Attribute::ClientId,
            Attribute::P1,
            Attribute::P2,
            Attribute::P3,
        ],
        no_session_counters: (major < 18).then_some(
            "Before version 18, PostgreSQL keeps no counters by session, so those of the instance are shown.",
        ),
        grant_for_sessions: (!sees_all).then(|| format!("GRANT pg_read_all_stats TO {user};")),
        db_time: "pg_stat_database.active_time",
        cpu_time: None,
        wait: sessions::wait,
        warnings: Vec::from_iter(
            untracked.map(|names| {
                format!("The server tracks too little, so figures are missing. Turn {names} on.")
            }),
        ),
        notes: notes.into_iter().flatten().map(str::to_owned).collect(),
    };
    let wants_blockers = request.groups_by(Attribute::Blocker);
    Ok((
        server,
        Box::new(Postgres {
            major,
            started,
            user,
            schema_of_statements,
            dates_statements,
            text_capacity,
            wants_blockers,
            flushes,
        }),
    ))
}

impl Engine for Postgres {
    fn sessions(&mut self, link: &mut Link, all: bool) -> Answer<Vec<Presence>> {
        self.activity(link, all)
    }

    fn read(&mut self, reader: &mut Reader) -> Answer<()> {
        self.counters(reader)
    }

    fn texts(&mut self, link: &mut Link, ids: &[String]) -> Answer<Vec<(String, String)>> {
        let Some(schema) = &self.schema_of_statements else { return Ok(Vec::new()) };
        let rows = link.select(&format!(
            "queryid, left(min(query), {LONGEST_TEXT}) FROM {schema}.pg_stat_statements WHERE queryid IN ({}) \
             AND query IS NOT NULL GROUP BY queryid",
            quoted(ids)
        ))?;
        Ok(rows.into_iter().map(|mut cells| (cells.text(), cells.text())).collect())
    }
}
