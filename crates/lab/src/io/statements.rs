//! The tables and the operations, in each product's SQL.

use waitscope_analysis::{lab::io::READ_REQUESTS, units::bytes};

use super::{Load, oracle};
use crate::experiment::{Error, Product};

/// The recording finds the load by this.
pub const IN_EVERY_OPERATION: &str = "BETWEEN";
/// With the rows between them in MariaDB, their numbers still fit an integer.
const MOST_ROWS: u64 = 1 << 30;

#[derive(Clone, Debug)]
pub struct Table {
    pub product: Product,
    pub name: String,
    /// Its ids run from 1, and lie in its blocks at random.
    pub rows: u32,
    block_bytes: u64,
}

pub fn block_size(product: Product) -> &'static str {
    match product {
        Product::Postgres => "SHOW block_size",
        Product::MariaDb => "SELECT @@innodb_page_size",
        Product::Oracle => "SELECT value FROM v$parameter WHERE name = 'db_block_size'",
    }
}

/// For SQL that is only printed, where no server can be asked.
pub fn usual_block_size(product: Product) -> u64 {
    match product {
        Product::Postgres | Product::Oracle => 8192,
        Product::MariaDb => 16384,
    }
}

pub fn cache_size(product: Product) -> &'static str {
    match product {
        Product::Postgres => "SELECT pg_size_bytes(current_setting('shared_buffers'))",
        Product::MariaDb => "SELECT @@innodb_buffer_pool_size",
        Product::Oracle => "SELECT bytes FROM v$sgainfo WHERE name = 'Buffer Cache Size'",
    }
}

/// One plan for every operation: through the index, a block at a time.
pub fn session_settings(product: Product) -> Vec<&'static str> {
    match product {
        Product::Postgres => vec![
            "SET enable_seqscan = off",
            "SET enable_bitmapscan = off",
            "SET max_parallel_workers_per_gather = 0",
            "SET jit = off",
            "SET plan_cache_mode = force_generic_plan",
        ],
        Product::MariaDb => vec!["SET optimizer_switch = 'mrr=off'"],
        Product::Oracle => Vec::new(),
    }
}

impl Table {
    pub fn all(product: Product, load: &Load, block_bytes: u64) -> Result<Vec<Self>, Error> {
        let rows = load.working_set / block_bytes.max(1);
        if !(u64::from(load.blocks).max(2)..=MOST_ROWS).contains(&rows) {
            return Err(Error::Cannot(format!(
                "a working set of {} is {rows} blocks, and must be from {} (--blocks) to {MOST_ROWS}. \
                 Change one of them",
                bytes(load.working_set as f64),
                load.blocks
            )));
        }
        let table = |number| Self { product, name: format!("t{number}"), rows: rows as u32, block_bytes };
        Ok((1..=load.tables()).map(table).collect())
    }

