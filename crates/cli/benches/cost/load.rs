//! A pgbench that runs while tracers come and go.

use std::{
    io::{BufRead, BufReader},
    process::{Child, Stdio},
    sync::mpsc::{Receiver, channel},
    thread,
};

use anyhow::{Context, Result};
use waitscope_lab::Cluster;
use waitscope_recorder::Baseline;

use crate::meter::Spent;

pub const OVER_TCP: (&str, &[&str]) = ("pgbench -S over TCP", &["-S", "--host=127.0.0.1"]);
pub const SELECT_ONLY: (&str, &[&str]) = ("pgbench -S", &["-S"]);
pub const TPC_B: (&str, &[&str]) = ("TPC-B", &[]);

pub struct Load {
    pgbench: Child,
    /// The time and the rate of each progress line.
    progress: Receiver<(f64, f64)>,
}

pub struct Window {
    pub spent: Spent,
    pub seconds: f64,
    pub transactions: f64,
}

impl Window {
    pub fn rate(&self) -> f64 {
        self.transactions / self.seconds
    }

    pub fn percent(&self, seconds: f64, cpus: usize) -> f64 {
        100.0 * seconds / self.seconds / cpus as f64
    }

    pub fn microseconds_each(&self, seconds: f64) -> f64 {
        1e6 * seconds / self.transactions
    }
}

fn progress(line: &str) -> Option<(f64, f64)> {
    let words: Vec<_> = line.strip_prefix("progress: ")?.split(' ').collect();
    words.first()?.parse().ok().zip(words.get(2)?.parse().ok())
}

impl Load {
    pub fn start(cluster: &Cluster, clients: usize, flags: &[&str]) -> Result<Self> {
        let threads = thread::available_parallelism()?.get().min(clients);
        let mut command = cluster.command("pgbench");
        command.args([
            "-n",
            "-T86400",
            "-P1",
            "--progress-timestamp",
            &format!("-c{clients}"),
            &format!("-j{threads}"),
        ]);
        let mut pgbench = command.args(flags).stdout(Stdio::null()).stderr(Stdio::piped()).spawn()?;
        let lines =
            BufReader::new(pgbench.stderr.take().context("it is piped")?).lines().map_while(Result::ok);
        let (sender, receiver) = channel();
        thread::spawn(move || lines.filter_map(|line| progress(&line)).try_for_each(|it| sender.send(it)));
        let load = Self { pgbench, progress: receiver };
        load.window(1, &[])?;
        Ok(load)
    }

    pub fn pid(&self) -> u32 {
        self.pgbench.id()
    }

    /// Measures what these processes spend, from the next whole second on.
    pub fn window(&self, seconds: usize, pids: &[u32]) -> Result<Window> {
        self.progress.try_iter().for_each(drop);
        let (start, _) = self.progress.recv().context("pgbench ended")?;
        let (spent, (end, transactions)) = Spent::during(pids, || {
            (0..seconds).try_fold((start, 0.0), |(before, sum), _| {
                let (now, rate) = self.progress.recv().context("pgbench ended")?;
                Ok((now, sum + rate * (now - before)))
            })
        })?;
        Ok(Window { spent, seconds: end - start, transactions })
    }

    pub fn with_empty_probes(&self, seconds: usize, every_system_call: bool) -> Result<Window> {
        let _attached = Baseline::attach(every_system_call)?;
        self.window(seconds.div_ceil(4), &[std::process::id()])
    }
}

impl Drop for Load {
    fn drop(&mut self) {
        let _ = self.pgbench.kill().and_then(|()| self.pgbench.wait());
    }
}
