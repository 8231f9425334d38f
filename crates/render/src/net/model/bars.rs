//! The predictions as bars in a terminal: throughput, and latency by whose time it is.

use std::io;

use anstyle::{AnsiColor, Style};
use waitscope_analysis::net::model::{Forecast, Prediction};

use super::{movement, rate_name, round_trip};
use crate::text::layout::bar;
use crate::text::screen::{BOLD, FAINT, PLAIN, Screen};

const LABEL: usize = 14;
const THROUGHPUT: usize = 30;
const LATENCY: usize = 48;

/// They differ in shade too, for terminals without colour.
const DATABASE: (Style, &str) = (AnsiColor::Green.on_default(), "█");
const CLIENT: (Style, &str) = (AnsiColor::Yellow.on_default(), "▓");
const NETWORK: (Style, &str) = (AnsiColor::Cyan.on_default(), "░");

pub(super) fn write(screen: &mut Screen, forecast: &Forecast) -> io::Result<()> {
    let (measured, rows) = (&forecast.measured, forecast.rows());
    let most = |of: fn(&Prediction) -> f64| rows.iter().map(|(it, _)| of(it)).fold(0.0, f64::max);
    let (fastest, slowest) = (most(|it| it.per_second), most(|it| it.latency_s));
    // Each part with the time at which it ends, so that rounding does not add up.
    let processing = match measured.database_s {
        Some(database) => vec![(DATABASE, "database", database), (CLIENT, "client", measured.processing_s)],
        None => vec![(DATABASE, "processing", measured.processing_s)],
    };
    let network = if measured.network_s.is_some() { "network" } else { "added network" };
    let parts = |latency| processing.iter().copied().chain([(NETWORK, network, latency)]);

    let titles = format!("{:>LABEL$}  {:THROUGHPUT$}  Latency:", "Round trip", rate_name(measured.per));
    let key = parts(0.0)
        .flat_map(|((style, shade), name, _)| [(style, format!(" {shade}")), (FAINT, format!(" {name}"))]);
    screen.line(2, [(FAINT, titles)].into_iter().chain(key).collect())?;
    for (prediction, is_now) in rows {
        let label = match prediction.round_trip_s.map(round_trip) {
            Some(time) if is_now => format!("now {time}"),
            time => time.unwrap_or_else(|| movement(prediction, is_now)),
        };
        let throughput = bar(prediction.per_second / fastest, THROUGHPUT);
        let mut line = vec![
            (if is_now { BOLD } else { PLAIN }, format!("{label:>LABEL$}  ")),
            (AnsiColor::Blue.on_default(), format!("{throughput:THROUGHPUT$}  ")),
        ];
        let mut drawn = 0;
        for ((style, shade), _, end) in parts(prediction.latency_s) {
            let end = ((end / slowest * LATENCY as f64).round() as usize).clamp(drawn, LATENCY);
            line.push((style, shade.repeat(end - drawn)));
            drawn = end;
        }
        screen.line(2, line)?;
    }
    Ok(())
}
