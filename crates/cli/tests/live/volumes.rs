//! Partitions, LVM, md and multipath, in a QEMU guest, since the host's kernel may have none of them.
//!
//! `WAITSCOPE_TEST_GUEST` names a folder in which a kernel, BusyBox, dmsetup and mdadm are unpacked.

use std::{
    env, fs,
    os::unix::fs::PermissionsExt,
    path::{Path, PathBuf},
    process::Command,
};

use anyhow::{Context, Result, ensure};
use serde_json::json;

use crate::rig::{
    Rig, check,
    clients::succeed,
    equal,
    events::{Lines, counted, sum},
    programs::{need, patterns},
    recorder::PROGRAM,
};

const MODULES: [&str; 8] =
    ["loop", "dm-mod", "scsi_common", "scsi_mod", "dm-multipath", "dm-round-robin", "md-mod", "raid1"];

/// A pattern of 1 MiB and its device, then each device that serves it with the way there and its bytes.
type Case = (&'static str, &'static str, &'static [(&'static str, &'static [&'static str], u64)]);

const CASES: [Case; 6] = [
    ("large-read", "loop0p1", &[("loop0", &["loop0p1"], 1 << 20)]),
    ("large-read", "dm-0", &[("loop0", &["dm-0", "loop0p1"], 1 << 20)]),
    ("large-read", "dm-1", &[("loop1", &["dm-1"], 1 << 19), ("loop2", &["dm-1"], 1 << 19)]),
    ("large-write", "md0", &[("loop3", &["md0"], 1 << 20), ("loop4", &["md0"], 1 << 20)]),
    ("large-write", "dm-2", &[("loop3", &["dm-2", "md0"], 1 << 20), ("loop4", &["dm-2", "md0"], 1 << 20)]),
    ("large-read", "dm-3", &[("dm-3", &[], 1 << 20)]),
];

fn find(folder: &Path, name: &str) -> Result<PathBuf> {
    let found = succeed(Command::new("find").arg(folder).args(["-type", "f", "-name", name]))?;
    found.lines().next().map(PathBuf::from).with_context(|| format!("{} has no {name}", folder.display()))
}

/// Fills `root` with the guest's files.
fn furnish(root: &Path, packages: &Path) -> Result<()> {
    ["bin", "lib", "lib64"].iter().try_for_each(|folder| fs::create_dir_all(root.join(folder)))?;
    fs::rename(patterns(root)?, root.join("bin/patterns"))?;
    succeed(Command::new("strip").arg("-o").arg(root.join("bin/waitscope")).arg(PROGRAM))?;
    let mapper = find(packages, "libdevmapper.so.*")?;
    for program in ["busybox", "dmsetup", "mdadm"] {
        let places = ["bin", "sbin", "usr/bin", "usr/sbin"].map(|folder| packages.join(folder).join(program));
        fs::copy(
            places.iter().find(|place| place.is_file()).context(program)?,
            root.join("bin").join(program),
        )?;
    }
    let mut ldd = Command::new("ldd");
    ldd.env("LD_LIBRARY_PATH", mapper.parent().context("it is in a folder")?);
    let needed =
        succeed(ldd.args(["waitscope", "patterns", "dmsetup", "mdadm"].map(|it| root.join("bin").join(it))))?;
    for library in
        needed.split_whitespace().filter(|word| word.starts_with('/') && !word.ends_with(':')).map(Path::new)
    {
        let folder = if library.starts_with("/lib64") { "lib64" } else { "lib" };
        fs::copy(library, root.join(folder).join(library.file_name().context("it has a name")?))?;
    }
    for module in MODULES {
        fs::copy(find(packages, &format!("{module}.ko"))?, root.join(format!("lib/{module}.ko")))?;
    }
    fs::write(root.join("modules"), MODULES.map(|module| format!("{module}\n")).concat())?;
    fs::write(
        root.join("cases"),
        CASES.map(|(pattern, device, _)| format!("{pattern} {device}\n")).concat(),
    )?;
    fs::write(root.join("init"), include_str!("programs/volumes.sh"))?;
    Ok(fs::set_permissions(root.join("init"), fs::Permissions::from_mode(0o755))?)
}

fn boot(packages: &Path) -> Result<String> {
    let folder = tempfile::tempdir()?;
    let [root, image, results] = ["root", "image", "results"].map(|name| folder.path().join(name));
    furnish(&root, packages)?;
    succeed(
        Command::new("sh")
            .args(["-c", r#"find . | bin/busybox cpio -o -H newc >"$0""#])
            .arg(&image)
            .current_dir(&root),
    )?;
    let mut qemu = Command::new("timeout");
    qemu.args([
        "300",
        "qemu-system-x86_64",
        "-m",
        "1024",
        "-nodefaults",
        "-display",
        "none",
        "-no-reboot",
        "-cpu",
        "max",
    ]);
    qemu.args([
        "-serial",
        "stdio",
        "-serial",
        &format!("file:{}", results.display()),
        "-append",
        "console=ttyS0 quiet panic=-1",
    ]);
    let console = succeed(qemu.arg("-kernel").arg(find(packages, "vmlinuz-*")?).arg("-initrd").arg(image))?;
    let printed = fs::read_to_string(results)?;
    ensure!(printed.contains("finished"), "the guest failed: {console}");
    Ok(printed)
}

pub fn each_io_is_counted_once_through_any_stack(_: &Rig) -> Result<()> {
    need("qemu-system-x86_64")?;
    let lack = || waitscope_lab::Error::Lacks("a guest, which ./dev installs on Debian 12".to_owned());
    let printed = boot(
        &env::var_os("WAITSCOPE_TEST_GUEST").map(PathBuf::from).filter(|it| it.is_dir()).ok_or_else(lack)?,
    )?;
    let events =
        Lines::parse(&printed.lines().filter(|line| line.starts_with('{')).collect::<Vec<_>>().join("\n"))?;
    for (pattern, top, leaves) in CASES {
        let ran = printed.lines().find_map(|line| line.trim().strip_suffix(&format!(" ran {pattern} {top}")));
        let pid: u32 = ran.context("a case did not run")?.parse()?;
        let operation = pattern.trim_start_matches("large-");
        let all = events.each(json!({ "session": pid, "operation": operation, "repeat": false }));
        equal(
            &format!("the bytes through {top}"),
            sum(all.iter().copied(), "bytes"),
            leaves.iter().map(|leaf| leaf.2).sum::<u64>(),
        )?;
        for (device, through, bytes) in leaves {
            let stat = |when| {
                printed
                    .lines()
                    .find_map(|line| line.strip_prefix(&format!("{pid} {when} /sys/block/{device}/stat:")))
                    .map(counted)
            };
            let (before, after) = stat("before").zip(stat("after")).context("a device has no statistics")?;
            let at = if operation == "read" { 0 } else { 2 };
            let own = events.each(json!({ "session": pid, "operation": operation, "device": device, "through": through, "repeat": false, "unfinished": false }));
            let found = [own.len() as u64, sum(own, "bytes")];
            let holds =
                found == [after[at] - before[at], *bytes] && found[1] == after[at + 1] - before[at + 1];
            check(
                holds,
                format_args!(
                    "{device} under {top} has {found:?}, and went from {before:?} to {after:?}: {all:?}"
                ),
            )?;
        }
    }
    Ok(())
}
