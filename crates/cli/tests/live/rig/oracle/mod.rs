//! Instances of the stand-in for Oracle Database in `programs/oracle`.
//!
//! ```text
//! let instance = Home::build(Layout::V19, &[])?.start("ORCL", &Setup::default())?;
//! let mut session = instance.connect()?;
//! session.execute("select 1 from dual", &[Step::Wait(Wait::of("latch free", 0.05))])?;
//! ```
//!
//! Each of these removes what it made when it is dropped.

mod replay;
mod session;
mod steps;

use std::{
    fs::{self, File, Permissions},
    io::{self, BufRead, BufReader, Write},
    net::{Ipv4Addr, TcpListener, TcpStream},
    os::{
        fd::{AsRawFd, OwnedFd},
        unix::{
            fs::{OpenOptionsExt, PermissionsExt, chown},
            process::CommandExt,
        },
    },
    path::{Path, PathBuf},
    process::{Child, Command, Stdio},
    sync::{
        Arc,
        atomic::{AtomicU32, Ordering},
    },
};

use anyhow::{Context, Result, ensure};
use nix::{
    libc,
    sys::{prctl, signal::Signal},
};
pub use replay::SAMPLE_TRACE;
pub use session::Session;
pub use steps::{Block, Step, Wait};
use tempfile::TempDir;

const NOBODY: u32 = 65534;
/// Where the program expects its data file and its log.
const DESCRIPTORS: [i32; 2] = [256, 257];

macro_rules! sources {
    ($($name:literal)*) => { [$(($name, include_str!(concat!("../../programs/oracle/", $name)))),*] };
}

const SOURCES: [(&str, &str); 10] = sources!(
    "layout.h" "oracle.h" "events.c" "foreground.c" "main.c" "probed.c" "sga.c" "tables.c" "trace.c" "waits.c"
);

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Layout {
    /// 12.1.0.2
    V12 = 12,
    V19 = 19,
}

/// How a build differs from its layout.
#[derive(Clone, Copy, Debug)]
pub enum Variation {
    /// Such as `21.0.0.0.0`. Nothing else changes.
    Version(&'static str),
    SgaAt(u64),
    /// Where 19c's `ksupga_` lies, as its symbol truly says.
    KsupgaBelowFsbase(u32),
    /// `kskthbwt` takes the other layout's arguments.
    EventInOtherRegister,
    /// The tables give X$KSUSE's columns 8 bytes past their places.
    WrongOffsets,
    /// By 16 bytes, from r13 or in `ksupga_`.
    SessionElsewhere,
    /// Entries of 64 bytes.
    WiderEvents,
    NoTables,
    NoOpeningNop,
}

impl Variation {
    fn definition(self) -> String {
        match self {
            Self::Version(version) => format!("-DVERSION=\"{version}\""),
            Self::SgaAt(address) => format!("-DSGA_BASE={address:#x}"),
            Self::KsupgaBelowFsbase(bytes) => format!("-DKSUPGA_BELOW_FSBASE={bytes:#x}"),
            Self::EventInOtherRegister => "-DEVENT_IN_OTHER_REGISTER".into(),
            Self::WrongOffsets => "-DWRONG_OFFSETS".into(),
            Self::SessionElsewhere => "-DSESSION_ELSEWHERE".into(),
            Self::WiderEvents => "-DWIDER_EVENTS".into(),
            Self::NoTables => "-DNO_TABLES".into(),
            Self::NoOpeningNop => "-DNO_OPENING_NOP".into(),
        }
    }
}

#[derive(Clone, Debug, Default)]
pub struct Setup {
    /// The log writer and the foregrounds are threads of one process.
    pub threaded: bool,
    /// A file or block device of at least 1 MiB. Without one, a file is made in the home.
    pub data_file: Option<PathBuf>,
    /// The same for the redo log, which is overwritten.
    pub log_file: Option<PathBuf>,
    /// Both are opened with `O_DIRECT`.
    pub direct: bool,
    /// The log writer uses `io_submit` and `io_getevents`.
    pub asynchronous_log: bool,
}

/// An `ORACLE_HOME`. It stays while any of its instances or sessions does.
#[derive(Clone)]
pub struct Home(Arc<TempDir>);

impl Home {
    pub fn build(layout: Layout, variations: &[Variation]) -> Result<Self> {
        let mut builder = tempfile::Builder::new();
        builder.prefix("waitscope-").permissions(Permissions::from_mode(0o755));
        let home = Self(Arc::new(builder.tempdir_in("/var/tmp")?));
        for folder in ["bin", "dbs", "source", "trace"].map(|name| home.path().join(name)) {
            fs::create_dir(&folder)?;
            fs::set_permissions(folder, Permissions::from_mode(0o755))?;
        }
        chown(home.path().join("trace"), Some(NOBODY), Some(NOBODY))?;
        let mut cc = Command::new("cc");
        cc.args(["-O1", "-Wall", "-Wextra", "-Werror", "-fno-pie", "-no-pie", "-pthread", "-o"]);
        cc.arg(home.program()).arg(format!("-DLAYOUT={}", layout as u8));
        cc.args(variations.iter().map(|variation| variation.definition()));
        for (name, text) in SOURCES {
            let source = home.path().join("source").join(name);
            fs::write(&source, text)?;
            cc.args(name.ends_with(".c").then_some(source));
        }
        let built = cc.output()?;
        ensure!(built.status.success(), "{}", String::from_utf8_lossy(&built.stderr));
        fs::set_permissions(home.program(), Permissions::from_mode(0o755))?;
        Ok(home)
    }

