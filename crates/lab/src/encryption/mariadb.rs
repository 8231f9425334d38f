//! InnoDB's tablespace encryption.

use std::{
    fs,
    os::unix::fs::chown,
    path::{self, Path},
};

use tempfile::TempDir;
use waitscope_analysis::lab::encryption::{Scheme, figure};
use waitscope_sql::Connection;

use super::data::{Data, PADDING};
use super::dialect::{Dialect, Writing, crowd_out, random_key, run_all, table};
use crate::experiment::{Error, Session, Stage};
use crate::{system, throwaway};

const MIB: u64 = 1 << 20;
/// It wakes the page cleaner, and returns when that has written every changed page.
const CHECKPOINT: &str = "SET GLOBAL innodb_log_checkpoint_now = ON";
/// The purge would otherwise read and write pages during a later run.
const AWAIT_PURGE: &str = "SET GLOBAL innodb_max_purge_lag_wait = 0";

pub struct MariaDb {
    is_ours: bool,
    may_checkpoint: bool,
}

/// Room for one table. It is small, so that it is soon emptied.
fn cache_bytes(data: Data) -> u64 {
    (data.table_bytes() * 3 / 2 + 6 * MIB).next_multiple_of(8 * MIB)
}

/// A folder with a new key in the file `keys`, which only the server's user can enter.
pub fn make_key() -> Result<TempDir, Error> {
    let (folder, (user, group)) = (throwaway::private_folder()?, throwaway::owner().unzip());
    let file = folder.path().join("keys");
    let written = fs::write(&file, format!("1;{}\n", random_key()?));
    let given = written.and_then(|()| chown(&file, user, group)).and_then(|()| chown(&folder, user, group));
    given.map_err(system("make a key file"))?;
    Ok(folder)
}

/// For a throwaway server, with what it needs on disk beside the tables.
pub fn server(data: Data, keys: &Path, plugins: Option<&Path>) -> (Vec<String>, u64) {
    let whole = |path: &Path| path::absolute(path).unwrap_or_else(|_| path.to_owned());
    let log = (3 * data.table_bytes() + 16 * MIB).next_multiple_of(MIB);
    let settings = [
        "plugin-load-add=file_key_management".to_owned(),
        format!("loose-file-key-management-filename={}", whole(keys).join("keys").display()),
        format!("innodb-buffer-pool-size={}", cache_bytes(data)),
        // With these three, a load leaves its pages for the write that is measured.
        format!("innodb-log-file-size={log}"),
        "innodb-adaptive-flushing=0".to_owned(),
        "innodb-lru-scan-depth=100".to_owned(),
        // The cache then gives way to a scan.
        "innodb-old-blocks-time=0".to_owned(),
        "innodb-buffer-pool-dump-at-shutdown=0".to_owned(),
    ];
    let plugins = plugins.map(|folder| format!("plugin-dir={}", whole(folder).display()));
    (settings.into_iter().chain(plugins).collect(), log + 2 * cache_bytes(data) + data.table_bytes())
}

fn check_keys(connection: &mut Connection, remedy: &str) -> Result<(), Error> {
    let plugins = "SELECT count(*) FROM information_schema.plugins \
                   WHERE plugin_type = 'ENCRYPTION' AND plugin_status = 'ACTIVE'";
    match connection.value(plugins)?.as_deref() {
        Some("0") => Err(Error::Cannot(format!("the server has no key management plugin. {remedy}"))),
        _ => Ok(()),
    }
}

pub fn check_server(connection: &mut Connection) -> Result<(), Error> {
    check_keys(connection, "The lab makes no key on your server: set one up, or leave out --connect")
}

impl MariaDb {
    pub const ELSEWHERE: Self = Self { is_ours: false, may_checkpoint: false };

    pub fn open(stage: &Stage, session: &mut Session, data: Data) -> Result<Self, Error> {
        if !stage.is_throwaway() {
            return Ok(Self::ELSEWHERE);
        }
        let remedy = "Install file_key_management.so (it comes with mariadb-server), or name its folder with \
                      --mariadb-plugins";
        check_keys(session, remedy)?;
        let filler = [
            "CREATE TABLE filler (id int PRIMARY KEY, padding varchar(7000)) CHARSET=ascii".to_owned(),
            format!(
                "INSERT INTO filler SELECT seq, repeat('x', 7000) FROM seq_1_to_{}",
                cache_bytes(data) / 7000
            ),
        ];
        run_all(session, &Self::ELSEWHERE.settings())?;
        run_all(session, &filler)?;
        // Older releases lack it.
        Ok(Self { is_ours: true, may_checkpoint: session.run(CHECKPOINT).is_ok() })
    }
}

