//! Finding the server, and loading the probes that the options ask for.

use std::collections::BTreeMap;

use waitscope_capture::{Hook, Probes, check_host};
use waitscope_engines::{Target, select, select_any};
use waitscope_host::{Host, monotonic_now};
use waitscope_model::{Interval, Loss, LossKind, Nanos};

use super::{Recording, stacks};
use crate::{
    Error, Level, Options, Priority,
    accounts::Accounts,
    causes::Causes,
    cost::CostLimit,
    detail::Detail,
    server,
    tracing::{Scope, Tracer},
};

const FEWEST_TASKS: u32 = 4096;
const MOST_TASKS: u32 = 1 << 18;

impl Recording {
    /// Finds the server and loads the probes. Nothing is followed or written until [`run`](Self::run).
    pub fn prepare(host: Host, options: &Options) -> Result<Self, Error> {
        check_host(&host)?;
        let _priority = Priority::raise();
        let mut target = if options.servers_only { select } else { select_any }(&host, options.pid)?;
        let connect = options.connect.as_deref();
        server::prove(&host, &mut target, connect)?;
        let Target { about, instance, only_pid } = target;
        let slow = options.slow.as_nanos().min(1 << 62) as Nanos;
        let mut notes = Vec::new();
        let relations = |connect, notes: &mut Vec<String>| {
            server::relations(connect, &about, &*instance, Some(notes).filter(|_| options.is_unattended))
        };
        let causes = Causes::new(&host, slow, relations(connect, &mut notes)?);
        let mut sizes = options.probes.clone();
        if sizes.tasks == 0 {
            sizes.tasks = instance.most_processes().clamp(FEWEST_TASKS, MOST_TASKS);
        }
        sizes.stacks = options.stacks.map(stacks::sampling);
        let mut probes = Probes::attach(&host, &sizes, instance.plan())?;
        probes.use_plan(instance.plan())?;
        let left_out = |hook| format!("The {hook:?} probe was switched off, so figures may be wrong.");
        notes.extend(sizes.without.iter().map(left_out));
        let samples = options.stacks.map(|it| stacks::samples(&host, &about, it, &probes)).transpose()?;
        notes.extend(samples.iter().flat_map(|samples| samples.unwinder.notes()));
        let mut detail = None;
        if options.level != Level::Light {
            let scope = Scope {
                main_pid: about.main_pid,
                directory: Some(about.directory.clone()),
                sessions: only_pid.into_iter().collect(),
                logical: options.level == Level::Full,
                times_cpu: true,
                ring_bytes: sizes.ring_bytes,
                ..Scope::default()
            };
            let catalog = relations(connect.filter(|_| scope.logical), &mut notes)?;
            let (tracer, unseen) = Tracer::attach(&host, scope, Some(&*instance), catalog)?;
            probes.wake_for(&tracer.probes)?;
            notes.extend(unseen);
            detail = Some(Detail::new(tracer, options.level));
        }
        let incomplete = |note| Loss {
            interval: Interval::new(monotonic_now(), monotonic_now()),
            kind: LossKind::Incomplete,
            count: 1,
            note: Some(note),
        };
        let mut accounts = Accounts::new(instance, only_pid, options, causes);
        accounts.samples = samples;
        if sizes.without.contains(&Hook::Calls) {
            probes.shed_statements();
            accounts.shed_statements();
        }
        Ok(Self {
            cpus: host.online_cpus().map_or(1, |cpus| cpus.len()),
            accounts,
            limit: CostLimit::new(options.max_cost),
            only_pid,
            duration: options.duration,
            outage: None,
            clock: server::clock_anchor(),
            spent: [0; 2],
            lost_before: [0; 5],
            lost: BTreeMap::new(),
            notes: notes.into_iter().map(incomplete).collect(),
            level: options.level,
            stacks: options.stacks,
            detail,
            former_detail: (0, 0),
            is_shedding_detail: false,
            host,
            about,
            probes,
        })
    }
}
