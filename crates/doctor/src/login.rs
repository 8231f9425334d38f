//! The one login that `--connect` asks for. When it fails, that is a finding, and the other checks go on.

use std::path::Path;

use waitscope_analysis::checks::{Check, Status};
use waitscope_engines::LocalClient;
use waitscope_sql::{Connection, Login, Product};

use crate::{
    Error,
    check::{Filling, Topic, fix, sentence},
    choices, mariadb, oracle,
    server::{Kind, Server},
};

/// There is a check with this id only if the login failed.
pub const LOGIN_CHECK: &str = "login";
const LOGIN: Topic =
    Topic { id: LOGIN_CHECK, title: "Login", why: "Only the server knows which keys it has and needs." };

pub struct Plan {
    connect: String,
    login: Login,
    /// `None` if no server of its kind runs here.
    server: Option<u32>,
}

impl Plan {
    pub fn new(connect: &str, servers: &[&Server]) -> Result<Self, Error> {
        let login = Login::parse(connect).map_err(|error| Error::Usage(error.to_string()))?;
        let fits = |server: &&Server| match (login.product(), &server.kind) {
            (Product::MariaDb, Kind::MariaDb) => true,
            (Product::Oracle, Kind::Oracle(name)) => !name.is_asm(),
            _ => false,
        };
        let server = match (login.product(), &servers.iter().copied().filter(fits).collect::<Vec<_>>()[..]) {
            (Product::Postgres, _) => {
                let message = "a login adds nothing for PostgreSQL. --connect takes '/ as sysdba', \
                    USER@HOST/SERVICE or mariadb://USER@HOST, to ask about keys";
                return Err(Error::Usage(message.to_owned()));
            }
            (_, []) => None,
            (_, [only]) => Some(only.main.pid),
            (_, several) => {
                let message = format!(
                    "--connect is for one server, and several run.{}",
                    choices(several.iter().copied())
                );
                return Err(Error::Usage(message));
            }
        };
        Ok(Self { connect: connect.to_owned(), login, server })
    }

    pub fn is_for(&self, server: &Server) -> bool {
        self.server == Some(server.main.pid)
    }

    /// A failure is added to `checks`.
    pub fn open(
        mut self,
        server: Option<&Server>,
        client: Option<LocalClient>,
        checks: &mut Vec<Check>,
    ) -> Option<Connection> {
        let opened = match self.login.product() {
            Product::Oracle => Connection::open_oracle(&self.connect, client),
            _ => self.login.open_asking(),
        };
        let failure = match opened {
            Err(error) => LOGIN.found(Status::Unchecked, sentence(error)),
            Ok(mut session) => {
                if !server.is_some_and(|server| is_another(server, &mut session)) {
                    return Some(session);
                }
                let found = format!("The login as {} reaches another server than this one.", self.login);
                let remedy = fix("Give --connect and --pid for the same server, on its own host.", []);
                LOGIN.found(Status::Unchecked, found).fixed_by([remedy])
            }
        };
        checks.push(failure);
        None
    }

    /// All that a login can tell of a server whose files are out of reach.
    pub fn check_elsewhere(self) -> Vec<Check> {
        let (product, mut checks) = (self.login.product(), Vec::new());
        if let Some(mut session) = self.open(None, None, &mut checks) {
            checks.extend(match product {
                Product::Oracle => oracle::key_checks(None, Some(&mut session)),
                Product::MariaDb => mariadb::checks(None, None, Some(&mut session)),
                Product::Postgres => Vec::new(),
            });
        }
        checks
    }
}

/// Only what the server says against it counts, since a login may lack the right to ask.
fn is_another(server: &Server, session: &mut Connection) -> bool {
    let mut ask = |sql| session.value(sql).ok().flatten();
    let is_other_pid = |pid: String| server.main.own_pid().is_some_and(|own| pid.trim() != own.to_string());
    if let Kind::Oracle(name) = &server.kind {
        return match ask("SELECT spid FROM v$process WHERE pname = 'PMON'") {
            Some(pid) => is_other_pid(pid),
            None => ask("SELECT instance_name FROM v$instance")
                .is_some_and(|it| !it.eq_ignore_ascii_case(&name.sid)),
        };
    }
    let is_other_host =
        ask("SELECT @@hostname").zip(server.host.name()).is_some_and(|(theirs, ours)| theirs != ours);
    let pid_file = ask("SELECT @@pid_file").filter(|path| Path::new(path).is_absolute());
    let pid = pid_file.and_then(|path| server.files().ok()?.read(path).ok());
    server.shares_our_mounts && is_other_host || pid.is_some_and(is_other_pid)
}
