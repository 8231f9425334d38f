//! The CPU time that `lab io` takes to send an operation, beside pgbench's for the same prepared statement.

use std::{fs, process::Command};

use anyhow::{Context, Result, ensure};
use nix::sys::{
    resource::{UsageWho, getrusage},
    time::TimeValLike,
};
use waitscope_analysis::lab::LabFile;

use crate::{Bench, rig::recorder::waitscope};

const PAIRS: usize = 5;
/// One block an operation leaves the generator the most to do.
const LOAD: [&str; 5] = ["lab", "io", "--mode=logical", "--working-set=8M", "--blocks=1"];
/// The statement is the lab's own. Nothing is added to the first id, which spares pgbench a step.
const PGBENCH_SCRIPT: &str = "\\set id random(1, 1024)\nSTATEMENT;\n";

/// Gives what it printed, and the CPU microseconds of its whole process.
fn spend(command: &mut Command) -> Result<(String, f64)> {
    let spent = || {
        getrusage(UsageWho::RUSAGE_CHILDREN).map(|it| (it.user_time() + it.system_time()).num_microseconds())
    };
    let (before, output) = (spent()?, command.output()?);
    ensure!(output.status.success(), "{command:?} failed: {}", String::from_utf8_lossy(&output.stderr));
    Ok((String::from_utf8(output.stdout)?, (spent()? - before) as f64))
}

fn median(mut values: Vec<f64>) -> f64 {
    values.sort_by(f64::total_cmp);
    values[values.len() / 2]
}

pub fn load_beside_pgbench(bench: &mut Bench) -> Result<()> {
    let (sql, _) = spend(waitscope().args(LOAD).args(["--sessions=1", "--print-sql"]))?;
    let (creation, removal) = sql.trim_end().rsplit_once('\n').context("the SQL has one line")?;
    let statement =
        creation.lines().find_map(|line| line.strip_prefix("PREPARE reading AS ")?.strip_suffix(';'));
    let statement = statement.context("the SQL has no query")?.replace("$1", ":id").replace("$2", ":id");
    let settings = creation.lines().filter_map(|line| line.strip_prefix("SET ")?.strip_suffix(';'));
    let options: Vec<_> = settings.map(|setting| format!("--{}", setting.replace(' ', ""))).collect();
    let [setup, script] = ["lab.sql", "lab.pgbench"].map(|name| bench.cluster.folder().join(name));
    fs::write(&setup, creation)?;
    fs::write(&script, PGBENCH_SCRIPT.replace("STATEMENT", &statement))?;
    spend(bench.cluster.command("psql").args(["-Xq", "-f"]).arg(setup))?;

    let seconds = bench.seconds.div_ceil(PAIRS);
    for sessions in [1, 8] {
        let ours = || -> Result<f64> {
            let mut lab = waitscope();
            lab.args(LOAD).args(["--no-record", "--repeats=1", "--warm-ups=0", "-o-", "--connect"]);
            lab.args([
                bench.cluster.conninfo(),
                format!("--sessions={sessions}"),
                format!("--duration={seconds}"),
            ]);
            let (file, spent) = spend(&mut lab)?;
            Ok(spent / serde_json::from_str::<LabFile>(&file)?.cases[0].runs[0].operations as f64)
        };
        let theirs = |threads: usize| -> Result<f64> {
            let mut pgbench = bench.cluster.command("pgbench");
            pgbench.args([format!("-c{sessions}"), format!("-j{threads}"), format!("-T{seconds}")]);
            let (said, spent) = spend(
                pgbench.args(["-n", "-Mprepared", "-f"]).arg(&script).env("PGOPTIONS", options.join(" ")),
            )?;
            let sent = said
                .lines()
                .find_map(|line| line.strip_prefix("number of transactions actually processed: "));
            Ok(spent / sent.context("pgbench gave no count")?.parse::<f64>()?)
        };
        // pgbench can serve several sessions from one thread, so it is given whichever is cheaper.
        let round =
            |_| Ok((ours()?, if sessions > 1 { theirs(sessions)?.min(theirs(1)?) } else { theirs(1)? }));
        let pairs = (0..PAIRS).map(round).collect::<Result<Vec<_>>>()?;
        let ratio = median(pairs.iter().map(|(ours, theirs)| ours / theirs).collect());
        let (ours, theirs) = pairs.into_iter().unzip();
        let (ours, theirs) = (median(ours), median(theirs));
        let what =
            format!("{sessions} at a time, {ours:.1} µs of CPU an operation beside pgbench's {theirs:.1} µs");
        bench.judge(format_args!("{what}"), ratio, 1.0, " times");
    }
    Ok(bench.cluster.connect("bench")?.run(removal)?)
}
