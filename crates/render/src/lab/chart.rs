//! Bars from zero, each with its confidence interval drawn over its end.

use std::io;

use anstyle::AnsiColor;
use waitscope_analysis::estimate::Estimate;

use crate::printable;
use crate::text::layout::{WIDTH, bar, shorten, width};
use crate::text::screen::{FAINT, PLAIN, Screen};

const WIDEST_LABEL: usize = 34;
const LONGEST_BAR: usize = 50;

/// The value, and its interval as a share of it.
pub(crate) fn with_margin(estimate: Estimate, unit: impl Fn(f64) -> String) -> String {
    match estimate.high.filter(|_| estimate.value > 0.0) {
        Some(high) => format!("{} ±{:.0}%", unit(estimate.value), (high / estimate.value - 1.0) * 100.0),
        None => unit(estimate.value),
    }
}

/// The bar is solid as far as the figure surely reaches, and `├──●──┤` is its interval and its mean.
fn draw(estimate: Estimate, most: f64, room: usize) -> (String, String) {
    let cell = |value: f64| ((value / most).clamp(0.0, 1.0) * (room - 1) as f64).round() as usize;
    let Some((low, high)) = estimate.low.zip(estimate.high) else {
        return (bar(estimate.value / most, room), String::new());
    };
    let (from, mean, to) = (cell(low), cell(estimate.value), cell(high));
    let mark = |at| match at {
        _ if at == mean => '●',
        _ if at == from && low >= 0.0 => '├',
        _ if at == to => {
            if high > most {
                '→'
            } else {
                '┤'
            }
        }
        _ => '─',
    };
    ("█".repeat(from), (from..=to).map(mark).collect())
}

pub(crate) fn chart(
    screen: &mut Screen,
    title: &str,
    bars: &[(String, Estimate)],
    unit: impl Fn(f64) -> String,
) -> io::Result<()> {
    let largest = |of: fn(&Estimate) -> f64| bars.iter().map(|(_, it)| of(it)).fold(0.0, f64::max);
    // One wide interval must not squeeze every bar.
    let most = largest(|it| it.high.unwrap_or(it.value)).min(1.5 * largest(|it| it.value));
    if most <= 0.0 {
        return Ok(());
    }
    screen.heading(title)?;
    let rows: Vec<_> = (bars.iter())
        .map(|(label, it)| (shorten(&printable(label), WIDEST_LABEL), unit(it.value), *it))
        .collect();
    let label_room = rows.iter().map(|(label, ..)| width(label)).max().unwrap_or(0);
    let figure_room = rows.iter().map(|(_, figure, _)| width(figure)).max().unwrap_or(0);
    let room = WIDTH.saturating_sub(6 + label_room + figure_room).clamp(2, LONGEST_BAR);
    for (label, figure, estimate) in rows {
        let padding = " ".repeat(label_room + figure_room - width(&label) - width(&figure));
        let (solid, interval) = draw(estimate, most, room);
        let words = (PLAIN, format!("{label}  {padding}{figure}  "));
        screen.line(2, vec![words, (AnsiColor::Blue.on_default(), solid), (PLAIN, interval)])?;
    }
    match bars.iter().any(|(_, it)| it.low.is_some()) {
        true => {
            screen.paragraph(2, FAINT, "● is the mean of the runs, and ├──┤ its 95% confidence interval.")
        }
        false => screen.paragraph(2, FAINT, "One run gives no confidence interval. Raise --repeats."),
    }
}
