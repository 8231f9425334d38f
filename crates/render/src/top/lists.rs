//! The tables of waits, statements, sessions, blocking chains and devices.

use std::cmp::Reverse;
use std::collections::BTreeSet;

use serde_json::{Value, json};
use waitscope_analysis::heat::{HeatMap, TopicKind};
use waitscope_analysis::{
    Blocked, BlockingTree, Part, Process, Report, Row, RowKind, Seconds, SessionReport, SessionSpec,
    StatementReport, pid_in_party_name,
};

use super::page::{Item, Section, Target};
use crate::columns::{self, Column, SHARE, Unit, column};
use crate::text::findings::one_line;
use crate::units::{plural, shortened, three_digits};

const DEVICE: &str = "device ";
const MOST_PIDS: usize = 3;

const ACTIVE: Column = column("active", "Active", Unit::Average, "Average active sessions");
const BECAUSE: Column = column("because", "Because of", Unit::Text, "The root of its largest cause");
const DOING: Column = column("doing", "Mostly", Unit::Text, "Its largest row");
const STATEMENT: Column = column("text", "Statement", Unit::Text, "The text without literals");
const PER_SECOND: Column = column("rate", "Exec/s", Unit::Average, "Executions a second");

fn find(list: &[Column], key: &str) -> Option<Column> {
    list.iter().find(|column| column.key == key).copied()
}

fn sql(text: &str) -> String {
    one_line(&shortened(text, 300))
}

/// The time under parts of this name, at any depth.
pub(super) fn time_under(parts: &[Part], name: &str) -> Seconds {
    parts
        .iter()
        .map(|part| if part.name == name { part.seconds } else { time_under(&part.parts, name) })
        .sum()
}

pub(super) fn device_part(name: &str) -> String {
    format!("{DEVICE}{name}")
}

/// Along its largest parts: the last process in the way and what that did, or else the first cause.
fn because(row: &Row) -> Option<String> {
    let state = row.parts.iter().find(|part| part.name == "blocked" || row.kind == RowKind::CpuQueue)?;
    let way: Vec<_> = std::iter::successors(state.parts.first(), |part| part.parts.first())
        .map(|part| &part.name[..])
        .collect();
    let head = way.iter().rposition(|name| pid_in_party_name(name).is_some()).unwrap_or(0);
    let known = way[head..].iter().filter(|name| !name.ends_with("unknown") && **name != "other");
    let short = |name: &&str| {
        pid_in_party_name(name).map_or_else(|| (*name).to_owned(), |pid| format!("session {pid}"))
    };
    let words: Vec<_> = known.take(2).map(short).collect();
    (!words.is_empty() && state.seconds.0 * 5 >= row.seconds.0).then(|| sql(&words.join(", ")))
}

fn figures(report: &Report, seconds: Seconds, mut values: Value) -> Value {
    values["active"] = json!(seconds.share_of(report.duration_s));
    values["share"] = json!(seconds.share_of(report.db_time_s));
    values
}

fn rate(report: &Report, count: Option<u64>) -> Option<f64> {
    count.map(|count| count as f64 / report.duration_s.as_f64()).filter(|rate| rate.is_finite())
}

pub(super) fn spec_of(session: &SessionReport) -> Option<SessionSpec> {
    Some(SessionSpec { pid: session.pid.or(session.host_pid)?, serial: session.serial })
}

fn who(report: &Report, row: &Row) -> Option<String> {
    let has_it = |session: &&SessionReport| {
        session.profile.iter().any(|it| it.name == row.name && it.class == row.class)
    };
    let specs: BTreeSet<_> = report.sessions.iter().filter(has_it).filter_map(spec_of).collect();
    match specs.len() {
        0 => None,
        1..=MOST_PIDS => Some(specs.iter().map(SessionSpec::to_string).collect::<Vec<_>>().join(" ")),
        all => Some(format!("{all} sessions")),
    }
}

fn wait_target(row: &Row) -> Option<Target> {
    Some(Target::Wait { name: row.name.clone(), class: row.class.clone() })
}

pub(super) fn waits(report: &Report) -> Section {
    let item = |row: &Row| {
        let values = json!({
            "name": row.name, "class": row.class, "estimated": row.estimated, "who": who(report, row), "because": because(row),
        });
        Item {
            values: figures(report, row.seconds, values),
            key: format!("{}:{}", row.class, row.name),
            target: wait_target(row),
        }
    };
    let who = column("who", "Who", Unit::Text, "The sessions that spent this time");
    let columns = vec![columns::PROFILE[0], columns::PROFILE[1], ACTIVE, SHARE, who, BECAUSE];
    Section { columns, items: report.profile.iter().map(item).collect(), is_tree: false }
}

