//! One session, which runs the least statement that there is.

use std::{io, net::SocketAddr, time::Instant};

use waitscope_analysis::net::probe::{Protocol, Reply};
use waitscope_sql::{Connection, Login};

use crate::probe::Target;

#[derive(Clone, Debug)]
pub struct User {
    pub name: String,
    /// For Oracle, the service.
    pub database: Option<String>,
}

fn in_url(text: &str) -> String {
    text.bytes().map(|byte| format!("%{byte:02x}")).collect()
}

/// It spells out the address, so that no option file or variable can lead to another host.
fn connect_string(
    protocol: Protocol,
    user: &User,
    target: &Target,
    address: SocketAddr,
) -> Result<String, String> {
    let (name, database) = (in_url(&user.name), in_url(user.database.as_deref().unwrap_or_default()));
    let is_plain = |text: &&str| text.chars().all(|it| it.is_ascii_alphanumeric() || "-._$#".contains(it));
    Ok(match protocol {
        Protocol::PostgreSql => {
            // The name is for the password file and the certificate.
            let (host, ip) = (in_url(&target.host), address.ip());
            format!("postgresql://{name}@{host}:{}/{database}?hostaddr={ip}", address.port())
        }
        Protocol::MySql => format!("mariadb://{name}@{address}?protocol=tcp"),
        Protocol::Tns => {
            let service = user.database.as_deref().filter(is_plain);
            let service =
                service.ok_or("a login to Oracle needs the name of a service. Give it with --database")?;
            format!("oracle://{}@{address}/{service}", user.name)
        }
    })
}

pub struct Session {
    connection: Connection,
    statement: &'static str,
    pub statements: usize,
}

impl Session {
    pub fn open(
        protocol: Protocol,
        user: &User,
        target: &Target,
        address: SocketAddr,
    ) -> Result<Self, String> {
        let connect = connect_string(protocol, user, target, address)?;
        let opened = Login::parse(&connect).and_then(|mut login| login.open_asking());
        // This command has no --connect.
        let connection =
            opened.map_err(|error| error.to_string().replace(", or --connect to another", ""))?;
        let statement = if protocol == Protocol::Tns { "SELECT 1 FROM dual" } else { "SELECT 1" };
        let mut session = Self { connection, statement, statements: 0 };
        // The first fills the session's caches, and is not counted.
        session.select().map_err(|error| error.to_string())?;
        Ok(session)
    }

    pub fn select(&mut self) -> io::Result<Reply> {
        self.statements += 1;
        let began = Instant::now();
        self.connection.run(self.statement).map_err(io::Error::other)?;
        Ok(Reply::Answered(began.elapsed()))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn no_name_leads_to_another_host() {
        let (target, address) = ("db:7".parse().unwrap(), "[::1]:7".parse().unwrap());
        let user = User { name: "a@b/c?host=d".to_owned(), database: Some("e?host=f".to_owned()) };
        let shown = |protocol| {
            connect_string(protocol, &user, &target, address).map(|it| Login::parse(&it).unwrap().to_string())
        };
        assert_eq!(shown(Protocol::PostgreSql).unwrap(), "a@b/c?host=d at db:7");
        assert_eq!(shown(Protocol::MySql).unwrap(), "a@b/c?host=d at ::1:7");
        assert!(shown(Protocol::Tns).is_err());
    }
}
