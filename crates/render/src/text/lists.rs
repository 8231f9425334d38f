//! The sections that list statements, sessions and background roles.

use std::cmp::Reverse;
use std::io;

use serde_json::{Value, json};
use waitscope_analysis::{Report, Seconds};

use super::findings::one_line;
use super::layout::WIDTH;
use super::profile;
use super::screen::{BOLD, FAINT, PLAIN, SQL, Screen};
use super::table::{Table, cell};
use crate::columns::{
    self, Column, NESTED_PROFILE, ROLES, SESSION_FACTS, SESSIONS, STATEMENT_FACTS, STATEMENTS,
};
use crate::header::{self, SEPARATE_STATEMENTS_NOTE};
use crate::sheets;
use crate::units::{plural, seconds, share};

const LINES_OF_SQL: usize = 3;

fn with_share(mut item: Value, part: Seconds, whole: Seconds) -> Value {
    item["share"] = json!(part.share_of(whole));
    item
}

/// The facts that are known and not zero, such as "temp 8.00 KiB".
pub(crate) fn facts(columns: &[Column], item: &Value) -> impl Iterator<Item = String> {
    let known = columns.iter().filter(|column| *column.read(item) != 0);
    known.filter_map(|column| Some(format!("{} {}", column.title, cell(column, item)?)))
}

fn write_details(screen: &mut Screen, details: impl Iterator<Item = String>) -> io::Result<()> {
    let details: Vec<_> = details.collect();
    if details.is_empty() { Ok(()) } else { screen.excerpt(4, FAINT, &details.join(" · "), 2) }
}

fn write_rest(
    screen: &mut Screen,
    noun: &str,
    times: impl Iterator<Item = Seconds>,
    whole: Seconds,
) -> io::Result<()> {
    let times: Vec<_> = times.collect();
    if times.is_empty() {
        return Ok(());
    }
    let sum: Seconds = times.iter().copied().sum();
    let share = sum.share_of(whole).map(|it| format!(" ({})", share(it))).unwrap_or_default();
    screen.paragraph(
        2,
        FAINT,
        &format!("… and {} with {}{share}", plural(times.len(), noun), seconds(sum.as_f64())),
    )
}

pub(super) fn statements(screen: &mut Screen, report: &Report, top: usize) -> io::Result<()> {
    let (shown, rest) = report.statements.split_at(top.min(report.statements.len()));
    let items: Vec<_> = shown
        .iter()
        .map(|it| with_share(columns::statement_item(it), it.seconds, report.db_time_s))
        .collect();
    let profiles: Vec<_> =
        shown.iter().map(|it| profile::main_items(screen, &it.profile, it.seconds)).collect();
    let table = Table::fit(STATEMENTS, items.iter(), WIDTH - 2);
    let profile_table = Table::fit(NESTED_PROFILE, profiles.iter().flatten(), WIDTH - 4);

    screen.heading("Statements")?;
    if !report.statements_sum_to_db_time {
        screen.paragraph(2, FAINT, SEPARATE_STATEMENTS_NOTE)?;
    }
    if !shown.is_empty() {
        screen.header(2, &table)?;
    }
    for (position, statement) in shown.iter().enumerate() {
        screen.item(2, &table, &items[position], BOLD)?;
        let ending = if statement.truncated { " … (truncated)" } else { "" };
        screen.excerpt(4, SQL, &(one_line(&statement.text) + ending), LINES_OF_SQL)?;
        if let Some(example) =
            statement.example.as_ref().filter(|example| !header::is_same_sql(example, &statement.text))
        {
            screen.excerpt(4, FAINT, &format!("e.g. {}", one_line(example)), LINES_OF_SQL)?;
        }
        let caller = |id: &String| report.statements.iter().find(|it| it.id == *id);
        if let Some(caller) = statement.callers.first().and_then(caller) {
            let others = if statement.callers.len() > 1 { "others and " } else { "" };
            screen.excerpt(4, FAINT, &format!("inside {others}{}", one_line(&caller.text)), 1)?;
        }
        write_details(screen, facts(STATEMENT_FACTS, &items[position]))?;
        profile::write_items(screen, 4, &profile_table, &profiles[position])?;
        write_details(screen, profile::layers(&statement.profile).into_iter())?;
        // A statement that hardly counts is not worth a screen.
        if position == 0 || statement.seconds.share_of(report.db_time_s) >= Some(0.02) {
            sheets::of_statement(statement, report, true)
                .iter()
                .try_for_each(|sheet| super::sheets::under_statement(screen, sheet))?;
        }
        if position + 1 < report.statements.len() {
            screen.blank()?;
        }
    }
    write_rest(screen, "more statement", rest.iter().map(|it| it.seconds), report.db_time_s)
}

pub(super) fn sessions(screen: &mut Screen, report: &Report, top: usize) -> io::Result<()> {
    let (shown, rest) = report.sessions.split_at(top.min(report.sessions.len()));
    let items: Vec<_> = shown
        .iter()
        .map(|it| with_share(columns::session_item(it), it.db_time_s, report.db_time_s))
        .collect();
    let table = Table::fit(SESSIONS, items.iter(), WIDTH - 2);

    screen.heading("Sessions")?;
    if !shown.is_empty() {
        screen.header(2, &table)?;
    }
    for (session, item) in shown.iter().zip(&items) {
        screen.item(2, &table, item, PLAIN)?;
        let summary = profile::summary(&session.profile, session.db_time_s);
        write_details(screen, summary.into_iter().chain(facts(SESSION_FACTS, item)))?;
        write_details(screen, profile::layers(&session.profile).into_iter())?;
    }
    write_rest(screen, "more session", rest.iter().map(|it| it.db_time_s), report.db_time_s)
}

pub(super) fn background(screen: &mut Screen, report: &Report, top: usize) -> io::Result<()> {
    let mut roles: Vec<_> = report.background_roles.iter().collect();
    roles.sort_by_key(|role| Reverse(role.busy_s));
    let busy: Seconds = roles.iter().map(|role| role.busy_s).sum();
    let (shown, rest) = roles.split_at(top.min(roles.partition_point(|role| role.busy_s.0 > 0)));
    let items: Vec<_> = shown.iter().map(|it| with_share(json!(it), it.busy_s, busy)).collect();
    let table = Table::fit(ROLES, items.iter(), WIDTH - 2);

    let [busy_time, all_time] = [busy, report.background_s].map(|time| seconds(time.as_f64()));
    screen.heading(&format!("Background, not DB time: busy for {busy_time} of {all_time}"))?;
    if !shown.is_empty() {
        screen.header(2, &table)?;
    }
    for (role, item) in shown.iter().zip(&items) {
        screen.item(2, &table, item, PLAIN)?;
        if role.busy_s.share_of(busy) >= Some(0.01) {
            write_details(screen, profile::summary(&role.busy_profile, role.busy_s).into_iter())?;
        }
    }
    write_rest(screen, "more role", rest.iter().map(|it| it.busy_s), busy)
}
