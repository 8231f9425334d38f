//! Programs that wait, stopped, until a tracer has attached to them.

use std::{
    fs,
    io::ErrorKind,
    path::{Path, PathBuf},
    process::{Child, Command, Stdio},
    thread::sleep,
    time::Duration,
};

use anyhow::{Result, ensure};
use nix::{
    sys::signal::{Signal, kill},
    unistd::Pid,
};

/// Fails as a thing that the machine lacks, so that the test is skipped.
pub fn need(program: &str) -> Result<()> {
    match Command::new(program).arg("--help").output() {
        Err(error) if error.kind() == ErrorKind::NotFound => {
            Err(waitscope_lab::Error::Lacks(format!("the program `{program}`")).into())
        }
        _ => Ok(()),
    }
}

/// Builds `patterns.c` in `folder`.
pub fn patterns(folder: &Path) -> Result<PathBuf> {
    build(folder, "patterns", include_str!("../programs/patterns.c"))
}

pub fn build(folder: &Path, name: &str, code: &str) -> Result<PathBuf> {
    let (source, program) = (folder.join(format!("{name}.c")), folder.join(name));
    fs::write(&source, code)?;
    let built = Command::new("cc")
        .args(["-O1", "-Wall", "-Wextra", "-Werror", "-o"])
        .args([&program, &source])
        .output()?;
    ensure!(built.status.success(), "{}", String::from_utf8_lossy(&built.stderr));
    Ok(program)
}

/// It is killed when this is dropped.
pub struct Stopped(Option<Child>);

impl Stopped {
    /// The program must stop itself.
    pub fn start(command: &mut Command) -> Result<Self> {
        let stopped =
            Self(Some(command.stdin(Stdio::null()).stdout(Stdio::piped()).stderr(Stdio::piped()).spawn()?));
        loop {
            let stat = fs::read_to_string(format!("/proc/{}/stat", stopped.pid()))?;
            ensure!(!stat.contains(") Z "), "{command:?} ended before it stopped");
            if stat.contains(") T ") {
                return Ok(stopped);
            }
            sleep(Duration::from_millis(1));
        }
    }

    /// For any other, whose arguments the caller adds.
    pub fn command(program: &str) -> Command {
        let mut shell = Command::new("sh");
        shell.args(["-c", r#"kill -STOP $$; exec "$0" "$@""#, program]);
        shell
    }

    pub fn pid(&self) -> u32 {
        self.0.as_ref().map_or(0, Child::id)
    }

    /// Gives what it printed.
    pub fn run(mut self) -> Result<String> {
        kill(Pid::from_raw(self.pid() as i32), Signal::SIGCONT)?;
        let output = self.0.take().expect("it runs once").wait_with_output()?;
        ensure!(output.status.success(), "the program failed: {}", String::from_utf8_lossy(&output.stderr));
        Ok(String::from_utf8(output.stdout)?)
    }
}

impl Drop for Stopped {
    fn drop(&mut self) {
        if let Some(mut child) = self.0.take() {
            let _ = child.kill().and_then(|()| child.wait());
        }
    }
}
