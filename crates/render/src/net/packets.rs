//! `net packets` for a terminal.

use std::io::{self, Write};

use serde_json::{Value, json};
use waitscope_analysis::{
    Seconds,
    net::packets::{Connection, PacketReport, Period, Protocol, Sizes, Traffic, Vantage},
};

use crate::{
    TextOptions,
    columns::{Column, SHARE, Unit, column},
    header,
    sheets::{Sheet, counted},
    text::{
        layout::WIDTH,
        screen::{BOLD, FAINT, PLAIN, Screen},
        sheets::section,
        table::{Table, line_width},
    },
    units::{bytes, count, plural, seconds, three_digits},
};

const INDENT: usize = 2;
/// Intervals between two headers.
const PAGE: usize = 30;

const SIZES: &[Column] = &[
    column("name", "Size in bytes", Unit::Text, "With all headers, or the TCP payload alone"),
    counted("count", "Packets", "A packet with no payload counts only as a frame"),
    column("per_second", "Per second", Unit::Average, "Packets in a second"),
    counted("min", "Min", "The smallest"),
    column("mean", "Mean", Unit::Average, "The mean size"),
    counted("max", "Max", "The largest"),
    column("deviation", "Deviation", Unit::Average, "The standard deviation"),
    column("bytes", "In all", Unit::Bytes, "The sum of the sizes"),
    column("bytes_per_second", "Per second", Unit::Bytes, "Bytes in a second"),
];

const TIMES: &[Column] = &[
    column("name", "Waiting for", Unit::Text, "Who had to act next"),
    column("seconds", "Time", Unit::Seconds, "Summed over connections"),
    SHARE,
    column("per_turn", "Per turn", Unit::Figure, "For each request and its reply"),
];

const CONNECTIONS: &[Column] = &[
    column("client", "Client", Unit::Text, "Its address and port"),
    counted("turns", "Turns", "How often the server answered"),
    column("calls", "Calls", Unit::Figure, "Requests, by the protocol's framing"),
    column("server", "Server", Unit::Figure, "From each request's end to its reply's end"),
    column("server_per_turn", "Per turn", Unit::Figure, "Server time for each turn"),
    column("rest", "Client+net", Unit::Figure, "From each reply's end to the next request's end"),
    column("rest_per_turn", "Per turn", Unit::Figure, "Client and network time for each turn"),
    column("round_trip", "RTT", Unit::Figure, "The network's own round trip"),
    counted("retransmits", "Retrans", "Segments that were sent again"),
];

/// Writes a line for each interval, as tcpstat does.
pub struct IntervalText {
    color: bool,
    lines: usize,
}

impl IntervalText {
    pub fn new(color: bool) -> Self {
        Self { color, lines: 0 }
    }

    pub fn write(&mut self, period: &Period, out: &mut dyn Write) -> io::Result<()> {
        let screen = &mut Screen::new(out, self.color);
        let row = |time: &str, rates: [String; 2], sizes: [[String; 4]; 2]| {
            let [frames, payloads] = sizes.map(|[a, b, c, d]| format!("{a:>12}{b:>7}{c:>8}{d:>7}"));
            format!("{time:<12}{:>10}{:>10}{frames}{payloads}", rates[0], rates[1])
        };
        if self.lines.is_multiple_of(PAGE) {
            let titles =
                ["Frame min", "Payload min"].map(|first| [first, "mean", "max", "dev"].map(str::to_owned));
            screen
                .unwrapped(FAINT, &row("Until (UTC)", ["Packets/s", "Bytes/s"].map(str::to_owned), titles))?;
        }
        self.lines += 1;
        let whole = |value: Option<f64>| value.map_or(String::new(), |value| count(value.round()));
        let sizes =
            |it: Sizes| [it.min.map(f64::from), it.mean, it.max.map(f64::from), it.deviation].map(whole);
        let Period { to, frames, payloads, .. } = *period;
        let time = to.map(|to| to.instant.strftime("%T%.3f").to_string()).unwrap_or_default();
        let rate = frames.per_second.map(|it| if it < 100.0 { three_digits(it) } else { whole(Some(it)) });
        let rates = [rate, frames.bytes_per_second.map(bytes)].map(Option::unwrap_or_default);
        screen.unwrapped(PLAIN, &row(&time, rates, [frames, payloads].map(sizes)))
    }

