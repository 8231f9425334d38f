//! Executions equal what the client sent.

use std::{os::unix::net::UnixStream, process::Command};

use anyhow::Result;
use waitscope_lab::Cluster;

use crate::rig::{
    Rig, check,
    clients::{loopback, pgbench, pgbench_script, start_tls, succeed},
    equal, mentions,
    wire::{Wire, message, query},
};

const TRANSACTION: [&str; 7] = [
    "BEGIN",
    "UPDATE pgbench_accounts",
    "SELECT abalance",
    "UPDATE pgbench_tellers",
    "UPDATE pgbench_branches",
    "INSERT INTO pgbench_history",
    "END",
];

/// Gives the ids of the statements.
fn count_tpcb(rig: &Rig, cluster: &Cluster, mut command: Command) -> Result<Vec<String>> {
    let recorder = rig.record(cluster, &[])?;
    let sent = pgbench(command.args(["--client=8", "--jobs=2", "--transactions=250"]))?;
    let report = recorder.report()?;
    let count = |text: &&str| {
        let statement = report.statement(text)?;
        equal(&format!("executions of {text} by {command:?}"), statement.executions, Some(sent))?;
        Ok(statement.id.clone())
    };
    TRANSACTION.iter().map(count).collect()
}

pub fn equal_what_pgbench_sent_in_every_protocol(rig: &Rig) -> Result<()> {
    let cluster = rig.cluster(&[])?;
    succeed(cluster.command("pgbench").arg("--initialize"))?;
    let mut ids = Vec::new();
    for protocol in ["simple", "extended", "prepared"] {
        let mut command = cluster.command("pgbench");
        command.args(["--protocol", protocol]);
        ids.push(count_tpcb(rig, &cluster, command)?);
    }
    check(ids.iter().all(|each| *each == ids[0]), format_args!("the protocols give different ids: {ids:?}"))
}

pub fn are_counted_through_tls(rig: &Rig) -> Result<()> {
    let [listen, port] = loopback()?;
    let mut cluster = rig.cluster(&[&listen, &port])?;
    start_tls(&mut cluster)?;
    succeed(cluster.command("pgbench").arg("--initialize"))?;
    let mut command = cluster.command("pgbench");
    command.args(["--protocol=prepared", "--host=127.0.0.1"]).env("PGSSLMODE", "require");
    count_tpcb(rig, &cluster, command).map(drop)
}

pub fn a_large_result_is_one(rig: &Rig) -> Result<()> {
    let cluster = rig.cluster(&[])?;
    let recorder = rig.record(&cluster, &[])?;
    let mut sent = 0;
    for protocol in ["simple", "extended", "prepared"] {
        let mut command = pgbench_script(&cluster, "SELECT repeat('x', 200) FROM generate_series(1, 50000)")?;
        sent += pgbench(command.args(["--transactions=2", "--protocol", protocol]))?;
    }
    equal("executions", recorder.report()?.statement("repeat")?.executions, Some(sent))
}

pub fn a_pipeline_is_counted_and_declared(rig: &Rig) -> Result<()> {
    let cluster = rig.cluster(&[])?;
    let script =
        "\\startpipeline\nSELECT 1 AS first;\nSELECT 2 AS middle;\nSELECT 3 AS last;\n\\endpipeline\n";
    let recorder = rig.record(&cluster, &[])?;
    let sent = pgbench(pgbench_script(&cluster, script)?.args(["--transactions=50", "--protocol=extended"]))?;
    let report = recorder.report()?;
    for text in ["first", "middle", "last"] {
        equal(text, report.statement(&format!("AS {text}"))?.executions, Some(sent))?;
    }
    mentions(&report.all_warnings(), &["pipelined", &format!(": {}.", 2 * sent)])
}

pub fn a_long_copy_is_one_and_a_function_call_none(rig: &Rig) -> Result<()> {
    let cluster = rig.cluster(&[])?;
    let mut client =
        Wire::log_in_over(UnixStream::connect(cluster.folder().join(".s.PGSQL.5432"))?, "copier")?;
    client.call(&query("CREATE TABLE lines (line text)"))?;
    let recorder = rig.record(&cluster, &[])?;
    let copy = [
        message(b'P', b"\0COPY lines FROM STDIN\0\0\0"),
        message(b'B', &[0; 8]),
        message(b'E', &[0; 5]),
        message(b'S', b""),
        message(b'd', "a line\n".repeat(3000).as_bytes()),
        message(b'c', b""),
        message(b'S', b""),
    ];
    (0..3).try_for_each(|_| client.call(&copy.concat()))?;
    client.call(&sleep_by_function_call("0.01"))?;
    equal("executions", recorder.report()?.statement("COPY lines")?.executions, Some(3))
}

pub fn sleep_by_function_call(seconds: &str) -> Vec<u8> {
    const PG_SLEEP: u32 = 2626;
    let (one_as_text, length) = ([0, 0, 0, 1], (seconds.len() as u32).to_be_bytes());
    message(b'F', &[&PG_SLEEP.to_be_bytes()[..], &one_as_text, &length, seconds.as_bytes(), &[0, 0]].concat())
}
