//! `top` on a live server.

use std::time::Instant;

use anyhow::{Context, Result};
use serde_json::Value;
use waitscope_lab::Cluster;

use crate::rig::{
    Rig, check,
    clients::{Client, Pending},
    equal, mentions,
    programs::need,
    recorder::{Running, waitscope},
    seconds_since,
    tmux::Terminal,
    within,
};

/// The head is idle in its transaction. The second waits for it, and the third for the second.
fn lock_chain(cluster: &Cluster) -> Result<(Client, [(u32, Pending); 2])> {
    let [mut observer, mut head, mut second, third] =
        [Client::of(cluster)?, Client::of(cluster)?, Client::of(cluster)?, Client::of(cluster)?];
    observer.run("CREATE TABLE stock AS SELECT generate_series(1, 2) AS item")?;
    head.run("SET application_name = stocktaking")?;
    head.run("BEGIN; SELECT * FROM stock WHERE item = 1 FOR UPDATE")?;
    second.run("BEGIN; DELETE FROM stock WHERE item = 2")?;
    let mut wait = |client: Client, item| {
        let (pid, pending) =
            (client.pid, client.begin(&format!("UPDATE stock SET item = 0 WHERE item = {item}")));
        observer.until_waiting(pid, "Lock").map(|()| (pid, pending))
    };
    Ok((head, [wait(second, 1)?, wait(third, 2)?]))
}

/// The line of the load, and all under the chart.
fn figures(screen: &str) -> String {
    let load = screen.lines().nth(1).and_then(|line| line.split("  ").next());
    let rest = screen
        .lines()
        .skip_while(|line| !line.contains('━'))
        .skip(1)
        .take_while(|line| !line.contains("quit"));
    load.into_iter().chain(rest).collect::<Vec<_>>().join("\n")
}

pub fn leads_to_the_head_of_a_lock_chain_and_replays_the_same(rig: &Rig) -> Result<()> {
    need("tmux")?;
    let (cluster, folder) = (rig.cluster(&[])?, tempfile::tempdir()?);
    let (head, [(second, _), (third, _)]) = lock_chain(&cluster)?;
    // Its sleeps are open at the end of each second, so some of their time is written late.
    let _sleeper = Client::of(&cluster)?.begin("SELECT pg_sleep(0.7) FROM generate_series(1, 200)");
    let live = Terminal::run(
        &format!("waitscope top --max-cost=100 --pid={}", cluster.pid()),
        folder.path(),
        (80, 24),
    )?;
    let (culprit, first) = (format!("session {}", head.pid), live.shows(&["active sessions", "help"])?);
    mentions(
        &first,
        &[&format!("for {culprit} (stocktaking)"), "transactionid", &format!("{second} {third}")],
    )?;

    let pids = [head.pid, second, third].map(|pid| pid.to_string());
    live.press("4")?.shows(&[
        &format!("\n{} (stock", pids[0]),
        &format!("\n└ {}", pids[1]),
        &format!("\n  └ {}", pids[2]),
    ])?;
    let command = format!("SELECT pg_terminate_backend({});", head.pid);
    live.press("Enter")?.shows(&[
        &format!("Blocking › {culprit}"),
        "FOR UPDATE",
        "It holds up 2 sessions",
        &command,
    ])?;
    live.press("Escape")?.shows(&["4 Blocking (2)"])?;
    live.press("1")?.shows(&["over 5 s"])?;

    let mut seen = vec![live.press("Space")?.shows(&["paused", "Because of"])?];
    seen.push(live.press("2")?.shows(&["Mostly"])?);
    let saved = live.press("w")?.shows(&["Saved"])?;
    live.press("q")?.is_restored(0)?;
    let file = saved.split_whitespace().last().context("it names the file")?;
    let replay = Terminal::run(&format!("waitscope top {file}"), folder.path(), (80, 24))?;
    replay.shows(&["active sessions"])?;
    let time =
        seen[0].split_whitespace().take_while(|&word| word != "paused").last().context("it has a clock")?;
    replay.press("Home [")?.shows(&["over 1 s"])?;
    while !replay.shows(&["active sessions"])?.lines().next().is_some_and(|line| line.contains(time)) {
        let before = replay.shows(&["paused"])?;
        replay.press("Right")?.until("the next second", |screen| screen != before)?;
    }
    equal("the replayed waits", figures(&replay.shows(&["Because of"])?), figures(&seen[0]))?;
    equal("the replayed statements", figures(&replay.press("2")?.shows(&["Mostly"])?), figures(&seen[1]))
}

pub fn prints_blocks_without_a_terminal(rig: &Rig) -> Result<()> {
    let cluster = rig.cluster(&[])?;
    let ((head, _waiters), pid) = (lock_chain(&cluster)?, format!("--pid={}", cluster.pid()));
    let began = Instant::now();
    let start = |flags: &[&str]| {
        Running::start(waitscope().args(["top", "--max-cost=100", "--duration=2s", &pid]).args(flags))
    };
    let (text, lines) = (start(&[])?, start(&["--format=jsonl"])?);
    let (text, lines) = (text.wait()?, lines.wait()?);
    check(
        text.code == Some(0) && seconds_since(began) >= 2.0 && !text.stdout.contains('\x1b'),
        &text.stderr,
    )?;
    equal(
        "the blocks that name the head",
        text.stdout.matches(&format!("for session {} ", head.pid)).count(),
        2,
    )?;
    equal("the lines", lines.stdout.lines().count(), 2)?;
    lines.stdout.lines().try_for_each(|line| {
        let time = serde_json::from_str::<Value>(line)?["db_time_s"].as_f64().context("it has DB time")?;
        within(2.0, "a second's DB time", time, 2.0..=2.0)
    })
}
