//! The running servers, found by their processes' names, since anyone may read those.

mod files;

use std::{
    fs::{self, File},
    io::{self, Read},
    path::PathBuf,
    time::{Duration, SystemTime},
};

pub use files::{Entry, Files};
use nix::unistd::{Gid, Group, Uid, User};
use waitscope_analysis::checks::{Check, CheckedServer};
use waitscope_engines::About;
use waitscope_host::{Account, Host, Process, Stat};

use crate::{Error, choices};

/// More than a command line or an environment has.
const MOST_BYTES: u64 = 1 << 20;

#[derive(Clone, Debug, PartialEq)]
pub enum Kind {
    Postgres,
    MariaDb,
    Oracle(InstanceName),
}

/// From a process's title, such as `ora_pmon_ORCL`.
#[derive(Clone, Debug, PartialEq)]
pub struct InstanceName {
    prefix: String,
    pub sid: String,
}

impl InstanceName {
    fn of_pmon(process: &Process) -> Option<Self> {
        let title = title(process)?;
        let (prefix, sid) =
            title.split_once("_pmon_").filter(|(prefix, _)| (2..=3).contains(&prefix.len()))?;
        Some(Self { prefix: prefix.to_owned(), sid: sid.to_owned() })
    }

    fn is_in(&self, title: &str) -> bool {
        let background = || title.strip_prefix(&self.prefix)?.strip_prefix('_')?.split_once('_');
        title.strip_prefix("oracle").or_else(|| Some(background()?.1)) == Some(&self.sid)
    }

    pub fn is_asm(&self) -> bool {
        self.sid.starts_with('+')
    }
}

fn title(process: &Process) -> Option<String> {
    Some(String::from_utf8_lossy(&process.first_argument()?).split(' ').next()?.to_owned())
}

pub struct Server {
    pub host: Host,
    pub kind: Kind,
    pub main: Process,
    /// Its processes, the main one first.
    pub members: Vec<Process>,
    pub account: Account,
    /// Its paths and its names of users mean the same to us.
    pub shares_our_mounts: bool,
    started_ticks: u64,
}

/// `named` is taken for a pmon by its title alone.
pub fn find(host: &Host, named: Option<u32>) -> Vec<Server> {
    let with_stat = |process: Process| Some((process.stat().ok().filter(|it| !it.has_ended())?, process));
    let all: Vec<_> = host.processes().into_iter().flatten().filter_map(with_stat).collect();
    let is_postgres = |stat: &Stat| matches!(&stat.name[..], "postgres" | "postmaster");
    let server = |(stat, main): &(Stat, Process)| {
        let kind = match &stat.name[..] {
            _ if is_postgres(stat) && !host.process(stat.parent).stat().is_ok_and(|it| is_postgres(&it)) => {
                Kind::Postgres
            }
            "mariadbd" | "mysqld" => Kind::MariaDb,
            name if name == "oracle" || name.contains("_pmon_") || named == Some(main.pid) => {
                Kind::Oracle(InstanceName::of_pmon(main)?)
            }
            _ => return None,
        };
        let is_member = |(other_stat, other): &&(Stat, Process)| match &kind {
            Kind::Postgres => other_stat.parent == main.pid,
            Kind::MariaDb => false,
            // Containers may each have an instance of the same name.
            Kind::Oracle(name) => {
                (other_stat.name.starts_with("oracle") || other_stat.name.starts_with(&name.prefix))
                    && title(other).is_some_and(|title| name.is_in(&title))
                    && other.ipc_namespace() == main.ipc_namespace()
            }
        };
        let others = all.iter().filter(is_member).map(|(_, it)| it).filter(|it| it.pid != main.pid);
        let mounts = |process: &str| fs::read(host.path(format!("proc/{process}/mountinfo"))).ok();
        Some(Server {
            host: host.clone(),
            members: [main].into_iter().chain(others).cloned().collect(),
            kind,
            main: main.clone(),
            account: main.account()?,
            shares_our_mounts: mounts(&main.pid.to_string()).is_some_and(|it| Some(it) == mounts("self")),
            started_ticks: stat.started,
        })
    };
    all.iter().filter_map(server).collect()
}

