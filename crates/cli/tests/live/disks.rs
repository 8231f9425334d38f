//! `disk` on loop devices of its own.

use std::{fs::File, os::unix::fs::FileExt, thread, time::Instant};

use anyhow::{Context, Result};
use serde_json::{Value, json};
use waitscope_host::Host;
use waitscope_lab::{Cgroup, Disk, Loop};

use crate::{
    patterns::{Devices, fio, said_by_fio},
    rig::{
        Rig, check,
        clients::{Client, joined, together},
        equal,
        events::{Lines, Watcher, counted_during, is, number, sum},
        mentions, pause,
        programs::{Stopped, need},
        recorder::waitscope,
        seconds_since, until, within,
    },
};

fn only(devices: &[Loop]) -> String {
    format!("--device={}", devices.iter().map(Loop::name).collect::<Vec<_>>().join(","))
}

fn operation<'a>(lines: &'a Lines, name: &str) -> Result<&'a Value> {
    let all = lines.one(json!({ "type": "summary" }))?["devices"][0]["operations"].as_array();
    lines.only(all.into_iter().flatten(), json!({ "operation": name }))
}

pub fn counts_and_latency_equal_fios_and_the_kernels(_: &Rig) -> Result<()> {
    need("fio")?;
    let devices = Devices::new(1)?;
    let (device, only) = (&devices.loops[0], only(&devices.loops));
    let program = Stopped::start(&mut fio(
        device,
        "psync",
        &["--rw=randrw", "--bssplit=4k/50:64k/50", "--norandommap", "--io_size=100m"],
    ))?;
    let all = Watcher::start(&["disk", &only, "--interval=100ms"])?;
    let some = Watcher::start(&["disk", &only, "--operation=write", "--size=8k-", "--process=fio"])?;
    let none = Watcher::start(&["disk", &only, &format!("--process={}", std::process::id())])?;
    let (printed, counted) = counted_during(device.name(), || program.run())?;
    let (all, some, none) = (all.stop()?, some.stop()?, none.stop()?);

    let [reads, writes] = [operation(&all, "read")?, operation(&all, "write")?];
    let found =
        [sum([reads], "count"), sum([reads], "bytes"), sum([writes], "count"), sum([writes], "bytes")];
    // The kernel runs no probe for a request's end now and then.
    check(sum([reads, writes], "untimed") <= 30, format_args!("too few were timed: {reads}, {writes}"))?;
    equal("counts and bytes", found, counted)?;
    equal("fio's counts and bytes", said_by_fio(&printed)?, found)?;
    let intervals = all.each(json!({ "type": "interval" }));
    equal(
        "the intervals' sum",
        sum(intervals.iter().map(|it| &it["devices"][0]), "count"),
        sum([&all.one(json!({ "type": "summary" }))?["devices"][0]], "count"),
    )?;
    equal(
        "the histogram's sum",
        sum(reads["histogram"].as_array().into_iter().flatten(), "count"),
        found[0] - sum([reads], "untimed"),
    )?;
    let figures = ["min_s", "p50_s", "p99_s", "max_s"].map(|field| number(reads, field));
    check(figures[0] > 0.0 && figures.is_sorted(), format_args!("the latencies are {figures:?}"))?;
    // A request lies within fio's system call.
    let by_fio = &serde_json::from_str::<Value>(&printed)?["jobs"][0]["read"]["lat_ns"];
    within(0.0, "the mean", number(reads, "mean_s") * 1e9, figures[0] * 1e9..=number(by_fio, "mean"))?;
    within(0.0, "the longest", figures[3] * 1e9, number(reads, "mean_s") * 1e9..=number(by_fio, "max"))?;

    let large = (found[3] - found[2] * 4096) / (60 << 10);
    equal(
        "the large writes",
        some.one(json!({ "type": "summary" }))?["devices"][0]["count"].as_u64(),
        Some(large),
    )?;
    equal("another process's devices", &none.one(json!({ "type": "summary" }))?["devices"], &json!([]))
}