impl Dialect for MariaDb {
    // Without these two checks a load is done in bulk, and leaves nothing for the purge to disturb later runs with.
    fn settings(&self) -> Vec<String> {
        vec![
            "SET unique_checks = 0, foreign_key_checks = 0, query_cache_type = OFF, autocommit = 1"
                .to_owned(),
        ]
    }

    fn create(&self, scheme: Scheme) -> Vec<String> {
        vec![format!(
            "CREATE TABLE {} (id int PRIMARY KEY, amount int NOT NULL, secret varchar(15) NOT NULL, \
             padding varchar({PADDING}) NOT NULL, KEY by_secret (secret)) \
             ENGINE=InnoDB COLLATE=utf8mb4_bin STATS_AUTO_RECALC=0 ENCRYPTED={}",
            table(scheme),
            if scheme == Scheme::Tablespace { "YES" } else { "NO" }
        )]
    }

    fn series(&self, length: u64, alias: &str) -> String {
        format!("seq_0_to_{} {alias}", length - 1)
    }

    fn as_number(&self, text: &str) -> String {
        format!("cast({text} AS signed)")
    }

    fn insert(&self, scheme: Scheme, rows: &str) -> Vec<String> {
        vec![format!("INSERT INTO {} {rows}", table(scheme))]
    }

    fn select(&self, scheme: Scheme, alias: &str, by_index: bool, what: &str, condition: &str) -> String {
        let hint = if by_index { " FORCE INDEX (by_secret)" } else { "" };
        format!("SELECT {what} FROM {} {alias}{hint} WHERE {condition}", table(scheme))
    }

    fn write(&self, scheme: Scheme) -> Option<Writing> {
        let statements = if self.may_checkpoint { vec![CHECKPOINT.to_owned()] } else { self.flush(scheme) };
        Some(Writing { statements, in_background: self.may_checkpoint })
    }

    fn settle(&self, scheme: Scheme) -> Vec<String> {
        let analyze = format!("ANALYZE TABLE {}", table(scheme));
        let quieting = [AWAIT_PURGE, CHECKPOINT].into_iter().filter(|_| self.may_checkpoint);
        [analyze].into_iter().chain(quieting.map(str::to_owned)).collect()
    }

    fn size(&self, scheme: Scheme) -> String {
        format!(
            "SELECT data_length + index_length FROM information_schema.tables \
             WHERE table_schema = database() AND table_name = '{}'",
            table(scheme)
        )
    }

    // They are the whole server's, so on the user's they would count other work too.
    fn counters(&self, _: Scheme) -> Option<String> {
        let counters = [
            ("INNODB_PAGES_READ", figure::BLOCKS_READ),
            ("INNODB_PAGES_WRITTEN", figure::BLOCKS_WRITTEN),
            ("INNODB_NUM_PAGES_DECRYPTED", figure::BLOCKS_DECRYPTED),
            ("INNODB_NUM_PAGES_ENCRYPTED", figure::BLOCKS_ENCRYPTED),
        ];
        let names = counters.map(|(variable, figure)| format!("WHEN '{variable}' THEN '{figure}'")).join(" ");
        self.is_ours.then(|| {
            format!(
                "SELECT CASE variable_name {names} END AS figure, variable_value \
                 FROM information_schema.global_status HAVING figure IS NOT NULL"
            )
        })
    }

    fn flush(&self, scheme: Scheme) -> Vec<String> {
        vec![format!("FLUSH TABLES {} FOR EXPORT", table(scheme)), "UNLOCK TABLES".to_owned()]
    }

    fn files(&self, scheme: Scheme) -> String {
        format!("SELECT concat(database(), '/{}.ibd')", table(scheme))
    }

    fn evict(&self, stage: &Stage, session: &mut Session, scheme: Scheme) -> Result<(), Error> {
        let still_cached = format!(
            "SELECT count(*) FROM information_schema.innodb_buffer_page_lru WHERE page_type = 'INDEX' AND space = \
             (SELECT space FROM information_schema.innodb_sys_tablespaces WHERE name = concat(database(), '/{}'))",
            table(scheme)
        );
        // It reads with direct I/O, so the page cache holds nothing of it.
        crowd_out(stage, session, "SELECT count(padding) FROM filler", &still_cached)
    }
}
