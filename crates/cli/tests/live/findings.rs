//! A planted fault is the first finding, with its culprit and the time that its victims measured.

use anyhow::{Context, Result};
use waitscope_lab::{Fault, Scene};

use crate::rig::{Rig, check, equal, mentions, pause, report::Rows, seed, within};

/// No client can time this one, so it has a test of its own.
pub const UNTIMED: &str = "memory";
pub const MIXTURES: [&str; 4] =
    ["lock-chain,slow-tablespace", "alter-queue,slow-wal", "row-lock,heavy-query", "prepared,cpu-quota"];
/// Version 18 reads through I/O workers, and versions differ in what a standby waits on.
pub const ALSO_ON_THE_NEWEST: [&str; 5] =
    ["slow-tablespace", "iops-limit", "slow-wal", "standby-lock", "standby-snapshot"];

pub fn a_limit_is_told_from_a_slow_device(rig: &Rig) -> Result<()> {
    name_what_was_planted(rig, "iops-limit")
}

pub fn name_what_was_planted(rig: &Rig, names: &str) -> Result<()> {
    let faults: Vec<_> =
        names.split(',').map(Fault::named).collect::<Option<_>>().context("no such fault")?;
    let mut scene = Scene::open(&rig.installation, &faults, seed()?)?;
    let planted = |scene: &Scene| scene.expected.iter().map(|it| (it.planted)()).collect::<Vec<_>>();

    let recorder = rig.record(scene.traced(), &[])?;
    let before = planted(&scene);
    pause(3.0);
    let after = planted(&scene);
    let report = recorder.report()?;
    scene.check()?;

    let found = &report.findings;
    let mut expected: Vec<_> =
        scene.expected.iter().zip(after.iter().zip(before).map(|(to, from)| to - from)).collect();
    expected.sort_by(|a, b| b.1.total_cmp(&a.1));
    check(found.is_empty() == expected.is_empty(), format_args!("the findings are {found:#?}"))?;
    let first = &found[..expected.len().min(found.len())];
    for (rank, (fault, seconds)) in expected.iter().enumerate() {
        let position = first.iter().position(|finding| finding.kind == fault.kind);
        check(position.is_some(), format_args!("no {} leads {found:#?}", fault.kind))?;
        let finding = &first[position.unwrap_or(0)];
        mentions(&finding.text, &fault.mentions.iter().map(String::as_str).collect::<Vec<_>>())?;
        // While a lock's holder queues behind another program, the waits for it are that program's fault.
        let others = match fault.kind {
            "lock" => report.profile.under(&["relation", "session", "run queue", "program"]),
            _ => 0.0,
        };
        within(10.0, &finding.text, finding.seconds + others, *seconds..=*seconds)?;
        // Two that are within the tolerance of each other may come in either order.
        if expected.iter().all(|(other, time)| other.kind == fault.kind || (time / seconds).ln().abs() > 0.2)
        {
            equal("its rank", position, Some(rank))?;
        }
        print!("({}: {:.2} s of {seconds:.2} s) ", fault.kind, finding.seconds);
    }
    let (unknown, blocked) = (report.profile.unexplained(), report.profile.in_state("blocked"));
    check(
        unknown <= 0.05 * blocked,
        format_args!("{unknown} of {blocked} s have no cause: {:#?}", report.profile),
    )
}
