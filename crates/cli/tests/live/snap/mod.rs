//! `snap` against real servers, compared with workloads whose counts are known.

mod logins;
mod mariadb;
mod oracle;
mod postgres;
mod stalls;

use std::{
    path::{Path, PathBuf},
    process::Command,
};

use anyhow::{Context, Result, ensure};
pub use logins::*;
pub use mariadb::*;
use nix::sys::signal::Signal;
pub use oracle::*;
pub use postgres::*;
use serde_json::Value;
pub use stalls::*;
use tempfile::TempDir;

use crate::rig::{
    check,
    recorder::{Ended, Running, waitscope},
};

/// A user with a home folder of their own, and nothing else in the environment.
struct User {
    home: TempDir,
    connect: String,
    variables: Vec<(&'static str, String)>,
}

impl User {
    fn new(connect: impl Into<String>) -> Result<Self> {
        Ok(Self { home: tempfile::tempdir()?, connect: connect.into(), variables: Vec::new() })
    }

    fn path(&self, name: &str) -> PathBuf {
        self.home.path().join(name)
    }

    fn command(&self, arguments: &[&str]) -> Command {
        let mut command = waitscope();
        command
            .env_clear()
            .env("PATH", "/usr/bin:/bin")
            .env("HOME", self.home.path())
            .envs(self.variables.clone());
        command.current_dir(self.home.path()).args(arguments);
        command
    }

    fn run(&self, arguments: &[&str]) -> Result<Ended> {
        Running::start(&mut self.command(arguments))?.wait()
    }

    fn output(&self, arguments: &[&str]) -> Result<String> {
        let Ended { code, stdout, stderr } = self.run(arguments)?;
        ensure!(code == Some(0), "{arguments:?} gave {code:?}: {stderr}");
        Ok(stdout)
    }

    fn json(&self, arguments: &[&str]) -> Result<Value> {
        Ok(serde_json::from_str(
            &self.output(&[&[arguments[0], "--format=json"], &arguments[1..]].concat())?,
        )?)
    }

    /// The only interval of a run with these flags.
    fn snap(&self, flags: &[&str]) -> Result<Snap> {
        Snap::of(&self.output(&[&["snap", "--format=json", "--connect", &self.connect], flags].concat())?)
    }

    /// What it says as it exits with `code`.
    fn refusal(&self, code: i32, flags: &[&str]) -> Result<String> {
        let ended = self.run(&[&["snap", "--duration=1ms", "--connect", &self.connect], flags].concat())?;
        check(ended.code == Some(code), format_args!("it gave {:?}: {}", ended.code, ended.stderr))?;
        Ok(ended.stderr)
    }

    fn begin(&self, flags: &[&str]) -> Result<()> {
        self.output(&[&["snap", "begin", "--connect", &self.connect], flags].concat()).map(drop)
    }

    fn end(&self, flags: &[&str]) -> Result<Snap> {
        Snap::of(&self.output(&[&["snap", "end", "--format=json"], flags].concat())?)
    }

    /// Watches in one interval while `work` runs. Gives the exit code too.
    fn during(&self, flags: &[&str], work: impl FnOnce() -> Result<()>) -> Result<(Snap, Option<i32>)> {
        let arguments =
            [&["snap", "--format=json", "--duration=1h", "--connect", &self.connect], flags].concat();
        let mut running = Running::start(&mut self.command(&arguments))?;
        running.until_it_says("attached to")?;
        work()?;
        running.signal(Signal::SIGINT)?;
        let ended = running.wait()?;
        Ok((Snap::of(&ended.stdout).context(ended.stderr)?, ended.code))
    }
}

struct Snap(Value);

fn negative_in(value: &Value) -> Option<&Value> {
    match value {
        Value::Array(items) => items.iter().find_map(negative_in),
        Value::Object(fields) => {
            fields.iter().filter(|(name, _)| *name != "unaccounted_s").find_map(|it| negative_in(it.1))
        }
        _ => value.as_f64().is_some_and(|number| number < 0.0).then_some(value),
    }
}

impl Snap {
    /// Every result of every test is checked for negative figures.
    fn of(output: &str) -> Result<Self> {
        let document: Value = serde_json::from_str(output)?;
        check(negative_in(&document).is_none(), format_args!("a figure is negative in {document}"))?;
        check(
            document["intervals"].as_array().is_some_and(|all| all.len() == 1),
            "there is not one interval",
        )?;
        Ok(Self(document["intervals"][0].clone()))
    }

    fn statistic(&self, name: &str) -> (f64, bool) {
        delta(&self.0["instance"]["statistics"], name)
    }

    fn session(&self, id: impl ToString) -> &Value {
        having(&self.0["sessions"], "session", &id.to_string())
    }

    /// The first group with this value, in the grouping of this number.
    fn group(&self, grouping: usize, key: &str, value: &str) -> &Value {
        having(&self.0["samples"]["groupings"][grouping]["groups"], key, value)
    }

    fn warnings(&self) -> String {
        self.0["warnings"].to_string()
    }
}

/// Null if no item has it.
fn having<'a>(list: &'a Value, key: &str, value: &str) -> &'a Value {
    list.as_array().into_iter().flatten().find(|item| item[key] == value).unwrap_or(&Value::Null)
}

fn named<'a>(list: &'a Value, name: &str) -> &'a Value {
    having(list, "name", name)
}

fn number(value: &Value) -> f64 {
    value.as_f64().unwrap_or(0.0)
}

fn numbers<const N: usize>(item: &Value, keys: [&str; N]) -> [f64; N] {
    keys.map(|key| number(&item[key]))
}

/// With whether it is only a lower bound.
fn delta(list: &Value, name: &str) -> (f64, bool) {
    let item = named(list, name);
    (number(&item["delta"]), item["at_least"] == true)
}

/// A capture's chunks are compressed, so it is searched as `report` reads it.
fn holds(user: &User, capture: &str, secret: &str) -> Result<bool> {
    Ok(user.json(&["report", capture])?.to_string().contains(secret))
}

fn text(path: &Path) -> &str {
    path.to_str().expect("temporary folders have plain names")
}
