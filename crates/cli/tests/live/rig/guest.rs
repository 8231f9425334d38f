//! Another kernel under QEMU, which sees this machine's files read-only and has no network.
//!
//! `WAITSCOPE_TEST_GUESTS` names the folder that scripts/guests.sh fills.

use std::{
    env,
    fs::{self, File},
    os::unix::fs::PermissionsExt,
    path::{Path, PathBuf},
    process::Command,
};

use anyhow::{Context, Result};

use super::{check, clients::succeed, programs::need, recorder::PROGRAM};

#[derive(Clone, Copy)]
pub struct Guest {
    /// Debian's name for it.
    pub release: &'static str,
    pub kernel: &'static str,
}

pub const GUESTS: [Guest; 3] = [
    Guest { release: "bookworm", kernel: "6.1" },
    Guest { release: "bullseye", kernel: "5.10" },
    Guest { release: "trixie", kernel: "6.12" },
];

/// On a guest's command line.
const SIGN: &str = "waitscope.test_guest";

pub fn is_in_guest() -> Result<bool> {
    Ok(fs::read_to_string("/proc/cmdline")?.split_whitespace().any(|word| word == SIGN))
}

fn write_image(guests: &Path, release: &str, script: &str, folder: &Path) -> Result<()> {
    let root = folder.join("root");
    fs::create_dir(&root)?;
    succeed(
        Command::new("cp")
            .arg("-r")
            .args([guests.join(release).join("modules"), guests.join("tools/bin/busybox")])
            .arg(&root),
    )?;
    fs::write(root.join("script"), script)?;
    fs::write(root.join("init"), include_str!("../programs/init.sh"))?;
    fs::set_permissions(root.join("init"), fs::Permissions::from_mode(0o755))?;
    succeed(
        Command::new("sh").args(["-c", "find . | ./busybox cpio -o -H newc >../image"]).current_dir(&root),
    )?;
    File::create(folder.join("disk"))?.set_len(4 << 30)?;
    succeed(Command::new("mkfs.ext4").args(["-q", "-E", "lazy_itable_init=0"]).arg(folder.join("disk")))
        .map(drop)
}

impl Guest {
    /// Gives what the shell script printed. It finds `waitscope`, `dmsetup`, `mdadm` and `busybox` on its PATH.
    pub fn run(self, script: &str) -> Result<String> {
        need("qemu-system-x86_64")?;
        let lack = || waitscope_lab::Error::Lacks("a guest, which ./dev installs on Debian 12".to_owned());
        let guests = env::var_os("WAITSCOPE_TEST_GUESTS").map(PathBuf::from);
        let guests = guests.filter(|it| it.join(self.release).is_dir()).ok_or_else(lack)?;
        let (tools, built) =
            (guests.join("tools"), Path::new(PROGRAM).parent().context("it is in a folder")?);
        let (tools, built, kernel) = (tools.display(), built.display(), self.kernel);
        let script = format!(
            "export PATH='/usr/sbin:/usr/bin:{built}:{tools}/sbin:{tools}/usr/sbin:{tools}/bin'
            export LD_LIBRARY_PATH='{tools}/lib/x86_64-linux-gnu:{tools}/usr/lib/x86_64-linux-gnu'
            uname -r | grep -F '{kernel}.' >&2\n{script}"
        );
        let folder = tempfile::tempdir_in("/var/tmp")?;
        write_image(&guests, self.release, &script, folder.path())?;
        // With two CPUs, QEMU 7.2 may keep a breakpoint that the kernel set to patch a tracepoint, and hang.
        let mut qemu = Command::new("timeout");
        // Otherwise Ctrl-C would not reach it.
        qemu.arg("--foreground");
        qemu.args(
            "1800 qemu-system-x86_64 -m 2048 -smp 1 -cpu Nehalem -nodefaults -display none -no-reboot"
                .split(' '),
        );
        qemu.args(
            "-serial stdio -serial file:printed -initrd image -drive file=disk,if=virtio,format=raw"
                .split(' '),
        );

        qemu.args(["-virtfs", "local,path=/,mount_tag=host,security_model=none,readonly=on,multidevs=remap"]);
        qemu.args([
            "-append",
            &format!("console=ttyS0 quiet panic=-1 mitigations=off tsc=reliable {SIGN}"),
            "-kernel",
        ]);
        let console = succeed(qemu.arg(guests.join(self.release).join("vmlinuz")).current_dir(&folder))?;
        let printed = fs::read_to_string(folder.path().join("printed"))?;
        check(
            printed.trim_end().ends_with("finished"),
            format_args!("the guest failed: {printed}{console}"),
        )?;
        Ok(printed)
    }
}