    pub fn creation(&self) -> Vec<String> {
        let Self { name, rows, block_bytes, .. } = self;
        let index = format!("CREATE UNIQUE INDEX {name}_id ON {name} (id)");
        match self.product {
            // A second row of this size would pass the tenth of a block that may be filled.
            Product::Postgres => vec![
                format!(
                    "CREATE TABLE {name} (id int NOT NULL, counter int NOT NULL, pad text NOT NULL)\n  \
                     WITH (fillfactor = 10, autovacuum_enabled = off)"
                ),
                format!(
                    "INSERT INTO {name} SELECT id, 0, repeat('x', {})\n  \
                     FROM (SELECT id FROM generate_series(1, {rows}) id ORDER BY random()) ids",
                    block_bytes / 16
                ),
                index,
                format!("VACUUM (FREEZE, ANALYZE) {name}"),
            ],
            // InnoDB always finds room for two rows. So every other one is deleted, and pages may not merge.
            Product::MariaDb => vec![
                format!(
                    "CREATE TABLE {name} (place int PRIMARY KEY, id int NOT NULL, counter int NOT NULL, \
                     pad varbinary({}) NOT NULL)\n  \
                     ENGINE = InnoDB ROW_FORMAT = DYNAMIC STATS_PERSISTENT = 1 STATS_AUTO_RECALC = 0 \
                     COMMENT = 'MERGE_THRESHOLD=1'",
                    block_bytes * 3 / 8
                ),
                format!(
                    "INSERT INTO {name} SELECT place, id, 0, repeat('x', {}) FROM (\n  \
                     SELECT 2 * seq - 1 AS place, row_number() OVER (ORDER BY rand()) AS id FROM seq_1_to_{rows}\n  \
                     UNION ALL SELECT 2 * seq, 0 FROM seq_1_to_{} ORDER BY place LIMIT {}) places",
                    block_bytes * 3 / 8,
                    rows - 1,
                    2 * rows
                ),
                format!("DELETE FROM {name} WHERE id = 0"),
                index,
                format!("ANALYZE TABLE {name}"),
            ],
            Product::Oracle => vec![
                format!(
                    "CREATE TABLE {name} PCTFREE 99 NOCOMPRESS AS\n  \
                     SELECT id, 0 AS counter, rpad('x', 500, 'x') AS pad\n  \
                     FROM (SELECT level AS id FROM dual CONNECT BY level <= {rows} ORDER BY dbms_random.value)"
                ),
                index,
            ],
        }
    }

    /// Gives the number of blocks that hold a row.
    pub fn count_blocks(&self) -> String {
        let name = &self.name;
        match self.product {
            Product::Postgres => format!("SELECT count(DISTINCT (ctid::text::point)[0]) FROM {name}"),
            Product::MariaDb => format!(
                "SELECT stat_value FROM mysql.innodb_index_stats WHERE database_name = database()\n  \
                 AND table_name = '{name}' AND index_name = 'PRIMARY' AND stat_name = 'n_leaf_pages'"
            ),
            // These characters of a rowid are its object, file and block.
            Product::Oracle => {
                format!("SELECT count(DISTINCT substr(rowidtochar(rowid), 1, 15)) FROM {name}")
            }
        }
    }

    /// The hint before the table's name, and the name with the hint after it.
    fn by_index(&self) -> (String, String) {
        let name = &self.name;
        match self.product {
            Product::Postgres => (String::new(), name.clone()),
            Product::MariaDb => (String::new(), format!("{name} FORCE INDEX ({name}_id)")),
            Product::Oracle => (format!("/*+ INDEX({name} {name}_id) */ "), name.clone()),
        }
    }

    pub fn parameters(&self) -> [&'static str; 2] {
        match self.product {
            Product::Postgres => ["$1", "$2"],
            Product::MariaDb | Product::Oracle => ["?", "?"],
        }
    }

    pub fn first_row(&self) -> String {
        format!("SELECT sum(counter) FROM {} WHERE id = 1", self.name)
    }

    pub fn select(&self, first: &str, last: &str) -> String {
        let (hint, table) = self.by_index();
        format!("SELECT {hint}sum(counter) FROM {table} WHERE id BETWEEN {first} AND {last}")
    }

    pub fn update(&self, first: &str, last: &str) -> String {
        let (hint, table) = self.by_index();
        format!("UPDATE {hint}{table} SET counter = counter + 1 WHERE id BETWEEN {first} AND {last}")
    }

    /// Gives the names and values of what the server has counted so far.
    pub fn counters(&self) -> String {
        let name = &self.name;
        match self.product {
            Product::Postgres => format!(
                "SELECT '{READ_REQUESTS}', sum(pg_stat_get_blocks_fetched(it) - pg_stat_get_blocks_hit(it))\n  \
                 FROM unnest('{{{name},{name}_id}}'::regclass[]) it WHERE current_setting('track_counts')::bool"
            ),
            Product::MariaDb => format!(
                "SELECT '{READ_REQUESTS}', variable_value FROM information_schema.global_status\n  \
                 WHERE variable_name = 'INNODB_PAGES_READ'"
            ),
            Product::Oracle => oracle::counters(),
        }
    }
}
