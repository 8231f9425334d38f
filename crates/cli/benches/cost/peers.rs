//! Other ways to learn where a server's time goes.

use std::{
    collections::BTreeMap,
    path::Path,
    thread::sleep,
    time::{Duration, Instant},
};

use anyhow::{Context, Result};

use crate::{
    Bench,
    load::{Load, SELECT_ONLY, TPC_B},
    meter::{Tracer, cpu_seconds},
};

pub fn offcputime_and_runqlat(bench: &mut Bench) -> Result<()> {
    let load = Load::start(&bench.cluster, bench.clients(), SELECT_ONLY.1)?;
    let cost = |name, tracers: &[Tracer]| -> Result<f64> {
        let window = load.window(bench.seconds, &tracers.iter().map(Tracer::pid).collect::<Vec<_>>())?;
        let seconds = window.spent.in_all();
        let (percent, each) = (window.percent(seconds, bench.cpus), window.microseconds_each(seconds));
        println!(
            "{name}: cost {percent:.2}% of the machine, {each:.2} µs a transaction of {}",
            SELECT_ONLY.0
        );
        Ok(each)
    };
    let theirs = cost("offcputime and runqlat", &[Tracer::peer("offcputime")?, Tracer::peer("runqlat")?])?;
    let ours = cost("waitscope record", &[Tracer::record(&bench.cluster, &[])?])?;
    bench.judge(format_args!("ours as a share of theirs"), 100.0 * ours / theirs, 33.3, "%");
    Ok(())
}

const SAMPLE: &str = "SELECT coalesce(string_agg(coalesce(wait_event, 'CPU'), ','), '') FROM pg_stat_activity \
    WHERE state = 'active' AND application_name = 'pgbench'";

/// Gives the samples' seconds by wait event, and the CPU seconds of the sampler and its backend.
fn sample(bench: &Bench) -> Result<(BTreeMap<String, f64>, f64)> {
    const PERIOD: Duration = Duration::from_millis(10);
    let mut connection = bench.cluster.connect("sampler")?;
    let mut value = |sql: &str| -> Result<String> { connection.value(sql)?.context("it gave no row") };
    let backend = format!("/proc/{}", value("SELECT pg_backend_pid()")?);
    value(&format!("PREPARE sample AS {SAMPLE}; EXECUTE sample"))?;
    let spent = || cpu_seconds(Path::new(&backend)) + cpu_seconds(Path::new("/proc/thread-self"));
    let (began, before, mut seen) = (Instant::now(), spent(), BTreeMap::new());
    for tick in 1..=bench.seconds as u32 * 100 {
        for wait in value("EXECUTE sample")?.split(',').filter(|it| !it.is_empty()) {
            *seen.entry(wait.to_owned()).or_default() += PERIOD.as_secs_f64();
        }
        sleep((tick * PERIOD).saturating_sub(began.elapsed()));
    }
    Ok((seen, spent() - before))
}

pub fn sampling_the_activity_view(bench: &mut Bench) -> Result<()> {
    println!("Sampling pg_stat_activity 100 times a second, against a recording of the same seconds.");
    for (name, flags) in [SELECT_ONLY, TPC_B] {
        let _load = Load::start(&bench.cluster, bench.clients(), flags)?;
        let mut recorder = Tracer::record(&bench.cluster, &[])?;
        let (mut missed, cpu) = sample(bench)?;
        let report = recorder.report()?;
        let sampled: f64 = missed.values().sum();
        let scale = bench.seconds as f64 / report["duration_s"].as_f64().context("it has no duration")?;
        for row in report["profile"].as_array().into_iter().flatten() {
            // A sampler cannot tell running from waiting to run.
            let name = row["name"].as_str().unwrap_or_default().replace("CPU queue", "CPU");
            *missed.entry(name).or_default() -= row["seconds"].as_f64().unwrap_or(0.0) * scale;
        }
        let db_time = report["db_time_s"].as_f64().context("it has no DB time")? * scale;
        println!(
            "{name}: cost {:.2}% of the machine; its DB time is off by {:+.0}%, and its rows together by {:.0}% of DB time",
            100.0 * cpu / (bench.seconds * bench.cpus) as f64,
            100.0 * (sampled / db_time - 1.0),
            100.0 * missed.values().map(|seconds| seconds.abs()).sum::<f64>() / db_time,
        );
    }
    Ok(())
}
