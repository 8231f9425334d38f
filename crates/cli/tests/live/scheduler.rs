//! CPU and run-queue time against the kernel's own totals, with more clients than cores.

use std::{fs, thread::available_parallelism, time::Instant};

use anyhow::{Context, Result, ensure};

use crate::rig::{
    Rig, check,
    clients::{Client, together},
    pause,
    report::Rows,
    seconds_since, within,
};

/// Seconds on a CPU and in the run queue.
fn schedstat(task: &str) -> Result<[f64; 2]> {
    let line = fs::read_to_string(format!("/proc/{task}/schedstat"))?;
    let numbers: Vec<f64> = line.split_whitespace().map(str::parse).collect::<Result<_, _>>()?;
    Ok([numbers[0] / 1e9, numbers[1] / 1e9])
}

/// Seconds that the hypervisor took. The report calls them queue time, and schedstat nothing.
fn stolen() -> Result<f64> {
    let ticks: f64 =
        fs::read_to_string("/proc/stat")?.split_whitespace().nth(8).context("no steal")?.parse()?;
    Ok(ticks / 100.0)
}

fn grown(before: [f64; 2], after: [f64; 2]) -> [f64; 2] {
    [after[0] - before[0], after[1] - before[1]]
}

/// Gives the time that the client's calls took, less what the client itself spent running or queued.
fn keep_busy(client: &mut Client, rows: u32) -> Result<f64> {
    let (began, before) = (Instant::now(), schedstat("thread-self")?);
    let mut in_calls = 0.0;
    while seconds_since(began) < 2.0 {
        in_calls += client.run(&format!("SELECT count(*) FROM generate_series(1, {rows})"))?;
        // So that each request wakes its backend into the queue.
        pause(0.002);
    }
    client.until_asleep()?;
    Ok(in_calls - grown(before, schedstat("thread-self")?).iter().sum::<f64>())
}

pub fn cpu_and_queue_time_equal_procs(rig: &Rig) -> Result<()> {
    let count = 6 * available_parallelism()?.get();
    let cluster = rig.cluster(&[&format!("max_connections={}", count + 10)])?;
    let mut clients = (0..count).map(|_| Client::of(&cluster)).collect::<Result<Vec<_>>>()?;
    clients.iter().try_for_each(Client::until_asleep)?;
    let totals = |clients: &[Client]| -> Result<Vec<_>> {
        clients.iter().map(|client| schedstat(&client.pid.to_string())).collect()
    };
    let (before, stolen_before) = (totals(&clients)?, stolen()?);
    let recorder = rig.record(&cluster, &[])?;
    // Short calls queue mostly before they start, and long ones while they run.
    let sizes = [50_000, 50_000, 500].into_iter().cycle();
    let in_server = together(clients.iter_mut().zip(sizes), |(client, rows)| keep_busy(client, rows))?;
    let report = recorder.report()?;
    let (after, stolen) = (totals(&clients)?, stolen()? - stolen_before);

    let mut all_queued = 0.0;
    for (index, client) in clients.iter().enumerate() {
        let [cpu, queued] = grown(before[index], after[index]);
        let session = report.session(client.pid)?;
        let state = |part| session.profile.in_state(part) + session.idle.in_state(part);
        within(3.0, "on-CPU time", state("on CPU"), cpu..=cpu)?;
        within(3.0, "run-queue time", state("run queue"), queued..=queued + stolen + 0.01)?;
        let least = 0.97 * in_server[index] - stolen;
        check(session.db_time_s >= least, format_args!("DB time is {}, below {least}", session.db_time_s))?;
        all_queued += queued;
    }
    ensure!(all_queued > report.profile.seconds("CPU"), "the load made no queue");
    let row = report.profile.seconds("CPU queue");
    check(row > 0.8 * all_queued, format_args!("only {row} s of {all_queued} s queued are DB time"))
}

/// What a hypervisor takes cannot come off a next call here. Only a host that takes some puts this to the proof.
pub fn a_last_call_has_no_stolen_time_as_cpu_time(rig: &Rig) -> Result<()> {
    // The longest timer tick: the scheduler's total can be that far behind when a call ends.
    const TICK_S: f64 = 0.01;
    let cluster = rig.cluster(&["max_connections=160"])?;
    let mut clients = (0..150).map(|_| Client::of(&cluster)).collect::<Result<Vec<_>>>()?;
    clients.iter().try_for_each(Client::until_asleep)?;
    let recorder = rig.record(&cluster, &[])?;
    let mut used = Vec::new();
    for client in &mut clients {
        let before = schedstat(&client.pid.to_string())?;
        client.run("SELECT count(*) FROM (SELECT generate_series(1, 200000)) AS numbers")?;
        client.until_asleep()?;
        used.push(grown(before, schedstat(&client.pid.to_string())?)[0]);
    }
    let report = recorder.report()?;
    for (client, cpu) in clients.iter().zip(used) {
        let session = report.session(client.pid)?;
        let found = session.profile.in_state("on CPU") + session.idle.in_state("on CPU");
        check(found <= cpu + TICK_S, format_args!("on-CPU time is {found}, and the kernel's {cpu}"))?;
        // The kernel's total includes waking an idle CPU, which is queue time here.
        let runnable = found + session.profile.in_state("run queue");
        check(
            runnable >= 0.97 * cpu,
            format_args!("runnable for {runnable}, of the kernel's {cpu} on a CPU"),
        )?;
    }
    Ok(())
}