/// The one that a process or thread is part of.
pub fn holding<'a>(host: &Host, servers: &'a [Server], pid: u32) -> Result<&'a Server, Error> {
    let (process, choices) = (host.process(pid), choices(servers));
    let Some(stat) = process.stat().ok().filter(|stat| !stat.has_ended()) else {
        return Err(Error::NoProcess { pid, choices });
    };
    let leader = process.leader().unwrap_or(pid);
    let found = servers.iter().find(|it| it.main.pid == leader).or(servers.iter().find(|it| it.has(leader)));
    found.ok_or(Error::NotDatabase { pid, name: stat.name, choices })
}

impl Server {
    pub fn name(&self) -> String {
        match &self.kind {
            Kind::Postgres => "PostgreSQL".to_owned(),
            Kind::MariaDb => "MariaDB".to_owned(),
            Kind::Oracle(name) => format!("Oracle {}", name.sid),
        }
    }

    pub fn listed(&self, about: Option<&About>) -> CheckedServer {
        let description = about.map_or_else(|| self.name(), About::to_string);
        CheckedServer { pid: self.main.pid, name: self.name(), description }
    }

    pub fn owning(&self, check: Check) -> Check {
        Check { pid: Some(self.main.pid), ..check }
    }

    pub fn has(&self, pid: u32) -> bool {
        self.members.iter().any(|member| member.pid == pid)
    }

    pub fn is_oracle(&self) -> bool {
        matches!(self.kind, Kind::Oracle(_))
    }

    /// In the process's folder of procfs.
    pub fn path_of(&self, process: &Process, file: &str) -> PathBuf {
        self.host.path(format!("proc/{}/{file}", process.pid))
    }

    pub fn table_of(&self, process: &Process, file: &str) -> io::Result<String> {
        Ok(String::from_utf8_lossy(&fs::read(self.path_of(process, file))?).into_owned())
    }

    /// The main process's `cmdline` or `environ`.
    pub fn words(&self, file: &str) -> io::Result<Vec<String>> {
        let mut bytes = Vec::new();
        File::open(self.path_of(&self.main, file))?.take(MOST_BYTES).read_to_end(&mut bytes)?;
        Ok(String::from_utf8_lossy(&bytes).split_terminator('\0').map(Into::into).collect())
    }

    pub fn variable(&self, name: &str) -> Option<String> {
        let value = |pair: &String| Some(pair.strip_prefix(name)?.strip_prefix('=')?.to_owned());
        self.words("environ").ok()?.iter().find_map(value).filter(|value| !value.is_empty())
    }

    /// Where the main process's `exe` or `cwd` points, as it would name that.
    pub fn link(&self, name: &str) -> io::Result<PathBuf> {
        let target = fs::read_link(self.path_of(&self.main, name))?;
        let root = fs::read_link(self.main.root()).unwrap_or_default();
        Ok(PathBuf::from("/").join(target.strip_prefix(root).unwrap_or(&target)))
    }

    pub fn files(&self) -> io::Result<Files> {
        Files::under(&self.main.root(), &self.account).or_else(|error| match self.shares_our_mounts {
            true => Files::under(&self.host.path(""), &self.account),
            false => Err(error),
        })
    }

    pub fn started(&self) -> Option<SystemTime> {
        const TICKS_A_SECOND: f64 = 100.0;
        let uptime: f64 = self.host.line("proc/uptime")?.split(' ').next()?.parse().ok()?;
        let age = Duration::try_from_secs_f64(uptime - self.started_ticks as f64 / TICKS_A_SECOND).ok()?;
        SystemTime::now().checked_sub(age)
    }

    /// Such as `1001 (oinstall)`, as Oracle writes it.
    pub fn group(&self, id: u32) -> String {
        let name = self.shares_our_mounts.then(|| Group::from_gid(Gid::from_raw(id)).ok()?).flatten();
        name.map_or(id.to_string(), |group| format!("{id} ({})", group.name))
    }

    pub fn user(&self, id: u32) -> String {
        let name = self.shares_our_mounts.then(|| User::from_uid(Uid::from_raw(id)).ok()?).flatten();
        name.map_or(format!("user {id}"), |user| user.name)
    }

    /// Who is to run a command on its files, and where.
    pub fn as_user(&self, id: u32) -> String {
        let place = if self.shares_our_mounts { "" } else { " in the server's mount namespace" };
        format!("as {}{place}", self.user(id))
    }
}
