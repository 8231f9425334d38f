//! What samples are filed under, on each engine, against planted work and the recording's exact times.

use anyhow::Result;
use serde_json::{Value, json};
use waitscope_lab::MariaDb;

use crate::rig::{
    Rig, check,
    clients::Client,
    equal,
    events::number,
    oracle::{Home, Layout, Setup, Step, Wait},
    report::Rows,
    stacks::{Sampler, cpu_json, entry, share_of_layer},
    within,
};

const TABLE: &str = "CREATE EXTENSION pgcrypto; CREATE TABLE t AS SELECT generate_series(1, 50000) n";
const ENCRYPTING: &str = "SELECT count(encrypt(convert_to(repeat('x', 60000), 'utf8'), int4send(n), 'aes')) FROM t WHERE n % 10 = 0";
const SCANNING: &str = "SELECT sum(a.n) FROM t a, t b WHERE b.n < 100";
pub(super) const STACKS: [&str; 2] = ["--stacks", "--frequency=997"];

#[track_caller]
fn mostly(owner: &Value, layer: &str) -> Result<()> {
    check(share_of_layer(owner, layer) > 0.7, format_args!("{layer} is not most of {owner}"))
}

pub fn pgcrypto_is_encryption_and_a_scan_is_not(rig: &Rig) -> Result<()> {
    let cluster = rig.cluster(&["max_parallel_workers_per_gather=0"])?;
    Client::of(&cluster)?.run(TABLE)?;
    let recorder = rig.record(&cluster, &STACKS)?;
    let (mut encrypting, mut scanning) = (Client::of(&cluster)?, Client::of(&cluster)?);
    encrypting.burn(ENCRYPTING, 0.6)?;
    scanning.burn(SCANNING, 0.2)?;
    let capture = recorder.stop()?;
    // The names must be in the capture.
    drop(cluster);

    let (cpu, report) = (cpu_json(&capture.path, &[])?, capture.report(&[])?);
    let [ciphers, scan] =
        ["SELECT count(encrypt", "SELECT sum"].map(|it| entry(&cpu["statements"], "text", it));
    let (ciphers, scan) = (ciphers?, scan?);
    mostly(ciphers, "encryption")?;
    mostly(scan, "execute")?;
    equal("the scan's encryption", share_of_layer(scan, "encryption"), 0.0)?;
    let session = cpu_json(&capture.path, &[&format!("--session={}", encrypting.pid)])?;
    mostly(&session, "encryption")?;
    equal(
        "the module",
        &entry(&session["functions"], "name", "pg_encrypt")?["module"],
        &json!("pgcrypto.so"),
    )?;
    let has_pmu = ["cpu", "cpu_core"].iter().any(|it| std::path::Path::new("/sys/devices").join(it).exists());
    check(has_pmu || cpu["sampling"]["event"] == "cpu-clock", "it claims a PMU")?;

    let (encrypted, scanned) = (report.statement("count(encrypt")?, report.statement("SELECT sum")?);
    // A sample also falls on time that a hypervisor took, which the report has as queue time.
    let exact = encrypted.profile.seconds("CPU");
    within(10.0, "the sampled time", number(ciphers, "seconds"), exact..=encrypted.seconds)?;
    let in_layer = encrypted.profile.under(&["CPU", "on CPU", "encryption"]);
    within(5.0, "its part of the CPU row", in_layer / exact, 0.7..=1.0)?;
    equal("the scan's part", scanned.profile.under(&["encryption"]), 0.0)?;
    let findings = capture.report(&["--statement=count(encrypt"])?.findings;
    check(findings.iter().any(|it| it.kind == "encryption"), "there is no finding")
}

