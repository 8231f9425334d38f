//! `lab io` on real servers, compared with the device's statistics and with what the server holds.

use std::{
    fs::{self, Permissions},
    os::unix::{fs::PermissionsExt, process::CommandExt},
    path::Path,
    process::Command,
};

use anyhow::{Context, Result};
use nix::sys::signal::Signal;
use serde_json::Value;
use tempfile::TempDir;
use waitscope_analysis::lab::{LabFile, Run};
use waitscope_lab::{Disk, MariaDb};
use waitscope_sql::Connection;

use crate::rig::{
    Rig, check,
    clients::loopback,
    equal, mentions,
    recorder::{Ended, PROGRAM, Running, waitscope},
    until, within,
};

const NOBODY: u32 = 65534;
/// A new file system's own blocks, each new session's first row, and a server's work in the background.
const OTHER_READS: f64 = 60.0;
const BRIEFLY: &str = "--repeats=1 --warm-ups=0 --duration=0.3";
/// It has finished a run, and has many to go, when the test steps in.
const ON_AND_ON: &str = "--mode=logical --working-set=1M --sessions=1 --updates=100 --blocks=1 --no-record \
                         --repeats=10000 --warm-ups=0 --duration=50ms";
const OUR_SCHEMAS: &str =
    "SELECT schema_name FROM information_schema.schemata WHERE schema_name LIKE 'waitscope%'";

/// A folder to run in, with nothing else in the environment.
struct Home(TempDir);

impl Home {
    fn new() -> Result<Self> {
        Ok(Self(tempfile::Builder::new().permissions(Permissions::from_mode(0o755)).tempdir()?))
    }

    fn lab_by(&self, mut command: Command, flags: &str) -> Command {
        command.env_clear().env("PATH", "/usr/bin:/bin").current_dir(self.0.path());
        command.args(["lab", "io"]).args(flags.split_whitespace());
        command
    }

    fn lab(&self, flags: &str) -> Command {
        self.lab_by(waitscope(), flags)
    }

    fn saved(&self) -> Result<LabFile> {
        let path = self.0.path().join("waitscope-lab-io.json");
        let file = serde_json::from_slice(&fs::read(&path)?)?;
        fs::remove_file(path)?;
        Ok(file)
    }

    fn printed_sql(&self, engine: &str) -> Result<String> {
        let flags = format!("--print-sql --working-set=1M --sessions=2 --engine={engine}");
        Ok(exits(0, Running::start(&mut self.lab(&flags))?)?.stdout)
    }
}

fn exits(code: i32, lab: Running) -> Result<Ended> {
    let ended = lab.wait()?;
    check(
        ended.code == Some(code),
        format_args!("it gave {:?}: {}{}", ended.code, ended.stdout, ended.stderr),
    )?;
    Ok(ended)
}

fn runs(file: &LabFile) -> impl Iterator<Item = &Run> {
    file.cases.iter().flat_map(|case| &case.runs)
}

fn total(file: &LabFile, figure: &str) -> f64 {
    runs(file).map(|run| run.figures.get(figure).copied().unwrap_or(f64::NAN)).sum()
}

fn reads_of(disk: &Disk) -> Result<f64> {
    let statistics = fs::read_to_string(format!("/sys/block/{}/stat", disk.name()))?;
    Ok(statistics.split_whitespace().next().context("the statistics are empty")?.parse()?)
}

fn on_own_disk(home: &Home, flags: &str) -> Result<(Ended, f64)> {
    let disk = Disk::stacked(Path::new("/var/tmp"))?;
    let before = reads_of(&disk)?;
    let ended = exits(0, Running::start(home.lab(flags).env("TMPDIR", disk.path()))?)?;
    mentions(&ended.stdout, &["The reads reached the device", disk.name()])?;
    equal("what is left on the disk, besides lost+found", fs::read_dir(disk.path())?.count(), 1)?;
    Ok((ended, reads_of(&disk)? - before))
}

fn has_its_own_db_time(run: &Run, sessions: f64) -> Result<()> {
    let db_time = run.db_time_s.context("the run was not recorded")?;
    within(0.001, "the profile's sum", run.profile_s.values().sum(), db_time..=db_time)?;
    within(1.0, "DB time", db_time, 1e-6..=sessions * run.elapsed_s)?;
    within(0.0, "CPU time", run.cpu_s.unwrap_or(0.0), 1e-6..=f64::MAX)?;
    equal(
        "the operations timed",
        run.histograms["operation"].iter().map(|bin| bin.count).sum::<u64>(),
        run.operations,
    )
}

