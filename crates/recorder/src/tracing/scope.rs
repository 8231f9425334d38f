//! Which threads are followed, and which functions are probed in them.

use waitscope_capture::{EventProbes, Function, ProgramName, read_field};
use waitscope_engines::{Instance, children, clock_site};
use waitscope_host::{Host, Process};
use waitscope_model::{Session, probe::Site};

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
    pub ring_bytes: Option<u32>,
}

impl Scope {
    pub(super) fn takes(&self, session: &Session) -> bool {
        self.sessions.is_empty()
            || [session.pid, session.host_pid].iter().flatten().any(|pid| self.sessions.contains(pid))
    }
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
        probes.follow(main.pid, true)?;
        let mut family = vec![main.clone()];
        let mut parents = 0;
        while let Some(parent) = family.get(parents).filter(|_| parents == 0 || instance.is_none()) {
            family.extend(
                children(host, parent.pid).into_iter().filter(|child| child.pid != std::process::id()),
            );
            parents += 1;
        }
        // Twice, since a worker may be listed before its leader.
        family.iter().chain(&family).for_each(|process| self.introduce(host, process, instance));
        let mut notes = Vec::from_iter(instance.and_then(|instance| self.readers_left_out(instance)));
        self.lanes.retain(|tid, lane| lane.is_wanted || *tid == main.pid);
        self.lanes.keys().try_for_each(|&tid| probes.follow(tid, instance.is_none()))?;

        // A probe for one process spares all others its trap, but those born later have none.
        let wanted = self.lanes.iter().filter(|(_, lane)| lane.is_wanted).map(|(&tid, _)| tid);
        let each: Vec<_> =
            wanted.filter(|tid| family.iter().any(|process| process.pid == *tid)).map(Some).collect();
        let everywhere =
            if self.scope.sessions.is_empty() && instance.is_some() { vec![None] } else { each.clone() };
        let mut probe = |function, site: &Site, pids: &[Option<u32>]| {
            let results: Vec<_> = pids.iter().map(|&pid| probes.probe(function, site, pid)).collect();
            // One of several may have ended meanwhile.
            results.into_iter().reduce(Result::or).unwrap_or(Ok(())).map_err(|error| error.to_string())
        };
        let plan = instance.map(Instance::plan);
        if let Some(plan) = plan.filter(|_| self.scope.logical) {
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

    fn readers_left_out(&self, instance: &dyn Instance) -> Option<String> {
        let role = instance.shared_reader()?;
        self.lanes.values().any(|lane| !lane.is_wanted && lane.connection.session.role == role).then(|| {
            format!(
                "Reads that an {role} makes for a session are not shown, only the wait for them. \
                 Trace the whole server to see them."
            )
        })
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
        let values: Vec<_> =
            instance.plan().identity.iter().map(|field| read_field(&memory, field)).collect();
        let fields: Vec<_> = values.iter().map(Option::as_deref).collect();
        self.identify(process.pid, process.pid, ProgramName::of(""), &fields, Some(instance));
    }
}
