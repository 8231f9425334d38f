//! Reading a connection string as libpq would.

use std::path::Path;

use postgres::{Config, config::SslMode};

use crate::Error;

const DEFAULT_PORT: u16 = 5432;
/// Where packages put the server's socket. `/tmp` must be named, since anyone can listen there.
const SOCKET_FOLDER: &str = "/var/run/postgresql";

/// `variable` gives the environment's values, which fill in what the string leaves out.
pub fn parse(conninfo: &str, variable: impl Fn(&str) -> Option<String>) -> Result<Config, Error> {
    let variable = |name| variable(name).filter(|value| !value.is_empty());
    // The parser's own message quotes the string, where a badly quoted password could be.
    let mut config: Config = conninfo.parse().map_err(|_| {
        Error(
            "the connection string is malformed, or has an option that is not supported. Write it as \
             `host=/var/run/postgresql port=5432 user=NAME dbname=NAME` or as a postgresql:// URL"
                .to_owned(),
        )
    })?;
    let needs_tls = |mode: String| mode == "require" || mode.starts_with("verify");
    let from_environment = !conninfo.contains("sslmode") && variable("PGSSLMODE").is_some_and(needs_tls);
    if config.get_ssl_mode() == SslMode::Require || from_environment {
        return Err(Error("TLS is not supported. Connect through the server's Unix socket".to_owned()));
    }
    if config.get_hosts().is_empty() && config.get_hostaddrs().is_empty() {
        match variable("PGHOST") {
            Some(host) => config.host(&host),
            None => config.host_path(Path::new(SOCKET_FOLDER)),
        };
    }
    if config.get_ports().is_empty() {
        let port = variable("PGPORT").map_or(Ok(DEFAULT_PORT), |port| port.parse());
        config.port(port.map_err(|_| Error("PGPORT is not a port number".to_owned()))?);
    }
    if let (None, Some(user)) = (config.get_user(), variable("PGUSER")) {
        config.user(&user);
    }
    if let (None, Some(database)) = (config.get_dbname(), variable("PGDATABASE")) {
        config.dbname(&database);
    }
    if let (None, Some(password)) = (config.get_password(), variable("PGPASSWORD")) {
        config.password(password);
    }
    Ok(config)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_environment_fills_in_only_what_is_missing() {
        let environment = |name: &str| match name {
            "PGPASSWORD" => Some("outer".to_owned()),
            "PGPORT" => Some("6000".to_owned()),
            _ => None,
        };
        let config = parse("host=/socket user=ann", environment).unwrap();
        assert_eq!((config.get_password(), config.get_ports()), (Some(&b"outer"[..]), &[6000][..]));
        let config = parse("postgresql://ann:inner@%2Fsocket:7000/shop", environment).unwrap();
        assert_eq!((config.get_password(), config.get_ports()), (Some(&b"inner"[..]), &[7000][..]));
    }

    #[test]
    fn errors_never_quote_the_string() {
        for bad in ["password=my secret=1", "password='secret", "postgresql://a:secret@c:port", "port=secret"]
        {
            assert!(parse(bad, |_| None).is_err_and(|error| !error.0.contains("secret")), "{bad}");
        }
    }

    #[test]
    fn a_demand_for_tls_is_refused_and_not_ignored() {
        assert!(parse("sslmode=require", |_| None).is_err());
        let environment = |name: &str| (name == "PGSSLMODE").then(|| "verify-full".to_owned());
        assert!(parse("", environment).is_err());
        assert!(parse("sslmode=disable", environment).is_ok());
    }
}
