//! `trace` on programs that make the patterns which PostgreSQL lacks, and on fio.

use std::process::Command;

use anyhow::Result;
use nix::sys::signal::Signal;
use serde_json::{Value, json};
use tempfile::TempDir;
use waitscope_engines::children;
use waitscope_host::{Host, Process};
use waitscope_lab::{Disk, Loop};

use crate::rig::{
    Rig, check, equal,
    events::{Lines, Watcher, counted_during, end, is, number, requests, sum},
    mentions,
    programs::{Stopped, need, patterns},
    recorder::Running,
    until,
};

pub struct Devices {
    pub loops: Vec<Loop>,
    pub folder: TempDir,
}

impl Devices {
    pub fn new(count: usize) -> Result<Self> {
        let folder = tempfile::tempdir_in("/var/tmp")?;
        let loops = (0..count).map(|at| Loop::on_new(&folder.path().join(at.to_string()), 64 << 20, true));
        Ok(Self { loops: loops.collect::<Result<_, _>>()?, folder })
    }

    fn start(&self, arguments: &[&str]) -> Result<Stopped> {
        Stopped::start(
            Command::new(patterns(self.folder.path())?)
                .args(arguments)
                .args(self.loops.iter().map(Loop::path)),
        )
    }

    fn trace(&self, arguments: &[&str], flags: &[&str]) -> Result<Lines> {
        let program = self.start(arguments)?;
        let watcher = Watcher::trace(program.pid(), flags)?;
        program.run()?;
        let lines = watcher.wait()?;
        mentions(&lines.stderr, &["Events lost: 0."]).map(|()| lines)
    }

    /// Each asynchronous request has one block request, of its own place and size.
    fn check_one_to_one(&self, lines: &Lines, count: usize) -> Result<()> {
        let orders = lines.each(json!({ "layer": "async", "interface": "aio", "unfinished": false }));
        equal("the number of requests", orders.len(), count)?;
        check_few_are_untimed(lines)?;
        for order in orders {
            let place = json!({ "sector": order["offset"].as_u64().map(|it| it / 512), "bytes": order["bytes"], "repeat": false });
            let request = lines.down(order, [place])?;
            equal(
                "its file",
                order["file"].as_str(),
                request["device"].as_str().map(|it| format!("/dev/{it}")).as_deref(),
            )?;
            equal("its result", &order["result"], &order["bytes"])?;
            check(
                request["unfinished"] == true || (end(order) - end(request)).abs() < 1e-6,
                format_args!("{order} does not end with {request}"),
            )?;
            check(
                number(order, "reaped_after_s") >= number(order, "seconds"),
                format_args!("{order} was reaped before it ended"),
            )?;
        }
        Ok(())
    }
}

/// The kernel runs no probe for a request's end now and then, which leaves it without a service time.
fn check_few_are_untimed(lines: &Lines) -> Result<()> {
    let [all, untimed] = [json!({ "layer": "block" }), json!({ "layer": "block", "service_s": null })]
        .map(|it| lines.each(it).len());
    check(untimed <= 1 + all / 50, format_args!("{untimed} of {all} requests were not seen to end"))
}

pub fn an_asynchronous_read_of_two_requests(_: &Rig) -> Result<()> {
    let devices = Devices::new(1)?;
    let lines = devices.trace(&["two-reads"], &[])?;
    lines.one(json!({ "name": "io_submit", "result": 2 }))?;
    lines.one(json!({ "name": "io_getevents", "result": 2, "timeout_s": 600.0, "in_flight": 2 }))?;
    devices.check_one_to_one(&lines, 2)
}

pub fn nine_in_flight_are_reaped_in_three_ways(_: &Rig) -> Result<()> {
    let devices = Devices::new(1)?;
    let lines = devices.trace(&["nine-in-flight"], &[])?;
    let in_flight: Vec<_> =
        lines.each(json!({ "layer": "async" })).iter().map(|it| it["in_flight"].clone()).collect();
    equal("the requests in flight", in_flight, [1, 2, 3, 4, 5, 6, 7, 8, 9])?;
    let reaped =
        ["in-user-space", "by-poll", "by-system-call"].map(|how| lines.each(json!({ "reaped": how })).len());
    equal("how they were reaped", reaped, [2, 2, 5])?;
    lines.one(json!({ "name": "io_getevents", "timeout_s": 0.0, "result": 2 }))?;
    devices.check_one_to_one(&lines, 9)
}

pub fn one_submit_has_126_requests(_: &Rig) -> Result<()> {
    let devices = Devices::new(1)?;
    let (lines, counted) = counted_during(devices.loops[0].name(), || devices.trace(&["126-reads"], &[]))?;
    let submit = lines.one(json!({ "name": "io_submit", "result": 126 }))?;
    equal("its block requests", requests(lines.under(submit)).len() as u64, counted[0])?;
    devices.check_one_to_one(&lines, 126)
}

