//! Status variables. The server does not say which are counters, so this does.

use std::collections::BTreeMap;

use waitscope_analysis::snap::Unit;

use super::MariaDb;
use crate::{
    Part,
    counters::{Figure, Row},
    engine::{Answer, Query, Reader},
    link,
};

/// How those begin that each session counts for itself.
const OF_SESSIONS: &str = "Access_denied Binlog_bytes Busy_time Bytes_ Column_ Com_ Cpu_time Created_tmp_disk \
    Created_tmp_tables Delete_scan Empty_queries Executed_triggers Feature_ Handler_ Max_statement_time Opened_table \
    Opened_views Optimizer_ Query_time Questions Rows_ Select_ Slow_queries Sort_ Subquery_ Table_open_cache_hits \
    Table_open_cache_misses Table_open_cache_overflows Update_scan";
/// Pieces of the names of those that rise and fall.
const LEVELS: &str = "^Acl_ ^Open_ ^Threads_c ^Threads_running ^Threadpool_ ^Slaves_ ^Max_used ^Max_tmp ^Tmp_space ^Memory_ \
    ^Prepared_stmt_count ^Not_flushed ^Delayed_insert_threads ^Innodb_mem_ ^Tc_log_max ^Qcache_free ^Qcache_total \
    ^Key_blocks_ ^Aria_pagecache_blocks_ ^Binlog_disk_use ^Wsrep_cert_ ^Wsrep_local_state _tasks_running _checkpoint_max_age \
    _in_cache _pool_bytes_ _pages_data _pages_dirty _pages_free _pages_misc _pages_old _pages_total _pending _queue _current_waits \
    _checkpoint_age _history_list _open_ _ibuf_free _size$ _max$ _avg _clients$ _wait_sessions _onlineddl_ _active_instances \
    _thread_count _window _oooe _oool";
/// Clocks, positions and figures of the asking session.
const NO_FIGURES: &str = "^Uptime ^Last_query ^Max_memory ^Memory_used ^Stack_ ^Ssl_ ^Innodb_lsn ^Innodb_max_trx ^Binlog_snapshot \
    ^Innodb_master_thread ^Innodb_background_log ^Queries$ ^Threads_running ^Resultset_ ^Slave_heartbeat ^Innodb_ibuf_s \
    ^Wsrep_last ^Wsrep_local_index ^Wsrep_local_cached ^Wsrep_cluster_conf ^Wsrep_flow_control_paused$ ^Wsrep_protocol";
/// Each with the microseconds in its unit.
const TIMES: [(&str, u64); 9] = [
    ("Innodb_row_lock_time", 1000),
    ("Busy_time", 1_000_000),
    ("Cpu_time", 1_000_000),
    ("Query_time", 1_000_000),
    ("Innodb_async_reads_wait_slot_sec", 1_000_000),
    ("Innodb_async_writes_wait_slot_sec", 1_000_000),
    ("Master_gtid_wait_time", 1),
    ("Rpl_semi_sync_master_net_wait_time", 1),
    ("Rpl_semi_sync_master_tx_wait_time", 1),
];
const BYTES: &str = "ytes ^Innodb_data_read$ _data_written _os_log_written ^Innodb_mem_ _checkpoint_age \
    _checkpoint_max_age _compression_saved _space_used ^Binlog_disk_use ^Qcache_free_memory";

fn is_among(pieces: &str, name: &str) -> bool {
    let marked = format!("^{name}$");
    pieces.split(' ').any(|piece| marked.contains(piece))
}

fn is_of_session(name: &str) -> bool {
    OF_SESSIONS.split(' ').any(|start| name.starts_with(start))
}

/// As `SHOW STATUS` spells it.
fn spelled(name: &str) -> String {
    let mut letters = name.chars();
    letters
        .next()
        .into_iter()
        .flat_map(char::to_uppercase)
        .chain(letters.flat_map(char::to_lowercase))
        .collect()
}

