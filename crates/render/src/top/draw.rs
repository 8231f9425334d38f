//! Fitting the parts of the screen to its size.

use std::ops::Range;

use anstyle::Style;
use ratatui::Frame;
use waitscope_analysis::heat::Moment;
use waitscope_analysis::{Digest, Report, Seconds};

use super::chart::{Chart, MARGIN};
use super::lines::{ALARM, INVERTED, paint, paragraph, spread, text};
use super::page::{Page, Tab, Target};
use super::{Motion, Overlay, Past, Top, details, lists, overlays, tables};
use crate::heat::terminal::{self, Canvas};
use crate::text::layout::width;
use crate::text::screen::{BOLD, FAINT, PLAIN, WARNING};
use crate::text::table::{Line, line_width};
use crate::units::{plural, seconds};
use crate::{header, printable};

const LEAST_SIZE: (usize, usize) = (40, 12);

/// The time at the start of this second.
fn clock(report: &Report, second: i64, form: &str) -> String {
    let offset = Seconds(i128::from(second) * 1_000_000_000);
    let end = Moment { offset: report.to_offset_s, time: report.to };
    match end.earlier_by(Seconds(end.offset.0 - offset.0)).time {
        Some(time) => time.zone.to_datetime(time.instant).strftime(form).to_string(),
        None => format!("{second} s"),
    }
}

impl Top {
    pub fn draw(&mut self, frame: &mut Frame, past: &dyn Past) {
        let area = frame.area();
        paint(self.lines(past, (area.width.into(), area.height.into())), self.color, frame);
    }

    fn lines(&mut self, past: &dyn Past, (room, height): (usize, usize)) -> Vec<Line> {
        if room < LEAST_SIZE.0 || height < LEAST_SIZE.1 {
            return vec![text(PLAIN, &format!("It needs {}x{}. q quits.", LEAST_SIZE.0, LEAST_SIZE.1), room)];
        }
        let mut lines = match self.window(past) {
            _ if self.overlay == Some(Overlay::Help) => return overlays::help(room),
            None => {
                vec![text(BOLD, "waitscope top", room), text(FAINT, "Waiting for the first second…", room)]
            }
            Some(window) => match self.sight.report(past, window.clone(), &self.filter, false) {
                Ok(report) if self.overlay.is_some() => return overlays::findings(&report, room),
                Ok(report) => self.screen(past, window, &report, (room, height - 1)),
                Err(error) => paragraph(WARNING, &error.to_string(), room, 4),
            },
        };
        lines.resize(height - 1, Line::new());
        lines.push(self.footer(room));
        lines
    }

    fn screen(
        &mut self,
        past: &dyn Past,
        window: Range<i64>,
        report: &Report,
        (room, height): (usize, usize),
    ) -> Vec<Line> {
        let state = match self.motion {
            Motion::Follows if !self.is_live => (INVERTED, " end ".to_owned()),
            Motion::Follows if self.idle_ticks >= self.patience() => {
                (ALARM.invert(), " no new data ".to_owned())
            }
            Motion::Follows => (BOLD, " live ".to_owned()),
            Motion::Plays => (BOLD, " replay ".to_owned()),
            Motion::Paused if window.end == past.extent().end && !self.is_live => {
                (INVERTED, " end ".to_owned())
            }
            Motion::Paused => (INVERTED, " paused ".to_owned()),
        };
        let time = clock(report, window.end, if self.is_live { "%T " } else { "%F %T " });
        let filters = report.filters.iter().map(|filter| format!("{filter}; ")).collect::<String>();
        let title = format!("{filters}{}", header::instances(&report.sources).join("; "));
        let mut lines = vec![spread((BOLD, &title), vec![(PLAIN, time), state], room)];
        let is_heat = self.tab == Tab::HeatMap;
        // An opened page needs the room more.
        let chart_height = if is_heat {
            0
        } else if self.opened.is_empty() {
            (height / 4).min(12)
        } else {
            (height.saturating_sub(23) / 3).min(12)
        };
        lines.extend(self.chart(past, &window, report, (room, chart_height)));
        let finding_lines = if height >= 36 {
            3
        } else if is_heat {
            0
        } else {
            2
        };
        lines.extend(overlays::headlines(report, room, finding_lines));
        lines.extend(
            report.warnings.first().map(|warning| text(WARNING, &format!("Warning: {warning}"), room)),
        );
        lines.push(self.tabs(report, room));
        let size = (room, height.saturating_sub(lines.len()));
        lines.extend(if is_heat {
            self.heat_map(past, &window, size)
        } else {
            self.page(past, window, report, size)
        });
        lines
    }

    /// The seconds that `columns` columns have room for. Some time after the window is shown, if there is any.
    fn seconds_in_view(&self, past: &dyn Past, window: &Range<i64>, columns: usize) -> Range<i64> {
        let (zoom, columns, extent) = (self.zoom(), columns as i64, past.extent());
        let end = (window.end + columns / 4 * zoom).max(extent.start + columns * zoom).min(extent.end);
        let end = (end + zoom - 1).div_euclid(zoom) * zoom;
        end - columns * zoom..end
    }

