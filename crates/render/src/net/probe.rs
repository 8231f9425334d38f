//! The methods of a probe side by side, and why they differ.

use std::io::{self, Write};

use serde_json::json;
use waitscope_analysis::net::probe::{Measurement, Probe, Served, Status, Throughput, Transfer};

use crate::columns::{Column, Unit, column};
use crate::sheets::{counted, sheet};
use crate::text::screen::{BOLD, FAINT, PLAIN, Screen, WARNING};
use crate::text::sheets;
use crate::units::{bytes, plural, seconds, three_digits};

const FEW: usize = 10;
const METHODS: &[Column] = &[
    column("name", "Method", Unit::Text, "How the round trip was made"),
    counted("sent", "Sent", "The round trips that were tried"),
    column("loss", "Loss", Unit::Share, "Those with no answer, or for which TCP had to send again"),
    column("min_s", "Min", Unit::Seconds, "The shortest"),
    column("p50_s", "p50", Unit::Seconds, "Half took at most this long"),
    column("p99_s", "p99", Unit::Seconds, "99% took at most this long"),
    column("max_s", "Max", Unit::Seconds, "The longest"),
    column("remark", "", Unit::Text, ""),
];

pub fn text(probe: &Probe, color: bool, out: &mut dyn Write) -> io::Result<()> {
    let screen = &mut Screen::new(out, color);
    screen.paragraph(0, if probe.round_trip_s.is_some() { BOLD } else { WARNING }, &verdict(probe))?;

    let rows = probe.methods.iter().map(|measured| {
        let mut row = json!(measured);
        row["sent"] = json!(Some(measured.sent).filter(|&sent| sent > 0));
        row["remark"] = json!(remark(measured));
        row
    });
    sheet(title(probe), METHODS, rows).iter().try_for_each(|it| sheets::section(screen, it))?;
    if let Some(throughput) = probe.throughput {
        screen.blank()?;
        screen.paragraph(2, PLAIN, &rates(throughput))?;
    }

    let reasons: Vec<_> = probe.methods.iter().filter_map(reason).collect();
    list(screen, "Not measured", &reasons)?;
    list(screen, "Why they differ", &probe.explanations)?;
    screen.blank()?;
    let rule =
        "Only the last two predict an application: they carry data to a process on an open connection.";
    [rule].into_iter().chain(probe.footprint.as_deref()).try_for_each(|note| screen.paragraph(0, FAINT, note))
}

fn verdict(probe: &Probe) -> String {
    match probe.round_trip_s.zip(probe.round_trip_method.map(|method| probe.method(method))) {
        Some((time, Measurement { name, sent, .. })) => {
            let doubt = if *sent < FEW { format!("; only {sent} sent") } else { String::new() };
            format!("An application here pays about {} for each round trip ({name}{doubt}).", seconds(time))
        }
        None if probe.has_answers() => {
            "The host answers, but no method that predicts an application did.".into()
        }
        None => "Nothing was answered.".into(),
    }
}

fn title(Probe { setting, .. }: &Probe) -> String {
    let address =
        if setting.host == setting.address { String::new() } else { format!(" ({})", setting.address) };
    format!("Round trips to {}{address}, port {}", setting.host, setting.port)
}

fn remark(measured: &Measurement) -> &'static str {
    match measured.status {
        Status::Measured if measured.reason.is_some() => "ended early",
        Status::Measured if measured.predicts_application => "predicts",
        Status::Measured => "only a hint",
        Status::NoAnswer => "no answer",
        Status::Unprivileged => "not allowed",
        Status::Skipped => "not tried",
        Status::Failed => "failed",
    }
}

fn reason(measured: &Measurement) -> Option<String> {
    let after = match measured.status {
        Status::Measured => format!(", after {}", plural(measured.sent, "round trip")),
        _ => String::new(),
    };
    Some(format!("{}{after}: {}.", measured.name, measured.reason.as_ref()?.trim_end_matches('.')))
}

fn rates(Throughput { to_host, from_host }: Throughput) -> String {
    let rate = |transfer: Option<Transfer>| match transfer {
        Some(Transfer { bytes_per_s, .. }) => {
            let (size, unit) = if bytes_per_s < 125e6 { (1e6, "Mbit/s") } else { (1e9, "Gbit/s") };
            format!("{}/s ({} {unit})", bytes(bytes_per_s), three_digits(bytes_per_s * 8.0 / size))
        }
        None => "too little to time".to_owned(),
    };
    format!("One connection carries {} there, and {} back.", rate(to_host), rate(from_host))
}

fn list(screen: &mut Screen, title: &str, items: &[String]) -> io::Result<()> {
    if !items.is_empty() {
        screen.heading(title)?;
    }
    items.iter().try_for_each(|item| screen.labelled(2, "- ", PLAIN, item))
}

pub fn served(served: &Served, out: &mut dyn Write) -> io::Result<()> {
    let mut line = format!(
        "Served {} on {}: {} received, {} sent.",
        plural(served.connections as usize, "connection"),
        served.address,
        bytes(served.received_bytes as f64),
        bytes(served.sent_bytes as f64)
    );
    if served.turned_away > 0 {
        line += &format!(" It had no room for {}.", plural(served.turned_away as usize, "other"));
    }
    Screen::new(out, false).paragraph(0, PLAIN, &line)
}
