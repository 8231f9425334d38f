//! What makes a statement, what is kept of its text, and its counters.

use std::fs::File;

use anyhow::{Context, Result};
use waitscope_format::{Reader, Resolution};

use crate::rig::{
    Rig, check,
    clients::{Client, pgbench, pgbench_script},
    equal, mentions,
    recorder::Capture,
    report::Rows,
    within,
};

pub fn counters_and_query_ids_equal_pg_stat_statements(rig: &Rig) -> Result<()> {
    let cluster = rig.cluster(&[
        "shared_preload_libraries=pg_stat_statements",
        "pg_stat_statements.track_planning=on",
        "shared_buffers=4MB",
        "work_mem=64kB",
        "max_parallel_workers_per_gather=0",
    ])?;
    let mut client = Client::of(&cluster)?;
    client.run("CREATE EXTENSION pg_stat_statements; CREATE TABLE copies (n int)")?;
    client.run("CREATE TABLE numbers AS SELECT n FROM generate_series(1, 200000) n")?;
    client.run("VACUUM FREEZE ANALYZE numbers")?;
    let statements = [
        ("ORDER BY", "SELECT n FROM numbers ORDER BY n DESC OFFSET 199999"),
        ("INSERT", "INSERT INTO copies SELECT n FROM numbers WHERE n < 50000"),
    ];
    // Parsing reads the catalog the first time, and pg_stat_statements leaves that out.
    for (_, sql) in statements.iter().cycle().take(4) {
        client.run(sql)?;
    }
    client.run("SELECT pg_stat_statements_reset()")?;
    let recorder = rig.record(&cluster, &[])?;
    for (_, sql) in statements.iter().cycle().take(4) {
        client.run(sql)?;
    }
    let report = recorder.report()?;

    for (text, _) in statements {
        let ours = report.statement(text)?;
        let query_id = ours.query_id.as_ref().context("no query_id")?;
        let mut theirs = |column: &str| -> Result<f64> {
            client.value(&format!("SELECT {column} FROM pg_stat_statements WHERE queryid = '{query_id}'"))
        };
        for (column, found) in [
            ("calls", ours.executions),
            ("shared_blks_hit", ours.buffers_hit),
            ("shared_blks_read", ours.buffers_read),
            ("temp_blks_written * 8192", ours.temp_bytes),
            ("wal_bytes", ours.wal_bytes),
        ] {
            // Ours include the commit record.
            let expected = theirs(column)?;
            within(0.01, &format!("{column} of {text}"), found.context(column)? as f64, expected..=expected)?;
        }
    }
    let [sort, insert] = [report.statement("ORDER BY")?, report.statement("INSERT")?];
    let exercised = [sort.buffers_read, sort.temp_bytes, insert.buffers_hit, insert.wal_bytes];
    check(exercised.iter().all(|count| *count > Some(0)), format_args!("a counter stayed 0: {exercised:?}"))
}

pub fn literals_and_list_lengths_make_no_new_statement(rig: &Rig) -> Result<()> {
    let cluster = rig.cluster(&[])?;
    let mut client = Client::of(&cluster)?;
    client.run("CREATE TABLE items (id int, name text)")?;
    let recorder = rig.record(&cluster, &[])?;
    // The longest is more than the server shows of a statement.
    let mut sent = 0;
    for length in [1, 2, 30, 600] {
        let list = (0..length).map(|id| id.to_string()).collect::<Vec<_>>().join(", ");
        client.run(&format!("SELECT name FROM items WHERE id IN ({list}) AND name <> 'no {length}'"))?;
        sent += 1;
    }
    for protocol in ["extended", "prepared"] {
        let script = "\\set id 7\nSELECT name FROM items WHERE id IN (:id, :id, 3) AND name <> :id;\n";
        sent +=
            pgbench(pgbench_script(&cluster, script)?.args(["--transactions=3", "--protocol", protocol]))?;
    }
    let report = recorder.report()?;
    let statement = report.statement("FROM items")?;
    equal("executions", (statement.executions, statement.truncated), (Some(sent), false))?;
    equal("query_id, with compute_query_id off,", statement.query_id.as_deref(), None)
}

/// Every field of every record, since the file itself is compressed.
fn contents(capture: &Capture) -> Result<String> {
    let records = Reader::new(File::open(&capture.path)?, Resolution::Finest);
    Ok(format!("{:?}", records.collect::<Result<Vec<_>, _>>()?))
}

pub fn literals_are_kept_on_request_and_passwords_never(rig: &Rig) -> Result<()> {
    let cluster = rig.cluster(&[])?;
    let mut client = Client::of(&cluster)?;
    let (plain, with_literals) = (rig.record(&cluster, &[])?, rig.record(&cluster, &["--literals"])?);
    client.run("SELECT 'card-4111', 987654321 AS amount")?;
    client.run("CREATE ROLE clerk PASSWORD 'hunter2'")?;
    client.run("SELECT length('host=db password=hunter2') AS size")?;
    check(client.run("ALTER ROLE clerk PASSWROD 'hunter2'").is_err(), "a typing error was accepted")?;

    let (plain, with_literals) = (plain.stop()?, with_literals.stop()?);
    for (capture, absent) in
        [(&plain, &["hunter2", "card-4111", "987654321"][..]), (&with_literals, &["hunter2"])]
    {
        let contents = contents(capture)?;
        mentions(&contents, &["CREATE ROLE clerk", "AS amount", "AS size"])?;
        let leak = absent.iter().find(|text| contents.contains(**text));
        equal("what leaked", leak, None)?;
    }
    let report = with_literals.report(&[])?;
    let example = report.statement("AS amount")?.example.as_deref();
    equal("the example", example, Some("SELECT 'card-4111', 987654321 AS amount"))
}

pub fn a_server_that_tracks_no_activity_still_adds_up(rig: &Rig) -> Result<()> {
    let cluster = rig.cluster(&["track_activities=off"])?;
    let mut client = Client::of(&cluster)?;
    let recorder = rig.record(&cluster, &[])?;
    let took = client.run("SELECT pg_sleep(0.5)")?;
    let report = recorder.report()?;
    within(2.0, "the sleep", report.statement("not tracked")?.profile.seconds("PgSleep"), 0.5..=took)?;
    check(report.statements.iter().all(|it| it.placeholder), "a statement was made up")?;
    mentions(&report.all_warnings(), &["track_activities"])
}
