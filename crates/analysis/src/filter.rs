//! Which sessions and statements a report is about.

use std::{collections::BTreeSet, fmt, num::ParseIntError, str::FromStr};

use waitscope_model::{Dimension, Record, Session, Source, Statement};

use crate::catalog::{Catalog, describe};
use crate::statements::statement_id;
use crate::{Error, TimeSpec};

/// Fewer digits would match some statement's id by accident.
const SHORTEST_ID_PREFIX: usize = 4;
const MOST_CHOICES: usize = 30;

/// Time counts if it matches every list that is not empty, by any value in that list.
#[derive(Clone, Debug, Default)]
pub struct Filter {
    pub from: Option<TimeSpec>,
    pub to: Option<TimeSpec>,
    /// It chooses whole sources, so it is for whoever reads them to apply.
    pub hosts: Vec<String>,
    /// Each includes the workers that it leads.
    pub sessions: Vec<SessionSpec>,
    pub users: Vec<String>,
    pub databases: Vec<String>,
    pub applications: Vec<String>,
    pub services: Vec<String>,
    pub actions: Vec<String>,
    pub client_ids: Vec<String>,
    /// An id or its start, an id of the engine's, or a piece of the text in any case. Each includes
    /// the statements that ran within it.
    pub statements: Vec<String>,
}

/// A pid, as the database or the host shows it, or Oracle's `SID.SERIAL`.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, PartialOrd, Ord)]
pub struct SessionSpec {
    pub pid: u32,
    pub serial: Option<u32>,
}

impl From<u32> for SessionSpec {
    fn from(pid: u32) -> Self {
        Self { pid, serial: None }
    }
}

impl FromStr for SessionSpec {
    type Err = ParseIntError;

    fn from_str(text: &str) -> Result<Self, ParseIntError> {
        let (pid, serial) = text.split_once('.').map_or((text, None), |(pid, serial)| (pid, Some(serial)));
        Ok(Self { pid: pid.parse()?, serial: serial.map(str::parse).transpose()? })
    }
}

impl fmt::Display for SessionSpec {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(out, "{}", self.pid)?;
        self.serial.map_or(Ok(()), |serial| write!(out, ".{serial}"))
    }
}

impl SessionSpec {
    fn names(self, session: &Session) -> bool {
        match self.serial {
            Some(_) => (session.pid, session.serial) == (Some(self.pid), self.serial),
            None => [session.pid, session.host_pid].contains(&Some(self.pid)),
        }
    }
}

type Attribute = fn(&Session) -> &Option<String>;

impl Filter {
    /// Each flag with its dimension, that dimension's name, and the values given.
    fn flags(&self) -> [(&'static str, Dimension, &'static str, Vec<String>); 10] {
        fn texts<'a, T: ToString + 'a>(values: impl IntoIterator<Item = &'a T>) -> Vec<String> {
            values.into_iter().map(T::to_string).collect()
        }
        [
            ("--from", Dimension::Time, "when it was spent", texts(&self.from)),
            ("--to", Dimension::Time, "when it was spent", texts(&self.to)),
            ("--session", Dimension::Session, "session", texts(&self.sessions)),
            ("--user", Dimension::User, "user", self.users.clone()),
            ("--database", Dimension::Database, "database", self.databases.clone()),
            ("--application", Dimension::Application, "application", self.applications.clone()),
            ("--service", Dimension::Service, "service", self.services.clone()),
            ("--action", Dimension::Action, "action", self.actions.clone()),
            ("--client-id", Dimension::ClientId, "client id", self.client_ids.clone()),
            ("--statement", Dimension::Statement, "statement", self.statements.clone()),
        ]
    }

