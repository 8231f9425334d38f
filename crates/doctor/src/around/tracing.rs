//! Whether the engine's part of waitscope can make sense of this server.

use waitscope_analysis::checks::{Check, Status};
use waitscope_engines::{About, Error, LocalClient, Target};
use waitscope_host::Capability;

use crate::{
    check::{Filling, Topic, fix, sentence},
    server::Server,
};

const TRACEABLE: Topic = Topic {
    id: "server-tracing",
    title: "Tracing the server",
    why: "Its waits and statements are found through its program's symbols.",
};

/// `None` without the right to read the server's memory.
pub struct Opened(Option<Result<Target, Error>>);

pub fn open(server: &Server) -> Opened {
    let may_read = server.host.grants(Capability::SysPtrace) || server.main.memory().is_ok();
    Opened(may_read.then(|| waitscope_engines::select(&server.host, Some(server.main.pid))))
}

impl Opened {
    pub fn about(&self) -> Option<&About> {
        match self.0.as_ref()? {
            Ok(target) => Some(&target.about),
            Err(Error::Unsupported { about, .. }) => Some(about),
            Err(_) => None,
        }
    }

    /// Only root can become the server's user to run it.
    pub fn local_client(&self) -> Option<LocalClient> {
        let client = self.0.as_ref()?.as_ref().ok()?.instance.local_client();
        client.filter(|_| nix::unistd::geteuid().is_root())
    }

    pub fn check(&self, server: &Server) -> Check {
        let by_login = || {
            fix("Without probes, a login still shows its sessions and counters:", ["waitscope snap --help"])
        };
        match &self.0 {
            None => TRACEABLE.needs_root("read the server's program and memory"),
            // Its marks are proven by setting them, which is more than a check may do.
            Some(Ok(_)) if server.is_oracle() => Check {
                unproven: true,
                ..TRACEABLE.found(Status::Note, "Its program and memory can be read. Its waits are tried when a recording starts.")
            },
            Some(Ok(target)) if target.instance.habits().is_server => {
                TRACEABLE.found(Status::Ok, "Its version and its layout in memory are known.")
            }
            Some(Ok(target)) => TRACEABLE.found(Status::Warning, target.instance.notes().join(" ")).fixed_by([by_login()]),
            Some(Err(Error::Unsupported { reason, .. })) => {
                TRACEABLE.found(Status::Warning, sentence(reason)).fixed_by([by_login()])
            }
            Some(Err(_)) => TRACEABLE.found(
                Status::Unchecked,
                "It has a server's name, but is starting, stopping, or of a kind that waitscope does not know.",
            ),
        }
    }
}
