//! A guard that hangs, and a server that gets signals, crashes and restarts under one.

use anyhow::{Context, Result};
use nix::{
    sys::signal::{Signal, kill},
    unistd::Pid,
};
use waitscope_host::Host;

use super::{SHORTENED, three_rules};
use crate::rig::{
    Rig, check,
    clients::Client,
    equal,
    guard::{Guard, tracer_of},
    mentions, until,
};

pub(super) fn signal(pid: u32, signal: Signal) -> Result<()> {
    Ok(kill(Pid::from_raw(pid.cast_signed()), signal)?)
}

fn stop(pid: u32) -> Result<()> {
    signal(pid, Signal::SIGSTOP)?;
    until("it has stopped", || Ok(matches!(Host::local().process(pid).stat()?.state, 'T' | 't')))
}

pub fn a_hang_lets_the_statement_run_unchanged_and_is_logged(rig: &Rig) -> Result<()> {
    let cluster = rig.cluster(&[])?;
    let mut client = Client::of(&cluster)?;
    for (stops_watch, stops_editor, reason) in
        [(true, false, "deadline"), (false, true, "hung"), (true, true, "editor")]
    {
        let mut guard = Guard::start(cluster.pid(), &three_rules(), &["--enforce", "--deadline=1s"])?;
        let (watch, editor) = (guard.process.pid(), guard.editor().context("it has no editor")?);
        [(stops_watch, watch), (stops_editor, editor)]
            .into_iter()
            .filter(|it| it.0)
            .try_for_each(|it| stop(it.1))?;
        // Nothing is continued until this has returned.
        equal("the answer", client.value::<u32>(SHORTENED)?, 41)?;
        Client::of(&cluster)?.run(if stops_editor { "select" } else { SHORTENED })?;
        signal(watch, Signal::SIGCONT)?;
        if stops_editor {
            guard.process.until_it_says("has been started again")?;
        }
        until("it rewrites again", || Ok(client.value::<u32>(SHORTENED)? == 42))?;
        let ended = guard.stop()?;
        mentions(&ended.column(&["rule", "outcome", "reason"])[0], &["shorter unchanged", reason])?;
        if !stops_editor {
            // That session had ended by the time that the guard saw its statement.
            mentions(&ended.column(&["outcome", "reason"])[1], &["unchanged", reason])?;
        }
        equal("the restarts", ended.totals["editor_restarts"].as_u64(), Some(stops_editor.into()))?;
    }
    Ok(())
}

pub fn signals_crashes_and_restarts_work_as_without_it(rig: &Rig) -> Result<()> {
    let mut cluster = rig.cluster(&[])?;
    let (mut client, mut other) = (Client::of(&cluster)?, Client::of(&cluster)?);
    let mut guard = Guard::enforce(cluster.pid(), &three_rules())?;
    let error_of = |result: Result<f64>| result.err().map(|it| format!("{it:#}")).unwrap_or_default();
    mentions(
        &error_of(client.run("set local statement_timeout = 20; select pg_sleep(60)")),
        &["statement timeout"],
    )?;

    // Other signals meet the guard's, and a new session's first edit.
    for _ in 0..10 {
        let mut pestered = Client::of(&cluster)?;
        let pid = pestered.pid;
        let asking = std::thread::spawn(move || {
            (0..20).map(|_| pestered.value::<u32>(SHORTENED)).collect::<Result<Vec<_>>>()
        });
        while !asking.is_finished() && signal(pid, Signal::SIGUSR1).is_ok() {
            crate::rig::pause(0.0001);
        }
        equal("the answers", crate::rig::clients::joined(asking.join())?, [42; 20])?;
    }

    let pid = client.pid;
    stop(pid)?;
    let pending = client.begin("create table woken ()");
    crate::rig::pause(0.1);
    check(other.run("table woken").is_err(), "a session that was stopped ran on")?;
    signal(pid, Signal::SIGCONT)?;
    equal("the answer", pending.end()?.0.value::<u32>(SHORTENED)?, 42)?;

    signal(other.pid, Signal::SIGKILL)?;
    until("the server has crashed", || {
        Ok(std::fs::read_to_string(cluster.log_path())?.contains("reinitializing"))
    })?;
    until("it has recovered", || Ok(Client::of(&cluster).is_ok()))?;
    equal("the answer after a crash", Client::of(&cluster)?.value::<u32>(SHORTENED)?, 42)?;

    guard.process.forget_what_it_said();
    cluster.restart()?;
    guard.process.until_it_says("attached to")?;
    equal("the answer after a restart", Client::of(&cluster)?.value::<u32>(SHORTENED)?, 42)?;
    guard.stop()?;
    equal("the tracer afterwards", tracer_of(cluster.pid())?, 0)
}

pub fn one_session_is_guarded_alone_also_in_a_container(rig: &Rig) -> Result<()> {
    let setup = waitscope_lab::Setup { contained: true, ..Rig::setup(&[]) };
    let cluster = waitscope_lab::Cluster::start(&rig.installation, setup)?;
    let (mut chosen, mut other) = (Client::of(&cluster)?, Client::of(&cluster)?);
    let sessions = waitscope_engines::children(&Host::local(), cluster.pid());
    let on_host =
        sessions.iter().find(|it| it.own_pid() == Some(chosen.pid)).context("it has no process")?.pid;
    let guard = Guard::enforce(on_host, &three_rules())?;
    equal("the answers", [chosen.value::<u32>(SHORTENED)?, other.value(SHORTENED)?], [42, 41])?;
    equal("the postmaster's tracer", tracer_of(cluster.pid())?, 0)?;
    let session = &guard.stop()?.audit[0]["session"];
    equal(
        "its numbers",
        [&session["pid"], &session["host_pid"]].map(|it| it.as_u64()),
        [chosen.pid, on_host].map(|it| Some(it.into())),
    )
}
