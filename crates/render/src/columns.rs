//! Every column, described once for the terminal and the page.

use serde::Serialize;
use serde_json::{Value, json};
use waitscope_analysis::{SessionReport, SlowCall, StatementReport};

use crate::units::seconds;

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize)]
#[serde(rename_all = "lowercase")]
pub(crate) enum Unit {
    Text,
    /// Text that stands to the right, as figures do.
    Figure,
    Seconds,
    Count,
    /// A mean or a rate.
    Average,
    Bytes,
    Share,
    /// A share, drawn.
    Bar,
}

#[derive(Clone, Copy, Debug, Serialize)]
pub(crate) struct Column {
    /// The field's path in an item's JSON. `share`, `per_wait_s` and `waits` are worked out for display.
    pub key: &'static str,
    pub title: &'static str,
    pub unit: Unit,
    pub help: &'static str,
}

impl Column {
    pub fn read<'a>(&self, item: &'a Value) -> &'a Value {
        self.key.split('.').fold(item, |value, field| &value[field])
    }
}

pub(crate) const fn column(key: &'static str, title: &'static str, unit: Unit, help: &'static str) -> Column {
    Column { key, title, unit, help }
}

const TIME: Column = column("seconds", "Time", Unit::Seconds, "Time, summed over processes");
pub(crate) const SHARE: Column =
    column("share", "Share", Unit::Share, "Share of the table's total, or of the entry above");
const BAR: Column = column("share", "", Unit::Bar, "");
const EXECUTIONS: Column = column("executions", "Executions", Unit::Count, "Executions that ended");

pub(crate) const PROFILE: &[Column] = &[
    column("name", "Activity", Unit::Text, "A wait event, or what the process did outside any"),
    column("class", "Class", Unit::Text, "The server's class for the wait event"),
    TIME,
    SHARE,
    BAR,
    column("count", "Waits", Unit::Count, "The number of waits"),
    column(
        "per_wait_s",
        "Per wait",
        Unit::Seconds,
        "Time for each wait; where only waits that blocked are counted, blocked time only",
    ),
];

/// For a profile under another table's header, where figures must explain themselves.
pub(crate) const NESTED_PROFILE: &[Column] =
    &[PROFILE[0], PROFILE[1], TIME, SHARE, BAR, column("waits", "", Unit::Text, "")];

pub(crate) const STATEMENTS: &[Column] = &[
    column("id", "Statement", Unit::Text, "The text without literals, and the id that --statement takes"),
    TIME,
    SHARE,
    EXECUTIONS,
    column(
        "per_execution_s",
        "Per exec",
        Unit::Seconds,
        "DB time per execution, with that of its workers and the statements that it ran",
    ),
    column("latency.p50_s", "p50", Unit::Seconds, "Half of the calls took at most this long"),
    column("latency.p95_s", "p95", Unit::Seconds, "95% of the calls took at most this long"),
    column("latency.p99_s", "p99", Unit::Seconds, "99% of the calls took at most this long"),
    column("latency.max_s", "Max", Unit::Seconds, "The longest call"),
];

/// Shown under a statement, where they are known.
pub(crate) const STATEMENT_FACTS: &[Column] = &[
    column("sql_id", "sql_id", Unit::Text, "Oracle's id for the first text of the statement"),
    column(
        "variants",
        "variants",
        Unit::Count,
        "Texts that differ only in their literals, in the whole input",
    ),
    column("buffers_hit", "buffers hit", Unit::Count, "Blocks found in the server's cache"),
    column("buffers_read", "buffers read", Unit::Count, "Blocks read from the operating system"),
    column("per_block_s", "per block", Unit::Seconds, "Own elapsed time for each block visited"),
    column("idle_s", "between calls", Unit::Seconds, "Time from its calls to the next ones"),
    column("temp_bytes", "temp", Unit::Bytes, "Written to temporary files"),
    column("wal_bytes", "WAL", Unit::Bytes, "Written to the log"),
    column("hard_parses", "hard parses", Unit::Count, "Times that its text was compiled"),
    column("unfinished", "unfinished", Unit::Count, "Executions still running when the recording ended"),
    column(
        "hidden_executions",
        "pipelined with it",
        Unit::Count,
        "Other executions whose CPU time cannot be told from its own",
    ),
    column("query_id", "query_id", Unit::Text, "The server's own id for the statement"),
];

