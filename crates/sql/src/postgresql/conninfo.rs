//! Reading a connection string as libpq would.

use std::{io, path::PathBuf};

use waitscope_host::read_text;

use crate::{
    Error, ErrorKind, Variables,
    url::{self, Settings},
};

/// Each setting that is understood, with its environment variable.
const SETTINGS: [(&str, &str); 42] = [
    ("host", "PGHOST"),
    ("hostaddr", "PGHOSTADDR"),
    ("port", "PGPORT"),
    ("user", "PGUSER"),
    ("dbname", "PGDATABASE"),
    ("password", "PGPASSWORD"),
    ("passfile", "PGPASSFILE"),
    ("service", "PGSERVICE"),
    ("sslmode", "PGSSLMODE"),
    ("sslrootcert", "PGSSLROOTCERT"),
    ("sslcert", "PGSSLCERT"),
    ("sslkey", "PGSSLKEY"),
    ("sslcrl", "PGSSLCRL"),
    ("sslcrldir", "PGSSLCRLDIR"),
    ("sslcertmode", "PGSSLCERTMODE"),
    ("ssl_min_protocol_version", "PGSSLMINPROTOCOLVERSION"),
    ("requiressl", "PGREQUIRESSL"),
    ("require_auth", "PGREQUIREAUTH"),
    ("requirepeer", "PGREQUIREPEER"),
    ("sslnegotiation", "PGSSLNEGOTIATION"),
    ("channel_binding", "PGCHANNELBINDING"),
    ("gssencmode", "PGGSSENCMODE"),
    ("options", "PGOPTIONS"),
    ("connect_timeout", "PGCONNECT_TIMEOUT"),
    ("target_session_attrs", "PGTARGETSESSIONATTRS"),
    ("application_name", ""),
    ("fallback_application_name", ""),
    ("client_encoding", ""),
    ("keepalives", ""),
    ("keepalives_idle", ""),
    ("keepalives_interval", ""),
    ("keepalives_count", ""),
    ("tcp_user_timeout", ""),
    ("load_balance_hosts", ""),
    ("min_protocol_version", ""),
    ("max_protocol_version", ""),
    ("ssl_max_protocol_version", ""),
    ("sslcompression", ""),
    ("sslsni", ""),
    ("krbsrvname", ""),
    ("gsslib", ""),
    ("gssdelegation", ""),
];
/// How libpq's other settings begin, and its look-ups in a directory. A service file may have them for other clients.
const PASSED_OVER: [&str; 6] = ["ldap", "oauth_", "replication", "scram_", "sslkeylogfile", "sslpassword"];
/// Those of Debian's, the PostgreSQL project's and RHEL's packages.
const SHARED_FOLDERS: [&str; 3] = ["/etc/postgresql-common", "/etc/sysconfig/pgsql", "/etc"];

/// It quotes nothing, since any piece could be of a badly quoted password.
pub fn malformed() -> Error {
    ErrorKind::Usage.because(
        "the connection string is malformed, or has an option that is not supported. Write it as \
         `host=/var/run/postgresql port=5432 user=NAME dbname=NAME` or as a postgresql:// URL",
    )
}

/// Only what the string itself says. A lone word is a database.
pub fn written(conninfo: &str) -> Result<Settings, Error> {
    let settings = match conninfo.split_once("://") {
        Some(("postgres" | "postgresql", rest)) => url::settings(rest).map(with_jdbcs_ssl),
        _ if conninfo.contains(['=', ' ', ':']) || conninfo.is_empty() => pairs(conninfo),
        _ => Some(Settings::from([("dbname".to_owned(), conninfo.to_owned())])),
    };
    let is_known = |name: &String| SETTINGS.iter().any(|(known, _)| known == name);
    settings.filter(|settings| settings.keys().all(is_known)).ok_or_else(malformed)
}

/// In a URL, libpq takes `ssl=true` for `sslmode=require`.
fn with_jdbcs_ssl(mut settings: Settings) -> Settings {
    if settings.get("ssl").is_some_and(|it| it == "true") {
        settings.remove("ssl");
        settings.entry("sslmode".to_owned()).or_insert("require".to_owned());
    }
    settings
}

