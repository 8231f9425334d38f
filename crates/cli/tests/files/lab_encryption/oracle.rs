//! The statements for Oracle, printed and sent to a stand-in. That proves nothing about a real Oracle Database.

use std::{fs, os::unix::fs::symlink, path::Path};

use serde_json::json;

use crate::program::{Folder, PROGRAM, Run};

#[test]
fn the_printed_sql_has_tde_tablespaces_and_columns_and_says_what_it_needs() {
    let flags = ["lab", "encryption", "--engine=oracle", "--print-sql", "--rows=1000"];
    let run = Folder::new().run(&[&flags[..], &["--schemes=tablespace,3des,aes192+hmac"]].concat());
    for phrase in [
        "not yet run on a real Oracle Database",
        "TDE needs its licence",
        "ENCRYPTION USING 'AES128' DEFAULT STORAGE (ENCRYPT);",
        "ENCRYPT USING '3DES168' 'NOMAC' NO SALT",
        "ENCRYPT USING 'AES192' 'SHA-1' NO SALT",
        r#""_serial_direct_read" = always"#,
        "aggregate, which must give 549000",
    ] {
        assert!(run.result().contains(phrase), "{phrase} is not in {}", run.stdout);
    }
    let count = |start| run.stdout.lines().filter(|line| line.starts_with(start)).count();
    assert_eq!((count("CREATE BIGFILE TABLESPACE"), count("DROP TABLESPACE"), count("DROP USER")), (4, 4, 1));
}

/// Also gives the statements that the stand-in got.
fn run_with(keystore: &str) -> (Run, Vec<String>) {
    let folder = Folder::new();
    fs::create_dir(folder.path("bin")).unwrap();
    let script = Path::new(env!("CARGO_MANIFEST_DIR")).join("tests/files/lab_encryption/sqlplus.sh");
    symlink(script, folder.path("bin/sqlplus")).unwrap();
    let mut command =
        folder.command(PROGRAM, &["lab", "encryption", "--connect=/ as sysdba", "--format=json"]);
    command.args(["--schemes=tablespace,3des,aes128", "--rows=1000", "--repeats=1", "--warm-ups=0"]);
    let run = Run::of(command.env("ORACLE_HOME", folder.path("")).env("KEYSTORE", keystore));
    let statements = fs::read_to_string(folder.path("statements")).unwrap();
    (run, statements.lines().map(str::to_owned).collect())
}

#[test]
fn it_runs_on_its_own_tablespaces_alone_and_removes_them() {
    let (run, statements) = run_with("OPEN");
    let document = run.json();
    for phrase in ["TDE needs its licence", "3des is left out", "ORA-28340", "DROP TABLESPACE WAITSCOPE_LAB_"]
    {
        assert!(run.stderr.contains(phrase), "{phrase} is not in {}", run.stderr);
    }
    // Each has a load and four queries twice. The baseline and the tablespace add a write and a direct scan.
    assert_eq!(document["cases"].as_array().unwrap().len(), 3 * 9 + 2 * 2);
    assert_eq!(document["cases"][0]["runs"][0]["cpu_s"], 0.005);
    let (direct, proof) = (&document["summary"]["claims"][3], &document["summary"]["proofs"][1]);
    assert_eq!(json!([direct["id"], direct["verdict"]]), json!(["direct_path", "holds"]));
    assert_eq!(proof["finding"], "not_checked");

    let named = |start: &str| -> Vec<_> {
        statements.iter().filter_map(|it| it.strip_prefix(start)?.split(' ').next()).collect()
    };
    let made = named("CREATE BIGFILE TABLESPACE ");
    assert_eq!((made.len(), &made), (4, &named("DROP TABLESPACE ")));
    assert_eq!(named("CREATE USER "), named("DROP USER "));
    assert!(named("ALTER TABLESPACE ").iter().all(|name| made.contains(name)));
    assert_eq!([named("ALTER SYSTEM "), named("ADMINISTER ")].concat(), [""; 0]);
}

#[test]
fn a_closed_keystore_is_left_closed() {
    let (run, statements) = run_with("CLOSED");
    assert_eq!(run.code, Some(1), "{run:?}");
    assert!(run.stderr.contains("the keystore's state is CLOSED"), "{}", run.stderr);
    assert!(statements.iter().all(|it| it.starts_with("SELECT ")), "{statements:?}");
}
