//! The model's curves as a picture: throughput and latency against the round-trip time.

use std::io::{self, Write};

use waitscope_analysis::net::model::{Forecast, Model, Prediction};

use super::{amount, facts, rate_name, round_trip, time};
use crate::escape::Markup;
use crate::text::layout::wrap;

const WIDTH: f64 = 1000.0;
const MARGIN: f64 = 20.0;
const LINE: f64 = 18.0;
const LINE_CHARACTERS: usize = 140;
/// Of each plot, and the room for the labels to its left.
const PLOT: (f64, f64) = (380.0, 220.0);
const AXIS: f64 = 90.0;
const CURVE_STEPS: u32 = 200;
const COLOR: &str = "#0969da";

#[derive(Default)]
struct Page {
    elements: Vec<String>,
    /// How far down it is filled.
    bottom: f64,
}

struct Curve {
    title: String,
    of: fn(&Prediction) -> f64,
    format: fn(f64) -> String,
    /// Typed measurements, by round-trip time.
    measured: Vec<(f64, f64)>,
}

/// From 0 to at least `most`, in a few steps of 1, 2 or 5.
fn ticks(most: f64) -> Vec<f64> {
    let most = most.max(1e-6);
    let power = 10f64.powf((most / 5.0).log10().floor());
    let step = [1.0, 2.0, 5.0]
        .map(|it| it * power)
        .into_iter()
        .find(|step| most / step <= 6.0)
        .unwrap_or(10.0 * power);
    (0..=(most / step - 1e-9).ceil().clamp(1.0, 6.0) as u32).map(|at| f64::from(at) * step).collect()
}

impl Page {
    fn label(&mut self, (x, y): (f64, f64), anchor: &str, text: &str) {
        self.elements
            .push(format!(r#"<text x="{x:.1}" y="{y:.1}" text-anchor="{anchor}">{}</text>"#, Markup(text)));
    }

    fn heading(&mut self, text: &str) {
        self.bottom += 2.0 * LINE;
        let y = self.bottom;
        self.elements.push(format!(
            r#"<text x="{MARGIN}" y="{y}" font-size="15" font-weight="bold">{}</text>"#,
            Markup(text)
        ));
    }

    fn paragraph(&mut self, text: &str) {
        for line in wrap(text, LINE_CHARACTERS, 4) {
            self.bottom += LINE;
            self.label((MARGIN, self.bottom), "start", &line);
        }
    }

    fn plot(&mut self, left: f64, forecast: &Forecast, curve: &Curve) {
        let (rows, present) = (forecast.rows(), forecast.measured.round_trip_s);
        let (now, top) = (present.unwrap_or(0.0), self.bottom);
        let farthest =
            rows.iter().map(|(it, _)| now + it.added_s).chain(curve.measured.iter().map(|it| it.0));
        let across = ticks(farthest.fold(0.0, f64::max));
        let right = across[across.len() - 1];
        // Throughput falls most steeply at first, so the steps are finest there.
        let steps = (0..=CURVE_STEPS).map(|step| right * (f64::from(step) / f64::from(CURVE_STEPS)).powi(2));
        let points: Vec<_> = steps.map(|at| (at, (curve.of)(&forecast.measured.predict(at - now)))).collect();
        let up = ticks(points.iter().chain(&curve.measured).map(|it| it.1).fold(0.0, f64::max));
        let place = |(at, value): (f64, f64)| {
            (left + PLOT.0 * at / right, top + PLOT.1 * (1.0 - value / up[up.len() - 1]))
        };

        self.label((left, top - 10.0), "start", &curve.title);
        for &value in &up {
            let (x, y) = place((0.0, value));
            self.elements.push(format!(r##"<path d="M{x:.1} {y:.1}h{}" stroke="#d0d7de"/>"##, PLOT.0));
            self.label((x - 8.0, y + 4.0), "end", &(curve.format)(value));
        }
        for &at in &across {
            let (x, y) = place((at, 0.0));
            self.label((x, y + LINE), "middle", &round_trip(at));
        }
        let axis = if present.is_some() { "Round trip" } else { "Added round trip" };
        self.label((left + PLOT.0 / 2.0, top + PLOT.1 + 2.0 * LINE), "middle", axis);
        let line: Vec<_> = points.into_iter().map(place).map(|(x, y)| format!("{x:.1},{y:.1}")).collect();
        self.elements.push(format!(
            r#"<polyline points="{}" fill="none" stroke="{COLOR}" stroke-width="2"/>"#,
            line.join(" ")
        ));

        let predicted = rows.iter().map(|&(it, is_now)| {
            ((now + it.added_s, (curve.of)(it)), if is_now { "#1f2328" } else { COLOR })
        });
        for (point, color) in predicted.chain(curve.measured.iter().map(|&it| (it, "#e16f24"))) {
            let ((x, y), at, value) = (place(point), round_trip(point.0), (curve.format)(point.1));
            self.elements.push(format!(r#"<circle cx="{x:.1}" cy="{y:.1}" r="4" fill="{color}"><title>{at}: {value}</title></circle>"#));
        }
    }

    fn forecast(&mut self, forecast: &Forecast) {
        self.heading(&forecast.name);
        facts(forecast).iter().for_each(|(label, fact)| self.paragraph(&format!("{label}: {fact}")));
        let (per, points) = (forecast.measured.per, || forecast.fit.iter().flat_map(|fit| &fit.points));
        let throughput = Curve {
            title: format!("Throughput, {}", rate_name(per)),
            of: |it| it.per_second,
            format: amount,
            measured: points().map(|it| (it.round_trip_s, it.per_second)).collect(),
        };
        let latency = Curve {
            title: format!("Latency of a {}", per.noun()),
            of: |it| it.latency_s,
            format: time,
            measured: points().map(|it| (it.round_trip_s, it.latency_s)).collect(),
        };
        self.bottom += 2.5 * LINE;
        self.plot(AXIS, forecast, &throughput);
        self.plot(WIDTH / 2.0 + AXIS - MARGIN / 2.0, forecast, &latency);
        self.bottom += PLOT.1 + 2.5 * LINE;
        let typed = if forecast.fit.is_some() { ", and orange what was measured" } else { "" };
        self.paragraph(&format!("Black is the present, blue is predicted{typed}."));
        forecast.notes.iter().for_each(|note| self.paragraph(note));
    }
}

/// `most` is the number of clients to show.
pub fn svg(model: &Model, most: usize, out: &mut dyn Write) -> io::Result<()> {
    let mut page = Page::default();
    model.warnings.iter().for_each(|warning| page.paragraph(&format!("Warning: {warning}")));
    model.clients.iter().take(most).for_each(|it| page.forecast(it));
    for withheld in model.not_predicted.iter().take(most) {
        page.heading(&withheld.name);
        page.paragraph(&withheld.reason);
    }
    if !model.clients.is_empty() {
        page.heading("Assumptions");
        model.assumptions.iter().for_each(|it| page.paragraph(it));
    }
    let (height, body) = (page.bottom + MARGIN, page.elements.join("\n"));
    writeln!(
        out,
        r##"<svg xmlns="http://www.w3.org/2000/svg" width="{WIDTH}" height="{height}" viewBox="0 0 {WIDTH} {height}" font-family="system-ui, sans-serif" font-size="12" fill="#1f2328">
<rect width="100%" height="100%" fill="#fff"/>
{body}
</svg>"##
    )
}
