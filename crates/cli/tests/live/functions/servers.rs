//! Real servers, on the paths by which their errors leave functions.

use std::{fs, os::unix::fs::FileExt};

use anyhow::{Context, Result};
use nix::sys::signal::Signal;
use waitscope_host::Host;
use waitscope_lab::{Cluster, MariaDb};

use super::Tracer;
use crate::rig::{
    Rig, check,
    clients::{Client, together},
    equal,
    oracle::{Home, Layout, Setup},
    until,
};

/// Whether its program's code is as in the file.
fn is_untouched(pid: u32) -> Result<bool> {
    let process = Host::local().process(pid);
    let code = process.code_mappings()?.into_iter().next().context("it has no code")?;
    let mut in_file = vec![0; (code.end - code.start) as usize];
    fs::File::open(process.mapped_file(&code))?.read_exact_at(&mut in_file, code.offset)?;
    Ok(process.memory()?.bytes(code.start, in_file.len()) == Some(in_file))
}

pub fn postgres_is_counted_exactly_and_survives_10000_errors_and_our_kill(rig: &Rig) -> Result<()> {
    let cluster = rig.cluster(&["log_min_messages=fatal"])?;
    count_in_sessions_old_and_new(&cluster)?;
    count_through_errors(&cluster)?;
    kill_inside_a_probed_function(&cluster)
}

fn count_in_sessions_old_and_new(cluster: &Cluster) -> Result<()> {
    let mut old = Client::of(cluster)?;
    let sql = |rows| format!("SELECT count(md5(n::text)) FROM generate_series(1, {rows}) n");
    let whole = Tracer::start(cluster.pid(), "md5_text --summary")?;
    let single = Tracer::start(old.pid, "md5_text pg_parse_query --show pg_parse_query=arg1:str")?;
    old.run(&sql(1234))?;
    Client::of(cluster)?.run(&sql(1000))?;
    let (whole, single) = (whole.stop()?, single.stop()?);
    whole.counts("md5_text", [2234, 2234, 0])?;
    single.counts("md5_text", [1234, 1234, 0])?;
    equal("the statement", &single.calls()[0]["arguments"][0]["value"], &sql(1234))
}

fn count_through_errors(cluster: &Cluster) -> Result<()> {
    const ERRORS: u64 = 10_000;
    let clients = [Client::of(cluster)?, Client::of(cluster)?];
    let tracer = Tracer::start(cluster.pid(), "int4div pg_plan_query pg_parse_query --summary")?;
    // The sessions live on, so that only the stack shows that their last calls are over.
    let _clients = together(clients, |mut client| {
        let failures = (0..ERRORS / 2).filter(|_| client.connection.run("SELECT 1 / 0").is_err()).count();
        equal("the failures", failures as u64, ERRORS / 2).map(|()| client)
    })?;
    let traced = tracer.stop()?;
    traced.counts("pg_parse_query", [ERRORS, ERRORS, 0])?;
    traced.counts("pg_plan_query", [ERRORS, 0, ERRORS])?;
    traced.counts("int4div", [ERRORS, 0, ERRORS])?;
    equal("the lost events", &traced.0["cost"]["lost_events"], 0)
}

fn kill_inside_a_probed_function(cluster: &Cluster) -> Result<()> {
    until("the earlier probes are gone", || is_untouched(cluster.pid()))?;
    let (client, mut observer) = (Client::of(cluster)?, Client::of(cluster)?);
    let pid = client.pid;
    let tracer = Tracer::start(pid, "--under pg_sleep --depth 1")?;
    check(!is_untouched(pid)?, "the session has no probes")?;
    check(is_untouched(observer.pid)?, "another session has probes")?;
    let sleeper = client.begin("SELECT pg_sleep(0.3)");
    observer.until_waiting(pid, "Timeout")?;
    tracer.process.signal(Signal::SIGKILL)?;
    tracer.process.wait()?;
    until("the probes are gone", || is_untouched(pid))?;
    equal("the session's process", sleeper.end()?.0.value::<u32>("SELECT pg_backend_pid()")?, pid)
}

pub fn mariadb_survives_exceptions_in_failing_statements(_: &Rig) -> Result<()> {
    const ERRORS: u64 = 500;
    let server = MariaDb::start(&[])?;
    let mut session = server.connect_with(&["--force"])?;
    session.run("CREATE TABLE t (name varchar(20))")?;
    let tracer = Tracer::start(
        server.pid(),
        "mysql_insert Item_func_sformat::val_str libstdc++:__cxa_throw --summary",
    )?;
    // The library that formats throws, and the server catches that.
    for _ in 0..10 {
        let statements = "INSERT INTO t VALUES (SFORMAT('{:d}', 'text'));".repeat(ERRORS as usize / 10);
        check(session.run(&statements).is_err(), "the statements did not fail")?;
    }
    let traced = tracer.stop()?;
    traced.counts("mysql_insert", [ERRORS, ERRORS, 0])?;
    traced.counts("Item_func_sformat::val_str", [ERRORS, ERRORS, 0])?;
    traced.counts("__cxa_throw", [ERRORS, 0, ERRORS])?;
    equal("the rows", session.value("SELECT count(*) FROM t")?.as_deref(), Some("0"))
}

pub fn oracles_sessions_join_by_name_and_another_instances_do_not(_: &Rig) -> Result<()> {
    let home = Home::build(Layout::V19, &[])?;
    let (instance, other) = (home.start("ours", &Setup::default())?, home.start("other", &Setup::default())?);
    let tracer = Tracer::start(instance.pmon, "opiprs --show arg2:str")?;
    other.connect()?.execute("select 1 from theirs", &[])?;
    instance.connect()?.execute("select 1 from ours", &[])?;
    let traced = tracer.stop()?;
    traced.counts("opiprs", [1, 1, 0])?;
    equal("the text", &traced.calls()[0]["arguments"][0]["value"], "select 1 from ours")
}
