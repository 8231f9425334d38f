//! MariaDB's key file on a real server, and Oracle's keystore through the stand-ins for the instance and SQL*Plus.

use std::{fs, os::unix::fs::symlink, process::Command};

use anyhow::Result;
use waitscope_lab::MariaDb;

use super::{Checkup, follow_advice, opening_files, shell};
use crate::{
    decode::key_plugin_folder,
    rig::{
        Rig, check,
        clients::succeed,
        equal, mentions,
        oracle::{Home, Layout, Setup},
        recorder::PROGRAM,
    },
};

/// The first key's two spellings are those of Oracle's support note, as Frits Hoogland quotes it.
const VIEWS: &str = "
    CREATE FUNCTION rawtohex(text) RETURNS text RETURN $1;
    CREATE FUNCTION sys_context(text, text) RETURNS text RETURN '1';
    CREATE SCHEMA sys; CREATE TABLE sys.enc$ (mkeyid text);
    CREATE TABLE v$containers (con_id, name, open_mode) AS
        VALUES (1, 'CDB$ROOT', 'READ WRITE'), (2, 'PDB$SEED', 'READ ONLY'), (3, 'SALES', 'READ WRITE');
    CREATE TABLE v$encryption_wallet (con_id, wrl_type, wrl_parameter, status) AS
        VALUES (1, 'FILE', 'FOLDER', 'OPEN'), (2, 'FILE', NULL, 'CLOSED'), (3, 'FILE', NULL, 'OPEN');
    CREATE TABLE v$database_key_info (con_id, masterkeyid, masterkey_activated) AS
        VALUES (1, repeat('FF', 16), 'YES'), (2, repeat('00', 16), 'NO'), (3, repeat('11', 16), 'NO');
    CREATE TABLE v$tablespace (con_id, ts#, name) AS VALUES (1, 4, 'USERS'), (3, 4, 'CARDS');
    CREATE TABLE v$encrypted_tablespaces (con_id, ts#, masterkeyid) AS VALUES (3, 4, '442E90AFD9474FE2BF6EA7B8DF6F22A7');
    CREATE TABLE v$encryption_keys (key_id) AS VALUES (rpad('AUQukK/ZR0/iv26nuN9vIqc', 52, 'A')),
        (encode(decode('01' || repeat('FF', 16) || repeat('00', 22), 'hex'), 'base64'));
    CREATE TABLE v$process (pname, spid) AS VALUES ('PMON', 'PID')";

#[track_caller]
fn never_opens(opened: &str, secrets: &[&str]) -> Result<()> {
    let breach = opened.lines().find(|line| secrets.iter().any(|secret| line.contains(secret)));
    check(breach.is_none(), format_args!("it opened a file of keys: {breach:?}"))
}

pub fn each_containers_keystore_and_master_key_are_checked(rig: &Rig) -> Result<()> {
    let (cluster, home) = (rig.cluster(&[])?, Home::build(Layout::V19, &[])?);
    let (folder, server) = (home.path().display(), cluster.folder().display());
    fs::write(home.path().join("stand-in"), include_str!("../programs/sqlplus.sh"))?;
    let sqlplus =
        format!("#!/bin/sh\nPGHOST={server} PGDATABASE=postgres exec sh {folder}/stand-in \"$@\"\n");
    fs::write(home.path().join("bin/sqlplus"), sqlplus)?;
    symlink(rig.installation.bin.join("psql"), home.path().join("psql"))?;
    let settings = format!("*.wallet_root='{folder}'\n*.tde_configuration='KEYSTORE_CONFIGURATION=FILE'\n");
    fs::write(home.path().join("dbs/initKEYS.ora"), settings)?;
    shell(
        "mkdir tde; for name in ewallet.p12 cwallet.sso ewallet_2024.p12; do echo keys >tde/$name; done
         touch input arguments; chown -R 65534:65534 .; chmod 600 tde/*; chmod 755 bin/sqlplus; chmod 6751 bin/oracle",
        home.path(),
    )?;
    let instance = home.start("KEYS", &Setup::default())?;
    let mut views = cluster.connect("views")?;
    let tables = VIEWS.replace('#', "_no").replace("PID", &instance.pmon.to_string());
    views.run(&tables.replace("FOLDER", &format!("{folder}/tde/")))?;

    let (by_files, opened) = opening_files(instance.pmon, &[])?;
    by_files.has(
        "keystore-files",
        "ok",
        &["(WALLET_ROOT)", "cwallet.sso (nobody, mode 0600)", "1 backup"],
    )?;
    mentions(&opened, &["initKEYS.ora"]).and(never_opens(&opened, &["wallet"]))?;

    let mut after = |change: &str| {
        views.run(change)?;
        Checkup::without_probes(&[], instance.pmon, &["--connect=/ as sysdba"])
    };
    let healthy = after("")?;
    healthy.has_problems(&[])?;
    healthy.has("keystore-state", "ok", &["OPEN in CDB$ROOT and SALES"])?;
    healthy.has("master-keys", "ok", &["2 keys"])?;

    let wiped = after("DELETE FROM v$encryption_keys WHERE key_id LIKE 'AUQ%'")?;
    wiped.has_problems(&["master-keys"])?;
    let named =
        ["442E90AFD9474FE2BF6EA7B8DF6F22A7", "lost for good: tablespace CARDS of SALES", "MERGE KEYSTORE"];
    wiped.has("master-keys", "problem", &named)?;

    let state = |state| format!("UPDATE v$encryption_wallet SET status = '{state}' WHERE con_id = 3");
    for (name, phrase) in [("CLOSED", "SET KEYSTORE OPEN"), ("NOT_AVAILABLE", "is lost")] {
        let checkup = after(&state(name))?;
        checkup.has("keystore-state", "problem", &[&format!("{name} in SALES"), phrase])?;
        checkup.has("master-keys", "unchecked", &["SALES"])?;
    }
    after(&state("OPEN_NO_MASTER_KEY"))?.has("keystore-state", "problem", &["Do not set a new key"])?;
    let new = after("DELETE FROM v$encrypted_tablespaces")?;
    new.has_problems(&[])?;
    new.has("keystore-state", "warning", &["OPEN_NO_MASTER_KEY in SALES", "SET KEY "])?;
    after("DROP TABLE v$encryption_keys")?.has("master-keys", "unchecked", &["ORA-00942"])?;
    let other = after("UPDATE v$process SET spid = '1'")?;
    other.has("login", "unchecked", &["another server"])?;
    equal("the exit code", other.code, Some(1))?;

    let told = fs::read_to_string(home.path().join("input"))?;
    let is_harmless = |line: &&str| {
        ["SELECT ", "SET ", "CLEAR ", "WHENEVER ", "PROMPT ", "CONNECT ", "/"]
            .iter()
            .any(|it| line.starts_with(it))
    };
    equal(
        "what changes or reads a key",
        told.lines().find(|it| !is_harmless(it) || it.contains("encryptedkey")),
        None,
    )
}

pub fn mariadbs_key_file_and_a_lost_key_are_found(_: &Rig) -> Result<()> {
    let plugins = key_plugin_folder()?;
    let folder = tempfile::tempdir()?;
    let (keys, first) = (folder.path().join("the-keys"), format!("1;{}\n", "5a".repeat(32)));
    fs::write(&keys, format!("{first}7;{}\n", "6b".repeat(32)))?;
    shell("chmod 755 .; chown 65534 the-keys; chmod 644 the-keys", folder.path())?;
    let mut server = MariaDb::start(&[
        &format!("plugin-dir={plugins}"),
        "plugin-load-add=file_key_management",
        &format!("file-key-management-filename={}", keys.display()),
        "debug-no-sync",
    ])?;
    server.connect()?.run(
        "CREATE TABLE cards (id int) ENCRYPTED=YES ENCRYPTION_KEY_ID=7; INSERT INTO cards VALUES (1);
         CREATE TABLE notes (id int) ENCRYPTED=YES; CREATE USER guest@localhost",
    )?;
    let socket = server.socket();
    let login = |user| format!("--connect=mariadb://{user}@localhost?socket={}", socket.display());

    let (exposed, opened) = opening_files(server.pid(), &[&login("root")])?;
    mentions(&opened, &["cmdline"]).and(never_opens(&opened, &["the-keys"]))?;
    exposed.has_problems(&["key-file"])?;
    exposed.has("table-keys", "ok", &["(1 and 7)", "2 encrypted tablespaces"])?;
    follow_advice(exposed.has("key-file", "problem", &["read by every user"])?)?;
    let guest = Checkup::without_probes(&[], server.pid(), &[&login("guest")])?;
    guest.has_problems(&[])?;
    guest.has("table-keys", "unchecked", &["PROCESS"])?;

    fs::write(&keys, first)?;
    shell("touch -d '1 minute' the-keys", folder.path())?;
    Checkup::without_probes(&[], server.pid(), &[])?.has("key-file", "warning", &["changed since"])?;
    shell("chown 0 the-keys", folder.path())?;
    follow_advice(Checkup::without_probes(&[], server.pid(), &[])?.has(
        "key-file",
        "problem",
        &["cannot be read by"],
    )?)?;
    server.restart()?;
    check(server.connect()?.run("SELECT * FROM cards").is_err(), "the table could be read without its key")?;
    let lost = Checkup::without_probes(&[], server.pid(), &[&login("root")])?;
    lost.has("table-keys", "problem", &["no key with id 7, for test/cards.", "lost for good"])?;

    let log = server.folder().join("server.log");
    let explained = succeed(Command::new(PROGRAM).args(["doctor", "--explain"]).arg(log))?;
    mentions(&explained, &["cards", "Do not drop a table"])
}
