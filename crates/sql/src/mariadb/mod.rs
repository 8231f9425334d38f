//! Logging in to MariaDB by its client's rules.

pub mod option_files;
pub mod option_line;

use std::{
    fmt,
    fs::File,
    path::{Path, PathBuf},
};

use mysql::{ClientIdentity, Conn, DriverError, OptsBuilder, SslOpts, Value, prelude::Queryable};

use crate::{
    Driver, Error, ErrorKind, Prepared, Row, Variables,
    prepared::Handle,
    system_user,
    url::{self, Settings},
};

const DEFAULT_PORT: u16 = 3306;
/// Debian's and RHEL's.
const SOCKETS: [&str; 2] = ["/run/mysqld/mysqld.sock", "/var/lib/mysql/mysql.sock"];
const OPTIONS: &str = "user password host port dbname socket protocol ssl ssl-ca ssl-cert ssl-key \
                       ssl-verify-server-cert defaults-file defaults-extra-file no-defaults";
const VARIABLES: [(&str, &str); 4] = [
    ("password", "MYSQL_PWD"),
    ("host", "MYSQL_HOST"),
    ("port", "MYSQL_TCP_PORT"),
    ("socket", "MYSQL_UNIX_PORT"),
];

#[derive(Clone)]
pub struct Target {
    pub has_written_password: bool,
    user: String,
    place: Place,
    settings: Settings,
}

#[derive(Clone)]
enum Place {
    Socket(String),
    Tcp(String, u16),
}

fn written(url: &str) -> Result<Settings, Error> {
    let malformed = || {
        ErrorKind::Usage.because(format!(
            "the URL is malformed, or has an option that is not supported. Write it as \
             mariadb://USER@HOST:PORT?OPTION=VALUE, with options among: {}",
            OPTIONS.split(' ').skip(5).collect::<Vec<_>>().join(", ")
        ))
    };
    let given = url.split_once("://").and_then(|(_, rest)| url::settings(rest)).ok_or_else(malformed)?;
    let mut written = Settings::new();
    given.iter().for_each(|(name, value)| option_files::set(&mut written, name, value));
    let is_known = |name: &String| OPTIONS.split(' ').any(|known| known == name);
    if written.keys().all(is_known) { Ok(written) } else { Err(malformed()) }
}

fn files(written: &Settings, variable: Variables) -> Result<Vec<PathBuf>, Error> {
    let named = |option| {
        let open = |path: &String| match File::open(path) {
            Ok(_) => Ok(PathBuf::from(path)),
            Err(error) => Err(ErrorKind::Other.because(format!("cannot read the {option} {path}: {error}"))),
        };
        written.get(option).map(open).transpose()
    };
    if written.contains_key("no-defaults") || written.contains_key("defaults-file") {
        return Ok(Vec::from_iter(named("defaults-file")?));
    }
    let inside = |folder, file| variable(folder).map(|folder| Path::new(&folder).join(file));
    let shared = ["/etc/my.cnf", "/etc/mysql/my.cnf"].map(PathBuf::from);
    let of_server = inside("MARIADB_HOME", "my.cnf").or(inside("MYSQL_HOME", "my.cnf"));
    let own = [of_server, named("defaults-extra-file")?, inside("HOME", ".my.cnf")];
    Ok(shared.into_iter().chain(own.into_iter().flatten()).collect())
}

impl Target {
    pub fn parse(url: &str, variable: Variables) -> Result<Self, Error> {
        let written = written(url)?;
        let of_environment = |(name, known): (&str, &str)| Some((name.to_owned(), variable(known)?));
        let mut settings: Settings = VARIABLES.into_iter().filter_map(of_environment).collect();
        files(&written, variable)?.iter().try_for_each(|file| option_files::read(file, &mut settings))?;
        settings.extend(written.clone());

        let host = settings.get("host").map_or("localhost", String::as_str);
        let is_tcp = match settings.get("protocol") {
            Some(protocol) => protocol.eq_ignore_ascii_case("tcp"),
            None => !written.contains_key("socket") && (host != "localhost" || written.contains_key("port")),
        };
        let place = if is_tcp {
            let port = settings.get("port").map_or(Ok(DEFAULT_PORT), |port| port.parse());
            let no_port =
                |_| ErrorKind::Other.because("the port in the URL or an option file is not a number");
            Place::Tcp(host.to_owned(), port.map_err(no_port)?)
        } else {
            let usual = SOCKETS.into_iter().find(|it| Path::new(it).exists()).unwrap_or(SOCKETS[0]);
            Place::Socket(settings.get("socket").map_or(usual, String::as_str).to_owned())
        };
        Ok(Self {
            has_written_password: written.contains_key("password"),
            user: settings.get("user").cloned().or_else(system_user).unwrap_or_default(),
            place,
            settings,
        })
    }