pub fn the_slow_one_of_four_is_named(_: &Rig) -> Result<()> {
    need("fio")?;
    let lower = Devices::new(4)?;
    let upper: Vec<_> = lower.loops.iter().map(|it| Loop::on(it.path(), true)).collect::<Result<_, _>>()?;
    let slow = fastrand::usize(..4);
    let flags = ["--rw=randread", "--bs=8k", "--number_ios=100", "--thinktime=5ms"];
    let programs: Vec<_> = upper
        .iter()
        .map(|device| Stopped::start(&mut fio(device, "psync", &flags)))
        .collect::<Result<_>>()?;
    let cgroup = Cgroup::holding(Cgroup::folder_for("blkio", lower.folder.path())?, programs[slow].pid())?;
    cgroup.limit_io(
        Host::local().device_number(lower.loops[slow].name()).context("it has a number")?,
        true,
        30,
    )?;
    let watcher = Watcher::start(&["disk", &only(&upper)])?;
    together(programs, Stopped::run)?;
    let lines = watcher.stop()?;
    let named = lines.one(json!({ "type": "summary" }))?["out_of_line"].as_array().context("it is a list")?;
    equal(
        "the devices named",
        named.iter().map(|it| &it["device"]).collect::<Vec<_>>(),
        [upper[slow].name()],
    )?;
    equal("its peers", named[0]["peers"].as_array().map(Vec::len), Some(3))
}

pub fn a_stall_is_shown_while_it_lasts_and_timed_within_10_percent(_: &Rig) -> Result<()> {
    let under = Disk::stacked("/var/tmp".as_ref())?;
    let device = [Loop::on_new(&under.path().join("image"), 16 << 20, true)?];
    let watcher = Watcher::start(&["disk", &only(&device)])?;
    let file = File::options().write(true).open(device[0].path())?;
    let frozen = under.freeze()?;
    let began = Instant::now();
    let writer = thread::spawn(move || {
        file.write_all_at(&[1; 8192], 1 << 20)?;
        Ok(file.sync_data()?)
    });
    until("it is shown as stuck", || watcher.has_said(r#""stuck":true"#))?;
    pause((0.6 - seconds_since(began)).max(0.0));
    let stalled = seconds_since(began);
    drop(frozen);
    joined(writer.join())?;
    let took = seconds_since(began);
    let lines = watcher.stop()?;
    let request = |stuck| json!({ "stuck": stuck, "device": device[0].name(), "operation": "write", "sector": 2048, "bytes": 8192, "pid": std::process::id() });
    within(
        0.0,
        "its age when stuck",
        number(lines.each(request(true)).first().context("it was not shown as stuck")?, "seconds"),
        0.5..=stalled,
    )?;
    within(10.0, "the stall", number(lines.one(request(false))?, "seconds"), stalled..=took)
}

pub fn a_flush_that_hangs_is_stuck_and_counted_once(_: &Rig) -> Result<()> {
    let under = Disk::stacked("/var/tmp".as_ref())?;
    let lower = Loop::on_new(&under.path().join("image"), 16 << 20, true)?;
    // Its writes end in the lower one's page cache, and its flush must wait for them.
    let device = [Loop::on(lower.path(), false)?];
    let (watcher, file) =
        (Watcher::start(&["disk", &only(&device)])?, File::options().write(true).open(device[0].path())?);
    let frozen = under.freeze()?;
    let writer = thread::spawn(move || {
        file.write_all_at(&[1; 8192], 0)?;
        Ok(file.sync_data()?)
    });
    until("it is shown as stuck", || watcher.has_said(r#""stuck":true"#))?;
    drop(frozen);
    joined(writer.join())?;
    let lines = watcher.stop()?;
    check(!lines.each(json!({ "stuck": true, "operation": "flush" })).is_empty(), "no flush was stuck")?;
    equal("the flushes", sum([operation(&lines, "flush")?], "count"), 1)
}

pub fn a_slow_request_has_its_statement(rig: &Rig) -> Result<()> {
    let cluster = rig.cluster(&["fsync=on"])?;
    let mut client = Client::of(&cluster)?;
    client.run("CREATE TABLE orders (id int)")?;
    let watcher = Watcher::start(&[
        "disk",
        "--threshold=0",
        "--operation=write",
        &format!("--process={}", client.pid),
    ])?;
    client.run("INSERT INTO orders VALUES (42)")?;
    until("it is shown", || watcher.has_said(r#""type":"slow""#))?;
    let lines = watcher.stop()?;
    let slow = lines.each(json!({ "type": "slow" }));
    let expected =
        json!({ "pid": client.pid, "program": "postgres", "statement": "INSERT INTO orders VALUES (?)" });
    check(is(slow[0], &expected), format_args!("{} is not {expected}", slow[0]))
}

pub fn an_unknown_device_gets_the_choices(_: &Rig) -> Result<()> {
    let devices = Devices::new(1)?;
    let refused = waitscope().args(["disk", "--device=sdnone"]).output()?;
    equal("the exit code", refused.status.code(), Some(2))?;
    mentions(&String::from_utf8_lossy(&refused.stderr), &["sdnone", "Choose from", devices.loops[0].name()])
}
