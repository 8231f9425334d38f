//! `trace` and the `io` and `full` levels on PostgreSQL.

use std::fs;

use anyhow::{Context, Result};
use serde_json::{Value, json};
use waitscope_lab::{Cgroup, Cluster, Disk};

use crate::rig::{
    Rig, check,
    clients::{Client, pgbench, succeed},
    equal,
    events::{Lines, Watcher, counted_during, end, is, number, requests, sum},
    mentions,
    recorder::{Capture, Recorder, waitscope},
    until, within,
};

const PAGES: u64 = 2000;

/// A server with a table on a device of its own. It has a row to a page, and none is in any cache.
struct Cold {
    client: Client,
    cluster: Cluster,
    disk: Disk,
    /// That of the table's file.
    path: String,
}

impl Cold {
    fn new(rig: &Rig, settings: &[&str]) -> Result<Self> {
        let disk = Disk::stacked("/var/tmp".as_ref())?;
        let quiet = ["fsync=on", "max_parallel_workers_per_gather=0", "enable_indexscan=off"];
        let mut cluster = rig.cluster(&[&quiet, settings].concat())?;
        let folder = disk.path().join("space");
        cluster.make_folder(&folder)?;
        let mut client = Client::of(&cluster)?;
        client.run(&format!("CREATE TABLESPACE own LOCATION '{}'", folder.display()))?;
        client.run(&format!(
            "CREATE TABLE cold WITH (fillfactor = 10) TABLESPACE own AS SELECT id, repeat('x', 700) AS note FROM generate_series(1, {PAGES}) id"
        ))?;
        client.run("VACUUM FREEZE ANALYZE cold")?;
        let path = cluster
            .data()
            .join(client.value::<String>("SELECT pg_relation_filepath('cold')")?)
            .canonicalize()?;
        cluster.restart()?;
        succeed(
            std::process::Command::new("dd")
                .arg(format!("if={}", path.display()))
                .args(["iflag=nocache", "count=0"]),
        )?;
        let mut client = Client::of(&cluster)?;
        // This loads the catalogs, and opens the file.
        client.run("EXPLAIN SELECT count(note) FROM cold WHERE ctid = '(0,1)'")?;
        Ok(Self { client, cluster, disk, path: path.to_string_lossy().into_owned() })
    }

    fn trace(&mut self, flags: &[&str], sql: &[&str]) -> Result<Lines> {
        let watcher = Watcher::trace(self.client.pid, flags)?;
        sql.iter().try_for_each(|sql| self.client.run(sql).map(drop))?;
        self.client.until_asleep()?;
        watcher.stop()
    }
}

fn statement<'a>(lines: &'a Lines, start: &str) -> Result<&'a Value> {
    let own =
        lines.all.iter().filter(|line| line["text"].as_str().is_some_and(|text| text.starts_with(start)));
    lines.only(own, json!({ "continued": false }))
}

fn wait(name: &str, rig: &Rig) -> Value {
    json!({ "layer": "wait", "wait": if rig.installation.major >= 17 { name.replace("WAL", "Wal") } else { name.to_owned() } })
}

pub fn a_single_block_read_is_nested_from_statement_to_device(rig: &Rig) -> Result<()> {
    let mut cold = Cold::new(rig, if rig.installation.major >= 18 { &["io_method=sync"] } else { &[] })?;
    let login = format!("--connect={}", cold.cluster.conninfo());
    let lines = cold.trace(
        &[&login],
        &["SELECT id FROM cold WHERE ctid = '(777,1)'", "SELECT note FROM cold WHERE ctid = '(777,1)'"],
    )?;
    let first = statement(&lines, "SELECT id FROM cold WHERE ctid = ?")?;
    let block = |access| json!({ "relation": "cold", "fork": "main", "block": 777, "access": access });
    let miss = lines.down(first, [block("miss")])?;
    let read =
        json!({ "file": cold.path, "offset": 777 * 8192, "bytes": 8192, "result": 8192, "served": "device" });
    let read = lines.down(miss, [wait("DataFileRead", rig), read])?;
    let request =
        lines.down(read, [json!({ "device": cold.disk.name(), "operation": "read", "bytes": 8192 })])?;
    for pair in [first, miss, read, request].windows(2) {
        let holds =
            number(pair[0], "offset_s") <= number(pair[1], "offset_s") && end(pair[1]) <= end(pair[0]) + 1e-9;
        check(holds, format_args!("{} does not hold {}", pair[0], pair[1]))?;
    }
    within(
        0.01,
        "queue and service time",
        number(request, "queue_s") + number(request, "service_s"),
        number(request, "seconds")..=number(request, "seconds"),
    )?;
    lines.down(statement(&lines, "SELECT note")?, [block("hit")])?;
    check(lines.all.iter().all(|line| line["session"] == cold.client.pid), "another session is shown")
}

