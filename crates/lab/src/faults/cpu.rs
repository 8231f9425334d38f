//! Too little CPU, and statements that use too much.

use std::{
    os::unix::process::CommandExt,
    process::{Child, Command, Stdio},
    thread,
};

use nix::{
    sys::{prctl, signal::Signal},
    unistd::setsid,
};

use crate::{Error, Expected, Scene, scene::pause, system};

fn counting(column: &str, rows: u32) -> String {
    format!("SELECT count(*) AS {column} FROM (SELECT generate_series(1, {rows})) numbers")
}

/// Starts a session that always wants a CPU, and expects the time that it and the light load get none.
fn starve(scene: &mut Scene, kind: &'static str, culprit: String) -> Result<(), Error> {
    let (mut client, sql) = (scene.client("reports")?, counting("total", 5_000_000));
    let (own, light) = (client.time_off_cpu(), scene.light_load.clone());
    scene.expected.push(Expected {
        kind,
        mentions: vec![culprit],
        planted: Box::new(move || own() + light.seconds()),
    });
    scene.repeat(move |_| client.timed(&sql));
    Ok(())
}

struct Hog(Child);

impl Drop for Hog {
    fn drop(&mut self) {
        let _ = self.0.kill();
        let _ = self.0.wait();
    }
}

pub fn hog(scene: &mut Scene) -> Result<(), Error> {
    let name = scene.name("encoder");
    let cpus = thread::available_parallelism().map_or(1, usize::from);
    let start = |_| {
        let mut shell = Command::new("/bin/sh");
        shell.args(["-c", "printf %s \"$0\" > /proc/$$/comm; while :; do :; done", &name]);
        // Where the scheduler shares the CPUs out by session, each backend has one, so each hog needs one.
        let detach = || Ok(setsid().and_then(|_| prctl::set_pdeathsig(Signal::SIGKILL))?);
        // SAFETY: the closure makes two system calls, and touches no lock or allocator.
        unsafe { shell.pre_exec(detach) };
        shell.stdin(Stdio::null()).spawn().map(Hog).map_err(system("run a shell"))
    };
    let hogs = (0..cpus * scene.random.usize(3..=5)).map(start).collect::<Result<Vec<_>, _>>()?;
    scene.keep(hogs);
    starve(scene, "cpu-queue", format!("program {name}"))
}

pub fn quota(scene: &mut Scene) -> Result<(), Error> {
    let percent = scene.random.u32(10..30);
    let cgroup = scene.cgroup("cpu")?;
    cgroup.limit_cpu(percent)?;
    let name = cgroup.name();
    starve(scene, "cpu-throttle", name)
}

pub fn heavy_query(scene: &mut Scene) -> Result<(), Error> {
    let (mut client, column) = (scene.client("reports")?, scene.name("tally"));
    let (sql, rest) = (counting(&column, scene.random.u32(2_000_000..10_000_000)), scene.random.u64(..200));
    scene.expected.push(Expected { kind: "cpu", mentions: vec![column], planted: client.time_on_cpu() });
    scene.repeat(move |_| client.timed(&sql).map(|()| pause(rest)));
    Ok(())
}

pub fn procedure(scene: &mut Scene) -> Result<(), Error> {
    let (name, slow) = (scene.name("nightly"), scene.random.usize(..10));
    let columns: Vec<_> = (0..10).map(|_| scene.name("step")).collect();
    let rows = scene.random.u32(3_000_000..8_000_000);
    let step = |(at, column): (usize, &String)| {
        counting(column, if at == slow { rows } else { rows / 400 }) + " INTO result;"
    };
    let body: String = columns.iter().enumerate().map(step).collect();
    scene.run(&format!(
        "CREATE PROCEDURE {name}() LANGUAGE plpgsql AS $$ DECLARE result bigint; BEGIN {body} END $$"
    ))?;
    let (mut client, call) = (scene.client("scheduler")?, format!("CALL {name}()"));
    scene.expected.push(Expected {
        kind: "cpu",
        mentions: vec![columns[slow].clone(), call.clone()],
        planted: client.time_on_cpu(),
    });
    scene.repeat(move |_| client.timed(&call));
    Ok(())
}
