//! The single lines around the tables: the title, the tabs and the hints.

use std::ops::Range;

use waitscope_analysis::Report;

use super::lines::{ALARM, INVERTED, spread, text};
use super::page::Tab;
use super::time_axis::clock;
use super::{Motion, Past, Top};
use crate::text::layout::width;
use crate::text::screen::{BOLD, FAINT, PLAIN, WARNING};
use crate::text::table::{Line, line_width};
use crate::{header, printable};

impl Top {
    pub(super) fn title(&self, past: &dyn Past, window: &Range<i64>, report: &Report, room: usize) -> Line {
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
        spread((BOLD, &title), vec![(PLAIN, time), state], room)
    }

    pub(super) fn tabs(&self, report: &Report, room: usize) -> Line {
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

    pub(super) fn footer(&mut self, room: usize) -> Line {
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
