//! `cpu-throttle` and `cpu-queue`: being ready to run, and having no CPU.

use waitscope_model::Step;

use super::{Draft, Facts, Gravity, Rule, group::Group, slice::Slice};
use crate::units::plural;

pub(super) const QUOTA: Rule = Rule {
    claim: |slice, facts| slice.step(|step| matches!(step, Step::CpuQuota(_))).map(|step| facts.name(step)),
    describe: quota,
};

pub(super) const STEAL: Rule =
    Rule { claim: |slice, _| slice.steps.contains(&Step::Steal).then(String::new), describe: steal };

pub(super) const QUEUE: Rule =
    Rule { claim: |slice, _| is_shortage(slice).then(String::new), describe: queue };

fn program<'a>(slice: &Slice<'a>) -> Option<&'a Step> {
    slice.step(|step| matches!(step, Step::Program(_)))
}

/// A lock's holder that only shares the CPUs with other sessions is still the one to blame.
fn is_shortage(slice: &Slice) -> bool {
    slice.is_queue()
        && slice.heavy.is_none()
        && !slice.steps.contains(&Step::IdleCpu)
        && (!slice.is_lock_wait() || program(slice).is_some())
}

fn quota(group: &Group, facts: &Facts) -> Draft {
    let culprit = group.largest(|slice| slice.steps.last()).map(|step| facts.name(step));
    Draft {
        kind: "cpu-throttle",
        gravity: Gravity::Abnormal,
        text: format!(
            "The {} throttled the server: sessions were ready and not allowed to run for {}.",
            culprit.as_deref().unwrap_or_default(),
            group.amount(facts)
        ),
        culprit,
        evidence: [group.rows(), group.symptoms()].into_iter().flatten().collect(),
        next: "Raise or remove the quota (cpu.max, cpu.cfs_quota_us, or the container's CPU limit), or make \
               the busiest statements use less CPU."
            .to_owned(),
    }
}

fn steal(group: &Group, facts: &Facts) -> Draft {
    Draft {
        kind: "cpu-queue",
        gravity: Gravity::Abnormal,
        text: format!("The hypervisor took the CPUs away from running sessions for {}.", group.amount(facts)),
        culprit: Some(facts.name(&Step::Steal)),
        evidence: [group.rows(), group.symptoms()].into_iter().flatten().collect(),
        next: "Watch `st` in vmstat. Check the machine's CPU credits, or move it to a less crowded host."
            .to_owned(),
    }
}

fn queue(group: &Group, facts: &Facts) -> Draft {
    let largest = group.by(program).first().map_or(0, |(_, time)| time.0);
    let all = group.time_where(|slice| program(slice).is_some()).0;
    let is_outside = largest * 3 >= group.time().0 || all * 2 >= group.time().0;
    let culprit = group.largest(program).filter(|_| is_outside).map(|step| facts.name(step));
    let amount = group.amount(facts);
    let cpus = facts.report.cpus.map_or("the CPUs".to_owned(), |cpus| plural(cpus as usize, "CPU"));
    let (gravity, text, next) = match &culprit {
        Some(name) => (
            Gravity::Abnormal,
            format!(
                "Sessions queued for a CPU for {amount}, because {name} outside the database was using the CPUs."
            ),
            "Find it with ps. Stop it, move it to another host, or lower its priority.",
        ),
        None => (
            Gravity::Ordinary,
            format!("Sessions queued for a CPU for {amount}: more wanted to run than {cpus} can serve."),
            "Make the statements with the most CPU time cheaper, admit fewer sessions at once with a pool, or add CPUs.",
        ),
    };
    let rival = |slice: &Slice<'_>| {
        slice.step(|step| matches!(step, Step::Program(_) | Step::OwnLoad)).map(|it| facts.name(it))
    };
    let evidence = [group.listing("Running meanwhile, by sampling", rival), group.symptoms()];
    Draft {
        kind: "cpu-queue",
        gravity,
        text,
        culprit,
        evidence: evidence.into_iter().flatten().collect(),
        next: next.to_owned(),
    }
}
