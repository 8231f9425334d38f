//! What the screen would show of some seconds, as a block of plain lines.

use std::io::{self, Write};

use waitscope_analysis::Report;

use super::lists::{self, all_time};
use crate::text::layout::WIDTH;
use crate::text::screen::{BOLD, FAINT, PLAIN, Screen, WARNING};
use crate::text::table::Table;
use crate::units::seconds;

/// Each table has at most `most_rows`.
pub fn block(report: &Report, most_rows: usize, out: &mut dyn Write) -> io::Result<()> {
    let mut screen = Screen::new(out, false);
    let db_time = seconds(report.db_time_s.as_f64());
    screen.unwrapped(
        BOLD,
        &format!("{}: DB time {db_time}, {}", crate::header::time_range(report), lists::load(report)),
    )?;
    report
        .warnings
        .iter()
        .try_for_each(|warning| screen.paragraph(2, WARNING, &format!("Warning: {warning}")))?;
    report
        .findings
        .iter()
        .try_for_each(|it| screen.labelled(2, "! ", PLAIN, &format!("[{}] {}", it.kind, it.text)))?;
    let sections = [
        lists::waits(report),
        lists::statements(report, &report.statements, &all_time),
        lists::blocking(report.blocking.iter().filter(|tree| tree.still_blocked)),
        lists::devices(report),
    ];
    for section in sections.iter().filter(|section| !section.items.is_empty()) {
        let items = || section.items.iter().take(most_rows).map(|item| &item.values);
        let table = Table::fit(&section.columns, items(), WIDTH - 2);
        screen.header(2, &table)?;
        items().try_for_each(|item| screen.item(2, &table, item, PLAIN))?;
        if section.items.len() > most_rows {
            screen.paragraph(2, FAINT, &format!("… and {} more", section.items.len() - most_rows))?;
        }
    }
    let blocking = report.blocking.iter().filter(|tree| tree.still_blocked).take(most_rows);
    blocking
        .filter_map(|tree| tree.command.as_deref())
        .try_for_each(|command| screen.labelled(2, "To end it: ", PLAIN, command))?;
    screen.blank()
}
