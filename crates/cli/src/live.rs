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
use jiff::{Span, SpanRelativeTo};
use signal_hook::consts::{SIGINT, SIGTERM, SIGXFSZ};
use waitscope_model::{Nanos, SECOND};
use waitscope_recorder::{Notice, Recording, Sink, Summary, has_fallen_back};

use crate::exit::say;

/// Seconds, or a span such as `90s`, `5m` or `1h30m`.
pub fn duration(text: &str) -> Result<Duration, String> {
    let with_units =
        || text.parse::<Span>().ok()?.to_duration(SpanRelativeTo::days_are_24_hours()).ok()?.try_into().ok();
    let parsed =
        text.parse().map_or_else(|_| with_units(), |seconds| Duration::try_from_secs_f64(seconds).ok());
    parsed
        .filter(|parsed| !parsed.is_zero())
        .ok_or_else(|| "give a length of time, such as 10s, 5m or 1h30m".to_owned())
}

/// A bare 100 could be meant as milliseconds or as seconds.
pub fn time_with_unit(text: &str) -> Result<Duration, String> {
    if text.parse::<f64>().is_ok() {
        Err(format!("give it a unit, as in {text}ms or {text}s"))
    } else {
        duration(text)
    }
}

/// As [`time_with_unit`], but 0 takes everything.
pub fn least_time(text: &str) -> Result<Nanos, String> {
    if text.trim_end_matches(char::is_alphabetic).parse() == Ok(0.0) {
        return Ok(0);
    }
    time_with_unit(text).map(|time| time.as_nanos().min(1 << 62) as Nanos)
}

/// As [`duration`], but it may be 0.
pub fn least_seconds(text: &str) -> Result<Duration, String> {
    if text.parse() == Ok(0.0) { Ok(Duration::ZERO) } else { duration(text) }
}

pub fn size(text: &str) -> Result<u64, &'static str> {
    let text = text.to_ascii_uppercase();
    let (number, unit) = text.split_at(text.find(char::is_alphabetic).unwrap_or(text.len()));
    let power = ["K", "M", "G", "T"].iter().position(|known| *known == unit.trim_end_matches(['I', 'B']));
    let size =
        number.trim().parse::<f64>().ok().zip(power).map(|(it, power)| it * 1024f64.powi(power as i32 + 1));
    let size = size.filter(|size| (2f64.powi(20)..=2f64.powi(42)).contains(size));
    size.map(|size| size as u64).ok_or("give a size from 1M to 4T, with its unit, such as 64M or 2G")
}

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

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn durations_are_seconds_unless_they_have_units() {
        for (text, seconds) in
            [("10", 10.0), ("0.5", 0.5), ("1.5s", 1.5), ("250ms", 0.25), ("1h30m", 5400.0), ("1d", 86400.0)]
        {
            assert_eq!(duration(text), Ok(Duration::from_secs_f64(seconds)), "{text}");
        }
        for text in ["", "0", "0s", "-5", "-5s", "soon", "inf", "nan"] {
            assert!(duration(text).is_err(), "{text}");
        }
    }
}