    pub fn path(&self) -> &Path {
        self.0.path()
    }

    pub fn program(&self) -> PathBuf {
        self.path().join("bin/oracle")
    }

    /// `name` is its `ORACLE_SID`. It is ended with the calling thread, even if this process is killed.
    pub fn start(&self, name: &str, setup: &Setup) -> Result<Instance> {
        let direct = if setup.direct { libc::O_DIRECT } else { 0 };
        let data = self.file_or_new(&setup.data_file, &format!("{name}_users01.dbf"))?;
        let log = self.file_or_new(&setup.log_file, &format!("{name}_redo01.log"))?;
        let mut instance = Instance {
            pmon: 0,
            log_writer: 0,
            home: self.clone(),
            name: name.to_owned(),
            setup: setup.clone(),
            data_file: File::options().read(true).custom_flags(direct).open(data)?,
            log_file: File::options().write(true).custom_flags(direct | libc::O_DSYNC).open(log)?,
            listener: TcpListener::bind((Ipv4Addr::LOCALHOST, 0))?,
            segment: 0,
            semaphores: None,
            next_sid: AtomicU32::new(101),
            backgrounds: Vec::new(),
        };
        let ids = instance.start_background("pmon", Stdio::null())?;
        instance.pmon = instance.backgrounds[0].0.id();
        (instance.segment, instance.semaphores) = (ids[0], Some(ids[1]));
        instance.start_background("vktm", Stdio::null())?;
        let (role, input) = match setup.threaded {
            true => ("u004", OwnedFd::from(instance.listener.try_clone()?).into()),
            false => ("lgwr", Stdio::null()),
        };
        instance.log_writer = instance.start_background(role, input)?[0] as u32;
        Ok(instance)
    }

