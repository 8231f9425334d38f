//! `waitscope record`

mod always;
mod metrics;
mod outlets;
mod summary;

use std::{
    cell::Cell,
    io::{self, IsTerminal},
    net::SocketAddr,
    path::{Path, PathBuf},
    time::Duration,
};

use always::{Rotating, Watch};
use anyhow::Result;
use clap::{Args, ValueEnum, builder::RangedU64ValueParser, value_parser};
use metrics::Publisher;
use outlets::{Files, Outlets};
use waitscope_format::Writer;
use waitscope_host::Host;
use waitscope_recorder::{Error, Hook, Level, Options, ProbeOptions, Recording, StackOptions};

use crate::{
    exit::{Outcome, Usage, say},
    live::{self, Interrupt},
    output::Output,
    values,
    view::PlainFormat,
};

/// Record a running PostgreSQL, Oracle Database or MariaDB to a capture file
///
/// Needs root, and no login, restart, extension or changed setting. Runs for --duration, or until
/// Ctrl-C or SIGTERM.
#[derive(Args)]
#[command(after_help = "Examples:
  sudo waitscope record --duration 30s -o slow.wsc
  waitscope report slow.wsc
  sudo waitscope record --rotate --metrics 9975 -o captures
  waitscope report --from 03:00 --to 03:10 captures")]
pub struct Arguments {
    /// The capture to write, which must not exist yet; - is standard output. With --rotate, a folder
    #[arg(short, long, value_name = "FILE")]
    output: PathBuf,
    /// A postmaster, pmon or mariadbd for its whole server, one session's process or thread, or any other program [default: the only running server]
    #[arg(long)]
    pid: Option<u32>,
    /// Take the server's pid from this file, such as postmaster.pid
    #[arg(long, value_name = "FILE", conflicts_with = "pid")]
    pid_file: Option<PathBuf>,
    /// How long to record, such as 10s, 5m or 1h30m
    #[arg(long, value_name = "TIME", value_parser = values::duration)]
    duration: Option<Duration>,
    /// How much to record
    #[arg(long, value_enum, value_name = "LEVEL", default_value = "light")]
    detail: Detail,
    /// Keep one example of each statement with its literals, unless it may hold a password
    #[arg(long)]
    literals: bool,
    /// Keep every call that takes this long, with its own profile and timeline
    #[arg(long, value_name = "TIME", value_parser = values::time_with_unit, default_value = "100ms")]
    slow: Duration,
    /// Log in to name tables and indexes, as in "host=/var/run/postgresql user=monitor dbname=shop", or to ask Oracle for its offsets, as in "/ as sysdba"
    #[arg(long, value_name = "LOGIN")]
    connect: Option<String>,
    /// Over this share of the machine, shed detail; if still over it, stop and exit with 3 [default: 10 at light, 30 above]
    #[arg(long, value_name = "PERCENT", value_parser = values::percent)]
    max_cost: Option<f64>,
    /// How to print the closing summary
    #[arg(long, value_enum, default_value = "text")]
    format: PlainFormat,
    #[command(flatten)]
    rotating: Rotating,
    /// Serve Prometheus metrics on this port of 127.0.0.1, or on an address and a port
    #[arg(long, value_name = "[ADDRESS:]PORT", value_parser = values::address, help_heading = "Always on")]
    metrics: Option<SocketAddr>,
    #[command(flatten)]
    stacks: Stacks,
    #[command(flatten)]
    tuning: Tuning,
}

#[derive(Args)]
#[command(next_help_heading = "Stacks")]
struct Stacks {
    /// Also sample stacks, on and off the CPU, for `waitscope cpu` and for layers in the report's CPU row
    #[arg(long)]
    stacks: bool,
    /// Samples a second on each CPU
    #[arg(long, value_name = "HZ", requires = "stacks", default_value_t = StackOptions::default().hertz, value_parser = value_parser!(u32).range(1..=999))]
    frequency: u32,
    /// Ask the servers in DEBUGINFOD_URLS for the names that stripped files lack
    #[arg(long, requires = "stacks")]
    debuginfod: bool,
}

#[derive(Clone, Copy, ValueEnum)]
enum Detail {
    /// Time by statement, session, wait event and cause, summed per second
    Light,
    /// Also system calls and block requests under each wait, summed per second; for minutes
    Io,
    /// Also every single event, with logical I/O, for `trace`; for a few sessions
    Full,
}

/// Those who ask for more than the light level do so for a short while.
pub const MAX_COST_OF_DETAIL: f64 = 30.0;

