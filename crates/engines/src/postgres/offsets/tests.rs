//! The C compiler compares our numbers with the headers of each installation in `WAITSCOPE_TEST_POSTGRES`.

use std::{
    env,
    io::Write,
    path::Path,
    process::{Command, Stdio},
};

use super::ALL;
use crate::postgres::{versions::Version, waits::WaitTable};

const HEADERS: [&str; 12] = [
    "postgres.h",
    "executor/instrument.h",
    "libpq/libpq-be.h",
    "libpq/libpq.h",
    "mb/pg_wchar.h",
    "miscadmin.h",
    "postmaster/bgworker.h",
    "storage/lock.h",
    "storage/proc.h",
    "utils/backend_status.h",
    "utils/portal.h",
    "utils/wait_event.h",
];

fn of_version(version: &Version) -> [(u64, &'static str); 10] {
    let waits = WaitTable::parse(version.waits);
    let word_of = |name| waits.entries().find(|entry| entry.2 == name).unwrap().0.into();
    [
        (version.proc.size as u64, "sizeof(PGPROC)"),
        (version.proc.pid as u64, "offsetof(PGPROC, pid)"),
        (version.proc.leader as u64, "offsetof(PGPROC, lockGroupLeader)"),
        (version.status_size as u64, "sizeof(PgBackendStatus)"),
        (version.port_database.into(), "offsetof(Port, database_name)"),
        (version.portal_text.into(), "offsetof(PortalData, sourceText)"),
        (version.state_count().into(), "STATE_DISABLED + 1"),
        (version.states("idle").into(), "1 << STATE_IDLE"),
        (word_of("ClientRead"), "WAIT_EVENT_CLIENT_READ"),
        // A minor release adds a wait at the end of its class, and older headers lack the name.
        (word_of("WalReceiverUpstreamCatchup"), "WAIT_EVENT_XACT_GROUP_UPDATE + 1"),
    ]
}

/// Gives whether the installation has headers.
fn check(bin: &Path) -> bool {
    let config = Command::new(bin.join("pg_config"))
        .args(["--version", "--includedir", "--includedir-server"])
        .output();
    let config = config.map(|it| String::from_utf8(it.stdout).unwrap()).unwrap_or_default();
    let [name, common, server] = config.lines().collect::<Vec<_>>()[..] else { return false };
    if !Path::new(server).join("postgres.h").exists() {
        return false;
    }
    let own = of_version(Version::of(name.split(' ').nth(1)).unwrap());
    let assertions = ALL
        .iter()
        .chain(&own)
        .map(|(ours, theirs)| format!("_Static_assert(({theirs}) == {ours}, \"{theirs} is not {ours}\");\n"));
    let includes = HEADERS.iter().map(|header| format!("#include \"{header}\"\n"));
    let source: String = includes.chain(assertions).collect();
    let mut compiler = Command::new("cc")
        .args(["-fsyntax-only", "-D_GNU_SOURCE", "-I", server, "-I", common, "-xc", "-"])
        .args(["-idirafter", concat!(env!("CARGO_MANIFEST_DIR"), "/src/postgres/offsets")])
        .stdin(Stdio::piped())
        .stderr(Stdio::piped())
        .spawn()
        .unwrap();
    compiler.stdin.take().unwrap().write_all(source.as_bytes()).unwrap();
    let outcome = compiler.wait_with_output().unwrap();
    assert!(outcome.status.success(), "{name}: {}", String::from_utf8_lossy(&outcome.stderr));
    true
}

#[test]
fn each_equals_what_the_servers_headers_say() {
    let folders = env::var_os("WAITSCOPE_TEST_POSTGRES").unwrap_or_default();
    if env::split_paths(&folders).filter(|bin| bin.is_absolute() && check(bin)).count() == 0 {
        let reason = "WAITSCOPE_TEST_POSTGRES names no installation with headers";
        assert!(!env::var("CI").is_ok_and(|it| it == "true"), "{reason}, and CI may not skip");
        eprintln!("skipped: {reason}");
    }
}
