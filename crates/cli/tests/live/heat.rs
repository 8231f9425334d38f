//! `heatmap` on this host, against delays that the test plants and times.

use std::{
    fs::{self, File},
    ops::RangeInclusive,
    os::unix::fs::{FileExt, OpenOptionsExt},
    path::Path,
    process::Command,
    thread,
    time::Instant,
};

use anyhow::{Context, Result};
use nix::sys::signal::Signal;
use serde_json::Value;
use waitscope_lab::{Disk, Loop};

use crate::{
    patterns::{Devices, fio},
    rig::{
        Rig, check,
        clients::{Client, joined, succeed},
        equal,
        events::number,
        pause,
        programs::{Stopped, need, patterns},
        recorder::{Running, waitscope},
        seconds_since, until, within,
    },
};

struct Map(Value);

fn start(flags: &[&str]) -> Result<Running> {
    let mut running = Running::start(waitscope().args(["heatmap", "--format=json"]).args(flags))?;
    running.until_it_says("attached to").map(|()| running)
}

impl Map {
    fn of(running: Running) -> Result<Self> {
        running.signal(Signal::SIGINT)?;
        let ended = running.wait()?;
        serde_json::from_str(&ended.stdout).map(Self).context(ended.stderr)
    }

    fn of_file(file: &Path, flags: &[&str]) -> Result<Self> {
        Ok(Self(serde_json::from_str(&succeed(
            waitscope().args(["heatmap", "--format=json"]).arg(file).args(flags),
        )?)?))
    }

    /// Each operation's bucket, longest first.
    fn buckets(&self) -> Vec<(f64, f64)> {
        let buckets = self.0["buckets"].as_array().into_iter().flatten().rev();
        buckets
            .flat_map(|it| vec![(number(it, "from_s"), number(it, "to_s")); number(it, "count") as usize])
            .collect()
    }

    /// Each of `timed` is what an operation took at least and at most. The nth longest bucket must fit the nth longest of both.
    fn holds(&self, timed: &[RangeInclusive<f64>]) -> Result<()> {
        let sorted = |end: fn(&RangeInclusive<f64>) -> &f64| {
            let mut ends: Vec<_> = timed.iter().map(end).copied().collect();
            ends.sort_by(|a, b| b.total_cmp(a));
            ends
        };
        let (least, most, buckets) =
            (sorted(RangeInclusive::start), sorted(RangeInclusive::end), self.buckets());
        // The kernel runs no probe for a request's end now and then, which the map says.
        let said = self.0["warnings"].as_array().into_iter().flatten().filter_map(Value::as_str);
        let untimed: usize = said
            .filter_map(|it| it.split_once("not drawn: ")?.1.trim_end_matches('.').parse::<usize>().ok())
            .sum();
        equal("the operations", buckets.len() + untimed, timed.len())?;
        check(untimed <= 3, format_args!("{untimed} were not timed"))?;
        let fits = |(at, &(from, to)): (usize, &(f64, f64))| from <= most[at] && to > least[at + untimed];
        check(
            buckets.iter().enumerate().all(fits),
            format_args!("{} does not hold {least:?} to {most:?}", self.0["buckets"]),
        )?;
        within(0.0, "the time", number(&self.0, "time_s"), least[untimed..].iter().sum()..=most.iter().sum())
    }
}

/// Writes to a device take about 0.1 ms, and 180 ms while the file system under it is frozen.
pub fn two_planted_modes_are_two_bands(_: &Rig) -> Result<()> {
    #[repr(align(4096))]
    struct Block([u8; 8192]);
    let under = Disk::stacked("/var/tmp".as_ref())?;
    let device = Loop::on_new(&under.path().join("image"), 16 << 20, false)?;
    let file = File::options().write(true).custom_flags(nix::libc::O_DIRECT).open(device.path())?;
    let only = format!("--device={}", device.name());
    let (all, large) =
        (start(&[&only, "--operation=write"])?, start(&[&only, "--operation=write", "--size=8k"])?);
    let write = |bytes| {
        let (block, began) = (Block([1; 8192]), Instant::now());
        file.write_all_at(&block.0[..bytes], 0).map(|()| seconds_since(began)).map_err(anyhow::Error::from)
    };
    let (mut fast, mut slow) = (Vec::new(), Vec::new());
    for _ in 0..6 {
        (0..50).try_for_each(|_| write(4096).map(|took| fast.push(0.0..=took)))?;
        thread::scope(|scope| {
            let (frozen, writer) = (under.freeze()?, scope.spawn(|| write(8192)));
            let in_flight = format!("/sys/block/{}/inflight", device.name());
            until("it is in flight", || Ok(fs::read_to_string(&in_flight)?.trim().ends_with('1')))?;
            pause(0.18);
            drop(frozen);
            joined(writer.join()).map(|took| slow.push(0.17..=took))
        })?;
    }
    let (all, large) = (Map::of(all)?, Map::of(large)?);
    large.holds(&slow)?;
    all.holds(&[fast, slow].concat())
}

