//! `waitscope functions`, against known numbers of calls with known arguments and results.

mod programs;
mod servers;

use std::{fs, path::PathBuf};

use anyhow::{Context, Result};
use nix::sys::signal::Signal;
pub use programs::*;
use serde_json::Value;
pub use servers::*;
use tempfile::TempDir;

use crate::rig::{
    equal,
    recorder::{Running, waitscope},
};

struct Tracer {
    process: Running,
    path: PathBuf,
    _folder: TempDir,
}

struct Traced(Value);

impl Tracer {
    /// Returns once it has attached. `flags` are separated by spaces.
    fn start(pid: u32, flags: &str) -> Result<Self> {
        let folder = tempfile::tempdir()?;
        let (path, mut command) = (folder.path().join("calls.json"), waitscope());
        command
            .args(["functions", &format!("--pid={pid}")])
            .args(flags.split_whitespace())
            .arg("-o")
            .arg(&path);
        command.args((!flags.contains("--max-cost")).then_some("--max-cost=100"));
        let mut process = Running::start(command.env("SUDO_UID", "4242"))?;
        process.until_it_says("attached to")?;
        Ok(Self { process, path, _folder: folder })
    }

    /// For one that ends by itself.
    fn wait(mut self, code: i32) -> Result<Traced> {
        self.process.until_it_ends()?;
        let ended = self.process.wait()?;
        equal(&ended.stderr, ended.code, Some(code))?;
        Ok(Traced(serde_json::from_slice(&fs::read(&self.path)?)?))
    }

    fn stop(self) -> Result<Traced> {
        self.process.signal(Signal::SIGINT)?;
        self.wait(0)
    }
}

impl Traced {
    fn calls(&self) -> &[Value] {
        self.0["calls"].as_array().map_or(&[], Vec::as_slice)
    }

    fn sums(&self, function: &str) -> Result<&Value> {
        let mut all = self.0["functions"].as_array().into_iter().flatten();
        all.find(|it| it["function"] == function)
            .with_context(|| format!("{function} is not in {}", self.0["functions"]))
    }

    /// Its calls, those with a duration, and those that were left without return.
    #[track_caller]
    fn counts(&self, function: &str, expected: [u64; 3]) -> Result<()> {
        let sums = self.sums(function)?;
        equal(
            &sums.to_string(),
            ["calls", "timed", "left_without_return"].map(|it| &sums[it]),
            expected.map(Value::from).each_ref(),
        )
    }

    /// A line for each call: a dot for each level, `^` for a tail call, and its results or how else it ended.
    fn outline(&self) -> Vec<String> {
        let line = |call: &Value| {
            let results = call["returned"].as_array().into_iter().flatten().map(|it| it["value"].to_string());
            let end = if call["ending"] == "returned" {
                results.collect::<Vec<_>>().join(" ")
            } else {
                call["ending"].to_string()
            };
            let (dots, jump) = (
                ".".repeat(call["depth"].as_u64().unwrap_or(0) as usize),
                if call["tail_call"] == true { "^" } else { "" },
            );
            format!("{dots}{jump}{} {end}", call["function"]).replace('"', "")
        };
        self.calls().iter().map(line).collect()
    }
}
