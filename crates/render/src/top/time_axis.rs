//! Which seconds the chart shows, and how they are marked.

use std::ops::Range;

use waitscope_analysis::heat::Moment;
use waitscope_analysis::{Report, Seconds};

use super::chart::{Chart, MARGIN};
use super::lines::{spread, text};
use super::{Past, Top, lists};
use crate::text::layout::width;
use crate::text::screen::{BOLD, FAINT, PLAIN};
use crate::text::table::{Line, line_width};
use crate::units::seconds;

/// The time at the start of this second.
pub(super) fn clock(report: &Report, second: i64, form: &str) -> String {
    let offset = Seconds(i128::from(second) * 1_000_000_000);
    let end = Moment { offset: report.to_offset_s, time: report.to };
    match end.earlier_by(Seconds(end.offset.0 - offset.0)).time {
        Some(time) => time.zone.to_datetime(time.instant).strftime(form).to_string(),
        None => format!("{second} s"),
    }
}

impl Top {
    /// The seconds that `columns` columns have room for. Some time after the window is shown, if there is any.
    fn seconds_in_view(&self, past: &dyn Past, window: &Range<i64>, columns: usize) -> Range<i64> {
        let (zoom, columns, extent) = (self.zoom(), columns as i64, past.extent());
        let end = (window.end + columns / 4 * zoom).max(extent.start + columns * zoom).min(extent.end);
        let end = (end + zoom - 1).div_euclid(zoom) * zoom;
        end - columns * zoom..end
    }

    pub(super) fn chart(
        &mut self,
        past: &dyn Past,
        window: &Range<i64>,
        report: &Report,
        (room, height): (usize, usize),
    ) -> Vec<Line> {
        let load = format!(
            "{} over {}",
            lists::load(report),
            seconds(report.duration_s.as_f64()).replace(".00 ", " ")
        );
        if height < 3 {
            return vec![text(PLAIN, &load, room)];
        }
        let (zoom, range) = (self.zoom(), self.seconds_in_view(past, window, room - MARGIN));
        let digests = self.sight.digests(past, range.start..range.end.min(past.extent().end), &self.filter);
        let chart = Chart::new(digests, range.clone(), zoom, self.color);
        let mut legend = chart.legend();
        while line_width(&legend) + width(&load) >= room && !legend.is_empty() {
            legend.truncate(legend.len() - 2);
        }
        let mut axis = vec![(FAINT, format!("{:>MARGIN$}", "└"))];
        let is_inside = |second: i64| second + zoom > window.start && second < window.end;
        let mut columns = range.clone().step_by(zoom as usize).peekable();
        while let Some(second) = columns.next() {
            let label = (second.rem_euclid(20 * zoom) == 0 && second >= past.extent().start)
                .then(|| clock(report, second, "%T"));
            let fits = |label: &String| {
                (0..=width(label) as i64)
                    .all(|at| !is_inside(second + at * zoom) && second + at * zoom < range.end)
            };
            axis.push(match label.filter(fits) {
                Some(label) => {
                    columns.nth(width(&label) - 1);
                    (FAINT, format!("┴{label}"))
                }
                None if is_inside(second) => (BOLD, "━".to_owned()),
                None => (FAINT, "─".to_owned()),
            });
        }
        [spread((PLAIN, &load), legend, room)]
            .into_iter()
            .chain(chart.lines(height, report.cpus))
            .chain([axis])
            .collect()
    }
}
