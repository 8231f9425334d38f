//! A slowdown that is planted between two recordings is found, and put in its row.

use std::process::Command;

use anyhow::{Context, Result};
use serde_json::Value;

use crate::rig::{
    Rig, check,
    clients::{Client, succeed, together},
    equal,
    recorder::{Capture, waitscope},
    within,
};

const CLIENTS: usize = 6;
const CALLS: usize = 40;

pub fn a_planted_slowdown_of_a_fifth_is_found_in_its_row(rig: &Rig) -> Result<()> {
    let cluster = rig.cluster(&[])?;
    let mut clients = (0..CLIENTS).map(|_| Client::of(&cluster)).collect::<Result<Vec<_>>>()?;
    for client in &mut clients {
        client.run("SELECT pg_sleep(0)")?;
        // A compiler beside the test must not hold a backend in the CPU queue for a tenth of its call.
        let renice = ["-n", "-20", "-p", &client.pid.to_string()];
        succeed(Command::new("renice").args(renice))?;
    }
    let mut record = |seconds: f64| -> Result<Capture> {
        let (recorder, sql) = (rig.record(&cluster, &[])?, format!("SELECT pg_sleep({seconds})"));
        together(&mut clients, |client| (0..CALLS).try_for_each(|_| client.run(&sql).map(drop)))?;
        recorder.stop()
    };
    let (before, after) = (record(0.080)?, record(0.096)?);

    let mut command = waitscope();
    let output = command
        .args(["diff", "--format=json", "--fail-over=10%"])
        .args([&before.path, &after.path])
        .output()?;
    let diff: Value = serde_json::from_slice(&output.stdout)?;
    let row = &diff["profile"][0];
    check(
        diff["verdict"] == "slower" && row["name"] == "PgSleep" && row["different"] == true,
        format_args!("{} {row}", diff["summary"]),
    )?;
    equal("the exit code", output.status.code(), Some(3))?;
    equal("executions", diff["b"]["executions"].as_u64(), Some((CLIENTS * CALLS) as u64))?;
    within(20.0, "the row's growth", row["change"]["value"].as_f64().context("no change")?, 0.016..=0.016)
}
