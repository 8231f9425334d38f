//! Many rewrites at once, with every result checked.

use std::{
    fs,
    sync::atomic::{AtomicBool, AtomicU64, Ordering::Relaxed},
    thread,
};

use anyhow::{Context, Result, bail};
use nix::{
    sys::signal::{Signal, kill},
    unistd::Pid,
};
use waitscope_host::Host;
use waitscope_lab::Cluster;

use crate::rig::{
    Rig, check,
    clients::{Client, joined, together},
    equal,
    guard::{Guard, rule, tracer_of},
    pause, until,
};

const SESSIONS: usize = 8;

fn rules() -> String {
    rule(
        "longer",
        "rewrite",
        "regex = \"^select (\\\\d+) \\\\|\\\\| '(x*)' as old$\"\nto = \"select 'new ' || $1 || '$2' || '$2'\"",
    ) + &rule("never", "block", "contains = 'as unwanted'")
}

/// Gives whether it was rewritten. Any other answer than the old or the new text's is an error.
fn ask(client: &mut Client, number: u64) -> Result<bool> {
    let filling = "x".repeat(number as usize * 37 % 500);
    let answer: String = client.value(&format!("select {number} || '{filling}' as old"))?;
    let is_new = answer == format!("new {number}{filling}{filling}");
    check(is_new || answer == format!("{number}{filling}"), format_args!("{number} gave {answer:.80}"))?;
    Ok(is_new)
}

/// In kB: what it has mapped privately, and how much of that is resident.
fn memory(pid: u32) -> Result<[u64; 2]> {
    let status = fs::read_to_string(format!("/proc/{pid}/status"))?;
    let value = |name| status.split_once(name)?.1.split_whitespace().next()?.parse().ok();
    value("VmData:").zip(value("RssAnon:")).map(Into::into).context("its status has no sizes")
}

pub fn ten_thousand_rewrites_are_right_and_memory_does_not_grow(rig: &Rig) -> Result<()> {
    const WARMING: u64 = 200;
    let cluster = rig.cluster(&["shared_preload_libraries=pg_stat_statements"])?;
    let guard = Guard::enforce(cluster.pid(), &rules())?;
    together(0..SESSIONS as u64, |session| {
        let mut client = Client::of(&cluster)?;
        let pid = client.pid;
        let mut ask_all = |mut numbers: std::ops::Range<u64>| {
            numbers
                .try_for_each(|it| check(ask(&mut client, it + 10_000 * session)?, "it was not rewritten"))?;
            memory(pid)
        };
        let before = ask_all(0..WARMING)?;
        let after = ask_all(WARMING..WARMING + 1250)?;
        equal("a session's private mappings", after[0], before[0])?;
        // The texts add up to 700 kB, and the kernel's count of resident pages lags by a few.
        check(after[1] <= before[1] + 200, format_args!("it grew from {} kB to {}", before[1], after[1]))
    })?;
    let ended = guard.stop()?;
    let rewritten = ended.audit.iter().filter(|it| it["outcome"] == "rewritten").count();
    equal("the rewrites in the audit log", rewritten, 10_000 + SESSIONS * WARMING as usize)
}

#[derive(Default)]
struct Progress {
    calls: [AtomicU64; SESSIONS],
    changed: AtomicU64,
    has_failed: AtomicBool,
    is_over: AtomicBool,
}

/// Some sessions last for one call, since a first edit takes the most steps.
fn keep_asking(cluster: &Cluster, session: usize, progress: &Progress) -> Result<()> {
    let mut client = Client::of(cluster)?;
    while !progress.is_over.load(Relaxed) {
        let number = progress.calls[session].fetch_add(1, Relaxed);
        progress.changed.fetch_add(ask(&mut client, number)?.into(), Relaxed);
        match client.connection.value("select 7 as unwanted") {
            Ok(answer) => equal("the unblocked answer", answer.as_deref(), Some("7"))?,
            Err(error) => check(error.to_string().contains("rule never"), error)?,
        }
        if session < 2 {
            client = Client::of(cluster)?;
        }
        pause(0.002);
    }
    Ok(())
}

fn kill_at_random(cluster: &Cluster, random: &mut fastrand::Rng, start_up: &mut f64) -> Result<()> {
    let began = std::time::Instant::now();
    let mut guard =
        Guard::spawn(cluster.pid(), &rules(), |command| command.args(["--enforce", "--deadline=30s"]))?;
    if *start_up > 0.0 && random.u8(..5) == 0 {
        pause(random.f64() * *start_up);
    } else {
        guard.process.until_it_says("attached to")?;
        *start_up = began.elapsed().as_secs_f64();
        pause(random.f64() * 0.1);
    }
    // Both at once is what `pkill -9` or the end of a service does.
    if let Some(editor) = guard.editor().filter(|_| random.u8(..3) > 0) {
        kill(Pid::from_raw(editor.cast_signed()), Signal::SIGKILL)?;
    }
    guard.process.signal(Signal::SIGKILL)?;
    until("the editor has let go", || Ok(tracer_of(cluster.pid())? == 0))
}

fn survives_kills(rig: &Rig, kills: usize) -> Result<()> {
    let cluster = rig.cluster(&["shared_preload_libraries=pg_stat_statements", "log_min_messages=log"])?;
    let seed =
        std::env::var("WAITSCOPE_TEST_SEED").map_or_else(|_| Ok(fastrand::u64(..)), |it| it.parse())?;
    let (progress, mut random, mut start_up) = (Progress::default(), fastrand::Rng::with_seed(seed), 0.0);
    let mut kill_once = |_| {
        kill_at_random(&cluster, &mut random, &mut start_up)?;
        let before = progress.calls.each_ref().map(|it| it.load(Relaxed));
        let have_gone_on =
            || progress.calls.iter().zip(before).all(|(now, before)| now.load(Relaxed) > before);
        until("every session goes on", || Ok(have_gone_on() || progress.has_failed.load(Relaxed)))
    };
    thread::scope(|scope| {
        let asking = |session| {
            keep_asking(&cluster, session, &progress)
                .inspect_err(|_| progress.has_failed.store(true, Relaxed))
        };
        let clients: Vec<_> = (0..SESSIONS).map(|session| scope.spawn(move || asking(session))).collect();
        let killed = (0..kills).try_for_each(&mut kill_once);
        progress.is_over.store(true, Relaxed);
        clients.into_iter().try_for_each(|client| joined(client.join())).and(killed)
    })
    .with_context(|| format!("with the seed {seed}"))?;

    let host = Host::local();
    for process in
        waitscope_engines::children(&host, cluster.pid()).into_iter().chain([host.process(cluster.pid())])
    {
        if process.stat().is_ok_and(|it| matches!(it.state, 'T' | 't')) {
            bail!("process {} is stopped", process.pid);
        }
    }
    let log = fs::read_to_string(cluster.log_path())?;
    check(!log.contains("terminated by signal") && !log.contains("reinitializing"), &log)?;
    let (changed, calls) =
        (progress.changed.load(Relaxed), progress.calls.iter().map(|it| it.load(Relaxed)).sum::<u64>());
    println!("{kills} kills in {calls} calls, of which {changed} were rewritten");
    check((kills as u64..calls).contains(&changed), "too few calls were rewritten, or all")
}

pub fn some_kills_leave_no_process_stopped_and_no_wrong_result(rig: &Rig) -> Result<()> {
    survives_kills(rig, 15)
}

pub fn two_hundred_kills_leave_no_process_stopped_and_no_wrong_result(rig: &Rig) -> Result<()> {
    survives_kills(rig, 200)
}
