//! Profiles as lines of a table.

use std::io;

use serde_json::{Value, json};
use waitscope_analysis::{Part, Row, RowKind, Seconds};
use waitscope_model::Layer;

use super::findings::one_line;
use super::layout::WIDTH;
use super::screen::{FAINT, PLAIN, Screen};
use super::table::Table;
use crate::columns::PROFILE;
use crate::units::{plural, seconds, share};

/// Smaller rows are not worth lines for their parts, or a line under a statement.
const NOTABLE_SHARE: f64 = 0.01;
/// A smaller part is not opened into its causes.
const OPENED_SHARE: f64 = 0.05;
const MOST_PARTS: usize = 4;
const MOST_MAIN_ROWS: usize = 4;
const MOST_LAYERS: usize = 3;

/// The items to show and the rest. A last one takes no more room than saying that it was left out.
pub(super) fn split<T>(items: &[T], most: usize) -> (&[T], &[T]) {
    items.split_at(if items.len() <= most.saturating_add(1) { items.len() } else { most })
}

/// A short profile without parts, to go under a statement.
pub(super) fn main_items(screen: &Screen, rows: &[Row], whole: Seconds) -> Vec<Value> {
    let notable = rows.partition_point(|row| row.seconds.share_of(whole) >= Some(NOTABLE_SHARE));
    items(screen, rows, whole, notable.clamp(1, MOST_MAIN_ROWS), false)
}

/// The largest rows and then the sum of the others, so that the lines add up to `whole`.
fn items(screen: &Screen, rows: &[Row], whole: Seconds, most: usize, with_parts: bool) -> Vec<Value> {
    let mut items = Vec::new();
    // A large negative remainder sorts last, but must not hide among the small rows.
    let is_large_debt = |row: &Row| row.seconds.share_of(whole).is_some_and(|share| share <= -NOTABLE_SHARE);
    let (rows, debts) = rows.split_at(rows.partition_point(|row| !is_large_debt(row)));
    let (shown, rest) = split(rows, most);
    for row in shown.iter().chain(debts) {
        let share = row.seconds.share_of(whole);
        // Where waits that never blocked are not counted, their time must stay out too.
        let counted = row
            .parts
            .iter()
            .find(|part| part.name == "blocked" && screen.counts_only_blocked)
            .map_or(row.seconds, |part| part.seconds);
        let per_wait = row.count.filter(|&count| count > 0).map(|count| counted.as_f64() / count as f64);
        let waits = (row.count.zip(per_wait))
            .map(|(count, each)| format!("{} of {}", plural(count as usize, "wait"), seconds(each)));
        items.push(json!({
            "name": row.name, "class": row.class, "kind": row.kind, "seconds": row.seconds, "share": share,
            "estimated": row.estimated, "count": row.count, "per_wait_s": per_wait, "waits": waits,
        }));
        let named_by_state = matches!(row.kind, RowKind::Cpu | RowKind::CpuQueue) && row.parts.len() == 1;
        if with_parts && share >= Some(NOTABLE_SHARE) {
            add_parts(&mut items, if named_by_state { &row.parts[0].parts } else { &row.parts }, whole, "");
        }
    }
    if !rest.is_empty() {
        let figures = rest.iter().map(|row| (row.seconds, row.estimated));
        items.push(sum_item(plural(rest.len(), "more row"), figures, whole));
    }
    items
}

fn add_parts(items: &mut Vec<Value>, parts: &[Part], whole: Seconds, margin: &str) {
    // Below a state, what would show as nothing is not worth a line.
    let shows = |part: &Part| margin.is_empty() || part.seconds.share_of(whole) >= Some(0.0005);
    let parts = &parts[..parts.partition_point(shows)];
    let is_notable = |part: &Part| part.seconds.share_of(whole) >= Some(NOTABLE_SHARE);
    let most =
        if margin.is_empty() { MOST_PARTS } else { parts.partition_point(is_notable).clamp(1, MOST_PARTS) };
    let (shown, rest) = split(parts, most);
    for (position, part) in shown.iter().enumerate() {
        let (branch, trunk) = if position + 1 == parts.len() { ("└ ", "  ") } else { ("├ ", "│ ") };
        items.push(sum_item(
            format!("{margin}{branch}{}", one_line(&part.name)),
            [(part.seconds, part.estimated)],
            whole,
        ));
        if part.seconds.share_of(whole) >= Some(OPENED_SHARE) {
            add_parts(items, &part.parts, whole, &format!("{margin}{trunk}"));
        }
    }
    if !rest.is_empty() {
        let figures = rest.iter().map(|part| (part.seconds, part.estimated));
        items.push(sum_item(format!("{margin}└ {} more", rest.len()), figures, whole));
    }
}