pub fn an_insert_changes_a_block_and_its_commit_flushes_the_log(rig: &Rig) -> Result<()> {
    let mut cold = Cold::new(rig, &["wal_writer_delay=10s"])?;
    let lines = cold.trace(
        &["--clock", "--literals"],
        &["SET track_wal_io_timing = on", "BEGIN", "INSERT INTO cold VALUES (0, 'plain')", "COMMIT"],
    )?;
    let insert = lines.under(statement(&lines, "INSERT INTO cold VALUES (0, 'plain')")?);
    check(
        insert.iter().any(|it| is(it, &json!({ "access": "change", "fork": "main" }))),
        "the insert changed no block",
    )?;
    let commit = statement(&lines, "COMMIT")?;
    let write = lines.down(commit, [wait("WALWrite", rig), json!({ "name": "pwrite64" })])?;
    mentions(write["file"].as_str().unwrap_or_default(), &["pg_wal/0000"])?;
    let flush =
        lines.down(commit, [wait("WALSync", rig), json!({ "name": "fdatasync", "file": write["file"] })])?;
    check(lines.under(flush).iter().any(|it| it["operation"] == "write"), "the flush wrote nothing")?;
    let clocks: Vec<_> = lines.under(commit).iter().filter(|it| it["layer"] == "clock").collect();
    let timed: Vec<_> = clocks
        .iter()
        .filter(|it| it["name"] == "clock_gettime MONOTONIC")
        .map(|it| number(it, "offset_s"))
        .collect();
    let is_around = timed.iter().any(|&at| (end(write)..number(flush, "offset_s")).contains(&at))
        && timed.iter().any(|&at| at > end(flush));
    check(
        is_around && clocks.iter().any(|it| it["name"] == "gettimeofday"),
        format_args!("the clock reads are {clocks:?}"),
    )
}

pub fn logical_reads_equal_explains_buffers(rig: &Rig) -> Result<()> {
    let mut cold = Cold::new(rig, &["shared_buffers=8MB"])?;
    cold.client.run("CREATE TABLE small AS SELECT id FROM generate_series(1, 20000) id; CREATE INDEX ON small (id); ANALYZE small")?;
    let scans = "SELECT count(note), (SELECT sum(id) FROM small WHERE id BETWEEN 100 AND 900) FROM cold";
    let sql = format!("EXPLAIN (ANALYZE, BUFFERS, FORMAT JSON) {scans}");
    // Planning then finds all of the catalog in the session's own caches.
    cold.client.run(&sql)?;
    let watcher = Watcher::trace(cold.client.pid, &["--layer=logical"])?;
    let explained: Value = serde_json::from_str(&cold.client.value::<String>(&sql)?)?;
    cold.client.until_asleep()?;
    let lines = watcher.stop()?;
    let parts = [&explained[0]["Plan"], &explained[0]["Planning"]];
    let expected = [sum(parts, "Shared Hit Blocks"), sum(parts, "Shared Read Blocks")];
    check(
        expected[0] > 0 && expected[1] > 0,
        format_args!("the plan has only hits or only reads: {expected:?}"),
    )?;
    equal(
        "hits and misses",
        ["hit", "miss"].map(|access| lines.each(json!({ "access": access })).len() as u64),
        expected,
    )
}

fn needs_version(rig: &Rig, major: u32) -> Result<()> {
    let lack =
        waitscope_lab::Error::Lacks(format!("PostgreSQL {major}, which ./dev installs where micromamba is"));
    if rig.installation.major >= major { Ok(()) } else { Err(lack.into()) }
}

pub fn a_multi_block_read_is_split_in_the_block_layer(rig: &Rig) -> Result<()> {
    needs_version(rig, 18)?;
    let mut cold = Cold::new(rig, &["io_method=sync", "debug_io_direct=data"])?;
    cold.disk.device().context("it has a device")?.limit_request_size(32)?;
    let name = cold.disk.name().to_owned();
    let (lines, counted) =
        counted_during(&name, || cold.trace(&["--no-logical"], &["SELECT count(note) FROM cold"]))?;
    let reads = lines.each(json!({ "layer": "syscall", "file": cold.path, "bytes": 128 << 10 }));
    check(reads.len() > 100, format_args!("{} reads were of 16 blocks", reads.len()))?;
    // Past the rows, the server may have allotted pages that it never wrote, which no device is asked for.
    for read in reads.into_iter().filter(|it| sum([*it], "offset") + (128 << 10) <= PAGES * 8192) {
        let own = requests(lines.under(read));
        check(
            own.len() >= 4 && sum(own.iter().copied(), "bytes") == 128 << 10,
            format_args!("{read} has {own:?}"),
        )?;
    }
    let all = lines.each(json!({ "device": name, "operation": "read", "repeat": false }));
    equal("requests and bytes", [all.len() as u64, sum(all, "bytes")], [counted[0], counted[1]])
}

