//! What the load needs of a server: room, and a cache that suits the mode.

use std::fs;

use waitscope_analysis::{
    lab::io::Mode,
    units::{bytes, plural},
};
use waitscope_host::Host;

use super::Load;
use crate::experiment::{Error, Product};

const MEBIBYTE: u64 = 1 << 20;
/// What PostgreSQL's log grows to by default.
const LOG_OF_UPDATES: u64 = 1024 * MEBIBYTE;
pub const SMALLEST_POOL: &str = "innodb_buffer_pool_size=8M";

/// Files grow in steps, and filling them is logged.
pub fn bytes_on_disk(load: &Load) -> u64 {
    let of_tables = load.all_bytes().saturating_mul(3) / 2 + 8 * MEBIBYTE * u64::from(load.tables());
    of_tables + if load.update_percent > 0 { LOG_OF_UPDATES } else { 0 }
}

pub fn description(product: Product, load: &Load) -> String {
    let tables = load.tables() as usize;
    format!(
        "{} of {}{}, which up to {} will {} without pause",
        plural(tables, "indexed table"),
        bytes(load.working_set as f64),
        if product == Product::Oracle { " and a small one for timings" } else { "" },
        plural(tables, "session"),
        if load.update_percent > 0 { "read and update" } else { "read" },
    )
}

fn cache_bytes(load: &Load) -> u64 {
    match load.mode {
        // Room for the indexes, and for little of a table.
        Mode::Physical => (load.working_set / 32 + load.all_bytes() / 128).max(MEBIBYTE),
        Mode::Logical => (load.all_bytes() / 4).saturating_mul(5).saturating_add(32 * MEBIBYTE),
    }
}

pub fn check_memory(load: &Load) -> Result<(), Error> {
    let facts = fs::read_to_string(Host::local().path("proc/meminfo")).unwrap_or_default();
    let available = facts.lines().find_map(|line| line.strip_prefix("MemAvailable:")?.strip_suffix("kB"));
    match available.and_then(|it| it.trim().parse::<u64>().ok()).map(|kibibytes| kibibytes << 10) {
        Some(available) if cache_bytes(load) > available / 2 => Err(Error::Cannot(format!(
            "the throwaway server needs a cache of {}, which is over half of the {} of memory that is available. \
             Lower --working-set or --sessions",
            bytes(cache_bytes(load) as f64),
            bytes(available as f64)
        ))),
        _ => Ok(()),
    }
}

pub fn at_start(product: Product, load: &Load) -> Vec<String> {
    // A run's sessions may come before the last run's have gone.
    let connections = format!("max_connections={}", 2 * load.tables() + 20);
    match product {
        Product::Postgres => {
            let cache = format!("shared_buffers={}kB", cache_bytes(load) >> 10);
            vec![connections, cache, "autovacuum=off".to_owned()]
        }
        Product::MariaDb => {
            // Tables are filled faster with a large pool, so a restart shrinks it.
            let pool = if load.mode == Mode::Logical { cache_bytes(load) } else { 128 * MEBIBYTE };
            let fixed = [
                "innodb_flush_method=O_DIRECT",
                "innodb_log_file_size=96M",
                "innodb_buffer_pool_load_at_startup=0",
            ];
            let sized = [connections, format!("innodb_buffer_pool_size={pool}")];
            sized.into_iter().chain(fixed.map(|setting| format!("loose_{setting}"))).collect()
        }
        Product::Oracle => Vec::new(),
    }
}

/// Ends the background work that filling the tables has left. It concerns the whole server.
pub fn settle(product: Product) -> Option<&'static str> {
    match product {
        Product::Postgres => Some("CHECKPOINT"),
        Product::MariaDb => Some("SET GLOBAL innodb_max_purge_lag_wait = 0"),
        Product::Oracle => None,
    }
}
