//! `waitscope guard` as a child process, with its rules and its audit log.

use std::{fs, path::PathBuf, process::Command};

use anyhow::{Context, Result, ensure};
use nix::sys::signal::Signal;
use serde_json::Value;
use tempfile::TempDir;

use super::recorder::{Running, waitscope};

/// No noisy machine misses it.
const PATIENT: &str = "--deadline=30s";

pub struct Guard {
    pub process: Running,
    folder: TempDir,
}

pub struct Guarded {
    pub totals: Value,
    pub audit: Vec<Value>,
    pub stderr: String,
}

/// `lines` say what it matches, and what it rewrites to.
pub fn rule(name: &str, action: &str, lines: &str) -> String {
    format!("[[rule]]\nname = '{name}'\naction = '{action}'\n{lines}\n")
}

pub fn tracer_of(pid: u32) -> Result<u32> {
    let status = fs::read_to_string(format!("/proc/{pid}/status"))?;
    Ok(status
        .lines()
        .find_map(|line| line.strip_prefix("TracerPid:"))
        .context("no such line")?
        .trim()
        .parse()?)
}

impl Guard {
    /// It may not have attached yet. `prepare` adds to its command.
    pub fn spawn(pid: u32, rules: &str, prepare: impl FnOnce(&mut Command) -> &mut Command) -> Result<Self> {
        let (folder, mut command) = (tempfile::tempdir()?, waitscope());
        fs::write(folder.path().join("rules.toml"), rules)?;
        command.current_dir(folder.path()).args([
            "guard",
            "--rules=rules.toml",
            "--format=json",
            &format!("--pid={pid}"),
        ]);
        Ok(Self { process: Running::start(prepare(&mut command))?, folder })
    }

    pub fn start(pid: u32, rules: &str, flags: &[&str]) -> Result<Self> {
        let deadline = flags.iter().all(|flag| !flag.starts_with("--deadline")).then_some(PATIENT);
        let mut guard = Self::spawn(pid, rules, |command| command.args(flags).args(deadline))?;
        guard.process.until_it_says("attached to")?;
        Ok(guard)
    }

    pub fn enforce(pid: u32, rules: &str) -> Result<Self> {
        Self::start(pid, rules, &["--enforce", "--literals"])
    }

    /// Its second process, if it has one now.
    pub fn editor(&self) -> Option<u32> {
        let pid = self.process.pid();
        fs::read_to_string(format!("/proc/{pid}/task/{pid}/children")).ok()?.trim().parse().ok()
    }

    pub fn reload(&mut self, rules: &str, expected: &str) -> Result<()> {
        fs::write(self.folder.path().join("rules.toml"), rules)?;
        self.process.forget_what_it_said();
        self.process.signal(Signal::SIGHUP)?;
        self.process.until_it_says(expected)
    }

    fn audit_log(&self) -> PathBuf {
        self.folder.path().join("waitscope-guard.jsonl")
    }

    pub fn stop(self) -> Result<Guarded> {
        self.process.signal(Signal::SIGINT)?;
        let (path, ended) = (self.audit_log(), self.process.wait()?);
        ensure!(ended.code == Some(0), "the guard failed: {}", ended.stderr);
        let audit = fs::read_to_string(path)?.lines().map(serde_json::from_str).collect::<Result<_, _>>()?;
        Ok(Guarded { totals: serde_json::from_str(&ended.stdout)?, audit, stderr: ended.stderr })
    }
}

impl Guarded {
    /// Each entry's values for these keys, joined by spaces.
    pub fn column(&self, keys: &[&str]) -> Vec<String> {
        let joined =
            |entry: &Value| keys.iter().filter_map(|&key| entry[key].as_str()).collect::<Vec<_>>().join(" ");
        self.audit.iter().map(joined).collect()
    }
}