pub fn postgres_read_requests_equal_the_devices(_: &Rig) -> Result<()> {
    let home = Home::new()?;
    let (ended, by_device) = on_own_disk(&home, &format!("--sessions=1,2 --working-set=16M {BRIEFLY}"))?;
    let file = home.saved()?;
    within(5.0, "read requests", total(&file, "read_requests"), by_device - OTHER_READS..=by_device)?;
    within(0.0, "the device's reads", total(&file, "device_reads"), by_device - OTHER_READS..=by_device)?;
    for (run, sessions) in runs(&file).zip([1.0, 2.0]) {
        has_its_own_db_time(run, sessions)?;
    }
    let parts = ["DB time/s", "Read requests a second", "2 sessions", "Latency of the wait DataFileRead"];
    mentions(&ended.stdout, &parts)
}

pub fn mariadb_read_requests_equal_the_devices(_: &Rig) -> Result<()> {
    let home = Home::new()?;
    let (_, with_start) =
        on_own_disk(&home, &format!("--engine=mariadb --sessions=1 --working-set=24M {BRIEFLY}"))?;
    let file = home.saved()?;
    // Its restart reads too, so the count is the lab's own, which the test for PostgreSQL proves.
    let by_device = total(&file, "device_reads");
    within(0.0, "the device's reads", by_device, 1.0..=with_start)?;
    within(
        3.0,
        "read requests",
        total(&file, "read_requests"),
        by_device - OTHER_READS..=by_device + OTHER_READS,
    )?;
    check(file.warnings.iter().all(|it| !it.contains("not verified")), "the blocks were not counted")?;
    runs(&file).try_for_each(|run| has_its_own_db_time(run, 1.0))
}

pub fn reads_from_memory_are_called_so_also_without_root(_: &Rig) -> Result<()> {
    let (home, memory) = (Home::new()?, tempfile::tempdir_in("/dev/shm")?);
    for folder in [home.0.path(), memory.path()] {
        std::os::unix::fs::chown(folder, Some(NOBODY), Some(NOBODY))?;
    }
    // That user may be unable to reach the program by its path.
    let program = fs::File::open(PROGRAM)?;
    let by_descriptor = Command::new(format!("/proc/self/fd/{}", std::os::fd::AsRawFd::as_raw_fd(&program)));
    let mut lab =
        home.lab_by(by_descriptor, &format!("--sessions=1 --working-set=16M --format=json {BRIEFLY}"));
    let ended = exits(3, Running::start(lab.env("TMPDIR", memory.path()).uid(NOBODY).gid(NOBODY))?)?;
    mentions(&ended.stderr, &["The runs are not recorded", "root"])?;
    let summary = &serde_json::from_str::<Value>(&ended.stdout)?["summary"];
    mentions(&summary["check"]["text"].to_string(), &["did not reach a device", "TMPDIR"])?;
    equal("DB time", &summary["rows"][0]["db_time_per_s"], &Value::Null)?;
    equal("what is left", fs::read_dir(memory.path())?.count(), 0)
}

/// Gives the lab's schema, once one run has ended and the next has made an update.
fn after_a_run(watcher: &mut Connection) -> Result<String> {
    let mut seen = std::collections::BTreeMap::new();
    let updating = "SELECT pid, application_name FROM pg_stat_activity WHERE query LIKE 'UPDATE t1 %'";
    until("a second run has begun", || {
        seen.extend(watcher.rows(updating)?.into_iter().map(|row| (row[0].clone(), row[1].clone())));
        Ok(seen.len() > 1)
    })?;
    seen.into_values().flatten().next().context("the session has no name")
}

