//! The tables that only some sources fill, described once for the terminal and the page.

use serde::Serialize;
use serde_json::{Value, json};
use waitscope_analysis::{
    Bucket, HostReport, Period, PlanReport, Report, Row, RowKind, Seconds, SlowCall, StatementReport,
    WaitReport,
};

use crate::columns::{Column, Unit, call_item, column};
use crate::units::{count, plural, seconds, share, three_digits};

const MOST_EXECUTIONS: usize = 3;

#[derive(Serialize)]
pub(crate) struct Sheet {
    pub title: String,
    pub columns: &'static [Column],
    pub items: Vec<Value>,
}

pub(crate) const fn counted(key: &'static str, title: &'static str, help: &'static str) -> Column {
    column(key, title, Unit::Count, help)
}

const DISK: Column = counted("disk", "Disk", "Blocks read from disk");
const QUERY: Column = counted("query", "Query", "Blocks visited in consistent mode");

const CALLS: &[Column] = &[
    column("call", "Call", Unit::Text, "Without what its recursive calls did"),
    counted("count", "Count", "The number of calls"),
    column("cpu_s", "CPU", Unit::Seconds, "As the trace gives it"),
    column("elapsed_s", "Elapsed", Unit::Seconds, "With waits"),
    DISK,
    QUERY,
    counted("current", "Current", "Blocks visited in current mode"),
    counted("rows", "Rows", "Rows fetched or changed"),
    counted("misses", "Misses", "Hard parses"),
];

const PLAN: &[Column] = &[
    column("operation", "Operation", Unit::Text, "Its time and blocks include those of the steps under it"),
    counted("starts", "Starts", "How often it was started"),
    counted("estimated_rows", "Guess", "The rows that the optimizer expected from one start"),
    counted("rows", "Rows", "The rows that it gave"),
    column("seconds", "Time", Unit::Seconds, "With the steps under it"),
    QUERY,
    DISK,
];

const HISTOGRAMS: &[Column] = &[
    column("name", "Event, and length of a wait", Unit::Text, "A wait event, and under it its histogram"),
    counted("count", "Waits", "The number of waits"),
    column("share", "Share", Unit::Share, "Of the event's waits"),
    column("share", "", Unit::Bar, ""),
    column("max_s", "Longest", Unit::Seconds, "The longest wait"),
];

const SEGMENTS: &[Column] = &[
    column("name", "Event", Unit::Text, "A wait event"),
    column("file", "File", Unit::Text, "file#, as in DBA_DATA_FILES"),
    column("object", "Object", Unit::Text, "obj#, as in DBA_OBJECTS"),
    counted("count", "Waits", "The number of waits"),
    column("seconds", "Time", Unit::Seconds, "Time in those waits"),
];

const ERRORS: &[Column] = &[
    column("code", "Error", Unit::Text, "The server's code"),
    counted("count", "Count", "How often"),
    column("line", "First at line", Unit::Text, "In the trace"),
];

const EXECUTIONS: &[Column] = &[
    column("place", "Line", Unit::Text, "Of its EXEC in the trace"),
    column("began", "Began", Unit::Text, "On the traced host's clock"),
    column("seconds", "Took", Unit::Seconds, "Its parse, execute and fetches, with their recursive calls"),
    counted("rows", "Rows", "Rows fetched or changed"),
    column("values", "Binds", Unit::Text, "The values of its bind variables, in order"),
];

const PERIODS: &[Column] = &[
    column("began", "From", Unit::Text, "The first snapshot of a report"),
    column("instance", "Instance", Unit::Text, "The instance that it is of"),
    column("db_time_s", "DB time", Unit::Seconds, "As the report prints it"),
    column("active", "Active", Unit::Figure, "Average active sessions"),
    column("share", "", Unit::Bar, ""),
    column("top", "Mostly", Unit::Text, "The largest row of its profile"),
];

const HOSTS: &[Column] = &[
    column("host", "Host", Unit::Text, "The name that --host takes"),
    column("db_time_s", "DB time", Unit::Seconds, "Time inside calls"),
    column("active", "Active", Unit::Figure, "Average active sessions"),
    column("share", "", Unit::Bar, ""),
    column("rate", "Execs/s", Unit::Figure, "Executions a second"),
    column("per_execution_s", "Per exec", Unit::Seconds, "DB time per execution"),
    column("top", "Mostly", Unit::Text, "The largest row of its profile"),
    column("note", "", Unit::Text, ""),
];

const STATISTICS: &[Column] = &[
    column("name", "Statistic", Unit::Text, "As the report names it"),
    column("value", "Value", Unit::Figure, ""),
];

