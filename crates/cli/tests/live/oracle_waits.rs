//! Live tracing of the stand-in for Oracle Database, against the stand-in's own 10046 trace.

use std::{collections::BTreeMap, fs, path::Path};

use anyhow::Result;
use serde_json::{Value, json};

use crate::rig::{
    Rig, check, equal,
    events::Watcher,
    mentions,
    oracle::{Block, Home, Layout, SAMPLE_TRACE, Setup, Step, Variation, Wait},
    pause,
    recorder::{Running, waitscope},
    report::Rows,
    within,
};

const CLIENT_WAIT: &str = "SQL*Net message from client";

fn json_report(file: &Path) -> Result<Value> {
    Ok(serde_json::from_slice(&waitscope().args(["report", "--format=json"]).arg(file).output()?.stdout)?)
}

/// The count and seconds of each wait event.
fn waits_in(report: &Value) -> BTreeMap<&str, (u64, f64)> {
    let rows = ["profile", "idle"].into_iter().filter_map(|list| report[list].as_array()).flatten();
    rows.filter_map(|row| Some((row["name"].as_str()?, (row["count"].as_u64()?, row["seconds"].as_f64()?))))
        .collect()
}

fn replay(rig: &Rig, home: &Home, setup: &Setup, detail: &str) -> Result<()> {
    let sample = home.path().join("sample.trc");
    fs::write(&sample, SAMPLE_TRACE)?;
    let instance = home.start("ORCL", setup)?;
    let recorder = rig.record_pid(instance.pmon, &["--detail", detail])?;
    let mut session = instance.connect()?;
    session.replay(SAMPLE_TRACE)?;
    session.until_idle()?;
    let capture = recorder.stop()?;
    mentions(&capture.ended.stderr, &["not yet been run against a real Oracle Database"])?;

    let reports = [json_report(&capture.path)?, json_report(&sample)?, json_report(&session.trace)?];
    let [live, sample, own] = reports.each_ref().map(waits_in);
    check(sample.len() >= 8, "the sample has too few events")?;
    equal("the list of events", Vec::from_iter(live.keys()), Vec::from_iter(sample.keys()))?;
    for (&name, &(count, seconds)) in &sample {
        if name == CLIENT_WAIT {
            // One came before the replay and one after it.
            equal(name, live[name].0, count + 2)?;
            continue;
        }
        equal(name, live[name].0, count)?;
        // A busy machine makes a replayed wait longer, as the session's own trace shows. Some take microseconds.
        if seconds > 0.001 {
            within(5.0, name, live[name].1, seconds..=own[name].1)?;
        }
    }

    let report = capture.report(&[])?;
    let shown = report.session(session.sid)?;
    equal("the session", (shown.host_pid, shown.user.as_deref()), (Some(session.thread), Some("SCOTT")))?;
    for (text, event) in
        [("update orders", "enq: TX - row lock contention"), ("from order_lines", "direct path read")]
    {
        let statement = report.statement(text)?;
        let in_trace =
            reports[1]["statements"].as_array().into_iter().flatten().find(|it| it["id"] == statement.id);
        let in_trace = in_trace.unwrap_or(&Value::Null);
        equal("the sql_id", statement.sql_id.as_deref(), in_trace["sql_id"].as_str())?;
        equal(event, statement.profile.row(event)?.count, Some(waits_in(in_trace)[event].0))?;
        equal("hard parses and executions", (statement.hard_parses, statement.executions), (Some(1), None))?;
    }
    if detail == "full" {
        let mut verify = waitscope();
        verify.args(["report", "--format=json"]).arg(&capture.path).arg("--verify").arg(&session.trace);
        let ended = Running::start(&mut verify)?.wait()?;
        check(ended.code == Some(0), format_args!("{}{}", ended.stdout, ended.stderr))?;
        equal("the match", &serde_json::from_str::<Value>(&ended.stdout)?["matched_by"], &json!("sid"))?;
    }
    Ok(())
}

pub fn a_replay_agrees_with_its_trace_in_the_12_1_layout(rig: &Rig) -> Result<()> {
    replay(rig, &Home::build(Layout::V12, &[])?, &Setup::default(), "light")
}

pub fn a_replay_agrees_with_its_trace_in_the_19c_layout(rig: &Rig) -> Result<()> {
    replay(rig, &Home::build(Layout::V19, &[])?, &Setup::default(), "light")
}

pub fn a_replay_is_verified_wait_by_wait_in_threaded_mode_and_at_other_addresses(rig: &Rig) -> Result<()> {
    let moved =
        [Variation::SgaAt(0x7000_0000), Variation::KsupgaBelowFsbase(0xf000), Variation::NoOpeningNop];
    let threaded = Setup { threaded: true, asynchronous_log: true, ..Setup::default() };
    replay(rig, &Home::build(Layout::V19, &moved)?, &threaded, "full")
}

