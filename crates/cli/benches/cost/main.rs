//! What tracing costs, beside empty probes and other tracers. `docs/performance.md` has the methods.
//!
//! `./dev bench [PART...] [SECONDS]` runs it.

mod bystanders;
mod day;
mod events;
mod guard;
mod lab;
mod load;
mod marks;
mod meter;
mod peers;
mod recording;
#[allow(dead_code, unused_imports, reason = "shared with the live tests, which use more of it")]
#[path = "../../tests/live/rig/mod.rs"]
mod rig;
mod scale;
mod stacks;
mod throughput;
mod top;

use std::{fmt::Arguments, process::ExitCode};

use anyhow::{Result, bail, ensure};
use rig::{programs, tmux};
use waitscope_host::Host;
use waitscope_lab::{Cluster, Installation, Setup};
use waitscope_recorder::{Stopwatch, check_host};

const USUAL_SECONDS: usize = 20;

pub struct Bench {
    pub cluster: Cluster,
    pub cpus: usize,
    /// The length of a measurement.
    pub seconds: usize,
    has_missed: bool,
}

type Part = (&'static str, fn(&mut Bench) -> Result<()>);

const PARTS: [Part; 18] = [
    ("record", recording::under_load),
    ("peers", peers::offcputime_and_runqlat),
    ("sampler", peers::sampling_the_activity_view),
    ("bystanders", bystanders::what_they_pay),
    ("syscall", bystanders::time_of_a_system_call),
    ("idle", scale::idle_connections),
    ("scale", scale::sessions_and_statements),
    ("start", recording::start),
    ("top", top::beyond_recording),
    ("day", day::report),
    ("disk", events::disk_beside_biolatency),
    ("trace", events::trace_beside_strace),
    ("cpu", stacks::beside_perf),
    ("throughput", throughput::loss),
    ("mariadb", marks::of_mariadb),
    ("oracle", marks::of_the_oracle_stand_in),
    ("guard", guard::added_to_a_statement),
    ("lab", lab::load_beside_pgbench),
];

pub fn server() -> Result<Cluster> {
    let port = format!("port={}", std::net::TcpListener::bind("127.0.0.1:0")?.local_addr()?.port());
    let settings = ["shared_buffers=256MB", "max_connections=1100", "listen_addresses=127.0.0.1", &port]
        .map(str::to_owned)
        .into();
    let cluster = Cluster::start(&Installation::newest()?, Setup { settings, ..Setup::default() })?;
    ensure!(cluster.command("pgbench").args(["-i", "-s10"]).output()?.status.success(), "pgbench -i failed");
    cluster.connect("bench")?.run("CHECKPOINT")?;
    Ok(cluster)
}

impl Bench {
    /// Enough to keep every CPU busy.
    pub fn clients(&self) -> usize {
        8 * self.cpus
    }

    pub fn judge(&mut self, what: Arguments, found: f64, most: f64, unit: &str) {
        let is_met = found <= most;
        self.has_missed |= !is_met;
        println!(
            "  {what}: {found:.2}{unit}; target {most}{unit}: {}",
            if is_met { "met" } else { "MISSED" }
        );
    }
}

fn main() -> Result<ExitCode> {
    let (mut seconds, mut chosen) = (USUAL_SECONDS, Vec::new());
    for argument in std::env::args().skip(1).filter(|it| it != "--bench") {
        match (argument.parse(), PARTS.iter().find(|(name, _)| *name == argument)) {
            (Ok(number @ 1..), _) => seconds = number,
            (_, Some(part)) => chosen.push(*part),
            _ => bail!("{argument} is no number of seconds, and none of {:?}", PARTS.map(|(name, _)| name)),
        }
    }
    let host = Host::local();
    check_host(&host)?;
    let mut bench = Bench { cluster: server()?, cpus: host.online_cpus()?.len(), seconds, has_missed: false };
    let (major, kernel) = (Installation::newest()?.major, host.kernel().unwrap_or_default());
    println!("PostgreSQL {major}, {} CPUs, Linux {kernel}, {seconds} s a measurement.", bench.cpus);
    for (name, run) in if chosen.is_empty() { PARTS.into() } else { chosen } {
        println!("\n== {name}");
        // Timing slows every probe, so it is left to the tracers where the load's speed is what counts.
        let _stopwatch = (!["throughput", "trace", "syscall", "mariadb", "oracle", "guard", "lab"]
            .contains(&name))
        .then(Stopwatch::start)
        .transpose()?;
        run(&mut bench)?;
    }
    Ok(ExitCode::from(if bench.has_missed { 3 } else { 0 }))
}
