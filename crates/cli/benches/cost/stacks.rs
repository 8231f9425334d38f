//! Sampling stacks, beside perf.

use std::{fs, process::Command};

use anyhow::{Context, Result};
use nix::sys::resource::{UsageWho, getrusage};
use serde_json::Value;
use waitscope_host::Host;

use crate::{
    Bench,
    load::{Load, SELECT_ONLY},
    meter::{Tracer, waitscope},
    rig::clients::succeed,
};

/// What it printed, and its CPU seconds from its start to its end.
fn run(command: &mut Command) -> Result<(String, f64)> {
    let used = || -> Result<f64> {
        let usage = getrusage(UsageWho::RUSAGE_CHILDREN)?;
        let times = [usage.user_time(), usage.system_time()];
        Ok(times.iter().map(|it| it.tv_sec() as f64 + it.tv_usec() as f64 / 1e6).sum())
    };
    let (before, printed) = (used()?, succeed(command)?);
    Ok((printed, used()? - before))
}

pub fn beside_perf(bench: &mut Bench) -> Result<()> {
    let (load, folder) = (Load::start(&bench.cluster, bench.clients(), SELECT_ONLY.1)?, tempfile::tempdir()?);
    let (server, seconds) = (bench.cluster.pid(), bench.seconds);
    let percent = |cpu: f64| 100.0 * cpu / (seconds * bench.cpus) as f64;
    let children = waitscope_engines::children(&Host::local(), server);
    let pids = Vec::from_iter(children.iter().map(|it| it.pid).chain([server]).map(|pid| pid.to_string()));
    let in_folder = |arguments: &[&str]| {
        let mut perf = Command::new("perf");
        perf.current_dir(folder.path()).arg("--buildid-dir").arg(folder.path().join("cache")).args(arguments);
        perf
    };
    let record = [
        "record",
        "-o",
        "data",
        "-F99",
        "--call-graph=dwarf",
        "-p",
        &pids.join(","),
        "sleep",
        &seconds.to_string(),
    ];
    // The first run fills its cache of programs.
    run(&mut in_folder(&[&record[..8], &["1"]].concat()))?;
    let (_, perf) = run(&mut in_folder(&record))?;
    let perf_bytes = fs::metadata(folder.path().join("data"))?.len() as f64;
    println!(
        "perf record --call-graph dwarf: {perf:.3} s of CPU, {:.2}% of the machine, without its time in the server's \
         interrupts; {:.1} MB",
        percent(perf),
        perf_bytes / 1e6
    );

    let (pid, duration) = (format!("--pid={server}"), format!("--duration={seconds}s"));
    let (printed, own) = run(waitscope().args(["cpu", "--format=json", &pid, &duration]))?;
    let cpu: Value = serde_json::from_str(&printed)?;
    let cost = |part: &str| cpu["cost"][part].as_f64().context("it states no cost");
    let (ours, probes) = (own + cost("probe_s")?, cost("probe_s")?);
    println!(
        "waitscope cpu: {ours:.3} s of CPU, {:.2}% of the machine: probes {probes:.3} s, unwinding and naming {:.3} s, \
         and the rest to start and end; {} samples",
        percent(ours),
        cost("recorder_s")?,
        cpu["samples"]
    );

    let mut recorded = Vec::new();
    for flags in [&[][..], &["--stacks"]] {
        let mut tracer = Tracer::record(&bench.cluster, flags)?;
        let window = load.window(seconds, &[tracer.pid()])?;
        tracer.stop()?;
        let (cost, bytes) =
            (window.percent(window.spent.in_all(), bench.cpus), fs::metadata(tracer.output())?.len());
        println!(
            "waitscope record {}: cost {cost:.2}% of the machine; {:.2} MB",
            flags.concat(),
            bytes as f64 / 1e6
        );
        recorded.push(bytes as f64);
    }
    drop(load);
    let (_, naming) = run(&mut in_folder(&["script", "-i", "data", "--no-inline"]))?;
    println!("perf script then takes {naming:.2} s of CPU to unwind and name its samples");
    bench.judge(format_args!("cpu's cost as a share of perf record's"), 100.0 * ours / perf, 100.0, "%");
    bench.judge(
        format_args!("a capture with stacks as a share of perf's file"),
        100.0 * recorded[1] / perf_bytes,
        100.0,
        "%",
    );
    Ok(())
}
