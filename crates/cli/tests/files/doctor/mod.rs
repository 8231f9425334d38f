//! `doctor` on made-up hosts, and on logs.

mod explain;
mod hosts;
mod keys;
mod settings;

use std::{
    fs::{self, Permissions},
    os::unix::fs::{PermissionsExt, symlink},
    path::PathBuf,
};

use nix::unistd::{getegid, geteuid};
use waitscope_analysis::checks::{Check, Checkup, Status};
use waitscope_doctor::Request;
use waitscope_host::Host;

use crate::program::Folder;

const SERVER: u32 = 7;
const MOUNTS: &str = "1 0 0:2 / /cg rw - cgroup2 cgroup2 rw\n";

/// A healthy host with one process, in a folder that is the root of both.
struct MadeUp(Folder);

impl MadeUp {
    fn running(name: &str, arguments: &[&str]) -> Self {
        let host = Self(Folder::new());
        host.mode("", 0o755);
        let (user, group) = (geteuid(), getegid());
        let status =
            format!("Tgid:\t7\nUid:\t{user}\t{user}\nGid:\t{group}\t{group}\nGroups:\t\nVmPTE:\t 100 kB\n");
        host.write(&[
            ("proc/7/stat", &format!("7 ({name}) S 1 7 7 0 -1 0 0 0 0 0 0 0 0 0 20 0 1 0 100 0 0")),
            ("proc/7/status", &status),
            ("proc/7/cmdline", &(arguments.join("\0") + "\0")),
            ("proc/7/environ", "ORACLE_BASE=/base\0"),
            ("proc/7/smaps", ""),
            ("proc/7/cgroup", "0::/pod/db\n"),
            ("proc/7/mountinfo", MOUNTS),
            ("proc/self/mountinfo", MOUNTS),
            (
                "proc/meminfo",
                "MemTotal: 67108864 kB\nSwapTotal: 0 kB\nSwapFree: 0 kB\nHugepagesize: 2048 kB\n",
            ),
            ("proc/cpuinfo", "flags\t: fpu aes vaes\n"),
            ("proc/sys/fs/aio-nr", "0\n"),
            ("proc/sys/fs/aio-max-nr", "1048576\n"),
            ("sys/kernel/btf/vmlinux", ""),
            ("cg/pod/db/cpu.max", "max 100000\n"),
        ]);
        host.link("proc/7/root", host.path(""));
        host
    }

    fn path(&self, relative: &str) -> PathBuf {
        self.0.path(relative)
    }

    fn write(&self, files: &[(&str, &str)]) {
        for (path, text) in files {
            fs::create_dir_all(self.path(path).parent().unwrap()).unwrap();
            fs::write(self.path(path), text).unwrap();
            self.mode(path, 0o600);
            for (end, _) in path.match_indices('/') {
                self.mode(&path[..end], 0o755);
            }
        }
    }

    fn mode(&self, path: &str, mode: u32) {
        fs::set_permissions(self.path(path), Permissions::from_mode(mode)).unwrap();
    }

    fn link(&self, path: &str, target: impl Into<PathBuf>) {
        let _ = fs::remove_file(self.path(path));
        symlink(target.into(), self.path(path)).unwrap();
    }

    fn checkup(&self) -> Checkup {
        let request = Request { pid: Some(SERVER), ..Request::default() };
        waitscope_doctor::examine(&Host::under(self.path("")), &request).unwrap()
    }

    /// The phrases are looked for in what it found, and in its fixes.
    #[track_caller]
    fn finds(&self, id: &str, status: Status, phrases: &[&str]) -> Check {
        let check = self.checkup().checks.into_iter().find(|check| check.id == id).unwrap();
        let fixes = check.fixes.iter().flat_map(|fix| [&fix.text].into_iter().chain(&fix.commands));
        let text = fixes.fold(check.found.clone(), |text, more| text + "\n" + more);
        assert_eq!(check.status, status, "{text}");
        phrases.iter().for_each(|phrase| assert!(text.contains(phrase), "{phrase:?} is not in: {text}"));
        assert!(status > Status::Warning || !check.fixes.is_empty(), "no fix: {text}");
        check
    }
}

#[test]
fn wrong_requests_name_the_cause() {
    let folder = Folder::new();
    let run = folder.run(&["doctor", "--pid=9999999"]);
    assert_eq!((run.code, &run.stdout[..]), (Some(1), ""));
    assert!(run.stderr.contains("there is no process 9999999"), "{}", run.stderr);
    assert_eq!(folder.run(&["doctor", "--explain", "x", "--pid=9999999"]).code, Some(2));

    let host = MadeUp::running("postgres", &["postgres"]);
    for (connect, phrase) in
        [("host=/nowhere", "adds nothing for PostgreSQL"), ("scott/tiger", "holds a password")]
    {
        let request = Request { connect: Some(connect.into()), ..Request::default() };
        let refusal = waitscope_doctor::examine(&Host::under(host.path("")), &request).unwrap_err();
        assert!(refusal.to_string().contains(phrase), "{refusal}");
    }
}
