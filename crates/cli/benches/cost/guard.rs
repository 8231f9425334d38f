//! What `guard` adds to a statement, by a client's clock. The peer is the same session without it, in rounds that alternate.

use std::time::Instant;

use anyhow::Result;
use nix::{
    sched::{CpuSet, sched_getaffinity, sched_setaffinity},
    unistd::Pid,
};

use crate::{
    Bench,
    rig::{
        clients::Client,
        guard::{Guard, rule},
        seconds_since,
    },
};

const UNMATCHED: &str = "SELECT abalance FROM pgbench_accounts WHERE aid = 123456";
const MATCHED: &str = "SELECT abalance FROM pgbench_accounts WHERE aid = 7 /* report */";

fn hundred_rules() -> String {
    let unmatched = |number| match number % 4 {
        0 => format!("contains = 'FROM pgbench_accounts_{number} WHERE'"),
        1 => format!("exact = 'SELECT abalance FROM pgbench_accounts WHERE bid = {number}'"),
        2 => format!(r"regex = '(?i)^select (.*) from orders_{number}\b'"),
        _ => format!("statement = '{:016x}'", 2000 * number),
    };
    let others = (1..100).map(|number| rule(&format!("rule-{number}"), "block", &unmatched(number)));
    others.collect::<String>() + &rule("cap", "rewrite", "contains = '/* report */'\nto = '$0 LIMIT 1'")
}

fn microseconds(client: &mut Client, sql: &str, times: usize) -> Result<Vec<f64>> {
    let mut once = |_| {
        let began = Instant::now();
        client.connection.run(sql).map(|()| 1e6 * seconds_since(began))
    };
    Ok((0..times).map(&mut once).collect::<Result<_, _>>()?)
}

fn quantile(mut values: Vec<f64>, share: f64) -> f64 {
    values.sort_by(f64::total_cmp);
    values[(share * (values.len() - 1) as f64) as usize]
}

pub fn added_to_a_statement(bench: &mut Bench) -> Result<()> {
    let (mut client, rules) = (Client::of(&bench.cluster)?, hundred_rules());
    // On one CPU, no wake-up from idle blurs the few microseconds.
    let (all, mut one) = (sched_getaffinity(Pid::this())?, CpuSet::new());
    one.set(0)?;
    sched_setaffinity(Pid::from_raw(client.pid.cast_signed()), &one)?;
    let measure = |client: &mut Client| {
        sched_setaffinity(Pid::this(), &one)?;
        let times = [microseconds(client, UNMATCHED, 5000)?, microseconds(client, MATCHED, 500)?];
        sched_setaffinity(Pid::this(), &all)?;
        anyhow::Ok(times)
    };
    let (mut alone, mut added, mut matched, mut first) = (Vec::new(), Vec::new(), Vec::new(), Vec::new());
    for _ in 0..bench.seconds {
        let [without, _] = measure(&mut client)?.map(|it| quantile(it, 0.5));
        let guard = Guard::enforce(bench.cluster.pid(), &rules)?;
        let [with, rewritten] = measure(&mut client)?;
        let mut newcomer = Client::of(&bench.cluster)?;
        microseconds(&mut newcomer, UNMATCHED, 3)?;
        first.push(microseconds(&mut newcomer, MATCHED, 1)?[0] - without);
        anyhow::ensure!(guard.stop()?.totals["rules"][99]["changed"] == 501, "not all were rewritten");
        alone.push(without);
        added.push(quantile(with, 0.5) - without);
        matched.extend(rewritten.into_iter().map(|it| it - without));
    }
    let [alone, low, middle, high] = [(&alone, 0.5), (&added, 0.25), (&added, 0.5), (&added, 0.75)]
        .map(|(it, share)| quantile(it.clone(), share));
    println!(
        "A select by key takes {alone:.1} µs alone, and {:.3} times that past 100 rules; half of the rounds added {low:.2} to {high:.2} µs",
        1.0 + middle / alone
    );
    bench.judge(format_args!("added to one that does not match"), middle, 3.0, " µs");
    for (what, times, share) in
        [("median", &matched, 0.5), ("99th percentile", &matched, 0.99), ("a session's first", &first, 0.5)]
    {
        bench.judge(
            format_args!("added to one that is rewritten, {what}"),
            quantile(times.clone(), share) / 1e3,
            2.0,
            " ms",
        );
    }
    Ok(())
}
