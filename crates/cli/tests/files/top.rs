//! `top` on files: in a real terminal, and as blocks.

use std::fs;

use anyhow::Result;
use nix::{
    sys::signal::{Signal, kill},
    unistd::Pid,
};
use serde_json::Value;
use waitscope_model::{
    State::{Blocked, OnCpu},
    Work::{Call, Idle},
    *,
};

use crate::{
    events::lines,
    inputs::capture,
    oracle::tracer::{READ, Tracer},
    program::Folder,
    recording::*,
    tmux::Terminal,
};

/// Half a minute in which `web` computes for half of each second. From second 10 to 20 `cron` waits for `psql`.
fn conflict() -> Vec<u8> {
    let mut it = Recording::new(live_source());
    it.session(session(1, "app", "web"))
        .session(session(2, "batch", "cron"))
        .session(session(3, "dba", "psql"));
    it.statement(statement(1, "SELECT total FROM orders")).statement(statement(2, "UPDATE stock SET n = ?"));
    let (head, after) = (party(103, "psql"), Some(name(3, "LOCK stock")));
    it.label(1, "Lock", "relation", WaitKind::Lock);
    it.cause(1, &[Step::Process(head.clone()), Step::Idle { in_transaction: true, after: after.clone() }]);
    for second in 0..30 {
        it.second(second)
            .time(key(Call, subject(1, 1, 0), OnCpu), 500)
            .latencies(subject(1, 1, 0), [500 * MILLISECOND]);
        if (10..20).contains(&second) {
            it.time(because(1, key(Call, subject(2, 2, 1), Blocked)), 1000);
            let waiter = Waiter {
                subject: subject(2, 2, 1),
                party: party(102, "cron"),
                wait_age: Some(SECOND),
                ..Waiter::default()
            };
            let (at, head, statement, command) =
                (it.now.end - 1, head.clone(), after.clone(), Some("END 103".to_owned()));
            it.push(Record::Blocking(
                Blocking { at, head, statement, command, waiters: vec![waiter], ..Blocking::default() }
                    .into(),
            ));
        }
    }
    it.now = Interval::new(START, START + 10 * SECOND);
    capture(it.time(key(Idle, subject(2, 0, 0), Blocked), 10_000))
}

fn replay(prefix: &str) -> Result<(Folder, Terminal)> {
    let folder = Folder::with("in.wsc", conflict());
    let terminal = Terminal::run(&format!("{prefix} waitscope top in.wsc"), &folder.path(""), (80, 24))?;
    terminal.shows(&["0.50 active sessions on 4 CPUs"])?;
    terminal.press("Home")?.shows(&["23:59:55  paused"])?;
    Ok((folder, terminal))
}

#[test]
fn it_steps_through_time_and_drills_down_and_back() -> Result<()> {
    let (_folder, terminal) = replay("NO_COLOR=1")?;
    insta::assert_snapshot!(terminal.press("] Right")?.shows(&["00:00:06  paused"])?);
    assert!(!terminal.tmux(&["capture-pane", "-p", "-e"])?.contains("8;5;"));
    terminal.press("Enter Down Down Enter")?.shows(&[
        "Waits › relation › session 103",
        "LOCK stock",
        "To end it: END 103",
    ])?;
    terminal.press("Escape")?.shows(&["Waits › relation\n", "UPDATE stock"])?;
    terminal.press("Escape")?.shows(&["4 Blocking (1)"])?;
    terminal.press("+")?.shows(&["0.90 active sessions on 4 CPUs over 15"])?;
    terminal.press("6")?.shows(&["Calls a second", "16 calls, 8.00 s in all"])?;
    terminal.press("f")?.shows(&["Findings", "Next: "])?;
    terminal.press("x ?")?.shows(&["step back and forth"])?;
    terminal.press("x - 1 End")?.shows(&["00:00:20  end", "0.50 active"])?;
    terminal
        .press("Home Space")?
        .until("a later second", |screen| screen.contains(" replay") && !screen.contains("23:59:55"))?;
    terminal.press("q")?.is_restored(0).map(drop)
}

