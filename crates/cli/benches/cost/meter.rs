//! What a process spends, read from outside: its probes' run time, and its own CPU time and memory.

use std::{
    collections::{BTreeMap, BTreeSet},
    fs,
    io::{BufRead, BufReader},
    path::{Path, PathBuf},
    process::{Child, Command, Stdio},
    thread::{self, sleep},
    time::{Duration, Instant},
};

use anyhow::{Context, Result, ensure};
use libbpf_rs::query::ProgInfoIter;
use nix::{
    sys::signal::{Signal, kill},
    unistd::Pid,
};
use serde_json::Value;
use tempfile::TempDir;
use waitscope_lab::Cluster;

pub use crate::rig::recorder::waitscope;

fn field<T: std::str::FromStr>(text: &str, name: &str) -> Option<T> {
    text.split_once(name)?.1.split_whitespace().next()?.parse().ok()
}

fn files_in(folder: &str) -> impl Iterator<Item = PathBuf> + use<> {
    fs::read_dir(folder).into_iter().flatten().flatten().map(|entry| entry.path())
}

/// Of one thread, or of the first in a process.
pub fn cpu_seconds(folder: &Path) -> f64 {
    let nanos = fs::read_to_string(folder.join("schedstat")).ok().and_then(|text| field::<f64>(&text, ""));
    nanos.unwrap_or(0.0) / 1e9
}

pub fn peak_megabytes(pid: u32) -> Option<f64> {
    Some(field::<f64>(&fs::read_to_string(format!("/proc/{pid}/status")).ok()?, "VmHWM:")? * 1024.0 / 1e6)
}

fn descriptors(pid: u32) -> impl Iterator<Item = String> {
    files_in(&format!("/proc/{pid}/fdinfo")).filter_map(|path| fs::read_to_string(path).ok())
}

#[derive(Clone, Default)]
pub struct Spent {
    /// Seconds and runs, by the probe's name.
    pub probes: BTreeMap<String, (f64, f64)>,
    pub cpu: f64,
}

impl Spent {
    pub fn by(pids: &[u32]) -> Self {
        let mut spent = Self::default();
        let ids: BTreeSet<u32> =
            pids.iter().flat_map(|&pid| descriptors(pid)).filter_map(|it| field(&it, "prog_id:")).collect();
        for program in ProgInfoIter::default().filter(|program| ids.contains(&program.id)) {
            let sum = spent.probes.entry(program.name.to_string_lossy().into_owned()).or_default();
            *sum = (sum.0 + program.run_time_ns as f64 / 1e9, sum.1 + program.run_cnt as f64);
        }
        let threads = pids.iter().flat_map(|pid| files_in(&format!("/proc/{pid}/task")));
        spent.cpu = threads.map(|thread| cpu_seconds(&thread)).sum();
        spent
    }

    pub fn since(mut self, before: &Self) -> Self {
        for (name, sum) in &mut self.probes {
            let (seconds, runs) = before.probes.get(name).copied().unwrap_or_default();
            *sum = (sum.0 - seconds, sum.1 - runs);
        }
        Self { cpu: self.cpu - before.cpu, ..self }
    }

    pub fn during<T>(pids: &[u32], work: impl FnOnce() -> Result<T>) -> Result<(Self, T)> {
        let (before, result) = (Self::by(pids), work()?);
        Ok((Self::by(pids).since(&before), result))
    }

    pub fn in_probes(&self) -> f64 {
        self.probes.values().map(|(seconds, _)| seconds).sum()
    }

    pub fn in_all(&self) -> f64 {
        self.in_probes() + self.cpu
    }

    /// What as many runs of the `empty` probes of the same names would have read.
    pub fn if_empty(&self, empty: &Self) -> f64 {
        let each = |name| empty.probes.get(name).map_or(0.0, |(seconds, runs)| seconds / runs.max(1.0));
        self.probes.iter().map(|(name, (_, runs))| runs * each(name)).sum()
    }
}

/// A tracer that has attached. It is killed when this is dropped.
pub struct Tracer {
    child: Child,
    said: Option<thread::JoinHandle<String>>,
    folder: TempDir,
}

impl Tracer {
    /// `phrase` is what it says on standard error once it has attached. It runs in a folder of its own.
    pub fn start(command: &mut Command, phrase: &str) -> Result<Self> {
        let folder = tempfile::tempdir()?;
        let command = command.current_dir(folder.path()).stdout(Stdio::null()).stderr(Stdio::piped());
        let child = command.spawn().with_context(|| format!("cannot run {command:?}"))?;
        let mut tracer = Self { child, said: None, folder };
        let mut lines =
            BufReader::new(tracer.child.stderr.take().context("it is piped")?).lines().map_while(Result::ok);
        ensure!(phrase.is_empty() || lines.any(|line| line.contains(phrase)), "{command:?} did not attach");
        tracer.said = Some(thread::spawn(|| lines.collect()));
        Ok(tracer)
    }

    /// One of libbpf-tools, which say nothing that can be waited for.
    pub fn peer(name: &str) -> Result<Self> {
        let folders = ["/usr/sbin/", "/usr/sbin/bpf-", "/usr/bin/bpf-"];
        let path =
            folders.map(|folder| format!("{folder}{name}")).into_iter().find(|it| Path::new(it).exists());
        let tracer = Self::start(&mut Command::new(path.context("libbpf-tools is not installed")?), "")?;
        let began = Instant::now();
        while !descriptors(tracer.pid()).any(|it| it.contains("link_id:")) {
            ensure!(began.elapsed().as_secs() < 20, "{name} did not attach");
            sleep(Duration::from_millis(50));
        }
        sleep(Duration::from_secs(1));
        Ok(tracer)
    }

    pub fn record(cluster: &Cluster, flags: &[&str]) -> Result<Self> {
        Self::record_pid(cluster.pid(), flags)
    }

    pub fn record_pid(pid: u32, flags: &[&str]) -> Result<Self> {
        let mut command = waitscope();
        command.args(["record", "--max-cost=100", "-o", "output", &format!("--pid={pid}")]);
        Self::start(command.args(flags), "attached to")
    }

    pub fn pid(&self) -> u32 {
        self.child.id()
    }

    pub fn output(&self) -> PathBuf {
        self.folder.path().join("output")
    }

    /// Its resident memory at the most, and the kernel's for its tables. Rings are in the first.
    pub fn megabytes(&self) -> Result<f64> {
        let tables =
            descriptors(self.pid()).filter(|it| field(it, "map_type:").is_some_and(|kind: u32| kind != 27));
        let by_id: BTreeMap<u32, f64> =
            tables.filter_map(|it| field(&it, "map_id:").zip(field(&it, "memlock:"))).collect();
        Ok(peak_megabytes(self.pid()).context("the tracer has ended")? + by_id.values().sum::<f64>() / 1e6)
    }

    /// Gives what it said after attaching.
    pub fn stop(&mut self) -> Result<String> {
        kill(Pid::from_raw(self.pid().cast_signed()), Signal::SIGINT)?;
        self.child.wait()?;
        self.said.take().and_then(|said| said.join().ok()).context("it was stopped before")
    }

    /// Stops a recording, and reads it.
    pub fn report(&mut self) -> Result<Value> {
        self.stop()?;
        let printed = waitscope().args(["report", "--format=json"]).arg(self.output()).output()?;
        serde_json::from_slice(&printed.stdout).context("the capture has no report")
    }
}

impl Drop for Tracer {
    fn drop(&mut self) {
        let _ = self.child.kill().and_then(|()| self.child.wait());
    }
}
