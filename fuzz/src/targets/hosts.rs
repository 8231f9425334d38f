//! The files of a made-up host, which a traced server can partly choose.

use waitscope_analysis::checks::Status;
use waitscope_doctor::fuzzing::examine;
use waitscope_host::{Cgroups, DeviceNumber};
use waitscope_symbols::KernelNames;

use super::made_up::{MadeUp, PID};

/// Those that the sections of a seed of `kernel` may fill.
const KERNEL_FILES: &str = "proc/meminfo proc/cpuinfo proc/cmdline proc/uptime proc/sys/fs/aio-nr proc/sys/fs/aio-max-nr \
    proc/self/status proc/self/timens_offsets proc/7/smaps proc/7/status proc/7/task/7/status proc/7/task/7/stat \
    proc/7/task/7/schedstat proc/7/task/7/io cg/db/cpu.max cg/db/cpu.stat cg/db/memory.max cg/db/memory.events cg/db/io.max \
    cg/db/pids.max cg/db/pids.current sys/kernel/mm/transparent_hugepage/enabled sys/devices/system/cpu/online \
    sys/devices/system/cpu/vulnerabilities/meltdown sys/dev/block/8:0/stat sys/dev/block/8:0/inflight";

pub fn procfs(input: &[u8]) -> bool {
    let made_up = MadeUp::running("postgres");
    let own = ["stat", "status", "schedstat", "maps", "mountinfo", "syscall", "stack", "auxv", "cgroup"];
    own.iter().for_each(|file| made_up.write(&format!("proc/7/{file}"), input));
    ["proc/stat", "proc/cpuinfo", "proc/self/mountinfo"].iter().for_each(|file| made_up.write(file, input));
    let host = made_up.host();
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

/// The kernel's tables, as `doctor`, `snap` and the recorder read them. A line `== FILE` begins each.
pub fn kernel(input: &[u8]) -> bool {
    let (made_up, text) = (MadeUp::running("postgres"), String::from_utf8_lossy(input));
    made_up.write("proc/self/mountinfo", b"1 0 0:2 / /cg rw - cgroup2 cgroup2 rw\n");
    made_up.write("proc/7/cgroup", b"0::/db\n");
    made_up.write("sys/dev/block/8:0/queue/iostats", b"1");
    for (file, content) in text.split("== ").filter_map(|section| section.split_once('\n')) {
        if KERNEL_FILES.split(' ').any(|known| known == file) {
            made_up.write(file, content.as_bytes());
        }
    }
    let host = made_up.host();
    host.shows_kernel_clock();
    let understood = [
        examine(&host, None).iter().all(|it| it.status != Status::Unchecked || it.id == "server-tracing"),
        waitscope_snap::fuzzing::has_task("\n# server_version_num\n\n|18", &host, PID),
        Cgroups::of(&host).cpu_quota(&host.process(PID)).is_some(),
        host.activity(DeviceNumber { major: 8, minor: 0 }).is_some(),
        host.online_cpus().is_ok(),
    ];
    !understood.contains(&false)
}

fn finds_keys(made_up: &MadeUp) -> bool {
    examine(&made_up.host(), None).iter().any(|it| it.id.starts_with("key") && it.found.contains("/keys/"))
}

/// As `doctor` reads them.
pub fn mariadb_options(input: &[u8]) -> bool {
    let made_up = MadeUp::running("mariadbd");
    made_up.write("etc/my.cnf", input);
    made_up.write("etc/mysql/more.cnf", b"[server]\n");
    finds_keys(&made_up)
}

pub fn oracle_settings(input: &[u8]) -> bool {
    let made_up = MadeUp::running("ora_pmon_shop");
    made_up.write("proc/7/environ", b"ORACLE_BASE=/base\0");
    for file in ["dbs/initshop.ora", "network/admin/sqlnet.ora", "install/orabasetab"] {
        made_up.write(&format!("home/{file}"), input);
    }
    made_up.link("proc/7/exe", "home/bin/oracle");
    finds_keys(&made_up)
}
