//! What `waitscope record` costs on a saturated server, beside empty probes on the same hooks.
//!
//! `./dev bench [SECONDS]` runs it. Each load is recorded for that long (default 60).

use std::{
    fs,
    process::{Child, Command, ExitCode, Stdio},
    thread::sleep,
    time::{Duration, Instant},
};

use anyhow::{Context, Result, ensure};
use waitscope_host::Host;
use waitscope_lab::{Cluster, Installation, Setup};
use waitscope_recorder::{Baseline, check_host};

const CLIENTS_A_CPU: usize = 8;

struct Load {
    name: &'static str,
    flags: &'static [&'static str],
    /// Net cost in percent, megabytes of memory, and megabytes of capture a minute.
    targets: Option<[f64; 3]>,
}

const LOADS: [Load; 3] = [
    Load { name: "pgbench -S", flags: &["-S"], targets: Some([5.0, 100.0, 2.0]) },
    Load { name: "-S, prepared", flags: &["-S", "-Mprepared"], targets: None },
    Load { name: "TPC-B", flags: &[], targets: None },
];

struct Bench {
    cluster: Cluster,
    cpus: usize,
}

struct Recorded {
    probe_percent: f64,
    recorder_percent: f64,
    lost: u64,
    peak_megabytes: f64,
    megabytes_a_minute: f64,
}

impl Bench {
    /// Gives what `measure` found while the load ran, and the load's transactions a second.
    fn under<T>(&self, load: &Load, seconds: u64, measure: impl FnOnce() -> Result<T>) -> Result<(T, f64)> {
        let mut pgbench = self.cluster.command("pgbench");
        pgbench.args(load.flags).args(["-n", &format!("-T{}", seconds + 2), &format!("-j{}", self.cpus)]);
        let pgbench =
            pgbench.arg(format!("-c{}", self.cpus * CLIENTS_A_CPU)).stdout(Stdio::piped()).spawn()?;
        sleep(Duration::from_secs(1));
        let found = measure();
        let printed = String::from_utf8(pgbench.wait_with_output()?.stdout)?;
        let rate = printed.split_once("tps = ").and_then(|(_, rest)| rest.split(' ').next()?.parse().ok());
        Ok((found?, rate.context("pgbench printed no rate")?))
    }

    fn empty_probes(&self, seconds: u64) -> Result<f64> {
        let (baseline, began) = (Baseline::attach()?, Instant::now());
        sleep(Duration::from_secs(seconds));
        Ok(100.0 * baseline.run_time() as f64 / began.elapsed().as_nanos() as f64 / self.cpus as f64)
    }

    fn record(&self, seconds: u64) -> Result<Recorded> {
        let folder = tempfile::tempdir()?;
        let capture = folder.path().join("bench.wsc");
        let mut command = Command::new(env!("CARGO_BIN_EXE_waitscope"));
        command.args(["record", "--format=json", "--max-cost=100", &format!("--duration={seconds}")]);
        command.arg(format!("--pid={}", self.cluster.pid())).arg("-o").arg(&capture);
        let mut recorder = command.stdout(Stdio::piped()).stderr(Stdio::null()).spawn()?;
        let peak_megabytes = peak_megabytes(&mut recorder)?;
        let output = recorder.wait_with_output()?;
        ensure!(output.status.success(), "the recorder failed");

        let summary: serde_json::Value = serde_json::from_slice(&output.stdout)?;
        let machine_seconds = (seconds as usize * self.cpus) as f64;
        let percent =
            |field: &str| summary["cost"][field].as_f64().map(|spent| 100.0 * spent / machine_seconds);
        Ok(Recorded {
            probe_percent: percent("probe_s").context("no probe time")?,
            recorder_percent: percent("recorder_s").context("no recorder time")?,
            lost: summary["cost"]["lost_events"].as_u64().context("no loss count")?,
            peak_megabytes,
            megabytes_a_minute: fs::metadata(capture)?.len() as f64 / 1e6 * 60.0 / seconds as f64,
        })
    }

    /// Prints the load's figures, and gives whether they meet its targets.
    fn run(&self, load: &Load, seconds: u64) -> Result<bool> {
        let brief = seconds.div_ceil(6);
        let before = self.under(load, brief, || self.empty_probes(brief))?;
        let (recorded, rate) = self.under(load, seconds, || self.record(seconds))?;
        let after = self.under(load, brief, || self.empty_probes(brief))?;
        // Empty probes run as often for each transaction, whatever the rate happened to be.
        let empty = (before.0 / before.1 + after.0 / after.1) / 2.0 * rate;
        let Recorded { probe_percent, recorder_percent, lost, peak_megabytes, megabytes_a_minute } = recorded;
        let cost = probe_percent + recorder_percent;
        let net = cost - empty;
        println!(
            "{:<13}{rate:>7.0}{probe_percent:>7.2}%{recorder_percent:>9.2}%{cost:>6.2}%{empty:>6.2}%{net:>9.2}%\
             {peak_megabytes:>5.0} MB{megabytes_a_minute:>6.2} MB/min{lost:>6}",
            load.name
        );
        let Some(targets @ [most_net, most_memory, most_capture]) = load.targets else { return Ok(true) };
        let met =
            [net, peak_megabytes, megabytes_a_minute].iter().zip(targets).all(|(found, most)| *found <= most);
        let verdict = if met { "met" } else { "MISSED" };
        println!(
            "{:<52}{most_net:>8.2}%{most_memory:>5.0} MB{most_capture:>6.2} MB/min{verdict:>7}",
            "  target"
        );
        Ok(met)
    }
}

/// Waits for `child` to end.
fn peak_megabytes(child: &mut Child) -> Result<f64> {
    let mut kibibytes = 0.0;
    while child.try_wait()?.is_none() {
        let status = fs::read_to_string(format!("/proc/{}/status", child.id()))?;
        let peak =
            status.split_once("VmHWM:").and_then(|(_, rest)| rest.split_whitespace().next()?.parse().ok());
        kibibytes = peak.unwrap_or(kibibytes);
        sleep(Duration::from_millis(250));
    }
    Ok(kibibytes * 1024.0 / 1e6)
}

fn main() -> Result<ExitCode> {
    let seconds = std::env::args().find_map(|argument| argument.parse().ok()).unwrap_or(60);
    let host = Host::local();
    check_host(&host)?;
    let (installation, cpus) = (Installation::newest()?, host.online_cpus()?.len());
    let settings =
        vec!["shared_buffers=256MB".to_owned(), format!("max_connections={}", cpus * CLIENTS_A_CPU + 10)];
    let cluster = Cluster::start(&installation, Setup { settings, ..Setup::default() })?;
    ensure!(cluster.command("pgbench").args(["-i", "-s10"]).output()?.status.success(), "pgbench -i failed");
    cluster.connect("bench")?.run("CHECKPOINT")?;

    let kernel = host.kernel().unwrap_or_default();
    let (major, clients) = (installation.major, cpus * CLIENTS_A_CPU);
    println!("PostgreSQL {major}, {clients} clients, {cpus} CPUs, Linux {kernel}, {seconds} s a load.");
    println!("Percentages are of the whole machine. Net cost is cost less the empty probes.\n");
    println!("Load             TPS  Probes  Recorder   Cost  Empty  Net cost  Memory      Capture  Lost");
    let bench = Bench { cluster, cpus };
    let mut all_met = true;
    for load in &LOADS {
        all_met &= bench.run(load, seconds)?;
    }
    Ok(ExitCode::from(if all_met { 0 } else { 3 }))
}