    fn attributes(&self) -> [(&'static str, &[String], Attribute); 6] {
        [
            ("--user", &self.users, |session| &session.user),
            ("--database", &self.databases, |session| &session.database),
            ("--application or --module", &self.applications, |session| &session.application),
            ("--service", &self.services, |session| &session.service),
            ("--action", &self.actions, |session| &session.action),
            ("--client-id", &self.client_ids, |session| &session.client_id),
        ]
    }

    /// The flags that would give this filter, such as `--user app`.
    pub fn arguments(&self) -> Vec<String> {
        let flags = self.flags().map(|(flag, .., values)| (flag, values));
        (flags.into_iter().chain([("--host", self.hosts.clone())]))
            .flat_map(|(flag, values)| values.into_iter().map(move |value| format!("{flag} {value}")))
            .collect()
    }

    pub(crate) fn times(&self) -> impl Iterator<Item = TimeSpec> {
        self.from.into_iter().chain(self.to)
    }

    pub(crate) fn check_dimensions(&self, source: &Source) -> Result<(), Error> {
        let missing = self
            .flags()
            .into_iter()
            .find(|(_, needs, _, values)| !values.is_empty() && !source.knows(*needs));
        missing.map_or(Ok(()), |(flag, _, dimension, _)| {
            Err(Error::MissingDimension { flag, dimension, input: describe(source) })
        })
    }

    pub(crate) fn names_process(&self, session: &Session) -> bool {
        self.sessions.iter().any(|spec| spec.names(session))
    }

    /// `leaders` are the database's pids for the sessions that were named, perhaps by their host pid.
    pub fn takes_session(&self, session: Option<&Session>, leaders: &[u32]) -> bool {
        let by_pid = |session: &Session| {
            self.names_process(session)
                || session
                    .leader_pid
                    .is_some_and(|pid| self.sessions.contains(&pid.into()) || leaders.contains(&pid))
        };
        (self.sessions.is_empty() || session.is_some_and(by_pid))
            && self.attributes().iter().all(|(_, values, attribute)| {
                values.is_empty()
                    || session
                        .and_then(|session| attribute(session).as_ref())
                        .is_some_and(|it| values.contains(it))
            })
    }

    pub(crate) fn takes_statement(&self, statement: &Statement) -> bool {
        self.statements.is_empty() || self.statements.iter().any(|value| names_statement(value, statement))
    }

    /// Fails if a value names nothing in the whole input, as it is then most likely a typing error.
    pub(crate) fn check_matches(&self, catalog: &Catalog) -> Result<(), Error> {
        let sessions = || catalog.sessions.iter().map(|entry| &entry.session);
        let is_known =
            |spec: &SessionSpec| sessions().any(|it| spec.names(it) || it.leader_pid == Some(spec.pid));
        if let Some(spec) = self.sessions.iter().find(|spec| !is_known(spec)) {
            let spec_of =
                |it: &Session| Some(SessionSpec { pid: it.pid.or(it.host_pid)?, serial: it.serial });
            return Err(no_match("--session", spec, sessions().filter_map(spec_of).collect()));
        }
        for (flag, values, attribute) in self.attributes() {
            let known = || sessions().filter_map(|session| attribute(session).as_ref());
            if let Some(value) = values.iter().find(|&value| !known().any(|it| it == value)) {
                return Err(no_match(flag, value, known().map(|it| format!("\"{it}\"")).collect()));
            }
        }
        let statements = || catalog.statements.values();
        match self.statements.iter().find(|value| !statements().any(|it| names_statement(value, it))) {
            Some(value) => {
                let choice = |it: &Statement| format!("{} \"{:.40}\"", statement_id(it.fingerprint), it.text);
                Err(no_match("--statement", value, statements().map(choice).collect()))
            }
            None => Ok(()),
        }
    }
}

/// Passes the records of the hosts that a filter names.
pub struct HostGate {
    wanted: Vec<String>,
    seen: BTreeSet<String>,
    is_open: bool,
}

impl HostGate {
    pub fn new(filter: &Filter) -> Self {
        Self { wanted: filter.hosts.clone(), seen: BTreeSet::new(), is_open: false }
    }

    pub fn passes(&mut self, record: &Record) -> bool {
        if let Record::Source(source) = record {
            self.is_open = source.host.as_ref().is_some_and(|host| self.wanted.contains(host));
            self.seen.extend(source.host.clone());
        }
        self.is_open || self.wanted.is_empty()
    }

    /// Fails if no input was of one of the hosts.
    pub fn check(&self) -> Result<(), Error> {
        let missing = self.wanted.iter().find(|host| !self.seen.contains(*host));
        missing.map_or(Ok(()), |host| Err(no_match("--host", host, self.seen.clone())))
    }
}

fn names_statement(value: &str, statement: &Statement) -> bool {
    let lowercase = value.to_lowercase();
    (value.len() >= SHORTEST_ID_PREFIX && statement_id(statement.fingerprint).starts_with(&lowercase))
        || statement.engine_ids.iter().any(|id| id == value)
        || statement.text.to_lowercase().contains(&lowercase)
}

/// Whether a value of `--device` names it: as `sda` or `/dev/sda` on any host, or as `db2:sda`.
pub(crate) fn names_device(value: &str, host: Option<&str>, device: &str) -> bool {
    let own = host.and_then(|host| value.strip_prefix(host)?.strip_prefix(':')).unwrap_or(value);
    own.trim_start_matches("/dev/") == device
}

pub(crate) fn no_match<T: ToString>(
    flag: &'static str,
    value: &impl ToString,
    choices: BTreeSet<T>,
) -> Error {
    let listed = choices.iter().take(MOST_CHOICES).map(T::to_string).collect::<Vec<_>>().join(", ");
    let choices = match choices.len() {
        0 => format!("The input has none; leave {flag} out"),
        1..=MOST_CHOICES => format!("Choose from: {listed}"),
        all => format!("Choose from: {listed}, and {} more that --format json lists", all - MOST_CHOICES),
    };
    Error::NoMatch { flag, value: value.to_string(), choices }
}
