//! What a server answers through a login. Each input is a script for `waitscope_sql::fuzzing::scripted`.

use waitscope_sql::fuzzing::scripted;

use super::made_up::MadeUp;

pub fn snap(input: &[u8]) -> bool {
    let Ok(snap) = waitscope_snap::fuzzing::interval(&String::from_utf8_lossy(input)) else { return false };
    serde_json::to_vec(&snap).unwrap();
    snap.complete && snap.instance.is_some_and(|it| !it.statistics.is_empty())
}

pub fn keys(input: &[u8]) -> bool {
    let made_up = MadeUp::running(if input.starts_with(b"oracle") { "ora_pmon_shop" } else { "mariadbd" });
    let mut login = scripted(&String::from_utf8_lossy(input));
    let checks = waitscope_doctor::fuzzing::examine(&made_up.host(), Some(&mut login));
    checks.iter().any(|it| it.id.ends_with("-keys") && !it.fixes.is_empty() && !it.values.is_empty())
}
