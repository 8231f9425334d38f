//! The page of each tab, and those that Enter opens.

use waitscope_analysis::{Blocked, BlockingTree, Filter, Report, Row, RowKind, Seconds, SessionSpec};

use super::lists::{self, all_time, spec_of, target_of, time_under};
use super::page::{Page, Section, Tab, Target};
use crate::columns::{self, SESSION_FACTS, SESSIONS, STATEMENT_FACTS, STATEMENTS};
use crate::header;
use crate::text::findings::one_line;
use crate::text::lists::facts;
use crate::text::screen::{BOLD, FAINT, PLAIN, SQL, WARNING};
use crate::units::{plural, seconds};

const NOTHING: &str = "It had no DB time in these seconds.";

pub(super) fn of_tab(tab: Tab, report: &Report) -> Page {
    let (section, if_empty) = match tab {
        Tab::Statements => (lists::statements(report, &report.statements, &all_time), "No statement ran."),
        Tab::Sessions => (
            lists::sessions(report, &report.sessions, &all_time),
            "No session was in a call or a transaction.",
        ),
        Tab::Blocking if report.span_s.is_some() => {
            (lists::blocking([].iter()), "A trace does not say who held a lock.")
        }
        Tab::Blocking if report.profile.iter().any(|row| row.kind == RowKind::Lock) => (
            lists::blocking(report.blocking.iter()),
            "Sessions waited for locks, but no holder was seen. See Waits.",
        ),
        Tab::Blocking => {
            (lists::blocking(report.blocking.iter()), "No session was waiting for another's lock.")
        }
        Tab::Devices if report.span_s.is_some() => (lists::devices(report), "A trace does not name devices."),
        Tab::Devices => (lists::devices(report), "No process of the database waited for a device."),
        Tab::Waits | Tab::HeatMap => (lists::waits(report), "No session was in a call."),
    };
    let head = section.items.is_empty().then(|| (FAINT, if_empty.to_owned(), 1));
    Page { head: head.into_iter().collect(), sections: vec![section] }
}

/// The filter of the second report that the page needs, if it does.
pub(super) fn narrowing(target: &Target, filter: &Filter) -> Option<Filter> {
    match target {
        Target::Session(spec) => Some(Filter { sessions: vec![*spec], ..filter.clone() }),
        Target::Statement { id, .. } => Some(Filter { statements: vec![id.clone()], ..filter.clone() }),
        _ => None,
    }
}

pub(super) fn of_target(target: &Target, report: &Report, narrowed: Option<&Report>) -> Page {
    let mut page = match target {
        Target::Wait { name, class } => wait(report, &|row| row.name == *name && row.class == *class),
        Target::Device(name) => device(report, name),
        Target::Statement { id, text } => statement(report, id, text, narrowed.unwrap_or(report)),
        Target::Session(spec) => session(report, *spec, narrowed.unwrap_or(report)),
        Target::Head(_) => Page::default(),
    };
    add_chains(&mut page, report, target);
    if page.sections.iter().all(|section| section.items.is_empty()) {
        page.head.push((FAINT, NOTHING.to_owned(), 1));
    }
    page
}

fn sufferers(report: &Report, time: &dyn Fn(&[Row]) -> Option<Seconds>) -> [Section; 2] {
    [lists::statements(report, &report.statements, time), lists::sessions(report, &report.sessions, time)]
}

fn wait(report: &Report, is_it: &dyn Fn(&Row) -> bool) -> Page {
    let rows = report.profile.iter().filter(|row| is_it(row));
    let summary = |row: &Row| {
        let count = row
            .count
            .filter(|&count| count > 0)
            .map(|count| format!(", {} begun", plural(count as usize, "wait")));
        (
            BOLD,
            format!(
                "{} ({}): {} of DB time{}",
                row.name,
                row.class,
                seconds(row.seconds.as_f64()),
                count.unwrap_or_default()
            ),
            1,
        )
    };
    let time = |rows: &[Row]| rows.iter().find(|row| is_it(row)).map(|row| row.seconds);
    let sections = [lists::causes(report, rows.clone())].into_iter().chain(sufferers(report, &time));
    Page { head: rows.map(summary).collect(), sections: sections.collect() }
}

fn device(report: &Report, name: &str) -> Page {
    let part = lists::device_part(name);
    let time = |rows: &[Row]| {
        Some(rows.iter().map(|row| time_under(&row.parts, &part)).sum()).filter(|it: &Seconds| it.0 > 0)
    };
    let rows = report.profile.iter().filter(|row| time_under(&row.parts, &part).0 > 0);
    let mut own = lists::devices(report);
    own.items.retain(|item| item.key == name);
    own.items.iter_mut().for_each(|item| item.target = None);
    Page {
        head: Vec::new(),
        sections: [own, lists::causes(report, rows)].into_iter().chain(sufferers(report, &time)).collect(),
    }
}

fn statement(report: &Report, id: &str, text: &str, narrowed: &Report) -> Page {
    let mut page = Page { head: vec![(SQL, one_line(text), 4)], sections: Vec::new() };
    if let Some(statement) = report.statements.iter().find(|it| it.id == id) {
        let item = columns::statement_item(statement);
        let facts: Vec<_> = facts(STATEMENTS, &item).chain(facts(STATEMENT_FACTS, &item)).collect();
        page.head.push((FAINT, facts.join(" · "), 3));
        page.sections = vec![
            lists::causes(report, statement.profile.iter()),
            lists::sessions(report, &narrowed.sessions, &all_time),
        ];
    }
    page
}

fn session(report: &Report, spec: SessionSpec, narrowed: &Report) -> Page {
    let mut page = Page::default();
    if let Some(session) = report.sessions.iter().find(|it| spec_of(it) == Some(spec)) {
        let mut item = columns::session_item(session);
        // The screen leaves out the time between calls.
        item["idle_s"].take();
        let facts: Vec<_> = facts(SESSIONS, &item).chain(facts(SESSION_FACTS, &item)).collect();
        page.head.push((PLAIN, facts.join(" · "), 2));
        page.sections = vec![
            lists::causes(report, session.profile.iter()),
            lists::statements(report, &narrowed.statements, &all_time),
        ];
    }
    page
}

fn find_waiter<'a>(waiters: &'a [Blocked], target: &Target) -> Option<&'a Blocked> {
    waiters.iter().find_map(|it| {
        if target_of(&it.process) == *target { Some(it) } else { find_waiter(&it.waiters, target) }
    })
}

/// Says whom it holds up, or who holds it up.
fn add_chains(page: &mut Page, report: &Report, target: &Target) {
    let is_in = |tree: &&BlockingTree| {
        target_of(&tree.head) == *target || find_waiter(&tree.waiters, target).is_some()
    };
    let Some(tree) = report.blocking.iter().filter(|tree| tree.still_blocked).find(is_in) else { return };
    match find_waiter(&tree.waiters, target) {
        Some(waiter) => page.head.push((
            WARNING,
            format!("{}, behind {}.", header::waiter_line(waiter), tree.head.name),
            2,
        )),
        None => {
            let blocked = plural(tree.waiter_count as usize, "session");
            page.head.push((WARNING, format!("{}. It holds up {blocked}.", header::head_line(tree)), 2));
            page.head.extend(tree.statement.as_ref().map(|it| (SQL, one_line(&it.text), 2)));
            page.head.extend(tree.command.as_ref().map(|command| (BOLD, format!("To end it: {command}"), 2)));
        }
    }
    page.sections.insert(0, lists::blocking([tree].into_iter()));
}
