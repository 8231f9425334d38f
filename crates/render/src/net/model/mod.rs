//! `net model`'s tables and charts.

mod bars;
mod svg;

use std::io::{self, Write};

use serde_json::{Value, json};
pub use svg::svg;
use waitscope_analysis::net::model::{Baseline, Fit, Forecast, Model, Origin, Per, Prediction};

use crate::columns::{Column, Unit, column};
use crate::text::layout::WIDTH;
use crate::text::screen::{BOLD, FAINT, PLAIN, Screen};
use crate::text::table::Table;
use crate::units::{count, plural, seconds, share, three_digits};

const fn figure(key: &'static str, title: &'static str) -> Column {
    column(key, title, Unit::Figure, "")
}

const FIT: &[Column] = &[
    figure("round_trip", "Round trip"),
    figure("rate", "TPS"),
    figure("latency", "Latency"),
    figure("processing", "Processing"),
    figure("model", "Model's TPS"),
    figure("error", "Error"),
];

fn prediction_columns(per: Per) -> [Column; 8] {
    [
        figure("round_trip", "Round trip"),
        figure("added", "Move"),
        figure("latency", "Latency"),
        column("network", "Network", Unit::Share, ""),
        figure("rate", rate_name(per)),
        figure("change", "Change"),
        figure("busy", "Busy sessions"),
        column("whole_run_s", "Whole run", Unit::Seconds, ""),
    ]
}

fn rate_name(per: Per) -> &'static str {
    if per == Per::Transaction { "TPS" } else { "Calls/s" }
}

/// Milliseconds up to a second, so that the figures of a column can be compared at a glance.
fn time(value: f64) -> String {
    match value.abs() {
        0.0 => "0 ms".to_owned(),
        ..0.000_099_5 => format!("{:.3} ms", value * 1e3),
        ..0.9995 => format!("{} ms", three_digits(value * 1e3)),
        _ => seconds(value),
    }
}

/// Its third decimal counts, since it is multiplied.
fn round_trip(value: f64) -> String {
    if value > 0.0 && value < 0.000_999_5 { format!("{:.3} ms", value * 1e3) } else { time(value) }
}

fn amount(value: f64) -> String {
    match value {
        0.0 | 99.95.. => count(value.round()),
        ..0.1 if value > 0.0 => format!("{value:.*}", (1.0 - value.log10().floor()).min(9.0) as usize),
        _ => three_digits(value),
    }
}

/// As [`amount`], with no decimals on a whole number.
fn counted(value: f64, noun: &str) -> String {
    match (value - value.round()).abs() < 0.005 && value >= 0.5 {
        true => plural(value.round() as usize, noun),
        false => format!("{} {noun}s", amount(value)),
    }
}

fn signed_share(value: f64) -> String {
    format!("{:+.1}%", value * 100.0)
}

fn movement(prediction: &Prediction, is_now: bool) -> String {
    let sign = if prediction.added_s < 0.0 { '-' } else { '+' };
    if is_now { "now".to_owned() } else { format!("{sign}{}", round_trip(prediction.added_s.abs())) }
}

/// `most` is the number of clients to show.
pub fn text(model: &Model, most: usize, color: bool, out: &mut dyn Write) -> io::Result<()> {
    let screen = &mut Screen::new(out, color);
    screen.paragraph(0, BOLD, "Latency and throughput at other round-trip times")?;
    if !model.filters.is_empty() {
        screen.paragraph(0, PLAIN, &format!("Only {}", model.filters.join(" ")))?;
    }
    model.clients.iter().take(most).try_for_each(|it| forecast(screen, it))?;
    for withheld in model.not_predicted.iter().take(most) {
        screen.heading(&withheld.name)?;
        screen.paragraph(2, PLAIN, &withheld.reason)?;
    }
    let rest = model.clients.len().saturating_sub(most) + model.not_predicted.len().saturating_sub(most);
    if rest > 0 {
        screen.blank()?;
        let rest = plural(rest, "less busy client");
        screen.paragraph(
            0,
            FAINT,
            &format!("… and {rest}. Choose with --application or --address, or raise --top."),
        )?;
    }
    if !model.clients.is_empty() {
        screen.heading("Assumptions")?;
        model.assumptions.iter().try_for_each(|it| screen.labelled(2, "- ", PLAIN, it))?;
    }
    Ok(())
}

