//! Running `trace` and `disk`, and reading their JSON Lines as another program would.

use std::{fs, path::PathBuf};

use anyhow::{Context, Result, ensure};
use nix::sys::signal::Signal;
use serde_json::Value;
use tempfile::TempDir;

use super::{
    Mismatch,
    recorder::{Running, waitscope},
};

pub struct Watcher {
    pub process: Running,
    path: PathBuf,
    _folder: TempDir,
}

pub struct Lines {
    pub all: Vec<Value>,
    pub stderr: String,
}

impl Watcher {
    /// Returns once it has attached.
    pub fn start(arguments: &[&str]) -> Result<Self> {
        let folder = tempfile::tempdir()?;
        let path = folder.path().join("lines.jsonl");
        let mut process = Running::start(waitscope().args(arguments).arg("-o").arg(&path))?;
        process.until_it_says("attached to")?;
        Ok(Self { process, path, _folder: folder })
    }

    pub fn trace(pid: u32, flags: &[&str]) -> Result<Self> {
        Self::start(&[&["trace", &format!("--pid={pid}")], flags].concat())
    }

    pub fn has_said(&self, phrase: &str) -> Result<bool> {
        Ok(fs::read_to_string(&self.path)?.contains(phrase))
    }

    /// For one that ends with what it traces.
    pub fn wait(mut self) -> Result<Lines> {
        self.process.until_it_ends()?;
        let ended = self.process.wait()?;
        ensure!(ended.code == Some(0), "it failed: {}", ended.stderr);
        Ok(Lines { stderr: ended.stderr, ..Lines::parse(&fs::read_to_string(&self.path)?)? })
    }

    pub fn stop(self) -> Result<Lines> {
        self.process.signal(Signal::SIGINT)?;
        self.wait()
    }
}

/// Whether `line` has every field of `pattern`.
pub fn is(line: &Value, pattern: &Value) -> bool {
    pattern.as_object().into_iter().flatten().all(|(field, value)| line[field] == *value)
}

pub fn sum<'a>(lines: impl IntoIterator<Item = &'a Value>, field: &str) -> u64 {
    lines.into_iter().filter_map(|line| line[field].as_u64()).sum()
}

pub fn number(line: &Value, field: &str) -> f64 {
    line[field].as_f64().unwrap_or(f64::NAN)
}

pub fn end(line: &Value) -> f64 {
    number(line, "offset_s") + number(line, "seconds")
}

impl Lines {
    pub fn parse(text: &str) -> Result<Self> {
        let all = text.lines().map(|line| serde_json::from_str(line).with_context(|| line.to_owned()));
        Ok(Self { all: all.collect::<Result<_>>()?, stderr: String::new() })
    }

    pub fn each(&self, pattern: Value) -> Vec<&Value> {
        self.all.iter().filter(|line| is(line, &pattern)).collect()
    }

    #[track_caller]
    pub fn only<'a>(&self, lines: impl IntoIterator<Item = &'a Value>, pattern: Value) -> Result<&'a Value> {
        match lines.into_iter().filter(|line| is(line, &pattern)).collect::<Vec<_>>()[..] {
            [one] => Ok(one),
            ref found => {
                let last: String =
                    self.all.iter().rev().take(12).rev().map(|line| format!("\n{line}")).collect();
                let place = std::panic::Location::caller();
                Err(Mismatch(format!("{place}: {} lines are {pattern}. The last are:{last}", found.len()))
                    .into())
            }
        }
    }

    #[track_caller]
    pub fn one(&self, pattern: Value) -> Result<&Value> {
        self.only(&self.all, pattern)
    }

    /// All that lies under `line`, at any depth.
    pub fn under(&self, line: &Value) -> &[Value] {
        let rest = &self.all[line["id"].as_u64().unwrap_or(0) as usize..];
        &rest[..rest.iter().take_while(|it| it["depth"].as_u64() > line["depth"].as_u64()).count()]
    }

    /// Follows one child after another, each the only one that fits its pattern.
    #[track_caller]
    pub fn down<'a>(
        &'a self,
        mut line: &'a Value,
        patterns: impl IntoIterator<Item = Value>,
    ) -> Result<&'a Value> {
        for pattern in patterns {
            line =
                self.only(self.under(line).iter().filter(|child| child["parent"] == line["id"]), pattern)?;
        }
        Ok(line)
    }
}

pub fn requests(lines: &[Value]) -> Vec<&Value> {
    lines.iter().filter(|line| line["layer"] == "block" && line["repeat"] == false).collect()
}

/// The reads, their bytes, the writes and their bytes that the kernel has counted for a device.
pub fn counted(stat: &str) -> [u64; 4] {
    let fields: Vec<u64> = stat.split_whitespace().filter_map(|it| it.parse().ok()).collect();
    [fields[0], fields[2] * 512, fields[4], fields[6] * 512]
}

pub fn counted_during<T>(device: &str, work: impl FnOnce() -> Result<T>) -> Result<(T, [u64; 4])> {
    let read = || fs::read_to_string(format!("/sys/block/{device}/stat")).map(|stat| counted(&stat));
    let (before, result, after) = (read()?, work()?, read()?);
    Ok((result, [0, 1, 2, 3].map(|at| after[at] - before[at])))
}