    fn chart(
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

    fn tabs(&self, report: &Report, room: usize) -> Line {
        if !self.opened.is_empty() {
            let way: Vec<_> = [self.tab.title().to_owned()]
                .into_iter()
                .chain(self.opened.iter().map(|(target, _)| target.title()))
                .collect();
            return text(INVERTED, &format!(" {} ", way[way.len().saturating_sub(4)..].join(" › ")), room);
        }
        let blocked: u64 =
            report.blocking.iter().filter(|tree| tree.still_blocked).map(|tree| tree.waiter_count).sum();
        let tab = |tab: Tab| {
            let is_alarm = tab == Tab::Blocking && blocked > 0;
            let title = match room {
                _ if tab == self.tab || room >= 80 => format!(" {}", tab.title()),
                60.. => format!(" {:.3}", tab.title()),
                _ => String::new(),
            };
            let count = if is_alarm { format!(" ({blocked})") } else { String::new() };
            (
                if tab == self.tab {
                    INVERTED
                } else if is_alarm {
                    ALARM
                } else {
                    PLAIN
                },
                format!(" {}{title}{count} ", tab as usize + 1),
            )
        };
        Tab::ALL.map(tab).into()
    }

    /// Keeps the cursor on the row that the user put it on.
    fn set_rows(&mut self, rows: Vec<(String, Option<Target>)>) {
        let place = self.place();
        let is_there = rows.get(place.row).map(|row| &row.0) == place.key.as_ref();
        let found = rows.iter().position(|row| Some(&row.0) == place.key.as_ref()).filter(|_| !is_there);
        place.row = found.unwrap_or(place.row).min(rows.len().saturating_sub(1));
        self.rows = rows;
    }

    fn page(
        &mut self,
        past: &dyn Past,
        window: Range<i64>,
        report: &Report,
        (room, height): (usize, usize),
    ) -> Vec<Line> {
        let Page { head, mut sections } = match self.opened.last() {
            Some((target, _)) => {
                let filter = details::narrowing(target, &self.filter);
                let narrowed = filter.and_then(|filter| self.sight.report(past, window, &filter, true).ok());
                details::of_target(target, report, narrowed.as_deref())
            }
            None => details::of_tab(self.tab, report),
        };
        let place = self.place().clone();
        sections.iter_mut().for_each(|section| section.arrange(&place));
        let titles =
            sections.iter().map(|section| section.sortable().map(|column| column.title).collect::<Vec<_>>());
        self.sortable = titles.rev().max_by_key(Vec::len).unwrap_or_default();
        sections.retain(|section| !section.items.is_empty());
        self.set_rows(
            sections
                .iter()
                .flat_map(|it| &it.items)
                .map(|item| (item.key.clone(), item.target.clone()))
                .collect(),
        );
        let paragraph = |(style, text, most): (Style, String, usize)| paragraph(style, &text, room, most);
        let mut lines: Vec<Line> = head.into_iter().flat_map(paragraph).take(height * 2 / 3).collect();
        self.rows_in_view = height.saturating_sub(lines.len() + 1).max(1);
        let size = (room, height - lines.len());
        lines.extend(tables::lines(&sections, self.place(), size));
        lines
    }

    fn heat_map(
        &mut self,
        past: &dyn Past,
        window: &Range<i64>,
        (room, height): (usize, usize),
    ) -> Vec<Line> {
        let zoom = self.zoom();
        let range = window.end - room as i64 * zoom..window.end;
        let mut maps =
            Digest::heat_maps(self.sight.digests(past, range, &self.filter).map(|(_, digest)| digest));
        let search = self.place().search.to_lowercase();
        maps.retain(|map| map.title.to_lowercase().contains(&search));
        self.set_rows(maps.iter().map(|map| (map.title.clone(), None)).collect());
        (self.rows_in_view, self.sortable) = (1, Vec::new());
        let (row, count) = (self.place().row, maps.len());
        let Some(mut map) = maps.into_iter().nth(row) else {
            return vec![text(FAINT, "No wait, request or call has ended in these seconds.", room)];
        };
        // So that the map does not change by itself.
        self.place().key = Some(map.title.clone());
        map.title += &format!("   ↑↓ {} of {}", row + 1, plural(count, "map"));
        let canvas = Canvas {
            width: room,
            height: Some(height),
            color: self.color,
            scrolls: zoom == 1,
            maxima: Default::default(),
        };
        terminal::with_sums(map, canvas)
    }

    fn footer(&mut self, room: usize) -> Line {
        let search = printable(&self.place().search);
        if self.is_typing {
            return vec![(BOLD, "Only rows with: ".to_owned()), (PLAIN, search), (INVERTED, " ".to_owned())];
        }
        if let Some(message) = &self.message {
            return text(WARNING.bold(), message, room);
        }
        let (filter, back) = (
            if search.is_empty() { "filter".to_owned() } else { format!("\"{search}\"") },
            !self.opened.is_empty() || !search.is_empty(),
        );
        let (column, is_reversed) = (self.place().sort, self.place().is_reversed);
        let sorted = column
            .and_then(|at| self.sortable.get(at))
            .map_or("sort".to_owned(), |title| format!("by {title}"));
        let sorted = if is_reversed { format!("{sorted}, reversed") } else { sorted };
        let pause = if self.motion == Motion::Paused { "go on" } else { "pause" };
        let hints = [
            ("?", "help"),
            ("q", "quit"),
            if back { ("Esc", "back") } else { ("Enter", "open") },
            ("/", &filter),
            ("s", &sorted),
            ("Space", pause),
            ("←→", "time"),
            ("w", "save"),
            ("f", "findings"),
            ("+-", "seconds"),
        ];
        let mut line = Line::new();
        for (keys, action) in hints {
            if line_width(&line) + width(keys) + 1 + width(action) <= room {
                line.extend([(BOLD, keys.to_owned()), (FAINT, format!(" {action}  "))]);
            }
        }
        line
    }
}