pub fn sessions_keep_their_own_time_from_before_the_recording_and_on_a_shared_process(
    rig: &Rig,
) -> Result<()> {
    let instance = Home::build(Layout::V19, &[])?.start("ORCL", &Setup::default())?;
    let (mut stuck, idle, mut shared) = (instance.connect()?, instance.connect()?, instance.connect()?);
    stuck.send(&[Step::Execute("update t set a = 1", &[Step::Held(Wait::of("library cache lock", 0.0))])])?;
    stuck.until_held()?;
    idle.until_idle()?;
    let recorder = rig.record_pid(instance.pmon, &[])?;
    let (outer, inner) = (Wait::of("reliable message", 0.0), Step::Wait(Wait::of("latch free", 0.05)));
    shared.execute("select 1 from dual", &[Step::During(outer, &[inner, Step::Burn(0.03)])])?;
    shared.run(&[Step::SwitchTo { sid: 77, serial: 5, user: "HR" }, inner, inner])?;
    // Long enough for the idle one to be left alone.
    pause(2.2);
    let report = recorder.report()?;

    let whole = report.duration_s..=report.duration_s;
    within(
        1.0,
        "the hang",
        report.statement("update t")?.profile.seconds("library cache lock"),
        whole.clone(),
    )?;
    let idle = report.session(idle.sid)?;
    within(1.0, "the idle session", idle.idle.seconds(CLIENT_WAIT), whole)?;
    equal("its DB time and transaction", (idle.db_time_s, idle.idle_in_transaction_s), (0.0, None))?;
    let (first, second) = (report.session(shared.sid)?, report.session(77)?);
    let counts = [first, second].map(|it| it.profile.row("latch free").ok().and_then(|row| row.count));
    equal("the sessions of one process", (counts, second.user.as_deref()), ([Some(1), Some(2)], Some("HR")))?;
    // A hypervisor's pause moves some of it to the run queue.
    within(
        10.0,
        "CPU time in the outer wait",
        first.profile.under(&["reliable message", "on CPU"]),
        0.03..=0.06,
    )
}

pub fn a_trace_has_gets_reads_parses_and_the_system_calls_in_each_wait(_: &Rig) -> Result<()> {
    let small = Block { tablespace: 4, file: 7, number: 90, is_bigfile: false, object: 51, data_object: 62 };
    let big = Block { tablespace: 9, file: 12, number: 5_000_000, is_bigfile: true, ..small };
    for layout in [Layout::V12, Layout::V19] {
        let instance =
            Home::build(layout, &[])?.start("ORCL", &Setup { direct: true, ..Setup::default() })?;
        let (mut session, mut other) = (instance.connect()?, instance.connect()?);
        let watcher = Watcher::trace(session.thread, &[])?;
        let memory = Step::Wait(Wait::of("PGA memory operation", 0.0));
        let steps = [
            Step::Miss(small, 1),
            Step::Miss(big, 8),
            Step::Current(big),
            Step::DirectRead(small, 4),
            memory,
        ];
        session.execute("select * from t where n = 42", &steps)?;
        other.execute("select * from u", &steps)?;
        session.until_idle()?;
        let lines = watcher.stop()?;

        let statement =
            lines.one(json!({"layer": "statement", "depth": 0, "text": "select * from t where n = ?"}))?;
        equal("the session", &statement["session"], &json!(session.sid))?;
        let read = json!({"wait": "db file sequential read", "parameters": [7, 90, 1], "object": 51});
        lines.down(
            statement,
            [read, json!({"name": "pread64", "offset": 90 * 8192}), json!({"layer": "block"})],
        )?;
        lines.down(statement, [json!({"wait": "direct path read"}), json!({"name": "io_getevents"})])?;
        lines.down(statement, [json!({"wait": "PGA memory operation"}), json!({"name": "mmap"})])?;
        lines.one(json!({"access": "consistent", "tablespace": 4, "file": 7, "block": 90, "object": 51, "data_object": 62}))?;
        lines.one(json!({"access": "current", "tablespace": 9, "bigfile": true, "block": 5_000_000}))?;
        let count = |access: &str| lines.each(json!({"access": access, "tablespace": 9})).len();
        equal("the steps of a read", ["read", "buffer", "check"].map(count), [1, 8, 8])?;
        equal("hard parses", lines.each(json!({"layer": "parse"})).len(), 1)?;
    }
    Ok(())
}