#[test]
fn it_sorts_filters_and_follows_the_terminal_s_size() -> Result<()> {
    let (_folder, terminal) = replay("")?;
    let is_before = |first: &'static str, second| {
        move |screen: &str| screen.find(first).is_some_and(|at| screen.find(second) > Some(at))
    };
    terminal.press("] 3")?.until("the busiest first", is_before("batch", "app  "))?;
    assert!(terminal.tmux(&["capture-pane", "-p", "-e"])?.contains("8;5;160m"));
    terminal.press("s")?.until("the lowest pid first", is_before("app  ", "batch"))?;
    terminal.press("r")?.until("the highest first", is_before("batch", "app  "))?;
    terminal
        .press("/ W E B Enter")?
        .until("only web", |screen| screen.contains("\"WEB\"") && !screen.contains("batch"))?;
    terminal.press("Escape")?.shows(&["batch"])?;
    terminal.tmux(&["resize-window", "-x", "150", "-y", "45"])?;
    terminal
        .until("a full screen", |screen| screen.lines().nth(44).is_some_and(|it| it.contains("findings")))?;
    terminal.tmux(&["resize-window", "-x", "30", "-y", "8"])?;
    terminal.shows(&["It needs 40x12"])?;
    terminal.press("C-c")?.is_restored(0).map(drop)
}

#[test]
fn a_signal_leaves_the_terminal_as_it_was() -> Result<()> {
    for signal in [Signal::SIGTERM, Signal::SIGINT, Signal::SIGHUP, Signal::SIGQUIT] {
        let (folder, terminal) = replay(r#"sh -c 'echo $$ >pid; exec "$0" "$@"'"#)?;
        kill(Pid::from_raw(fs::read_to_string(folder.path("pid"))?.trim().parse()?), signal)?;
        terminal.is_restored(0)?;
    }
    Ok(())
}

#[test]
fn what_it_saves_has_the_same_report() -> Result<()> {
    let (folder, terminal) = replay("")?;
    terminal.press("w")?.shows(&["Saved 30 s as waitscope-"])?;
    let screen = terminal.press("q")?.is_restored(0)?;
    let name = screen.split_whitespace().find(|word| word.ends_with(".wsc")).unwrap();
    let [saved, given] = [name, "in.wsc"].map(|file| folder.run(&["report", "--format=json", file]).json());
    assert_eq!(saved, given);
    Ok(())
}

#[test]
fn a_traced_session_that_is_always_busy_is_one_active_session_in_every_second() {
    let mut tracer = Tracer::new(7, 0);
    tracer.statement(1, "select total from orders");
    for length in [700_000, 1_900_000, 300_000, 4_400_000, 850_000] {
        tracer.call("FETCH", 1, 10, 1, |it| it.wait(1, READ, length));
    }
    let seconds = lines(&Folder::with("input", tracer.text).run(&["top", "--format=jsonl", "input"]));
    assert_eq!(seconds.len(), 9);
    for second in seconds {
        assert!((second["average_active_sessions"].as_f64().unwrap() - 1.0).abs() < 0.01, "{second}");
    }
}

#[test]
fn a_stream_that_stalls_is_not_called_live() -> Result<()> {
    let folder = Folder::with("in.wsc", conflict());
    let terminal = Terminal::run(
        "{ cat in.wsc; while [ -e in.wsc ]; do sleep 0.1; done; } | waitscope top -",
        &folder.path(""),
        (80, 24),
    )?;
    terminal.shows(&[" no new data", "0.50 active"])?;
    fs::remove_file(folder.path("in.wsc"))?;
    terminal.shows(&["00:00:20  end"])?;
    terminal.press("q")?.is_restored(0).map(drop)
}

#[test]
fn without_a_terminal_it_prints_a_block_for_each_interval() {
    let folder = Folder::with("in.wsc", conflict());
    insta::assert_snapshot!(folder.run(&["top", "in.wsc", "--interval=10s"]).result());
    let times = |flags: &[&str]| {
        let run = folder.run(&[&["top", "in.wsc", "--format=jsonl"], flags].concat());
        let time = |line| serde_json::from_str::<Value>(line).unwrap()["db_time_s"].as_f64().unwrap();
        run.result().lines().map(time).collect::<Vec<_>>()
    };
    assert_eq!(times(&["--from=9", "--to=12"]), [0.5, 1.5, 1.5]);
    assert_eq!(times(&["--interval=15", "--user=batch"]), [5.0, 5.0]);
    folder.run(&["top", "in.wsc", "--user=guest"]).assert_refused(2, &["\"batch\""]);
    folder.run(&["top", "in.wsc", "--from=5m"]).assert_refused(2, &["nothing was recorded"]);
    folder.run(&["top", "in.wsc", "in.wsc"]).assert_refused(1, &["counted twice"]);
}
