//! The group that created the instance's System V semaphores, against the program's.
//!
//! A set does not say whose it is. It is the instance's if one of its processes sleeps on it or was the last to use it.

use std::{
    collections::{BTreeSet, HashSet},
    fs::{self, File},
    io,
    os::unix::fs::MetadataExt,
    thread,
    time::Duration,
};

use nix::sched::{CloneFlags, setns};
use waitscope_analysis::checks::{Check, Status};

use super::Instance;
use crate::{
    check::{Filling, Topic, fix, listed, quoted},
    server::{Entry, Server},
};

const SEMAPHORES: Topic = Topic {
    id: "oracle-semaphores",
    title: "Semaphores",
    why: "Processes wake each other through them. Their creator's group is ORA-27140's startup egid.",
};
/// Background processes have the first ones, and are always there.
const MOST_ASKED_OF_A_SET: u32 = 256;
const MOST_PROCESSES_ASKED: usize = 64;
const LOOKS_AGAIN: usize = 25;
const BETWEEN_LOOKS: Duration = Duration::from_millis(20);

struct Set {
    id: u32,
    creator_group: u32,
    /// For each semaphore, the last process to use it.
    users: HashSet<u32>,
}

impl Set {
    fn is_used_by(&self, server: &Server) -> bool {
        self.users.iter().any(|&pid| server.has(pid))
    }
}

pub fn check(instance: &Instance, file: Option<&Entry>, running: &[Server]) -> Check {
    let server = instance.server;
    let sets = match sets_of_its_user(server) {
        Ok(sets) => sets,
        Err(error) => return SEMAPHORES.unreadable("the instance's IPC namespace", &error),
    };
    let mut slept_on = slept_on_by(server);
    for _ in 0..LOOKS_AGAIN {
        if !slept_on.is_empty() || sets.is_empty() || sets.iter().any(|set| set.is_used_by(server)) {
            break;
        }
        // Its processes may all have been awake.
        thread::sleep(BETWEEN_LOOKS);
        slept_on = slept_on_by(server);
    }
    let (own, mut others): (Vec<_>, Vec<_>) =
        sets.into_iter().partition(|set| slept_on.contains(&set.id.into()) || set.is_used_by(server));
    let wanted = file.map_or(server.account.group, |file| file.metadata.gid());
    let whose = if file.is_some() { "the program's" } else { "the instance's" };
    let described = |sets: &[&Set]| {
        let groups: BTreeSet<_> = sets.iter().map(|set| set.creator_group).collect();
        let (ids, groups) =
            (listed(sets.iter().map(|set| set.id)), listed(groups.into_iter().map(|it| server.group(it))));
        let (noun, verb) = if sets.len() == 1 { ("set", "was") } else { ("sets", "were") };
        format!("{noun} {ids} {verb} created with group {groups}")
    };

    if own.is_empty() {
        others.retain(|set| !running.iter().any(|other| set.is_used_by(other)));
        let differing: Vec<_> = others.iter().filter(|set| set.creator_group != wanted).collect();
        let sid = quoted(&instance.name.sid);
        let ask = fix("Oracle's own tool names the instance's sets:", [&format!("sysresv -l {sid}")]);
        let check = SEMAPHORES
            .found(Status::Unchecked, "Cannot tell which sets are this instance's.")
            .fixed_by([ask]);
        return match (&others[..], &differing[..]) {
            ([], _) => check.also(Status::Unchecked, "Its user has none that could be."),
            (_, []) => check.also(Status::Unchecked, format!("All that could be have {whose} group.")),
            _ => check.also(
                Status::Warning,
                format!("Of those that could be, {}, not {whose}.", described(&differing)),
            ),
        };
    }
    let differing: Vec<_> = own.iter().filter(|set| set.creator_group != wanted).collect();
    let first = differing.first().copied().unwrap_or(&own[0]);
    let check =
        SEMAPHORES.found(Status::Ok, "").value("set", first.id).value("creator_gid", first.creator_group);
    if differing.is_empty() {
        let found = format!("Its {}, which is {whose}.", described(&own.iter().collect::<Vec<_>>()));
        return match file {
            Some(_) => check.also(Status::Ok, found),
            None => check.also(Status::Unchecked, found + " The program's could not be read."),
        };
    }
    let found = format!("Its {}, but {whose} is {}.", described(&differing), server.group(wanted));
    let remedy = match first.creator_group == server.account.group {
        true => "Mend the group of bin/oracle, as its own check says.",
        false => "Restart the instance, which then makes new ones.",
    };
    check.also(Status::Problem, found).fixed_by([fix(remedy, [])])
}

fn slept_on_by(server: &Server) -> HashSet<u64> {
    let calls = [libc::SYS_semop, libc::SYS_semtimedop];
    let asleep = server.members.iter().take(MOST_PROCESSES_ASKED).filter_map(|process| process.system_call());
    asleep.filter(|&(call, _)| calls.contains(&(call as _))).map(|(_, set)| set).collect()
}

/// If we may not even see which namespace is the instance's, we look in ours: only a set that it uses is then its own.
fn sets_of_its_user(server: &Server) -> io::Result<Vec<Set>> {
    let ours = fs::metadata(server.host.path("proc/self/ns/ipc")).map(|it| it.ino() as u32).ok();
    let theirs = server.main.ipc_namespace();
    let read = || {
        if theirs.is_some() && theirs != ours {
            setns(File::open(server.path_of(&server.main, "ns/ipc"))?, CloneFlags::CLONE_NEWIPC)?;
        } else if theirs.is_none() && !server.shares_our_mounts {
            return Err(io::ErrorKind::PermissionDenied.into());
        }
        let table = fs::read_to_string(server.host.path("proc/sysvipc/sem"))?;
        Ok(table.lines().filter_map(|line| set_of(line, server.account.user)).collect())
    };
    // A namespace is entered by one thread, and left when that ends.
    thread::scope(|scope| scope.spawn(read).join()).unwrap_or_else(|_| Err(io::ErrorKind::Other.into()))
}

fn set_of(line: &str, user: u32) -> Option<Set> {
    let numbers: Vec<u32> = line.split_whitespace().skip(1).map_while(|word| word.parse().ok()).collect();
    let [id, _mode, size, _owner, _group, creator, creator_group, ..] = numbers[..] else { return None };
    // SAFETY: this command takes no pointer, and only reads.
    let last_user = |number| unsafe { libc::semctl(id as i32, number as i32, libc::GETPID) }.try_into().ok();
    let users = (0..size.min(MOST_ASKED_OF_A_SET)).map_while(last_user);
    (creator == user).then(|| Set { id, creator_group, users: users.collect() })
}
