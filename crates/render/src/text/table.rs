//! Lays out items under their columns, narrowing the widest until the table fits.

use anstyle::Style;
use serde_json::Value;

use super::layout::{bar, shorten, width};
use crate::columns::{Column, Unit};
use crate::printable;
use crate::units;

const GAP: &str = "  ";
const BAR_WIDTH: usize = 12;

/// A line as pieces, each in its own style.
pub(crate) type Line = Vec<(Style, String)>;

pub(crate) fn line_width(line: &Line) -> usize {
    line.iter().map(|(_, text)| width(text)).sum()
}

/// `None` if the item has no such value.
pub(crate) fn cell(column: &Column, item: &Value) -> Option<String> {
    let value = column.read(item);
    Some(match column.unit {
        Unit::Text | Unit::Figure => printable(value.as_str()?),
        Unit::Seconds if column.key == "seconds" && item["estimated"] == true => {
            format!("~{}", units::seconds(value.as_f64()?))
        }
        Unit::Seconds => units::seconds(value.as_f64()?),
        Unit::Average => {
            let (value, mark) = (value.as_f64()?, if item["estimated"] == true { "~" } else { "" });
            format!(
                "{mark}{}",
                if value < 1000.0 { units::three_digits(value) } else { units::count(value.round()) }
            )
        }
        Unit::Count => units::count(value.as_f64()?),
        Unit::Bytes => units::bytes(value.as_f64()?),
        Unit::Share => units::share(value.as_f64()?),
        Unit::Bar => bar(value.as_f64().filter(|_| item["kind"].is_string())?, BAR_WIDTH),
    })
}

/// Holds only the columns that some item has a value for.
pub(crate) struct Table(Vec<(Column, usize)>);

impl Table {
    pub fn fit<'a>(columns: &[Column], items: impl Iterator<Item = &'a Value> + Clone, room: usize) -> Self {
        let natural = |column: &Column| {
            let widest =
                items.clone().filter_map(|item| cell(column, item)).map(|text| width(&text)).max()?;
            Some((
                *column,
                if column.unit == Unit::Bar { BAR_WIDTH } else { widest.max(width(column.title)) },
            ))
        };
        let mut columns: Vec<_> = columns.iter().filter_map(natural).collect();
        columns.iter_mut().for_each(|(_, width)| *width = room.min(*width));
        while columns.iter().map(|(_, width)| width + GAP.len()).sum::<usize>() > room + GAP.len() {
            // Names give way before figures and ids do.
            let yields =
                |column: &Column| column.unit == Unit::Text && !matches!(column.key, "id" | "process");
            let Some((_, widest)) =
                columns.iter_mut().max_by_key(|(column, width)| (yields(column) && *width > 4, *width))
            else {
                break;
            };
            *widest -= 1;
        }
        Self(columns)
    }

    pub fn header(&self, style: Style) -> Line {
        self.arrange(|column| (style, column.title.to_owned()))
    }

    pub fn line(&self, item: &Value, style: Style, bar_style: Style) -> Line {
        // A part has no class, and its long name can use that room.
        if let [(name, room), (Column { key: "class", .. }, more), rest @ ..] = &self.0[..]
            && item["class"].is_null()
        {
            let columns = std::iter::once((*name, room + GAP.len() + more)).chain(rest.iter().copied());
            return Self(columns.collect()).line(item, style, bar_style);
        }
        self.arrange(|column| match cell(column, item).unwrap_or_default() {
            text if column.unit == Unit::Bar => (bar_style, text),
            text => (style, text),
        })
    }

    fn arrange(&self, content: impl Fn(&Column) -> (Style, String)) -> Line {
        let pieces = self.0.iter().enumerate().map(|(position, (column, room))| {
            let (style, text) = content(column);
            let text = shorten(&text, *room);
            let (gap, padding) =
                (if position == 0 { "" } else { GAP }, " ".repeat(room.saturating_sub(width(&text))));
            match column.unit {
                Unit::Text | Unit::Bar => (style, format!("{gap}{text}{padding}")),
                _ => (style, format!("{gap}{padding}{text}")),
            }
        });
        pieces.collect()
    }
}
