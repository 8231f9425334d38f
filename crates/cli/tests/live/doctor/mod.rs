//! `doctor` beside real servers. It is always told which, since other tests have theirs.

mod host;
mod keys;
mod oracle;

use std::{path::Path, process::Command};

use anyhow::{Context, Result};
pub use host::*;
pub use keys::*;
pub use oracle::*;
use serde_json::Value;

use crate::rig::{
    check,
    clients::succeed,
    equal, mentions,
    recorder::{PROGRAM, Running},
};

struct Checkup {
    code: Option<i32>,
    checks: Vec<Value>,
}

impl Checkup {
    /// `wrapper` is a command that runs its further arguments.
    fn through(wrapper: &[&str], pid: u32, flags: &[&str]) -> Result<Self> {
        let mut command = Command::new("env");
        command.args(wrapper).args([PROGRAM, "doctor", "--format=json", &format!("--pid={pid}")]).args(flags);
        let ended = Running::start(&mut command)?.wait()?;
        let mut result: Value = serde_json::from_str(&ended.stdout).with_context(|| ended.stderr.clone())?;
        Ok(Self { code: ended.code, checks: serde_json::from_value(result["checks"].take())? })
    }

    /// Without this capability the probes are not tried, which saves their time.
    fn without_probes(wrapper: &[&str], pid: u32, flags: &[&str]) -> Result<Self> {
        Self::through(&[wrapper, &["setpriv", "--bounding-set=-sys_admin"]].concat(), pid, flags)
    }

    fn as_nobody(pid: u32) -> Result<Self> {
        // The program may lie in a folder that is closed to others.
        let script = r#"exec 3<"$1"; shift; exec setpriv --reuid=65534 --regid=65534 --clear-groups /proc/self/fd/3 "$@""#;
        Self::through(&["sh", "-c", script, "sh"], pid, &[])
    }

    /// The phrases are looked for in the whole check.
    #[track_caller]
    fn has(&self, id: &str, status: &str, phrases: &[&str]) -> Result<&Value> {
        let all: Vec<_> = self.checks.iter().filter(|check| check["id"] == id).collect();
        let found = all.iter().find(|check| check["status"] == status);
        check(found.is_some(), format_args!("{id} is not {status}: {all:#?}"))?;
        let found = found.context("it was there")?;
        mentions(&found.to_string(), phrases).map(|()| *found)
    }

    #[track_caller]
    fn has_problems(&self, ids: &[&str]) -> Result<()> {
        let problems: Vec<_> = self.checks.iter().filter(|check| check["status"] == "problem").collect();
        check(problems.iter().map(|it| &it["id"]).eq(ids), format_args!("the problems are {problems:#?}"))?;
        equal("the exit code", self.code, Some(if ids.is_empty() { 0 } else { 3 }))
    }
}

fn shell(script: &str, folder: &Path) -> Result<String> {
    succeed(Command::new("sh").args(["-ec", script]).current_dir(folder))
}

/// Runs the commands of the check's first fix, as a DBA would paste them.
fn follow_advice(check: &Value) -> Result<()> {
    let commands: Vec<String> = serde_json::from_value(check["fixes"][0]["commands"].clone())?;
    shell(&commands.join("\n"), Path::new("/")).map(drop)
}

/// The files that a run of the program opens, in strace's words.
fn opening_files(pid: u32, flags: &[&str]) -> Result<(Checkup, String)> {
    let log = tempfile::NamedTempFile::new()?;
    let output = format!("--output={}", log.path().display());
    let strace = ["strace", "--follow-forks", "--seccomp-bpf", "-y", "--trace=/^open", &output];
    Ok((Checkup::without_probes(&strace, pid, flags)?, std::fs::read_to_string(log.path())?))
}
