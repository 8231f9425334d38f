//! Each ecosystem's ways to log in.

use std::{
    fs::{self, Permissions},
    net::{Ipv4Addr, TcpListener},
    os::unix::fs::{MetadataExt, PermissionsExt, chown},
    path::Path,
    process::Command,
};

use anyhow::{Result, ensure};
use tempfile::TempDir;
use waitscope_lab::MariaDb;

use super::{User, holds, text};
use crate::rig::{Rig, check, equal, mentions, tmux::Terminal, until};

const PASSWORD: &str = "open:sesame#1";
const BRIEFLY: [&str; 2] = ["--duration=1ms", "--gather=samples"];

/// `server.crt` for 127.0.0.1 with `server.key`, its authority `ours.crt`, and an unrelated `theirs.crt`.
fn certificates() -> Result<TempDir> {
    let folder = tempfile::tempdir()?;
    let script = "new() { name=$1; shift; openssl req -x509 -newkey ec -pkeyopt ec_paramgen_curve:P-256 -nodes -days 2 \
                      -subj /CN=$name -keyout $name.key -out $name.crt \"$@\"; }
                  new ours; new theirs
                  new server -CA ours.crt -CAkey ours.key -addext subjectAltName=IP:127.0.0.1 \
                      -addext basicConstraints=CA:FALSE
                  chmod 755 .; chmod 644 *";
    let made = Command::new("sh").args(["-ec", script]).current_dir(&folder).output()?;
    ensure!(made.status.success(), "openssl failed: {}", String::from_utf8_lossy(&made.stderr));
    Ok(folder)
}

fn write(path: &Path, content: impl AsRef<[u8]>, mode: u32) -> Result<()> {
    fs::write(path, content)?;
    Ok(fs::set_permissions(path, Permissions::from_mode(mode))?)
}

pub fn postgres_logins_follow_libpq_and_never_show_the_password(rig: &Rig) -> Result<()> {
    let port = TcpListener::bind((Ipv4Addr::LOCALHOST, 0))?.local_addr()?.port();
    let cluster =
        rig.cluster(&["listen_addresses=127.0.0.1", &format!("port={port}"), "log_statement=all"])?;
    let (files, owner) = (certificates()?, fs::metadata(cluster.data())?.uid());
    for name in ["server.crt", "server.key"] {
        write(&cluster.data().join(name), fs::read(files.path().join(name))?, 0o600)?;
        chown(cluster.data().join(name), Some(owner), None)?;
    }
    // Over TCP, only with TLS and a password.
    fs::write(
        cluster.data().join("pg_hba.conf"),
        "local all postgres trust\nhostssl all all 127.0.0.1/32 scram-sha-256\n",
    )?;
    let mut admin = cluster.connect("admin")?;
    for sql in [
        "SET log_statement = none",
        &format!("CREATE ROLE ann LOGIN PASSWORD '{PASSWORD}'"),
        "ALTER SYSTEM SET ssl = on",
    ] {
        admin.run(sql)?;
    }
    admin.run("SELECT pg_reload_conf()")?;
    until("TLS is on", || Ok(admin.value("SHOW ssl")?.as_deref() == Some("on")))?;

    let url = format!("postgresql://ann@127.0.0.1:{port}/postgres");
    let mut user = User::new(&url)?;
    mentions(&user.refusal(1, &[])?, &["wants a password", ".pgpass"])?;
    let line = format!("127.0.0.1:{port}:*:ann:{}\n", PASSWORD.replace(':', r"\:"));
    write(&user.path(".pgpass"), &line, 0o644)?;
    mentions(&user.refusal(1, &[])?, &["chmod 600"])?;
    write(&user.path(".pgpass"), &line, 0o600)?;
    equal("the login", &user.snap(&BRIEFLY)?.0["login"], &format!("ann at 127.0.0.1:{port}")[..])?;

    let verified = |host: &str, authority: &str| {
        let root = files.path().join(authority);
        format!(
            "host={host} hostaddr=127.0.0.1 port={port} user=ann dbname=postgres sslmode=verify-full sslrootcert={}",
            text(&root)
        )
    };
    user.variables = vec![("PGPASSWORD", PASSWORD.to_owned())];
    for refused in [verified("127.0.0.1", "theirs.crt"), verified("localhost", "ours.crt")] {
        user.connect = refused;
        mentions(&user.refusal(1, &[])?, &["certificate", "sslrootcert"])?;
    }
    user.connect = verified("127.0.0.1", "ours.crt");
    user.snap(&BRIEFLY)?;

    let mut user = User::new("")?;
    let place = [
        ("PGHOST", "127.0.0.1"),
        ("PGPORT", &port.to_string()),
        ("PGUSER", "ann"),
        ("PGDATABASE", "postgres"),
    ];
    user.variables = place
        .into_iter()
        .chain([("WAITSCOPE_PASSWORD", PASSWORD)])
        .map(|(name, it)| (name, it.to_owned()))
        .collect();
    let ended = user.run(&[
        "snap",
        "--format=json",
        "-o",
        "s.wsc",
        "--",
        "sh",
        "-c",
        "env; cat /proc/$PPID/cmdline",
    ])?;
    mentions(&ended.stderr, &["PGUSER=ann", "--format=json", "attached to"])?;
    user.begin(&[])?;
    let written = [user.path(".local/state/waitscope/snap.json"), cluster.folder().join("server.log")]
        .map(fs::read_to_string);
    let [state, log] = written;
    let seen = [ended.stdout, ended.stderr, state?, log?];
    mentions(&seen[3], &["pg_stat_activity"])?;
    check(
        !seen.iter().any(|it| it.contains("sesame")) && !holds(&user, "s.wsc", "sesame")?,
        "the password is shown",
    )?;

    let script = format!("HOME=$PWD PGPASSWORD= waitscope snap --connect {url} {}", BRIEFLY.join(" "));
    let terminal = Terminal::run(&script, user.home.path(), (120, 30))?;
    terminal.shows(&["Password for ann at"])?;
    let screen = terminal.press(&format!("{PASSWORD} Enter"))?.is_restored(0)?;
    check(screen.contains("attached to") && !screen.contains("sesame"), screen)
}

