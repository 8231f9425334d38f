//! Finding the instance to trace.

use std::{collections::HashMap, fmt};

use waitscope_host::{Host, Process, Stat};

use crate::{About, ENGINES, Found, Instance, program::Program};

/// Why a running instance cannot be traced, with the remedy.
#[derive(Clone, Debug, thiserror::Error)]
#[error("{0}")]
pub struct Unsupported(pub String);

#[derive(Debug, thiserror::Error)]
pub enum Error {
    #[error(
        "no running {} was found on this host. Start the server, or name a process with --pid. \
         To try waitscope on a throwaway server, run `waitscope demo`",
        any_engine()
    )]
    NoDatabase,
    #[error("several servers are running. Choose one with --pid:{}", list(.0))]
    Several(Vec<About>),
    #[error("there is no process {pid}. --pid takes the number that the host shows, not a container's.{}", choices(.running))]
    NoProcess { pid: u32, running: Vec<About> },
    #[error("process {pid} ({name}) is not part of a database server.{}", choices(.running))]
    NotDatabase { pid: u32, name: String, running: Vec<About> },
    #[error("cannot trace the server with pid {}: {reason}", .about.main_pid)]
    Unsupported { about: Box<About>, reason: Unsupported },
}

impl fmt::Display for About {
    fn fmt(&self, out: &mut fmt::Formatter) -> fmt::Result {
        if self.engine == crate::program::ENGINE {
            return write!(out, "the program {}", one_line(&self.directory));
        }
        write!(out, "{} {}", self.engine, one_line(self.version.as_deref().unwrap_or("(unknown version)")))?;
        if let Some(port) = self.port {
            write!(out, ", port {port}")?;
        }
        write!(out, ", {}", one_line(&self.directory))
    }
}

/// What a process chose must not start a line of its own in a message.
fn one_line(text: &str) -> String {
    text.replace('\n', " ")
}

fn any_engine() -> String {
    let mut names: Vec<_> = crate::names().collect();
    let last = names.pop().unwrap_or_default();
    format!("{} or {last}", names.join(", "))
}

fn list(servers: &[About]) -> String {
    servers.iter().map(|about| format!("\n  --pid {:<8} {about}", about.main_pid)).collect()
}

fn choices(running: &[About]) -> String {
    match running {
        [] => " No database server is running on this host; start one first".to_owned(),
        _ => format!(" Choose one of these:{}", list(running)),
    }
}

/// What to trace.
pub struct Target {
    pub about: About,
    pub instance: Box<dyn Instance>,
    /// Only this process and its workers, not the whole instance.
    pub only_pid: Option<u32>,
}

impl Target {
    fn new(found: Found, only_pid: Option<u32>) -> Result<Self, Error> {
        match found.instance {
            Ok(instance) => Ok(Self { about: found.about, instance, only_pid }),
            Err(reason) => Err(Error::Unsupported { about: Box::new(found.about), reason }),
        }
    }
}

/// The instance that `pid` belongs to, or without one, the only instance on the host.
pub fn select(host: &Host, pid: Option<u32>) -> Result<Target, Error> {
    let running = || discover(host).into_iter().map(|found| found.about).collect();
    let Some(pid) = pid else {
        let mut all = discover(host);
        return match all.len() {
            0 => Err(Error::NoDatabase),
            1 => Target::new(all.remove(0), None),
            _ => Err(Error::Several(all.into_iter().map(|found| found.about).collect())),
        };
    };
    let Some(stat) = host.process(pid).stat().ok().filter(|stat| !stat.has_ended()) else {
        return Err(Error::NoProcess { pid, running: running() });
    };
    if let Some(found) = open(host, pid) {
        return Target::new(found, None);
    }
    let main = |engine: &&dyn crate::Engine| {
        let main = host.process(engine.main_of(host, &host.process(pid), &stat)?);
        engine.open(host, &main, &main.stat().ok()?)
    };
    match ENGINES.iter().find_map(main) {
        Some(found) => Target::new(found, Some(pid)),
        None => Err(Error::NotDatabase { pid, name: one_line(&stat.name), running: running() }),
    }
}

