//! Many sessions, and many statements.

use std::{fs, thread::sleep, time::Duration};

use anyhow::{Context, Result};
use serde_json::Value;

use crate::{
    Bench,
    load::Load,
    meter::{Spent, Tracer},
};

const MANY: usize = 1000;

/// pgbench puts the number into the text, where it is part of a name.
const NEW_STATEMENTS: &str = "\\set id random(1, 1000000)
\\set name random(1, 100000)
SELECT abalance AS c:name FROM pgbench_accounts WHERE aid = :id;
";

pub fn idle_connections(bench: &mut Bench) -> Result<()> {
    let _connections: Vec<_> = (0..MANY).map(|_| bench.cluster.connect("idle")).collect::<Result<_, _>>()?;
    let recorder = Tracer::record(&bench.cluster, &[])?;
    sleep(Duration::from_secs(2));
    let (spent, ()) = Spent::during(&[recorder.pid()], || {
        sleep(Duration::from_secs(bench.seconds as u64));
        Ok(())
    })?;
    println!("{MANY} idle connections");
    bench.judge(format_args!("cost"), 100.0 * spent.in_all() / bench.seconds as f64, 0.2, "% of a CPU");
    bench.judge(format_args!("memory"), recorder.megabytes()?, 100.0, " MB");
    Ok(())
}

fn number(value: &Value) -> Result<f64> {
    value.as_f64().context("the report lacks a figure")
}

pub fn sessions_and_statements(bench: &mut Bench) -> Result<()> {
    let script = bench.cluster.folder().join("statements.sql");
    fs::write(&script, NEW_STATEMENTS)?;
    let script = format!("--file={}", script.display());
    let mut first: Option<[f64; 2]> = None;
    for (name, clients, flag) in
        [("10 sessions", 10, "-S"), ("1,000 sessions", MANY, "-S"), ("100,000 statements", 10, &script)]
    {
        let load = Load::start(&bench.cluster, clients, &[flag])?;
        let empty = load.with_empty_probes(2 * bench.seconds, false)?;
        let mut recorder = Tracer::record(&bench.cluster, &[])?;
        let window = load.window(bench.seconds, &[recorder.pid()])?;
        let (megabytes, report) = (recorder.megabytes()?, recorder.report()?);
        let costs = [
            window.microseconds_each(window.spent.in_all()),
            empty.microseconds_each(empty.spent.in_probes()),
        ];
        println!(
            "{name}: {:.2} µs a call (recorder {:.2}), empty probes {:.2} µs; {:.0} calls a second, {megabytes:.0} MB, {} statements, {} events lost",
            costs[0],
            window.microseconds_each(window.spent.cpu),
            costs[1],
            window.rate(),
            report["statements"].as_array().map_or(0, Vec::len),
            report["cost"]["lost_events"],
        );
        let lives = clients as f64 * number(&report["duration_s"])?;
        let charged = number(&report["db_time_s"])? + number(&report["idle_s"])?;
        bench.judge(
            format_args!("DB time and idle time differ from the sessions' lives by"),
            100.0 * (charged / lives - 1.0).abs(),
            0.1,
            "%",
        );
        if let Some([own, bare]) = first {
            bench.judge(
                format_args!("growth over that of empty probes"),
                costs[0] / own / (costs[1] / bare),
                1.5,
                " times",
            );
        }
        first.get_or_insert(costs);
    }
    Ok(())
}
