//! A PostgreSQL cluster with its own folder and socket, removed when it is dropped.

use std::{
    fs::{self, File},
    os::unix::{fs::chown, process::CommandExt},
    path::{Path, PathBuf},
    process::{Child, Command, Stdio},
    thread::sleep,
    time::{Duration, Instant},
};

use nix::{
    sys::signal::{Signal, kill},
    unistd::Pid,
};
use tempfile::TempDir;
use waitscope_sql::{Address, Connection};

use crate::{
    End, Error, Installation, system,
    throwaway::{self, succeed},
};

const LONGEST_START: Duration = Duration::from_secs(60);
const INITDB: [&str; 5] =
    ["--no-sync", "--auth=trust", "--username=postgres", "--encoding=UTF8", "--locale=C"];

#[derive(Clone, Debug, Default)]
pub struct Setup {
    /// Each as `name=value`.
    pub settings: Vec<String>,
    /// Start the server in pid and mount namespaces of its own, as a container would.
    pub contained: bool,
    /// Start the server at this end of a link, where it listens on TCP and trusts the other end.
    pub end: Option<End>,
}

#[derive(Debug)]
pub struct Cluster {
    installation: Installation,
    setup: Setup,
    /// User and group, when we are root.
    owner: Option<(u32, u32)>,
    server: Option<Child>,
    folder: TempDir,
}

impl Cluster {
    /// The server is ended with the calling thread, even if this process is killed.
    pub fn start(installation: &Installation, setup: Setup) -> Result<Self, Error> {
        let Some(template) = &installation.template else {
            return Self::made_by(installation, setup, "initdb", &INITDB);
        };
        let template = match template.get() {
            Some(template) => template,
            None => {
                let mut first = Self::start(&installation.without_template(), Setup::default())?;
                first.stop(Signal::SIGINT);
                template.get_or_init(|| first)
            }
        };
        Self::made_by(installation, setup, "/bin/cp", &["-a", &template.data().to_string_lossy(), "data"])
    }

    /// A copy that follows this one, with some more settings.
    pub(crate) fn standby(&self, settings: &[&str]) -> Result<Self, Error> {
        let mut setup = self.setup.clone();
        setup.settings.extend(settings.iter().map(|setting| setting.to_string()));
        let host = format!("--host={}", self.address("").host);
        let arguments = [&host, "--pgdata=data", "--write-recovery-conf", "--checkpoint=fast", "--no-sync"];
        Self::made_by(&self.installation, setup, "pg_basebackup", &arguments)
    }

    fn made_by(
        installation: &Installation,
        setup: Setup,
        program: &'static str,
        arguments: &[&str],
    ) -> Result<Self, Error> {
        let (folder, owner) = (throwaway::private_folder()?, throwaway::owner());
        let mut cluster = Self { installation: installation.clone(), setup, owner, server: None, folder };
        // The log is made while the folder is still ours, so that its name cannot be a trap.
        let log = File::create(cluster.log_path()).map_err(system("make the server's log"))?;
        cluster.give_away(cluster.folder())?;
        succeed(program, cluster.command(program).args(arguments))?;
        if cluster.setup.end.is_some() {
            let script = "echo 'host all all samenet trust' >> data/pg_hba.conf";
            succeed("sh", cluster.command("/bin/sh").args(["-ec", script]))?;
        }
        cluster.launch(log.into())?;
        Ok(cluster)
    }

    pub fn folder(&self) -> &Path {
        self.folder.path()
    }

    pub fn data(&self) -> PathBuf {
        self.folder().join("data")
    }

    fn give_away(&self, path: &Path) -> Result<(), Error> {
        let (user, group) = self.owner.unzip();
        chown(path, user, group).map_err(system("give a folder to the server"))
    }

    pub fn make_folder(&self, path: &Path) -> Result<(), Error> {
        fs::create_dir(path).map_err(system("make a folder"))?;
        self.give_away(path)
    }

    pub fn log_path(&self) -> PathBuf {
        self.folder().join("server.log")
    }

    /// The postmaster's pid on the host.
    pub fn pid(&self) -> u32 {
        let child = self.server.as_ref().map_or(0, Child::id);
        let children =
            || fs::read_to_string(format!("/proc/{child}/task/{child}/children")).ok()?.trim().parse().ok();
        self.setup.contained.then(children).flatten().unwrap_or(child)
    }

