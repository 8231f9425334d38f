//! `record` given what it cannot work with, and the files that it makes.

use std::{
    fs,
    os::unix::fs::{MetadataExt, PermissionsExt},
    path::{Path, PathBuf},
    process::Command,
};

use anyhow::Result;

use crate::rig::{
    Rig,
    clients::succeed,
    equal, mentions,
    recorder::{PROGRAM, Recorder, Running, waitscope, waitscope_with_own_mounts},
};

/// The process that starts them, which runs no program.
const KERNEL_THREADS: u32 = 2;

/// No kernel at hand lacks a tracepoint, so a copy of the program asks for one that none has.
fn asking_for_another_tracepoint(folder: &Path) -> Result<PathBuf> {
    let copy = folder.join("waitscope");
    succeed(Command::new("cp").arg(PROGRAM).arg(&copy))?;
    succeed(Command::new("sed").args(["-i", "s/sched_waking/sched_absent/g"]).arg(&copy).env("LC_ALL", "C"))?;
    Ok(copy)
}

pub fn name_the_cause_and_write_nothing(rig: &Rig) -> Result<()> {
    let (cluster, folder) = (rig.cluster(&[])?, tempfile::tempdir()?);
    fs::write(folder.path().join("taken.wsc"), "precious")?;
    let through = |program: &str, flags: &[&str]| {
        let mut command = Command::new(program);
        command.args(flags).arg(PROGRAM);
        command
    };
    let no_btf = waitscope_with_own_mounts("mount -t tmpfs none /sys/kernel/btf; exec \"$@\"");
    let elsewhere = tempfile::tempdir()?;
    let no_tracepoint = Command::new(asking_for_another_tracepoint(elsewhere.path())?);
    let server = cluster.pid();
    let choice = format!("--pid {server}");
    for (mut command, pid, file, phrases) in [
        (through("setpriv", &["--bounding-set=-all"]), server, "new.wsc", &["needs root", "sudo"][..]),
        (no_btf, server, "new.wsc", &["no BTF", "CONFIG_DEBUG_INFO_BTF"]),
        (no_tracepoint, server, "new.wsc", &["lacks the tracepoint sched_absent", "Linux 5.4 or later"]),
        (
            through("unshare", &["--pid", "--fork", "--mount-proc"]),
            server,
            "new.wsc",
            &["namespace", "on the host"],
        ),
        (waitscope(), 4_200_000, "new.wsc", &["no process 4200000", &choice]),
        (waitscope(), KERNEL_THREADS, "new.wsc", &["not part of a database server", &choice]),
        (waitscope(), server, "taken.wsc", &["already exists", "another name"]),
        (waitscope(), server, "absent/new.wsc", &["folder does not exist"]),
    ] {
        command.args(["record", "--duration=1", &format!("--pid={pid}"), "-o", file]).current_dir(&folder);
        let ended = Running::start(&mut command)?.wait()?;
        mentions(&ended.stderr, phrases)?;
        equal(
            "the result",
            (ended.code, &ended.stdout[..], ended.stderr.matches("waitscope: ").count()),
            (Some(1), "", 1),
        )?;
        equal("the number of files", fs::read_dir(&folder)?.count(), 1)?;
        equal("the old file", fs::read_to_string(folder.path().join("taken.wsc"))?, "precious")?;
    }
    Ok(())
}

pub fn a_capture_is_private_to_the_user_who_ran_sudo(rig: &Rig) -> Result<()> {
    let cluster = rig.cluster(&[])?;
    let mut command = waitscope();
    command
        .args(["record", &format!("--pid={}", cluster.pid())])
        .envs([("SUDO_UID", "4321"), ("SUDO_GID", "8765")]);
    let capture = Recorder::start(command)?.stop()?;
    let file = fs::metadata(&capture.path)?;
    equal("mode and owner", (file.permissions().mode() & 0o7777, file.uid(), file.gid()), (0o600, 4321, 8765))
}
