//! When the recording cannot go on, what it had is kept and the server is unharmed.

use std::{fs, thread, time::Instant};

use anyhow::Result;
use libbpf_rs::query::ProgInfoIter;
use nix::sys::signal::Signal;

use crate::rig::{
    Rig, check,
    clients::{Client, joined},
    equal, mentions,
    recorder::{Recorder, Running, report_of, waitscope, waitscope_with_own_mounts},
    report::Rows,
    seconds_since, until, within,
};

fn programs_of(pid: u32) -> Result<Vec<u32>> {
    let descriptors = fs::read_dir(format!("/proc/{pid}/fdinfo"))?.flatten();
    let texts: String = descriptors.filter_map(|entry| fs::read_to_string(entry.path()).ok()).collect();
    Ok(texts.lines().filter_map(|line| line.strip_prefix("prog_id:")?.trim().parse().ok()).collect())
}

/// Keeps a session busy with ever new statements while `meanwhile` runs.
fn under_load<T: Send>(client: &mut Client, meanwhile: impl FnOnce() -> Result<T> + Send) -> Result<T> {
    thread::scope(|scope| {
        let other = scope.spawn(meanwhile);
        for number in (0u64..).take_while(|_| !other.is_finished()) {
            client.run(&format!(
                "SELECT pg_sleep(0.01) AS c{:x}",
                number.wrapping_mul(0x9e37_79b9_7f4a_7c15)
            ))?;
        }
        joined(other.join())
    })
}

pub fn kill_9_leaves_a_capture_and_no_probe(rig: &Rig) -> Result<()> {
    let cluster = rig.cluster(&[])?;
    let mut client = Client::of(&cluster)?;
    let recorder = rig.record(&cluster, &[])?;
    let began = Instant::now();
    let programs = programs_of(recorder.process.pid())?;
    let loaded = || ProgInfoIter::default().any(|program| programs.contains(&program.id));
    check(loaded(), "the probes were not found")?;
    client.run("SELECT pg_sleep(3.5)")?;
    let lived = seconds_since(began);
    recorder.process.signal(Signal::SIGKILL)?;

    let report = recorder.wait()?.report(&[])?;
    within(0.0, "the time kept", report.duration_s, lived - 2.0..=lived + 1.0)?;
    within(2.0, "the sleep in it", report.profile.seconds("PgSleep"), 1.5..=report.duration_s)?;
    mentions(&report.all_warnings(), &["without an end mark", "killed"])?;
    until("the probes are gone", || Ok(!loaded()))?;
    client.run("SELECT 1").map(drop)
}

pub fn a_full_disk_leaves_a_capture(rig: &Rig) -> Result<()> {
    let (cluster, folder) = (rig.cluster(&[])?, tempfile::tempdir()?);
    let mut command = waitscope_with_own_mounts(
        "mkdir small; mount -t tmpfs -o size=16k none small; \"$@\" || code=$?; cp small/*.wsc .; exit $code",
    );
    command.args(["record", "--duration=50", "-o", "small/full.wsc", &format!("--pid={}", cluster.pid())]);
    let mut client = Client::of(&cluster)?;
    let mut recorder = Running::start(command.current_dir(&folder))?;
    recorder.until_it_says("attached")?;
    let began = Instant::now();
    let lived =
        under_load(&mut client, || recorder.until_it_says("cannot write").map(|()| seconds_since(began)))?;

    let ended = recorder.wait()?;
    equal("the exit code", ended.code, Some(1))?;
    mentions(&ended.stderr, &["No space left", "Make room"])?;
    let report = report_of(&folder.path().join("full.wsc"), &[])?;
    within(0.0, "the time kept", report.duration_s, lived - 2.0..=lived + 1.0)?;
    check(report.profile.seconds("PgSleep") > 0.0 && !report.warnings.is_empty(), format_args!("{report:?}"))
}

pub fn a_disk_that_is_full_from_the_start_leaves_no_file(rig: &Rig) -> Result<()> {
    let (cluster, folder) = (rig.cluster(&[])?, tempfile::tempdir()?);
    let mut command = waitscope_with_own_mounts(
        r#"mkdir small; mount -t tmpfs -o size=1M none small; fallocate -l 1M small/database
           "$@" || code=$?; ls small; exit $code"#,
    );
    command.args(["record", "--duration=50", "-o", "small/full.wsc", &format!("--pid={}", cluster.pid())]);
    let ended = Running::start(command.current_dir(&folder))?.wait()?;
    mentions(&ended.stderr, &["Nothing was recorded", "Make room"])?;
    equal("the exit code and the files", (ended.code, ended.stdout.trim()), (Some(1), "database"))
}

pub fn too_high_a_cost_sheds_and_then_stops(rig: &Rig) -> Result<()> {
    let cluster = rig.cluster(&[])?;
    let mut client = Client::of(&cluster)?;
    let mut command = waitscope();
    command.args(["record", "--max-cost=0.00001", &format!("--pid={}", cluster.pid())]);
    let recorder = Recorder::start(command)?;
    let capture = under_load(&mut client, || recorder.wait())?;

    equal("the exit code", capture.ended.code, Some(3))?;
    mentions(&capture.ended.stdout, &["at a cost of", "% of the machine"])?;
    let report = capture.report(&[])?;
    mentions(&capture.ended.stderr, &["shed detail", "stopped early"])?;
    mentions(&report.all_warnings(), &["shed detail", "stopped early", "--max-cost"])?;
    check(report.cost.cpu_s > 0.0, "no cost was measured")?;
    check(
        report.statement("(other statements)")?.profile.seconds("PgSleep") > 0.0,
        "shedding lost the waits",
    )?;
    let session = report.session(client.pid)?;
    within(
        1.0,
        "the session's time",
        session.db_time_s + session.idle_s,
        report.duration_s..=report.duration_s,
    )
}