    pub fn has_written(&self) -> bool {
        self.lines > 0
    }
}

pub fn text(report: &PacketReport, options: &TextOptions, out: &mut dyn Write) -> io::Result<()> {
    let (screen, PacketReport { period, total, .. }) = (&mut Screen::new(out, options.color), report);
    if let Some((from, to)) = period.from.zip(period.to) {
        screen.paragraph(0, PLAIN, &header::period(from, to, period.duration_s))?;
    }
    let dropped = report.flaws.dropped_packets.map(|it| format!(", {} dropped", count(it as f64)));
    let title = format!("{}{}", plural(period.frames.count as usize, "packet"), dropped.unwrap_or_default());
    if period.frames.count == 0 {
        return screen.heading(&title);
    }
    let items = [("Frame", period.frames), ("Payload", period.payloads)].map(|(name, sizes)| {
        let mut item = json!(sizes);
        item["name"] = json!(name);
        item
    });
    section(screen, &Sheet { title, columns: SIZES, items: items.into() })?;
    if total.turns > 0 {
        section(screen, &Sheet { title: work(total), columns: TIMES, items: times(total) })?;
    }
    connections(screen, report, options.top)?;
    let marks = [
        (total.estimated || total.calls_are_estimated || total.transactions_are_estimated)
            .then_some("~ marks an estimate."),
        total.round_trip_is_upper_bound.then_some("< marks an upper bound: no handshake was captured."),
    ];
    let notes: Vec<_> = report.notes.iter().map(String::as_str).chain(marks.into_iter().flatten()).collect();
    if !notes.is_empty() {
        screen.blank()?;
    }
    notes.iter().try_for_each(|note| screen.paragraph(0, FAINT, note))
}

fn marked(is_estimated: bool, figure: String) -> String {
    if is_estimated { format!("~{figure}") } else { figure }
}

fn per_turn(time: Seconds, traffic: &Traffic) -> Option<String> {
    (traffic.turns > 0).then(|| marked(traffic.estimated, seconds(time.as_f64() / traffic.turns as f64)))
}

fn round_trip(traffic: &Traffic) -> Option<String> {
    let mark = if traffic.round_trip_is_upper_bound { "<" } else { "" };
    traffic.round_trip_s.map(|time| format!("{mark}{}", seconds(time.as_f64())))
}

fn work(total: &Traffic) -> String {
    let some = |number: u64, noun| plural(number as usize, noun);
    let parts = [
        Some(some(total.connection_count, "connection")),
        Some(some(total.turns, "turn")),
        total.calls.map(|calls| marked(total.calls_are_estimated, some(calls, "call"))),
        total.transactions.map(|it| marked(total.transactions_are_estimated, some(it, "transaction"))),
        Some(some(total.retransmits, "retransmit")),
    ];
    parts.into_iter().flatten().collect::<Vec<_>>().join(", ")
}