/// Rows with their causes, as far as they take a hundredth of the time.
pub(super) fn causes<'a>(report: &Report, rows: impl Iterator<Item = &'a Row> + Clone) -> Section {
    fn add(items: &mut Vec<Item>, report: &Report, parts: &[Part], least: i128, margin: &str, path: &str) {
        let parts = &parts[..parts.partition_point(|part| part.seconds.0 >= least)];
        for (position, part) in parts.iter().enumerate() {
            let (branch, trunk) = if position + 1 == parts.len() { ("└ ", "  ") } else { ("├ ", "│ ") };
            let values = json!({ "name": format!("{margin}{branch}{}", sql(&part.name)), "estimated": part.estimated });
            let device = || part.name.strip_prefix(DEVICE).map(|name| Target::Device(name.to_owned()));
            let target = pid_in_party_name(&part.name).map(|pid| Target::Session(pid.into())).or_else(device);
            let key = format!("{path}/{}", part.name);
            items.push(Item { values: figures(report, part.seconds, values), key: key.clone(), target });
            add(items, report, &part.parts, least, &format!("{margin}{trunk}"), &key);
        }
    }
    let (least, mut items) = (rows.clone().map(|row| row.seconds.0).sum::<i128>() / 100, Vec::new());
    for row in rows.filter(|row| row.seconds.0.abs() >= least) {
        let (values, key) =
            (json!({ "name": row.name, "estimated": row.estimated }), format!("{}:{}", row.class, row.name));
        items.push(Item {
            values: figures(report, row.seconds, values),
            key: key.clone(),
            target: wait_target(row),
        });
        add(&mut items, report, &row.parts, least.max(1), "", &key);
    }
    Section { columns: vec![columns::PROFILE[0], ACTIVE, SHARE], items, is_tree: true }
}

/// `time` gives the part of a profile that counts. Shares are of `whole`'s DB time.
pub(super) fn statements(
    whole: &Report,
    list: &[StatementReport],
    time: &dyn Fn(&[Row]) -> Option<Seconds>,
) -> Section {
    let mut list: Vec<_> = list.iter().filter_map(|it| Some((time(&it.profile)?, it))).collect();
    list.sort_by_key(|(seconds, _)| Reverse(*seconds));
    let item = |(seconds, it): (Seconds, &StatementReport)| {
        let values = json!({
            "text": sql(&it.text), "id": it.id, "rate": rate(whole, it.executions), "per_execution_s": it.per_execution_s,
            "doing": it.profile.first().map(|row| &row.name),
        });
        let target = Some(Target::Statement { id: it.id.clone(), text: it.text.clone() });
        Item { values: figures(whole, seconds, values), key: it.id.clone(), target }
    };
    let columns = [ACTIVE, SHARE, PER_SECOND]
        .into_iter()
        .chain(find(columns::STATEMENTS, "per_execution_s"))
        .chain([DOING, STATEMENT]);
    Section { columns: columns.collect(), items: list.into_iter().map(item).collect(), is_tree: false }
}

pub(super) fn sessions(
    whole: &Report,
    list: &[SessionReport],
    time: &dyn Fn(&[Row]) -> Option<Seconds>,
) -> Section {
    let mut list: Vec<_> = list.iter().filter_map(|it| Some((time(&it.profile)?, it))).collect();
    list.sort_by_key(|(seconds, _)| Reverse(*seconds));
    let item = |(seconds, it): (Seconds, &SessionReport)| {
        let (process, row) = (columns::process_name(it), it.profile.first());
        let is_idle = it.idle_in_transaction_s > Some(it.db_time_s);
        let values = json!({
            "process": process, "user": it.user, "application": it.application, "database": it.database, "client": it.client,
            "doing": if is_idle { Some("idle in transaction") } else { row.map(|row| &row.name[..]) },
            "because": row.filter(|_| !is_idle).and_then(because),
        });
        Item {
            values: figures(whole, seconds, values),
            key: process,
            target: spec_of(it).map(Target::Session),
        }
    };
    let named = ["process", "user", "application"].into_iter().filter_map(|key| find(columns::SESSIONS, key));
    Section {
        columns: named.chain([ACTIVE, DOING, BECAUSE]).collect(),
        items: list.into_iter().map(item).collect(),
        is_tree: false,
    }
}

pub(super) fn all_time(rows: &[Row]) -> Option<Seconds> {
    Some(rows.iter().map(|row| row.seconds).sum())
}

