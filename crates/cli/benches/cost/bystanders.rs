//! What programs pay that run beside a recording and are no part of it.

use std::{
    fs,
    io::{Read, Write},
    os::unix::net::UnixStream,
    process::{Command, Stdio},
    thread,
    time::Instant,
};

use anyhow::{Context, Result};
use waitscope_recorder::Baseline;

use crate::{
    Bench,
    meter::{Spent, Tracer},
    server,
};

/// Of all CPUs together.
fn busy_seconds() -> Result<f64> {
    let stat = fs::read_to_string("/proc/stat")?;
    let ticks: Vec<f64> = stat.split_whitespace().skip(1).map_while(|it| it.parse().ok()).collect();
    Ok([0, 1, 2, 5, 6].map(|at| ticks[at]).iter().sum::<f64>() / 100.0)
}

fn run(command: &mut Command) -> Result<()> {
    command.stdout(Stdio::null()).stderr(Stdio::null()).status().map(drop).context("a program is missing")
}

/// Two threads that do nothing but wake each other.
fn ping_pong(seconds: usize) -> Result<()> {
    let ((mut near, mut far), began) = (UnixStream::pair()?, Instant::now());
    thread::spawn(move || while far.read_exact(&mut [0]).and_then(|()| far.write_all(&[0])).is_ok() {});
    while began.elapsed().as_secs() < seconds as u64 {
        near.write_all(&[0]).and_then(|()| near.read_exact(&mut [0]))?;
    }
    Ok(())
}

/// By the clock, which also sees the kernel's way into a probe. Each is the least of several turns.
pub fn time_of_a_system_call(bench: &mut Bench) -> Result<()> {
    const BYTES: u32 = 1_000_000;
    let mut least = [f64::MAX; 2];
    for is_recorded in [false, true].repeat(7) {
        let _recorder = is_recorded.then(|| Tracer::record(&bench.cluster, &[])).transpose()?;
        let began = Instant::now();
        // Not in this process, which has a second thread while it records: that alone slows a read.
        run(Command::new("dd").args(["if=/dev/zero", "of=/dev/null", "bs=1", &format!("count={BYTES}")]))?;
        let least = &mut least[usize::from(is_recorded)];
        *least = least.min(began.elapsed().as_secs_f64() * 1e9 / f64::from(2 * BYTES));
    }
    println!(
        "a system call of dd, by the clock: {:.0} ns alone, {:.0} ns beside a recording",
        least[0], least[1]
    );
    Ok(())
}

pub fn what_they_pay(bench: &mut Bench) -> Result<()> {
    let (other, seconds, clients) = (server()?, bench.seconds.div_ceil(4), bench.clients());
    let for_a_while = |words: &[&str]| run(Command::new("timeout").arg(seconds.to_string()).args(words));
    let pgbench =
        || run(other.command("pgbench").args(["-nS", &format!("-T{seconds}"), &format!("-c{clients}")]));
    type Work<'a> = &'a dyn Fn() -> Result<()>;
    let programs: [(&str, Work, bool); 4] = [
        ("md5sum", &|| for_a_while(&["md5sum", "/dev/zero"]), true),
        ("dd, a byte at a time", &|| for_a_while(&["dd", "if=/dev/zero", "of=/dev/null", "bs=1"]), true),
        ("another server under pgbench -S", &pgbench, true),
        ("two threads that only wake each other", &|| ping_pong(seconds), false),
    ];
    println!("Probe time as a share of the program's CPU time, while an idle server is recorded.");
    for (name, work, is_judged) in programs {
        let attached = Baseline::attach(false)?;
        let (empty, ()) = Spent::during(&[std::process::id()], work)?;
        drop(attached);
        let (recorder, before) = (Tracer::record(&bench.cluster, &[])?, busy_seconds()?);
        let (spent, ()) = Spent::during(&[recorder.pid()], work)?;
        let busy = busy_seconds()? - before;
        let [cost, net] = [0.0, spent.if_empty(&empty)].map(|less| 100.0 * (spent.in_probes() - less) / busy);
        println!("{name}: cost {cost:.2}%, net {net:.2}%");
        if is_judged {
            bench.judge(format_args!("cost"), cost, 1.0, "%");
        }
    }
    Ok(())
}
