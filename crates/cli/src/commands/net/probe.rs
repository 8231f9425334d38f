//! `waitscope net probe`

use std::{
    net::{IpAddr, SocketAddr},
    path::PathBuf,
    time::Duration,
};

use anyhow::Result;
use clap::{Args, ValueEnum, value_parser};
use waitscope_analysis::{net::probe::Protocol, units::seconds};
use waitscope_net::probe::{
    DEFAULT_PORT, Error, Family, LARGEST_BULK, LARGEST_SIZE, Listener, MOST_PROBES, Pace, Plan, Prober,
    Target, User,
};
use waitscope_render::net::probe as render;

use crate::{
    exit::{Outcome, Usage, say},
    live::Interrupt,
    output::Output,
    values,
    view::{self, PlainFormat},
};

const USUAL_COUNT: u32 = 100;
const USUAL_LISTENING: Duration = Duration::from_secs(600);
const LONGEST_TIMEOUT: Duration = Duration::from_secs(10);

/// Time round trips to a host by ICMP, TCP and the database's protocol, side by side
///
/// It needs no login, and root only for ICMP. It contacts only the host named. Exits with 1 if nothing is answered.
#[derive(Args)]
#[command(after_help = "Examples:
  waitscope net probe db1:5432
  waitscope net probe db1:3306 --user monitor
  waitscope net probe --listen 10.0.0.7        on db1, and then on the application's host:
  waitscope net probe db1:1521 --echo-port --size 250")]
pub struct Arguments {
    /// A database's port, or that of `net probe --listen`; IPv6 as [ADDRESS]:PORT
    #[arg(value_name = "HOST:PORT", required_unless_present = "listen")]
    target: Option<Target>,
    /// Be the far end, on an address, a port or both [default: 127.0.0.1:7457]
    #[arg(long, value_name = "[ADDRESS:]PORT", num_args = 0..=1, default_missing_value = "127.0.0.1", value_parser = place)]
    #[arg(conflicts_with_all = ["target", "Probing"])]
    listen: Option<SocketAddr>,
    /// How long to probe in place of --count, or to listen [default for --listen: 10m]
    #[arg(long, value_name = "TIME", value_parser = values::duration)]
    duration: Option<Duration>,
    /// How to show it [default: text, or what the output's name ends in]
    #[arg(long, value_enum)]
    format: Option<PlainFormat>,
    /// Write to this file, which must not exist yet
    #[arg(short, long, value_name = "FILE")]
    output: Option<PathBuf>,
    #[command(flatten, next_help_heading = "Probing")]
    probing: Probing,
}

#[derive(Args)]
struct Probing {
    /// Round trips for each method; those that open connections make fewer [default: 100]
    #[arg(short, long, value_name = "N", value_parser = value_parser!(u32).range(1..=i64::from(MOST_PROBES)))]
    count: Option<u32>,
    /// The mean time from one to the next, from 1ms to 10s
    #[arg(long, value_name = "TIME", default_value = "20ms", value_parser = interval)]
    interval: Duration,
    /// When an ICMP echo or a handshake counts as lost; an open connection gets five times as long
    #[arg(long, value_name = "TIME", default_value = "1s", value_parser = timeout)]
    timeout: Duration,
    /// Also probe `net probe --listen` on that host, on this port or else 7457
    #[arg(long, value_name = "PORT", value_parser = value_parser!(u16).range(1..))]
    echo_port: Option<Option<u16>>,
    /// The bytes in each request to the listener, and in each response, up to 1m
    #[arg(long, value_name = "SIZE", default_value = "64", value_parser = size)]
    size: u32,
    /// For throughput, send at most this much each way, and for at most 1 s; 0 leaves it out
    #[arg(long, value_name = "SIZE", default_value = "64m", value_parser = bulk)]
    bulk: u64,
    /// What the port speaks [default: found by asking]
    #[arg(long, value_enum, ignore_case = true)]
    protocol: Option<ProtocolName>,
    /// Log in and time SELECT 1. The password is found as by `snap`
    #[arg(short = 'U', long, value_name = "NAME", value_parser = user)]
    user: Option<String>,
    /// PostgreSQL's database or Oracle's service, for the login
    #[arg(long, visible_alias = "service", value_name = "NAME", requires = "user")]
    database: Option<String>,
    /// Use only the host's IPv4 addresses
    #[arg(short = '4', long, conflicts_with = "ipv6")]
    ipv4: bool,
    /// Use only its IPv6 addresses
    #[arg(short = '6', long)]
    ipv6: bool,
}

#[derive(Clone, Copy, ValueEnum)]
enum ProtocolName {
    #[value(aliases = ["postgres", "pg"])]
    Postgresql,
    #[value(alias = "mariadb")]
    Mysql,
    #[value(alias = "oracle")]
    Tns,
}

