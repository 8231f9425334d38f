//! `record` on a saturated server.

use std::{
    fs,
    thread::sleep,
    time::{Duration, Instant},
};

use anyhow::Result;

use crate::{
    Bench,
    load::{Load, OVER_TCP, SELECT_ONLY, TPC_B},
    meter::Tracer,
};

pub fn under_load(bench: &mut Bench) -> Result<()> {
    for ((name, flags), level, most) in [
        (SELECT_ONLY, "light", 2.5),
        (OVER_TCP, "light", 2.5),
        (TPC_B, "light", 2.0),
        (SELECT_ONLY, "io", 10.0),
    ] {
        let load = Load::start(&bench.cluster, bench.clients(), flags)?;
        let empty = load.with_empty_probes(bench.seconds, level == "io")?;
        let (mut recorder, began) = (Tracer::record(&bench.cluster, &["--detail", level])?, Instant::now());
        let window = load.window(bench.seconds, &[recorder.pid()])?;
        let (spent, megabytes) = (&window.spent, recorder.megabytes()?);
        let minutes = began.elapsed().as_secs_f64() / 60.0;
        let lost = recorder.report()?["cost"]["lost_events"].clone();
        let capture = fs::metadata(recorder.output())?.len() as f64 / 1e6 / minutes;
        let [probes, own, cost, of_empty] =
            [spent.in_probes(), spent.cpu, spent.in_all(), spent.if_empty(&empty.spent)]
                .map(|seconds| window.percent(seconds, bench.cpus));
        println!("{name} at {level}: {:.0} transactions a second, {lost} events lost", window.rate());
        println!(
            "  cost {cost:.2}% of the machine (probes {probes:.2}%, recorder {own:.2}%); empty probes {of_empty:.2}%"
        );
        for (probe, &(seconds, runs)) in
            spent.probes.iter().filter(|(_, it)| it.0 > spent.in_probes() / 100.0)
        {
            println!(
                "    {probe:<16}{:>6.2} runs a transaction, of {:.0} ns",
                runs / window.transactions,
                1e9 * seconds / runs
            );
        }
        println!("  memory {megabytes:.0} MB, capture {capture:.2} MB a minute");
        bench.judge(format_args!("net cost"), cost - of_empty, most, "%");
        if level == "light" {
            let recorder = Tracer::record(&bench.cluster, &["--without-probe=calls"])?;
            let least = load.window(bench.seconds.div_ceil(4), &[recorder.pid()])?;
            let net = least.percent(least.spent.in_all() - least.spent.if_empty(&empty.spent), bench.cpus);
            println!(
                "  net cost of sums by wait event alone, with no statements, causes or samples: {net:.2}%"
            );
        }
        if (name, level) == (SELECT_ONLY.0, "light") {
            bench.judge(format_args!("memory"), megabytes, 100.0, " MB");
            bench.judge(format_args!("capture"), capture, 2.0, " MB a minute");
        }
    }
    Ok(())
}

pub fn start(bench: &mut Bench) -> Result<()> {
    const RUNS: usize = 5;
    let _load = Load::start(&bench.cluster, bench.clients(), SELECT_ONLY.1)?;
    let (mut attached, mut written) = (Vec::new(), Vec::new());
    for _ in 0..RUNS {
        let (began, recorder) = (Instant::now(), Tracer::record(&bench.cluster, &[])?);
        attached.push(began.elapsed().as_secs_f64());
        let size = || fs::metadata(recorder.output()).map(|it| it.len());
        let heading = size()?;
        while size()? == heading {
            sleep(Duration::from_millis(5));
        }
        written.push(began.elapsed().as_secs_f64());
    }
    let [attached, written] = [attached, written].map(|mut times| {
        times.sort_by(f64::total_cmp);
        times[RUNS / 2]
    });
    println!(
        "Beside a saturated {}, the median of {RUNS} starts: its first second is written after {written:.2} s",
        SELECT_ONLY.0
    );
    bench.judge(format_args!("attached, and gathering data"), attached, 1.0, " s");
    Ok(())
}
