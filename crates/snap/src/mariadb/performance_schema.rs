//! The summaries of performance_schema, whose times are in picoseconds.

use waitscope_analysis::snap::Unit;
use waitscope_engines::Wait;
use waitscope_model::WaitKind;

use super::{MariaDb, status};
use crate::{
    Part,
    counters::{Row, WAITED, WAITS},
    engine::{Answer, Query, Reader},
    link::Cells,
};

pub const STATEMENT_TIME: &str = "statement time";
const WAIT_COLUMNS: &str = "EVENT_NAME, COUNT_STAR, SUM_TIMER_WAIT DIV 1000000";
const STATEMENT_COLUMNS: &str = "EVENT_NAME, SUM_TIMER_WAIT DIV 1000000, SUM_LOCK_TIME DIV 1000000, COUNT_STAR, \
                                 SUM_ROWS_EXAMINED, SUM_ROWS_AFFECTED, SUM_ERRORS";
/// Idle time is counted when it ends, however long before the interval it began.
const IS_WAIT: &str = "COUNT_STAR > 0 AND EVENT_NAME <> 'idle'";
/// The steps of a stored program are inside the statement that called it.
const IS_STATEMENT: &str = "COUNT_STAR > 0 AND EVENT_NAME NOT LIKE 'statement/sp/%'";

pub fn wait(name: &str, _: &str) -> Wait {
    let (class, kind) = match name.split('/').nth(1) {
        Some("lock") => ("Lock", WaitKind::Lock),
        Some("synch") => ("Latch", WaitKind::Latch),
        _ if name.starts_with("wait/io/socket") => ("Network", WaitKind::Network),
        _ if name.ends_with("/innodb_log_file") || name.ends_with("/binlog") => ("IO", WaitKind::Commit),
        _ => ("IO", WaitKind::Other),
    };
    Wait { name: name.to_owned(), class: class.to_owned(), kind }
}

fn wait_row(cells: &mut Cells) -> Row {
    Row::of_item(cells.text()).with_cells(&[(WAITS, Unit::Count), (WAITED, Unit::Time)], cells)
}

/// Of one kind of statement. The instance counts those in its status variables.
fn statement_row(cells: &mut Cells, with_counts: bool) -> Row {
    let event = cells.text();
    let (kind, time) = (event.rsplit('/').next().unwrap_or_default(), cells.number());
    let row = Row::new(&event).with(STATEMENT_TIME, Unit::Time, time).with(
        format!("{STATEMENT_TIME}: {kind}"),
        Unit::Time,
        time,
    );
    let row = row.with("lock time", Unit::Time, cells.number());
    let counts = [&format!("statements: {kind}")[..], "rows examined", "rows affected", "errors"]
        .map(|it| (it.to_owned(), cells.number()));
    counts
        .into_iter()
        .filter(|_| with_counts)
        .fold(row, |row, (name, value)| row.with(name, Unit::Count, value))
}

impl MariaDb {
    pub(super) fn performance_schema(&self, reader: &mut Reader) -> Answer<()> {
        let grant = format!("GRANT SELECT ON performance_schema.* TO {};", self.account);
        let in_epoch = |row| Row { epoch: self.started.to_string(), ..row };
        let mut of_instance =
            |view: &str, part, columns: &str, condition: &str, row: &dyn Fn(&mut Cells) -> Row| {
                let select = format!("{columns} FROM performance_schema.{view} WHERE {condition}");
                reader.of_instance(Query { view, part, select: &select, grant: &grant }, |mut cells| {
                    vec![row(&mut cells)]
                })
            };
        let view = "events_waits_summary_global_by_event_name";
        of_instance(view, Part::Waits, WAIT_COLUMNS, IS_WAIT, &|it| in_epoch(wait_row(it)))?;
        let view = "events_statements_summary_global_by_event_name";
        of_instance(view, Part::Statistics, STATEMENT_COLUMNS, IS_STATEMENT, &|it| {
            in_epoch(statement_row(it, false))
        })?;
        of_instance(
            "events_statements_summary_by_digest",
            Part::Statements,
            "IFNULL(DIGEST, 'others'), SCHEMA_NAME, UNIX_TIMESTAMP(FIRST_SEEN), COUNT_STAR, SUM_TIMER_WAIT DIV 1000000, \
             SUM_ROWS_SENT + SUM_ROWS_AFFECTED, SUM_ROWS_EXAMINED",
            "COUNT_STAR > 0",
            &|cells| {
                let item = cells.text();
                let row = Row {
                    id: format!("{item} {}", cells.text()),
                    epoch: cells.text(),
                    item,
                    ..Row::default()
                };
                let figures = [
                    ("executions", Unit::Count),
                    ("seconds", Unit::Time),
                    ("rows", Unit::Count),
                    ("rows_examined", Unit::Count),
                ];
                row.with_cells(&figures, cells)
            },
        )?;
        of_instance(
            "table_io_waits_summary_by_table",
            Part::Tables,
            "CONCAT(OBJECT_SCHEMA, '.', OBJECT_NAME), COUNT_FETCH, COUNT_INSERT, COUNT_UPDATE, COUNT_DELETE, \
             SUM_TIMER_WAIT DIV 1000000",
            "COUNT_STAR > 0",
            &|cells| {
                let counts = ["rows_read", "inserted", "updated", "deleted"].map(|name| (name, Unit::Count));
                in_epoch(Row::of_item(cells.text()).with_cells(&counts, cells).with(
                    "seconds",
                    Unit::Time,
                    cells.number(),
                ))
            },
        )?;

        let followed = reader.among_followed("PROCESSLIST_ID");
        let mut of_sessions = |view: &str,
                               part,
                               columns: &str,
                               condition: &str,
                               row: &dyn Fn(&mut Cells) -> Option<Row>| {
            let select = format!(
                "PROCESSLIST_ID, {columns} FROM performance_schema.{view} JOIN performance_schema.threads USING (THREAD_ID) \
                 WHERE {followed} AND {condition}"
            );
            let query = Query { view, part, select: &select, grant: &grant };
            reader.of_sessions(query, |mut cells| (self.key(&mut cells), Vec::from_iter(row(&mut cells))))
        };
        let view = "events_waits_summary_by_thread_by_event_name";
        of_sessions(view, Part::Waits, WAIT_COLUMNS, IS_WAIT, &|it| Some(wait_row(it)))?;
        let view = "events_statements_summary_by_thread_by_event_name";
        of_sessions(view, Part::Statistics, STATEMENT_COLUMNS, IS_STATEMENT, &|it| {
            Some(statement_row(it, true))
        })?;
        of_sessions("status_by_thread", Part::Statistics, "VARIABLE_NAME, VARIABLE_VALUE", "TRUE", &|cells| {
            status::of_session(&cells.text(), &cells.text())
        })
    }
}