fn sum_item(name: String, figures: impl IntoIterator<Item = (Seconds, bool)>, whole: Seconds) -> Value {
    let (times, estimates): (Vec<Seconds>, Vec<bool>) = figures.into_iter().unzip();
    let seconds: Seconds = times.into_iter().sum();
    let (share, estimated) = (seconds.share_of(whole), estimates.contains(&true));
    json!({ "name": name, "seconds": seconds, "share": share, "estimated": estimated })
}

pub(super) fn write_items(
    screen: &mut Screen,
    indent: usize,
    table: &Table,
    items: &[Value],
) -> io::Result<()> {
    let style = |item: &Value| if item["kind"].is_null() { FAINT } else { PLAIN };
    items.iter().try_for_each(|item| screen.item(indent, table, item, style(item)))
}

pub(super) fn write(screen: &mut Screen, rows: &[Row], whole: Seconds, most: usize) -> io::Result<()> {
    let items = items(screen, rows, whole, most, true);
    let table = Table::fit(PROFILE, items.iter(), WIDTH - 2);
    screen.header(2, &table)?;
    write_items(screen, 2, &table, &items)
}

/// The main layers of the time on the CPU, such as "On CPU: ~80.0% execute, ~15.0% memory".
pub(super) fn layers(rows: &[Row]) -> Option<String> {
    let running = rows.iter().find(|row| row.kind == RowKind::Cpu)?.parts.first()?;
    let is_layer = |part: &Part| Layer::ALL.iter().any(|layer| layer.name() == part.name);
    let main = |parts: &'_ [Part], most| -> Vec<(String, Part)> {
        let shares = parts.iter().filter_map(|part| Some((part.seconds.share_of(running.seconds)?, part)));
        let notable = shares.filter(|it| it.0 >= OPENED_SHARE).take(most);
        notable.map(|(size, part)| (format!("~{} {}", share(size), part.name), part.clone())).collect()
    };
    let with_parts = |(words, layer): (String, Part)| {
        let parts: Vec<_> = main(&layer.parts, 2).into_iter().map(|it| it.0).collect();
        if parts.len() < 2 { words } else { format!("{words} ({})", parts.join(", ")) }
    };
    let words: Vec<_> = main(&running.parts, MOST_LAYERS).into_iter().map(with_parts).collect();
    running.parts.iter().any(is_layer).then(|| format!("On CPU: {}", words.join(", ")))
}

/// Adds the class where the name alone is ambiguous, as PostgreSQL's `WALWrite` is.
fn distinct_name(row: &Row, rows: &[Row]) -> String {
    let is_shared = rows.iter().any(|other| other.name == row.name && other.class != row.class);
    if is_shared { format!("{} ({})", row.name, row.class) } else { row.name.clone() }
}

/// The main rows in a few words, such as "CPU 70.0%, WALSync 25.0%, others 5.0%".
pub(super) fn summary(rows: &[Row], whole: Seconds) -> Option<String> {
    let (shown, rest) = split(rows, 2);
    let others = (!rest.is_empty()).then(|| ("others".into(), rest.iter().map(|row| row.seconds).sum()));
    let entries = shown.iter().map(|row| (distinct_name(row, rows), row.seconds)).chain(others);
    let words = entries.map(|(name, seconds)| Some(format!("{name} {}", share(seconds.share_of(whole)?))));
    words.collect::<Option<Vec<_>>>().filter(|words| !words.is_empty()).map(|words| words.join(", "))
}
