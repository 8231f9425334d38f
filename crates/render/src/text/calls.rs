//! The sections that look inside calls: procedures, and single slow calls.

use std::io;

use serde_json::{Value, json};
use waitscope_analysis::{Nested, Part, Report, Seconds, SlowCall};

use super::findings::one_line;
use super::layout::WIDTH;
use super::profile;
use super::screen::{FAINT, PLAIN, SQL, Screen};
use super::table::Table;
use crate::columns::{self, PROCEDURES, SLOW_CALLS};
use crate::header;
use crate::units::plural;

const MOST_CHILDREN: usize = 6;
const MOST_CALLS: usize = 5;

pub(super) fn procedures(screen: &mut Screen, report: &Report, top: usize) -> io::Result<()> {
    let mut items = Vec::new();
    for caller in report.call_tree.iter().take(top) {
        items.push(nested_item(one_line(&caller.text), caller.seconds, caller.inclusive_s, report));
        add_children(&mut items, &caller.children, "", report);
    }
    if items.is_empty() {
        return Ok(());
    }
    let table = Table::fit(PROCEDURES, items.iter(), WIDTH - 2);
    screen.heading(header::call_tree_title(report))?;
    screen.header(2, &table)?;
    items.iter().try_for_each(|item| screen.item(2, &table, item, PLAIN))
}

fn nested_item(text: String, own: Seconds, inclusive: Seconds, report: &Report) -> Value {
    json!({ "text": text, "seconds": own, "inclusive_s": inclusive, "share": inclusive.share_of(report.db_time_s), "estimated": report.span_s.is_none() })
}

fn add_children(items: &mut Vec<Value>, children: &[Nested], margin: &str, report: &Report) {
    let (shown, rest) = profile::split(children, MOST_CHILDREN);
    for (position, child) in shown.iter().enumerate() {
        let (branch, trunk) = if position + 1 == children.len() { ("└ ", "  ") } else { ("├ ", "│ ") };
        let text = format!("{margin}{branch}{}", one_line(&child.text));
        items.push(nested_item(text, child.seconds, child.inclusive_s, report));
        add_children(items, &child.children, &format!("{margin}{trunk}"), report);
    }
    if !rest.is_empty() {
        let [own, inclusive] =
            [|it: &Nested| it.seconds, |it: &Nested| it.inclusive_s].map(|of| rest.iter().map(of).sum());
        items.push(nested_item(format!("{margin}└ {} more", rest.len()), own, inclusive, report));
    }
}

pub(super) fn slow_calls(screen: &mut Screen, report: &Report, top: usize) -> io::Result<()> {
    let slow: Vec<_> =
        report.slow_calls.iter().filter(|call| call.over_limit && call.line.is_none()).collect();
    // One for each statement tells more than several of the same.
    let mut shown: Vec<&SlowCall> = Vec::new();
    for call in &slow {
        if shown.len() < top.min(MOST_CALLS) && shown.iter().all(|other| other.statement != call.statement) {
            shown.push(call);
        }
    }
    // A trace's stand under their statements.
    if shown.is_empty() {
        return Ok(());
    }
    let items: Vec<_> = shown.iter().map(|call| columns::call_item(call)).collect();
    let table = Table::fit(&SLOW_CALLS[1..], items.iter(), WIDTH - 2);
    screen.heading("Slow calls")?;
    screen.header(2, &table)?;
    for (call, item) in shown.iter().zip(&items) {
        screen.item(2, &table, item, PLAIN)?;
        if let Some(text) = &call.text {
            screen.excerpt(4, SQL, &one_line(text), 1)?;
        }
        let why = call.profile.first().map(|row| main_way(&row.parts)).filter(|way| way.len() > 1);
        let words =
            profile::summary(&call.profile, call.seconds).into_iter().chain(why.map(|way| way.join(" › ")));
        screen.excerpt(4, FAINT, &words.collect::<Vec<_>>().join(" · "), 2)?;
    }
    match slow.len() - shown.len() + report.slow_calls_omitted as usize {
        0 => Ok(()),
        rest => screen.paragraph(
            2,
            FAINT,
            &format!("… and {}. The HTML report draws them", plural(rest, "more slow call")),
        ),
    }
}

/// The parts that each hold most of the one before.
fn main_way(mut parts: &[Part]) -> Vec<String> {
    let mut way = Vec::new();
    while let Some(first) =
        parts.first().filter(|first| first.seconds.0 * 2 > parts.iter().map(|it| it.seconds.0).sum())
    {
        way.push(one_line(&first.name));
        parts = &first.parts;
    }
    way
}