pub(crate) fn sheet(
    title: impl Into<String>,
    columns: &'static [Column],
    items: impl IntoIterator<Item = Value>,
) -> Option<Sheet> {
    let items: Vec<_> = items.into_iter().collect();
    (!items.is_empty()).then(|| Sheet { title: title.into(), columns, items })
}

fn plan(plan: &PlanReport) -> Option<Sheet> {
    let hash = plan.hash.map(|hash| format!(" {hash}")).unwrap_or_default();
    let summed = if plan.captures > 1 {
        format!(", summed over {}", plural(plan.captures as usize, "capture"))
    } else {
        String::new()
    };
    let steps = plan.steps.iter().map(|step| {
        let mut item = json!(step);
        item["operation"] =
            json!(format!("{}{}", "· ".repeat(usize::from(step.depth).min(20)), step.operation));
        item
    });
    sheet(format!("Plan{hash}{summed}"), PLAN, steps)
}

pub(crate) fn bucket_name(bucket: &Bucket) -> String {
    let time = |time: Seconds| seconds(time.as_f64());
    match bucket.to_s {
        Some(to) if bucket.from_s.0 == 0 => format!("under {}", time(to)),
        Some(to) => format!("{} to {}", time(bucket.from_s), time(to)),
        None => format!("{} or more", time(bucket.from_s)),
    }
}

fn histograms<'a>(waits: impl Iterator<Item = &'a WaitReport>) -> Option<Sheet> {
    let mut items = Vec::new();
    for wait in waits {
        items.push(json!({ "name": wait.name, "count": wait.count, "max_s": wait.max_s }));
        for bucket in wait.histogram.iter().filter(|_| wait.count > 1) {
            let name = format!("· {}", bucket_name(bucket));
            // Counts that come from rounded shares would look exact.
            let count = (!wait.estimated).then_some(bucket.count);
            items.push(json!({ "name": name, "count": count, "share": bucket.count as f64 / wait.count as f64, "kind": wait.kind }));
        }
    }
    sheet("Wait histograms", HISTOGRAMS, items)
}

fn segments(waits: &[WaitReport], most: usize) -> Option<Sheet> {
    let mut all: Vec<_> =
        waits.iter().flat_map(|wait| wait.segments.iter().map(move |it| (&wait.name, it))).collect();
    all.retain(|(_, it)| it.file.or(it.object).is_some());
    all.sort_by_key(|(_, it)| std::cmp::Reverse(it.seconds));
    let title = if all.len() > most {
        format!("Waits by file and object, the largest {most} of {}", all.len())
    } else {
        "Waits by file and object".to_owned()
    };
    let items = all.into_iter().take(most).map(|(name, it)| {
        let [file, object] = [it.file, it.object].map(|number| number.map(|it| it.to_string()));
        json!({ "name": name, "file": file, "object": object, "count": it.count, "seconds": it.seconds })
    });
    sheet(title, SEGMENTS, items)
}

fn execution(call: &SlowCall, has_many_files: bool) -> Option<Value> {
    let mut item = call_item(call);
    let file = call.file.as_deref().filter(|_| has_many_files).and_then(|path| path.rsplit('/').next());
    item["place"] =
        json!(format!("{}{}", file.map(|name| format!("{name}:")).unwrap_or_default(), call.line?));
    let binds: Vec<_> =
        call.binds.iter().map(|value| if value.is_empty() { "NULL" } else { value }).collect();
    item["values"] = json!((!binds.is_empty()).then(|| binds.join(", ")));
    Some(item)
}

/// With `brief`, only as much as a terminal has room for.
pub(crate) fn of_statement(statement: &StatementReport, report: &Report, brief: bool) -> Vec<Sheet> {
    let is_notable = |wait: &&WaitReport| {
        let row = statement.profile.iter().find(|row| row.name == wait.name);
        // The histogram of all statements would say the same.
        let is_nearly_all =
            report.waits.iter().any(|all| all.name == wait.name && all.count / 10 * 9 <= wait.count);
        !is_nearly_all
            && wait.count > 1
            && row.is_some_and(|row| row.seconds.share_of(statement.seconds) >= Some(0.1))
    };
    let own = report.slow_calls.iter().filter(|call| call.statement.as_ref() == Some(&statement.id));
    let executions = own.take(MOST_EXECUTIONS).filter_map(|call| execution(call, report.sources.len() > 1));
    let errors = statement
        .errors
        .iter()
        .map(|it| json!({ "code": it.code, "count": it.count, "line": it.first_line.to_string() }));
    let others = [
        histograms(statement.waits.iter().filter(|wait| !brief || is_notable(wait))),
        segments(&statement.waits, if brief { 3 } else { 20 }),
        sheet("Errors", ERRORS, errors),
        sheet("Slowest executions", EXECUTIONS, executions),
    ];
    let calls = sheet("Calls", CALLS, statement.calls.iter().map(|it| json!(it)));
    calls
        .into_iter()
        .chain(statement.plans.iter().filter_map(plan))
        .chain(others.into_iter().flatten())
        .collect()
}