fn forecast(screen: &mut Screen, forecast: &Forecast) -> io::Result<()> {
    let measured = &forecast.measured;
    screen.heading(&forecast.name)?;
    for (label, fact) in facts(forecast) {
        screen.labelled(2, &format!("{label:<13}"), PLAIN, &fact)?;
    }
    forecast.fit.iter().try_for_each(|it| fit(screen, it))?;
    screen.blank()?;
    let (trips, whose) = match (measured.per, measured.count) {
        (Per::Call, Some(calls)) => (calls, "these calls in all"),
        _ => (measured.round_trips, "a transaction"),
    };
    screen.paragraph(
        2,
        BOLD,
        &format!("Each millisecond of round trip adds {} to {whose}.", time(trips / 1e3)),
    )?;
    let item = |(prediction, is_now): (&Prediction, bool)| {
        json!({
            "round_trip": prediction.round_trip_s.map(round_trip),
            "added": movement(prediction, is_now),
            "latency": time(prediction.latency_s),
            "network": prediction.network_s.map(|it| it / prediction.latency_s),
            "rate": amount(prediction.per_second),
            "change": (!is_now).then(|| signed_share(prediction.relative_throughput - 1.0)),
            "busy": amount(prediction.busy_sessions),
            "whole_run_s": prediction.whole_run_s,
            "now": is_now,
        })
    };
    table(screen, &prediction_columns(measured.per), forecast.rows().into_iter().map(item).collect())?;
    screen.blank()?;
    bars::write(screen, forecast)?;
    if !forecast.notes.is_empty() {
        screen.blank()?;
    }
    forecast.notes.iter().try_for_each(|note| screen.labelled(2, "- ", PLAIN, note))
}

fn table(screen: &mut Screen, columns: &[Column], items: Vec<Value>) -> io::Result<()> {
    let table = Table::fit(columns, items.iter(), WIDTH - 2);
    screen.blank()?;
    screen.header(2, &table)?;
    items
        .iter()
        .try_for_each(|item| screen.item(2, &table, item, if item["now"] == true { BOLD } else { PLAIN }))
}

/// What was measured, as labels and sentences.
fn facts(Forecast { measured, now, fit, .. }: &Forecast) -> [(&'static str, String); 4] {
    let Baseline { per, sessions, database_s, client_s, processing_s, .. } = *measured;
    let (noun, sessions) = (per.noun(), counted(sessions, "session"));
    let rate = format!("{} a second, {} each, from {sessions}", amount(now.per_second), time(now.latency_s));
    let work = match (fit, measured.count.zip(measured.duration_s)) {
        (Some(fit), _) => format!("at {} round-trip times, each with {sessions}", fit.points.len()),
        (None, Some((all, length))) => format!("{} in {}: {rate}", counted(all, noun), seconds(length)),
        (None, None) => format!("transactions at {rate}"),
    };
    let how = if measured.round_trips_are_stated { "as stated" } else { "as counted" };
    let trips = match per {
        Per::Transaction => {
            format!("{} for each transaction, {how}", counted(measured.round_trips, "round trip"))
        }
        Per::Call => "one round trip for each call".to_owned(),
    };
    let origin = |origin| match origin {
        Origin::Kernel => "the least that the kernel timed",
        Origin::Floor => "estimated from the floor of the waits for the client",
        Origin::Packets => "as the packets show it",
        Origin::UnixSocket => "on a Unix socket",
        Origin::Stated if fit.is_some() => "the first that was stated",
        Origin::Stated => "as stated",
    };
    let present = measured.round_trip_s.zip(measured.round_trip_from);
    let present =
        present.map_or("not known".to_owned(), |(it, from)| format!("{}, {}", round_trip(it), origin(from)));
    let parts = match database_s.zip(client_s) {
        Some((database, client)) => {
            format!(": {} in the database, about {} in the client", time(database), time(client))
        }
        None if fit.is_some() => ", in the database and the client: the measurements' mean".to_owned(),
        None => ", in the database and the client".to_owned(),
    };
    let processing = format!("{} for each {noun}{parts}", time(processing_s));
    [("Measured", work), ("Calls", trips), ("Round trip", present), ("Processing", processing)]
}

fn fit(screen: &mut Screen, fit: &Fit) -> io::Result<()> {
    let items = fit.points.iter().map(|point| {
        json!({
            "round_trip": round_trip(point.round_trip_s),
            "rate": amount(point.per_second),
            "latency": time(point.latency_s),
            "processing": time(point.processing_s),
            "model": amount(point.model_per_second),
            "error": signed_share(point.error),
        })
    });
    table(screen, FIT, items.collect())?;
    let slope = fit.implied_round_trips.map_or(String::new(), |implied| {
        format!(" Latency rises as if a transaction had {} round trips.", three_digits(implied))
    });
    screen.blank()?;
    screen.paragraph(
        2,
        PLAIN,
        &format!("The model is within {} of every measurement.{slope}", share(fit.worst_error())),
    )
}
