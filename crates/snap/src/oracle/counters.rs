//! Statistics, the time model, waits and their histograms.

use std::{collections::BTreeMap, thread::sleep, time::Duration};

use waitscope_analysis::snap::Unit;
use waitscope_sql::ErrorKind;

use super::{Oracle, grant};
use crate::{
    Part,
    counters::{BACKGROUND_WAITED, BACKGROUND_WAITS, Figure, Row, WAITED, WAITS, bounds},
    engine::{Answer, Query, Reader},
    link::{Cells, Link},
};

pub const FINE_HISTOGRAMS: &str = "V$EVENT_HISTOGRAM_MICRO";
/// A bug makes some waits seem to have begun in 1970.
const RUNNING_WAIT: &str = "CASE WHEN s.wait_time_micro < 1300000000000000 THEN s.wait_time_micro ELSE 0 END";
const CLOCKS: [&str; 2] = ["session connect time", "process last non-idle time"];
const LEVEL_ENDINGS: [&str; 8] = [
    "logons current",
    "cursors current",
    "ga memory",
    "memory max",
    "cursor cache count",
    "workarea memory allocated",
    "temp space allocated (bytes)",
    "resident set size",
];

/// Whether `V$SESSION_EVENT` grows during a wait. Releases may differ, so some waits are watched for a moment.
pub fn has_running_waits(link: &mut Link) -> Answer<bool> {
    let mut look = || -> Answer<BTreeMap<_, _>> {
        let rows = match link.select(
            "s.sid || ' ' || s.seq#, e.time_waited_micro FROM v$session s \
             JOIN v$session_event e ON e.sid = s.sid AND e.event = s.event WHERE s.state = 'WAITING'",
        ) {
            Err(error) if error.kind == ErrorKind::Lost => return Err(error),
            rows => rows.unwrap_or_default(),
        };
        Ok(rows.into_iter().map(|mut cells| (cells.text(), cells.number())).collect())
    };
    let before = look()?;
    sleep(Duration::from_millis(50));
    let grew: Vec<_> = look()?.iter().filter_map(|(wait, time)| Some(before.get(wait)? < time)).collect();
    Ok(2 * grew.iter().filter(|grew| **grew).count() > grew.len())
}

fn statistic(cells: &mut Cells) -> Row {
    let name = cells.text();
    let is_level = LEVEL_ENDINGS.iter().any(|ending| name.ends_with(ending));
    let is_size = name.contains("bytes") || name.contains("ga memory") || name == "redo size";
    let figure = |value| Figure {
        is_level,
        ..Figure::new(&name, if is_size { Unit::Bytes } else { Unit::Count }, value)
    };
    let figures = Vec::from_iter(cells.number().filter(|_| !CLOCKS.contains(&&name[..])).map(figure));
    Row { figures, ..Row::new(name) }
}

fn time(cells: &mut Cells) -> Row {
    let name = cells.text();
    Row::new(&name).with(name, Unit::Time, cells.number())
}

/// The instance's rows go on with the background processes' share.
fn wait(cells: &mut Cells) -> Row {
    let (item, class) = (cells.text(), cells.text());
    let figures = [
        (WAITS, Unit::Count),
        (WAITED, Unit::Time),
        (BACKGROUND_WAITS, Unit::Count),
        (BACKGROUND_WAITED, Unit::Time),
    ];
    Row { class, ..Row::of_item(item) }.with_cells(&figures, cells)
}

/// A bucket is named by its upper end, a power of two of `unit` microseconds. Any other number names the overflow.
fn bucket(cells: &mut Cells, unit: u64, highest: u64) -> Row {
    let (item, class, end) = (cells.text(), cells.text(), cells.number().unwrap_or(0));
    let name = match end.is_power_of_two() && end <= highest {
        true => bounds(end / 2 * unit, Some(end * unit)),
        false => bounds(highest * unit, None),
    };
    Row { class, ..Row::of_item(item) }.with(name, Unit::Count, cells.number())
}

impl Oracle {
    pub(super) fn counters(&self, reader: &mut Reader) -> Answer<()> {
        let steady = |row| vec![Row { epoch: self.started.to_string(), is_never_reset: true, ..row }];
        let followed = reader.among_followed("s.sid");
        let mut of_sessions = |views: &[&str], part, rest: &str, row: fn(&mut Cells) -> Row| {
            let (select, grant) = (format!("s.sid, s.serial#, {rest}"), grant(views, &self.user));
            let query = Query { view: views[0], part, select: &select, grant: &grant };
            reader.of_sessions(query, |mut cells| (self.key(&mut cells), steady(row(&mut cells))))
        };
        let rest = format!(
            "n.name, t.value FROM v$session s JOIN v$sesstat t ON t.sid = s.sid \
             JOIN v$statname n ON n.statistic# = t.statistic# WHERE t.value <> 0 AND {followed}"
        );
        of_sessions(&["V$SESSTAT", "V$STATNAME"], Part::Statistics, &rest, statistic)?;
        let rest = format!(
            "t.stat_name, t.value FROM v$session s JOIN v$sess_time_model t ON t.sid = s.sid WHERE {followed}"
        );
        of_sessions(&["V$SESS_TIME_MODEL"], Part::Statistics, &rest, time)?;
        let mut waits = format!(
            "SELECT s.sid, s.serial#, e.event, e.wait_class, e.total_waits, e.time_waited_micro FROM v$session s \
             JOIN v$session_event e ON e.sid = s.sid WHERE {followed}"
        );
        if self.adds_running_waits {
            waits += &format!(
                "\nUNION ALL SELECT s.sid, s.serial#, s.event, s.wait_class, 0, {RUNNING_WAIT} FROM v$session s \
                 WHERE s.state = 'WAITING' AND {followed}"
            );
        }
        let rest = format!("s.event, s.wait_class, s.total_waits, s.time_waited_micro FROM ({waits}) s");
        of_sessions(&["V$SESSION_EVENT"], Part::Waits, &rest, wait)?;

        let mut of_instance = |views: &[&str], part, select: &str, row: &dyn Fn(&mut Cells) -> Row| {
            let query = Query { view: views[0], part, select, grant: &grant(views, &self.user) };
            reader.of_instance(query, |mut cells| steady(row(&mut cells)))
        };
        of_instance(
            &["V$SYSSTAT"],
            Part::Statistics,
            "name, value FROM v$sysstat WHERE value <> 0",
            &statistic,
        )?;
        of_instance(
            &["V$SYS_TIME_MODEL"],
            Part::Statistics,
            "stat_name, value FROM v$sys_time_model",
            &time,
        )?;
        let select = "event, wait_class, total_waits_fg, time_waited_micro_fg, greatest(total_waits - total_waits_fg, 0), \
                      greatest(time_waited_micro - time_waited_micro_fg, 0) FROM v$system_event WHERE wait_class <> 'Idle'";
        of_instance(&["V$SYSTEM_EVENT"], Part::Waits, select, &wait)?;
        let (view, column, unit, highest) = match self.has_fine_histograms {
            true => (FINE_HISTOGRAMS, "wait_time_micro", 1, 1 << 32),
            false => ("V$EVENT_HISTOGRAM", "wait_time_milli", 1000, 1 << 22),
        };
        let select = format!(
            "h.event, n.wait_class, h.{column}, h.wait_count FROM {view} h JOIN v$event_name n ON n.event# = h.event# \
             WHERE h.wait_count > 0 AND n.wait_class <> 'Idle'"
        );
        of_instance(&[view, "V$EVENT_NAME"], Part::Histograms, &select, &|cells| bucket(cells, unit, highest))
    }
}
