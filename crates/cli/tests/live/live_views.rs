//! `top` and `heatmap` on the servers whose functions are marked.

use anyhow::{Context, Result};
use nix::sys::signal::Signal;
use serde_json::Value;
use waitscope_lab::MariaDb;

use crate::rig::{
    Rig, equal,
    events::{Lines, number},
    oracle::{Home, Layout, Setup, Step, Wait},
    recorder::{Running, waitscope},
    seconds_since, within,
};

/// `work` makes ten waits of 10 ms for `event`.
fn show(pid: u32, event: &str, work: impl FnOnce() -> Result<()>) -> Result<()> {
    let start = |flags: &[&str]| Running::start(waitscope().args(flags).arg(format!("--pid={pid}")));
    let mut views =
        [start(&["top", "--format=jsonl"])?, start(&["heatmap", "--format=json", "--wait", event])?];
    views.iter_mut().try_for_each(|view| view.until_it_says("attached to"))?;
    let began = std::time::Instant::now();
    work()?;
    let took = seconds_since(began);
    views.iter().try_for_each(|view| view.signal(Signal::SIGINT))?;
    let [top, map] = views.map(Running::wait);

    let (top, map) = (Lines::parse(&top?.stdout)?, map?);
    let rows = top.all.iter().filter_map(|report| report["profile"].as_array()).flatten();
    let seconds = rows.filter(|row| row["name"] == event).map(|row| number(row, "seconds")).sum();
    within(1.0, "the time in top", seconds, 0.1..=took)?;
    let map: Value = serde_json::from_str(&map.stdout).context(map.stderr)?;
    equal("the waits in the heat map", map["count"].as_u64(), Some(10))
}

pub fn top_and_heatmap_show_oracles_and_mariadbs_waits(_: &Rig) -> Result<()> {
    let instance = Home::build(Layout::V12, &[])?.start("ORCL", &Setup::default())?;
    let reads = [Step::Wait(Wait::of("db file sequential read", 0.01)); 10];
    show(instance.pmon, "db file sequential read", || {
        instance.connect()?.execute("select * from t", &reads)
    })?;
    let server = MariaDb::start(&[])?;
    show(server.pid(), "sleep", || Ok(server.connect()?.run(&"DO SLEEP(0.01);".repeat(10))?))
}