pub fn io_workers_that_are_left_out_are_named(rig: &Rig) -> Result<()> {
    needs_version(rig, 18)?;
    let mut warned = Vec::new();
    for method in ["io_method=worker", "io_method=sync"] {
        let cluster = rig.cluster(&[method])?;
        let client = Client::of(&cluster)?;
        for pid in [client.pid, cluster.pid()] {
            warned.push(Watcher::trace(pid, &[])?.stop()?.stderr.contains("Reads that an io worker makes"));
        }
    }
    equal("the warning, for a session and the server", warned, vec![true, false, false, false])
}

fn json_report(capture: &Capture, flags: &[&str]) -> Result<Value> {
    capture.report(flags)?;
    Ok(serde_json::from_str(&succeed(
        waitscope().args(["report", "--format=json"]).arg(&capture.path).args(flags),
    )?)?)
}

fn entry(list: &Value, pattern: Value) -> Result<&Value> {
    list.as_array()
        .into_iter()
        .flatten()
        .find(|it| is(it, &pattern))
        .with_context(|| format!("no {pattern} in {list}"))
}

fn view(capture: &Capture, arguments: &[&str]) -> Result<Lines> {
    Lines::parse(&succeed(waitscope().args(arguments).arg("--format=jsonl").arg(&capture.path))?)
}

pub fn io_uring_has_nine_in_flight_and_its_wait_is_no_latency(rig: &Rig) -> Result<()> {
    needs_version(rig, 18)?;
    let mut cold = Cold::new(rig, &["io_method=io_uring", "debug_io_direct=data", "io_combine_limit=32kB"])?;
    let cgroup = Cgroup::holding(Cgroup::folder_for("blkio", cold.cluster.folder())?, cold.cluster.pid())?;
    cgroup.limit_io(cold.disk.number(false)?, true, 400)?;
    let (size, recorder) = (fs::metadata(&cold.path)?.len(), rig.record(&cold.cluster, &["--detail=full"])?);
    let (_, counted) = counted_during(cold.disk.name(), || cold.client.run("SELECT count(note) FROM cold"))?;
    let capture = recorder.stop();
    drop(cold.cluster);
    let capture = capture?;

    let lines = view(&capture, &["trace", "--statement=count(note)"])?;
    let reads = lines.each(json!({ "interface": "io_uring", "file": cold.path, "reaped": "posted" }));
    equal("the bytes read", sum(reads.iter().copied(), "result"), size)?;
    let most = reads.iter().filter_map(|it| it["in_flight"].as_u64()).max();
    check(most >= Some(9), format_args!("at most {most:?} were in flight"))?;
    check(reads.iter().any(|it| it["reaped_in_wait"] == true), "none ended in a wait")?;

    let report = json_report(&capture, &["--statement=count(note)"])?;
    let submit = entry(
        &report["io"],
        json!({ "name": "AioIoUringSubmit", "is_io_latency": false, "most_in_flight": most }),
    )?;
    equal("what it asked for", sum([submit], "asked"), reads.len() as u64)?;
    equal(
        "its requests",
        [sum([submit], "requests"), sum([submit], "request_bytes")],
        [counted[0], counted[1]],
    )?;
    let awaited =
        entry(&report["io"], json!({ "name": "AioIoUringExecution", "asked": 0, "is_io_latency": false }))?;
    mentions(awaited["why_not"].as_str().unwrap_or_default(), &["began before it"])
}

