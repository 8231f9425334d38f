//! Logging in to PostgreSQL by libpq's rules.

pub mod conninfo;
mod load;
pub mod password_file;
pub mod tls;
pub mod wire;

use std::{error::Error as _, fmt, path::PathBuf};

use postgres::{
    Client, Config, NoTls, SimpleQueryMessage,
    config::SslMode,
    error::{Severity, SqlState},
    types::Type,
};
use tls::Mode;
use tokio_postgres_rustls::MakeRustlsConnect;

pub use wire::Execution;

use crate::{
    APPLICATION, Address, Driver, Error, ErrorKind, Prepared, Row, Variables, prepared::Handle, system_user,
    url::Settings,
};

const DEFAULT_PORT: u16 = 5432;
/// Where packages put the server's socket. `/tmp` must be named, since anyone can listen there.
const SOCKET_FOLDER: &str = "/var/run/postgresql";
/// The library reads these itself.
const PASSED_ON: [&str; 7] = [
    "options",
    "connect_timeout",
    "target_session_attrs",
    "channel_binding",
    "sslnegotiation",
    "keepalives",
    "keepalives_idle",
];

#[derive(Clone)]
pub struct Target {
    pub has_written_password: bool,
    pub database: String,
    user: String,
    /// Tried in turn.
    places: Vec<Place>,
    role: Option<Role>,
    mode: Mode,
    common: Box<Config>,
    settings: Settings,
    home: Option<PathBuf>,
}

#[derive(Clone)]
struct Place {
    host: String,
    address: Option<std::net::IpAddr>,
    port: u16,
}

/// The values of `target_session_attrs` that the library lacks.
#[derive(Clone, Copy, PartialEq)]
enum Role {
    Primary,
    Standby,
    PreferablyStandby,
}

impl Role {
    fn named(name: &str) -> Option<Self> {
        match name {
            "primary" => Some(Self::Primary),
            "standby" => Some(Self::Standby),
            "prefer-standby" => Some(Self::PreferablyStandby),
            _ => None,
        }
    }

    fn check(self, client: &mut Client) -> Result<(), Error> {
        let is_standby = client.rows("SELECT pg_catalog.pg_is_in_recovery()")? == [[Some("t".to_owned())]];
        if is_standby == (self != Self::Primary) {
            return Ok(());
        }
        let role = if is_standby { "standby" } else { "primary" };
        Err(ErrorKind::Lost.because(format!("the server is a {role}, against target_session_attrs")))
    }
}

fn places(settings: &Settings) -> Option<Vec<Place>> {
    let [hosts, addresses, ports] = ["host", "hostaddr", "port"]
        .map(|name| settings.get(name).map_or(Vec::new(), |list| list.split(',').collect()));
    let place = |at: usize| {
        let [host, address, port] = [hosts.get(at), addresses.get(at), ports.get(at).or(ports.first())]
            .map(|value| value.copied().filter(|value| !value.is_empty()));
        Some(Place {
            host: host.or(address).unwrap_or(SOCKET_FOLDER).to_owned(),
            address: address.map(str::parse).transpose().ok()?,
            port: port.map_or(Ok(DEFAULT_PORT), str::parse).ok()?,
        })
    };
    let count = hosts.len().max(addresses.len()).max(1);
    let lists_match = [hosts.len(), addresses.len()].iter().all(|&it| it == 0 || it == count);
    (lists_match && (ports.len() <= 1 || ports.len() == count)).then_some(())?;
    (0..count).map(place).collect()
}

impl Target {
    pub fn parse(conninfo: &str, variable: Variables) -> Result<Self, Error> {
        let mut settings = conninfo::written(conninfo)?;
        let has_written_password = settings.contains_key("password");
        conninfo::complete(&mut settings, variable)?;
        let no_place = || {
            ErrorKind::Usage.because(
                "port, hostaddr or their PG variable is malformed. A list of them needs one for each host",
            )
        };
        let places = places(&settings).ok_or_else(no_place)?;
        conninfo::refuse_unmet_demands(&settings, places.iter().any(|it| it.host.starts_with('/')))?;
        let role = settings.get("target_session_attrs").and_then(|it| Role::named(it));
        if role.is_some() {
            settings.remove("target_session_attrs");
        }
        let quoted = |name| {
            Some(format!("{name}='{}' ", settings.get(name)?.replace('\\', r"\\").replace('\'', r"\'")))
        };
        let common: String = PASSED_ON.into_iter().filter_map(quoted).collect();
        let user = settings.get("user").cloned().or_else(system_user).unwrap_or_default();
        Ok(Self {
            has_written_password,
            database: settings.get("dbname").unwrap_or(&user).clone(),
            user,
            places,
            role,
            mode: Mode::of(&settings)?,
            common: Box::new(common.parse().map_err(|_| conninfo::malformed())?),
            home: variable("HOME").map(PathBuf::from),
            settings,
        })
    }

    pub fn open(&self, password: Option<&str>) -> Result<Box<dyn Driver>, Error> {
        let password = password.or(self.settings.get("password").map(String::as_str));
        let rounds = [Some(self.role), (self.role == Some(Role::PreferablyStandby)).then_some(None)];
        let tries =
            rounds.into_iter().flatten().flat_map(|role| self.places.iter().map(move |it| (it, role)));
        let mut opened = Err(conninfo::malformed());
        for (place, role) in tries {
            opened = self
                .open_at(place, password)
                .and_then(|mut client| role.map_or(Ok(()), |role| role.check(&mut client)).map(|()| client));
            if !opened.as_ref().is_err_and(|error| error.kind == ErrorKind::Lost) {
                break;
            }
        }
        Ok(Box::new(opened?))
    }