fn place(text: &str) -> Result<SocketAddr, &'static str> {
    let address = || text.trim_matches(['[', ']']).parse::<IpAddr>().ok();
    values::address(text)
        .ok()
        .or_else(|| address().map(|address| (address, DEFAULT_PORT).into()))
        .ok_or("give an IP address, a port or both, such as 10.0.0.7, 7457, 0.0.0.0:7457 or [::]:7457")
}

fn interval(text: &str) -> Result<Duration, String> {
    let is_allowed = |time: &Duration| (Pace::SHORTEST_INTERVAL..=Pace::LONGEST_INTERVAL).contains(time);
    Some(values::time_with_unit(text)?).filter(is_allowed).ok_or_else(|| "give from 1ms to 10s".to_owned())
}

fn timeout(text: &str) -> Result<Duration, String> {
    let time = values::time_with_unit(text)?;
    if time <= LONGEST_TIMEOUT { Ok(time) } else { Err("give at most 10s".to_owned()) }
}

fn size(text: &str) -> Result<u32, &'static str> {
    let size = values::bytes(text).and_then(|size| size.try_into().ok());
    size.filter(|size| (1..=LARGEST_SIZE).contains(size)).ok_or("give from 1 to 1m bytes, such as 250 or 8k")
}

fn bulk(text: &str) -> Result<u64, &'static str> {
    let is_allowed = |size: &u64| *size == 0 || (1 << 20..=LARGEST_BULK).contains(size);
    values::bytes(text).filter(is_allowed).ok_or("give from 1m to 1g, or 0")
}

fn user(text: &str) -> Result<String, &'static str> {
    match text.is_empty() || text.contains(['/', ':']) {
        true => Err("give only the name. A password goes in WAITSCOPE_PASSWORD, or is asked for"),
        false => Ok(text.to_owned()),
    }
}

impl Probing {
    fn plan(self, target: Target, duration: Option<Duration>) -> Plan {
        let Self { count, interval, timeout, echo_port, size, bulk, database, ipv4, ipv6, .. } = self;
        let count = count.unwrap_or(if duration.is_some() { MOST_PROBES } else { USUAL_COUNT });
        Plan {
            target,
            family: ipv4.then_some(Family::V4).or(ipv6.then_some(Family::V6)),
            protocol: self.protocol.map(|name| match name {
                ProtocolName::Postgresql => Protocol::PostgreSql,
                ProtocolName::Mysql => Protocol::MySql,
                ProtocolName::Tns => Protocol::Tns,
            }),
            user: self.user.map(|name| User { name, database }),
            echo_port: echo_port.map(|port| port.unwrap_or(DEFAULT_PORT)),
            size,
            bulk,
            pace: Pace::new(count, interval, duration),
            timeout,
        }
    }
}

pub fn run(Arguments { target, listen, duration, format, output, probing }: Arguments) -> Result<Outcome> {
    let output = Output::new(output.as_deref())?;
    let is_json = format.unwrap_or_else(|| view::suiting(&output)) == PlainFormat::Json;
    match (target, listen) {
        (Some(target), _) => probe(probing.plan(target, duration), is_json, &output),
        (None, Some(address)) => serve(address, duration.unwrap_or(USUAL_LISTENING), is_json, &output),
        (None, None) => Err(Usage("name a HOST:PORT, or --listen".to_owned()).into()),
    }
}

fn probe(plan: Plan, is_json: bool, output: &Output) -> Result<Outcome> {
    let length = seconds(plan.pace.length().as_secs_f64());
    let prober = Prober::prepare(plan).map_err(|error| match error {
        Error::NotOneHost(_) => Usage(error.to_string()).into(),
        _ => anyhow::Error::from(error),
    })?;
    // Only now, so that Ctrl-C at the password prompt ends us.
    let interrupt = Interrupt::catch(&[])?;
    say(format_args!("waitscope: probing {}, which takes {length} on a fast network.", prober.address()));
    let probe = prober.run(&|| interrupt.came());
    probe.warnings.iter().for_each(|warning| say(format_args!("warning: {warning}")));
    let color = view::has_color(output);
    output.write(|out| {
        if is_json { waitscope_render::json(&probe, out) } else { render::text(&probe, color, out) }
    })?;
    Ok(if probe.has_answers() { Outcome::Done } else { Outcome::Failed })
}

fn serve(address: SocketAddr, duration: Duration, is_json: bool, output: &Output) -> Result<Outcome> {
    let (listener, interrupt) = (Listener::bind(address)?, Interrupt::catch(&[])?);
    let audience = match address.ip().is_loopback() {
        true => "Only this host can reach it; for others, give --listen an address.",
        false => "Anyone who can reach that address may use it.",
    };
    let time = seconds(duration.as_secs_f64());
    say(format_args!("waitscope: listening on {} for {time}. {audience}", listener.address()));
    let served = listener.serve(duration, &|| interrupt.came());
    output.write(|out| {
        if is_json { waitscope_render::json(&served, out) } else { render::served(&served, out) }
    })?;
    Ok(Outcome::Done)
}
