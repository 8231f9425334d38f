//! The host's settings, and the limits around a server.

use std::fs;

use waitscope_analysis::checks::Status::*;

use super::MadeUp;

fn postgres() -> MadeUp {
    MadeUp::running("postgres", &["postgres"])
}

fn mapping(rights: &str, kilobytes: u64, page: u64, swapped: u64) -> String {
    format!(
        "7f00-7f80 {rights} 0 00:01 5 /x\nSize: {kilobytes} kB\nKernelPageSize: {page} kB\nSwap: {swapped} kB\nSwapPss: 1 kB\n"
    )
}

#[test]
fn mitigations_and_a_missing_pmu_are_no_problem_and_what_is_unread_is_not_fine() {
    let host = postgres();
    host.write(&[
        ("sys/devices/system/cpu/vulnerabilities/meltdown", "Mitigation: PTI\n"),
        ("sys/devices/system/cpu/vulnerabilities/mds", "Vulnerable: no microcode\n"),
        ("sys/devices/system/cpu/vulnerabilities/srbds", "Not affected\n"),
    ]);
    host.finds("mitigations", Note, &["against meltdown (page table isolation). Vulnerable to mds."]);
    host.finds("pmu", Note, &[]);
    host.finds("tracing", Unchecked, &["root"]);
    let checkup = host.checkup();
    // The clock is this machine's own.
    assert!(checkup.checks.iter().all(|it| it.status > Warning || it.id == "clock"), "{checkup:#?}");

    for (file, id) in [
        ("proc/7/smaps", "huge-pages"),
        ("proc/7/cgroup", "cgroup-memory"),
        ("proc/meminfo", "swap-space"),
        ("proc/cpuinfo", "aes"),
        ("proc/sys/fs/aio-nr", "aio"),
    ] {
        assert!(checkup.with(Ok).any(|check| check.id == id), "{id}");
        fs::remove_file(host.path(file)).unwrap();
        host.finds(id, Unchecked, &[]);
    }
}

#[test]
fn the_hosts_faults_come_with_their_commands() {
    let host = postgres();
    let memory = "MemTotal: 67108864 kB\nHugePages_Total: 10000\nHugePages_Free: 6000\nHugePages_Rsvd: 880\n\
        Hugepagesize: 2048 kB\n";
    host.write(&[
        ("proc/meminfo", memory),
        ("proc/cpuinfo", "flags\t: fpu vaes\n"),
        ("proc/sys/fs/aio-nr", "900000"),
    ]);
    fs::remove_file(host.path("sys/kernel/btf/vmlinux")).unwrap();
    host.finds("huge-page-pool", Warning, &["10.0 GiB are unused", "vm.nr_hugepages=4880"]);
    host.finds("aes", Warning, &[]);
    host.finds("btf", Problem, &["CONFIG_DEBUG_INFO_BTF"]);
    host.finds("aio", Warning, &["900,000 of 1,048,576", "fs.aio-max-nr=1800000"]);
    host.write(&[("proc/sys/fs/aio-nr", "1048500")]);
    host.finds("aio", Problem, &[]);
}

#[test]
fn only_shared_memory_counts_as_the_cache() {
    let host = postgres();
    let private = mapping("rw-p", 1 << 30, 4, 1 << 20);
    host.write(&[("proc/7/smaps", &(mapping("rw-s", 16 << 20, 2048, 0) + &private))]);
    host.finds("huge-pages", Ok, &["16.0 GiB of its 16.0 GiB"]);
    host.finds("swap", Ok, &[]);
    host.write(&[("proc/7/smaps", &(private + &mapping("rw-s", 16 << 20, 4, 1 << 19)))]);
    host.finds("huge-pages", Warning, &["None of its 16.0 GiB", "vm.nr_hugepages=8192", "huge_pages = on"]);
    host.finds("swap", Warning, &["512 MiB of its shared memory"]);
    host.write(&[("cg/pod/memory.max", "8589934592\n"), ("cg/pod/db/memory.max", "max\n")]);
    host.finds("cgroup-memory", Problem, &["8.00 GiB, in cgroup /pod.", "echo max >", "cg/pod/memory.max"]);
}

