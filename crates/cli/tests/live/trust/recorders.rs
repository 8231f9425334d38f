//! A recorder that is killed, stopped, out of room, or one of two.

use std::{fs, path::Path, time::Instant};

use anyhow::{Context, Result};
use nix::sys::signal::Signal::{SIGCONT, SIGKILL, SIGSTOP};
use waitscope_host::monotonic_now;
use waitscope_lab::Cluster;
use waitscope_model::{Interval, SECOND};

use super::load::{Load, seconds, start_of, until_gone};
use crate::rig::{
    Rig, check,
    clients::Client,
    equal, mentions, pause,
    recorder::{Running, report_of, waitscope, waitscope_with_own_mounts},
    seconds_since, seed, within,
};

const LEVELS: [&str; 3] = ["--detail=light", "--detail=io", "--detail=full"];

/// Gives the seconds for which it had been attached, if it had.
fn kill_a_recorder(
    cluster: &Cluster,
    level: &str,
    capture: &Path,
    wait: impl FnOnce(&mut Running) -> Result<()>,
) -> Result<Option<f64>> {
    let mut command = waitscope();
    command.args(["record", "--max-cost=100", level, &format!("--pid={}", cluster.pid()), "-o"]).arg(capture);
    let mut recorder = Running::start(&mut command)?;
    wait(&mut recorder)?;
    recorder.signal(SIGKILL)?;
    let (killed, ended) = (monotonic_now(), recorder.wait()?);
    equal(&ended.stderr, ended.code, None)?;
    ended
        .stderr
        .contains("attached to")
        .then(|| Ok(seconds(killed.saturating_sub(start_of(capture)?))))
        .transpose()
}

fn survive_kills(rig: &Rig, kills: usize) -> Result<()> {
    let (cluster, folder, mut random) =
        (rig.cluster(&[])?, tempfile::tempdir()?, fastrand::Rng::with_seed(seed()?));
    let load = Load::start(&cluster, 0.002)?;
    let (mut killed, mut start_up) = (Vec::new(), 0.0);
    for number in 0..kills {
        let (capture, began) = (folder.path().join(format!("{number}.wsc")), Instant::now());
        let level = LEVELS[random.usize(..LEVELS.len())];
        // In turn: once it has written a second, while it starts, and in its first second.
        let wait = |recorder: &mut Running| {
            if number % 3 != 1 {
                recorder.until_it_says("attached to")?;
                start_up = seconds_since(began);
            }
            pause([1.2 + random.f64(), start_up * random.f64(), random.f64()][number % 3]);
            Ok(())
        };
        killed.push((kill_a_recorder(&cluster, level, &capture, wait)?, capture));
        load.advance(3)?;
    }
    let work = load.end()?;

    for (lived, capture) in killed.into_iter().filter(|(lived, capture)| lived.is_some() || capture.exists())
    {
        let output = waitscope().args(["report", "--format=json"]).arg(&capture).output()?;
        let said = String::from_utf8_lossy(&output.stderr);
        let Some(lived) = lived else {
            check(matches!(output.status.code(), Some(0 | 1)), format_args!("before it attached: {said}"))?;
            continue;
        };
        equal(&said, output.status.code(), Some(0))?;
        let report: serde_json::Value = serde_json::from_slice(&output.stdout)?;
        mentions(&report["warnings"].to_string(), &["without an end mark", "killed"])?;
        let kept = report["duration_s"].as_f64().unwrap_or(0.0);
        within(0.0, "the time kept", kept, lived - 2.0..=lived + 0.1)?;
        if kept > 0.0 {
            work.agrees_with_file(&capture)?;
        }
    }
    Ok(())
}

pub fn kill_9_at_any_instant_costs_the_last_second_and_harms_no_client(rig: &Rig) -> Result<()> {
    survive_kills(rig, 3)
}

pub fn long_run_of_kills(rig: &Rig) -> Result<()> {
    survive_kills(rig, 45)
}

pub fn a_stopped_recorder_holds_up_no_client_and_loses_no_time(rig: &Rig) -> Result<()> {
    let (cluster, mut random) = (rig.cluster(&[])?, fastrand::Rng::with_seed(seed()?));
    let load = Load::start(&cluster, 0.002)?;
    let recorder = rig.record(&cluster, &["--buffer-size=8", LEVELS[random.usize(..LEVELS.len())]])?;
    let mut visitors = Vec::new();
    for rounds in [random.u64(1..20), 90, random.u64(1..40)] {
        pause(random.f64() / 2.0);
        recorder.process.signal(SIGSTOP)?;
        load.advance(rounds)?;
        // After the long stop, its whole life finds the buffers full.
        visitors.push(Client::of(&cluster)?.pid);
        until_gone(visitors[visitors.len() - 1])?;
        recorder.process.signal(SIGCONT)?;
    }
    load.advance(10)?;
    let (work, capture) = (load.end()?, recorder.stop()?);
    let report = work.agrees_with_file(&capture.path)?;
    for pid in visitors {
        let is_counted = report.sessions.iter().any(|it| it.host_pid == Some(pid) && it.db_time_s > 0.0);
        check(is_counted, format_args!("session {pid} has no DB time"))?;
    }
    mentions(&report.all_warnings(), &["buffer was full"])?;
    mentions(&capture.ended.stderr, &["buffer was full"])
}

