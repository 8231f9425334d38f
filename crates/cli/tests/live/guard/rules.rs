//! Rules as they are tried out, taken from a report, changed and outlived.

use anyhow::{Context, Result};
use nix::sys::signal::Signal;

use super::{BLOCKED, LENGTHENED, ORDERS, SHORTENED, endings::signal, is_blocked, three_rules};
use crate::rig::{
    Rig,
    clients::{Client, succeed},
    equal,
    guard::{Guard, rule, tracer_of},
    recorder::waitscope,
};

pub fn it_only_logs_until_told_to_enforce(rig: &Rig) -> Result<()> {
    let (cluster, bystander) = (rig.cluster(&[])?, rig.cluster(&[])?);
    let mut client = Client::of(&cluster)?;
    client.run(ORDERS)?;
    let rules = three_rules() + &rule("watch", "log", "contains = 'as note'");
    let guard = Guard::start(cluster.pid(), &rules, &[])?;
    equal("the tracers", [tracer_of(client.pid)?, tracer_of(cluster.pid())?], [0, 0])?;
    client.run(BLOCKED)?;
    equal("the answers", [client.value::<u32>(SHORTENED)?, client.value(LENGTHENED)?], [41, 10])?;
    client.run("select 'private' as note")?;
    Client::of(&bystander)?.run(BLOCKED)?;
    let ended = guard.stop()?;
    let expected = [
        "logged select ?",
        "logged select ? + ? as answer select ? answer",
        "logged select count(*) from orders select count(*) from (select * from orders limit ?) few",
        "logged select ? as note",
    ];
    equal("the audit log", ended.column(&["outcome", "before", "after"]), expected)?;

    // A rule that logs stops nothing, and a password is never kept.
    let guard = Guard::enforce(cluster.pid(), &rules)?;
    client.run("select 'private' as note; select 'hunter2' as note, 1 as password")?;
    Client::of(&bystander)?.run(BLOCKED)?;
    let ended = guard.stop()?;
    equal(
        "the texts",
        ended.column(&["before"]),
        ["select 'private' as note", "select ? as note, ? as password"],
    )?;
    equal("the stops", ended.totals["stops"].as_u64(), Some(0))
}

pub fn an_id_from_a_report_matches_with_any_literals(rig: &Rig) -> Result<()> {
    let cluster = rig.cluster(&[])?;
    let mut client = Client::of(&cluster)?;
    client.run(ORDERS)?;
    let recorder = rig.record(&cluster, &[])?;
    client.run("SELECT id FROM orders WHERE id IN (1, 2) AND 'a' <> 'b'")?;
    let capture = recorder.stop()?;
    let report = succeed(waitscope().args(["report", "--format=json"]).arg(&capture.path))?;
    let report: serde_json::Value = serde_json::from_str(&report)?;
    let is_it =
        |it: &&serde_json::Value| it["text"].as_str().is_some_and(|text| text.starts_with("SELECT id"));
    let id = &report["statements"]
        .as_array()
        .into_iter()
        .flatten()
        .find(is_it)
        .context("it is not in the report")?["id"];

    let guard = Guard::enforce(
        cluster.pid(),
        &rule("by-id", "rewrite", &format!("statement = {id}\nto = '$0 limit 1'")),
    )?;
    for round in 0..50 {
        // It is the same but for a name, and its first is a false stop.
        let other = format!(
            "/* {round} */ select id from orders where id in (1, 2, 3{round}) and 'x{round}' <> 'b' and true"
        );
        equal("the other's rows", client.connection.rows(&other)?.len(), 2)?;
        equal("its rows", client.connection.rows(other.trim_end_matches(" and true"))?.len(), 1)?;
    }
    let ended = guard.stop()?;
    equal("its id in the audit log", &ended.audit[0]["statement"], id)?;
    equal(
        "the stops",
        [&ended.totals["stops"], &ended.totals["false_stops"]].map(|it| it.as_u64()),
        [Some(51), Some(1)],
    )
}

pub fn sighup_reloads_a_bad_file_keeps_the_old_rules_and_rules_expire(rig: &Rig) -> Result<()> {
    let cluster = rig.cluster(&[])?;
    let mut client = Client::of(&cluster)?;
    let blocking = |word: &str| rule(word, "block", &format!("contains = 'as {word}'"));
    let mut guard = Guard::enforce(cluster.pid(), &blocking("first"))?;
    guard.reload(&(blocking("second") + "colour = 'red'"), "The old rules stay in force")?;
    guard.process.until_it_says("rules.toml, line 5: unknown field `colour`")?;
    is_blocked(&mut client, "select 1 as first", "first")?;
    client.run("select 1 as second")?;

    guard.reload(&blocking("second"), "1 rule in force")?;
    client.run("select 1 as first")?;
    is_blocked(&mut client, "select 1 as second", "second")?;

    let brief = blocking("lasting") + "expires = '1h'\n" + &blocking("second") + "expires = '1s'";
    guard.reload(&brief, "The rule second has expired")?;
    // Reading it again does not revive it.
    guard.reload(&brief, "1 rule in force")?;
    client.run("select 1 as second")?;
    is_blocked(&mut client, "select 1 as lasting", "lasting")?;

    signal(cluster.pid(), Signal::SIGINT)?;
    guard.process.until_it_says("The server has ended")?;
    guard.reload(&(blocking("first") + &blocking("third")), "2 rules in force")?;
    equal("the false stops", guard.stop()?.totals["false_stops"].as_u64(), Some(0))
}
