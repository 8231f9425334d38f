//! `perf record` on one process, as a reference for samples.

use std::{fs, process::Command};

use anyhow::Result;
use tempfile::TempDir;

use super::{clients::succeed, programs::need, recorder::Running};

pub struct Perf {
    running: Running,
    folder: TempDir,
}

impl Perf {
    /// Returns once it is sampling.
    pub fn start(pid: u32, flags: &[&str]) -> Result<Self> {
        need("perf")?;
        let (mut perf, folder) = (Command::new("perf"), tempfile::tempdir()?);
        perf.args(["record", "--no-buildid", "--no-bpf-event", "--output=samples", &format!("--pid={pid}")]);
        perf.args(flags).args([
            "--",
            "sh",
            "-c",
            "echo sampling >&2; until [ -e done ]; do sleep 0.05; done",
        ]);
        let mut running = Running::start(perf.current_dir(&folder))?;
        running.until_it_says("sampling")?;
        Ok(Self { running, folder })
    }

    /// Stops it, and gives what another of perf's commands prints of the samples.
    pub fn read(self, command: &[&str]) -> Result<String> {
        fs::write(self.folder.path().join("done"), "")?;
        self.running.wait()?;
        succeed(Command::new("perf").args(command).arg("--input=samples").current_dir(&self.folder))
    }
}
