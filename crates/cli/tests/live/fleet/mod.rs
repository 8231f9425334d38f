//! The Ansible collection, run by ansible-playbook through sshd and sudo on two hosts.

mod setting_up;

use std::{
    fs,
    os::unix::fs::{PermissionsExt, symlink},
    path::Path,
};

use anyhow::{Context, Result};
use jiff::Timestamp;
use nix::sys::signal::Signal;
use serde_json::{Value, json};
pub use setting_up::*;

use crate::rig::{
    Rig, check, equal,
    fleet::{COLLECTION, Fleet, Member},
    mentions,
    recorder::{Ended, Running, waitscope},
    until,
};

fn names_in(folder: &Path) -> Result<Vec<String>> {
    let entries = fs::read_dir(folder).with_context(|| folder.display().to_string())?;
    let mut names: Vec<_> =
        entries.flatten().map(|it| it.file_name().to_string_lossy().into_owned()).collect();
    names.sort();
    Ok(names)
}

fn mode(path: &Path) -> Result<u32> {
    Ok(fs::metadata(path)?.permissions().mode() & 0o777)
}

fn report(capture: &Path) -> Result<Value> {
    Ok(serde_json::from_slice(&waitscope().args(["report", "--format=json"]).arg(capture).output()?.stdout)?)
}

fn recorders(host: &Member) -> usize {
    let runs_it =
        |pid: &u32| fs::read_link(format!("/proc/{pid}/exe")).is_ok_and(|it| it.ends_with("waitscope"));
    host.processes().into_iter().filter(runs_it).count()
}

fn nothing_is_left(fleet: &Fleet) -> Result<()> {
    fleet.hosts.iter().try_for_each(|host| {
        equal("what is in /var/tmp", names_in(&host.path("/var/tmp"))?, [""; 0])?;
        equal("the number of recorders", recorders(host), 0)
    })
}

#[track_caller]
fn ended(run: &Ended, code: i32, phrases: &[&str]) -> Result<()> {
    check(
        run.code == Some(code),
        format_args!("it ended with {:?}: {}{}", run.code, run.stdout, run.stderr),
    )?;
    mentions(&run.stdout, phrases)
}

/// Whether any host's line in Ansible's recap counts a change.
fn changed(run: &Ended) -> bool {
    let recap = run.stdout.rsplit("PLAY RECAP").next().unwrap_or_default();
    recap.split_whitespace().any(|word| word.starts_with("changed=") && word != "changed=0")
}

pub fn an_installed_collection_records_at_once_with_one_fork_and_a_dead_host(rig: &Rig) -> Result<()> {
    let fleet = Fleet::start(rig)?;
    let mut install = fleet.ansible("ansible-galaxy");
    ended(
        &Running::start(install.args(["collection", "install", COLLECTION]))?.wait()?,
        0,
        &["waitscope.fleet"],
    )?;

    let variables = json!({"waitscope_duration": 3, "waitscope_results": "$WHICH $(folder); 'here'"});
    let mut play = fleet.playbook("waitscope.fleet.record", &fleet.inventory_with_dead_host, &variables);
    play.envs([("WHICH", "a"), ("ANSIBLE_STRATEGY", "free")]);
    let run = Running::start(play.arg("--forks=1"))?.wait()?;
    ended(&run, 4, &["db1: ok: ", "db2: ok: ", "db3: unreachable: "])?;
    nothing_is_left(&fleet)?;

    let results = fleet.path("a $(folder); 'here'");
    equal("the results", names_in(&results)?, ["db1.wsc", "db2.wsc"])?;
    equal("their modes", [mode(&results)?, mode(&results.join("db1.wsc"))?], [0o700, 0o600])?;
    let [healthy, faulty] = [report(&results.join("db1.wsc"))?, report(&results.join("db2.wsc"))?];
    let has_lock = |report: &Value| report["findings"][0]["kind"] == "lock";
    equal("the hosts", [&healthy, &faulty].map(|it| &it["sources"][0]["host"]), ["db1", "db2"])?;
    equal("who has the lock", [&healthy, &faulty].map(has_lock), [false, true])?;
    let time = |report: &Value, end: &str| report[end].as_str().unwrap_or_default().parse::<Timestamp>();
    let began = time(&healthy, "from")?.max(time(&faulty, "from")?);
    let first_end = time(&healthy, "to")?.min(time(&faulty, "to")?);
    check(
        began < first_end,
        format_args!("one recording ended at {first_end}, and the other began at {began}"),
    )
}

