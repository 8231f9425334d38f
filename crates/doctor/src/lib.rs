//! Checks of a database host, and explanations of errors in logs. Nothing here changes anything: a fix is only text.

mod around;
mod check;
mod explain;
#[doc(hidden)]
pub mod fuzzing;
mod key_files;
mod login;
mod machine;
mod mariadb;
mod oracle;
mod server;

use std::path::PathBuf;

pub use explain::Explainer;
pub use login::LOGIN_CHECK;
use server::{Kind, Server};
use waitscope_analysis::checks::Checkup;
use waitscope_host::Host;

#[derive(Debug, Default)]
pub struct Request {
    /// Any process of the one server to check.
    pub pid: Option<u32>,
    pub connect: Option<String>,
    /// As the instance names them. Without any, they are looked for.
    pub asm_disks: Vec<PathBuf>,
}

#[derive(Debug, thiserror::Error)]
pub enum Error {
    #[error("{0}")]
    Usage(String),
    #[error(
        "there is no process {pid}. --pid takes the number that the host shows, not a container's.{choices}"
    )]
    NoProcess { pid: u32, choices: String },
    #[error("process {pid} ({name}) is not part of a database server.{choices}")]
    NotDatabase { pid: u32, name: String, choices: String },
}

pub fn examine(host: &Host, request: &Request) -> Result<Checkup, Error> {
    let running = server::find(host, request.pid);
    let chosen = match request.pid {
        Some(pid) => vec![server::holding(host, &running, pid)?],
        None => running.iter().collect(),
    };
    let mut login = request.connect.as_deref().map(|it| login::Plan::new(it, &chosen)).transpose()?;

    let mut checks = machine::checks(host, &chosen);
    let mut servers = Vec::new();
    for &server in &chosen {
        let target = around::tracing::open(server);
        servers.push(server.listed(target.about()));
        let mut own = around::checks(server, &target);
        let login = login.take_if(|login| login.is_for(server));
        let mut session = login.and_then(|it| it.open(Some(server), target.local_client(), &mut own));
        match &server.kind {
            Kind::Postgres => {}
            Kind::MariaDb => {
                let version = target.about().and_then(|about| about.version.as_deref());
                own.extend(mariadb::checks(Some(server), version, session.as_mut()));
            }
            Kind::Oracle(name) => {
                let instance = oracle::Instance::new(server, name);
                own.extend(oracle::checks(&instance, &running, &request.asm_disks, session.as_mut()));
            }
        }
        checks.extend(own.into_iter().map(|check| server.owning(check)));
    }
    checks.extend(login.into_iter().flat_map(login::Plan::check_elsewhere));
    checks.sort_by_key(|check| check.status);
    Ok(Checkup { schema: 1, host: host.name(), kernel: host.kernel(), servers, checks })
}

/// One line for each server, to follow a sentence.
fn choices<'a>(servers: impl IntoIterator<Item = &'a Server>) -> String {
    let lines: String =
        servers.into_iter().map(|it| format!("\n  --pid {:<8} {}", it.main.pid, it.name())).collect();
    match lines.is_empty() {
        true => " No database server is running on this host; leave out --pid".to_owned(),
        false => format!(" Choose one of these:{lines}"),
    }
}
