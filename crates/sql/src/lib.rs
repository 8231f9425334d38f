//! Database connections behind one blocking interface. Values come back as text.

mod error;
#[doc(hidden)]
pub mod fuzzing;
mod login;
mod mariadb;
mod oracle;
mod patience;
mod postgresql;
mod prepared;
mod relation_names;
mod url;

pub use error::{Error, ErrorKind};
pub use login::{Login, PASSWORD_VARIABLE, Product};
pub use mariadb::option_line::OptionLine;
pub use postgresql::tls::encrypt_unverified;
pub use prepared::Prepared;
pub use relation_names::RelationNames;
use waitscope_engines::LocalClient;

/// What the server shows as our program.
const APPLICATION: &str = "waitscope";

/// Gives the environment's values, without the empty ones.
type Variables<'a> = &'a dyn Fn(&str) -> Option<String>;

fn variable(name: &str) -> Option<String> {
    std::env::var(name).ok().filter(|value| !value.is_empty())
}

/// The clients of PostgreSQL and MariaDB log in under this name, unless told another.
fn system_user() -> Option<String> {
    let user = nix::unistd::User::from_uid(nix::unistd::geteuid()).ok().flatten();
    // A static build knows no user from a directory such as LDAP.
    user.map(|user| user.name).or_else(|| variable("LOGNAME"))
}

/// A PostgreSQL server that needs neither a password nor TLS.
#[derive(Clone, Debug)]
pub struct Address {
    /// A host name, or the folder of a Unix socket.
    pub host: String,
    pub port: u16,
    pub user: String,
    pub database: String,
    pub application: String,
}

pub type Row = Vec<Option<String>>;

trait Driver: Send {
    fn rows(&mut self, sql: &str) -> Result<Vec<Row>, Error>;

    fn run(&mut self, sql: &str) -> Result<(), Error> {
        self.rows(sql).map(drop)
    }

    fn prepare(&mut self, _: &str) -> Result<Prepared, Error> {
        Err(Prepared::foreign())
    }

    fn start(&mut self, _: &mut Prepared, _: [i32; 2]) -> Result<(), Error> {
        Err(Prepared::foreign())
    }

    fn finish(&mut self) -> Result<(), Error> {
        Ok(())
    }

    fn socket(&self) -> Option<std::os::fd::OwnedFd> {
        None
    }
}

pub struct Connection(Box<dyn Driver>);

impl Connection {
    pub fn open(address: &Address) -> Result<Self, Error> {
        Ok(Self(postgresql::open_plainly(address)?))
    }

    /// Takes `/ as sysdba` or `USER@CONNECT_IDENTIFIER`, and asks for a password if one is needed.
    pub fn open_oracle(connect: &str, sqlplus: Option<LocalClient>) -> Result<Self, Error> {
        Login::oracle_through(connect, sqlplus)?.open_asking()
    }

    /// Drops the results. PostgreSQL takes several statements as a single call.
    pub fn run(&mut self, sql: &str) -> Result<(), Error> {
        self.0.run(sql)
    }

    /// For Oracle, columns must be text or numbers, and the statement has no closing semicolon.
    pub fn rows(&mut self, sql: &str) -> Result<Vec<Row>, Error> {
        self.0.rows(sql)
    }

    /// The first column of the first row, if there is one and it is not null.
    pub fn value(&mut self, sql: &str) -> Result<Option<String>, Error> {
        Ok(self.rows(sql)?.into_iter().flatten().next().flatten())
    }
}