fn times(total: &Traffic) -> Vec<Value> {
    let whole = [total.server_s, total.client_and_network_s, total.unaccounted_s].into_iter().sum();
    let is_some = |time: &Seconds| time.0 > 0;
    let network = total.round_trip_s.filter(|_| !total.round_trip_is_upper_bound);
    // The first turn's round trip is only partly between the first byte and the last.
    let network =
        network.map(|time| Seconds(time.0 * i128::from(total.turns)).min(total.client_and_network_s));
    let rows = [
        ("Server", Some(total.server_s), total.estimated),
        ("  of which after a reply's first byte", Some(total.reply_s).filter(is_some), false),
        ("Client and network", Some(total.client_and_network_s), total.estimated),
        ("  of which round trips", network, true),
        ("  of which in open transactions", total.in_transaction_s.filter(is_some), total.estimated),
        ("Unaccounted", Some(total.unaccounted_s).filter(is_some), false),
    ];
    let row = |(name, time, estimated): (&str, Option<Seconds>, bool)| {
        let per_turn = marked(estimated, seconds(time?.as_f64() / total.turns as f64));
        Some(json!({
            "name": name, "seconds": time, "share": time?.share_of(whole), "per_turn": per_turn, "estimated": estimated
        }))
    };
    rows.into_iter().filter_map(row).collect()
}

fn server_title(connection: &Connection) -> String {
    let protocol = connection.protocol.map(|protocol| match protocol {
        Protocol::Tns => "Oracle TNS",
        Protocol::PostgreSql => "PostgreSQL",
        Protocol::MySql => "MySQL",
        Protocol::Tls => "TLS",
    });
    let is_wrapped = connection.encrypted && connection.protocol != Some(Protocol::Tls);
    let place = connection.taken_at.map(|place| match place {
        Vantage::Server => "captured at the server",
        Vantage::Client => "captured at the client",
        Vantage::Between => "captured on the way",
        Vantage::Loopback => "over loopback",
    });
    let facts = [protocol, is_wrapped.then_some("encrypted"), place].into_iter().flatten();
    facts.fold(format!("Server {}", connection.server), |title, fact| format!("{title}, {fact}"))
}

fn connection_item(Connection { client, traffic, .. }: &Connection) -> Value {
    let total =
        |time: Seconds| (traffic.turns > 0).then(|| marked(traffic.estimated, seconds(time.as_f64())));
    json!({
        "client": client,
        "turns": traffic.turns,
        "calls": traffic.calls.map(|calls| marked(traffic.calls_are_estimated, count(calls as f64))),
        "server": total(traffic.server_s),
        "server_per_turn": per_turn(traffic.server_s, traffic),
        "rest": total(traffic.client_and_network_s),
        "rest_per_turn": per_turn(traffic.client_and_network_s, traffic),
        "round_trip": round_trip(traffic),
        "retransmits": traffic.retransmits,
    })
}

fn connections(screen: &mut Screen, report: &PacketReport, top: usize) -> io::Result<()> {
    let shown = &report.connections[..top.min(report.connections.len())];
    let mut groups: Vec<(String, Vec<Value>)> = Vec::new();
    for connection in shown {
        let title = server_title(connection);
        match groups.iter_mut().find(|(known, _)| *known == title) {
            Some((_, items)) => items.push(connection_item(connection)),
            None => groups.push((title, vec![connection_item(connection)])),
        }
    }
    for (title, items) in &mut groups {
        screen.heading(title)?;
        let natural = line_width(&Table::fit(CONNECTIONS, items.iter(), 2 * WIDTH).header(BOLD));
        // An address must not be shortened, so a long one gets a line of its own.
        let is_apart = INDENT + natural > WIDTH;
        let addresses: Vec<_> = items.iter_mut().map(|it| is_apart.then(|| it["client"].take())).collect();
        let indent = if is_apart { 2 * INDENT } else { INDENT };
        let table = Table::fit(CONNECTIONS, items.iter(), WIDTH - indent);
        screen.header(indent, &table)?;
        for (item, address) in items.iter().zip(&addresses) {
            if let Some(address) = address.as_ref().and_then(Value::as_str) {
                screen.paragraph(INDENT, PLAIN, address)?;
            }
            screen.item(indent, &table, item, PLAIN)?;
        }
    }
    match report.total.connection_count as usize - shown.len() {
        0 => Ok(()),
        rest => {
            let line = format!("… and {} with less server time; see --top", plural(rest, "more connection"));
            screen.paragraph(INDENT, FAINT, &line)
        }
    }
}