    fn switch(&self, name: &str) -> Option<bool> {
        self.settings.get(name).map(|it| !["0", "off", "false"].contains(&it.to_ascii_lowercase().as_str()))
    }

    /// With whether the server must agree to it.
    fn tls(&self) -> Option<(SslOpts, bool)> {
        let file = |name| self.settings.get(name).map(PathBuf::from);
        let (authority, checks_name) = (file("ssl-ca"), self.switch("ssl-verify-server-cert") == Some(true));
        let identity = file("ssl-cert")
            .map(|chain| ClientIdentity::new(chain.clone(), file("ssl-key").unwrap_or(chain)));
        let checks_chain = checks_name || authority.is_some();
        let is_demanded = checks_chain || identity.is_some() || self.switch("ssl") == Some(true);
        let options = SslOpts::default()
            .with_root_cert_path(authority)
            .with_client_identity(identity)
            .with_danger_accept_invalid_certs(!checks_chain)
            .with_danger_skip_domain_validation(!checks_name);
        (self.switch("ssl") != Some(false)).then_some((options, is_demanded))
    }

    pub fn open(&self, password: Option<&str>) -> Result<Box<dyn Driver>, Error> {
        let password = password.or(self.settings.get("password").map(String::as_str));
        let options = OptsBuilder::new().user(Some(&self.user)).pass(password).prefer_socket(false);
        // Without this, the driver asks the server.
        let options = options.max_allowed_packet(Some(1 << 30));
        let opened = match &self.place {
            Place::Socket(path) => Conn::new(options.socket(Some(path))),
            Place::Tcp(host, port) => {
                let host = if host.contains(':') { format!("[{host}]") } else { host.clone() };
                let options = options.ip_or_hostname(Some(host)).tcp_port(*port);
                let (tls, is_demanded) = self.tls().unzip();
                match Conn::new(options.clone().ssl_opts(tls)) {
                    Err(mysql::Error::DriverError(DriverError::TlsNotSupported))
                        if is_demanded != Some(true) =>
                    {
                        Conn::new(options)
                    }
                    opened => opened,
                }
            }
        };
        Ok(Box::new(opened?))
    }
}

impl fmt::Display for Target {
    fn fmt(&self, out: &mut fmt::Formatter) -> fmt::Result {
        match &self.place {
            Place::Socket(path) => write!(out, "{} at {path}", self.user),
            Place::Tcp(host, port) => write!(out, "{} at {host}:{port}", self.user),
        }
    }
}

impl Driver for Conn {
    fn rows(&mut self, sql: &str) -> Result<Vec<Row>, Error> {
        let text = |value| match value {
            Value::Bytes(bytes) => Some(String::from_utf8_lossy(&bytes).into_owned()),
            _ => None,
        };
        Ok(self.query_map(sql, |row: mysql::Row| row.unwrap().into_iter().map(text).collect())?)
    }

    fn prepare(&mut self, sql: &str) -> Result<Prepared, Error> {
        Ok(Prepared(Handle::MariaDb(self.prep(sql)?)))
    }

    fn start(&mut self, statement: &mut Prepared, [first, second]: [i32; 2]) -> Result<(), Error> {
        let Handle::MariaDb(statement) = &statement.0 else { return Err(Prepared::foreign()) };
        // An error may come after the first rows, and dropping the result would hide it.
        Ok(self.exec_iter(statement, (first, second))?.try_for_each(|row| row.map(drop))?)
    }
}

impl From<mysql::Error> for Error {
    fn from(error: mysql::Error) -> Self {
        let of_tls = |message: String| ErrorKind::Other.because(message).with_remedy("Check the ssl options");
        match error {
            mysql::Error::MySqlError(said) => match said.code {
                1045 => ErrorKind::Password,
                1044 | 1142 | 1143 | 1227 => ErrorKind::Denied,
                // Shutdown, and a killed connection.
                1053 | 1927 => ErrorKind::Lost,
                _ => ErrorKind::Other,
            }
            .because(said.message),
            mysql::Error::DriverError(DriverError::TlsNotSupported) => {
                of_tls("the server does not offer TLS".to_owned())
            }
            mysql::Error::DriverError(DriverError::UnknownAuthPlugin(name)) => ErrorKind::Other.because(format!(
                "the plugin {name} is not supported. Use an account with mysql_native_password or unix_socket"
            )),
            mysql::Error::DriverError(DriverError::CouldNotConnect(Some((_, cause, _)))) => {
                ErrorKind::Lost.because(cause)
            }
            mysql::Error::TlsError(error) => of_tls(error.to_string()),
            error if error.to_string().contains("certificate") => of_tls(inner_words(&error)),
            error => ErrorKind::Lost.because(inner_words(&error)),
        }
    }
}

/// The driver writes an error as `Kind { words }`.
fn inner_words(error: &mysql::Error) -> String {
    let text = error.to_string();
    text.rsplit("{ ").next().unwrap_or_default().trim_end_matches([' ', '}']).to_owned()
}
