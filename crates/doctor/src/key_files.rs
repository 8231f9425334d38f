//! Who can get at a file of keys, from its owner and mode alone. No such file is ever opened.

use std::os::unix::fs::MetadataExt;

use waitscope_analysis::checks::{Check, Status};

use crate::{
    check::{Filling, fix, quoted},
    server::{Entry, Files, Server},
};

const STICKY: u32 = 0o1000;

/// Such as `oracle, mode 0600`.
pub fn ownership(server: &Server, entry: &Entry) -> String {
    format!("{}, mode {:04o}", server.user(entry.metadata.uid()), entry.mode())
}

/// Adds what is wrong with the file to `check`. `name` starts a sentence.
pub fn judge(mut check: Check, server: &Server, files: &Files, name: &str, entry: &Entry) -> Check {
    let (path, mode, owner, group) =
        (quoted(&entry.path), entry.mode(), entry.metadata.uid(), entry.metadata.gid());
    let restore =
        || fix("Put the right file back from a backup. A new one would not have the keys of your data.", []);
    if !entry.metadata.is_file() {
        return check.also(Status::Problem, format!("{name} is not an ordinary file.")).fixed_by([restore()]);
    } else if entry.metadata.len() == 0 {
        check = check.also(Status::Problem, format!("{name} is empty.")).fixed_by([restore()]);
    }
    if let Some(barrier) = &entry.barred_by {
        let (user, id) = (server.user(server.account.user), server.account.user);
        let found = format!("{name} cannot be read by the server, which runs as {user}.");
        let command = match *barrier == entry.path {
            true => format!("chown {id} {path} && chmod u+r {path}"),
            false => format!("setfacl -m u:{id}:x {}", quoted(barrier)),
        };
        let text = format!("If this path is really meant for the server, let it in, {}:", server.as_user(0));
        check = check.also(Status::Problem, found).fixed_by([fix(text, [&command])]);
    }
    let closing = |who: &str| {
        fix(format!("Close it to others, {}:", server.as_user(owner)), [&format!("chmod {who}-rwx {path}")])
    };
    let grave = if entry.is_within_reach_of_all { Status::Problem } else { Status::Warning };
    let but = if entry.is_within_reach_of_all { "" } else { ", and only a folder above it keeps them out" };
    if mode & 0o006 != 0 {
        let deed = if mode & 0o002 != 0 { "changed" } else { "read" };
        check = check.also(grave, format!("{name} may be {deed} by every user{but}."));
        // The server may be one of those others.
        if owner != server.account.user && !files.is_in_group(group) {
            let text = format!("Give it to the server's group first, {}:", server.as_user(0));
            let command = format!("chgrp {} {path} && chmod g=r {path}", server.account.group);
            check = check.fixed_by([fix(text, [&command])]);
        }
        check = check.fixed_by([closing("o")]);
    } else if mode & 0o060 != 0 && group != 0 && !files.is_in_group(group) {
        let found = format!("{name} is open to group {}, which the server is not in.", server.group(group));
        check = check.also(Status::Warning, found).fixed_by([closing("g")]);
    }
    if let Some(folder) = entry.path.parent().filter(|_| entry.folder_mode().is_some_and(is_open_to_change)) {
        let text = format!("Close the folder to others, {}:", server.as_user(0));
        check = check
            .also(grave, format!("{name} can be removed or replaced by others, through its folder."))
            .fixed_by([fix(text, [&format!("chmod o-w {}", quoted(folder))])]);
    }
    check
}

fn is_open_to_change(folder_mode: u32) -> bool {
    folder_mode & 0o002 != 0 && folder_mode & STICKY == 0
}
