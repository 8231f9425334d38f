//! PgBouncer in front of the test's server.

use std::{net::TcpListener, path::Path};

use anyhow::Result;
use waitscope_lab::Cluster;

use super::{programs::need, recorder::Running};

pub struct Pooler {
    /// On 127.0.0.1.
    pub port: u16,
    _process: Running,
}

impl Pooler {
    /// Takes the lines of its sections `[databases]` and `[pgbouncer]`.
    pub fn start(cluster: &Cluster, databases: &str, settings: &str) -> Result<Self> {
        let places =
            ["/var/cache/waitscope-dev/pgbouncer/pgbouncer", "/usr/sbin/pgbouncer", "/usr/bin/pgbouncer"];
        let program = places.into_iter().find(|it| Path::new(it).exists()).unwrap_or(places[2]);
        need(program)?;
        let port = TcpListener::bind("127.0.0.1:0")?.local_addr()?.port();
        let settings = format!(
            "[databases]\n{databases}\n[pgbouncer]\nlisten_addr = 127.0.0.1\nlisten_port = {port}\n\
             unix_socket_dir =\nauth_type = any\n{settings}\n"
        );
        let mut shell = cluster.command("/bin/sh");
        shell.args(["-ec", r#"printf %s "$1" > pooler.ini; exec "$2" pooler.ini"#, "sh", &settings, program]);
        let mut process = Running::start(&mut shell)?;
        process.until_it_says("process up")?;
        Ok(Self { port, _process: process })
    }
}
