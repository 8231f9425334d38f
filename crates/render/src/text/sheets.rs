//! Writes the tables of a trace or an AWR report.

use std::io;

use super::layout::WIDTH;
use super::screen::{FAINT, PLAIN, Screen};
use super::table::Table;
use crate::sheets::Sheet;
use crate::units::plural;

/// Of a table under a statement. A plan may have thousands.
const MOST_LINES: usize = 40;

fn write(screen: &mut Screen, sheet: &Sheet, indent: usize, most: usize) -> io::Result<()> {
    let (shown, rest) = super::profile::split(&sheet.items, most);
    let table = Table::fit(sheet.columns, shown.iter(), WIDTH - indent);
    screen.header(indent, &table)?;
    shown.iter().try_for_each(|item| screen.item(indent, &table, item, PLAIN))?;
    match rest.len() {
        0 => Ok(()),
        rest => screen.paragraph(
            indent,
            FAINT,
            &format!("… and {} in the HTML and JSON reports", plural(rest, "more line")),
        ),
    }
}

pub(crate) fn section(screen: &mut Screen, sheet: &Sheet) -> io::Result<()> {
    screen.heading(&sheet.title)?;
    write(screen, sheet, 2, usize::MAX)
}

pub(super) fn under_statement(screen: &mut Screen, sheet: &Sheet) -> io::Result<()> {
    screen.blank()?;
    screen.paragraph(4, PLAIN, &sheet.title)?;
    write(screen, sheet, 6, MOST_LINES)
}
