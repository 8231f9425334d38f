//! The exports of a real capture, a trace and an AWR report, read back by the tools that they are for.

use std::path::Path;

use anyhow::{Context, Result};
use serde_json::Value;

use crate::rig::{
    Rig, check,
    clients::{Client, succeed},
    equal,
    readers::reader,
    recorder::waitscope,
    within,
};

fn same(what: &str, found: f64, expected: &Value) -> Result<()> {
    let expected = expected.as_f64().context("the report has no such figure")?;
    within(0.0, what, found, expected - 1e-6..=expected + 1e-6)
}

fn read_back(input: &Path) -> Result<Value> {
    let folder = tempfile::tempdir()?;
    let report: Value =
        serde_json::from_str(&succeed(waitscope().args(["report", "--format=json"]).arg(input))?)?;
    let export = |name: &str, flags: &[&str]| {
        succeed(waitscope().arg("export").arg(input).args(flags).args(["-o", name]).current_dir(&folder))
    };
    let ask = |query: &str| -> Result<Value> {
        Ok(serde_json::from_str(&succeed(
            reader("duckdb")?.args(["-json", "-c", query]).current_dir(&folder),
        )?)?)
    };
    for name in ["time.parquet", "time.csv"] {
        export(name, &[])?;
        let rows = ask(&format!(
            "SELECT class, event, sum(seconds) AS s FROM '{name}' WHERE work = 'db' GROUP BY ALL"
        ))?;
        let rows = rows.as_array().context("no rows")?;
        same("DB time", rows.iter().filter_map(|row| row["s"].as_f64()).sum(), &report["db_time_s"])?;
        for row in report["profile"].as_array().context("no profile")? {
            let own = rows.iter().find(|it| (&it["event"], &it["class"]) == (&row["name"], &row["class"]));
            same(
                &format!("{name}: {}", row["name"]),
                own.and_then(|it| it["s"].as_f64()).unwrap_or(0.0),
                &row["seconds"],
            )?;
        }
        let kinds =
            ask(&format!("SELECT typeof(start) AS start, typeof(seconds) AS seconds FROM '{name}' LIMIT 1"))?;
        check(
            kinds[0]["start"].to_string().contains("TIMESTAMP") && kinds[0]["seconds"] == "DOUBLE",
            &kinds,
        )?;
    }

    export("time.pprof", &[])?;
    let top = succeed(
        reader("pprof")?.args(["-top", "-unit=ns", "-nodefraction=0", "time.pprof"]).current_dir(&folder),
    )?;
    let flat = top
        .lines()
        .filter_map(|line| line.split_whitespace().next()?.strip_suffix("ns")?.parse::<f64>().ok());
    same("pprof's total", flat.sum::<f64>() / 1e9, &report["db_time_s"])?;

    export("counters.parquet", &["--table=counters"])?;
    ask("SELECT max(value) AS most, sum(value)::double AS executions FROM 'counters.parquet' \
         WHERE counter = 'executions' AND statement LIKE '%pg_sleep%'")
}

pub fn duckdb_and_pprof_read_back_the_reports_totals(rig: &Rig) -> Result<()> {
    let cluster = rig.cluster(&[])?;
    let (mut client, recorder) = (Client::of(&cluster)?, rig.record(&cluster, &[])?);
    client.run("CREATE TABLE t AS SELECT generate_series(1, 100000) AS \"=a,\"\"b\"")?;
    (0..12).try_for_each(|_| client.run("SELECT pg_sleep(0.1)").map(drop))?;
    equal("executions", read_back(&recorder.stop()?.path)?[0]["executions"].as_f64(), Some(12.0))?;
    let stored = Path::new(env!("CARGO_MANIFEST_DIR")).join("../../testdata/oracle");
    ["every-line.trc", "awr-19c.txt"].iter().try_for_each(|name| read_back(&stored.join(name)).map(drop))
}
