//! `cpu`: running, and the queue that heavy statements make for the others.

use waitscope_model::{MILLISECOND, State, Step};

use super::{
    Draft, Facts, Gravity, Rule,
    group::{Group, time},
    layers,
    slice::Slice,
};
use crate::units::{count, three_digits};
use crate::{IndexMap, Report, RowKind};

/// A statement is heavy if it has this share of all CPU time, and an execution uses this much.
const HEAVY_SHARE: f64 = 0.2;
const HEAVY_EXECUTION: i128 = 20 * MILLISECOND as i128;

pub(super) const RULE: Rule = Rule {
    claim: |slice, _| slice.heavy.map(|at| at.to_string()).or(is_cpu(slice).then(String::new)),
    describe,
};

fn runs(slice: &Slice) -> bool {
    slice.state == Some(State::OnCpu) || slice.row.kind == RowKind::Cpu
}

/// A leader that waits for its workers to compute is as good as computing.
fn is_cpu(slice: &Slice) -> bool {
    runs(slice) || slice.row.kind == RowKind::Process && slice.steps.last() == Some(&Step::OnCpu)
}

/// Marks heavy statements' own time, and their share of the queue that the instance itself makes.
pub(super) fn blame_heavy_statements<'a>(slices: Vec<Slice<'a>>, report: &Report) -> Vec<Slice<'a>> {
    let mut used = IndexMap::<Option<usize>, i128>::default();
    slices
        .iter()
        .filter(|slice| runs(slice) && slice.habit.is_none())
        .for_each(|slice| *used.entry(slice.statement).or_default() += slice.nanos);
    let all = slices.iter().filter(|slice| runs(slice)).map(|slice| slice.nanos).sum::<i128>() as f64;
    let share_if_heavy = |(at, nanos): (Option<usize>, i128)| {
        let statement = Some(&report.statements[at?]).filter(|it| !it.placeholder)?;
        // A nested statement's executions are not counted.
        let executions = i128::from(statement.executions.unwrap_or(0)) + i128::from(statement.unfinished);
        let share = nanos as f64 / all;
        (share >= HEAVY_SHARE && nanos / executions.max(1) >= HEAVY_EXECUTION).then_some((at, share))
    };
    let heavy: Vec<_> = used.into_iter().filter_map(share_if_heavy).collect();

    let mut blamed = Vec::new();
    for mut slice in slices {
        let queues = slice.steps.last() == Some(&Step::OwnLoad) && !slice.is_lock_wait();
        if (queues || is_cpu(&slice)) && heavy.iter().any(|&(at, _)| at == slice.statement) {
            slice.heavy = slice.statement;
        } else if queues {
            let whole = slice.nanos as f64;
            for &(heavy, share) in &heavy {
                let nanos = (whole * share) as i128;
                blamed.push(Slice { heavy, nanos, ..slice });
                slice.nanos -= nanos;
            }
        }
        blamed.push(slice);
    }
    blamed
}

fn describe(group: &Group, facts: &Facts) -> Draft {
    // Layers with findings of their own are not in the group, but are evidence all the same.
    let heavy = group.largest(|slice| slice.heavy);
    let apart = Group(
        facts
            .slices
            .iter()
            .filter(|slice| slice.heavy == heavy && layers::is_notable(slice, facts))
            .collect(),
    );
    let whole = Group([&group.0[..], &apart.0].concat());
    let running = whole.time_where(runs);
    let busy = running.share_of(facts.report.duration_s).zip(facts.report.cpus);
    let has_room = busy.is_some_and(|(busy, cpus)| busy < f64::from(cpus) / 2.0);
    let busy = busy.map(|(busy, cpus)| format!("It kept {} of {cpus} CPUs busy.", three_digits(busy)));
    let layers = whole.listing("By layer, from samples", |slice| Some(slice.layer?.layer.name().to_owned()));
    let next = |usual: &str| match apart.largest(|slice| slice.layer) {
        Some(path) if apart.time().0 * 2 > running.0 => {
            format!("Most of the CPU went to the layer \"{}\", so start there.", path.layer.name())
        }
        _ => usual.to_owned(),
    };
    let apart = (apart.time().0 > 0).then(|| {
        format!("Of the time on the CPU, {} counts under a layer's own finding.", time(apart.time()))
    });
    let Some(at) = heavy else {
        return Draft {
            kind: "cpu",
            gravity: if has_room { Gravity::Harmless } else { Gravity::Ordinary },
            text: format!("Running on the CPU took {}{}.", group.amount(facts), group.mostly_in(facts)),
            culprit: None,
            evidence: [busy, layers, apart].into_iter().flatten().collect(),
            next: next("Start with the statements that use the most: run them less often, or prepare them."),
        };
    };
    let statement = &facts.report.statements[at];
    let others = group.time_where(|slice| slice.statement != Some(at));
    let executions =
        statement.executions.zip(statement.per_execution_s).filter(|&(executions, _)| executions > 0);
    let has_workers = facts.report.sessions.iter().any(|session| session.leader_pid.is_some());
    let evidence = [
        Some(format!("It ran on the CPU for {}.", time(running))),
        statement.per_block_s.map(|each| format!("It took {} per block.", time(each))),
        executions.map(|(executions, each)| {
            let summed = if has_workers { " of DB time, with any parallel workers'" } else { "" };
            format!("Executions: {}, each with {}{summed}.", count(executions as f64), time(each))
        }),
        busy,
        layers,
        apart,
        (others.0 * 50 > group.time().0)
            .then(|| format!("Other statements queued {} behind it, by inference.", time(others))),
    ];
    Draft {
        kind: "cpu",
        gravity: Gravity::Abnormal,
        text: format!(
            "One statement's use of the CPU cost {}: {}.",
            group.amount(facts),
            facts.statement(at)
        ),
        culprit: Some(format!("statement {}", statement.id)),
        evidence: evidence.into_iter().flatten().collect(),
        next: next(
            "Look at its plan with the rows that each step really handles, for a missing index or a bad estimate.",
        ),
    }
}
