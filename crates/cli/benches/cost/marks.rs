//! What probes on a server's own functions cost. The kernel's statistics leave their traps out, so the
//! figures are the recorder's own, and are checked against the clock.

use std::{
    sync::atomic::{AtomicBool, Ordering},
    thread,
    time::Instant,
};

use anyhow::{Context, Result};
use waitscope_lab::{MariaDb, MariaDbSession};

use crate::{
    Bench,
    meter::Tracer,
    rig::{
        clients::joined,
        oracle::{Home, Layout, Setup, Step, Wait},
        pause, seconds_since,
    },
    throughput,
};

/// The recording's cost and its length, in seconds.
fn cost(recorder: &mut Tracer) -> Result<(f64, f64)> {
    let report = recorder.report()?;
    report["cost"]["cpu_s"].as_f64().zip(report["duration_s"].as_f64()).context("the report has no cost")
}

fn selects_a_second(observer: &mut MariaDbSession, seconds: f64) -> Result<f64> {
    let mut count =
        || Ok::<f64, anyhow::Error>(observer.rows("SHOW GLOBAL STATUS LIKE 'Com_select'")?[0][1].parse()?);
    let (before, began) = (count()?, Instant::now());
    pause(seconds);
    Ok((count()? - before) / seconds_since(began))
}

pub fn of_mariadb(bench: &mut Bench) -> Result<()> {
    const LOAD: &str = "MariaDB, selects by key";
    let server = MariaDb::start(&[])?;
    let mut observer = server.connect()?;
    observer
        .run("CREATE TABLE t (id int PRIMARY KEY, n int) SELECT seq AS id, 0 AS n FROM seq_1_to_100000")?;
    let batch: String =
        (0..500).map(|_| format!("SELECT n FROM t WHERE id = {};\n", fastrand::u32(1..100_000))).collect();
    let is_over = AtomicBool::new(false);
    let client = || {
        let mut session = server.connect()?;
        while !is_over.load(Ordering::Relaxed) {
            session.run(&batch)?;
        }
        Ok(())
    };
    let mut measure = || {
        let mut recorder = Tracer::record_pid(server.pid(), &[])?;
        let (rate, megabytes) =
            (selects_a_second(&mut observer, bench.seconds as f64)?, recorder.megabytes()?);
        let (cost, seconds) = cost(&mut recorder)?;
        println!(
            "{LOAD}: {rate:.0} a second; cost {:.2}% of the machine, {:.1} µs a call; memory {megabytes:.0} MB",
            100.0 * cost / seconds / bench.cpus as f64,
            1e6 * cost / seconds / rate
        );
        throughput::compare(LOAD, throughput::rounds(bench), server.pid(), || {
            selects_a_second(&mut observer, 1.0)
        })
    };
    thread::scope(|scope| {
        let clients: Vec<_> = (0..bench.clients()).map(|_| scope.spawn(client)).collect();
        let measured = measure();
        is_over.store(true, Ordering::Relaxed);
        clients.into_iter().try_for_each(|client| joined(client.join())).and(measured)
    })
}

pub fn of_the_oracle_stand_in(bench: &mut Bench) -> Result<()> {
    let waits = 50_000 * bench.seconds as u64;
    let instance = Home::build(Layout::V19, &[])?.start("ORCL", &Setup::default())?;
    let mut session = instance.connect()?;
    let mut microseconds_each = || {
        let began = Instant::now();
        session.run(&[Step::SqlTrace(false), Step::Burst(Wait::of("latch free", 0.0), waits)])?;
        Ok::<_, anyhow::Error>(1e6 * seconds_since(began) / waits as f64)
    };
    let alone = microseconds_each()?;
    for level in ["light", "io"] {
        let mut recorder = Tracer::record_pid(instance.pmon, &["--detail", level])?;
        let (slower, (cost, _)) = (microseconds_each()? - alone, cost(&mut recorder)?);
        let cost = 1e6 * cost / waits as f64;
        println!(
            "A wait of the stand-in at {level}: {slower:.2} µs longer by the clock; cost {cost:.2} µs, with the recorder"
        );
        bench.judge(
            format_args!("the delay, as a share of the cost that is reported"),
            100.0 * slower / cost,
            110.0,
            "%",
        );
    }
    Ok(())
}
