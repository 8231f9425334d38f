//! `waitscope net model`

mod files;

use std::{convert::Infallible, net::IpAddr, path::PathBuf};

use anyhow::Result;
use clap::{Args, ValueEnum};
use waitscope_analysis::{
    Filter,
    net::{
        model::{self, Figures, Model, Question, Stated, Target},
        packets::Vantage,
    },
};
use waitscope_model::{SECOND, Session};
use waitscope_net::packets::Options;
use waitscope_render::net::model as render;

use crate::{
    exit::{Outcome, Usage, say},
    filters::Filters,
    output::Output,
    values, view,
};

/// Predict an application's latency and throughput if it moves nearer to its database, or farther away
///
/// Derives processing time and round trips per transaction from a capture, an Oracle SQL trace, a pcap or pcapng
/// file, or figures that you type in. Each client address and application gets a model of its own. Needs no root.
#[derive(Args)]
#[command(after_help = "Examples:
  waitscope net model app.wsc --farther 2ms             what if the application moves 2 ms away?
  waitscope net model app.wsc --application billing --at 0.2ms,2ms,10ms -o billing.svg
  waitscope net model orcl_ora_4711.trc --rtt 0.2ms --at 6ms
  waitscope net model app.pcap --address 10.0.0.7
  waitscope net model --rtt 0.3ms --latency 25ms --round-trips 41 --clients 8
  waitscope net model --rtt 0.021ms,0.161ms,0.685ms --tps 2356,1567,854 --round-trips 1")]
pub struct Arguments {
    /// Captures, SQL traces or packet captures; - is standard input
    #[arg(value_name = "FILE")]
    files: Vec<PathBuf>,
    /// Predict for these round-trip times in all, such as 2ms,10ms; +2ms is 2 ms farther, and -2ms nearer
    /// [default: from 0.1ms to 20ms]
    #[arg(long, alias = "predict", value_name = "TIME", value_delimiter = ',', value_parser = target, allow_hyphen_values = true)]
    at: Vec<Target>,
    /// Predict for round trips that are this much longer than now
    #[arg(long, aliases = ["further", "add"], value_name = "TIME", value_delimiter = ',', value_parser = time)]
    farther: Vec<f64>,
    /// Only the clients at this address; local is a Unix socket
    #[arg(long = "address", alias = "client", value_name = "ADDRESS", value_delimiter = ',', value_parser = address, requires = "files")]
    addresses: Vec<String>,
    /// Of a packet capture, only connections to these server ports
    #[arg(long = "port", value_name = "PORT", value_delimiter = ',', requires = "files")]
    ports: Vec<u16>,
    /// Where a packet capture was taken, if it does not show that
    #[arg(long, value_name = "END", value_parser = ["server", "client"], requires = "files")]
    taken_at: Option<String>,
    /// How many clients to show; JSON has all
    #[arg(long, value_name = "N", default_value_t = 3, value_parser = clap::value_parser!(u32).range(1..))]
    top: u32,
    /// How to show it [default: text, or what the output's name ends in]
    #[arg(long, value_enum)]
    format: Option<Format>,
    /// Write to this file, which must not exist yet
    #[arg(short, long, value_name = "FILE")]
    output: Option<PathBuf>,
    #[command(flatten, next_help_heading = "What you measured (the first two may also go with a file)")]
    typed: Typed,
    #[command(flatten)]
    filters: Filters,
}

#[derive(Args)]
struct Typed {
    /// The round-trip time at which you measured, or several, of which the first is the present
    #[arg(long, value_name = "TIME", value_delimiter = ',', value_parser = time)]
    rtt: Vec<f64>,
    /// Round trips for each transaction; it is never assumed
    #[arg(long, aliases = ["trips", "round-trips-per-transaction"], value_name = "N", value_parser = amount)]
    round_trips: Option<f64>,
    /// Transactions a second, for each --rtt
    #[arg(long, value_name = "N", value_delimiter = ',', value_parser = amount, conflicts_with_all = ["files", "latency"])]
    tps: Vec<f64>,
    /// Or the time that a transaction takes, for each --rtt
    #[arg(long, value_name = "TIME", value_delimiter = ',', value_parser = time, conflicts_with = "files")]
    latency: Vec<f64>,
    /// How many sessions ran transactions at once, with no pauses [default: 1]
    #[arg(long, value_name = "N", value_parser = clap::value_parser!(u32).range(1..), conflicts_with = "files")]
    clients: Option<u32>,
}

