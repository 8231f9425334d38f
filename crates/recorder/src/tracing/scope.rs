//! Which threads are followed, and which functions are probed in them.

use std::collections::BTreeSet;

use waitscope_capture::{EventProbes, Function, ProgramName, read_identity};
use waitscope_engines::{Instance, children, clock_site};
use waitscope_host::{Host, Process};
use waitscope_model::{
    Session,
    probe::{Action, Marks, Site},
};

use super::Threads;
use crate::Error;

#[derive(Clone, Debug, Default)]
pub struct Scope {
    /// A server's main process, or any other program.
    pub main_pid: u32,
    pub directory: Option<String>,
    /// As the database or the host counts pids. Each includes its workers. None means all.
    pub sessions: Vec<u32>,
    pub logical: bool,
    pub clock: bool,
    pub literals: bool,
    pub times_cpu: bool,
    pub stacks: bool,
    pub ring_bytes: Option<u32>,
}

impl Scope {
    pub(super) fn takes(&self, session: &Session) -> bool {
        self.sessions.is_empty()
            || [session.pid, session.host_pid].iter().flatten().any(|pid| self.sessions.contains(pid))
    }
}

/// One of several processes may have ended meanwhile.
fn in_any<E>(pids: &[Option<u32>], probe: impl FnMut(Option<u32>) -> Result<(), E>) -> Result<(), E> {
    pids.iter().copied().map(probe).reduce(Result::or).unwrap_or(Ok(()))
}

impl Threads {
    /// Gives sentences about what cannot be seen.
    pub(super) fn follow_all(
        &mut self,
        host: &Host,
        probes: &mut EventProbes,
        instance: Option<&dyn Instance>,
    ) -> Result<Vec<String>, Error> {
        // The main process comes first, so that no child is born unseen while the others are listed.
        let main = host.process(self.scope.main_pid);
        let plan = instance.map(Instance::plan);
        let marks = plan.and_then(|plan| plan.marks.as_ref());
        let standing =
            |tid| instance.filter(|_| marks.is_some()).map(|it| (it.plan(), it.position(&host.process(tid))));
        probes.follow(main.pid, true, standing(main.pid))?;
        self.introduce_all(host, instance);
        let mut notes = Vec::from_iter(instance.and_then(|instance| self.readers_left_out(instance)));

        // A probe for one process spares all others its trap, but those born later have none.
        let wanted = self.lanes.iter().filter(|(_, lane)| lane.is_wanted);
        let each: BTreeSet<_> = wanted.filter_map(|(&tid, _)| host.process(tid).leader()).collect();
        let each: Vec<_> = each.into_iter().map(Some).collect();
        let everywhere =
            if self.scope.sessions.is_empty() && instance.is_some() { vec![None] } else { each.clone() };
        if let Some(marks) = marks {
            notes.extend(self.set_marks(host, probes, marks, &everywhere)?);
        }
        let with_children = marks.map_or(instance.is_none(), |it| it.family.has_children);
        self.lanes.retain(|tid, lane| lane.is_wanted || lane.is_starting || *tid == main.pid);
        self.lanes.keys().try_for_each(|&tid| probes.follow(tid, with_children, standing(tid)))?;
        if instance.is_none() {
            // Any of a program's threads may have started another meanwhile.
            self.introduce_all(host, None);
            self.lanes.keys().try_for_each(|&tid| probes.follow(tid, true, None))?;
        }
        // No hook would let go of one that has ended already, and its pid may be used again.
        let has_ended = |tid: &&u32| host.process(**tid).stat().ok().is_none_or(|stat| stat.has_ended());
        self.lanes.keys().filter(has_ended).for_each(|&tid| probes.unfollow(tid));

        let mut probe = |function, site: &Site, pids: &[Option<u32>]| {
            in_any(pids, |pid| probes.probe(function, site, pid)).map_err(|error| error.to_string())
        };
        if let Some(plan) = plan.filter(|_| self.scope.logical && marks.is_none()) {
            let cache = plan
                .cache
                .as_ref()
                .ok_or("its program does not export the functions of its cache".to_owned());
            let probed = cache.and_then(|cache| {
                let sites = [
                    (Function::Lookup, &cache.lookup),
                    (Function::Insertion, &cache.insertion),
                    (Function::Change, &cache.change),
                ];
                sites.into_iter().try_for_each(|(function, site)| probe(function, site, &everywhere))
            });
            notes.extend(probed.err().map(|reason| format!("Logical I/O is not shown: {reason}.")));
        }
        if self.scope.clock {
            // Every program on the host maps the C library.
            let site = clock_site(&main)
                .ok_or("the program has no shared C library, and the vDSO cannot be probed".to_owned());
            let probed = site.and_then(|site| probe(Function::Clock, &site, &each));
            notes.extend(
                probed.err().map(|reason| format!("Calls of clock_gettime are not shown: {reason}.")),
            );
            let site = plan.and_then(|plan| plan.time_of_day.as_ref());
            let site = site
                .ok_or("the C library sends them straight to the vDSO, which cannot be probed".to_owned());
            let probed = site.and_then(|site| probe(Function::TimeOfDay, site, &everywhere));
            notes.extend(
                probed.err().map(|reason| format!("Calls of gettimeofday and time are not shown: {reason}.")),
            );
        }
        Ok(notes)
    }