pub fn long_suspension_is_left_out_and_stated(rig: &Rig) -> Result<()> {
    let cluster = rig.cluster(&[])?;
    let (load, began) = (Load::start(&cluster, 0.1)?, Instant::now());
    let recorder = rig.record(&cluster, &[])?;
    pause(2.2);
    recorder.process.signal(SIGSTOP)?;
    pause(302.0);
    recorder.process.signal(SIGCONT)?;
    pause(3.0);
    let (pid, capture, work) = (load.pids[0], recorder.stop()?, load.end()?);

    let whole = capture.report(&[])?;
    mentions(&whole.all_warnings(), &["stopped or held up"])?;
    mentions(&capture.ended.stderr, &["are left out"])?;
    let life = whole.session(pid).map(|it| it.db_time_s + it.idle_s)?;
    within(0.0, "the report's length", whole.duration_s, 4.0..=seconds_since(began) - 300.0)?;
    within(0.01, "the time kept", life, 4.0..=whole.duration_s)?;
    let (before, start) = (capture.report(&["--to=2"])?, start_of(&capture.path)?);
    check(!before.all_warnings().contains("held up"), "the time before it has the warning")?;
    work.agrees_with(&before, Interval::new(start, start + 2 * SECOND))
}

pub fn a_filling_disk_keeps_room_for_the_database(rig: &Rig) -> Result<()> {
    let (cluster, folder) = (rig.cluster(&[])?, tempfile::tempdir()?);
    let load = Load::start(&cluster, 0.002)?;
    let start = |name: &str, script: &str, flag: &str| {
        let mut command = waitscope_with_own_mounts(&format!(
            "mkdir small{name} {name}; mount -t tmpfs -o size=1M none small{name}; cd small{name}; {script}
             cp *.wsc ../{name}; exit $code"
        ));
        command.args([
            "record",
            "--max-cost=100",
            "--duration=50",
            flag,
            &format!("--pid={}", cluster.pid()),
        ]);
        Running::start(command.current_dir(&folder))
    };
    // One fills its file system itself. Another's is filled under it, as soon as it has written a second.
    let own =
        r#"fallocate -l 984K database; "$@" -o own.wsc || code=$?; fallocate -l 992K database && echo grew"#;
    let other = r#""$@" -o . & until [ "$(cat *.wsc 2>/dev/null | wc -c)" -gt 2000 ]; do kill -0 $!; sleep 0.05; done
        cat /dev/zero >database || true; wait $! || code=$?"#;
    let (own, other) = (start("own", own, "--detail=io")?, start("other", other, "--rotate=1h")?);
    let (own, other) = (own.wait()?, other.wait()?);
    load.advance(3)?;
    let work = load.end()?;

    equal("what became of the database's file", own.stdout.trim(), "grew")?;
    for (name, ended) in [("own", own), ("other", other)] {
        equal(&ended.stderr, ended.code, Some(1))?;
        mentions(&ended.stderr, &["No space left", "can still be reported"])?;
        let mut files =
            fs::read_dir(folder.path().join(name))?.map(|it| Ok(it?.path())).collect::<Result<Vec<_>>>()?;
        files.sort();
        let (first, report) = (files.first().context("no file")?, report_of(&folder.path().join(name), &[])?);
        mentions(&report.all_warnings(), &["disk was full"])?;
        // Of the last second, only some records may have found room.
        let kept = (report.duration_s - 1.0).floor().max(1.0) as u64;
        let start = start_of(first)?;
        let before = report_of(&folder.path().join(name), &[&format!("--to={kept}")])?;
        work.agrees_with(&before, Interval::new(start, start + kept * SECOND))?;
    }
    Ok(())
}

pub fn a_trace_keeps_room_for_the_database_too(rig: &Rig) -> Result<()> {
    let (cluster, folder) = (rig.cluster(&[])?, tempfile::tempdir()?);
    let load = Load::start(&cluster, 0.002)?;
    for way in ["-o", ">"] {
        let mut command = waitscope_with_own_mounts(&format!(
            r#"mkdir -p small; mount -t tmpfs -o size=1M none small; cd small; fallocate -l 900K database
               "$@" {way} trace.txt || code=$?; fallocate -l 940K database && echo grew; exit $code"#
        ));
        command.args(["trace", "--duration=50", &format!("--pid={}", cluster.pid())]);
        let ended = Running::start(command.current_dir(&folder))?.wait()?;
        equal(&ended.stderr, (ended.code, ended.stdout.trim()), (Some(1), "grew"))?;
        mentions(&ended.stderr, &["kept free for the database"])?;
    }
    load.end().map(drop)
}

pub fn two_recorders_agree_and_one_outlives_the_other(rig: &Rig) -> Result<()> {
    let cluster = rig.cluster(&[])?;
    let (light, full) = (rig.record(&cluster, &[])?, rig.record(&cluster, &["--detail=full"])?);
    let load = Load::start(&cluster, 0.002)?;
    load.advance(60)?;
    let first = light.stop()?;
    load.advance(30)?;
    let (work, second) = (load.end()?, full.stop()?);
    for capture in [first, second] {
        check(work.agrees_with_file(&capture.path)?.cost.cpu_s > 0.0, "no cost was measured")?;
    }
    Ok(())
}
