//! What each database supplies, and the reader that it fills.

use std::{
    collections::{BTreeMap, BTreeSet},
    time::Duration,
};

use waitscope_analysis::snap::Attribute;
use waitscope_engines::Wait;
use waitscope_model::Nanos;
use waitscope_sql::ErrorKind;
use waitscope_sqltext::Dialect;

use crate::{
    Error, Part, Request,
    counters::{Row, Table},
    link::{Cells, Link},
    presence::{Key, Presence},
};

pub type Answer<T> = Result<T, waitscope_sql::Error>;
pub type Opener = fn(&mut Link, &Request) -> Result<(Server, Box<dyn Engine>), Error>;

#[derive(Clone)]
pub struct Server {
    pub engine: &'static str,
    pub version: String,
    pub dialect: Dialect,
    pub host: Option<String>,
    pub instance: String,
    /// Counters of servers with two identities must never be subtracted.
    pub identity: String,
    /// When it last started, in any form.
    pub started: u64,
    /// How old the counters that it shows may be.
    pub lag: Duration,
    /// How the names of its processes begin.
    pub programs: &'static [&'static str],
    pub lacks: &'static [Attribute],
    /// Why it has no counters by session, if it has none.
    pub no_session_counters: Option<&'static str>,
    /// How to get to see other users' sessions, if we may not.
    pub grant_for_sessions: Option<String>,
    /// The name in the time model.
    pub db_time: &'static str,
    /// The same for CPU time, if that and the waits divide DB time.
    pub cpu_time: Option<&'static str>,
    /// The wait of this name and class.
    pub wait: fn(&str, &str) -> Wait,
    pub warnings: Vec<String>,
    pub notes: Vec<String>,
}

pub trait Engine {
    /// All but our own. Without `all`, idle ones may be left out.
    fn sessions(&mut self, link: &mut Link, all: bool) -> Answer<Vec<Presence>>;

    fn read(&mut self, reader: &mut Reader) -> Answer<()>;

    /// Of some statements' ids.
    fn texts(&mut self, link: &mut Link, ids: &[String]) -> Answer<Vec<(String, String)>>;
}

pub struct Query<'a> {
    /// For messages, and to find its earlier reading.
    pub view: &'a str,
    pub part: Part,
    /// What follows `SELECT`.
    pub select: &'a str,
    /// The statement that would let us read it.
    pub grant: &'a str,
}

pub struct Reader<'a> {
    pub link: &'a mut Link,
    pub at: Nanos,
    /// What to read for the instance, and for sessions.
    pub instance_parts: BTreeSet<Part>,
    pub session_parts: BTreeSet<Part>,
    pub followed: &'a BTreeSet<Key>,
    /// The other sessions that exist.
    pub passed_over: &'a BTreeSet<Key>,
    /// Views that we may not read, with what to say. Asking again would only fill the server's log.
    pub denied: &'a mut BTreeMap<String, String>,
    pub warnings: &'a mut BTreeSet<String>,
    pub tables: Vec<Table>,
}

impl Reader<'_> {
    /// `COLUMN IN (…)` for the followed sessions, where there are few enough.
    pub fn among_followed(&self, column: &str) -> String {
        let ids: Vec<_> = self.followed.iter().map(|key| key.id.to_string()).collect();
        if ids.len() > 900 {
            format!("{column} IS NOT NULL")
        } else {
            format!("{column} IN ({})", ids.join(",\n"))
        }
    }

    pub fn of_instance(&mut self, query: Query, mut rows: impl FnMut(Cells) -> Vec<Row>) -> Answer<()> {
        if self.instance_parts.contains(&query.part)
            && let Some(answer) = self.ask(&query)?
        {
            let rows = answer.into_iter().flat_map(&mut rows);
            self.tables.push(Table::new(query.view, query.part, self.at, None, rows));
        }
        Ok(())
    }

    /// `rows` also gives the session that they are of.
    pub fn of_sessions(
        &mut self,
        query: Query,
        mut rows: impl FnMut(Cells) -> (Key, Vec<Row>),
    ) -> Answer<()> {
        if !self.session_parts.contains(&query.part) {
            return Ok(());
        }
        // Even an empty table says that sessions born later count from zero.
        let answer = if self.followed.is_empty() { Some(Vec::new()) } else { self.ask(&query)? };
        if let Some(answer) = answer {
            let followed = answer.into_iter().map(&mut rows).filter(|(key, _)| self.followed.contains(key));
            let rows = followed
                .flat_map(|(key, rows)| rows.into_iter().map(move |row| Row { session: Some(key), ..row }));
            self.tables.push(Table::new(
                query.view,
                query.part,
                self.at,
                Some(self.passed_over.clone()),
                rows,
            ));
        }
        Ok(())
    }

    fn ask(&mut self, Query { view, select, grant, .. }: &Query) -> Answer<Option<Vec<Cells>>> {
        let warning = match self.denied.get(*view) {
            Some(warning) => warning.clone(),
            None => match self.link.select(select) {
                Ok(answer) => return Ok(Some(answer)),
                Err(error) if error.kind == ErrorKind::Lost => return Err(error),
                Err(error) if error.kind == ErrorKind::Denied => {
                    let warning = format!("{view} is left out, for want of a privilege. Run: {grant}");
                    self.denied.entry(view.to_string()).or_insert(warning).clone()
                }
                Err(error) => format!("{view} is left out, since it could not be read: {error}."),
            },
        };
        self.warnings.insert(warning);
        Ok(None)
    }
}