pub(crate) const SESSIONS: &[Column] = &[
    column(
        "process",
        "Pid",
        Unit::Text,
        "The pid that the database shows, and the host's if it differs. In Oracle, SID.SERIAL",
    ),
    column("user", "User", Unit::Text, "The database user"),
    column("database", "Database", Unit::Text, "The database connected to"),
    column("application", "Application", Unit::Text, "The latest application name"),
    column("db_time_s", "DB time", Unit::Seconds, "Time inside calls"),
    SHARE,
    column("idle_s", "Idle", Unit::Seconds, "All time between calls"),
    column(
        "idle_in_transaction_s",
        "In txn",
        Unit::Seconds,
        "The part of the idle time inside a transaction",
    ),
    EXECUTIONS,
];

pub(crate) const SESSION_FACTS: &[Column] = &[
    column("client", "client", Unit::Text, "The client's address"),
    column("service", "service", Unit::Text, "The latest service name"),
    column("action", "action", Unit::Text, "The latest action name"),
    column("client_id", "client id", Unit::Text, "The latest client identifier"),
    column("worker", "role", Unit::Text, "The kind of worker, and the session that it acts for"),
];

pub(crate) const ROLES: &[Column] = &[
    column("role", "Role", Unit::Text, "The kind of background process"),
    column("processes", "Processes", Unit::Count, "How many ran"),
    column("busy_s", "Busy", Unit::Seconds, "Time not asleep for want of work"),
    SHARE,
    TIME,
];

pub(crate) const PROCEDURES: &[Column] = &[
    column("text", "Statement", Unit::Text, "A statement, and under it those that it ran"),
    column("seconds", "Own", Unit::Seconds, "Without the statements that it ran"),
    column("inclusive_s", "Inclusive", Unit::Seconds, "With the statements that it ran"),
    column("share", "Share", Unit::Share, "Of DB time, with the statements that it ran"),
];

pub(crate) const SLOW_CALLS: &[Column] = &[
    column("text", "Statement", Unit::Text, "The text without literals"),
    column("began", "Began", Unit::Text, "On the recorded host's clock"),
    column("seconds", "Took", Unit::Seconds, "From the request to the reply"),
    column("process", "Pid", Unit::Text, "The pid that the database shows"),
    column("application", "Application", Unit::Text, "The application name"),
    column("note", "", Unit::Text, ""),
];

/// A statement's JSON, without what would only repeat another fact.
pub(crate) fn statement_item(statement: &StatementReport) -> Value {
    let mut item = json!(statement);
    item["variants"] = json!(statement.variants.filter(|&count| count > 1));
    item["query_id"] = json!(statement.query_id.as_ref().filter(|_| statement.sql_id.is_none()));
    item
}

pub(crate) fn call_item(call: &SlowCall) -> Value {
    let mut item = json!(call);
    item["began"] = json!(match call.start {
        Some(start) => start.zone.to_datetime(start.instant).strftime("%T%.3f").to_string(),
        None => format!("+{}", seconds(call.offset_s.as_f64())),
    });
    item["process"] = json!(call.pid.map(|pid| on_host(&call.host, pid.to_string())));
    item["note"] = json!(call.unfinished.then_some("unfinished"));
    item
}

/// A session's JSON, with the fields that only the columns above have.
pub(crate) fn session_item(session: &SessionReport) -> Value {
    let mut item = json!(session);
    item["process"] = json!(on_host(&session.host, process_name(session)));
    // A thread of any program has only its name.
    let name = (session.user.is_none() && session.pid.is_some() && session.pid == session.host_pid)
        .then(|| session.role.clone());
    item["worker"] = json!(session.leader_pid.map(|leader| format!("{} of {leader}", session.role)).or(name));
    item
}

fn on_host(host: &Option<String>, process: String) -> String {
    host.as_ref().map(|host| format!("{host}:{process}")).unwrap_or(process)
}

pub(crate) fn process_name(session: &SessionReport) -> String {
    pid_name(session.pid, session.serial, session.host_pid).unwrap_or_else(|| session.role.clone())
}

pub(crate) fn pid_name(pid: Option<u32>, serial: Option<u32>, host_pid: Option<u32>) -> Option<String> {
    Some(match (pid, serial, host_pid) {
        (Some(sid), Some(serial), _) => format!("{sid}.{serial}"),
        (Some(pid), _, Some(host_pid)) if pid != host_pid => format!("{pid} (host {host_pid})"),
        (Some(pid), ..) => pid.to_string(),
        (None, _, host_pid) => format!("(host {})", host_pid?),
    })
}
