//! Where and as whom to log in, from a connection string in any of the databases' own forms.

use std::{
    fmt,
    io::{self, IsTerminal},
    path::Path,
    time::Duration,
};

use percent_encoding::{NON_ALPHANUMERIC, percent_encode};
use waitscope_engines::LocalClient;

use crate::{
    Connection, Driver, Error, ErrorKind, mariadb, oracle,
    patience::{Abandoned, Patient},
    postgresql, variable,
};

/// Holds the password for any database, and goes before the database's own places.
pub const PASSWORD_VARIABLE: &str = "WAITSCOPE_PASSWORD";
const LONGEST_LOGIN: Duration = Duration::from_secs(15);
const LONGEST_QUERY: Duration = Duration::from_secs(20);

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Product {
    Postgres,
    MariaDb,
    Oracle,
}

impl Product {
    pub fn name(self) -> &'static str {
        match self {
            Self::Postgres => "PostgreSQL",
            Self::MariaDb => "MariaDB",
            Self::Oracle => "Oracle",
        }
    }
}

#[derive(Clone)]
enum Target {
    Postgres(postgresql::Target),
    MariaDb(mariadb::Target),
    Oracle(oracle::Target),
}

/// It shows itself without its password.
#[derive(Clone)]
pub struct Login {
    target: Target,
    password: Option<String>,
    abandoned: Abandoned,
}

impl Login {
    /// For a string from the command line, so a password in it is refused. No error quotes it.
    pub fn parse(connect: &str) -> Result<Self, Error> {
        let connect = connect.trim();
        let is_scheme = |word: &&str| word.chars().all(|letter| letter.is_ascii_alphabetic());
        let scheme = connect.split_once("://").map(|(scheme, _)| scheme).filter(is_scheme);
        let before_settings = connect.split('=').next().unwrap_or_default();
        Self::to(match scheme {
            Some("mariadb" | "mysql") => Target::MariaDb(mariadb::Target::parse(connect, &variable)?),
            Some("oracle") => return Self::oracle_through(connect, None),
            None if before_settings.contains(['/', '@']) => return Self::oracle_through(connect, None),
            Some("postgres" | "postgresql") | None => {
                Target::Postgres(postgresql::Target::parse(connect, &variable)?)
            }
            Some(_) => {
                let known = "the URL must begin with postgresql://, mariadb://, mysql:// or oracle://";
                return Err(ErrorKind::Usage.because(known));
            }
        })
    }

    /// As [`parse`](Self::parse), where only Oracle can be meant. Without `sqlplus`, the environment names it.
    pub(crate) fn oracle_through(connect: &str, sqlplus: Option<LocalClient>) -> Result<Self, Error> {
        let mut target = oracle::Target::parse(connect.trim())?;
        target.sqlplus = sqlplus;
        Self::to(Target::Oracle(target))
    }

    /// Nothing in the environment can lead it to another server.
    pub fn to_own_postgres(conninfo: &str) -> Result<Self, Error> {
        Ok(Self::new(Target::Postgres(postgresql::Target::parse(conninfo, &|_| None)?), None))
    }

    /// As its `root`. Nothing in the environment or in option files can lead it to another server.
    pub fn to_own_mariadb(socket: &Path) -> Result<Self, Error> {
        let socket = percent_encode(socket.as_os_str().as_encoded_bytes(), NON_ALPHANUMERIC);
        let url = format!("mariadb://root@localhost?no-defaults&socket={socket}");
        Ok(Self::new(Target::MariaDb(mariadb::Target::parse(&url, &|_| None)?), None))
    }

    fn new(target: Target, password: Option<String>) -> Self {
        Self { target, password, abandoned: Abandoned::default() }
    }

    fn to(target: Target) -> Result<Self, Error> {
        let has_written_password = match &target {
            Target::Postgres(target) => target.has_written_password,
            Target::MariaDb(target) => target.has_written_password,
            Target::Oracle(target) => target.has_written_password,
        };
        let login = Self::new(target, variable(PASSWORD_VARIABLE));
        if has_written_password {
            return Err(ErrorKind::Usage.because(format!(
                "the connection string holds a password, which other users can see in the process list. \
                 Leave it out, and {}",
                login.ways_to_give_a_password()
            )));
        }
        Ok(login)
    }

    pub fn product(&self) -> Product {
        match self.target {
            Target::Postgres(_) => Product::Postgres,
            Target::MariaDb(_) => Product::MariaDb,
            Target::Oracle(_) => Product::Oracle,
        }
    }

    fn ways_to_give_a_password(&self) -> String {
        let places = match self.target {
            Target::Postgres(_) => "~/.pgpass (with mode 0600) or PGPASSWORD",
            Target::MariaDb(_) => "~/.my.cnf under [client], or MYSQL_PWD",
            Target::Oracle(_) => PASSWORD_VARIABLE,
        };
        format!("type it at the prompt in a terminal, or put it in {places}")
    }

    /// A login or a query that gets no answer fails after some seconds.
    pub fn open(&self) -> Result<Connection, Error> {
        let Self { target, password, abandoned } = self.clone();
        let log_in = move || -> Result<Box<dyn Driver>, Error> {
            match &target {
                Target::Postgres(target) => target.open(password.as_deref()),
                Target::MariaDb(target) => target.open(password.as_deref()),
                Target::Oracle(target) => target.open(password.as_deref()),
            }
        };
        Ok(Connection(Box::new(Patient::open(log_in, LONGEST_LOGIN, LONGEST_QUERY, &abandoned)?)))
    }

    /// For work that takes as long as it takes, with `schema`, a plain name, as the default one.
    pub fn open_in(&self, schema: &str) -> Result<Connection, Error> {
        let password = self.password.as_deref();
        let (mut driver, entry) = match &self.target {
            Target::Postgres(target) => (target.within(schema).open_for_load(password)?, None),
            Target::MariaDb(target) => (target.open(password)?, Some("USE")),
            Target::Oracle(target) => (target.open(password)?, Some("ALTER SESSION SET CURRENT_SCHEMA =")),
        };
        entry.map(|entry| driver.run(&format!("{entry} {schema}"))).transpose()?;
        Ok(Connection(driver))
    }

    /// In a terminal it asks for a password that is wanted, and keeps it for later logins.
    pub fn open_asking(&mut self) -> Result<Connection, Error> {
        let mut opened = self.open();
        if opened.as_ref().is_err_and(|error| error.kind == ErrorKind::Password) && io::stdin().is_terminal()
        {
            self.password = rpassword::prompt_password(format!("Password for {self}: ")).ok();
            if self.password.is_some() {
                opened = self.open();
            }
        }
        opened.map_err(|error| {
            let error = error.kind.because(format!("cannot log in as {self}: {error}"));
            match error.kind {
                ErrorKind::Password => {
                    error.with_remedy(&format!("Check the password, and {}", self.ways_to_give_a_password()))
                }
                ErrorKind::Lost => {
                    error.with_remedy("Check that the server runs there, or --connect to another")
                }
                _ => error,
            }
        })
    }
}

impl fmt::Display for Login {
    fn fmt(&self, out: &mut fmt::Formatter) -> fmt::Result {
        match &self.target {
            Target::Postgres(target) => target.fmt(out),
            Target::MariaDb(target) => target.fmt(out),
            Target::Oracle(target) => target.fmt(out),
        }
    }
}
