//! Fitting the parts of the screen to its size.

use std::ops::Range;

use anstyle::Style;
use ratatui::Frame;
use waitscope_analysis::{Digest, Report};

use super::lines::{paint, paragraph, text};
use super::page::{Page, Tab, Target};
use super::{Overlay, Past, Top, details, overlays, tables};
use crate::heat::terminal::{self, Canvas};
use crate::text::screen::{BOLD, FAINT, PLAIN, WARNING};
use crate::text::table::Line;
use crate::units::plural;

const LEAST_SIZE: (usize, usize) = (40, 12);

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
        let mut lines = vec![self.title(past, &window, report, room)];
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
}
