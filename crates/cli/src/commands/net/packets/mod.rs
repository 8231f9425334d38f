//! `waitscope net packets`

mod files;
mod printer;

use std::{net::IpAddr, path::PathBuf, time::Duration};

use anyhow::{Result, anyhow};
use clap::{Args, ValueEnum, value_parser};
pub use files::read;
use printer::Printer;
use waitscope_analysis::net::packets::{PacketReport, Vantage};
use waitscope_model::Nanos;
use waitscope_net::packets::{Error, Options, Tap};

use crate::{
    exit::{Outcome, Usage, say},
    live::{self, Interrupt},
    output::Output,
    values,
    view::{self, DEFAULT_TOP, StreamFormat as Format},
};

const LIVE_INTERVAL: Duration = Duration::from_secs(1);
const SHORTEST_INTERVAL: Duration = Duration::from_millis(100);
/// The kernel's filter has four instructions for each.
const MOST_PORTS: usize = 256;

/// Show packet rates and sizes, and for each connection its turns, server time and client-plus-network time
///
/// Reads pcap and pcapng files, or watches a port of this host. Live it needs root, and runs for --duration,
/// or until Ctrl-C or SIGTERM. It counts the calls of Oracle's TNS, PostgreSQL and MySQL; encrypted and
/// other connections get all but that. No payload is shown or stored.
#[derive(Args)]
#[command(after_help = "Examples:
  sudo waitscope net packets --port 1521
  sudo waitscope net packets --port 5432 --address 10.0.0.7 --duration 1m
  waitscope net packets app.pcap.gz --interval 5s
  waitscope net packets ring.pcap0 ring.pcap1 --port 3306 --format json")]
pub struct Arguments {
    /// Packet captures to read, oldest first; - is standard input [default: watch --port on this host]
    #[arg(value_name = "FILE")]
    files: Vec<PathBuf>,
    /// Only connections to these server ports, such as 5432,6432
    #[arg(short, long, value_name = "PORT", value_delimiter = ',', value_parser = value_parser!(u16).range(1..))]
    port: Vec<u16>,
    /// Only packets from or to these addresses
    #[arg(long = "address", alias = "host", value_name = "ADDRESS", value_delimiter = ',')]
    host: Vec<IpAddr>,
    /// Watch only this interface [default: all]
    #[arg(short, long, value_name = "NAME", conflicts_with = "files")]
    interface: Option<String>,
    /// How long to watch, such as 10s or 5m
    #[arg(long, value_name = "TIME", value_parser = values::duration, conflicts_with = "files")]
    duration: Option<Duration>,
    /// Also show rates and sizes this often [default: 1s when live]
    #[arg(long, value_name = "TIME", value_parser = values::duration)]
    interval: Option<Duration>,
    /// Where the files were captured, for connections that do not show it
    #[arg(long, value_enum, value_name = "END", requires = "files")]
    taken_at: Option<End>,
    /// How many connections the text shows
    #[arg(long, value_name = "N", default_value_t = DEFAULT_TOP)]
    top: usize,
    /// How to show it [default: text, or what the output's name ends in]
    #[arg(long, value_enum)]
    format: Option<Format>,
    /// Write to this file, which must not exist yet
    #[arg(short, long, value_name = "FILE")]
    output: Option<PathBuf>,
}

#[derive(Clone, Copy, ValueEnum)]
enum End {
    Server,
    Client,
}

pub fn run(arguments: Arguments) -> Result<Outcome> {
    let Arguments { files, port, host, interface, duration, interval, taken_at, top, format, output } =
        arguments;
    let complaint = if files.is_empty() && port.is_empty() {
        Some("name a pcap file to read, or the server's port to watch, as in --port 5432".to_owned())
    } else if interval.is_some_and(|interval| interval < SHORTEST_INTERVAL) {
        Some("give --interval 100ms or more".to_owned())
    } else {
        (port.len() > MOST_PORTS).then(|| format!("give --port at most {MOST_PORTS} ports"))
    };
    complaint.map_or(Ok(()), |complaint| Err(Usage(complaint)))?;
    let output = Output::new(output.as_deref())?;
    let format = format.unwrap_or_else(|| view::suiting(&output));
    let interval = interval.or(files.is_empty().then_some(LIVE_INTERVAL));
    let options = Options {
        ports: port,
        hosts: host,
        taken_at: taken_at.map(|end| if let End::Server = end { Vantage::Server } else { Vantage::Client }),
        interval: interval.map(|interval| interval.as_nanos().min(1 << 62) as Nanos),
    };
    let is_filtered = !options.ports.is_empty() || !options.hosts.is_empty();
    let mut printer = Printer::new(format, top, output);
    let mut report = if files.is_empty() {
        watch(interface.as_deref(), options, duration, &mut printer)?
    } else {
        read(&files, options, &mut |period| printer.interval(period))?
    };
    if report.period.frames.count == 0 && is_filtered {
        report
            .warnings
            .push("No TCP packet has such a port or address. A Unix socket makes no packets.".into());
    }
    report.warnings.iter().for_each(|warning| say(format_args!("warning: {warning}")));
    printer.finish(&report).map(|()| Outcome::Done)
}

fn watch(
    interface: Option<&str>,
    options: Options,
    duration: Option<Duration>,
    printer: &mut Printer,
) -> Result<PacketReport> {
    let ports = options.ports.iter().map(u16::to_string).collect::<Vec<_>>().join(", ");
    let interrupt = Interrupt::catch(&[])?;
    let tap = Tap::open(interface, options).map_err(|error| match error {
        Error::Interface { .. } => Usage(error.to_string()).into(),
        _ => anyhow!(error),
    })?;
    printer.stream.send(&[])?;
    let place = interface.unwrap_or("all interfaces");
    say(format_args!(
        "waitscope: attached to TCP port {ports} on {place}. Watching {}.",
        live::how_long(duration)
    ));
    Ok(tap.run(duration, || interrupt.came(), &mut |period| printer.interval(period))?)
}