pub fn a_log_write_goes_to_two_devices_at_once(_: &Rig) -> Result<()> {
    let devices = Devices::new(2)?;
    let lines = devices.trace(&["two-logs"], &[])?;
    let submit = lines.one(json!({ "name": "io_submit", "result": 2 }))?;
    for (in_flight, device) in (1..).zip(&devices.loops) {
        lines.down(
            submit,
            [json!({ "operation": "write", "in_flight": in_flight }), json!({ "device": device.name() })],
        )?;
    }
    devices.check_one_to_one(&lines, 2)
}

pub fn merged_requests_count_once(_: &Rig) -> Result<()> {
    let devices = Devices::new(1)?;
    let (lines, counted) =
        counted_during(devices.loops[0].name(), || devices.trace(&["adjacent-reads"], &[]))?;
    let own = requests(&lines.all);
    equal("requests and bytes", [own.len() as u64, sum(own, "bytes")], [counted[0], counted[1]])?;
    check(counted[0] < 8, "the kernel merged nothing")?;
    equal("those with a block request", lines.each(json!({ "layer": "block", "unfinished": false })).len(), 8)
}

pub fn vectors_flushes_and_the_page_cache(_: &Rig) -> Result<()> {
    let (devices, disk) = (Devices::new(0)?, Disk::stacked("/var/tmp".as_ref())?);
    let file = disk.path().join("a file").to_string_lossy().into_owned();
    let lines = devices.trace(&["vectors", &file], &[])?;
    let written = lines
        .one(json!({ "name": "pwritev", "file": file, "offset": 8192, "bytes": 16384, "result": 16384 }))?;
    check(
        !lines.under(written).iter().any(|it| it["operation"] == "write"),
        "a buffered write reached the device",
    )?;
    let flush = lines.one(json!({ "name": "fsync", "file": file }))?;
    lines.down(
        flush,
        [json!({ "device": disk.name(), "operation": "write", "bytes": 16384, "journal": false })],
    )?;
    for operation in ["write", "flush"] {
        let of_journal = json!({ "operation": operation, "journal": true });
        check(
            lines.under(flush).iter().any(|it| is(it, &of_journal)),
            format_args!("no {of_journal} in {:?}", lines.under(flush)),
        )?;
    }
    lines.one(json!({ "name": "preadv", "file": file, "result": 16384, "served": "page-cache" }))?;
    lines.one(json!({ "name": "pread64", "file": file, "served": "device" })).map(drop)
}

pub fn an_offset_that_no_call_names_is_the_files_own_or_unknown(_: &Rig) -> Result<()> {
    let devices = Devices::new(0)?;
    let file = devices.folder.path().join("a log").to_string_lossy().into_owned();
    let lines = devices.trace(&["positions", &file], &[])?;
    lines.one(json!({ "name": "write", "file": file, "offset": null, "result": 7 }))?;
    lines.one(json!({ "name": "preadv2", "file": file, "offset": 100, "result": 30 }))?;
    let orders = lines.each(json!({ "layer": "async", "operation": "read", "bytes": 30, "result": 30 }));
    let offsets: Vec<_> = orders.iter().map(|it| it["offset"].clone()).collect();
    // Older kernels refuse the second, which the program shows by this call.
    let was_refused = !lines.each(json!({ "name": "getppid" })).is_empty();
    let expected = if was_refused { vec![130] } else { vec![130, 500] };
    equal("the offsets in the ring", offsets, expected)
}

pub fn memory_semaphores_sockets_and_clock_reads(_: &Rig) -> Result<()> {
    let lines = Devices::new(0)?.trace(&["without-files"], &["--clock"])?;
    let expected = [
        json!({ "purpose": "post" }),
        json!({ "purpose": "wait" }),
        json!({ "name": "mmap", "purpose": "anonymous", "bytes": 3 << 20 }),
        json!({ "name": "munmap", "bytes": 3 << 20 }),
        json!({ "name": "brk", "bytes": 40 << 10 }),
        json!({ "layer": "clock", "name": "clock_gettime MONOTONIC" }),
        json!({ "name": "futex", "purpose": "wait", "result": -110 }),
        json!({ "layer": "clock", "name": "clock_gettime REALTIME" }),
        json!({ "name": "sendto", "bytes": 5 }),
        json!({ "name": "recvfrom", "bytes": 5 }),
    ];
    let mut rest = lines.all.iter();
    let missing = expected.iter().find(|pattern| !rest.any(|line| is(line, pattern)));
    check(missing.is_none(), format_args!("{missing:?} is not in its place in {:?}", lines.all))?;
    check(number(lines.one(expected[6].clone())?, "seconds") >= 0.02, "the futex's 20 ms are too short")?;
    mentions(&lines.stderr, &["gettimeofday", "vDSO"])
}

