//! The group of the ASM devices, which Clusterware gives to the program whenever it starts an instance of its home.

use std::{
    collections::BTreeMap,
    fs::{self, Metadata},
    io,
    os::unix::fs::{FileTypeExt, MetadataExt},
    path::{Path, PathBuf},
};

use waitscope_analysis::checks::{Check, Status};

use super::Instance;
use crate::{
    check::{Filling, Topic, fix, listed, quoted},
    server::{Entry, Files, Kind, Server},
};

const ASM: Topic = Topic {
    id: "asm-group",
    title: "Group of ASM devices",
    why: "Clusterware gives bin/oracle that group whenever it starts an instance of the home.",
};
/// Where ASMLib and the usual udev rules put them: a folder, and the start of their names.
const USUAL_PLACES: [(&str, &str); 6] = [
    ("/dev/oracleasm/disks", ""),
    ("/dev/oracleasm", ""),
    ("/dev/asmdisks", ""),
    ("/dev/asm", ""),
    ("/dev", "asm"),
    ("/dev/mapper", "asm"),
];
/// The writers are among an instance's first processes.
const MOST_PROCESSES_ASKED: usize = 40;
const MOST_FILES_OF_A_PROCESS: usize = 1024;

/// The path and the group of each, by its number.
type Devices = BTreeMap<u64, (PathBuf, u32)>;

pub fn check(instance: &Instance, file: &io::Result<Entry>, running: &[Server], named: &[PathBuf]) -> Check {
    let server = instance.server;
    let (file, files) = match (file, server.files()) {
        (Ok(file), Ok(files)) => (file, files),
        (Err(error), _) => return ASM.unreadable("the instance's program", error),
        (_, Err(error)) => return ASM.unreadable("the instance's files", &error),
    };
    let is_its_asm = |other: &&Server| {
        matches!(&other.kind, Kind::Oracle(name) if name.is_asm())
            && other.main.ipc_namespace() == server.main.ipc_namespace()
    };
    let asm = running.iter().find(is_its_asm);
    let mut devices = Devices::new();
    for path in named {
        match files.find(path).map(|entry| device(path, &entry.metadata)) {
            Ok(Some(found)) => devices.extend([found]),
            Ok(None) => {
                return ASM.found(Status::Unchecked, format!("{} is no block device.", path.display()));
            }
            Err(error) => return ASM.unreadable(path.display(), &error),
        }
    }
    if named.is_empty() {
        devices =
            [server].into_iter().chain(asm).flat_map(open_devices).chain(in_usual_places(&files)).collect();
    }
    if devices.is_empty() {
        let naming = fix("If it has any, name them:", ["waitscope doctor --asm-disk /dev/DISK..."]);
        return match asm.is_some() || fs::read_dir(server.path_of(&server.main, "fd")).is_err() {
            true => ASM
                .found(Status::Unchecked, "None is in the usual places, or seen to be open.")
                .fixed_by([naming]),
            false => ASM.found(Status::Ok, "It has no block device open, and none is in ASM's usual places."),
        };
    }
    compare(instance, file, &devices)
}

fn compare(instance: &Instance, file: &Entry, devices: &Devices) -> Check {
    let (server, now) = (instance.server, file.metadata.gid());
    let mut by_group = BTreeMap::<u32, Vec<_>>::new();
    devices.values().for_each(|(path, group)| by_group.entry(*group).or_default().push(path.display()));
    let mut check =
        ASM.found(Status::Ok, "").value("devices", devices.len() as u64).value("program_gid", now);
    for (&group, paths) in &by_group {
        check = check.also(Status::Ok, format!("Group {} has {}.", server.group(group), listed(paths)));
    }
    let Some(&group) = by_group.keys().find(|&&group| group != now) else {
        return check.also(Status::Ok, "So has the program.").value("device_gid", now);
    };
    let outcome = match group == server.account.group {
        true => "back to this instance's",
        false => "and this instance's new connections will then fail with ORA-27140",
    };
    let found = format!(
        "The program has group {}. The next start by Clusterware of any instance of this home will change it, {outcome}.",
        server.group(now)
    );
    let command = format!("\"$GRID_HOME\"/bin/setasmgidwrap o={}", quoted(&file.path));
    let text = "While the home's instances are down, have the Grid owner set the group. Then start them with srvctl:";
    check.also(Status::Warning, found).value("device_gid", group).fixed_by([fix(text, [&command])])
}

fn device(path: &Path, metadata: &Metadata) -> Option<(u64, (PathBuf, u32))> {
    metadata.file_type().is_block_device().then(|| (metadata.rdev(), (path.to_owned(), metadata.gid())))
}

fn in_usual_places(files: &Files) -> Devices {
    let paths = USUAL_PLACES.into_iter().flat_map(|(folder, start)| {
        let fits =
            move |path: &PathBuf| path.file_name().is_some_and(|it| it.to_string_lossy().starts_with(start));
        files.list(folder).into_iter().flatten().filter(fits)
    });
    paths.filter_map(|path| device(&path, &files.find(&path).ok()?.metadata)).collect()
}

/// Data files are passed over by their names, since even a look at one can hang on NFS.
fn open_devices(server: &Server) -> Devices {
    let folders =
        server.members.iter().take(MOST_PROCESSES_ASKED).map(|process| server.path_of(process, "fd"));
    let links =
        folders.flat_map(|it| fs::read_dir(it).into_iter().flatten().flatten().take(MOST_FILES_OF_A_PROCESS));
    let may_be =
        |path: &PathBuf| path.starts_with("/dev") || path.is_absolute() && path.extension().is_none();
    let open = |link: PathBuf| device(&fs::read_link(&link).ok().filter(may_be)?, &fs::metadata(link).ok()?);
    links.filter_map(|link| open(link.path())).collect()
}
