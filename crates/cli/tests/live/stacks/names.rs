//! Whole stacks and right names, against binutils and perf.

use std::{
    collections::BTreeMap,
    fs,
    io::{BufRead, BufReader, Write},
    net::TcpListener,
    os::unix::fs::{PermissionsExt, symlink},
    path::Path,
    process::Command,
    sync::mpsc::channel,
    thread,
};

use anyhow::{Context, Result};
use serde_json::Value;
use waitscope_lab::{Cluster, Installation};

use crate::rig::{
    Rig, check,
    clients::{Client, pgbench, succeed},
    equal,
    events::number,
    perf::Perf,
    programs::{Stopped, need},
    recorder::{waitscope, waitscope_with_own_mounts},
    stacks::{Folded, Sampler, entry},
};

fn shell(folder: &Path, script: &str) -> Result<String> {
    succeed(Command::new("sh").args(["-ec", script]).current_dir(folder))
}

/// Each function's address, by name.
fn symbols(program: &Path) -> Result<BTreeMap<String, u64>> {
    let symbol = |line: &str| match line.split(' ').collect::<Vec<_>>()[..] {
        [address, "t" | "T", name] => Some((name.to_owned(), u64::from_str_radix(address, 16).ok()?)),
        _ => None,
    };
    Ok(succeed(Command::new("nm").arg(program))?.lines().filter_map(symbol).collect())
}

fn all_reach_main(cluster: &Cluster) -> Result<()> {
    succeed(cluster.command("pgbench").args(["-i", "-I", "dtGp"]))?;
    let sampler = Sampler::start(cluster.pid(), &["--format=folded", "--work=all"])?;
    pgbench(cluster.command("pgbench").args(["-c2", "-t400"]))?;
    Client::of(cluster)?.run("SELECT count(DISTINCT md5(filler || aid)) FROM pgbench_accounts")?;
    let printed = sampler.stop()?;
    let stacks = Folded::parse(&printed);
    check(stacks.weight(&[]) > 0.1e9, "there are too few samples to tell")?;
    print!("({:.1}% reach main) ", 100.0 * stacks.share(&["main"]));
    check(stacks.share(&["main"]) >= 0.95, &printed)
}

pub fn nearly_all_reach_main(rig: &Rig) -> Result<()> {
    all_reach_main(&rig.cluster(&[])?)
}

pub fn nearly_all_reach_main_in_a_stripped_copy(rig: &Rig) -> Result<()> {
    // The server finds its other files from where its program is.
    let (copy, original) = (tempfile::tempdir()?, rig.installation.bin.parent().context("it has no prefix")?);
    fs::set_permissions(copy.path(), fs::Permissions::from_mode(0o755))?;
    let bin = copy.path().join("bin");
    fs::create_dir(&bin)?;
    for entry in fs::read_dir(original)?.chain(fs::read_dir(&rig.installation.bin)?) {
        let path = entry?.path();
        if !path.ends_with("bin") && !path.ends_with("bin/postgres") {
            symlink(&path, copy.path().join(path.strip_prefix(original)?))?;
        }
    }
    succeed(
        Command::new("strip").arg(rig.installation.bin.join("postgres")).arg("-o").arg(bin.join("postgres")),
    )?;
    // The template must not be made by the copy, which will be gone.
    drop(rig.cluster(&[])?);
    all_reach_main(&Cluster::start(&Installation { bin, ..rig.installation.clone() }, Rig::setup(&[]))?)
}

pub fn pass_through_openssls_assembly(_: &Rig) -> Result<()> {
    need("openssl")?;
    let mut speed = Stopped::command("openssl");
    speed.args(["speed", "-seconds", "1", "-bytes", "16384", "-evp", "aes-256-gcm"]);
    let program = Stopped::start(&mut speed)?;
    let sampler = Sampler::start(program.pid(), &["--format=json"])?;
    program.run()?;
    let cpu: Value = serde_json::from_str(&sampler.wait()?)?;
    check(number(&cpu, "whole_stacks") >= 0.95, format_args!("whole: {}", cpu["whole_stacks"]))
}

pub fn the_top_five_agree_with_perfs(rig: &Rig) -> Result<()> {
    let cluster = rig.cluster(&["max_parallel_workers_per_gather=0"])?;
    let mut client = Client::of(&cluster)?;
    client.run("CREATE TABLE t AS SELECT n, n % 97 AS m FROM generate_series(1, 100000) n")?;
    let sampler = Sampler::start(client.pid, &["--format=json"])?;
    let perf = Perf::start(client.pid, &["-F1499"])?;
    // By chance alone, shares of 2,000 samples each differ by about one point.
    client.burn("SELECT m, sum(n), max(n::text) FROM t GROUP BY m", 2.0)?;
    let listed = perf.read(&["report", "--stdio", "--sort=symbol", "--quiet"])?;
    let ours: Value = serde_json::from_str(&sampler.stop()?)?;

    let theirs = listed.lines().filter_map(|line| match line.split_whitespace().collect::<Vec<_>>()[..] {
        [share, _, name, ..] => Some((name, share.trim_end_matches('%').parse::<f64>().ok()?)),
        _ => None,
    });
    // Of a function whose name was stripped, perf lists each address apart, and so has no share to compare.
    let theirs: Vec<_> = theirs.filter(|(name, _)| !name.starts_with("0x")).collect();
    check(theirs.len() > 10, &listed)?;
    let functions = ours["functions"].as_array().context("it has no functions")?;
    let named = functions.iter().filter_map(|it| it["name"].as_str()).filter(|name| !name.contains("+0x"));
    let own_five = named.take(5);
    let mut widest = 0f64;
    for name in theirs.iter().take(5).map(|(name, _)| *name).chain(own_five) {
        let own =
            functions.iter().find(|it| it["name"] == name).with_context(|| format!("{name} is missing"))?;
        let (own, perfs) = (100.0 * number(own, "self_share"), theirs.iter().find(|it| it.0 == name));
        let apart = (own - perfs.with_context(|| format!("perf has no {name}"))?.1).abs();
        check(apart <= 5.0, format_args!("{name} has {own}%, and in perf {perfs:?}"))?;
        widest = widest.max(apart);
    }
    print!("(at most {widest:.1} points apart) ");
    entry(&ours["functions"], "name", "heap_getnextslot").map(drop)
}

