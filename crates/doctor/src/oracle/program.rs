//! The owner and the mode of `$ORACLE_HOME/bin/oracle`.

use std::{fs, io, os::unix::fs::MetadataExt};

use waitscope_analysis::checks::{Check, Status};

use super::Instance;
use crate::{
    check::{Filling, Topic, fix, quoted},
    server::Entry,
};

const PROGRAM: Topic = Topic {
    id: "oracle-program",
    title: "Mode of bin/oracle",
    why: "Mode 6751 gives every new server process the instance's user and group.",
};
const MODE: u32 = 0o6751;
pub const SETGID: u32 = 0o2000;
const SETUID: u32 = 0o4000;
const OTHERS_MAY_WRITE: u32 = 0o022;

pub fn check(instance: &Instance, file: &io::Result<Entry>) -> Check {
    let server = instance.server;
    let file = match (file, &instance.program) {
        (Ok(file), _) => file,
        (Err(error), Ok(path)) if error.kind() == io::ErrorKind::NotFound => {
            let found = format!("{} is missing, so no new connection can start.", path.display());
            let relink = fix("Put it back, or stop the home's instances and link it again:", ["relink all"]);
            return PROGRAM.found(Status::Problem, found).fixed_by([relink]);
        }
        (Err(error), _) => return PROGRAM.unreadable("which program the instance runs", error),
    };
    let (path, mode, owner) = (quoted(&file.path), file.mode(), file.metadata.uid());
    let found = format!("{} belongs to {}, with mode {mode:04o}.", file.path.display(), server.user(owner));
    let mut check = PROGRAM
        .found(Status::Ok, found)
        .value("path", &*file.path.to_string_lossy())
        .value("mode", format!("{mode:04o}"));
    if owner != server.account.user {
        // Anyone can give a process pmon's name, and so no command here hands it a file of somebody else's.
        let found = format!("The instance runs as {}.", server.user(server.account.user));
        let text =
            "If the owner was changed, change it back and set the mode again. If not, restart the instance:";
        return check.also(Status::Problem, found).fixed_by([fix(text, [&format!("ls -l {path}")])]);
    }
    if mode != MODE {
        let (status, verdict) = match (mode & SETUID != 0, mode & SETGID != 0) {
            _ if mode & OTHERS_MAY_WRITE != 0 => (Status::Problem, "Other users may change it."),
            (true, true) => (Status::Warning, "Oracle installs it with 6751."),
            (true, false) => {
                (Status::Problem, "Without setgid, a process keeps the group of whoever starts it.")
            }
            (false, _) => {
                (Status::Problem, "Without setuid, a process that another user starts cannot attach.")
            }
        };
        let text = format!("Set the mode, {}:", server.as_user(owner));
        check = check.also(status, verdict).fixed_by([fix(text, [&format!("chmod 6751 {path}")])]);
    }
    if file.is_on_nosuid_mount() {
        let command = format!("mount -o remount,suid \"$(findmnt -n -o TARGET -T {path})\"");
        check = check
            .also(Status::Problem, "Its file system is mounted nosuid, so setuid and setgid do nothing.")
            .fixed_by([fix(format!("Allow them, also in /etc/fstab, {}:", server.as_user(0)), [&command])]);
    }
    if fs::metadata(server.main.program_path()).is_ok_and(|running| running.ino() != file.metadata.ino()) {
        check = check
            .also(
                Status::Warning,
                "It was replaced since the instance started, which still runs the old one.",
            )
            .fixed_by([fix("Restart the instance, so that all its processes run one program.", [])]);
    }
    check
}