    fn file_or_new(&self, named: &Option<PathBuf>, name: &str) -> Result<PathBuf> {
        let Some(path) = named else {
            let path = self.path().join("dbs").join(name);
            let mut file = File::create(&path)?;
            file.write_all(&vec![1; 2 << 20]).and_then(|()| file.sync_all())?;
            return Ok(path);
        };
        Ok(path.clone())
    }
}

/// It is killed when this is dropped.
struct Process(Child);

impl Drop for Process {
    fn drop(&mut self) {
        let _ = self.0.kill().and_then(|()| self.0.wait());
    }
}

pub struct Instance {
    pub pmon: u32,
    /// Its thread's id, which is its pid unless the instance is threaded.
    pub log_writer: u32,
    name: String,
    setup: Setup,
    data_file: File,
    log_file: File,
    listener: TcpListener,
    segment: i32,
    semaphores: Option<i32>,
    next_sid: AtomicU32,
    backgrounds: Vec<Process>,
    home: Home,
}

impl Instance {
    /// As SCOTT, with a SID that no other has had.
    pub fn connect(&self) -> Result<Session> {
        let sid = self.next_sid.fetch_add(1, Ordering::Relaxed);
        self.connect_as(sid, 30_000 + 7 * sid, "SCOTT")
    }

    /// A SID is from 6 to 1023, and a serial number under 65,536.
    pub fn connect_as(&self, sid: u32, serial: u32, user: &str) -> Result<Session> {
        let connection = TcpStream::connect(self.listener.local_addr()?)?;
        let process = match self.setup.threaded {
            true => None,
            false => {
                let mut command = self.command(&format!("oracle{}", self.name));
                let (accepted, _) = self.listener.accept()?;
                command.arg("(LOCAL=NO)").stdin(OwnedFd::from(accepted)).stdout(Stdio::null());
                Some(Process(command.spawn()?))
            }
        };
        Session::log_on(self, connection, process, (sid, serial, user))
    }

    /// By their numbers.
    pub fn event_names(&self) -> Result<Vec<String>> {
        let printed = self.command("events").stdin(Stdio::null()).output()?.stdout;
        Ok(String::from_utf8(printed)?.lines().map(str::to_owned).collect())
    }

    /// Gives the numbers that it prints when it is ready.
    fn start_background(&mut self, role: &str, input: Stdio) -> Result<Vec<i32>> {
        let mut command = self.command(&format!("ora_{role}_{}", self.name));
        // SAFETY: the closure makes one system call, and touches no lock or allocator.
        unsafe { command.pre_exec(|| Ok(prctl::set_pdeathsig(Signal::SIGTERM)?)) };
        let mut child = command.stdin(input).stdout(Stdio::piped()).spawn()?;
        let mut output = BufReader::new(child.stdout.take().context("it was piped")?);
        self.backgrounds.push(Process(child));
        let mut line = String::new();
        ensure!(output.read_line(&mut line)? > 0, "the stand-in's {role} did not start");
        Ok(line.split_whitespace().map(str::parse).collect::<Result<_, _>>()?)
    }

    fn command(&self, title: &str) -> Command {
        let mut command = Command::new(self.home.program());
        command
            .arg0(title)
            .uid(NOBODY)
            .gid(NOBODY)
            .process_group(0)
            .current_dir(self.home.path().join("dbs"));
        command.env_clear().env("ORACLE_HOME", self.home.path()).env("ORACLE_SID", &self.name);
        command.env("STANDIN_SEGMENT", self.segment.to_string());
        command.envs(self.setup.asynchronous_log.then_some(("STANDIN_ASYNCHRONOUS_LOG", "1")));
        let files = [self.data_file.as_raw_fd(), self.log_file.as_raw_fd()];
        let pass_files = move || {
            // SAFETY: the instance keeps both files open, and the child has no other use for these numbers.
            let is_passed = |(file, place)| unsafe { libc::dup2(file, place) } >= 0;
            files
                .into_iter()
                .zip(DESCRIPTORS)
                .all(is_passed)
                .then_some(())
                .ok_or_else(io::Error::last_os_error)
        };
        // SAFETY: the closure makes two system calls, and touches no lock or allocator.
        unsafe { command.pre_exec(pass_files) };
        command
    }
}

impl Drop for Instance {
    fn drop(&mut self) {
        self.backgrounds.clear();
        if let Some(semaphores) = self.semaphores {
            // SAFETY: this command takes no pointer.
            unsafe { libc::semctl(semaphores, 0, libc::IPC_RMID) };
        }
    }
}
