//! The columns of `snap`'s tables.

use crate::columns::{Column, SHARE, Unit, column};

pub const fn plain(key: &'static str, title: &'static str, unit: Unit) -> Column {
    column(key, title, unit, "")
}

pub const BAR: Column = plain("bar", "", Unit::Bar);
const MARK: Column = plain("mark", "", Unit::Figure);
const TIME: Column = plain("seconds", "Time", Unit::Seconds);
pub const TIMES: [Column; 5] =
    [plain("class", "Class", Unit::Text), MARK, TIME, plain("share", "Of elapsed", Unit::Share), BAR];
pub const WAITS: [Column; 3] = [
    plain("count", "Waits", Unit::Count),
    plain("rate", "Per s", Unit::Average),
    plain("mean", "Mean", Unit::Seconds),
];
pub const DELTAS: [Column; 3] =
    [MARK, plain("delta", "Delta", Unit::Figure), plain("rate", "Per s", Unit::Figure)];
pub const STATEMENTS: &[Column] = &[
    plain("id", "Statement", Unit::Text),
    MARK,
    TIME,
    plain("executions", "Executions", Unit::Count),
    plain("per_execution_s", "Per exec", Unit::Seconds),
    plain("rows", "Rows", Unit::Count),
    plain("rows_examined", "Examined", Unit::Count),
    plain("buffers_hit", "Hit", Unit::Count),
    plain("buffers_read", "Read", Unit::Count),
    plain("temp_bytes", "Temp", Unit::Bytes),
    plain("wal_bytes", "WAL", Unit::Bytes),
];
pub const TABLES: &[Column] = &[
    plain("name", "Table", Unit::Text),
    MARK,
    TIME,
    plain("full_scans", "Full scans", Unit::Count),
    plain("index_scans", "Index scans", Unit::Count),
    plain("rows_read", "Rows read", Unit::Count),
    plain("inserted", "Inserted", Unit::Count),
    plain("updated", "Updated", Unit::Count),
    plain("deleted", "Deleted", Unit::Count),
];
pub const PROCESSES: &[Column] = &[
    plain("id", "Session", Unit::Text),
    plain("name", "Who", Unit::Text),
    MARK,
    plain("cpu_s", "CPU", Unit::Seconds),
    plain("cpu_queue_s", "CPU queue", Unit::Seconds),
    plain("sleeps", "Sleeps", Unit::Count),
    plain("major_faults", "Major faults", Unit::Count),
    plain("disk_read_bytes", "Disk read", Unit::Bytes),
    plain("disk_written_bytes", "Written", Unit::Bytes),
];
pub const BUCKETS: &[Column] =
    &[plain("name", "Event", Unit::Text), plain("count", "Waits", Unit::Count), SHARE, BAR];
