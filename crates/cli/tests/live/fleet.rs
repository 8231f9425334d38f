//! The Ansible collection, run by ansible-playbook through sshd and sudo on two hosts.

use std::{
    fs,
    os::unix::fs::{PermissionsExt, symlink},
    path::Path,
    process::Command,
};

use anyhow::{Context, Result};
use jiff::Timestamp;
use nix::sys::signal::Signal;
use serde_json::{Value, json};

use crate::rig::{
    Rig, check, equal,
    fleet::{COLLECTION, Fleet, Member},
    mentions,
    recorder::{Ended, PROGRAM, Running, waitscope},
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

/// Check mode must foresee a change and not make `made`, a run must make it, and the next one must change nothing.
fn settles(fleet: &Fleet, playbook: &str, variables: Value, made: &Path) -> Result<Ended> {
    let play = |flags: &[&str]| fleet.play(playbook, variables.clone(), &[&["--limit=db1"], flags].concat());
    let (foreseen, was_made) = (play(&["--check"])?, made.exists());
    let (first, second) = (play(&[])?, play(&[])?);
    [&foreseen, &first, &second].iter().try_for_each(|run| ended(run, 0, &["db1: ok: "]))?;
    equal("whether check mode and a run made it", [was_made, made.exists()], [false, true])?;
    equal("which runs had changes", [&foreseen, &first, &second].map(changed), [true, true, false])?;
    Ok(first)
}

pub fn an_installed_collection_records_at_once_with_one_fork_and_a_dead_host(rig: &Rig) -> Result<()> {
    let fleet = Fleet::start(rig)?;
    let mut install = fleet.ansible("ansible-galaxy");
    ended(
        &Running::start(install.args(["collection", "install", COLLECTION]))?.wait()?,
        0,
        &["waitscope.fleet"],
    )?;

    let variables = json!({"waitscope_duration": 3, "waitscope_results": "a $(folder); 'here'"});
    let mut play = fleet.playbook("waitscope.fleet.record", &fleet.inventory_with_dead_host, &variables);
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
    let run = fleet.play("record", variables.clone(), &[])?;
    ended(&run, 2, &["db1: ok: ", "Where DB time went", "db2: failed: no probes: {{ 6 * 7 }}"])?;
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

pub fn the_program_is_installed_once_kept_from_a_broken_one_and_removed(rig: &Rig) -> Result<()> {
    let fleet = Fleet::start(rig)?;
    let program = fleet.hosts[0].path("/usr/local/bin/waitscope-new");
    let variables = |source: &Path, state: &str| json!({"waitscope_source": source, "waitscope_program": "/usr/local/bin/waitscope-new", "waitscope_state": state});
    let run = settles(&fleet, "install", variables(PROGRAM.as_ref(), "present"), &program)?;
    mentions(&run.stdout, &[concat!("installed: waitscope ", env!("CARGO_PKG_VERSION"))])?;

    let run = fleet.play("install", variables(&fleet.known_hosts, "present"), &["--limit=db1"])?;
    ended(&run, 2, &["does not run here as waitscope"])?;
    check(fs::read(&program)? == fs::read(PROGRAM)?, "the program was replaced")?;
    equal("whether the refused one is there", program.with_extension("new").exists(), false)?;

    ended(
        &fleet.play("install", variables(PROGRAM.as_ref(), "absent"), &["--limit=db1"])?,
        0,
        &["is absent"],
    )?;
    equal("whether it is still there", program.exists(), false)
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

pub fn the_services_are_set_up_once_with_units_that_systemd_accepts(rig: &Rig) -> Result<()> {
    let fleet = Fleet::start(rig)?;
    let (host, password) = (&fleet.hosts[0], "correct horse $(battery)");
    let variables = json!({
        "waitscope_start": false, "waitscope_metrics": "[::1]:9470", "waitscope_admin_password": password,
    });
    for (playbook, name, flag) in [
        ("recorder", "waitscope-record", "--metrics=[::1]:9470"),
        ("server", "waitscope-serve", "--listen=127."),
    ] {
        let unit = format!("/etc/systemd/system/{name}.service");
        let run = settles(&fleet, playbook, variables.clone(), &host.path(&unit))?;
        check(!run.stdout.contains(password), "the password is in the log")?;
        mentions(&fs::read_to_string(host.path(&format!("/etc/default/{name}")))?, &[flag])?;
        let mut verify = Command::new("nsenter");
        verify.arg(format!("--mount=/proc/{}/ns/mnt", host.pid())).args([
            "systemd-analyze",
            "verify",
            "--man=no",
            &unit,
        ]);
        let verified = Running::start(&mut verify)?.wait()?;
        ended(&verified, 0, &[])?;
        check(!verified.stderr.contains(name), &verified.stderr)?;
    }
    let odd = json!({"waitscope_start": false, "waitscope_keep_age": "7d\"\nLD_PRELOAD=\"x"});
    ended(&fleet.play("recorder", odd, &["--limit=db1"])?, 2, &["cannot be a service's flag"])?;
    ended(
        &fleet.play("server", json!({"waitscope_listen": "0.0.0.0:8470"}), &["--limit=db1"])?,
        2,
        &["waitscope_tls_cert"],
    )?;
    ended(
        &fleet.play("recorder", json!({"waitscope_state": "absent"}), &["--limit=db1"])?,
        0,
        &["is absent"],
    )?;
    equal(
        "whether the unit is there",
        host.path("/etc/systemd/system/waitscope-record.service").exists(),
        false,
    )
}
