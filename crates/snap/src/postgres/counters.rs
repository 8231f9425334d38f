//! The cumulative views. Most are read whole, as JSON, so that each version gives the columns that it has.

use serde_json::{Map, Value};
use waitscope_analysis::snap::Unit;

use super::{Postgres, sessions};
use crate::{
    Part,
    counters::{Figure, Row},
    engine::{Answer, Query, Reader},
    link::{self, Cells},
};

/// Each with the first version that has it, and the columns that its figures are named by.
const VIEWS: [(&str, u64, &[&str]); 7] = [
    ("pg_stat_bgwriter", 14, &[]),
    ("pg_stat_checkpointer", 17, &[]),
    ("pg_stat_wal", 14, &[]),
    ("pg_stat_archiver", 14, &[]),
    ("pg_stat_slru", 14, &["name"]),
    ("pg_stat_io", 16, &["backend_type", "object"]),
    ("pg_stat_database_conflicts", 14, &[]),
];
const NO_COUNTERS: [&str; 3] = ["datid", "numbackends", "op_bytes"];
/// A login commits once, and so did the last query of any connection before.
const COMMITS_BEFORE_QUERIES: u64 = 2;

/// One row of `view`, with its figures named as in `pg_stat_io(client backend, relation).reads`.
fn row(view: &str, named_by: &[&str], cells: &mut Cells) -> Row {
    let columns: Map<String, Value> = serde_json::from_str(&cells.text()).unwrap_or_default();
    let word = |column: &&str| {
        columns.get(*column).map(|it| it.as_str().map_or_else(|| it.to_string(), str::to_owned))
    };
    let words = |columns: &[&str]| columns.iter().filter_map(word).collect::<Vec<_>>().join(", ");
    let start = if named_by.is_empty() { view.to_owned() } else { format!("{view}({})", words(named_by)) };
    let mut row =
        Row { stamp: words(&["stats_reset"]), ..Row::new(start.clone() + &words(&["datid", "context"])) };
    for (column, value) in
        columns.iter().filter(|(column, it)| it.is_number() && !NO_COUNTERS.contains(&&column[..]))
    {
        let (unit, scale) = match column {
            _ if column.ends_with("_time") => (Unit::Time, 1000),
            _ if column.ends_with("_bytes") => (Unit::Bytes, 1),
            _ => (Unit::Count, 1),
        };
        row = row.with(format!("{start}.{column}"), unit, link::number(&value.to_string(), scale));
    }
    row
}

impl Postgres {
    pub(super) fn counters(&self, reader: &mut Reader) -> Answer<()> {
        self.of_sessions(reader)?;
        self.of_statements(reader)?;
        self.of_tables(reader)?;
        for (view, _, named_by) in VIEWS.into_iter().filter(|(_, first, _)| self.major >= *first) {
            self.whole(reader, view, |mut cells| row(view, named_by, &mut cells))?;
        }
        // Our own commits can be taken off only if they have all been counted. So this view comes last.
        let counts_own = self.flushes && reader.instance_parts.contains(&Part::Statistics);
        let own_database = match counts_own {
            true => reader.link.select_one("current_database(), pg_stat_force_next_flush()")?.maybe(),
            false => None,
        };
        let commits = reader.link.answered + COMMITS_BEFORE_QUERIES;
        self.whole(reader, "pg_stat_database", |mut cells| {
            let mut row = row("pg_stat_database", &[], &mut cells);
            let is_ours = own_database.is_some() && cells.maybe() == own_database;
            let own = |figure: &&mut Figure| is_ours && figure.name.ends_with(".xact_commit");
            row.figures.iter_mut().filter(own).for_each(|figure| figure.own = commits);
            row
        })
    }