const BUILD: &str = "cc -O2 -fomit-frame-pointer -fno-toplevel-reorder -Wall -Wextra -Werror -pthread -rdynamic \
    -Wl,--build-id=0xab12cd34ef567890 stacks.c -o whole; strip whole -o stripped";

fn sample_program(command: Command, program: &Path, flags: &[&str]) -> Result<String> {
    let program = Stopped::start(&mut Command::new(program))?;
    let sampler = Sampler::by(command, program.pid(), &[flags, &["--format=folded"]].concat())?;
    program.run()?;
    sampler.wait()
}

/// `name` gives what each of the program's own functions should be shown as.
fn has_its_stacks(printed: &str, name: impl Fn(&str) -> String) -> Result<()> {
    let stacks = Folded::parse(printed);
    let [descend, burn, on_signal, in_thread, hole] =
        ["descend", "burn", "on_signal", "in_thread", "beside_a_hole"].map(name);
    let deep: Vec<&str> = ["main"].into_iter().chain([&descend[..]; 101]).chain([&burn[..]]).collect();
    let known =
        [&deep[..], &["main", &on_signal, &burn], &[&in_thread, &hole, &burn]].map(|it| stacks.weight(it));
    check(known.iter().all(|&weight| weight > 0.02e9), format_args!("{known:?} in {printed}"))?;
    equal("the time in other stacks", stacks.weight(&[&burn]), known.iter().sum::<f64>())?;
    equal("the time of the exported function", stacks.weight(&["exported"]), 0.0)
}

pub fn come_from_every_kind_of_symbols_and_are_never_a_neighbours(_: &Rig) -> Result<()> {
    ["xz", "curl"].into_iter().try_for_each(need)?;
    let folder = tempfile::tempdir()?;
    let at = |name: &str| folder.path().join(name);
    fs::write(at("stacks.c"), include_str!("../programs/stacks.c"))?;
    shell(folder.path(), BUILD)?;
    shell(
        folder.path(),
        "mkdir -p packages/debug/.build-id/ab; objcopy --only-keep-debug whole names; xz --keep names
         cp names packages/debug/.build-id/ab/12cd34ef567890.debug
         objcopy --add-section .gnu_debugdata=names.xz stripped mini",
    )?;

    let (server, (asked, questions)) = (TcpListener::bind("127.0.0.1:0")?, channel());
    let (url, names) = (format!("http://{}", server.local_addr()?), fs::read(at("names"))?);
    thread::spawn(move || -> Result<()> {
        for stream in server.incoming() {
            let mut stream = stream?;
            let lines = BufReader::new(&stream).lines().map_while(Result::ok);
            let request: String = lines.take_while(|line| !line.is_empty()).collect();
            let is_known = request.starts_with("GET /buildid/ab12cd34ef567890/debuginfo ");
            asked.send(())?;
            let (status, body) = if is_known { ("200 OK", &names[..]) } else { ("404 Not Found", &[][..]) };
            write!(stream, "HTTP/1.0 {status}\r\nContent-Length: {}\r\n\r\n", body.len())?;
            stream.write_all(body)?;
        }
        Ok(())
    });
    let with_server = || {
        let mut command = waitscope();
        command.env("DEBUGINFOD_URLS", &url).env("DEBUGINFOD_CACHE_PATH", at("cache")).env("no_proxy", "*");
        command
    };
    let starts = symbols(&at("whole"))?;
    has_its_stacks(&sample_program(with_server(), &at("stripped"), &[])?, |it| {
        format!("stripped+{:#x}", starts[it])
    })?;
    equal("the requests that nobody asked for", questions.try_iter().count(), 0)?;
    has_its_stacks(&sample_program(with_server(), &at("stripped"), &["--debuginfod"])?, str::to_owned)?;
    has_its_stacks(&sample_program(waitscope(), &at("mini"), &[])?, str::to_owned)?;
    let overlay = format!(
        r#"mount -t overlay overlay -o 'lowerdir={}:/usr/lib' /usr/lib; exec "$@""#,
        at("packages").display()
    );
    has_its_stacks(&sample_program(waitscope_with_own_mounts(&overlay), &at("stripped"), &[])?, str::to_owned)
}
