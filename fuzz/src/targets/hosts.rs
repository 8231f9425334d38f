//! The files of a made-up host, which a traced server can partly choose.

use std::{fs, os::unix::fs::symlink, path::Path};

use tempfile::TempDir;
use waitscope_doctor::Request;
use waitscope_host::{Cgroups, Host};
use waitscope_symbols::KernelNames;

const PID: u32 = 7;

fn write(root: &Path, files: &[&str], content: &[u8]) {
    for path in files.iter().map(|file| root.join(file)) {
        fs::create_dir_all(path.parent().unwrap()).and_then(|()| fs::write(path, content)).unwrap();
    }
}

pub fn procfs(input: &[u8]) -> bool {
    let root = TempDir::new().unwrap();
    let own = ["stat", "status", "schedstat", "maps", "mountinfo", "syscall", "stack", "auxv", "cgroup"];
    own.iter().for_each(|file| write(&root.path().join(format!("proc/{PID}")), &[file], input));
    write(root.path(), &["proc/stat", "proc/cpuinfo", "proc/self/mountinfo"], input);
    let host = Host::under(root.path());
    let process = host.process(PID);
    let understood = [
        process.stat().is_ok(),
        process.layout().is_some(),
        process.account().is_some(),
        process.own_pid().is_some(),
        process.scheduler_totals().is_some(),
        process.code_mappings().is_ok_and(|it| !it.is_empty()),
        process.c_library_path().is_some(),
        process.file_offset(0x40_1000).is_some(),
        !process.mounts().is_empty(),
        process.system_call().is_some(),
        process.sleeping_place().is_some(),
        process.entry_address().is_ok(),
        // Only the names are worked out: they may lie outside the root.
        Cgroups::of(&host).lineage(&process, "cpu").is_some(),
        host.stolen_time().is_some(),
        host.cpu_fact("flags").is_some(),
        KernelNames::parse(input).at(0xffff_ffff_8100_0010).is_some(),
    ];
    understood.contains(&true)
}

/// `doctor` reads MariaDB's option files, and Oracle's parameter file and sqlnet.ora, under the server's root.
pub fn server_settings(input: &[u8]) -> bool {
    let name = if input.contains(&b'[') { "mariadbd" } else { "ora_pmon_shop" };
    let folder = TempDir::new().unwrap();
    let root = folder.path();
    let stat = format!("{PID} ({name}) S 1 7 7 0 -1 0 0 0 0 0 0 0 0 0 20 0 1 0 100 0 0");
    write(root, &["proc/7/stat"], stat.as_bytes());
    write(root, &["proc/7/status"], b"Tgid:\t7\nUid:\t0\t0\nGid:\t0\t0\nGroups:\t\n");
    write(root, &["proc/7/cmdline"], format!("{name}\0").as_bytes());
    write(root, &["proc/7/environ", "home/bin/oracle"], b"ORACLE_BASE=/base\0");
    write(root, &["etc/my.cnf", "home/dbs/initshop.ora", "home/network/admin/sqlnet.ora"], input);
    symlink(root, root.join("proc/7/root")).unwrap();
    symlink(root.join("home/bin/oracle"), root.join("proc/7/exe")).unwrap();
    let request = Request { pid: Some(PID), ..Request::default() };
    let checks = waitscope_doctor::examine(&Host::under(root), &request).unwrap().checks;
    checks.iter().any(|it| it.id.starts_with("key") && it.found.contains("/keys/"))
}