pub fn the_io_level_counts_and_times_reads_from_the_page_cache(rig: &Rig) -> Result<()> {
    let settings = ["shared_buffers=1MB", "track_io_timing=on", "io_method=sync"];
    let mut cold = Cold::new(rig, &settings[..if rig.installation.major >= 18 { 3 } else { 2 }])?;
    // Pages far apart, so that the kernel reads none ahead.
    let rows: Vec<_> = (1..=300).map(|at| format!("'({},1)'", at * 6)).collect();
    cold.client.run(&format!(
        "SET enable_seqscan = off; CREATE TEMP VIEW some_rows AS SELECT * FROM cold WHERE ctid IN ({})",
        rows.join(",")
    ))?;
    cold.client.run("EXPLAIN SELECT id, note FROM some_rows")?;
    let recorder = rig.record(&cold.cluster, &["--detail=io"])?;
    let mut read = |column: &str| -> Result<Value> {
        let plan = cold.client.value::<String>(&format!(
            "EXPLAIN (ANALYZE, BUFFERS, FORMAT JSON) SELECT {column} FROM some_rows"
        ))?;
        Ok(serde_json::from_str::<Value>(&plan)?[0].clone())
    };
    let explained = [("SELECT id", read("id")?), ("SELECT note", read("note")?)];
    let capture = recorder.stop()?;
    for ((text, plan), is_cached) in explained.iter().zip([false, true]) {
        let report = json_report(&capture, &[&format!("--statement={text}")])?;
        let reads = sum([&plan["Plan"], &plan["Planning"]], "Shared Read Blocks");
        let io = entry(
            &report["io"],
            json!({ "name": "DataFileRead", "waits": reads, "asked": reads, "asked_bytes": reads * 8192 }),
        )?;
        let calls =
            entry(&io["system_calls"], json!({ "name": "pread64", "count": reads, "bytes": reads * 8192 }))?;
        equal(
            "its histogram's calls",
            sum(calls["histogram"].as_array().into_iter().flatten(), "count"),
            reads,
        )?;
        let of_table = sum([&plan["Plan"]], "Shared Read Blocks");
        check(
            of_table > 200 && sum([calls], if is_cached { "cached" } else { "at_device" }) >= of_table,
            format_args!("{of_table} reads are {calls}"),
        )?;
        let row =
            entry(&report["profile"], json!({ "name": "DataFileRead", "count": reads, "estimated": false }))?;
        // The server's own timer lies around the system call.
        let timed = [&plan["Plan"], &plan["Planning"]].map(|it| {
            it["I/O Read Time"].as_f64().or(it["Shared I/O Read Time"].as_f64()).unwrap_or(0.0) / 1e3
        });
        within(
            2.0,
            "the time in reads",
            number(row, "seconds"),
            number(calls, "seconds") * 0.9..=timed[0] + timed[1],
        )?;
        if is_cached {
            mentions(io["why_not"].as_str().unwrap_or_default(), &["page cache"])?;
        }
    }
    Ok(())
}

pub fn a_full_capture_agrees_in_every_view(rig: &Rig) -> Result<()> {
    let cluster = rig.cluster(&["fsync=on"])?;
    succeed(cluster.command("pgbench").arg("--initialize"))?;
    let recorder = rig.record(&cluster, &["--detail=full"])?;
    let transactions = pgbench(cluster.command("pgbench").args([
        "--client=3",
        "--transactions=100",
        "--protocol=extended",
    ]))?;
    let capture = recorder.stop()?;
    let (report, lines) = (json_report(&capture, &[])?, view(&capture, &["trace"])?);
    let updates = lines.all.iter().filter(|it| {
        it["continued"] == false
            && it["text"].as_str().is_some_and(|it| it.starts_with("UPDATE pgbench_tellers"))
    });
    equal("the updates", updates.count() as u64, transactions)?;
    let io = || report["io"].as_array().into_iter().flatten();
    let calls = sum(io().flat_map(|it| it["system_calls"].as_array()).flatten(), "count");
    equal(
        "the system calls",
        lines.each(json!({ "layer": "syscall", "unfinished": false })).len() as u64,
        calls,
    )?;
    let own = lines.each(json!({ "layer": "block", "repeat": false }));
    let expected = [own.len() as u64, sum(own, "bytes")];
    check(expected[0] >= transactions / 3, "the commits made no requests")?;
    equal("the report's requests", [sum(io(), "requests"), sum(io(), "request_bytes")], expected)?;
    let disks = view(&capture, &["disk"])?;
    let devices = || disks.all.last().and_then(|it| it["devices"].as_array()).into_iter().flatten();
    equal("disk's requests", [sum(devices(), "count"), sum(devices(), "bytes")], expected)
}

