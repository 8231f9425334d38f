//! A MariaDB server with its own folder, socket and loopback port, removed when it is dropped.

mod session;

use std::{
    env,
    fs::{self, File},
    io::Write,
    net::{Ipv4Addr, TcpListener},
    os::unix::{fs::chown, process::CommandExt},
    path::{Path, PathBuf},
    process::{Child, Command, Stdio},
    sync::OnceLock,
    thread::sleep,
    time::{Duration, Instant},
};

use nix::{
    sys::signal::{Signal, kill},
    unistd::Pid,
};
pub use session::MariaDbSession;
use tempfile::TempDir;

use crate::{
    End, Error, system,
    throwaway::{self, succeed},
};

const LONGEST_START: Duration = Duration::from_secs(60);
const SMALL: [&str; 4] = [
    "--innodb-buffer-pool-size=32M",
    "--innodb-log-file-size=16M",
    "--aria-pagecache-buffer-size=4M",
    "--key-buffer-size=1M",
];

/// An archive of a new data folder. It is kept in memory, so that nothing is left to remove.
static TEMPLATE: OnceLock<Vec<u8>> = OnceLock::new();

/// Its user `root` has no password, and its database `test` is empty.
#[derive(Debug)]
pub struct MariaDb {
    settings: Vec<String>,
    port: u16,
    end: Option<End>,
    server: Option<Child>,
    log: File,
    folder: TempDir,
}

fn find(program: &str) -> Result<PathBuf, Error> {
    let path = env::var_os("PATH").unwrap_or_default();
    let folders = env::split_paths(&path).chain(["/usr/sbin", "/usr/libexec"].map(PathBuf::from));
    let mut candidates = folders.filter(|folder| folder.is_absolute()).map(|folder| folder.join(program));
    candidates.find(|file| file.is_file()).ok_or_else(|| Error::Lacks(format!("MariaDB's `{program}`")))
}

fn give_away(path: &Path) -> Result<(), Error> {
    let (user, group) = throwaway::owner().unzip();
    chown(path, user, group).map_err(system("give a folder to the server"))
}

impl MariaDb {
    /// Each setting is `name=value` or `name`. The folder that `innodb_log_group_home_dir` names is made here.
    ///
    /// The server is ended with the calling thread, even if this process is killed.
    pub fn start(settings: &[&str]) -> Result<Self, Error> {
        Self::start_anywhere(None, settings)
    }

    /// At one end of a link, where it listens on every address. From the other end, its user `remote` may do
    /// anything, with no password.
    pub fn start_at(end: &End, settings: &[&str]) -> Result<Self, Error> {
        let mariadb = Self::start_anywhere(Some(end.clone()), settings)?;
        mariadb.connect()?.run("CREATE USER remote; GRANT ALL ON *.* TO remote")?;
        Ok(mariadb)
    }

    fn start_anywhere(end: Option<End>, settings: &[&str]) -> Result<Self, Error> {
        let folder = throwaway::private_folder()?;
        // The log is made while the folder is still ours, so that its name cannot be a trap.
        let log = File::create(folder.path().join("server.log")).map_err(system("make the server's log"))?;
        give_away(folder.path())?;
        let free = TcpListener::bind((Ipv4Addr::LOCALHOST, 0)).and_then(|listener| listener.local_addr());
        let port = free.map_err(system("find a free port"))?.port();
        let settings = settings.iter().map(|setting| setting.to_string()).collect();
        let mut mariadb = Self { settings, port, end, server: None, log, folder };
        mariadb.make_data()?;
        mariadb.move_redo_log()?;
        mariadb.launch()?;
        Ok(mariadb)
    }

    pub fn folder(&self) -> &Path {
        self.folder.path()
    }

    pub fn data(&self) -> PathBuf {
        self.folder().join("data")
    }

    pub fn socket(&self) -> PathBuf {
        self.folder().join("socket")
    }

    /// On 127.0.0.1, or at its end of a link.
    pub fn port(&self) -> u16 {
        self.port
    }

    pub fn pid(&self) -> u32 {
        self.server.as_ref().map_or(0, Child::id)
    }

    /// As `root`, in `test`, through the socket.
    pub fn connect(&self) -> Result<MariaDbSession, Error> {
        self.connect_with(&[])
    }

    /// With more of the client's flags, such as `--protocol=tcp`, `--ssl` or `--user=NAME`.
    pub fn connect_with(&self, flags: &[&str]) -> Result<MariaDbSession, Error> {
        let mut client = self.command(&find("mariadb")?);
        client.args(["--no-defaults", "--user=root", "--database=test"]);
        // 11.8's client would refuse a certificate that was made for this server.
        client.arg("--skip-ssl-verify-server-cert");
        // The client takes a port as a wish for TCP.
        match flags.contains(&"--protocol=tcp") {
            true => client.args(["--host=127.0.0.1", &format!("--port={}", self.port)]),
            false => client.arg(format!("--socket={}", self.socket().display())),
        };
        client.args(flags);
        MariaDbSession::start(client)
    }

