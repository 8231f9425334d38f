//! A server's memory. The input is its variables, in the order given here, and then all that they point to.

use std::{fs::File, os::unix::fs::FileExt};

use waitscope_engines::fuzzing::{mariadb_blocker, oracle_session};

use super::{
    made_up::{MadeUp, PID},
    program::{BASE, Code::*, Program},
};

const POSTGRES: Program = Program {
    variables: "release word PostmasterPid MyProcPid MyProc MyBEEntry my_wait_event_info MyBackendType MaxBackends \
        max_prepared_xacts pgstat_track_activity_query_size ProcGlobal NamedLWLockTrancheArray NamedLWLockTrancheRequests \
        PqCommMethods statuses prepared events debug_query_string MyProcPort MyBgworkerEntry pgBufferUsage pgWalUsage",
    functions: &[
        ("pgstat_beinit", Uses("statuses")),
        ("TwoPhaseShmemInit", Uses("prepared")),
        ("GetWaitEventCustomNames", Uses("events")),
    ],
};

const MARIADB: Program = Program {
    variables: "session",
    functions: &[
        ("thd_get_thread_id", Gives(&[8])),
        ("thd_current_command", Gives(&[16])),
        ("thd_query_string", Gives(&[24])),
        ("thd_query_id", Gives(&[40])),
        ("thd_current_db", Gives(&[48])),
        ("thd_user_name", Gives(&[56, 0])),
        ("thd_client_ip", Gives(&[56, 8])),
        ("thd_client_host", Gives(&[56, 16])),
        ("thd_get_ha_data", Gives(&[64])),
    ],
};

const ORACLE: Program =
    Program { variables: "session ksledt_ ksledt_size kqftab:160 kqftap:32", functions: &[] };

fn running(name: &str, program: Vec<u8>, memory: &[u8]) -> MadeUp {
    const ENTRY_AT_0: [u64; 2] = [9, 0];
    let host = MadeUp::running(name);
    host.write("proc/7/exe", &program);
    host.write("proc/7/auxv", &ENTRY_AT_0.map(u64::to_ne_bytes).concat());
    File::create(host.path("proc/7/mem")).and_then(|file| file.write_all_at(memory, BASE)).unwrap();
    host
}

/// What the probes copy of who a process is.
fn fields(input: &[u8]) -> Vec<Option<&[u8]>> {
    input.rchunks(24).take(12).map(Some).collect()
}

pub fn postgres(input: &[u8]) -> bool {
    let Some(&[release, .., a, b, c, d]) = input.first_chunk::<12>() else { return false };
    let constants = format!("postgres (PostgreSQL) {}.1\0", 14 + release % 5);
    let made_up = running("postgres", POSTGRES.elf(&constants), input);
    made_up.write("data/global/pg_control", input);
    made_up.link("proc/7/cwd", "data");
    // Its one backend has the same memory.
    made_up.write("proc/8/stat", b"8 (postgres) S 7 7 7 0 -1 0 0 0 0 0 0 0 0 0 20 0 1 0 100 0 0");
    made_up.link("proc/8/mem", "proc/7/mem");
    let host = made_up.host();
    let Some(instance) = waitscope_engines::led_by(&host, PID) else { return false };
    let backend = host.process(8);

    instance.most_processes();
    instance.identity(PID, &fields(input));
    instance.file(&Vec::from_iter(input.rsplitn(4, |&byte| byte == b'/')));
    let guarded = instance.guarded().unwrap();
    guarded.serves_clients(&backend);
    guarded.sender(&backend, &fields(input));
    let is_named = !instance.wait(u32::from_le_bytes([a, b, c, d])).name.starts_with("unnamed");
    let has_activity = instance.activity(&backend).is_some();
    let wait = instance.lock_waits(&[backend]).remove(0);
    is_named
        && has_activity
        && wait.is_some_and(|it| it.blockers.iter().all(|blocker| blocker.state.is_some()))
}

pub fn mariadb(input: &[u8]) -> bool {
    let made_up = running("mariadbd", MARIADB.elf(""), input);
    let blocker = mariadb_blocker(&made_up.host().process(PID), MARIADB.address("session"), &fields(input));
    blocker.is_some_and(|it| it.text.is_some())
}

/// After its last NUL come rows of a login, or lines of the cache of layouts.
pub fn oracle(input: &[u8]) -> bool {
    let made_up = running("oracle", ORACLE.elf(""), input);
    let table = String::from_utf8_lossy(input.rsplit(|&byte| byte == 0).next().unwrap());
    oracle_session(&made_up.host().process(PID), ORACLE.address("session"), &fields(input), &table).is_some()
}
