//! The stacks of sleeps and of system calls, against planted waits.

use anyhow::{Context, Result};
use serde_json::json;

use super::layers::STACKS;
use crate::rig::{
    Rig, check,
    clients::Client,
    equal,
    events::{Watcher, number, sum},
    report::Rows,
    stacks::{Folded, cpu_json, cpu_of, entry},
    within,
};

pub fn sleeps_have_stacks_by_wait_event_even_from_before_the_recording(rig: &Rig) -> Result<()> {
    let cluster = rig.cluster(&[])?;
    let (mut holder, waiter, mut sleeper) =
        (Client::of(&cluster)?, Client::of(&cluster)?, Client::of(&cluster)?);
    holder.run("SELECT pg_advisory_lock(1)")?;
    let (pid, waiting) = (waiter.pid, waiter.begin("SELECT pg_advisory_lock(1)"));
    sleeper.until_waiting(pid, "Lock")?;
    let recorder = rig.record(&cluster, &STACKS)?;
    sleeper.run("SELECT pg_sleep(0.2)")?;
    // Only some of these are sampled.
    sleeper.run("DO $$ BEGIN FOR i IN 1..300 LOOP PERFORM pg_sleep(0.001); END LOOP; END $$")?;
    holder.run("SELECT pg_advisory_unlock(1)")?;
    waiting.end()?;
    let capture = recorder.stop()?;

    let (report, printed) = (capture.report(&[])?, cpu_of(&capture.path, &["--off-cpu", "--format=folded"])?);
    let (stacks, blocked) = (Folded::parse(&printed), |row| report.profile.under(&[row, "blocked"]));
    let locked =
        stacks.weight(&["Lock:advisory", "main", "pg_advisory_lock_int8", "ProcSleep", "do_epoll_wait_[k]"]);
    within(1.0, &printed, locked / 1e9, blocked("advisory")..=blocked("advisory"))?;
    let slept = stacks.weight(&["Timeout:PgSleep", "main", "pg_sleep"]) / 1e9;
    within(1.0, &printed, slept, blocked("PgSleep")..=blocked("PgSleep"))?;
    let all = cpu_of(&capture.path, &["--off-cpu", "--work=all", "--format=folded"])?;
    check(!all.contains("Activity:") && !all.contains("ClientRead"), "waits for work are shown")?;
    let sleeps = cpu_json(&capture.path, &["--off-cpu", "--wait=PgSleep"])?;
    check(number(&sleeps, "samples") < 200.0, "frequent sleeps were not rationed")?;
    // The share of 300 sleeps is estimated from about 80, and would be a quarter of it without their weights.
    let in_loop = stacks.weight(&["plpgsql_inline_handler", "pg_sleep"]) / 1e9;
    let exact = report.statement("DO ")?.inclusive_s;
    within(35.0, "the loop's sleeps", in_loop, 0.3..=exact)?;
    let waiting = cpu_json(&capture.path, &["--off-cpu", "--wait=advisory"])?;
    equal("the session", &waiting["sessions"][0]["pid"], &json!(pid))?;
    entry(&waiting["statements"], "text", "SELECT pg_advisory_lock").map(drop)
}

pub fn a_trace_has_the_stack_of_each_system_call_and_clock_read(rig: &Rig) -> Result<()> {
    let cluster = rig.cluster(&[])?;
    let mut client = Client::of(&cluster)?;
    let watcher = Watcher::trace(client.pid, &["--stack", "--clock", "--no-logical"])?;
    client.run("SELECT length(pg_read_binary_file('global/pg_control')), pg_sleep(0)")?;
    client.until_asleep()?;
    let lines = watcher.stop()?;

    let under = |layer: &str, function: &str| {
        let has = |line: &&serde_json::Value| {
            line["stack"].as_array().is_some_and(|it| it.contains(&json!(function)))
        };
        Vec::from_iter(lines.each(json!({ "layer": layer })).into_iter().filter(has))
    };
    let reads = under("syscall", "fread");
    let bytes = reads.iter().filter(|it| it["file"] == "global/pg_control" && it["name"] == "read");
    equal("the bytes read under fread", sum(bytes.copied(), "result"), 8192)?;
    equal("the sleep's reads of the clock, at its start and its end", under("clock", "pg_sleep").len(), 2)?;
    let reply = *under("syscall", "secure_write").first().context("there is no reply")?;
    equal("the reply", (&reply["name"], &reply["stack_is_cut"]), (&json!("sendto"), &json!(false)))?;
    equal(
        "the calls that reach main",
        under("syscall", "main").len(),
        lines.each(json!({"layer": "syscall"})).len(),
    )
}