    pub fn address(&self, application: &str) -> Address {
        let port = self.setup.settings.iter().find_map(|setting| setting.strip_prefix("port=")?.parse().ok());
        Address {
            host: self.folder().to_string_lossy().into_owned(),
            port: port.unwrap_or(5432),
            user: "postgres".to_owned(),
            database: "postgres".to_owned(),
            application: application.to_owned(),
        }
    }

    pub fn conninfo(&self) -> String {
        let Address { host, port, user, database, .. } = self.address("");
        let host = host.replace('\\', r"\\").replace('\'', r"\'");
        format!("host='{host}' port={port} user={user} dbname={database} sslmode=disable")
    }

    pub fn connect(&self, application: &str) -> Result<Connection, Error> {
        Ok(Connection::open(&self.address(application))?)
    }

    /// One of the installation's programs, set to run as the cluster's user and to reach only it.
    pub fn command(&self, program: &str) -> Command {
        let mut command = Command::new(self.installation.bin.join(program));
        if let Some((user, group)) = self.owner {
            command.uid(user).gid(group);
        }
        self.isolate(command, Signal::SIGQUIT)
    }

    fn isolate(&self, mut command: Command, when_orphaned: Signal) -> Command {
        let address = self.address("");
        throwaway::isolate(&mut command, self.folder(), when_orphaned);
        command.env("PGDATA", self.data()).env("PGHOST", address.host);
        command.env("PGPORT", address.port.to_string()).env("PGUSER", address.user);
        command
    }

    /// Moves the write-ahead log to `folder`, which takes a restart.
    pub(crate) fn move_log(&mut self, folder: &Path) -> Result<(), Error> {
        self.stop(Signal::SIGINT);
        // The server's user does it, since these paths are that user's to change.
        let mut shell = self.command("/bin/sh");
        shell.args(["-ec", r#"mv data/pg_wal "$0"; sync -f "$0"; ln -s "$0/pg_wal" data/pg_wal"#]);
        succeed("mv", shell.arg(folder))?;
        self.launch(Stdio::null())
    }

    pub(crate) fn crash(&mut self) {
        self.stop(Signal::SIGQUIT);
    }

    pub fn restart(&mut self) -> Result<(), Error> {
        self.stop(Signal::SIGINT);
        self.launch(Stdio::null())
    }

    /// The settings are added to those that it has.
    pub(crate) fn restart_with(&mut self, settings: &[String]) -> Result<(), Error> {
        self.setup.settings.extend_from_slice(settings);
        self.restart()
    }

    fn launch(&mut self, log: Stdio) -> Result<(), Error> {
        let mut command = match self.owner.filter(|_| self.setup.contained) {
            None => self.command("postgres"),
            Some((user, group)) => {
                let mut unshare = Command::new("unshare");
                unshare.args(["--pid", "--mount-proc", "--kill-child", &format!("--setuid={user}")]);
                unshare.arg(format!("--setgid={group}")).arg(self.installation.bin.join("postgres"));
                self.isolate(unshare, Signal::SIGKILL)
            }
        };
        let listen = if self.setup.end.is_some() { "listen_addresses=*" } else { "listen_addresses=" };
        command.arg("-k").arg(self.folder()).args(["-c", listen]);
        command.args(self.setup.settings.iter().flat_map(|setting| ["-c", setting]));
        let address = self.address("");
        command.stdout(Stdio::null()).stderr(log);
        let server = self.server.insert(throwaway::spawn(&mut command, self.setup.end.as_ref())?);

        let deadline = Instant::now() + LONGEST_START;
        while Connection::open(&address).is_err() {
            if Instant::now() > deadline || !matches!(server.try_wait(), Ok(None)) {
                let output = fs::read_to_string(self.log_path()).unwrap_or_default();
                return Err(Error::Program { program: "postgres", output });
            }
            sleep(Duration::from_millis(20));
        }
        Ok(())
    }

    fn stop(&mut self, how: Signal) {
        let pid = Pid::from_raw(self.pid() as i32);
        let Some(mut server) = self.server.take() else { return };
        // Once a child has been waited for, its pid may be another process's.
        if matches!(server.try_wait(), Ok(None)) && kill(pid, how).is_ok() {
            let _ = server.wait();
        }
    }
}

impl Drop for Cluster {
    fn drop(&mut self) {
        self.crash();
    }
}