pub fn mariadb_logins_follow_its_option_files(_: &Rig) -> Result<()> {
    let files = certificates()?;
    let file = |name: &str| files.path().join(name).display().to_string();
    let server = MariaDb::start(&[
        &format!("ssl-cert={}", file("server.crt")),
        &format!("ssl-key={}", file("server.key")),
    ])?;
    let account = format!(
        "CREATE USER ann@'%' IDENTIFIED BY '{PASSWORD}' REQUIRE SSL; GRANT PROCESS ON *.* TO ann@'%'"
    );
    server.connect()?.run(&account)?;

    let mut user = User::new(format!("mariadb://ann@127.0.0.1:{}?no-defaults", server.port()))?;
    mentions(&user.refusal(1, &[])?, &["Access denied", ".my.cnf"])?;
    user.variables = vec![("MYSQL_PWD", PASSWORD.to_owned())];
    let snap = user.snap(&["--duration=1ms"])?;
    mentions(&snap.0["notes"].to_string(), &["performance_schema = ON"])?;
    user.connect += "&skip-ssl";
    mentions(&user.refusal(1, &[])?, &["Access denied"])?;

    // The URL names the place, so that no file of this host's can lead elsewhere.
    let user = User::new(format!("mysql://127.0.0.1:{}?protocol=tcp", server.port()))?;
    let options = |authority| {
        format!(
            "[client]\nuser = ann\npassword = \"{PASSWORD}\"\nssl-ca = {}\nssl-verify-server-cert\n",
            file(authority)
        )
    };
    write(&user.path(".my.cnf"), options("theirs.crt"), 0o600)?;
    mentions(&user.refusal(1, &[])?, &["certificate"])?;
    write(&user.path(".my.cnf"), options("ours.crt"), 0o600)?;
    equal("the login", &user.snap(&BRIEFLY)?.0["login"], &format!("ann at 127.0.0.1:{}", server.port())[..])
}