    /// After a clean shutdown, with the same socket and port.
    pub fn restart(&mut self) -> Result<(), Error> {
        self.stop(Signal::SIGTERM);
        self.launch()
    }

    /// The settings are added to those that it has.
    pub(crate) fn restart_with(&mut self, settings: &[String]) -> Result<(), Error> {
        self.settings.extend_from_slice(settings);
        self.restart()
    }

    pub fn crash(&mut self) {
        self.stop(Signal::SIGKILL);
    }

    fn command(&self, program: &Path) -> Command {
        let mut command = Command::new(program);
        if let Some((user, group)) = throwaway::owner() {
            command.uid(user).gid(group);
        }
        throwaway::isolate(&mut command, self.folder(), Signal::SIGKILL);
        command.env("TMPDIR", self.folder());
        command
    }

    fn make_data(&self) -> Result<(), Error> {
        let mut tar = self.command(Path::new("tar"));
        if let Some(archive) = TEMPLATE.get() {
            let mut tar = tar.arg("-x").stdin(Stdio::piped()).spawn().map_err(system("run tar"))?;
            let written = tar.stdin.take().map_or(Ok(()), |mut input| input.write_all(archive));
            return tar.wait().and(written).map_err(system("copy a data folder"));
        }
        let mut install = self.command(&find("mariadb-install-db")?);
        install.args(["--no-defaults", "--auth-root-authentication-method=normal", "--skip-test-db"]);
        install.args(["--skip-name-resolve", "--debug-no-sync", "--innodb-flush-log-at-trx-commit=0"]);
        succeed(
            "mariadb-install-db",
            install.arg(format!("--datadir={}", self.data().display())).args(SMALL),
        )?;
        succeed("mkdir", self.command(Path::new("mkdir")).arg("data/test"))?;
        let archive = succeed("tar", tar.args(["-c", "--sparse", "data"]))?;
        TEMPLATE.get_or_init(|| archive);
        Ok(())
    }

    /// The server refuses to start without the log that its data was written with.
    fn move_redo_log(&self) -> Result<(), Error> {
        let mut settings = self.settings.iter().filter_map(|setting| setting.split_once('='));
        let Some((_, home)) =
            settings.find(|(name, _)| name.replace('-', "_") == "innodb_log_group_home_dir")
        else {
            return Ok(());
        };
        fs::create_dir_all(home).map_err(system("make a folder for the redo log"))?;
        give_away(Path::new(home))?;
        let script = r#"cp --sparse=never data/ib_logfile0 "$0"; rm data/ib_logfile0; sync -f "$0""#;
        succeed("cp", self.command(Path::new("/bin/sh")).args(["-ec", script, home])).map(drop)
    }

    fn launch(&mut self) -> Result<(), Error> {
        let mut command = self.command(&find("mariadbd")?);
        let bind = if self.end.is_some() { "--bind-address=*" } else { "--bind-address=127.0.0.1" };
        command.args(["--no-defaults", bind, "--skip-name-resolve"]).args(SMALL);
        command.arg(format!("--datadir={}", self.data().display())).arg(format!("--port={}", self.port));
        command.arg(format!("--socket={}", self.socket().display()));
        command.args(self.settings.iter().map(|setting| format!("--{setting}")));
        let log = self.log.try_clone().map_err(system("open the server's log"))?;
        self.server = Some(throwaway::spawn(command.stdout(Stdio::null()).stderr(log), self.end.as_ref())?);

        let deadline = Instant::now() + LONGEST_START;
        while !self.socket().exists() || self.connect().is_err() {
            let is_running = self.server.as_mut().is_some_and(|server| matches!(server.try_wait(), Ok(None)));
            if Instant::now() > deadline || !is_running {
                let output = fs::read_to_string(self.folder().join("server.log")).unwrap_or_default();
                return Err(Error::Program { program: "mariadbd", output });
            }
            sleep(Duration::from_millis(20));
        }
        Ok(())
    }

    fn stop(&mut self, how: Signal) {
        let Some(mut server) = self.server.take() else { return };
        // Once a child has been waited for, its pid may be another process's.
        if matches!(server.try_wait(), Ok(None)) && kill(Pid::from_raw(server.id() as i32), how).is_ok() {
            let _ = server.wait();
        }
    }
}

impl Drop for MariaDb {
    fn drop(&mut self) {
        self.crash();
    }
}