fn load(db_time: Seconds, active: Option<f64>, busiest: f64, profile: &[Row]) -> Value {
    let top = profile.first();
    json!({
        "db_time_s": db_time,
        "active": active.map(three_digits),
        "share": active.map(|active| active / busiest),
        "kind": top.map(|row| row.kind),
        "top": top.and_then(|row| Some(format!("{} {}", row.name, share(row.seconds.share_of(db_time)?)))),
    })
}

pub(crate) fn periods(report: &Report) -> Option<Sheet> {
    let busiest = report.periods.iter().filter_map(|it| it.average_active_sessions).fold(0.0, f64::max);
    let has_many_instances = report.periods.iter().any(|it| it.instance != report.periods[0].instance);
    let item = |period: &Period| {
        let mut item = load(period.db_time_s, period.average_active_sessions, busiest, &period.profile);
        let began = period.from.map(|from| from.zone.to_datetime(from.instant).strftime("%F %R").to_string());
        item["began"] = json!(began.as_deref().unwrap_or("(unknown)"));
        item["instance"] = json!(period.instance.as_ref().filter(|_| has_many_instances));
        item
    };
    sheet("Timeline", PERIODS, report.periods.iter().map(item))
}

pub(crate) fn hosts(report: &Report) -> Option<Sheet> {
    let busiest = report.hosts.iter().filter_map(|it| it.average_active_sessions).fold(0.0, f64::max);
    let item = |host: &HostReport| {
        let mut item = load(host.db_time_s, host.average_active_sessions, busiest, &host.profile);
        let rate = host
            .executions
            .map(|it| (it - host.unfinished) as f64 / host.duration_s.as_f64())
            .filter(|it| it.is_finite());
        item["host"] = json!(host.host);
        item["rate"] =
            json!(rate.map(|rate| if rate < 10.0 { three_digits(rate) } else { count(rate.round()) }));
        item["per_execution_s"] = json!(host.per_execution_s);
        item["note"] = json!(host.out_of_line.then_some("out of line"));
        item
    };
    sheet("Hosts", HOSTS, report.hosts.iter().map(item))
}

/// Those that are of no one statement.
pub(crate) fn of_instance(report: &Report, brief: bool) -> Vec<Sheet> {
    let is_notable = |wait: &&WaitReport| {
        let (rows, whole) = if wait.kind == RowKind::Idle {
            (&report.idle, report.span_s)
        } else {
            (&report.profile, Some(report.db_time_s))
        };
        let share =
            rows.iter().find(|row| row.name == wait.name).and_then(|row| row.seconds.share_of(whole?));
        wait.count > 1 && share >= Some(if brief { 0.05 } else { 0.001 })
    };
    let failed =
        report.statements.iter().flat_map(|statement| statement.errors.iter().map(move |it| (statement, it)));
    let errors = failed.take(if brief { 10 } else { 100 }).map(|(statement, it)| {
        json!({ "code": format!("{} in {}", it.code, crate::units::shortened(&statement.text, 200)), "count": it.count, "line": it.first_line.to_string() })
    });
    let mut sheets: Vec<_> =
        [histograms(report.waits.iter().filter(is_notable)), sheet("Errors", ERRORS, errors)]
            .into_iter()
            .flatten()
            .collect();
    sheets.extend(crate::io_sheets::of(&report.io, brief));
    let mut sections: Vec<_> = report.statistics.iter().map(|it| &it.section).collect();
    sections.sort();
    sections.dedup();
    sections.sort_by_key(|section| report.statistics.iter().position(|it| it.section == **section));
    for section in sections {
        let own = report.statistics.iter().filter(|it| it.section == *section && (it.value != 0.0 || !brief));
        let items = own.map(|it| {
            let value = match it.unit {
                "s" => seconds(it.value),
                "/s" if it.value < 1000.0 => format!("{}/s", three_digits(it.value)),
                "/s" => format!("{}/s", count(it.value.round())),
                _ => count(it.value),
            };
            json!({ "name": it.name, "value": value })
        });
        sheets.extend(sheet(section, STATISTICS, items));
    }
    sheets
}