/// The program ends while the tracer is stopped, so it cannot have waited for it.
pub fn events_that_find_no_room_are_counted_and_marked(_: &Rig) -> Result<()> {
    const CALLS: u64 = 50_000;
    let devices = Devices::new(0)?;
    let program = devices.start(&["storm", &CALLS.to_string(), "100000000"])?;
    let watcher = Watcher::trace(program.pid(), &["--buffer-size=64"])?;
    watcher.process.signal(Signal::SIGSTOP)?;
    program.run()?;
    watcher.process.signal(Signal::SIGCONT)?;
    let lines = watcher.wait()?;
    let (shown, gaps) =
        (lines.each(json!({ "name": "getppid" })).len() as u64, lines.each(json!({ "layer": "gap" })));
    let lost = sum(gaps.iter().copied(), "lost_events");
    // The others are those of printing and ending.
    check(
        shown > 0 && lost > 0 && (CALLS..CALLS + 30).contains(&(shown + lost)),
        format_args!("{shown} were shown and {lost} marked as lost"),
    )?;
    mentions(&lines.stderr, &[&format!("Events lost: {},{:03}.", lost / 1000, lost % 1000)])
}

pub fn fio(device: &Loop, engine: &str, flags: &[&str]) -> Command {
    let mut fio = Stopped::command("fio");
    fio.args(["--name=test", "--output-format=json", "--direct=1", &format!("--ioengine={engine}")]);
    fio.arg(format!("--filename={}", device.path().display())).args(flags);
    fio
}

/// Its reads, their bytes, its writes and their bytes.
pub fn said_by_fio(printed: &str) -> Result<[u64; 4]> {
    let job = &serde_json::from_str::<Value>(&printed[printed.find('{').unwrap_or(0)..])?["jobs"][0];
    Ok([("read", "total_ios"), ("read", "io_bytes"), ("write", "total_ios"), ("write", "io_bytes")]
        .map(|(way, field)| sum([&job[way]], field)))
}

pub fn counts_and_bytes_equal_fios_and_the_kernels(_: &Rig) -> Result<()> {
    need("fio")?;
    let devices = Devices::new(1)?;
    let device = &devices.loops[0];
    let mixed = ["--rw=randrw", "--bsrange=4k-64k", "--number_ios=1000", "--iodepth=16"];
    for (engine, more) in [
        ("psync", None),
        ("pvsync", None),
        ("libaio", Some("--iodepth_batch=8")),
        ("libaio", Some("--userspace_reap")),
        ("io_uring", None),
        ("io_uring", Some("--force_async=1")),
    ] {
        let program = Stopped::start(fio(device, engine, &mixed).args(more))?;
        let watcher = Watcher::trace(program.pid(), &[])?;
        let (printed, counted) = counted_during(device.name(), || program.run())?;
        let lines = watcher.wait()?;
        let figures = |reads: Vec<&Value>, writes: Vec<&Value>| {
            [reads.len() as u64, sum(reads, "bytes"), writes.len() as u64, sum(writes, "bytes")]
        };
        let asked = |way: &str| {
            let is_own = |it: &&Value| {
                it["operation"] == way || it["name"].as_str().is_some_and(|name| name.contains(way))
            };
            lines.each(json!({ "file": device.path() })).into_iter().filter(is_own).collect()
        };
        equal(
            &format!("what {engine} {more:?} asked for"),
            figures(asked("read"), asked("write")),
            said_by_fio(&printed)?,
        )?;
        let served = |way| lines.each(json!({ "device": device.name(), "operation": way, "repeat": false }));
        equal(
            &format!("the requests of {engine} {more:?}"),
            figures(served("read"), served("write")),
            counted,
        )?;
        check_few_are_untimed(&lines)?;
        equal(
            "those not seen to end",
            lines.each(json!({ "layer": "async", "result": null })),
            Vec::<&Value>::new(),
        )?;
    }
    Ok(())
}

pub fn a_trace_ends_with_its_program_though_a_child_had_ended_before(_: &Rig) -> Result<()> {
    // `sleep` reaps nobody.
    let parent = Running::start(Command::new("sh").args(["-c", "sleep 0.1 & exec sleep 600"]))?;
    let has_ended = |child: &Process| child.stat().is_ok_and(|stat| stat.has_ended());
    until("the child has ended", || Ok(children(&Host::local(), parent.pid()).iter().any(has_ended)))?;
    let watcher = Watcher::trace(parent.pid(), &[])?;
    drop(parent);
    mentions(&watcher.wait()?.stderr, &["has ended"])
}
