//! Scrolling a page's tables, so that the cursor stays in view.

use anstyle::Style;

use super::lines::{ALARM, INVERTED};
use super::page::{Place, Section};
use crate::text::screen::{BOLD, FAINT, PLAIN};
use crate::text::table::{Line, Table, line_width};

#[derive(Clone, Copy, PartialEq)]
enum Entry {
    Space,
    Header,
    Item(usize),
}

/// Each with its section. A lone table's header is none, since it stays in place.
fn entries(sections: &[Section]) -> Vec<(usize, Entry)> {
    let of_section = |(at, section): (usize, &Section)| {
        let opening = [Entry::Space, Entry::Header].into_iter().skip(if sections.len() == 1 {
            2
        } else {
            (at == 0).into()
        });
        opening.chain((0..section.items.len()).map(Entry::Item)).map(move |entry| (at, entry))
    };
    sections.iter().enumerate().flat_map(of_section).collect()
}

fn header(section: &Section, table: &Table, place: &Place) -> Line {
    let sorted = place.sort.and_then(|at| section.sortable().nth(at)).map(|column| column.title);
    let mark = |(style, title): (Style, String)| {
        (if Some(title.trim()) == sorted { BOLD.invert() } else { style }, title)
    };
    table.header(FAINT.underline()).into_iter().map(mark).collect()
}

pub(super) fn lines(sections: &[Section], place: &mut Place, (room, height): (usize, usize)) -> Vec<Line> {
    let (entries, is_lone) = (entries(sections), sections.len() == 1);
    let mut items = entries.iter().enumerate().filter(|(_, entry)| matches!(entry.1, Entry::Item(_)));
    let (cursor, height) =
        (items.nth(place.row).map_or(0, |it| it.0), height.saturating_sub(is_lone.into()).max(1));
    let first = place
        .scrolled
        .min(cursor.saturating_sub((!is_lone).into()))
        .min(entries.len().saturating_sub(height));
    place.scrolled = first.max((cursor + 1).saturating_sub(height));

    let mut lines = Vec::new();
    for group in
        entries[place.scrolled..entries.len().min(place.scrolled + height)].chunk_by(|a, b| a.0 == b.0)
    {
        let section = &sections[group[0].0];
        let values = |entry| if let Entry::Item(at) = entry { Some(&section.items[at].values) } else { None };
        let table = Table::fit(&section.columns, group.iter().filter_map(|it| values(it.1)), room);
        lines.extend(is_lone.then(|| header(section, &table, place)));
        for &entry in group {
            let Some(values) = values(entry.1) else {
                lines.push(if entry.1 == Entry::Header {
                    header(section, &table, place)
                } else {
                    Line::new()
                });
                continue;
            };
            let style = if entry == entries[cursor] {
                INVERTED
            } else if values["is_head"] == true {
                ALARM
            } else {
                PLAIN
            };
            let mut line = table.line(values, style, style);
            line.push((style, " ".repeat(room.saturating_sub(line_width(&line)))));
            lines.push(line);
        }
    }
    lines
}
