//! What the tests share: servers, the recorder as a child process, and ways to compare figures.

pub mod clients;
pub mod events;
pub mod fleet;
pub mod guard;
pub mod guest;
pub mod oracle;
pub mod perf;
pub mod pooler;
pub mod programs;
pub mod readers;
pub mod recorder;
pub mod report;
pub mod sockperf;
pub mod stacks;
pub mod tmux;
pub mod wire;

use std::{
    env, fmt,
    ops::RangeInclusive,
    thread::sleep,
    time::{Duration, Instant},
};

use anyhow::{Result, ensure};
use recorder::Recorder;
use waitscope_lab::{Cluster, End, Installation, Setup};

pub struct Rig {
    pub installation: Installation,
    /// Given to every recording.
    pub flag: Option<&'static str>,
}

impl Rig {
    pub fn setup(settings: &[&str]) -> Setup {
        let quiet = ["autovacuum=off", "fsync=off", "jit=off"];
        Setup {
            settings: quiet.iter().chain(settings).map(|it| it.to_string()).collect(),
            ..Setup::default()
        }
    }

    pub fn cluster(&self, settings: &[&str]) -> Result<Cluster> {
        Ok(Cluster::start(&self.installation, Self::setup(settings))?)
    }

    /// At the end of a link, on port 5432.
    pub fn cluster_at(&self, end: &End, settings: &[&str]) -> Result<Cluster> {
        Ok(Cluster::start(&self.installation, Setup { end: Some(end.clone()), ..Self::setup(settings) })?)
    }

    /// One in which a parallel worker runs every statement that it can.
    pub fn cluster_of_workers(&self) -> Result<Cluster> {
        let name = if self.installation.major >= 16 { "debug_parallel_query" } else { "force_parallel_mode" };
        self.cluster(&[&format!("{name}=on")])
    }

    /// Returns once the recorder has attached. An unoptimised build must not shed detail.
    pub fn record(&self, cluster: &Cluster, flags: &[&str]) -> Result<Recorder> {
        self.record_pid(cluster.pid(), flags)
    }

    pub fn record_pid(&self, pid: u32, flags: &[&str]) -> Result<Recorder> {
        let mut command = recorder::waitscope();
        command.args(["record", "--max-cost=100", &format!("--pid={pid}")]);
        command.args(flags).args(self.flag);
        Recorder::start(command)
    }
}

/// The report differs from the reference. Any other error means that the test could not run.
#[derive(Debug)]
pub struct Mismatch(pub String);

impl fmt::Display for Mismatch {
    fn fmt(&self, out: &mut fmt::Formatter) -> fmt::Result {
        out.write_str(&self.0)
    }
}

impl std::error::Error for Mismatch {}

#[track_caller]
pub fn check(holds: bool, otherwise: impl fmt::Display) -> Result<()> {
    let place = std::panic::Location::caller();
    ensure!(holds, Mismatch(format!("{place}: {otherwise}")));
    Ok(())
}

#[track_caller]
pub fn equal<T: PartialEq<U> + fmt::Debug, U: fmt::Debug>(what: &str, found: T, expected: U) -> Result<()> {
    check(found == expected, format_args!("{what} is {found:?}, not {expected:?}"))
}

/// A test can time an event only from just outside and just inside it, so the reference is a range.
#[track_caller]
pub fn within(percent: f64, what: &str, found: f64, reference: RangeInclusive<f64>) -> Result<()> {
    let allowed = reference.start() * (1.0 - percent / 100.0)..=reference.end() * (1.0 + percent / 100.0);
    check(allowed.contains(&found), format_args!("{what} is {found}, not within {percent}% of {reference:?}"))
}

#[track_caller]
pub fn mentions(text: &str, phrases: &[&str]) -> Result<()> {
    let missing = phrases.iter().find(|phrase| !text.contains(**phrase));
    check(missing.is_none(), format_args!("{missing:?} is not in: {text}"))
}

/// It is printed, and `WAITSCOPE_TEST_SEED` repeats it.
pub fn seed() -> Result<u64> {
    let seed = env::var("WAITSCOPE_TEST_SEED").map_or(Ok(fastrand::u64(..1_000_000)), |seed| seed.parse())?;
    print!("(seed {seed}) ");
    Ok(seed)
}

pub fn pause(seconds: f64) {
    sleep(Duration::from_secs_f64(seconds));
}

pub fn seconds_since(instant: Instant) -> f64 {
    instant.elapsed().as_secs_f64()
}

pub fn until(what: &str, mut happened: impl FnMut() -> Result<bool>) -> Result<()> {
    let began = Instant::now();
    while !happened()? {
        ensure!(seconds_since(began) < 60.0, "waited a minute until {what}");
        pause(0.001);
    }
    Ok(())
}