fn figure(name: &str, value: &str) -> Option<Figure> {
    let (unit, scale) = match TIMES.iter().find(|(time, _)| *time == name) {
        Some((_, scale)) => (Unit::Time, *scale),
        None if is_among(BYTES, name) => (Unit::Bytes, 1),
        None => (Unit::Count, 1),
    };
    let is_counter = name.starts_with("Com_")
        || ["Threads_created", "Aborted_clients"].contains(&name)
        || is_of_session(name);
    let figure = Figure {
        is_level: !is_counter && is_among(LEVELS, name),
        ..Figure::new(name, unit, link::number(value, scale)?)
    };
    (!is_among(NO_FIGURES, name)).then_some(figure)
}

/// performance_schema also lists many of the instance's variables under each thread.
pub fn of_session(name: &str, value: &str) -> Option<Row> {
    let name = spelled(name);
    let figure = figure(&name, value).filter(|_| is_of_session(&name))?;
    Some(Row { figures: vec![figure], ..Row::new(name) })
}

impl MariaDb {
    pub(super) fn global_status(&self, reader: &mut Reader) -> Answer<()> {
        let select = "s.* FROM (SELECT 'own' AS scope, VARIABLE_NAME, VARIABLE_VALUE FROM information_schema.SESSION_STATUS \
                      WHERE VARIABLE_VALUE <> '0' UNION ALL \
                      SELECT 'all', VARIABLE_NAME, VARIABLE_VALUE FROM information_schema.GLOBAL_STATUS) s \
                      ORDER BY scope DESC, VARIABLE_NAME NOT LIKE 'UPTIME%'";
        let grant = format!("GRANT USAGE ON *.* TO {};", self.account);
        let (mut own, mut uptimes) = (BTreeMap::new(), Vec::new());
        reader.of_instance(
            Query { view: "GLOBAL_STATUS", part: Part::Statistics, select, grant: &grant },
            |mut cells| {
                let (is_own, name, value) = (cells.text() == "own", spelled(&cells.text()), cells.text());
                uptimes.extend(link::number(&value, 1).filter(|_| !is_own && name.starts_with("Uptime")));
                let Some(mut figure) = figure(&name, &value) else { return Vec::new() };
                if is_own {
                    own.extend(is_of_session(&name).then_some((name, figure.value)));
                    return Vec::new();
                }
                // The goodbye of an earlier connection of ours was a question too.
                figure.own =
                    own.get(&name).map_or(0, |own: &u64| own.saturating_add(u64::from(name == "Questions")));
                // How long after its start the server last ran FLUSH STATUS, which resets only some.
                let stamp = uptimes.iter().copied().reduce(u64::abs_diff).unwrap_or(0).to_string();
                vec![Row { epoch: self.started.to_string(), stamp, figures: vec![figure], ..Row::new(name) }]
            },
        )
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn counters_are_told_from_levels_and_given_their_units() {
        let read = |name| figure(&spelled(name), "2").map(|it| (it.value, it.unit, it.is_level));
        for counter in [
            "THREADS_CREATED",
            "COM_SHOW_OPEN_TABLES",
            "TABLE_OPEN_CACHE_HITS",
            "INNODB_DATA_READS",
            "OPENED_FILES",
            "INNODB_ENCRYPTION_N_TEMP_BLOCKS_ENCRYPTED",
            "WSREP_LOCAL_CERT_FAILURES",
        ] {
            assert_eq!(read(counter), Some((2, Unit::Count, false)), "{counter}");
        }
        for level in [
            "THREADS_CONNECTED",
            "OPEN_FILES",
            "INNODB_ROW_LOCK_TIME_MAX",
            "INNODB_HISTORY_LIST_LENGTH",
            "KEY_BLOCKS_USED",
            "INNODB_ASYNC_READS_TASKS_RUNNING",
        ] {
            assert_eq!(read(level), Some((2, Unit::Count, true)), "{level}");
        }
        assert_eq!(read("INNODB_ROW_LOCK_TIME"), Some((2000, Unit::Time, false)));
        assert_eq!(read("INNODB_DATA_READ"), Some((2, Unit::Bytes, false)));
        assert_eq!(read("BINLOG_DISK_USE"), Some((2, Unit::Bytes, true)));
        assert_eq!(read("INNODB_ASYNC_READS_WAIT_SLOT_SEC"), Some((2_000_000, Unit::Time, false)));
        assert_eq!(read("UPTIME"), None);
    }
}