#[derive(Args)]
#[command(next_help_heading = "Sizes and fallbacks")]
struct Tuning {
    /// Statements to tell apart at one time
    #[arg(long, value_name = "N", default_value_t = Options::default().statements, value_parser = RangedU64ValueParser::<usize>::new().range(1..), hide_short_help = true)]
    max_statements: usize,
    /// Processes to follow at one time [default: from max_connections, at least 4096]
    #[arg(long, value_name = "N", value_parser = value_parser!(u32).range(1..=1 << 20), hide_short_help = true)]
    max_processes: Option<u32>,
    /// Each CPU's buffer for ended calls, and for single events [default: 512k to 2M, and 2M to 8M]
    #[arg(long, value_name = "SIZE", value_parser = values::buffer_size::<4>, hide_short_help = true)]
    buffer_size: Option<u32>,
    /// Find the ends of calls among all system calls, as on kernels before 6.3
    #[arg(long, hide_short_help = true)]
    sends_by_syscall: bool,
    /// For proving that overflow loses no time
    #[arg(long, hide = true)]
    wait_slots: Option<u32>,
    /// For proving that the tests need every probe
    #[arg(long, hide = true, value_parser = hook)]
    without_probe: Vec<Hook>,
}

fn hook(name: &str) -> Result<Hook, String> {
    let hooks = [Hook::Switch, Hook::Waking, Hook::Send, Hook::Sample, Hook::Fork, Hook::Block, Hook::Calls];
    let found = hooks.into_iter().find(|hook| format!("{hook:?}").eq_ignore_ascii_case(name));
    found.ok_or_else(|| format!("the probes are {hooks:?}"))
}

pub fn run(arguments: Arguments) -> Result<Outcome> {
    let Arguments {
        output: path,
        pid,
        pid_file,
        rotating,
        metrics,
        duration,
        detail,
        literals,
        slow,
        connect,
        max_cost,
        format,
        tuning,
        ..
    } = arguments;
    let Stacks { stacks, frequency, debuginfod } = arguments.stacks;
    let output = match rotating.rotate {
        Some(_) if path == Path::new("-") => {
            return Err(Usage("--rotate writes many files. Name a folder after -o".to_owned()).into());
        }
        Some(_) => Output::File(path.clone()),
        None => Output::new(Some(&path))?,
    };
    if output == Output::Standard && io::stdout().is_terminal() {
        return Err(
            Usage("a capture is not text. Name a file after -o, or pipe it to a command".to_owned()).into()
        );
    }
    let probes = ProbeOptions {
        tasks: tuning.max_processes.unwrap_or(0),
        ring_bytes: tuning.buffer_size,
        wait_slots: tuning.wait_slots,
        sends_by_syscall: tuning.sends_by_syscall,
        without: tuning.without_probe,
        stacks: None,
    };
    let (level, usual_cost) = match detail {
        Detail::Light => (Level::Light, Options::default().max_cost),
        Detail::Io => (Level::Io, MAX_COST_OF_DETAIL),
        Detail::Full => (Level::Full, MAX_COST_OF_DETAIL),
    };
    let options = Options {
        pid,
        // A file that is out of date could name any process.
        servers_only: pid_file.is_some(),
        is_unattended: rotating.rotate.is_some(),
        level,
        duration,
        literals,
        slow,
        connect,
        max_cost: max_cost.unwrap_or(usual_cost),
        statements: tuning.max_statements,
        stacks: stacks.then_some(StackOptions { hertz: frequency, sleeps: true, debuginfod, alone: false }),
        probes,
    };
    let interrupt = Interrupt::catch(&[])?;
    let mut publisher = metrics.map(Publisher::listen).transpose()?;
    let summary = if let Some(every) = rotating.rotate {
        Watch { options, pid_file, publisher, interrupt: &interrupt }.run(&path, every, &rotating)?
    } else {
        let pid = pid_file.as_deref().map(always::pid_in).transpose()?.or(pid);
        let recording = Recording::prepare(Host::local(), &Options { pid, ..options })?;
        let file = output.open()?;
        let record = || -> Result<_> {
            let writer = Writer::new(file as _).map_err(|cause| Error::Write { cause, seconds: 0 })?;
            let files = Files::One(writer.into());
            let outlets = Outlets { files, publisher: publisher.as_mut(), shed: &Cell::new(None) };
            live::record(recording, duration, outlets, &|| interrupt.came())
        };
        record().inspect_err(|error| {
            // It has no second to report, and would be in the way of the next try.
            if matches!(error.downcast_ref(), Some(Error::Write { seconds: 0, .. })) {
                output.remove();
            }
        })?
    };

    summary.warnings.iter().for_each(|warning| say(format_args!("warning: {warning}")));
    let closing = match format {
        PlainFormat::Text => summary::as_text(&summary, &output),
        PlainFormat::Json => summary::as_json(&summary, &path),
    };
    match output {
        Output::Standard => say(closing),
        Output::File(_) => Output::Standard.write(|out| writeln!(out, "{closing}"))?,
    }
    Ok(summary.ending.into())
}