pub fn a_host_stops_and_cleans_up_when_the_controller_is_killed(rig: &Rig) -> Result<()> {
    let fleet = Fleet::start(rig)?;
    let (host, variables) = (&fleet.hosts[0], json!({"waitscope_duration": 600, "waitscope_patience": 8}));
    let mut play =
        fleet.playbook(&format!("{COLLECTION}/playbooks/record.yml"), &fleet.inventory, &variables);
    let controller = Running::start(play.arg("--limit=db1"))?;
    until("the host records", || Ok(recorders(host) == 1))?;
    controller.signal(Signal::SIGKILL)?;
    until("the host has cleaned up", || Ok(names_in(&host.path("/var/tmp"))?.is_empty()))?;
    nothing_is_left(&fleet)
}

pub fn a_failing_host_is_named_and_the_other_outlasts_its_patience(rig: &Rig) -> Result<()> {
    let fleet = Fleet::start(rig)?;
    let stand_in = fleet.hosts[1].path("/usr/bin/waitscope");
    fs::remove_file(&stand_in)?;
    fs::write(&stand_in, "#!/bin/sh\necho 'no probes: {{ 6 * 7 }}' >&2\nexit 1\n")?;
    fs::set_permissions(&stand_in, fs::Permissions::from_mode(0o755))?;

    let variables =
        json!({"waitscope_duration": 25, "waitscope_patience": 16, "waitscope_show_report": true});
    let mut play =
        fleet.playbook(&format!("{COLLECTION}/playbooks/record.yml"), &fleet.inventory, &variables);
    let run = Running::start(play.env("ANSIBLE_SHOW_CUSTOM_STATS", "true"))?.wait()?;
    ended(&run, 2, &["db1: ok: ", "Where DB time went", "db2: failed: no probes: {{ 6 * 7 }}"])?;
    let for_awx = run.stdout.split_once("CUSTOM STATS").context("no outcomes were handed on")?.1;
    mentions(for_awx, &["db1.wsc", "no probes: {{ 6 * 7 }}"])?;
    let capture = fleet.path("waitscope-results/db1.wsc");
    equal("the seconds recorded", report(&capture)?["duration_s"].as_f64().map(f64::round), Some(25.0))?;
    nothing_is_left(&fleet)?;

    let kept = fs::read(&capture)?;
    fs::write(fleet.hosts[1].path("/run/postmaster.pid"), "1; reboot\n")?;
    let again = fleet.play("record", variables, &[])?;
    ended(
        &again,
        2,
        &["db1.wsc already exists", "db2: failed: /run/postmaster.pid does not begin with a process id"],
    )?;
    check(fs::read(&capture)? == kept, "the earlier capture was changed")
}

pub fn doctor_keeps_each_hosts_checkup(rig: &Rig) -> Result<()> {
    let fleet = Fleet::start(rig)?;
    let run = fleet.play("doctor", json!({"waitscope_results": "out"}), &[])?;
    ended(&run, 0, &["db1.doctor.json", "db2.doctor.json"])?;
    equal("whether it changed something", changed(&run), false)?;
    fleet.hosts.iter().try_for_each(|host| {
        let checkup: Value =
            serde_json::from_slice(&fs::read(fleet.path(&format!("out/{}.doctor.json", host.name)))?)?;
        equal("the host", &checkup["host"], host.name)?;
        equal("its server", &checkup["servers"][0]["pid"], &json!(host.scene.traced().pid()))
    })
}

pub fn fetch_takes_only_new_recent_captures_within_the_limit(rig: &Rig) -> Result<()> {
    let fleet = Fleet::start(rig)?;
    let folder = fleet.hosts[0].path("/var/lib/waitscope/captures");
    fs::create_dir_all(&folder)?;
    let [old, whole, growing] = ["20200101T000000Z.wsc", "20300101T000000Z.wsc", "20300101T010000Z.wsc"];
    for name in [old, whole, growing, "{{ 6 * 7 }}.wsc", "20300101T000000Z.wsc\n.wsc"] {
        fs::write(folder.join(name), name)?;
    }
    fs::File::open(folder.join(old))?.set_modified(std::time::UNIX_EPOCH)?;
    symlink("/etc/hosts", folder.join("20300101T020000Z.wsc"))?;
    let play = |phrases: &[&str]| {
        let run =
            fleet.play("fetch", json!({"waitscope_results": "out", "waitscope_max_size_mb": 1}), &[])?;
        ended(&run, 2, phrases).map(|()| run)
    };

    play(&[
        "fetched 2 of 2 files",
        "db2: failed: /var/lib/waitscope/captures has no capture of the last 60 minutes",
    ])?;
    equal("what came", names_in(&fleet.path("out/db1"))?, [whole, growing])?;
    equal("whether a second run changes", changed(&play(&["fetched 0 of 2 files"])?), false)?;
    fs::write(folder.join(growing), [7; 1000])?;
    play(&["fetched 1 of 2 files"])?;
    fs::write(folder.join(growing), vec![7; 1_000_001])?;
    play(&["db1: failed: the host has over 1 MB"])?;
    equal("the file that grew", fs::read(fleet.path("out/db1").join(growing))?, [7; 1000])?;
    nothing_is_left(&fleet)
}
