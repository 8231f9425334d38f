//! Numbering causes, and the names that their steps have as parts.

use rustc_hash::FxHashMap;
use waitscope_model::{Party, Shortage, Stage, Step};

use crate::IndexSet;

/// Past this many, new causes lose what makes them so many.
const MOST_DETAILED: usize = 10_000;
/// Bounds the depth of the report's trees, whatever the input holds.
const MOST_STEPS: usize = 24;

#[derive(Default)]
pub(crate) struct Causes {
    ways: IndexSet<Vec<Step>>,
    /// By path. A file's relation may become known only after its first use.
    relations: FxHashMap<String, String>,
}

impl Causes {
    pub fn add(&mut self, mut steps: Vec<Step>) -> u32 {
        steps.truncate(MOST_STEPS);
        for step in &mut steps {
            if let Step::File { path, relation } = step {
                self.relations.extend(relation.take().map(|name| (path.clone(), name)));
            }
        }
        if self.ways.len() >= MOST_DETAILED && !self.ways.contains(&steps) {
            steps = steps.into_iter().filter_map(coarse).collect();
        }
        self.ways.insert_full(steps).0 as u32
    }

    /// Names the host in all the causes so far.
    pub fn place_on(&mut self, host: &str) {
        self.ways = self.ways.drain(..).map(|steps| on_host(steps, host)).collect();
    }

    pub fn steps(&self, cause: Option<u32>) -> &[Step] {
        cause.map_or(&[], |cause| &self.ways[cause as usize])
    }

    pub fn name(&self, step: &Step) -> String {
        match step {
            Step::Process(party) => party_name(party),
            Step::Idle { in_transaction, after } => {
                let state = if *in_transaction { "idle in transaction" } else { "idle" };
                after.as_ref().map_or(state.to_owned(), |after| format!("{state} after {}", after.text))
            }
            Step::Statement(statement) => statement.text.clone(),
            Step::Wait { name, class, .. } => format!("waiting on {class}:{name}"),
            Step::OnCpu => "on CPU".to_owned(),
            Step::RunQueue => "run queue".to_owned(),
            Step::Device(name) => format!("device {name}"),
            Step::Mount { path, file_system } => format!("mount {path} ({file_system})"),
            Step::Stage(Stage::Throttled { cgroup, limit }) => {
                format!("throttled to {limit} by cgroup {cgroup}")
            }
            Step::Stage(Stage::Queued) => "queued before the device".to_owned(),
            Step::Stage(Stage::InDevice) => "in the device".to_owned(),
            Step::Stage(Stage::FileSystem) => "file system journal".to_owned(),
            Step::File { path, .. } => match self.relations.get(path) {
                Some(relation) => format!("{relation} ({path})"),
                None => path.clone(),
            },
            Step::Network => "network".to_owned(),
            Step::Timer => "timer".to_owned(),
            Step::Memory(Shortage::PageFault) => "major page fault".to_owned(),
            Step::Memory(Shortage::Swap) => "swap".to_owned(),
            Step::Memory(Shortage::Reclaim) => "memory reclaim".to_owned(),
            Step::Program(name) => format!("program {name}"),
            Step::OwnLoad => "the database's own load".to_owned(),
            Step::CpuQuota(cgroup) => format!("CPU quota of cgroup {cgroup}"),
            Step::Steal => "hypervisor steal".to_owned(),
            Step::Deadlock => "deadlock".to_owned(),
            Step::IdleCpu => "waking an idle CPU".to_owned(),
        }
    }
}

/// Every host has an `sda`, and their latencies must not be averaged.
pub(crate) fn on_host(mut steps: Vec<Step>, host: &str) -> Vec<Step> {
    for step in &mut steps {
        if let Step::Device(name) | Step::Mount { path: name, .. } = step {
            *name = format!("{host}:{name}");
        }
    }
    steps
}

fn coarse(step: Step) -> Option<Step> {
    Some(match step {
        Step::Process(Party { role, is_session, .. }) => {
            Step::Process(Party { role, is_session, ..Party::default() })
        }
        Step::Idle { in_transaction, .. } => Step::Idle { in_transaction, after: None },
        Step::Statement(_) | Step::File { .. } => return None,
        step => step,
    })
}

/// Such as `session 4711 (billing)`.
pub fn party_name(party: &Party) -> String {
    let name = match (&party.prepared, party.pid, party.is_session) {
        (Some(name), ..) => return format!("prepared transaction '{}'", name.replace('\'', "''")),
        (_, Some(pid), true) => format!("session {pid}"),
        (_, None, true) => "various sessions".to_owned(),
        (_, Some(pid), false) => format!("{} {pid}", party.role),
        (_, None, false) => party.role.clone(),
    };
    party.application.as_ref().map_or(name.clone(), |application| format!("{name} ({application})"))
}

/// The pid in a name that [`party_name`] gave to a session.
pub fn pid_in_party_name(name: &str) -> Option<u32> {
    name.strip_prefix("session ")?.split(' ').next()?.parse().ok()
}
