//! How long `waitscope report` takes on large SQL traces, beside `md5sum` on the same files.
//!
//! `./dev bench traces` runs it. It needs 1.1 GB in the folder for temporary files.

#[path = "shared/timed.rs"]
mod timed;
#[allow(dead_code, reason = "shared with the file tests, which use more of it")]
#[path = "../tests/files/oracle/tracer.rs"]
mod tracer;

use std::{fs::File, io::Write, path::Path, process::ExitCode};

use anyhow::Result;
use timed::run;
use tracer::{CLIENT, READ, Tracer};

const SIZE: usize = 1_000_000_000;
const RUNS: usize = 3;
const MOST_MEGABYTES: f64 = 200.0;
const CURSOR: u64 = 140_386_304_541_280;

struct Shape {
    name: &'static str,
    write: fn(&mut Tracer, u64),
    /// Whether it has to be as quick as `md5sum`. All have to stay small and scale.
    is_timed: bool,
}

const SHAPES: [Shape; 4] = [
    Shape { name: "mixed calls", write: mixed, is_timed: true },
    Shape {
        name: "one long call",
        write: |tracer, round| tracer.wait(CURSOR, READ, 200 + round % 997),
        is_timed: true,
    },
    Shape {
        name: "new literals",
        write: |tracer, round| {
            tracer.query(CURSOR, &format!("select total, state from orders where id = {round}"), "1", 2)
        },
        is_timed: false,
    },
    Shape {
        name: "new statements",
        write: |tracer, round| {
            tracer.query(
                CURSOR + 8 * round,
                &format!("select total, state from orders_{round} where id = :1"),
                "1",
                2,
            )
        },
        is_timed: false,
    },
];

/// Queries with binds and plans, and now and then a procedure that commits.
fn mixed(tracer: &mut Tracer, round: u64) {
    let which = round % 50;
    tracer.query(
        CURSOR + 8 * which,
        &format!("select total, state from orders_{which} where id = :1"),
        &round.to_string(),
        round % 5,
    );
    if which == 0 {
        tracer.statement(1, "begin settle(:1); end;");
        tracer.call("EXEC", 1, 400, 1, |tracer| {
            tracer.statement(2, "insert into ledger values (:b1)");
            (0..20).for_each(|_| tracer.call("EXEC", 2, 90, 1, |tracer| tracer.wait(2, READ, 350)));
            tracer.commit();
        });
        tracer.wait(1, "log file sync", 900);
        tracer.wait(1, CLIENT, 250);
    }
}

fn write(path: &Path, shape: &Shape, size: usize) -> Result<()> {
    let (mut file, mut tracer, mut written) = (File::create(path)?, Tracer::new(101, 0), 0);
    let mut rounds = 0..;
    while written < size {
        rounds.by_ref().take(1000).for_each(|round| (shape.write)(&mut tracer, round));
        file.write_all(tracer.text.as_bytes())?;
        written += tracer.text.len();
        tracer.text.clear();
    }
    Ok(file.sync_all()?)
}

fn main() -> Result<ExitCode> {
    let folder = tempfile::tempdir()?;
    let [large, small] = ["large.trc", "small.trc"].map(|name| folder.path().join(name));
    println!(
        "Traces of 1 GB in the page cache; the best of {RUNS} alternating runs. Growth is from a tenth of the size.\n"
    );
    println!("Trace            md5sum  report  Ratio  Growth  Memory");
    let mut all_met = true;
    for shape in &SHAPES {
        write(&large, shape, SIZE)?;
        write(&small, shape, SIZE / 10)?;
        let (mut best, mut megabytes) = ([f64::MAX; 3], 0.0f64);
        for _ in 0..RUNS {
            let report = |path| run(env!("CARGO_BIN_EXE_waitscope"), &["report"], path);
            let runs = [run("md5sum", &[], &large)?, report(&large)?, report(&small)?];
            best.iter_mut().zip(runs).for_each(|(best, (seconds, _))| *best = best.min(seconds));
            megabytes = megabytes.max(runs[1].1);
        }
        let [peer, own, tenth] = best;
        let met = (own <= peer || !shape.is_timed) && own <= 11.0 * tenth && megabytes < MOST_MEGABYTES;
        all_met &= met;
        let verdict = if met { "met" } else { "MISSED" };
        println!(
            "{:<15}{peer:>6.2} s{own:>6.2} s{:>7.2}{:>8.1}{megabytes:>5.0} MB  {verdict}",
            shape.name,
            own / peer,
            own / tenth
        );
    }
    println!(
        "{:<31}{:>7.2}{:>8.1}{MOST_MEGABYTES:>5.0} MB  (the ratio for the first two)",
        "  target", 1.0, 11.0
    );
    Ok(ExitCode::from(if all_met { 0 } else { 3 }))
}