#[derive(Clone, Copy, ValueEnum)]
enum Format {
    Text,
    Json,
    Svg,
}

/// In seconds.
fn time(text: &str) -> Result<f64, String> {
    let nanos = values::least_time(text).map_err(|advice| match text.parse::<f64>() {
        Ok(0.0..) => advice,
        _ => "give a length of time, such as 2ms, 0.3ms or 150us".to_owned(),
    })?;
    Ok(nanos as f64 / SECOND as f64)
}

fn target(text: &str) -> Result<Target, String> {
    Ok(match text.split_at_checked(1) {
        Some(("+", rest)) => Target::Added(time(rest)?),
        Some(("-", rest)) => Target::Added(-time(rest)?),
        _ => Target::InAll(time(text)?),
    })
}

fn amount(text: &str) -> Result<f64, &'static str> {
    text.parse()
        .ok()
        .filter(|it| (1e-6..=1e9).contains(it))
        .ok_or("give a number above 0, and up to a billion")
}

/// As a capture spells it.
fn address(text: &str) -> Result<String, Infallible> {
    Ok(match text.parse::<IpAddr>() {
        Ok(address) => address.to_canonical().to_string(),
        Err(_) if text == "local" => Session::LOCAL.to_owned(),
        Err(_) => text.to_owned(),
    })
}

impl Typed {
    fn figures(self) -> Result<Figures, Usage> {
        let clients = f64::from(self.clients.unwrap_or(1));
        let (flag, latencies) = match self.tps.is_empty() {
            true => ("--latency", self.latency),
            false => ("--tps", self.tps.iter().map(|tps| clients / tps).collect()),
        };
        let mistake = match (self.rtt.len(), latencies.len(), self.round_trips) {
            (_, 0, _) => {
                "name a capture, a SQL trace or a pcap, or type in what you measured, as in --rtt 0.685ms \
                          --tps 854 --round-trips 1"
                    .to_owned()
            }
            (times, results, _) if times != results => {
                format!(
                    "{flag} has {results} and --rtt has {times}. Give the round-trip time of each measurement"
                )
            }
            (.., None) => {
                "round trips per transaction are never assumed. Give --round-trips: one for each statement, \
                           fetch and commit that the client waits for. A capture or a pcap has them counted"
                    .to_owned()
            }
            (.., Some(round_trips)) => {
                return Ok(Figures {
                    pairs: self.rtt.into_iter().zip(latencies).collect(),
                    round_trips,
                    clients,
                });
            }
        };
        Err(Usage(mistake))
    }

    fn stated(self) -> Result<Stated, Usage> {
        if self.rtt.len() > 1 {
            let mistake = "with a file, --rtt is the one round trip at which it was made. To predict for others, use --at";
            return Err(Usage(mistake.to_owned()));
        }
        Ok(Stated { round_trip_s: self.rtt.first().copied(), round_trips: self.round_trips })
    }
}

fn refusal(error: model::Error) -> anyhow::Error {
    if error.is_usage() { Usage(error.to_string()).into() } else { error.into() }
}

pub fn run(arguments: Arguments) -> Result<Outcome> {
    let Arguments { files, at, farther, addresses, ports, taken_at, top, format, output, typed, filters } =
        arguments;
    let (output, filter) = (Output::new(output.as_deref())?, Filter::from(filters));
    let targets: Vec<_> = at.into_iter().chain(farther.into_iter().map(Target::Added)).collect();
    let model = if !files.is_empty() {
        let taken_at = taken_at.map(|end| if end == "server" { Vantage::Server } else { Vantage::Client });
        let options = Options { ports, taken_at, ..Options::default() };
        files::model(files, filter, options, &Question { targets, addresses, stated: typed.stated()? })?
    } else if let Some(flag) = filter.arguments().first() {
        return Err(Usage(format!(
            "{flag} chooses from a file, and none is named. Name one, or leave it out"
        ))
        .into());
    } else {
        Model::of_figures(&typed.figures()?, &targets).map_err(refusal)?
    };
    model.warnings.iter().for_each(|warning| say(format_args!("warning: {warning}")));
    let (most, color) = (top as usize, view::has_color(&output));
    output.write(|out| match format.unwrap_or_else(|| view::suiting(&output)) {
        Format::Text => render::text(&model, most, color, out),
        Format::Json => waitscope_render::json(&model, out),
        Format::Svg => render::svg(&model, most, out),
    })?;
    Ok(Outcome::Done)
}