pub(super) fn target_of(process: &Process) -> Target {
    process.party.pid.map_or_else(|| Target::Head(process.name.clone()), |pid| Target::Session(pid.into()))
}

pub(super) fn blocking<'a>(trees: impl Iterator<Item = &'a BlockingTree>) -> Section {
    const DEEPEST: usize = 12;
    fn short_name(process: &Process) -> &str {
        process.name.strip_prefix("session ").unwrap_or(&process.name)
    }
    fn add(items: &mut Vec<Item>, waiters: &[Blocked], margin: &str) {
        for (position, waiter) in waiters.iter().enumerate() {
            let (branch, trunk) =
                if position + 1 == waiters.len() { ("└ ", "  ") } else { ("├ ", "│ ") };
            let values = json!({
                "name": format!("{margin}{branch}{}", short_name(&waiter.process)), "state": waiter.lock,
                "age_s": waiter.wait_age_s, "text": waiter.statement.as_ref().map(|it| sql(&it.text)),
            });
            items.push(Item {
                values,
                key: waiter.process.name.clone(),
                target: Some(target_of(&waiter.process)),
            });
            add(
                items,
                &waiter.waiters,
                &if margin.chars().count() < DEEPEST {
                    format!("{margin}{trunk}")
                } else {
                    margin.to_owned()
                },
            );
        }
    }
    let mut items = Vec::new();
    for tree in trees {
        let values = json!({
            "name": short_name(&tree.head), "is_head": true, "age_s": tree.state_age_s.filter(|_| tree.still_blocked),
            "state": if tree.still_blocked { tree.state.as_deref() } else { Some("(no longer blocks)") },
            "text": tree.statement.as_ref().map(|it| sql(&it.text)),
        });
        items.push(Item { values, key: tree.head.name.clone(), target: Some(target_of(&tree.head)) });
        add(&mut items, &tree.waiters, "");
    }
    let columns = vec![
        column("name", "Session", Unit::Text, "The head of a chain, and under it those that wait"),
        column("state", "State, or waits for", Unit::Text, ""),
        column("age_s", "For", Unit::Seconds, "How long that has lasted"),
        STATEMENT,
    ];
    Section { columns, items, is_tree: true }
}

fn find_devices<'a>(parts: &'a [Part], found: &mut BTreeSet<&'a str>) {
    for part in parts {
        found.extend(part.name.strip_prefix(DEVICE));
        find_devices(&part.parts, found);
    }
}

pub(super) fn devices(report: &Report) -> Section {
    let maps = || report.heat_maps.iter().filter(|map| map.topics[0].kind == TopicKind::Device);
    let mut names: BTreeSet<_> = maps().map(|map| &map.topics[0].name[..]).collect();
    report.profile.iter().for_each(|row| find_devices(&row.parts, &mut names));
    let item = |name: &str| {
        let times = report.profile.iter().map(|row| (time_under(&row.parts, &device_part(name)), &row.name));
        let (seconds, map) =
            (times.clone().map(|it| it.0).sum(), maps().find(|map| map.topics[0].name == name));
        let whole = map.map(HeatMap::whole);
        let values = json!({
            "name": name, "rate": rate(report, whole.map(|it| it.count)),
            "mean_s": whole.map(|it| it.nanos as f64 / it.count as f64 / 1e9),
            "slowest": map.and_then(|map| map.bounds(map.row_count - 1).1),
            "doing": times.max().filter(|it| it.0.0 > 0).map(|it| it.1),
        });
        (
            seconds,
            Item {
                values: figures(report, seconds, values),
                key: name.to_owned(),
                target: Some(Target::Device(name.to_owned())),
            },
        )
    };
    let mut items: Vec<_> = names.into_iter().map(item).collect();
    items.sort_by_key(|(seconds, _)| Reverse(*seconds));
    let columns = vec![
        column("name", "Device", Unit::Text, "A block device"),
        ACTIVE,
        SHARE,
        column("rate", "I/Os/s", Unit::Average, "Requests a second that the database's processes waited for"),
        column("mean_s", "Mean", Unit::Seconds, "Their time in the device"),
        column("slowest", "All under", Unit::Seconds, "The power of two above the slowest"),
        DOING,
    ];
    Section { columns, items: items.into_iter().map(|(_, item)| item).collect(), is_tree: false }
}

/// Such as "3.20 active sessions on 2 CPUs".
pub(super) fn load(report: &Report) -> String {
    let cpus = report.cpus.map(|cpus| format!(" on {}", plural(cpus as usize, "CPU")));
    format!(
        "{} active sessions{}",
        three_digits(report.average_active_sessions.unwrap_or(0.0)),
        cpus.unwrap_or_default()
    )
}
