//! The stand-in for Oracle Database does what it is told, as its own trace shows.

use std::{collections::BTreeMap, fs, path::Path};

use anyhow::Result;
use serde_json::Value;

use crate::rig::{
    Rig, check, equal,
    oracle::{Block, Home, Layout, SAMPLE_TRACE, Setup, Step, Wait},
    pause,
    recorder::waitscope,
    within,
};

/// The count and seconds of each wait event in a trace, which must give no warning.
fn waits_in(trace: &Path) -> Result<BTreeMap<String, (u64, f64)>> {
    let output = waitscope().args(["report", "--format=json"]).arg(trace).output()?;
    let report: Value = serde_json::from_slice(&output.stdout)?;
    equal("the list of warnings", &report["warnings"], &Value::Array(Vec::new()))?;
    let rows = ["profile", "idle"].into_iter().filter_map(|list| report[list].as_array()).flatten();
    let wait = |row: &Value| {
        Some((row["name"].as_str()?.to_owned(), (row["count"].as_u64()?, row["seconds"].as_f64()?)))
    };
    Ok(rows.filter_map(wait).collect())
}

pub fn a_replay_has_the_waits_of_its_trace(_: &Rig) -> Result<()> {
    let threaded = Setup { threaded: true, asynchronous_log: true, ..Setup::default() };
    for (layout, setup) in [(Layout::V12, Setup::default()), (Layout::V19, threaded)] {
        let home = Home::build(layout, &[])?;
        let sample = home.path().join("sample.trc");
        fs::write(&sample, SAMPLE_TRACE)?;
        let instance = home.start("ORCL", &setup)?;
        let mut session = instance.connect()?;
        session.replay(SAMPLE_TRACE)?;

        let (replayed, own) = (waits_in(&sample)?, waits_in(&session.trace)?);
        check(replayed.len() >= 8, "the sample has too few events")?;
        equal("the list of events", Vec::from_iter(own.keys()), Vec::from_iter(replayed.keys()))?;
        for (name, &(count, seconds)) in &replayed {
            equal(name, own[name].0, count)?;
            // A busy machine makes a wait longer, and never shorter.
            within(5.0, name, own[name].1 + 0.001, seconds..=f64::INFINITY)?;
        }
    }
    Ok(())
}

pub fn planted_steps_are_taken(_: &Rig) -> Result<()> {
    const ROW_LOCK: &str = "enq: TX - row lock contention";
    let setup = Setup { direct: true, ..Setup::default() };
    let instance = Home::build(Layout::V19, &[])?.start("ORCL", &setup)?;
    let (mut holder, mut waiter) = (instance.connect()?, instance.connect()?);
    let block = Block { tablespace: 4, file: 7, number: 90, is_bigfile: false, object: 5, data_object: 6 };

    waiter.send(&[Step::Execute("update t set a = 1", &[Step::Held(Wait::of(ROW_LOCK, 0.0))])])?;
    waiter.until_held()?;
    pause(0.05);
    holder.run(&[Step::Commit, Step::Post(waiter.semaphore)])?;
    waiter.finish()?;
    waiter.send(&[Step::Held(Wait::of("pipe get", 0.0))])?;
    waiter.release()?;
    waiter.finish()?;
    let reads =
        [Step::Current(block), Step::Miss(block, 1), Step::Miss(block, 8), Step::DirectRead(block, 4)];
    waiter.execute("select * from t", &reads)?;
    waiter.execute("begin p; end;", &[Step::Burst(Wait::of("latch free", 0.0), 1000), Step::Burn(0.01)])?;

    let waits = waits_in(&waiter.trace)?;
    let counts = Vec::from_iter(waits.iter().map(|(name, &(count, _))| (name.as_str(), count)));
    let expected = [
        ("SQL*Net message from client", 3),
        ("SQL*Net message to client", 4),
        ("db file scattered read", 1),
        ("db file sequential read", 1),
        ("direct path read", 1),
        (ROW_LOCK, 1),
        ("latch free", 1000),
        ("pipe get", 1),
    ];
    equal("the list of waits", counts, expected)?;
    within(0.0, "the row lock", waits[ROW_LOCK].1, 0.05..=f64::INFINITY)
}
