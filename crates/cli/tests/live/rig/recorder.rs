//! Running the real program.

use std::{
    io::{BufRead, BufReader, Read},
    os::unix::process::CommandExt,
    path::{Path, PathBuf},
    process::{Child, ChildStderr, Command, Stdio},
    sync::atomic::{AtomicBool, Ordering},
};

use anyhow::{Result, ensure};
use nix::{
    sys::{
        prctl,
        signal::{Signal, kill},
    },
    unistd::Pid,
};
use tempfile::TempDir;

use super::{report::Report, until};

pub const PROGRAM: &str = env!("CARGO_BIN_EXE_waitscope");

static FORCES_FALLBACKS: AtomicBool = AtomicBool::new(false);

pub fn waitscope() -> Command {
    let mut command = Command::new(PROGRAM);
    command.envs(FORCES_FALLBACKS.load(Ordering::Relaxed).then_some(("WAITSCOPE_FALLBACKS", "1")));
    // Nothing is kept there, so no test meets another's offsets.
    command.env("WAITSCOPE_CACHE_DIR", "/dev/null");
    command
}

/// Tests run one at a time.
pub fn forcing_fallbacks<T>(test: impl FnOnce() -> T) -> T {
    FORCES_FALLBACKS.store(true, Ordering::Relaxed);
    let result = test();
    FORCES_FALLBACKS.store(false, Ordering::Relaxed);
    result
}

/// Runs `script` in a mount namespace of its own, where `"$@"` is the program with its arguments.
pub fn waitscope_with_own_mounts(script: &str) -> Command {
    let mut command = Command::new("unshare");
    command.args(["--mount", "sh", "-ec", script, "sh", PROGRAM]);
    command
}

/// A child that is killed when this is dropped, or the tests die.
pub struct Running {
    child: Child,
    stderr: BufReader<ChildStderr>,
    said: String,
}

pub struct Ended {
    pub code: Option<i32>,
    pub stdout: String,
    pub stderr: String,
}

impl Running {
    pub fn start(command: &mut Command) -> Result<Self> {
        Self::writing_to(Stdio::piped(), command)
    }

    pub fn writing_to(output: impl Into<Stdio>, command: &mut Command) -> Result<Self> {
        // SAFETY: the closure makes one system call, and touches no lock or allocator.
        unsafe { command.pre_exec(|| Ok(prctl::set_pdeathsig(Signal::SIGTERM)?)) };
        let mut child = command.stdin(Stdio::null()).stdout(output).stderr(Stdio::piped()).spawn()?;
        let stderr = BufReader::new(child.stderr.take().expect("it was piped"));
        Ok(Self { child, stderr, said: String::new() })
    }

    pub fn pid(&self) -> u32 {
        self.child.id()
    }

    pub fn until_it_says(&mut self, phrase: &str) -> Result<()> {
        while !self.said.contains(phrase) {
            ensure!(self.stderr.read_line(&mut self.said)? > 0, "it never said {phrase:?}: {}", self.said);
        }
        Ok(())
    }

    pub fn forget_what_it_said(&mut self) {
        self.said.clear();
    }

    pub fn signal(&self, signal: Signal) -> Result<()> {
        Ok(kill(Pid::from_raw(self.pid() as i32), signal)?)
    }

    pub fn wait(mut self) -> Result<Ended> {
        let mut stdout = String::new();
        self.child.stdout.take().map(|mut pipe| pipe.read_to_string(&mut stdout)).transpose()?;
        self.stderr.read_to_string(&mut self.said)?;
        Ok(Ended { code: self.child.wait()?.code(), stdout, stderr: std::mem::take(&mut self.said) })
    }

    /// For a program that prints little, and must end with no signal from us.
    pub fn until_it_ends(&mut self) -> Result<()> {
        until("the recorder ends", || Ok(self.child.try_wait()?.is_some()))
    }
}

impl Drop for Running {
    fn drop(&mut self) {
        let _ = self.child.kill();
        let _ = self.child.wait();
    }
}

pub struct Recorder {
    pub process: Running,
    folder: TempDir,
}

pub struct Capture {
    pub ended: Ended,
    pub path: PathBuf,
    _folder: TempDir,
}

impl Recorder {
    /// Adds the output file to `command`.
    pub fn start(mut command: Command) -> Result<Self> {
        let folder = tempfile::tempdir()?;
        let mut process = Running::start(command.arg("-o").arg(folder.path().join("test.wsc")))?;
        process.until_it_says("attached to")?;
        Ok(Self { process, folder })
    }

    pub fn wait(mut self) -> Result<Capture> {
        self.process.until_it_ends()?;
        let path = self.folder.path().join("test.wsc");
        Ok(Capture { ended: self.process.wait()?, path, _folder: self.folder })
    }

    pub fn stop(self) -> Result<Capture> {
        self.process.signal(Signal::SIGINT)?;
        let capture = self.wait()?;
        ensure!(capture.ended.code == Some(0), "the recorder failed: {}", capture.ended.stderr);
        Ok(capture)
    }

    pub fn report(self) -> Result<Report> {
        self.stop()?.report(&[])
    }
}

impl Capture {
    pub fn report(&self, filters: &[&str]) -> Result<Report> {
        report_of(&self.path, filters)
    }
}

pub fn report_of(capture: &Path, filters: &[&str]) -> Result<Report> {
    let output = waitscope().args(["report", "--format=json"]).arg(capture).args(filters).output()?;
    ensure!(output.status.success(), "the report failed: {}", String::from_utf8_lossy(&output.stderr));
    Report::parse(&output.stdout)
}
