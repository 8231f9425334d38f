//! The running servers, found by their processes' names, since anyone may read those.

mod files;
mod kind;

use std::{
    fs::{self, File},
    io::{self, Read},
    path::PathBuf,
    time::{Duration, SystemTime},
};

pub use files::{Entry, Files};
pub use kind::{InstanceName, Kind};
use nix::unistd::{Gid, Group, Uid, User};
use waitscope_analysis::checks::{Check, CheckedServer};
use waitscope_engines::About;
use waitscope_host::{Account, Host, Process, Stat};

use crate::{Error, choices};

/// More than a command line or an environment has.
const MOST_BYTES: u64 = 1 << 20;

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
    let server = |(stat, main): &(Stat, Process)| {
        let kind = Kind::led_by(host, main, stat, named == Some(main.pid))?;
        let is_member = |(stat, other): &&(Stat, Process)| kind.has_member(main, other, stat);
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
        self.kind.name()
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
