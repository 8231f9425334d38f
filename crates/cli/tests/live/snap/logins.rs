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
use waitscope_engines::Relation;
use waitscope_lab::MariaDb;
use waitscope_sql::{Login, RelationNames};

use super::{User, holds, text};
use crate::rig::{
    Rig, check,
    clients::{Client, loopback},
    equal, mentions,
    pooler::Pooler,
    tmux::Terminal,
    until,
};

const PASSWORD: &str = "open:sesame#1";
const BRIEFLY: [&str; 2] = ["--duration=1ms", "--gather=samples"];

/// `server.crt` for 127.0.0.1 with `server.key`, its authority `ours.crt`, and an unrelated `theirs.crt`.
/// `bare.crt` has the same key and no extensions, so before OpenSSL 3.2 it is of version 1.
pub fn certificates() -> Result<TempDir> {
    let folder = tempfile::tempdir()?;
    let script = "new() { name=$1; shift; openssl req -x509 -newkey ec -pkeyopt ec_paramgen_curve:P-256 -nodes -days 2 \
                      -subj /CN=$name -keyout $name.key -out $name.crt \"$@\"; }
                  new ours; new theirs
                  new server -CA ours.crt -CAkey ours.key -addext subjectAltName=IP:127.0.0.1 \
                      -addext basicConstraints=CA:FALSE
                  openssl req -new -key server.key -subj /CN=server |
                      openssl x509 -req -CA ours.crt -CAkey ours.key -set_serial 2 -out bare.crt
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
    for role in ["primary", "prefer-standby"] {
        user.connect = format!("{url}?target_session_attrs={role}&ssl_min_protocol_version=TLSv1.3");
        user.snap(&BRIEFLY)?;
    }
    user.connect = format!("{url}?target_session_attrs=standby");
    mentions(&user.refusal(1, &[])?, &["is a primary"])?;

    // The remaining logins meet a certificate as PostgreSQL's manual has it made.
    let loaded = admin.value("SELECT pg_conf_load_time()")?;
    fs::write(cluster.data().join("server.crt"), fs::read(files.path().join("bare.crt"))?)?;
    admin.run("SELECT pg_reload_conf()")?;
    until("it is loaded", || Ok(admin.value("SELECT pg_conf_load_time()")? != loaded))?;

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

pub fn a_changed_password_is_tried_once_for_names(rig: &Rig) -> Result<()> {
    let cluster = rig.cluster(&[])?;
    let mut admin = cluster.connect("admin")?;
    let rules = "local all postgres trust\nlocal all ann scram-sha-256\n";
    fs::write(cluster.data().join("pg_hba.conf"), rules)?;
    let loaded = admin.value("SELECT pg_conf_load_time()")?;
    admin.run("CREATE ROLE ann LOGIN PASSWORD 'first'; SELECT pg_reload_conf()")?;
    until("it is loaded", || Ok(admin.value("SELECT pg_conf_load_time()")? != loaded))?;
    let mut names = RelationNames::connect(&format!("{} user=ann password=first", cluster.conninfo()))?;
    let catalog = Relation::ById { database: 0, id: 1259 };
    equal("its name", names.name(catalog).as_deref(), Some("pg_catalog.pg_class"))?;

    admin.run("ALTER ROLE ann PASSWORD 'second'")?;
    admin.run("SELECT pg_terminate_backend(pid, 10000) FROM pg_stat_activity WHERE usename = 'ann'")?;
    check((0..3).all(|_| names.name(catalog).is_none()), "it still has a name")?;
    let log = fs::read_to_string(cluster.log_path())?;
    equal("the refused logins", log.matches("password authentication failed").count(), 1)
}

pub fn logins_that_hang_do_not_pile_up(rig: &Rig) -> Result<()> {
    let cluster = rig.cluster(&[])?;
    let mut admin = Client::of(&cluster)?;
    let database = admin.value("SELECT oid FROM pg_database WHERE datname = 'template1'")?;
    let mut locker = Login::to_own_postgres(&format!("{} dbname=template1", cluster.conninfo()))?.open()?;
    locker.run("BEGIN READ WRITE; LOCK pg_class")?;
    let mut names = RelationNames::connect(&cluster.conninfo())?;
    let catalog = Relation::ById { database, id: 1259 };
    check((0..4).all(|_| names.name(catalog).is_none()), "a locked catalog gave a name")?;
    equal("the logins that hang", admin.value::<u32>("SELECT count(*) FROM pg_locks WHERE NOT granted")?, 2)?;
    locker.run("COMMIT")?;
    until("it has names again", || Ok(names.name(catalog).is_some()))
}

pub fn a_pooler_hands_none_of_our_settings_on_to_the_application(rig: &Rig) -> Result<()> {
    let [listen, port] = loopback()?;
    let cluster = rig.cluster(&[&listen, &port])?;
    let database = format!("shop = host=127.0.0.1 {port} dbname=postgres user=postgres pool_size=1");
    let pooler = Pooler::start(&cluster, &database, "pool_mode = transaction")?;
    let url = format!("postgresql://postgres@127.0.0.1:{}/shop", pooler.port);
    let mut application = Login::to_own_postgres(&url)?.open()?;
    application.run("CREATE TABLE orders (id int)")?;
    let id = application.value("SELECT 'orders'::regclass::oid")?.unwrap_or_default().parse()?;
    let changed = "SELECT string_agg(name, ' ' ORDER BY name) FROM pg_settings WHERE source = 'session'";
    let before = application.value(changed)?;

    User::new(&url)?.snap(&["--duration=1ms"])?;
    equal("the settings after snap", &application.value(changed)?, &before)?;
    let name = RelationNames::connect(&url)?.name(Relation::ById { database: 0, id });
    equal("the table's name", name.as_deref(), Some("orders"))?;
    equal("the settings after a look-up", &application.value(changed)?, &before)?;
    let lab = User::new(&url)?.run(&["lab", "io", "--connect", &url])?;
    equal(&format!("the exit code of a lab that says {}", lab.stderr), lab.code, Some(1))?;
    equal("the settings after a lab", &application.value(changed)?, &before)?;
    Ok(application.run("INSERT INTO orders VALUES (1)")?)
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
