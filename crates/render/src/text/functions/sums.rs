//! The table of functions.

use std::io::{self, Write};

use serde_json::{Value, json};
use waitscope_analysis::functions::FunctionSums;

use super::title;
use crate::{
    columns::{Column, Unit, column},
    text::{
        screen::{FAINT, PLAIN, Screen},
        table::Table,
    },
    units::seconds,
};

/// C++ names need more room than a report's lines have.
const WIDTH: usize = 160;

const COLUMNS: &[Column] = &[
    column("title", "Function", Unit::Text, ""),
    column("module", "In", Unit::Text, ""),
    column("calls", "Calls", Unit::Count, ""),
    column("total_s", "Total", Unit::Seconds, ""),
    column(
        "probes",
        "Probes",
        Unit::Figure,
        "the probes' own part of the total, estimated; self, mean and longest hold theirs too",
    ),
    column("self_s", "Self", Unit::Seconds, ""),
    column("mean_s", "Mean", Unit::Seconds, ""),
    column("longest_s", "Longest", Unit::Seconds, ""),
    column(
        "left_without_return",
        "Left",
        Unit::Count,
        "left without return, by longjmp, an exception or an exit; these have no duration",
    ),
    column(
        "ended_by_tail_call",
        "Jumped",
        Unit::Count,
        "ended by a jump to a function that is not traced, and timed up to that jump",
    ),
    column(
        "still_running",
        "Running",
        Unit::Count,
        "still running when the trace ended; these have no duration",
    ),
    column("end_not_seen", "Unseen", Unit::Count, "their ends are not in the trace"),
];

pub fn function_sums(sums: &[FunctionSums], color: bool, out: &mut dyn Write) -> io::Result<()> {
    let screen = &mut Screen::new(out, color);
    if sums.is_empty() {
        return screen.paragraph(0, PLAIN, "No call was seen.");
    }
    let has_modules = sums.iter().any(|it| it.function.module != sums[0].function.module);
    let item = |sums: &FunctionSums| {
        let mut item = json!(sums);
        // A column that is empty throughout is left out.
        item.as_object_mut()
            .into_iter()
            .for_each(|it| it.retain(|key, value| *value != 0 && (has_modules || key != "module")));
        item["title"] = title(&sums.function).into();
        item["probes"] = json!(sums.probes_s.map(|it| format!("~{}", seconds(it))));
        item
    };
    let items: Vec<Value> = sums.iter().map(item).collect();
    let table = Table::fit(COLUMNS, items.iter(), WIDTH);
    screen.header(0, &table)?;
    items.iter().try_for_each(|item| screen.item(0, &table, item, PLAIN))?;
    let is_shown = |column: &&Column| items.iter().any(|item| !column.read(item).is_null());
    for (at, column) in COLUMNS.iter().filter(|it| !it.help.is_empty()).filter(is_shown).enumerate() {
        if at == 0 {
            screen.blank()?;
        }
        screen.paragraph(0, FAINT, &format!("{}: {}.", column.title, column.help))?;
    }
    Ok(())
}