#[test]
fn limits_are_found_in_both_versions_of_cgroups() {
    let host = postgres();
    let throttled = "nr_periods 1000\nnr_throttled 250\n";
    host.write(&[
        ("cg/pod/db/cpu.max", "400000 100000\n"),
        ("cg/pod/cpu.max", "25000 50000\n"),
        ("cg/pod/cpu.stat", throttled),
        ("cg/pod/io.max", "8:0 rbps=max wbps=max riops=50 wiops=max\n"),
        ("cg/pod/db/pids.max", "100\n"),
        ("cg/pod/db/pids.current", "100\n"),
        ("cg/pod/memory.max", "1073741824\n"),
        ("cg/pod/memory.events", "oom 3\noom_kill 2\n"),
    ]);
    host.finds("cgroup-cpu", Warning, &["0.50 CPUs, in cgroup /pod.", "25.0% of 1,000"]);
    host.finds("cgroup-io", Warning, &["50 reads a second on 8:0", "echo '8:0 riops=max' >"]);
    host.finds("cgroup-processes", Problem, &["100 of 100"]);
    host.finds("cgroup-memory", Warning, &["want of memory: 2"]);

    host.write(&[
        ("proc/self/mountinfo", "1 0 0:2 / /c rw - cgroup cgroup rw,cpu,memory,blkio\n"),
        ("proc/7/cgroup", "1:cpu,memory,blkio:/db\n"),
        ("c/db/cpu.cfs_quota_us", "200000\n"),
        ("c/db/cpu.cfs_period_us", "100000\n"),
        ("c/db/cpu.stat", throttled),
        ("c/db/memory.limit_in_bytes", "9223372036854771712\n"),
        ("c/db/blkio.throttle.write_bps_device", "7:1 4096\n"),
    ]);
    host.finds("cgroup-cpu", Warning, &["2.00 CPUs", "echo -1 >"]);
    host.finds("cgroup-io", Warning, &["echo '7:1 0' >", "c/db/blkio.throttle.write_bps_device"]);
    host.finds("cgroup-memory", Ok, &[]);
    host.finds("cgroup-processes", Unchecked, &[]);
}

#[test]
fn what_is_said_of_memory_follows_the_kernels_settings() {
    let (host, folder) = (postgres(), "sys/kernel/mm/transparent_hugepage");
    let (enabled, defrag) = (format!("{folder}/enabled"), format!("{folder}/defrag"));
    host.write(&[(&enabled, "[always] madvise never\n"), (&defrag, "always defer [madvise] never\n")]);
    host.finds("huge-page-pool", Note, &["their pages are merged"]);
    host.write(&[(&defrag, "[always] defer madvise never\n"), ("cg/pod/memory.high", "1073741824\n")]);
    host.finds("huge-page-pool", Note, &["stall while memory is compacted"]);
    host.finds("cgroup-memory", Note, &["1.00 GiB", "kills none"]);

    host.write(&[
        ("proc/7/smaps", &mapping("rw-s", 1 << 20, 4, 1 << 19)),
        ("proc/self/mountinfo", "1 0 0:2 / /c rw - cgroup cgroup rw,memory\n"),
        ("proc/7/cgroup", "1:memory:/db\n"),
        ("c/db/memory.swappiness", "60\n"),
    ]);
    host.finds("swap", Warning, &["vm.swappiness=1", "echo 1 >", "c/db/memory.swappiness"]);
}

#[test]
fn problems_come_first_and_a_servers_text_stays_text() {
    let host = MadeUp::running("oracle", &["ora_pmon_A\x1b[2J"]);
    host.write(&[("home/bin/oracle", "")]);
    host.link("proc/7/exe", host.path("home/bin/oracle"));
    let mut printed = Vec::new();
    waitscope_render::checks::checkup(&host.checkup(), false, &mut printed).unwrap();
    let printed = String::from_utf8(printed).unwrap();
    assert!(
        printed.lines().take(3).any(|it| it == r"  problem: Mode of bin/oracle*, Oracle A\x1b[2J (pid 7)"),
        "{printed}"
    );
    assert!(printed.contains("* Not yet run on a real Oracle Database.") && !printed.contains('\x1b'));
    assert!(printed.lines().all(|line| line.chars().count() <= 100), "{printed}");
}

#[test]
fn the_program_is_the_one_that_the_next_connection_runs() {
    let host = MadeUp::running("oracle", &["ora_pmon_shop2"]);
    host.write(&[("home/bin/oracle", "new"), ("home/bin/oracleO", "old")]);
    host.mode("home/bin/oracle", 0o6751);
    host.finds("oracle-program", Unchecked, &[]);
    host.write(&[("etc/oratab", "# shop:/old:N\nshopping:/other:N\nshop:/home:N\n")]);
    let says = |phrase| {
        host.checkup().checks.iter().any(|it| it.id == "oracle-program" && it.found.contains(phrase))
    };
    assert!(says("/home/bin/oracle belongs") && !says("replaced"));
    host.link("proc/7/exe", host.path("home/bin/oracleO"));
    assert!(says("replaced since the instance started"));
}
