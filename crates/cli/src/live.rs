//! What commands that trace have in common: how long they run, how they stop, and what they say.

use std::{
    sync::{
        Arc,
        atomic::{AtomicBool, Ordering},
    },
    time::Duration,
};

use anyhow::Result;
use indicatif::{DecimalBytes, ProgressBar, ProgressStyle};
use signal_hook::consts::{SIGINT, SIGTERM, SIGXFSZ};
use waitscope_model::SECOND;
use waitscope_recorder::{Notice, Recording, Sink, Summary, has_fallen_back};

use crate::exit::say;

/// Ends a sentence about a command that has attached, and runs for this long.
pub fn how_long(limit: Option<Duration>) -> String {
    let form = if has_fallen_back() { ", with the probes for older kernels" } else { "" };
    limit.map_or(format!("until Ctrl-C{form}"), |limit| {
        format!("for {} s{form}", (limit.as_secs_f64() * 1e3).round() / 1e3)
    })
}

/// Set by SIGINT and SIGTERM, so that the command can end in good order.
pub struct Interrupt(Arc<AtomicBool>);

impl Interrupt {
    pub fn catch(also: &[i32]) -> Result<Self> {
        let flag = Arc::new(AtomicBool::new(false));
        // With SIGXFSZ caught, a file size limit is an ordinary failed write.
        for &signal in [SIGINT, SIGTERM, SIGXFSZ].iter().chain(also) {
            signal_hook::flag::register(signal, Arc::clone(&flag))?;
        }
        Ok(Self(flag))
    }

    pub fn came(&self) -> bool {
        self.0.load(Ordering::Relaxed)
    }
}

/// Runs the recording, with its notices and, on a terminal, its progress on standard error.
pub fn record(
    recording: Recording,
    limit: Option<Duration>,
    sink: impl Sink,
    should_stop: &dyn Fn() -> bool,
) -> Result<Summary> {
    let (bar, template) = match limit {
        Some(limit) => (ProgressBar::new(limit.as_secs()), "[{bar:30}] {pos}/{len} s  {msg}"),
        None => (ProgressBar::no_length(), "{pos} s  {msg}"),
    };
    bar.set_style(ProgressStyle::with_template(template)?.progress_chars("=> "));
    let server = recording.server().clone();
    let until = how_long(limit);
    let notify = |notice| match notice {
        Notice::Attached { processes } => say(format_args!(
            "waitscope: attached to {server} (pid {}; processes: {processes}). Recording {until}.",
            server.main_pid
        )),
        Notice::Progress { elapsed, bytes, cost_percent } => {
            bar.set_message(format!("{}, cost {cost_percent:.1}% of the machine", DecimalBytes(bytes)));
            bar.set_position(elapsed / SECOND);
        }
        Notice::Warning(warning) => bar.suspend(|| say(format_args!("warning: {warning}"))),
    };
    let summary = recording.run_into(sink, should_stop, notify);
    bar.finish_and_clear();
    Ok(summary?)
}