pub fn filters_choose_sessions_statements_layers_and_lengths(rig: &Rig) -> Result<()> {
    let cluster = rig.cluster_of_workers()?;
    let (mut wanted, mut other) = (Client::of(&cluster)?, Client::of(&cluster)?);
    other.build_gate()?;
    let session = format!("--session={}", wanted.pid);
    let watcher = Watcher::trace(
        cluster.pid(),
        &[&session, "--statement=pg_sleep", "--layer=statement,wait", "--min-duration=100ms"],
    )?;
    other.run("SELECT pg_sleep(0.15)")?;
    wanted.run("SELECT count(*) FROM generate_series(1, 2000000)")?;
    let (wanted, took) = other.let_through(wanted, "SELECT pg_sleep(0.2) WHERE passes()")?;
    wanted.until_asleep()?;
    let lines = watcher.stop()?;
    let sleep = lines.one(json!({ "layer": "wait", "wait": "PgSleep" }))?;
    within(1.0, "the sleep", number(sleep, "seconds"), 0.19..=took)?;
    check(
        ![wanted.pid, other.pid].iter().any(|pid| sleep["session"] == *pid),
        "the sleep is not a parallel worker's",
    )?;
    let is_chosen = |line: &Value| {
        line["session"] != other.pid
            && number(line, "seconds") >= 0.1
            && (line["layer"] == "wait" || line["text"] == "SELECT pg_sleep(?) WHERE passes()")
    };
    check(lines.all.iter().all(is_chosen), format_args!("too much is shown: {:?}", lines.all))?;

    let refused =
        waitscope().args(["trace", &format!("--pid={}", cluster.pid()), "--session=9999999"]).output()?;
    equal("the exit code", refused.status.code(), Some(2))?;
    mentions(&String::from_utf8_lossy(&refused.stderr), &["Choose from", &other.pid.to_string()])
}

/// A pooler hands it on to the application.
pub fn a_backend_that_ran_our_own_statement_is_still_followed(rig: &Rig) -> Result<()> {
    let cluster = rig.cluster(&[])?;
    let (watcher, mut client) =
        (Watcher::trace(cluster.pid(), &[])?, Client::at(&cluster.address("waitscope"))?);
    // Longer than an unwanted process is followed.
    client.run("SELECT pg_sleep(2.5) AS ours")?;
    client.run("SET application_name = shop")?;
    let took = client.run("SELECT pg_sleep(0.05) AS theirs")?;
    client.until_asleep()?;
    let lines = watcher.stop()?;
    lines.one(json!({ "layer": "statement", "text": "SELECT pg_sleep(?) AS theirs" }))?;
    within(
        0.0,
        "all sleeps",
        lines
            .each(json!({ "layer": "wait", "wait": "PgSleep" }))
            .iter()
            .map(|it| number(it, "seconds"))
            .sum(),
        0.01..=took,
    )
}

pub fn a_wait_is_shown_while_it_hangs(rig: &Rig) -> Result<()> {
    let cluster = rig.cluster(&["deadlock_timeout=1min"])?;
    let (mut holder, waiter) = (Client::of(&cluster)?, Client::of(&cluster)?);
    holder.run("SELECT pg_advisory_lock(1)")?;
    let watcher = Watcher::trace(waiter.pid, &[])?;
    let pending = waiter.begin("SELECT pg_advisory_lock(1)");
    until("the wait is shown", || watcher.has_said(r#""wait":"advisory""#))?;
    holder.run("SELECT pg_advisory_unlock(1)")?;
    let (waiter, took) = pending.end()?;
    waiter.until_asleep()?;
    let lines = watcher.stop()?;
    let open = lines.one(json!({ "layer": "wait", "wait": "advisory", "unfinished": true }))?;
    let ended = lines.one(json!({ "layer": "wait", "offset_s": open["offset_s"], "unfinished": false }))?;
    within(0.0, "the wait", number(ended, "seconds"), number(open, "seconds")..=took)
}

pub fn the_io_level_goes_on_through_a_restart_and_gives_way_to_the_cost_limit(rig: &Rig) -> Result<()> {
    let mut cluster = rig.cluster(&[])?;
    let mut recorder = rig.record(&cluster, &["--detail=io"])?;
    cluster.restart()?;
    recorder.process.until_it_says("traced again")?;
    Client::of(&cluster)?.run("SELECT pg_sleep(0.05)")?;
    entry(&json_report(&recorder.stop()?, &[])?["io"], json!({ "name": "PgSleep", "in_statements": true }))?;

    let mut command = waitscope();
    command.args(["record", "--detail=io", "--max-cost=0.000001", &format!("--pid={}", cluster.pid())]);
    let capture = Recorder::start(command)?.wait()?;
    equal("the exit code", capture.ended.code, Some(3))?;
    mentions(&capture.report(&[])?.all_warnings(), &["light level", "shed detail", "stopped early"])
}
