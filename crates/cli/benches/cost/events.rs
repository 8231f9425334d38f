//! `disk` and `trace`, each beside the tool that people use in its place.

use std::{fs, process::Command};

use anyhow::{Context, Result, ensure};
use waitscope_lab::Loop;

use crate::{
    Bench,
    load::{Load, SELECT_ONLY},
    meter::{Spent, Tracer, waitscope},
    programs::{Stopped, patterns},
};

const ROUNDS: usize = 5;

fn median(mut figures: Vec<f64>) -> f64 {
    figures.sort_by(f64::total_cmp);
    figures[figures.len() / 2]
}

pub fn disk_beside_biolatency(bench: &mut Bench) -> Result<()> {
    let folder = tempfile::tempdir()?;
    let device = Loop::on_new(&folder.path().join("image"), 64 << 20, false)?;
    let reads = || -> Result<f64> {
        let stat = fs::read_to_string(format!("/sys/block/{}/stat", device.name()))?;
        Ok(stat.split_whitespace().next().context("it has no reads")?.parse()?)
    };
    let nanos_each = |tracer: Tracer| -> Result<f64> {
        let mut fio = Command::new("fio");
        fio.args([
            "--name=reads",
            "--rw=randread",
            "--direct=1",
            "--ioengine=libaio",
            "--iodepth=8",
            "--time_based",
        ]);
        fio.arg(format!("--runtime={}", bench.seconds.div_ceil(2 * ROUNDS)))
            .arg("--filename")
            .arg(device.path());
        let before = reads()?;
        let (spent, ended) = Spent::during(&[tracer.pid()], || Ok(fio.output()?))?;
        ensure!(ended.status.success(), "fio failed");
        Ok(1e9 * spent.in_all() / (reads()? - before))
    };
    let (mut ours, mut theirs) = (Vec::new(), Vec::new());
    for _ in 0..ROUNDS {
        ours.push(nanos_each(Tracer::start(waitscope().arg("disk"), "attached to")?)?);
        theirs.push(nanos_each(Tracer::peer("biolatency")?)?);
    }
    let (ours, theirs) = (median(ours), median(theirs));
    println!(
        "Random reads by fio, the median of {ROUNDS} rounds: disk {ours:.0} ns an I/O, biolatency {theirs:.0} ns"
    );
    bench.judge(format_args!("ours over theirs"), ours / theirs, 1.0, " times");
    Ok(())
}

fn trace(pid: u32) -> Result<Tracer> {
    Tracer::start(
        waitscope().args(["trace", "--no-logical", "-o", "output", &format!("--pid={pid}")]),
        "attached to",
    )
}

pub fn trace_beside_strace(bench: &mut Bench) -> Result<()> {
    let load = Load::start(&bench.cluster, 1, SELECT_ONLY.1)?;
    let backend = bench
        .cluster
        .connect("bench")?
        .value("SELECT max(pid) FROM pg_stat_activity WHERE application_name = 'pgbench'")?;
    let backend = backend.context("pgbench has no session")?;
    // On two CPUs, most of a call would be the waking of an idle one, which varies more than is measured here.
    for pid in [&backend, &load.pid().to_string()] {
        ensure!(Command::new("taskset").args(["-pc", "0", pid]).output()?.status.success(), "taskset failed");
    }
    let strace = || {
        Tracer::start(Command::new("strace").args(["-f", "-T", "-o", "output", "-p", &backend]), "attached")
    };
    let mut times = [const { Vec::new() }; 3];
    for turn in (0..3).cycle().take(3 * bench.seconds) {
        let mut tracer = [None, Some(true), Some(false)][turn]
            .map(|is_ours| if is_ours { trace(backend.parse()?) } else { strace() })
            .transpose()?;
        times[turn].push(1e6 / load.window(1, &[])?.rate());
        tracer.as_mut().map(Tracer::stop).transpose()?;
    }
    drop(load);
    let [alone, ours, theirs] = times.map(median);
    println!(
        "One session of {}, the median of {} rounds: {alone:.1} µs a call alone, {ours:.1} under trace, {theirs:.1} under strace -f -T",
        SELECT_ONLY.0, bench.seconds
    );
    bench.judge(
        format_args!("our delay as a share of strace's"),
        100.0 * (ours - alone) / (theirs - alone),
        5.0,
        "%",
    );
    storm(bench)
}

fn storm(bench: &mut Bench) -> Result<()> {
    const RATE: usize = 200_000;
    let (folder, calls) = (tempfile::tempdir()?, RATE * bench.seconds.div_ceil(2));
    let program = Stopped::start(Command::new(patterns(folder.path())?).args([
        "storm",
        &calls.to_string(),
        &RATE.to_string(),
    ]))?;
    let mut tracer = trace(program.pid())?;
    let took: f64 = program.run()?.trim().parse()?;
    tracer.stop()?;
    let shown = memchr::memmem::find_iter(&fs::read(tracer.output())?, "getppid").count();
    println!("{calls} system calls at {:.0} a second, written as text", calls as f64 / took);
    bench.judge(format_args!("missing from the output"), calls.abs_diff(shown) as f64, 0.0, "");
    Ok(())
}
