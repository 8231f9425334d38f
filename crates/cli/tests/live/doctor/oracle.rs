//! ORA-27140 with a real setgid file, real processes and real semaphores, in namespaces of the test's own.

use std::{fs, process::Command, thread};

use anyhow::{Context, Result, anyhow};
use nix::{
    fcntl::OFlag,
    sched::{CloneFlags, unshare},
    sys::stat::Mode,
};

use super::{Checkup, follow_advice, shell};
use crate::rig::{
    Rig, equal, mentions,
    oracle::{Home, Layout, Setup},
    recorder::Running,
    until,
};

/// No such groups need exist.
const INSTALL: u32 = 54321;
const ASM_ADMIN: u32 = 54329;
/// It keeps the probes from being tried, which saves their time, and leaves the right to enter a namespace.
const WITH_OWN_CLOCK: [&str; 4] = ["unshare", "--time", "--monotonic=1", "--fork"];

pub fn ora_27140_is_seen_before_it_strikes(_: &Rig) -> Result<()> {
    let home = Home::build(Layout::V19, &[])?;
    // Namespaces are the thread's, and those of all that it starts.
    thread::scope(|scope| scope.spawn(|| in_a_container(&home)).join()).map_err(|_| anyhow!("it panicked"))?
}

fn in_a_container(home: &Home) -> Result<()> {
    unshare(CloneFlags::CLONE_NEWIPC | CloneFlags::CLONE_NEWNS)?;
    let run = |script: &str| shell(script, home.path());
    // The home is seen only in here, and so is a /dev whose disk has a number that is kept for local use.
    run(
        "mount --make-rprivate /; cp bin/oracle built; mount -t tmpfs -o mode=755 none bin; cp built bin/oracle",
    )?;
    run(
        "mount -t tmpfs -o mode=755 none /dev; mknod -m 666 /dev/null c 1 3; mknod -m 660 /dev/asm-disk1 b 240 0",
    )?;
    let set_group = |group| run(&format!("chown 65534:{group} bin/oracle; chmod 6751 bin/oracle"));
    set_group(INSTALL)?;
    run(&format!("chgrp {ASM_ADMIN} /dev/asm-disk1"))?;
    let first = home.start("FIRST", &Setup::default())?;
    mentions(&fs::read_to_string(format!("/proc/{}/status", first.pmon))?, &["Gid:\t65534\t54321"])?;
    let set: u64 = run("ipcs -s | awk '/^0x/ { print $2 }'")?.trim().parse()?;
    mentions(&run(&format!("ipcs -s -i {set}"))?, &["cgid=54321"])?;

    let outside = ["ipc", "mnt"].map(|kind| format!("/proc/{}/ns/{kind}", std::process::id()));
    let outside = ["nsenter", &format!("--ipc={}", outside[0]), &format!("--mount={}", outside[1])];
    let outside = [&outside[..], &WITH_OWN_CLOCK].concat();
    let examine = |pid| Checkup::through(&outside, pid, &[]);

    let healthy = examine(first.log_writer)?;
    healthy.has_problems(&[])?;
    equal(
        "its set",
        healthy.has("oracle-semaphores", "ok", &["54321"])?["values"]["set"].as_u64(),
        Some(set),
    )?;
    healthy.has("oracle-program", "ok", &["6751", r#""unproven":true"#])?;
    healthy.has("asm-group", "warning", &["54329", "/dev/asm-disk1", "next start by Clusterware"])?;

    // As Clusterware does before it starts another instance.
    set_group(ASM_ADMIN)?;
    let changed = examine(first.pmon)?;
    changed.has_problems(&["oracle-group", "oracle-semaphores"])?;
    changed.has("oracle-semaphores", "problem", &["created with group 54321", "is 54329"])?;
    changed.has("asm-group", "ok", &[])?;
    follow_advice(changed.has("oracle-group", "problem", &["ORA-27140", "54321", "54329"])?)?;
    examine(first.pmon)?.has_problems(&[])?;

    set_group(ASM_ADMIN)?;
    let second = home.start("SECOND", &Setup::default())?;
    let neighbour = examine(second.pmon)?;
    neighbour.has_problems(&[])?;
    let its_set =
        neighbour.has("oracle-semaphores", "ok", &["54329"])?["values"]["set"].as_u64().context("no set")?;
    equal("whether it took the other's set", its_set == set, false)?;
    examine(first.pmon)?.has("oracle-group", "problem", &["the same to Oracle SECOND", "Restart"])?;

    // chgrp clears setuid and setgid.
    run(&format!("chgrp {ASM_ADMIN} bin/oracle"))?;
    let cleared = examine(second.pmon)?;
    cleared.has_problems(&["oracle-program"])?;
    follow_advice(cleared.has("oracle-program", "problem", &["0751"])?)?;
    run("mount -o remount,nosuid bin")?;
    examine(second.pmon)?.has("oracle-program", "problem", &["mode 6751", "nosuid"])?;

    let without_root = Checkup::as_nobody(second.pmon)?;
    without_root.has("oracle-group", "unchecked", &["sudo"]).map(drop)
}

pub fn unused_semaphores_are_in_doubt_and_open_devices_are_found(_: &Rig) -> Result<()> {
    let folder = tempfile::tempdir_in("/var/tmp")?;
    let script = format!(
        "cd {0}; chmod 755 .; mkdir -m 755 bin; cp /bin/sleep bin/oracle; chown 65534:{INSTALL} bin/oracle; chmod 6751 bin/oracle
         setpriv --reuid=65534 --regid={ASM_ADMIN} --clear-groups ipcmk --semaphore 4
         exec setpriv --reuid=65534 --regid={INSTALL} --clear-groups --pdeathsig=keep bash -c 'exec -a ora_pmon_IDLE {0}/bin/oracle 600'",
        folder.path().display()
    );
    // The process inherits a handle on a device's node, with which no driver is called.
    shell(
        &format!("mknod disk1 b 240 1; mknod disk2 b 240 2; chgrp {ASM_ADMIN} disk1; chgrp {INSTALL} disk2"),
        folder.path(),
    )?;
    let _disk = nix::fcntl::open(&folder.path().join("disk1"), OFlag::O_PATH, Mode::empty())?;
    let pmon = Running::start(Command::new("unshare").args(["--ipc", "sh", "-ec", &script]))?;
    until("it is pmon", || Ok(fs::read(format!("/proc/{}/cmdline", pmon.pid()))?.starts_with(b"ora_pmon")))?;
    let checkup = Checkup::through(&WITH_OWN_CLOCK, pmon.pid(), &[])?;
    checkup.has("oracle-semaphores", "warning", &["Cannot tell", "54329", "sysresv"])?;
    checkup.has("asm-group", "warning", &["54329", "disk1"])?;
    let named = format!("--asm-disk={}/disk2", folder.path().display());
    Checkup::without_probes(&[], pmon.pid(), &[&named])?.has("asm-group", "ok", &["disk2"]).map(drop)
}