pub fn waits_and_statements_are_in_the_buckets_of_their_sleeps(rig: &Rig) -> Result<()> {
    let cluster = rig.cluster(&["deadlock_timeout=100ms"])?;
    let ((mut client, mut holder), pid) =
        ((Client::of(&cluster)?, Client::of(&cluster)?), format!("--pid={}", cluster.pid()));
    holder.run("SELECT pg_advisory_lock(1)")?;
    let live = |flag| start(&[&pid, "--max-cost=100", flag]);
    let (by_name, by_class, statement) =
        (live("--wait=PgSleep")?, live("--class=Lock")?, live("--statement=pg_sleep")?);
    let recorder = rig.record(&cluster, &[])?;
    let sleep =
        |planted: f64| client.run(&format!("SELECT pg_sleep({planted})")).map(|took| planted * 0.98..=took);
    let sleeps = [0.011, 0.09].repeat(5).into_iter().map(sleep).collect::<Result<Vec<_>>>()?;
    // It sleeps before and after its check for a deadlock, and over the end of a second.
    let (waiter, pending) = (client.pid, client.begin("SELECT pg_advisory_lock(1)"));
    Client::of(&cluster)?.until_waiting(waiter, "Lock")?;
    pause(1.2);
    holder.run("SELECT pg_advisory_unlock(1)")?;
    let (client, took) = pending.end()?;
    client.until_asleep()?;

    Map::of(by_name)?.holds(&sleeps)?;
    Map::of(statement)?.holds(&sleeps)?;
    Map::of(by_class)?.holds(&[1.2 * 0.98..=took])?;
    let capture = recorder.stop()?;
    Map::of_file(&capture.path, &["--wait=PgSleep"])?.holds(&sleeps)
}

fn reads_of(pid: u32) -> Result<f64> {
    let counters = fs::read_to_string(format!("/proc/{pid}/io"))?;
    Ok(counters.lines().find_map(|line| line.strip_prefix("syscr: ")).context("it counts reads")?.parse()?)
}

pub fn system_calls_are_counted_in_a_server_and_in_any_program(rig: &Rig) -> Result<()> {
    let cluster = rig.cluster(&["shared_buffers=1MB", "max_parallel_workers_per_gather=0"])?;
    let mut client = Client::of(&cluster)?;
    client.run("CREATE TABLE orders AS SELECT generate_series(1, 100000); SELECT count(*) FROM orders")?;
    let pid = format!("--pid={}", client.pid);
    let calls = start(&[&pid, "--max-cost=100", "--syscall=pread"])?;
    let waits = start(&[&pid, "--max-cost=100", "--wait=DataFileRead", "--detail=io"])?;
    let before = reads_of(client.pid)?;
    let took = client.run("SELECT count(*) FROM orders")?;
    client.until_asleep()?;
    let reads = reads_of(client.pid)? - before;
    check(reads > 100.0, "the table was in the server's cache")?;
    for map in [Map::of(calls)?, Map::of(waits)?] {
        equal("the reads", number(&map.0, "count"), reads)?;
        within(0.0, "their time", number(&map.0, "time_s"), 1e-6..=took)?;
    }

    let folder = tempfile::tempdir()?;
    let program = Stopped::start(Command::new(patterns(folder.path())?).args(["storm", "2000", "20000"]))?;
    let calls = start(&[&format!("--pid={}", program.pid()), "--syscall=getppid"])?;
    program.run()?;
    equal("the program's calls", &serde_json::from_str::<Value>(&calls.wait()?.stdout)?["count"], 2000)
}

pub fn fios_own_logs_have_its_counts_and_time(_: &Rig) -> Result<()> {
    need("fio")?;
    let devices = Devices::new(1)?;
    let flags = [
        "--rw=randread",
        "--rate_iops=2000",
        "--number_ios=1300",
        "--write_lat_log=job",
        "--write_hist_log=job",
        "--log_hist_msec=250",
    ];
    let printed =
        Stopped::start(fio(&devices.loops[0], "psync", &flags).current_dir(devices.folder.path()))?.run()?;
    let by_fio = &serde_json::from_str::<Value>(&printed)?["jobs"][0]["read"]["clat_ns"];
    let [each, binned] =
        ["job_clat.1.log", "job_clat_hist.1.log"].map(|name| devices.folder.path().join(name));
    let (map, of_bins) = (Map::of_file(&each, &[])?, Map::of_file(&binned, &[])?);
    equal("the reads", number(&map.0, "count"), 1300.0)?;
    within(
        0.001,
        "their mean",
        number(&map.0, "time_s") / 1300.0 * 1e9,
        number(by_fio, "mean")..=number(by_fio, "mean"),
    )?;
    // fio logs no histogram of its last interval, so those hold the first reads.
    let lengths = fs::read_to_string(&each)?
        .lines()
        .filter_map(|line| line.split(", ").nth(1)?.parse().ok())
        .collect::<Vec<f64>>();
    let first: f64 = lengths.iter().take(number(&of_bins.0, "count") as usize).sum();
    within(1.0, "the time in its histograms", number(&of_bins.0, "time_s") * 1e9, first..=first)
}
