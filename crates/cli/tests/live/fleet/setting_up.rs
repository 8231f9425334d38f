//! The roles that change a host.

use std::{fs, path::Path, process::Command};

use anyhow::{Context, Result};
use serde_json::{Value, json};

use super::{changed, ended, names_in, nothing_is_left};
use crate::rig::{
    Rig, check, equal,
    fleet::Fleet,
    mentions,
    recorder::{Ended, PROGRAM, Running},
};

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

pub fn packages_are_installed_once_and_removed(rig: &Rig, folder: &Path) -> Result<()> {
    let fleet = Fleet::start(rig)?;
    let host = &fleet.hosts[0];
    // Debian's rpm must be told that there is a shell.
    let spec = "Name: shell\nVersion: 1\nRelease: 1\nSummary: -\nLicense: -\nProvides: /bin/sh\n%description\n%files\n";
    fs::write(host.path("/run/shell.spec"), spec)?;
    let mut provide = Command::new("nsenter");
    provide.arg(format!("--mount=/proc/{}/ns/mnt", host.pid())).env("HOME", "/run/root");
    provide.args(["sh", "-ec", "rpmbuild -bb /run/shell.spec; rpm --install ~/rpmbuild/RPMS/*/*.rpm"]);
    ended(&Running::start(&mut provide)?.wait()?, 0, &[])?;

    let (names, unit) = (names_in(folder)?, host.path("/usr/lib/systemd/system/waitscope-record.service"));
    for ending in [".deb", ".rpm"] {
        let package = folder.join(names.iter().find(|name| name.ends_with(ending)).context(ending)?);
        settles(&fleet, "install", json!({"waitscope_source": package}), &unit)?;
        ended(
            &fleet.play("install", json!({"waitscope_state": "absent"}), &["--limit=db1"])?,
            0,
            &["is absent"],
        )?;
        equal("whether the unit is there", unit.exists(), false)?;
    }
    nothing_is_left(&fleet)
}
