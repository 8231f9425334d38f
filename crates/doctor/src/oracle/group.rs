//! The group that the next server process will have, against the one that the instance started with.

use std::{io, os::unix::fs::MetadataExt};

use waitscope_analysis::checks::{Check, Fix, Status};

use super::{Instance, program::SETGID};
use crate::{
    check::{Filling, Topic, fix, listed, quoted},
    server::{Entry, Kind, Server},
};

const GROUP: Topic = Topic {
    id: "oracle-group",
    title: "Group of bin/oracle",
    why: "A new process takes its group from this file, and can attach only with the instance's.",
};

pub fn check(instance: &Instance, file: &io::Result<Entry>, running: &[Server]) -> Check {
    let (server, started) = (instance.server, instance.server.account.group);
    let file = match file {
        Ok(file) => file,
        Err(error) => {
            return GROUP.unreadable("the instance's program", error).value("instance_gid", started);
        }
    };
    let now = file.metadata.gid();
    let check = GROUP.found(Status::Ok, "").value("instance_gid", started).value("program_gid", now);
    if now == started {
        return check.also(
            Status::Ok,
            format!("The program and the instance both have group {}.", server.group(now)),
        );
    }
    let outcome = match file.mode() & SETGID {
        0 => "Once it is setgid again, new connections will fail with ORA-27140.",
        _ => "New connections and background processes fail with ORA-27140.",
    };
    let found = format!(
        "The program has group {}, but the instance runs with group {}. {outcome}",
        server.group(now),
        server.group(started)
    );
    let check = check.also(Status::Problem, found);
    let needs_it_as_it_is = |other: &&Server| {
        let Kind::Oracle(name) = &other.kind else { return false };
        let identity = |file: &Entry| (file.metadata.dev(), file.metadata.ino());
        other.account.group == now
            && Instance::new(other, name).program_file().is_ok_and(|its| identity(&its) == identity(file))
    };
    let others: Vec<_> = running.iter().filter(needs_it_as_it_is).map(Server::name).collect();
    if !others.is_empty() {
        let found = format!("Changing it back would do the same to {}, in the same home.", listed(others));
        let text = "Restart this instance. Until then, sessions that are connected keep working.";
        return check.also(Status::Problem, found).fixed_by([fix(text, [])]);
    }
    let restart = fix("Or restart the instance, which then takes the program's group.", []);
    check.fixed_by([changing_back(instance, file, started), restart])
}

fn changing_back(instance: &Instance, file: &Entry, group: u32) -> Fix {
    let (server, path) = (instance.server, quoted(&file.path));
    if file.metadata.uid() != server.account.user {
        return fix("Mend the program's owner first, and check again.", []);
    }
    let text = format!(
        "Change the group back, and set the mode again, which chgrp clears. Do it {}:",
        server.as_user(server.account.user)
    );
    fix(text, [&format!("chgrp {group} {path}"), &format!("chmod 6751 {path}")])
}
