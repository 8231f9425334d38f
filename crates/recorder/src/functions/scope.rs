//! Which processes `--pid` stands for.

use std::collections::BTreeSet;

use waitscope_engines::{Error as Discovery, Instance, Target, children, select};
use waitscope_host::{Host, Process};
use waitscope_model::probe::Family;

use crate::Error;

pub struct Scope {
    pub process: Process,
    started: u64,
    /// In words.
    pub target: String,
    /// Set for the main process of a server that has more.
    pub family: Option<Family>,
    instance: Option<Box<dyn Instance>>,
}

impl Scope {
    pub fn find(host: &Host, pid: u32) -> Result<Self, Error> {
        let (main, mut instance) = match select(host, Some(pid)) {
            Ok(Target { about, instance, only_pid: None }) => (Some(about), Some(instance)),
            // Functions need nothing of what makes a version unknown.
            Err(Discovery::Unsupported { about, .. }) if pid == about.main_pid => (Some(*about), None),
            Ok(_) | Err(Discovery::Unsupported { .. } | Discovery::NotDatabase { .. }) => (None, None),
            Err(error) => return Err(error.into()),
        };
        let process = host.process(host.process(pid).leader().unwrap_or(pid));
        let stat = process.stat().map_err(|_| Discovery::NoProcess { pid, running: Vec::new() })?;
        let family = match instance.as_ref().and_then(|it| it.plan().marks.as_ref()) {
            Some(marks) => Some(marks.family.clone()).filter(|family| family.has_children),
            None => main.as_ref().map(|_| Family { has_children: true, ..Family::default() }),
        };
        instance.take_if(|_| family.is_none());
        let name = main.map_or_else(|| stat.name.replace('\n', " "), |about| about.to_string());
        let target = format!(
            "{name} (pid {}{})",
            process.pid,
            if family.is_some() { " and all its processes" } else { "" }
        );
        Ok(Self { process, started: stat.started, target, family, instance })
    }

    /// As they are now, the one that was named first.
    pub fn members(&self, host: &Host) -> Vec<Process> {
        let others = match (&self.instance, &self.family) {
            (Some(instance), _) => instance.members(host),
            (None, Some(_)) => children(host, self.process.pid),
            (None, None) => Vec::new(),
        };
        let others: BTreeSet<_> =
            others.iter().filter_map(Process::leader).filter(|&it| it != self.process.pid).collect();
        [self.process.pid].into_iter().chain(others).map(|pid| host.process(pid)).collect()
    }

    /// With room for those that are still to come.
    pub fn most_threads(&self, members: &[Process]) -> u32 {
        let present: usize = members.iter().map(|member| member.threads().len()).sum();
        let allowed = self.instance.as_ref().map_or(0, |it| it.most_processes());
        (2 * present as u32).max(allowed).clamp(1024, 16_384)
    }

    pub fn has_ended(&self) -> bool {
        !self.process.stat().is_ok_and(|stat| stat.started == self.started && !stat.has_ended())
    }
}
