//! Running `cpu`, and reading what it prints as another program would.

use std::{fs, path::Path, process::Command};

use anyhow::{Context, Result, ensure};
use nix::sys::signal::Signal;
use serde_json::Value;
use tempfile::TempDir;

use super::{
    clients::succeed,
    recorder::{Running, waitscope},
};

pub struct Sampler {
    process: Running,
    folder: TempDir,
}

impl Sampler {
    pub fn start(pid: u32, flags: &[&str]) -> Result<Self> {
        Self::by(waitscope(), pid, flags)
    }

    /// Returns once it has attached. Many samples make a short test.
    pub fn by(mut command: Command, pid: u32, flags: &[&str]) -> Result<Self> {
        let folder = tempfile::tempdir()?;
        command.args(["cpu", "--max-cost=100", "--frequency=997", &format!("--pid={pid}")]).args(flags);
        let mut process = Running::start(command.arg("-o").arg(folder.path().join("output")))?;
        process.until_it_says("attached to")?;
        Ok(Self { process, folder })
    }

    pub fn stop(self) -> Result<String> {
        self.process.signal(Signal::SIGINT)?;
        self.wait()
    }

    /// For one that ends with what it samples.
    pub fn wait(mut self) -> Result<String> {
        self.process.until_it_ends()?;
        let ended = self.process.wait()?;
        ensure!(ended.code == Some(0), "it failed: {}", ended.stderr);
        Ok(fs::read_to_string(self.folder.path().join("output"))?)
    }
}

pub fn cpu_of(capture: &Path, flags: &[&str]) -> Result<String> {
    succeed(waitscope().arg("cpu").arg(capture).args(flags))
}

pub fn cpu_json(capture: &Path, flags: &[&str]) -> Result<Value> {
    Ok(serde_json::from_str(&cpu_of(capture, &[flags, &["--format=json"]].concat())?)?)
}

/// The first of `list` whose `field` starts so.
pub fn entry<'a>(list: &'a Value, field: &str, start: &str) -> Result<&'a Value> {
    let fits = |it: &&Value| it[field].as_str().is_some_and(|text| text.starts_with(start));
    list.as_array()
        .into_iter()
        .flatten()
        .find(fits)
        .with_context(|| format!("no {field} is {start} in {list}"))
}

pub fn share_of_layer(owner: &Value, layer: &str) -> f64 {
    entry(&owner["layers"], "name", layer).ok().and_then(|it| it["share"].as_f64()).unwrap_or(0.0)
}

/// Each stack, outermost first, with its weight.
pub struct Folded<'a>(pub Vec<(Vec<&'a str>, f64)>);

impl<'a> Folded<'a> {
    pub fn parse(text: &'a str) -> Self {
        let stack = |line: &'a str| {
            let (frames, weight) = line.rsplit_once(' ')?;
            Some((frames.split(';').collect(), weight.parse().ok()?))
        };
        Self(text.lines().filter_map(stack).collect())
    }

    /// Of those that have these frames in this order, with any others between them.
    pub fn weight(&self, frames: &[&str]) -> f64 {
        let has_all = |stack: &[&str]| {
            let mut rest = stack.iter();
            frames.iter().all(|frame| rest.any(|it| it == frame))
        };
        self.0.iter().filter(|(stack, _)| has_all(stack)).map(|(_, weight)| weight).sum()
    }

    pub fn share(&self, frames: &[&str]) -> f64 {
        self.weight(frames) / self.weight(&[])
    }
}