    fn whole(&self, reader: &mut Reader, view: &str, mut row: impl FnMut(Cells) -> Row) -> Answer<()> {
        let (select, grant) =
            (format!("to_jsonb(v), to_jsonb(v) ->> 'datname' FROM {view} v"), self.grant(view));
        reader.of_instance(Query { view, part: Part::Statistics, select: &select, grant: &grant }, |cells| {
            let row = row(cells);
            // Only a crash loses the counters, and it need not leave a stamp.
            vec![Row { stamp: format!("{} {}", row.stamp, self.started), ..row }]
        })
    }

    fn grant(&self, view: &str) -> String {
        format!("GRANT SELECT ON {view} TO {};", self.user)
    }

    fn of_sessions(&self, reader: &mut Reader) -> Answer<()> {
        let functions: [(_, _, &[&str]); 2] =
            [("pg_stat_get_backend_io", "io", &["object"]), ("pg_stat_get_backend_wal", "wal", &[])];
        for (view, name, named_by) in functions {
            let select = format!(
                "{}, to_jsonb(v) FROM pg_stat_activity, {view}(pid) v WHERE {}",
                sessions::KEY,
                reader.among_followed("pid")
            );
            let grant = format!("GRANT EXECUTE ON FUNCTION {view} TO {};", self.user);
            reader.of_sessions(
                Query { view, part: Part::Statistics, select: &select, grant: &grant },
                |mut cells| (sessions::key(&mut cells), vec![row(name, named_by, &mut cells)]),
            )?;
        }
        Ok(())
    }

    fn of_statements(&self, reader: &mut Reader) -> Answer<()> {
        let Some(schema) = &self.schema_of_statements else { return Ok(()) };
        // One statement may be reset, or be evicted and come back, while the view's own stamp stays.
        let of_all = format!("(SELECT stats_reset FROM {schema}.pg_stat_statements_info)");
        let since = if self.dates_statements { "stats_since" } else { &of_all };
        let select = format!(
            "queryid, userid || ' ' || dbid, {since}, calls, \
             total_exec_time * 1000, rows, shared_blks_hit, shared_blks_read, \
             temp_blks_written * current_setting('block_size')::int, wal_bytes \
             FROM {schema}.pg_stat_statements(false) WHERE toplevel AND queryid IS NOT NULL"
        );
        let grant = self.grant(&format!("{schema}.pg_stat_statements, {schema}.pg_stat_statements_info"));
        let grant = format!("GRANT USAGE ON SCHEMA {schema} TO {}; {grant}", self.user);
        let query =
            Query { view: "pg_stat_statements", part: Part::Statements, select: &select, grant: &grant };
        reader.of_instance(query, |mut cells| {
            let item = cells.text();
            let row =
                Row { id: format!("{item} {}", cells.text()), epoch: cells.text(), item, ..Row::default() };
            let figures = [
                ("executions", Unit::Count),
                ("seconds", Unit::Time),
                ("rows", Unit::Count),
                ("buffers_hit", Unit::Count),
                ("buffers_read", Unit::Count),
                ("temp_bytes", Unit::Bytes),
                ("wal_bytes", Unit::Bytes),
            ];
            vec![row.with_cells(&figures, &mut cells)]
        })
    }

    fn of_tables(&self, reader: &mut Reader) -> Answer<()> {
        let select = "relid, relid::regclass, (SELECT stats_reset FROM pg_stat_database WHERE datname = current_database()), \
                      seq_scan, idx_scan, seq_tup_read + coalesce(idx_tup_fetch, 0), n_tup_ins, n_tup_upd, n_tup_del \
                      FROM pg_stat_user_tables";
        let view = "pg_stat_user_tables";
        reader.of_instance(
            Query { view, part: Part::Tables, select, grant: &self.grant(view) },
            |mut cells| {
                let (id, item, stamp) =
                    (cells.text(), cells.text(), format!("{} {}", cells.text(), self.started));
                let figures = ["full_scans", "index_scans", "rows_read", "inserted", "updated", "deleted"];
                vec![
                    Row { id, item, stamp, ..Row::default() }
                        .with_cells(&figures.map(|it| (it, Unit::Count)), &mut cells),
                ]
            },
        )
    }
}
