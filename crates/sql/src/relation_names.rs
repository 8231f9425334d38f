//! Naming tables and indexes from the catalog, without getting in the server's way.

use std::time::{Duration, Instant};

use waitscope_engines::Relation;

use crate::{
    Connection, Driver, Error, ErrorKind, Row,
    patience::{Abandoned, Patient},
    postgresql::Target,
    variable,
};

const LONGEST_WAIT: Duration = Duration::from_secs(3);
/// They end with each call. A pooler would hand a session's settings on to the application.
const SETTINGS: &str = "SET LOCAL statement_timeout = '1s'; SET LOCAL lock_timeout = '200ms'; \
                        SET LOCAL transaction_read_only = on; SET LOCAL search_path = pg_catalog, pg_temp";

/// Holds one connection, and for the length of a look-up in another database, a second.
pub struct RelationNames {
    target: Target,
    home: Option<Connection>,
    /// When a login there last failed. A full server must not get one for each name.
    failed: Option<Instant>,
    abandoned: Abandoned,
    system_identifier: Option<u64>,
    /// More tries could lock the account.
    has_wrong_password: bool,
}

impl RelationNames {
    /// Takes a libpq connection string or URL. No error repeats it, since it may hold a password.
    pub fn connect(conninfo: &str) -> Result<Self, Error> {
        let names = Self::later(conninfo, 0)?;
        let mut home = open(names.target.clone(), &names.abandoned)?;
        Ok(Self { system_identifier: system_identifier(&mut home), home: Some(home), ..names })
    }

    /// Logs in when a name is wanted, and takes names only from the cluster with this identifier.
    pub fn later(conninfo: &str, system_identifier: u64) -> Result<Self, Error> {
        Ok(Self {
            target: Target::parse(conninfo, &variable)?,
            home: None,
            failed: None,
            abandoned: Abandoned::default(),
            system_identifier: Some(system_identifier),
            has_wrong_password: false,
        })
    }

    /// `None` if the user may not call `pg_control_system`.
    pub fn system_identifier(&mut self) -> Option<u64> {
        self.system_identifier
    }

    /// As SQL would spell it, with its schema unless that is `public`. TOAST data is `TABLE (TOAST)`.
    pub fn name(&mut self, relation: Relation) -> Option<String> {
        let (Relation::ById { database, .. } | Relation::ByFile { database, .. }) = relation;
        // Relations that all databases share are in database 0.
        let other = format!(
            "SELECT nullif(datname, current_database()) FROM pg_database \
             WHERE oid = {database} OR {database} = 0 AND datname = current_database()"
        );
        let other = self.ask_home(&other)?.pop()?.pop()?;
        let mut rows = match other {
            None => self.ask_home(&name_query(relation))?,
            // It is closed at once, since an open connection stops DROP DATABASE.
            Some(name) => self.reopen(Some(&name))?.rows(&name_query(relation)).ok()?,
        };
        // Two tablespaces may each have a file of this number.
        rows.pop().filter(|_| rows.is_empty())?.pop()?
    }

    /// Logs in again if the connection was ended, as by a restart.
    fn ask_home(&mut self, sql: &str) -> Option<Vec<Row>> {
        match self.home.as_mut().map(|home| home.rows(sql)) {
            Some(Err(error)) if error.kind == ErrorKind::Lost => {}
            Some(answer) => return answer.ok(),
            None if self.failed.is_some_and(|at| at.elapsed() < LONGEST_WAIT) => return None,
            None => {}
        }
        self.home = self.reopen(None);
        self.failed = self.home.is_none().then(Instant::now);
        self.home.as_mut()?.rows(sql).ok()
    }

    /// The same address may lead to another cluster by now.
    fn reopen(&mut self, database: Option<&str>) -> Option<Connection> {
        let mut target = (!self.has_wrong_password).then(|| self.target.clone())?;
        if let Some(database) = database {
            target.database = database.to_owned();
        }
        let opened = open(target, &self.abandoned);
        // Another database may just have no line in the password file.
        self.has_wrong_password =
            database.is_none() && opened.as_ref().is_err_and(|error| error.kind == ErrorKind::Password);
        let mut connection = opened.ok()?;
        let same = self.system_identifier.is_none_or(|it| Some(it) == system_identifier(&mut connection));
        same.then_some(connection)
    }
}

struct WithSettings(Box<dyn Driver>);

impl Driver for WithSettings {
    fn rows(&mut self, sql: &str) -> Result<Vec<Row>, Error> {
        self.0.rows(&format!("{SETTINGS}; {sql}"))
    }
}

fn open(target: Target, abandoned: &Abandoned) -> Result<Connection, Error> {
    let log_in = move || Ok(Box::new(WithSettings(target.open(None)?)) as _);
    // A login can hang on a locked catalog.
    Ok(Connection(Box::new(Patient::open(log_in, LONGEST_WAIT, LONGEST_WAIT, abandoned)?)))
}

fn system_identifier(connection: &mut Connection) -> Option<u64> {
    let signed = connection.value("SELECT system_identifier FROM pg_control_system()").ok()??;
    signed.parse().ok().map(i64::cast_unsigned)
}

/// Reads only catalogs, so a lock on the relation itself is no obstacle.
fn name_query(relation: Relation) -> String {
    let ids = match relation {
        Relation::ById { id, .. } => format!("SELECT {id}::oid"),
        Relation::ByFile { file, .. } => {
            format!("SELECT pg_filenode_relation(oid, {file})::oid FROM pg_tablespace")
        }
    };
    format!(
        "SELECT concat(quote_ident(nullif(n.nspname, 'public')) || '.', quote_ident(shown.relname), \
                       CASE WHEN shown.oid <> c.oid THEN ' (TOAST)' END) \
         FROM pg_class c \
         JOIN pg_class shown ON shown.oid = coalesce(( \
             SELECT refobjid FROM pg_depend \
             WHERE c.relkind = 't' AND classid = 'pg_class'::regclass AND objid = c.oid AND deptype = 'i' \
         ), c.oid) \
         JOIN pg_namespace n ON n.oid = shown.relnamespace \
         WHERE c.oid = ANY (ARRAY({ids}))"
    )
}

const _: () = {
    const fn may_move_to_a_thread<T: Send>() {}
    may_move_to_a_thread::<RelationNames>();
};
