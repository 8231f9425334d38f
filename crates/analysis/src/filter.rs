//! Which sessions and statements a report is about.

use std::collections::BTreeSet;

use waitscope_model::{Dimension, Session, Source, Statement};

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
    /// Pids, as the database or the host shows them. Each includes the workers that it leads.
    pub sessions: Vec<u32>,
    pub users: Vec<String>,
    pub databases: Vec<String>,
    pub applications: Vec<String>,
    /// An id or its start, an id of the engine's, or a piece of the text in any case. Each includes
    /// the statements that ran within it.
    pub statements: Vec<String>,
}

type Attribute = fn(&Session) -> &Option<String>;

impl Filter {
    /// Each flag with its dimension, that dimension's name, and the values given.
    fn flags(&self) -> [(&'static str, Dimension, &'static str, Vec<String>); 7] {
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
            ("--statement", Dimension::Statement, "statement", self.statements.clone()),
        ]
    }

    fn attributes(&self) -> [(&'static str, &[String], Attribute); 3] {
        [
            ("--user", &self.users, |session| &session.user),
            ("--database", &self.databases, |session| &session.database),
            ("--application", &self.applications, |session| &session.application),
        ]
    }

    /// The flags that would give this filter, such as `--user app`.
    pub(crate) fn arguments(&self) -> Vec<String> {
        let flags = self.flags();
        flags
            .iter()
            .flat_map(|(flag, .., values)| values.iter().map(move |value| format!("{flag} {value}")))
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
        self.sessions.iter().any(|&pid| session.pid == Some(pid) || session.host_pid == Some(pid))
    }

    /// `leaders` are the database's pids for the sessions that were named, perhaps by their host pid.
    pub(crate) fn takes_session(&self, session: Option<&Session>, leaders: &[u32]) -> bool {
        let by_pid = |session: &Session| {
            self.names_process(session)
                || session
                    .leader_pid
                    .is_some_and(|pid| self.sessions.contains(&pid) || leaders.contains(&pid))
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
        let is_known = |pid| sessions().any(|it| [it.pid, it.host_pid, it.leader_pid].contains(&Some(pid)));
        if let Some(pid) = self.sessions.iter().find(|&&pid| !is_known(pid)) {
            return Err(no_match(
                "--session",
                pid,
                sessions().filter_map(|it| it.pid.or(it.host_pid)).collect(),
            ));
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

fn names_statement(value: &str, statement: &Statement) -> bool {
    let lowercase = value.to_lowercase();
    (value.len() >= SHORTEST_ID_PREFIX && statement_id(statement.fingerprint).starts_with(&lowercase))
        || statement.engine_ids.iter().any(|id| id == value)
        || statement.text.to_lowercase().contains(&lowercase)
}

fn no_match<T: ToString>(flag: &'static str, value: &impl ToString, choices: BTreeSet<T>) -> Error {
    let listed = choices.iter().take(MOST_CHOICES).map(T::to_string).collect::<Vec<_>>().join(", ");
    let choices = match choices.len() {
        0 => format!("The input has none; leave {flag} out"),
        1..=MOST_CHOICES => format!("Choose from: {listed}"),
        all => format!("Choose from: {listed}, and {} more that --format json lists", all - MOST_CHOICES),
    };
    Error::NoMatch { flag, value: value.to_string(), choices }
}