/// Fills in what is missing from the service file, and then from the environment.
pub fn complete(settings: &mut Settings, variable: Variables) -> Result<(), Error> {
    let of_service = match settings.get("service").cloned().or_else(|| variable("PGSERVICE")) {
        Some(name) => service(&name, variable)?,
        None => Settings::new(),
    };
    for (name, of_environment) in SETTINGS {
        if let Some(value) = of_service.get(name).cloned().or_else(|| variable(of_environment)) {
            settings.entry(name.to_owned()).or_insert(value);
        }
    }
    settings.retain(|_, value| !value.is_empty());
    if settings.get("requiressl").is_some_and(|it| it.starts_with('1')) {
        settings.entry("sslmode".to_owned()).or_insert("require".to_owned());
    }
    Ok(())
}

/// To pass over one of these could give the password to a server that libpq would have refused.
pub fn refuse_unmet_demands(settings: &Settings, has_socket: bool) -> Result<(), Error> {
    let is_required = |name| settings.get(name).is_some_and(|it| it == "require");
    let refusal = if is_required("gssencmode") {
        "GSSAPI is not supported. Use sslmode in place of gssencmode"
    } else if is_required("sslcertmode") {
        "sslcertmode=require is not supported. Leave it out, and unset PGSSLCERTMODE"
    } else if settings.contains_key("require_auth") {
        "require_auth is not supported. Leave it out, unset PGREQUIREAUTH, and use channel_binding=require or \
         sslmode=verify-full"
    } else if has_socket && settings.contains_key("requirepeer") {
        "requirepeer is not supported. Leave it out, unset PGREQUIREPEER, and name a socket in a folder that only \
         the server can write to"
    } else {
        return Ok(());
    };
    Err(ErrorKind::Usage.because(refusal))
}

fn pairs(mut text: &str) -> Option<Settings> {
    let mut settings = Settings::new();
    while !text.trim().is_empty() {
        let (name, rest) = text.split_once('=')?;
        let mut letters = rest.trim_ascii_start().chars();
        let is_quoted = letters.as_str().starts_with('\'') && letters.next().is_some();
        let mut value = String::new();
        loop {
            match letters.next() {
                None if is_quoted => return None,
                None => break,
                Some('\'') if is_quoted => break,
                Some(letter) if letter.is_ascii_whitespace() && !is_quoted => break,
                Some('\\') => value.push(letters.next()?),
                Some(letter) => value.push(letter),
            }
        }
        settings.insert(name.trim().to_owned(), value);
        text = letters.as_str();
    }
    Some(settings)
}

fn service(name: &str, variable: Variables) -> Result<Settings, Error> {
    let inside = |folder, file| variable(folder).map(|folder| PathBuf::from(folder).join(file));
    let own = variable("PGSERVICEFILE").map(PathBuf::from).or_else(|| inside("HOME", ".pg_service.conf"));
    let folders = variable("PGSYSCONFDIR").map_or(SHARED_FOLDERS.map(str::to_owned).into(), |it| vec![it]);
    let shared = folders.into_iter().map(|folder| PathBuf::from(folder).join("pg_service.conf"));
    for path in own.into_iter().chain(shared) {
        match read_text(&path).map(|content| section(&content, name)) {
            Ok(Some(Ok(settings))) => return Ok(settings),
            // The line is not quoted, since it may hold a password.
            Ok(Some(Err(line))) => {
                return Err(ErrorKind::Other.because(format!(
                    "line {line} of {} is none of libpq's settings. Write it as NAME=VALUE, with a name such as \
                     host, port, user or dbname",
                    path.display()
                )));
            }
            Err(error) if error.kind() == io::ErrorKind::FileTooLarge => {
                return Err(ErrorKind::Other.because(format!(
                    "cannot read {}: {error}. Name a service file in PGSERVICEFILE",
                    path.display()
                )));
            }
            _ => {}
        }
    }
    Err(ErrorKind::Other.because(format!(
        "the service {name} is not defined. Add it to ~/.pg_service.conf, or name its file in PGSERVICEFILE"
    )))
}