/// With `cpu` alone, no probe sees calls end, and a leader that sleeps is never sampled.
pub fn workers_procedures_and_brief_sessions_have_their_statements(rig: &Rig) -> Result<()> {
    let parallel =
        ["parallel_setup_cost=0", "min_parallel_table_scan_size=0", "parallel_leader_participation=off"];
    let cluster = rig.cluster(&parallel)?;
    let mut client = Client::of(&cluster)?;
    client.run(TABLE)?;
    let sampler = Sampler::start(cluster.pid(), &["--format=json"])?;
    client.run("SELECT count(*) FROM generate_series(1, 200000)")?;
    client.run("SELECT max(length(md5(repeat(n::text, 300)))) FROM t")?;
    client.run("DO $$ BEGIN PERFORM min(n) FROM generate_series(1, 500000) n; END $$")?;
    // Each loads the library, and may be gone before its samples are read.
    for _ in 0..8 {
        Client::of(&cluster)?.run("SELECT crypt(current_user, gen_salt('bf', 9))")?;
    }
    let cpu: Value = serde_json::from_str(&sampler.stop()?)?;

    let of = |start| entry(&cpu["statements"], "text", start);
    let workers = entry(&cpu["roles"], "role", "parallel worker")?;
    check(
        number(of("SELECT max(length")?, "seconds") > 0.7 * number(workers, "seconds"),
        format_args!("{cpu}"),
    )?;
    equal("the earlier statement's hashing", share_of_layer(of("SELECT count(*)")?, "encryption"), 0.0)?;
    check(number(of("SELECT min(n)")?, "samples") > 10.0, "the procedure's statement has no samples")?;
    check(share_of_layer(of("SELECT crypt")?, "encryption") > 0.5, format_args!("{}", of("SELECT crypt")?))
}

pub fn logging_in_and_out_are_no_statements_cost(rig: &Rig) -> Result<()> {
    let cluster = rig.cluster(&[])?;
    let (recorder, sampler) =
        (rig.record(&cluster, &STACKS)?, Sampler::start(cluster.pid(), &["--format=json"])?);
    for _ in 0..60 {
        Client::of(&cluster)?;
    }
    let (capture, alone) = (recorder.stop()?, serde_json::from_str(&sampler.stop()?)?);
    for cpu in [cpu_json(&capture.path, &[])?, alone] {
        let of = |start| entry(&cpu["statements"], "text", start);
        check(number(of("(connecting)")?, "share") > 0.2, &cpu["statements"])?;
        equal("exits while logging in", share_of_layer(of("(connecting)")?, "process exit"), 0.0)?;
        mostly(of("(disconnecting)")?, "process exit")?;
    }
    Ok(())
}

pub fn mariadbs_threads_have_layers_and_statements(_: &Rig) -> Result<()> {
    let server = MariaDb::start(&[])?;
    let sampler = Sampler::start(server.pid(), &["--format=json"])?;
    let mut session = server.connect()?;
    session.run("SET @text = REPEAT('x', 60000)")?;
    session.run("SELECT BENCHMARK(4000, AES_ENCRYPT(@text, 'key'))")?;
    session.run("SELECT SUM(seq % 7) FROM seq_1_to_2000000")?;
    let cpu: Value = serde_json::from_str(&sampler.stop()?)?;

    mostly(entry(&cpu["statements"], "text", "SELECT BENCHMARK")?, "encryption")?;
    mostly(entry(&cpu["statements"], "text", "SELECT SUM")?, "execute")?;
    equal("the session", &cpu["sessions"][0]["pid"], &json!(session.id))?;
    check(number(&cpu, "whole_stacks") >= 0.95, format_args!("whole: {}", cpu["whole_stacks"]))?;
    let dispatching = entry(&cpu["functions"], "name", "dispatch_command")?;
    check(number(dispatching, "total_share") >= 0.95, dispatching)
}

pub fn oracles_samples_have_their_session_statement_and_wait(rig: &Rig) -> Result<()> {
    let instance = Home::build(Layout::V19, &[])?.start("ORCL", &Setup::default())?;
    let recorder = rig.record_pid(instance.pmon, &STACKS)?;
    let mut session = instance.connect()?;
    let spinning = Step::During(Wait::of("latch free", 0.0), &[Step::Burn(0.1)]);
    session.execute(
        "select 1 from dual",
        &[Step::Burn(0.2), spinning, Step::Wait(Wait::of("log buffer space", 0.05))],
    )?;
    session.until_idle()?;
    let capture = recorder.stop()?;

    let (session, report) = (format!("--session={}", session.sid), capture.report(&[])?);
    let (cpu, exact) = (cpu_json(&capture.path, &[&session])?, report.statement("from dual")?);
    let sampled = number(entry(&cpu["statements"], "text", "select")?, "seconds");
    within(10.0, "the statement's samples", sampled, 0.3..=exact.seconds - 0.05)?;
    let in_wait = number(entry(&cpu["waits"], "name", "latch free")?, "seconds");
    within(10.0, "those in the wait", in_wait, 0.1..=exact.profile.seconds("latch free"))?;
    let asleep = cpu_json(&capture.path, &[&session, "--off-cpu", "--wait=log buffer space"])?;
    equal(
        "its sleep's function",
        &entry(&asleep["functions"], "name", "make_wait")?["total_share"],
        &json!(1.0),
    )
}