    /// Gives a sentence if logical I/O is wanted of a server that has it, and cannot be shown.
    fn set_marks(
        &self,
        host: &Host,
        probes: &mut EventProbes,
        marks: &Marks,
        pids: &[Option<u32>],
    ) -> Result<Option<String>, Error> {
        let is_visit = |action| matches!(action, Action::Visit(_));
        for mark in marks.marks.iter().filter(|mark| self.scope.logical || !is_visit(mark.action)) {
            in_any(pids, |pid| probes.mark(host, mark, pid.or(marks.process)))?;
        }
        let has = |wanted: &dyn Fn(Action) -> bool| marks.marks.iter().any(|mark| wanted(mark.action));
        let is_missing = self.scope.logical && has(&|action| action == Action::Parse) && !has(&is_visit);
        Ok(is_missing.then(|| {
            "Logical I/O is not shown: its functions' arguments are not known for this version.".to_owned()
        }))
    }

    fn readers_left_out(&self, instance: &dyn Instance) -> Option<String> {
        let role = instance.shared_reader()?;
        self.lanes.values().any(|lane| !lane.is_wanted && lane.connection.session.role == role).then(|| {
            format!(
                "Reads that an {role} makes for a session are not shown, only the wait for them. \
                 Trace the whole server to see them."
            )
        })
    }

    fn introduce_all(&mut self, host: &Host, instance: Option<&dyn Instance>) {
        let mut family = vec![host.process(self.scope.main_pid)];
        family.extend(instance.into_iter().flat_map(|instance| instance.members(host)));
        let mut parents = 0;
        while let Some(parent) = family.get(parents).filter(|_| instance.is_none()) {
            family.extend(
                children(host, parent.pid).into_iter().filter(|child| child.pid != std::process::id()),
            );
            parents += 1;
        }
        // Twice, since a worker may be listed before its leader.
        family.iter().chain(&family).for_each(|process| self.introduce(host, process, instance));
    }

    fn introduce(&mut self, host: &Host, process: &Process, instance: Option<&dyn Instance>) {
        let Some(instance) = instance else {
            for tid in process.threads() {
                let name = host.process(tid).stat().map(|stat| stat.name).unwrap_or_default();
                self.identify(process.pid, tid, ProgramName::of(&name), &[], None);
            }
            return;
        };
        let Ok(memory) = process.memory() else { return };
        let values = read_identity(process, &memory, instance.plan(), instance.position(process).session);
        let fields: Vec<_> = values.iter().map(Option::as_deref).collect();
        self.identify(process.pid, process.pid, ProgramName::of(""), &fields, Some(instance));
    }
}
