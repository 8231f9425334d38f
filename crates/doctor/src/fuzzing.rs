//! The way into the checks that read files and rows, for `fuzz/`. It leaves out those that time or try something.

use waitscope_analysis::checks::Check;
use waitscope_host::Host;
use waitscope_sql::Connection;

use crate::{
    around, machine, mariadb, oracle,
    server::{self, Kind},
};

pub fn examine(host: &Host, mut login: Option<&mut Connection>) -> Vec<Check> {
    let mut checks = Vec::new();
    for server in &server::find(host, None) {
        checks.extend(machine::of_files(host, &[server]));
        checks.extend(around::checks(server, &around::tracing::open(server)));
        let login = login.as_deref_mut();
        checks.extend(match &server.kind {
            Kind::Postgres => Vec::new(),
            Kind::MariaDb => mariadb::checks(Some(server), None, login),
            Kind::Oracle(name) => oracle::key_checks(Some(&oracle::Instance::new(server, name)), login),
        });
    }
    checks
}