pub fn the_users_postgres_is_left_as_it_was(rig: &Rig) -> Result<()> {
    const EVERYTHING: &str =
        "SELECT count(*), (SELECT count(*) FROM pg_namespace), (SELECT sum(id) FROM t1) FROM pg_class";
    let (home, settings) = (Home::new()?, loopback()?);
    let cluster = rig.cluster(&[&settings[0], &settings[1]])?;
    let mut watcher = cluster.connect("watcher")?;
    watcher.run(
        "CREATE USER ann PASSWORD 'secret'; CREATE TABLE t1 AS SELECT 7 AS id; GRANT ALL ON t1 TO ann",
    )?;
    fs::write(
        cluster.data().join("pg_hba.conf"),
        "local all all trust\nhost all all 127.0.0.1/32 scram-sha-256\n",
    )?;
    watcher.run("SELECT pg_reload_conf()")?;
    let before = watcher.rows(EVERYTHING)?;
    let login = format!("--connect=postgresql://ann@127.0.0.1:{}/postgres", cluster.address("").port);
    let start = |flags: &str| Running::start(home.lab(flags).arg(&login).env("PGPASSWORD", "secret"));

    mentions(&exits(1, start(ON_AND_ON)?)?.stderr, &["cannot create the schema", "CREATE on the database"])?;
    watcher.run("GRANT CREATE ON DATABASE postgres TO ann")?;
    mentions(&exits(1, start("--working-set=4T")?)?.stderr, &["too much for the server's disk"])?;

    let ended =
        exits(0, start(&format!("--mode=logical --working-set=1M --sessions=2 --no-record {BRIEFLY}"))?)?;
    mentions(
        &ended.stderr,
        &["creating the schema waitscope_lab_", "2 indexed tables", "is free", "is gone"],
    )?;
    mentions(&ended.stdout, &["The server's cache answered"])?;
    equal("read requests", total(&home.saved()?, "read_requests"), 0.0)?;
    let ended = exits(3, start(&format!("--working-set=1M --sessions=1 --no-record {BRIEFLY}"))?)?;
    mentions(&ended.stdout, &["These are not physical reads", "Raise --working-set"])?;
    home.saved()?;

    // Ctrl-C ends a statement that would never end by itself.
    let lab = start(ON_AND_ON)?;
    let (schema, mut blocker) = (after_a_run(&mut watcher)?, cluster.connect("blocker")?);
    blocker.run(&format!("BEGIN; LOCK {schema}.t1"))?;
    let waiting =
        "SELECT pid FROM pg_stat_activity WHERE wait_event_type = 'Lock' AND query NOT LIKE 'DROP%'";
    until("the lab waits", || Ok(watcher.value(waiting)?.is_some()))?;
    lab.signal(Signal::SIGINT)?;
    until("its statement has ended", || Ok(watcher.value(waiting)?.is_none()))?;
    blocker.run("COMMIT")?;
    mentions(&exits(0, lab)?.stderr, &["was interrupted", "is gone"])?;
    check(runs(&home.saved()?).count() > 0, "no run was kept")?;
    equal("what the server holds", watcher.rows(EVERYTHING)?, before.clone())?;

    // An error ends it too, and what it cannot remove, the statement that it prints does.
    let lab = start(ON_AND_ON)?;
    let schema = after_a_run(&mut watcher)?;
    watcher.run(&format!(
        "ALTER SCHEMA {schema} OWNER TO postgres; ALTER TABLE {schema}.t1 OWNER TO postgres"
    ))?;
    let said = exits(1, lab)?.stderr;
    watcher.run(
        said.lines().skip_while(|line| !line.contains("Run this as ann")).nth(1).context(said.clone())?,
    )?;

    let script = home.0.path().join("lab.sql");
    fs::write(&script, home.printed_sql("postgresql")?)?;
    let printed = cluster.command("psql").args(["-XqAt", "-f"]).arg(script).output()?;
    check(printed.status.success(), String::from_utf8_lossy(&printed.stderr))?;
    mentions(&String::from_utf8_lossy(&printed.stdout), &["128\n128\nread_requests|"])?;
    equal("what the server holds", watcher.rows(EVERYTHING)?, before)
}

pub fn the_users_mariadb_is_left_as_it_was(_: &Rig) -> Result<()> {
    let (home, server) = (Home::new()?, MariaDb::start(&[])?);
    let mut watcher = server.connect()?;
    watcher.run("CREATE DATABASE waitscope_lab_mine")?;
    let login =
        format!("--connect=mariadb://root@localhost?no-defaults&socket={}", server.socket().display());
    let mut lab = Running::start(
        home.lab(&format!("{ON_AND_ON} --duration=1h").replace("--duration=50ms", "")).arg(login),
    )?;
    lab.until_it_says("is free")?;
    let updates =
        "SELECT variable_value > 0 FROM information_schema.global_status WHERE variable_name = 'COM_UPDATE'";
    until("it updates", || Ok(watcher.value(updates)?.as_deref() == Some("1")))?;
    let schema =
        watcher.value(&format!("{OUR_SCHEMAS} AND schema_name NOT LIKE '%mine'"))?.context("no schema")?;

    // The buffer pool knows each page's rows, once those between them have been purged.
    let pages = format!(
        "SELECT count(*), max(number_records) FROM information_schema.innodb_buffer_page \
         WHERE table_name = '`{schema}`.`t1`' AND index_name = 'PRIMARY' AND data_size > 6000"
    );
    until("each of 64 pages holds one row", || Ok(watcher.rows(&pages)? == [["64", "1"]]))?;
    lab.signal(Signal::SIGTERM)?;
    mentions(&exits(1, lab)?.stderr, &[&format!("the schema {schema} is gone"), "no results"])?;

    let printed = watcher.rows(home.printed_sql("mariadb")?.trim_end().trim_end_matches(';'))?;
    equal("the tables of 64 blocks", printed.iter().filter(|row| **row == ["64"]).count(), 2)?;
    equal("the schemas", watcher.rows(OUR_SCHEMAS)?, [["waitscope_lab_mine"]])
}
