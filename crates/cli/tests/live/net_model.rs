//! `net model`'s predictions, against what pgbench then gets over a slower link.

use std::{process::Command, time::Duration};

use anyhow::{Context, Result};
use serde_json::Value;
use waitscope_lab::{Cluster, Link};

use crate::rig::{Rig, clients::succeed, equal, recorder::waitscope, sockperf::Sockperf, within};

/// BEGIN, five statements and END.
const ROUND_TRIPS: f64 = 7.0;
const RECORDED_TRANSACTIONS: u32 = 1000;

/// The TPS of one client with pgbench's own script. The rig's servers never flush, which keeps commits steady.
fn throughput(link: &Link, cluster: &Cluster, transactions: u32) -> Result<f64> {
    let mut pgbench = cluster.command("pgbench");
    pgbench.args([
        "--no-vacuum",
        &format!("--host={}", link.server.ipv4),
        &format!("--transactions={transactions}"),
    ]);
    let printed = link.client.run(|| succeed(&mut pgbench))??;
    let rate = printed.split_once("tps = ").and_then(|(_, rest)| rest.split(' ').next());
    Ok(rate.with_context(|| format!("pgbench printed no rate: {printed}"))?.parse()?)
}

fn pgbench_in(model: &mut Command) -> Result<Value> {
    let model: Value =
        serde_json::from_str(&succeed(model.args(["--application=pgbench", "--format=json"]))?)?;
    Ok(model["clients"][0].clone())
}

pub fn one_capture_predicts_pgbench_at_2_and_10_ms_within_15_percent(rig: &Rig) -> Result<()> {
    let link = Link::new(Duration::ZERO)?;
    let cluster = rig.cluster_at(&link.server, &[])?;
    succeed(cluster.command("pgbench").arg("--initialize"))?;
    let recorder = rig.record(&cluster, &[])?;
    let recorded = throughput(&link, &cluster, RECORDED_TRANSACTIONS)?;
    let capture = recorder.stop()?;

    // Each count takes most of the two seconds for which sockperf idles.
    for (planted_ms, transactions) in [(2, 100), (10, 25)] {
        link.set_round_trip(Duration::from_millis(planted_ms));
        let sockperf = Sockperf::start(&link)?;
        let measured = throughput(&link, &cluster, transactions)?;
        let round_trip_ms = sockperf.round_trip_s()? * 1e3;

        let at = format!("--at={round_trip_ms:.3}ms");
        let client = pgbench_in(waitscope().args(["net", "model", &at]).arg(&capture.path))?;
        let figure = |path| {
            client.pointer(path).and_then(Value::as_f64).with_context(|| format!("no {path} in {client}"))
        };
        let (now, predicted) = (figure("/now/per_second")?, figure("/predictions/0/per_second")?);
        let error = (predicted / measured - 1.0) * 100.0;
        println!(
            "from {now:.0} TPS (pgbench: {recorded:.0}), at {round_trip_ms:.3} ms: {predicted:.2} predicted, \
             {measured:.2} measured, {error:+.1}%"
        );
        equal("the address", &client["address"], &Value::from(link.client.ipv4.to_string()))?;
        within(
            1.0,
            "the round trips of a transaction",
            figure("/measured/round_trips")?,
            ROUND_TRIPS..=ROUND_TRIPS,
        )?;
        within(15.0, "the recorded throughput", now, recorded..=recorded)?;
        within(15.0, &format!("the throughput at {planted_ms} ms"), predicted, measured..=measured)?;
    }
    Ok(())
}