/// As [`select`], but `pid` may also be that of any other program.
pub fn select_any(host: &Host, pid: Option<u32>) -> Result<Target, Error> {
    select(host, pid).or_else(|error| match error {
        Error::NotDatabase { pid, running, .. }
            if host.process(pid).stat().map_or(true, |it| it.has_ended()) =>
        {
            Err(Error::NoProcess { pid, running })
        }
        Error::NotDatabase { pid, .. } => Program::target(host, pid).ok_or(error),
        other => Err(other),
    })
}

/// The instance that this process is the main one of. It is quick to say no.
pub fn led_by(host: &Host, pid: u32) -> Option<Box<dyn Instance>> {
    let name = host.process(pid).stat().ok()?.name;
    ENGINES.iter().find(|engine| engine.names_its_processes(&name))?;
    open(host, pid)?.instance.ok()
}

/// The instance that now runs in the directory where `before` ran. Any user can claim that directory, so it
/// must also run as the same one.
pub fn successor(host: &Host, before: &About) -> Option<Result<Target, Error>> {
    let follows = |about: &About| {
        (about.directory_id, about.user) == (before.directory_id, before.user)
            && (about.main_pid, about.main_started) != (before.main_pid, before.main_started)
    };
    discover(host).into_iter().find(|found| follows(&found.about)).map(|found| Target::new(found, None))
}

/// The oldest first, so that a leader comes before its workers also when pids have come round.
pub fn children(host: &Host, parent: u32) -> Vec<Process> {
    let mut all: Vec<_> = with_stats(host).filter(|(_, stat)| stat.parent == parent).collect();
    all.sort_by_key(|(process, stat)| (stat.started, process.pid));
    all.into_iter().map(|(process, _)| process).collect()
}

/// The threads of each, its main one first.
pub(crate) fn threads(host: &Host, processes: impl IntoIterator<Item = Process>) -> Vec<Process> {
    processes.into_iter().flat_map(|process| process.threads()).map(|thread| host.process(thread)).collect()
}

pub(crate) fn with_stats(host: &Host) -> impl Iterator<Item = (Process, Stat)> {
    host.processes()
        .into_iter()
        .flatten()
        .filter_map(|process| process.stat().ok().map(|stat| (process, stat)))
}

fn open(host: &Host, pid: u32) -> Option<Found> {
    let process = host.process(pid);
    let stat = process.stat().ok()?;
    ENGINES.iter().find_map(|engine| engine.open(host, &process, &stat))
}

fn discover(host: &Host) -> Vec<Found> {
    let named: HashMap<u32, Stat> = with_stats(host)
        .filter(|(_, stat)| ENGINES.iter().any(|engine| engine.names_its_processes(&stat.name)))
        .map(|(process, stat)| (process.pid, stat))
        .collect();
    let eldest = named.iter().filter(|(_, stat)| !named.contains_key(&stat.parent));
    let mut found: Vec<Found> = eldest.filter_map(|(&pid, _)| open(host, pid)).collect();
    found.sort_by_key(|found| found.about.main_pid);
    found
}

#[cfg(test)]
mod tests {
    use std::fs;

    use super::*;

    #[test]
    fn a_leader_comes_before_its_worker_whatever_their_pids() {
        let root = tempfile::tempdir().unwrap();
        for (pid, parent, started) in [(300, 1, 5), (301, 300, 900), (32_000, 300, 10), (302, 1, 7)] {
            let folder = root.path().join(format!("proc/{pid}"));
            fs::create_dir_all(&folder).unwrap();
            fs::write(
                folder.join("stat"),
                format!("{pid} (postgres) S {parent} {}{started} 0", "0 ".repeat(17)),
            )
            .unwrap();
        }
        assert_eq!(
            Vec::from_iter(children(&Host::under(root.path()), 300).iter().map(|it| it.pid)),
            [32_000, 301]
        );
    }
}