    fn stored_password(&self, Place { host, port, .. }: &Place) -> Result<Option<String>, String> {
        let usual = || Some(self.home.as_ref()?.join(".pgpass"));
        let Some(path) = self.settings.get("passfile").map(PathBuf::from).or_else(usual) else {
            return Ok(None);
        };
        let host = if host == SOCKET_FOLDER { "localhost" } else { host };
        password_file::look_up(&path, [host, &port.to_string(), &self.database, &self.user])
    }

    fn open_at(&self, place: &Place, password: Option<&str>) -> Result<Client, Error> {
        let mut config = (*self.common).clone();
        config.host(&place.host).port(place.port).user(&self.user).dbname(&self.database);
        if config.get_application_name().is_none() {
            config.application_name(APPLICATION);
        }
        place.address.map(|address| config.hostaddr(address));
        let password = password.map_or_else(|| self.stored_password(place), |it| Ok(Some(it.to_owned())));
        password.iter().flatten().for_each(|password| _ = config.password(password));

        let plain = || Ok(config.clone().ssl_mode(SslMode::Disable).connect(NoTls)?);
        let secure = |demand| {
            let tls = MakeRustlsConnect::new(tls::config(self.mode, &self.settings, self.home.as_deref())?);
            Ok::<_, Error>(config.clone().ssl_mode(demand).connect(tls)?)
        };
        let or_else = |first: Error, second: &dyn Fn() -> Result<Client, Error>| match first.kind {
            ErrorKind::Password => Err(first),
            _ => second().map_err(|second| if second.kind == ErrorKind::Password { second } else { first }),
        };
        let opened = match self.mode {
            _ if place.host.starts_with('/') && place.address.is_none() => plain(),
            Mode::Disable => plain(),
            Mode::Allow => plain().or_else(|error| or_else(error, &|| secure(SslMode::Require))),
            Mode::Prefer => secure(SslMode::Prefer).or_else(|error| or_else(error, &plain)),
            _ => secure(SslMode::Require),
        };
        opened.map_err(|error| match &password {
            Err(reason) if error.kind == ErrorKind::Password => error.with_remedy(reason),
            _ => error,
        })
    }
}

impl fmt::Display for Target {
    fn fmt(&self, out: &mut fmt::Formatter) -> fmt::Result {
        let places: Vec<_> = self.places.iter().map(|it| format!("{}:{}", it.host, it.port)).collect();
        write!(out, "{} at {}", self.user, places.join(","))
    }
}

pub fn open_plainly(address: &Address) -> Result<Box<dyn Driver>, Error> {
    let mut config = Config::new();
    config.host(&address.host).port(address.port).user(&address.user).dbname(&address.database);
    Ok(Box::new(config.application_name(&address.application).connect(NoTls)?))
}

impl Driver for Client {
    fn rows(&mut self, sql: &str) -> Result<Vec<Row>, Error> {
        let row = |message| match message {
            SimpleQueryMessage::Row(row) => {
                Some((0..row.len()).map(|at| row.get(at).map(str::to_owned)).collect())
            }
            _ => None,
        };
        Ok(self.simple_query(sql)?.into_iter().filter_map(row).collect())
    }

    fn run(&mut self, sql: &str) -> Result<(), Error> {
        Ok(self.batch_execute(sql)?)
    }

    fn prepare(&mut self, sql: &str) -> Result<Prepared, Error> {
        Ok(Prepared(Handle::Postgres(self.prepare_typed(sql, &[Type::INT4, Type::INT4])?)))
    }

    fn start(&mut self, statement: &mut Prepared, [first, second]: [i32; 2]) -> Result<(), Error> {
        let Handle::Postgres(statement) = &statement.0 else { return Err(Prepared::foreign()) };
        Ok(self.execute(statement, &[&first, &second]).map(drop)?)
    }
}

impl From<postgres::Error> for Error {
    fn from(error: postgres::Error) -> Self {
        let Some(said) = error.as_db_error() else {
            let message =
                error.source().map_or_else(|| error.to_string(), |cause| format!("{error}: {cause}"));
            return match message {
                _ if message.ends_with("password missing") => {
                    ErrorKind::Password.because("the server wants a password")
                }
                _ if message.contains("TLS handshake") => {
                    ErrorKind::Other.because(message).with_remedy("Check sslmode and sslrootcert")
                }
                _ => ErrorKind::Lost.because(message),
            };
        };
        let is_of_login = ["28", "3D"].iter().any(|class| said.code().code().starts_with(class));
        let kind = match said.parsed_severity() {
            _ if *said.code() == SqlState::INVALID_PASSWORD => ErrorKind::Password,
            _ if *said.code() == SqlState::INSUFFICIENT_PRIVILEGE => ErrorKind::Denied,
            Some(Severity::Fatal | Severity::Panic) if !is_of_login => ErrorKind::Lost,
            _ => ErrorKind::Other,
        };
        kind.because(said.message())
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn errors_never_quote_the_string() {
        for bad in ["password=my secret=1", "password='secret", "postgresql://a:secret@c:port", "port=secret"]
        {
            let parsed = Target::parse(bad, &|_| None);
            assert!(parsed.is_err_and(|error| !error.to_string().contains("secret")), "{bad}");
        }
    }

    #[test]
    fn hosts_share_a_lone_port() {
        let shown = |conninfo| Target::parse(conninfo, &|_| None).unwrap().to_string();
        assert_eq!(shown("user=ann host=a,b port=7"), "ann at a:7,b:7");
        assert_eq!(shown("postgresql://ann@a:7,b"), "ann at a:7,b:5432");
        for uneven in ["host=a,b,c port=7,8", "host=a,b hostaddr=::1"] {
            assert!(
                Target::parse(uneven, &|_| None).is_err_and(|it| it.to_string().contains("for each host"))
            );
        }
    }
}