/// The error is the number of a line that libpq would refuse. To pass over a misspelt host would reach another server.
pub fn section(content: &str, name: &str) -> Option<Result<Settings, usize>> {
    let (mut lines, heading) = ((1..).zip(content.lines().map(str::trim)), format!("[{name}]"));
    lines.find(|(_, line)| line.starts_with(&heading))?;
    let mut settings = Settings::new();
    for (number, line) in lines.take_while(|(_, line)| !line.starts_with('[')) {
        if line.is_empty() || line.starts_with('#') || PASSED_OVER.iter().any(|it| line.starts_with(it)) {
            continue;
        }
        let pair = line.split_once('=').map(|(name, value)| (name.trim(), value.trim()));
        let Some((name, value)) = pair.filter(|(name, _)| SETTINGS.iter().any(|it| it.0 == *name)) else {
            return Some(Err(number));
        };
        // The first one counts.
        settings.entry(name.to_owned()).or_insert_with(|| value.to_owned());
    }
    Some(Ok(settings))
}

#[cfg(test)]
mod tests {
    use std::fs;

    use super::*;

    #[test]
    fn the_string_goes_before_its_service_and_that_before_the_environment() {
        let file = tempfile::NamedTempFile::new().unwrap();
        fs::write(&file, "[other]\ndbname=no\n[shop]\r\nuser=no\r\n#host=no\nport=7000\n[last]\nhost=no")
            .unwrap();
        let environment = |name: &str| match name {
            "PGSERVICEFILE" => Some(file.path().display().to_string()),
            "PGHOST" | "PGPORT" => Some("outer".to_owned()),
            _ => None,
        };
        let mut settings = written(r"service = shop user='a \'b'").unwrap();
        complete(&mut settings, &environment).unwrap();
        let found = ["user", "port", "host", "dbname"].map(|name| settings.get(name).map(String::as_str));
        assert_eq!(found, [Some("a 'b"), Some("7000"), Some("outer"), None]);
    }

    #[test]
    fn jdbcs_ssl_and_a_space_beyond_ascii_are_read_as_libpq_does() {
        assert_eq!(written("postgresql://db/shop?ssl=true").unwrap()["sslmode"], "require");
        assert!(written("postgresql://db/shop?ssl=false").is_err());
        assert_eq!(written("password=\u{a0}a\u{a0}b user=c").unwrap()["password"], "\u{a0}a\u{a0}b");
    }

    #[test]
    fn a_demand_in_the_environment_is_met_or_refused() {
        let with = |name: &'static str, value: &'static str| {
            let mut settings = written("sslcompression=0 load_balance_hosts=disable").unwrap();
            complete(&mut settings, &|asked| (asked == name).then(|| value.to_owned())).unwrap();
            settings
        };
        assert_eq!(with("PGREQUIRESSL", "1")["sslmode"], "require");
        let demands = [("PGREQUIREAUTH", "md5"), ("PGREQUIREPEER", "postgres"), ("PGSSLCERTMODE", "require")];
        for (name, value) in demands {
            assert!(refuse_unmet_demands(&with(name, value), true).unwrap_err().to_string().contains(name));
        }
        assert!(refuse_unmet_demands(&with("PGREQUIREPEER", "postgres"), false).is_ok());
    }

    #[test]
    fn a_service_is_read_by_the_rules_of_libpq() {
        let read = |lines| section(&format!("[other]\nhots=no\n[shop] # ours\n{lines}"), "shop").unwrap();
        assert_eq!(
            read("port=1\n\n# a\nport=2\nsslpassword=x").unwrap(),
            [("port".into(), "1".into())].into()
        );
        assert_eq!(["port=1\nhots=db", "Host=db", "host db"].map(read), [Err(5), Err(4), Err(4)]);
    }

    #[test]
    fn an_endless_service_file_is_refused() {
        let environment = |name: &str| (name == "PGSERVICEFILE").then(|| "/dev/zero".to_owned());
        let error = complete(&mut written("service=shop").unwrap(), &environment).unwrap_err();
        assert!(error.to_string().contains("longer than 1 MiB"), "{error}");
    }
}
