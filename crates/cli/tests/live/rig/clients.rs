//! Clients of the test's server, and what the server and the kernel say about their backends.

use std::{
    fs,
    net::TcpListener,
    process::Command,
    str::FromStr,
    thread::{self, JoinHandle},
    time::Instant,
};

use anyhow::{Context, Result, anyhow, ensure};
use waitscope_host::Host;
use waitscope_lab::Cluster;
use waitscope_sql::{Address, Connection};

use super::{pause, seconds_since, until};

/// Unlike `pg_stat_activity`, this is read anew within a transaction.
pub const AWAITED_LOCKS: &str = "SELECT 1 FROM pg_locks WHERE NOT granted";

pub struct Client {
    pub connection: Connection,
    /// As the database shows it.
    pub pid: u32,
}

/// A call that runs on while the test does other things.
pub struct Pending(JoinHandle<Result<(Client, f64)>>);

impl Client {
    pub fn of(cluster: &Cluster) -> Result<Self> {
        Self::at(&cluster.address("test"))
    }

    pub fn at(address: &Address) -> Result<Self> {
        let mut client = Self { connection: Connection::open(address)?, pid: 0 };
        client.pid = client.value("SELECT pg_backend_pid()")?;
        Ok(client)
    }

    /// Gives the seconds that the call took.
    pub fn run(&mut self, sql: &str) -> Result<f64> {
        let began = Instant::now();
        self.connection.run(sql).with_context(|| sql.to_owned())?;
        Ok(seconds_since(began))
    }

    /// Runs it again and again, until its backend has used so much more CPU time.
    pub fn burn(&mut self, sql: &str, seconds: f64) -> Result<()> {
        let backend = Host::local().process(self.pid);
        let used =
            || backend.scheduler_totals().map(|it| it.cpu as f64 / 1e9).context("the backend has ended");
        let end = used()? + seconds;
        while used()? < end {
            self.run(sql)?;
        }
        Ok(())
    }

    pub fn value<T: FromStr>(&mut self, sql: &str) -> Result<T> {
        let text = self.connection.value(sql)?.with_context(|| format!("{sql} gave nothing"))?;
        text.parse().map_err(|_| anyhow!("{sql} gave {text}"))
    }

    pub fn begin(mut self, sql: &str) -> Pending {
        let sql = sql.to_owned();
        Pending(thread::spawn(move || self.run(&sql).map(|seconds| (self, seconds))))
    }

    /// Returns once the server shows that another session is in a wait of this class.
    pub fn until_waiting(&mut self, pid: u32, class: &str) -> Result<()> {
        let sql = format!("SELECT 1 FROM pg_stat_activity WHERE pid = {pid} AND wait_event_type = '{class}'");
        until(&sql, || Ok(self.connection.value(&sql)?.is_some()))
    }

    /// Makes the function `passes()`, for [`Self::let_through`].
    pub fn build_gate(&mut self) -> Result<f64> {
        self.run(
            "CREATE TABLE gate (); CREATE FUNCTION passes() RETURNS bool PARALLEL SAFE LANGUAGE plpgsql \
             AS 'BEGIN PERFORM FROM gate; RETURN true; END'",
        )
    }

    /// Holds the leader's worker in `passes()` until the leader sleeps. A late one would wake it from a later sleep.
    pub fn let_through(&mut self, leader: Self, sql: &str) -> Result<(Self, f64)> {
        self.run("BEGIN; LOCK gate")?;
        let (pid, pending) = (leader.pid, leader.begin(sql));
        until(AWAITED_LOCKS, || Ok(self.connection.value(AWAITED_LOCKS)?.is_some()))?;
        until_asleep(pid)?;
        self.run("COMMIT")?;
        pending.end()
    }

    /// A backend has a little left to do after its reply.
    pub fn until_asleep(&self) -> Result<()> {
        until_asleep(self.pid)
    }
}

impl Pending {
    pub fn end(self) -> Result<(Client, f64)> {
        joined(self.0.join())
    }
}

pub fn joined<T>(result: thread::Result<Result<T>>) -> Result<T> {
    result.map_err(|_| anyhow!("a client panicked"))?
}

/// Runs `client` for each item, all at once.
pub fn together<I: Send, T: Send>(
    items: impl IntoIterator<Item = I>,
    client: impl Fn(I) -> Result<T> + Sync,
) -> Result<Vec<T>> {
    thread::scope(|scope| {
        let threads: Vec<_> = items.into_iter().map(|item| scope.spawn(|| client(item))).collect();
        threads.into_iter().map(|thread| joined(thread.join())).collect()
    })
}

pub fn until_asleep(pid: u32) -> Result<()> {
    until("the backend sleeps", || Ok(fs::read_to_string(format!("/proc/{pid}/stat"))?.contains(") S ")))
}

/// Pauses, and gives the part of that in which the processes were neither on a CPU nor queued for one.
pub fn pause_beside(pids: &[u32], seconds: f64) -> Result<f64> {
    let awake = || {
        let each = pids.iter().map(|&pid| Host::local().process(pid).scheduler_totals());
        each.map(|it| Some((it?.cpu + it?.queued) as f64 / 1e9)).sum::<Option<f64>>().context("one has ended")
    };
    let before = awake()?;
    pause(seconds);
    Ok(seconds - (awake()? - before))
}

pub fn succeed(command: &mut Command) -> Result<String> {
    let output = command.output()?;
    ensure!(output.status.success(), "{command:?} failed: {}", String::from_utf8_lossy(&output.stderr));
    Ok(String::from_utf8(output.stdout)?)
}

/// Gives the number of transactions that pgbench says it ran.
pub fn pgbench(command: &mut Command) -> Result<u64> {
    let printed = succeed(command.arg("--no-vacuum"))?;
    let count =
        printed.split_once("actually processed: ").and_then(|(_, rest)| rest.split(['/', '\n']).next());
    Ok(count.context("pgbench printed no count")?.parse()?)
}

pub fn pgbench_script(cluster: &Cluster, script: &str) -> Result<Command> {
    let path = cluster.folder().join("script.sql");
    fs::write(&path, script)?;
    fs::set_permissions(&path, std::os::unix::fs::PermissionsExt::from_mode(0o644))?;
    let mut command = cluster.command("pgbench");
    command.arg("--file").arg(path);
    Ok(command)
}

/// The settings for a server that also listens on loopback.
pub fn loopback() -> Result<[String; 2]> {
    let port = TcpListener::bind("127.0.0.1:0")?.local_addr()?.port();
    Ok(["listen_addresses=127.0.0.1".to_owned(), format!("port={port}")])
}

pub fn start_tls(cluster: &mut Cluster) -> Result<()> {
    let mut openssl = cluster.command("/usr/bin/openssl");
    openssl.args(["req", "-new", "-x509", "-nodes", "-subj", "/CN=localhost"]);
    succeed(openssl.args(["-keyout", "data/server.key", "-out", "data/server.crt"]))?;
    Client::of(cluster)?.run("ALTER SYSTEM SET ssl = on")?;
    Ok(cluster.restart()?)
}
