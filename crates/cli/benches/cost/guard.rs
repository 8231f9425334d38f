//! What `guard` adds to a statement, by a client's clock. It guards one session, and the peer is another, which has
//! no probe. Their calls alternate.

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

fn microseconds(client: &mut Client, sql: &str) -> Result<f64> {
    let began = Instant::now();
    client.connection.run(sql)?;
    Ok(1e6 * seconds_since(began))
}

fn quantile(values: &[f64], share: f64) -> f64 {
    let mut values = values.to_vec();
    values.sort_by(f64::total_cmp);
    values[(share * (values.len() - 1) as f64) as usize]
}

/// The second's median time, and how much longer the first takes in each pair of calls.
fn compare([guarded, peer]: &mut [Client; 2], sql: [&str; 2], pairs: usize) -> Result<(f64, Vec<f64>)> {
    let (mut alone, mut added) = (Vec::new(), Vec::new());
    for _ in 0..pairs {
        let (with, without) = (microseconds(guarded, sql[0])?, microseconds(peer, sql[1])?);
        alone.push(without);
        added.push(with - without);
    }
    Ok((quantile(&alone, 0.5), added))
}

pub fn added_to_a_statement(bench: &mut Bench) -> Result<()> {
    const REWRITES: usize = 500;
    let (rules, limited) = (hundred_rules(), format!("{MATCHED} LIMIT 1"));
    // On one CPU, no wake-up from idle blurs the few microseconds.
    let (all, mut one) = (sched_getaffinity(Pid::from_raw(0))?, CpuSet::new());
    one.set(0)?;
    let (mut alone, mut added, mut rewritten, mut first) = (Vec::new(), Vec::new(), Vec::new(), Vec::new());
    for round in 0..bench.seconds {
        let mut sessions = [Client::of(&bench.cluster)?, Client::of(&bench.cluster)?];
        sessions.rotate_left(round % 2);
        compare(&mut sessions, [&limited, &limited], 100)?;
        let guard = Guard::enforce(sessions[0].pid, &rules)?;
        for pid in [0, sessions[0].pid, sessions[1].pid] {
            sched_setaffinity(Pid::from_raw(pid.cast_signed()), &one)?;
        }
        let (usual, longer) = compare(&mut sessions, [UNMATCHED; 2], 10_000)?;
        let (_, times) = compare(&mut sessions, [MATCHED, &limited], REWRITES)?;
        sched_setaffinity(Pid::from_raw(0), &all)?;
        anyhow::ensure!(guard.stop()?.totals["rules"][99]["changed"] == REWRITES, "not all were rewritten");
        alone.push(usual);
        added.push(quantile(&longer, 0.5));
        first.push(times[0]);
        rewritten.extend(times);
    }
    let (alone, [low, middle, high]) =
        (quantile(&alone, 0.5), [0.0, 0.5, 1.0].map(|it| quantile(&added, it)));
    println!(
        "A select by key takes {alone:.1} µs alone, and {:.3} times that past 100 rules; rounds added {low:.2} to {high:.2} µs",
        1.0 + middle / alone
    );
    bench.judge(format_args!("added to one that does not match"), middle, 3.0, " µs");
    let cases =
        [("median", &rewritten, 0.5), ("99th percentile", &rewritten, 0.99), ("the very first", &first, 0.5)];
    for (what, times, share) in cases {
        bench.judge(
            format_args!("added to one that is rewritten, {what}"),
            quantile(times, share) / 1e3,
            2.0,
            " ms",
        );
    }
    Ok(())
}
