//! Half an hour of an always-on recorder, while sessions, statements and blockers come and go.

use std::{fs, net::TcpListener, time::Instant};

use anyhow::{Context, Result};
use nix::sys::signal::Signal;

use super::load::{Load, span_of};
use crate::rig::{
    Rig, check,
    clients::Client,
    equal, pause,
    recorder::{Running, report_of, waitscope},
    seconds_since,
};

const MINUTES: usize = 30;
/// At this pace each of the recorder's tables has been full within the first third.
const VISITS_A_SECOND: usize = 20;
const STATEMENTS_A_VISIT: usize = 3;

/// Its resident memory in MB, and its open files.
fn holdings(pid: u32) -> Result<(f64, usize)> {
    let status = fs::read_to_string(format!("/proc/{pid}/status"))?;
    let size = status.lines().find_map(|line| line.strip_prefix("VmRSS:")?.split_whitespace().next());
    let kibibytes: f64 = size.context("the recorder has ended")?.parse()?;
    Ok((kibibytes * 1024.0 / 1e6, fs::read_dir(format!("/proc/{pid}/fd"))?.count()))
}

pub fn soak_shows_flat_memory(rig: &Rig) -> Result<()> {
    let (cluster, folder) = (rig.cluster(&[])?, tempfile::tempdir_in("/var/tmp")?);
    let port = TcpListener::bind("127.0.0.1:0")?.local_addr()?.port();
    let mut command = waitscope();
    command.args(["record", "--max-cost=100", "--rotate=2m", &format!("--metrics={port}")]);
    let mut recorder =
        Running::start(command.arg(format!("--pid={}", cluster.pid())).arg("-o").arg(folder.path()))?;
    recorder.until_it_says("attached to")?;
    let (load, began, mut visits) = (Load::start(&cluster, 0.03)?, Instant::now(), 0);
    let mut peaks = [(0.0f64, 0); MINUTES];
    while let Some(peak) = peaks.get_mut(seconds_since(began) as usize / 60) {
        let mut client = Client::at(&cluster.address(&format!("visitor {visits}")))?;
        for number in visits * STATEMENTS_A_VISIT..(visits + 1) * STATEMENTS_A_VISIT {
            equal("a sum", client.value::<usize>(&format!("SELECT {number} + 1 AS c{number}"))?, number + 1)?;
        }
        client.run("SELECT pg_advisory_lock(1) AS visit")?;
        pause(0.015);
        drop(client);
        visits += 1;
        let (memory, files) = holdings(recorder.pid())?;
        *peak = (peak.0.max(memory), peak.1.max(files));
        pause((visits as f64 / VISITS_A_SECOND as f64 - seconds_since(began)).max(0.0));
    }
    let (steady, work) = (load.pids.len(), load.end()?);
    recorder.signal(Signal::SIGTERM)?;
    let ended = recorder.wait()?;
    equal(&ended.stderr, ended.code, Some(0))?;
    println!("\n{visits} connections. {}Most MB in each minute: {:.1?}", ended.stdout, peaks.map(|it| it.0));

    let [_, middle, last] = [0, 1, 2].map(|third| {
        let minutes = &peaks[third * MINUTES / 3..][..MINUTES / 3];
        minutes.iter().fold((0.0f64, 0), |most, it| (most.0.max(it.0), most.1.max(it.1)))
    });
    check(last.0 <= middle.0 * 1.03, format_args!("memory grew from {} MB to {} MB", middle.0, last.0))?;
    check(last.1 <= middle.1 + 2, format_args!("open files grew from {} to {}", middle.1, last.1))?;
    let report = report_of(folder.path(), &[])?;
    let first = fs::read_dir(&folder)?.flatten().map(|file| file.path()).min().context("no file")?;
    work.agrees_with(&report, span_of(&first, &report)?)?;
    equal("the sessions", report.sessions.len(), visits + steady)?;
    let lasting = report.sessions.iter().filter(|it| it.db_time_s + it.idle_s > 30.0).count();
    equal("the sessions that lasted", lasting, steady)
}
