//! The reference for a link's round trip, since a planted delay overshoots.

use std::{
    net::TcpStream,
    process::Command,
    sync::atomic::{AtomicU16, Ordering},
};

use anyhow::{Context, Result};
use waitscope_lab::Link;

use super::{programs::need, recorder::Running, until};

static NEXT_PORT: AtomicU16 = AtomicU16::new(11111);

/// Gives a process and its later children real-time priority, where that is allowed. On a busy machine, waits
/// for a CPU would add milliseconds to one side of a comparison and not to the other.
pub fn hurry(pid: u32) {
    let _ = Command::new("chrt").args(["--all-tasks", "--fifo", "--pid", "1", &pid.to_string()]).output();
}

/// A measurement under way. It idles for two seconds and then sends for one, so do other work meanwhile, or
/// measure several links at once.
pub struct Sockperf {
    client: Running,
    _server: Running,
}

impl Sockperf {
    pub fn start(link: &Link) -> Result<Self> {
        need("sockperf")?;
        let port = NEXT_PORT.fetch_add(1, Ordering::Relaxed);
        let sockperf = |mode| {
            let mut command = Command::new("sockperf");
            command.args([mode, "--tcp", "--no-rdtsc", &format!("--ip={}", link.server.ipv4)]);
            command.arg(format!("--port={port}"));
            command
        };
        let server = link.server.run(|| Running::start(&mut sockperf("server")))??;
        let is_listening = || TcpStream::connect((link.server.ipv4, port)).is_ok();
        until("sockperf listens", || Ok(link.server.run(is_listening)?))?;
        // Without --full-rtt it reports half a round trip.
        let flags = ["--full-rtt", "--time=1"];
        let client = link.client.run(|| Running::start(sockperf("ping-pong").args(flags)))??;
        [client.pid(), server.pid()].into_iter().for_each(hurry);
        Ok(Self { client, _server: server })
    }

    /// The median TCP round trip, in seconds.
    pub fn round_trip_s(self) -> Result<f64> {
        let printed = self.client.wait()?.stdout;
        let median = printed.lines().find_map(|line| line.split_once("percentile 50.000 ="));
        if let Some((_, microseconds)) = median {
            return Ok(microseconds.trim().parse::<f64>()? / 1e6);
        }
        // Now and then it discards all its times, though every message was answered. Its totals give the mean.
        let total = |name| printed.split_once(name)?.1.split_whitespace().next()?.parse::<f64>().ok();
        let mean = total("RunTime=").zip(total("ReceivedMessages=")).map(|(time, count)| time / count);
        mean.filter(|it| it.is_finite()).with_context(|| format!("sockperf measured nothing: {printed}"))
    }
}
