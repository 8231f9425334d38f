//! Column encryption with pgcrypto.
//!
//! The IV is the same for every row, as with Oracle's `NO SALT`. Equal secrets then have equal ciphertexts, which lets
//! an index find them, and lets anyone who reads the table see which rows share a value.

use waitscope_analysis::lab::encryption::{Cache, Cipher, Scheme, figure};
use waitscope_sql::Connection;

use super::data::Data;
use super::dialect::{Dialect, crowd_out, random_key, run_all, table};
use super::files_of;
use crate::experiment::{Error, Session, Stage, evict, open_data_file};

const MIB: u64 = 1 << 20;

pub struct Postgres {
    /// The schema that pgcrypto is in, quoted.
    extension: String,
    is_ours: bool,
    key: String,
    mac_key: String,
    iv: String,
}

/// Room for one table. It is small, so that it is soon emptied.
fn cache_bytes(data: Data) -> u64 {
    (data.table_bytes() * 3 / 2).next_multiple_of(MIB) + 4 * MIB
}

/// For a throwaway server, with what it needs on disk beside the tables.
pub fn server(data: Data) -> (Vec<String>, u64) {
    let log = 4 * data.table_bytes() + 64 * MIB;
    let settings = vec![
        format!("shared_buffers={}MB", cache_bytes(data) / MIB),
        // A checkpoint then never starts during a load.
        format!("max_wal_size={}MB", 3 * log / MIB),
        "checkpoint_timeout=1d".to_owned(),
        "autovacuum=off".to_owned(),
    ];
    (settings, log + 2 * cache_bytes(data))
}

fn schema_of_pgcrypto(connection: &mut Connection) -> Result<String, Error> {
    let schema = "SELECT extnamespace::regnamespace FROM pg_extension WHERE extname = 'pgcrypto'";
    let missing = "this database has no pgcrypto, and the lab adds no extension to it. Run CREATE EXTENSION \
                   pgcrypto, or leave out --connect";
    connection.value(schema)?.ok_or_else(|| Error::Cannot(missing.to_owned()))
}

pub fn check_server(connection: &mut Connection) -> Result<(), Error> {
    schema_of_pgcrypto(connection).map(drop)
}

impl Postgres {
    pub fn new(extension: &str, is_ours: bool) -> Result<Self, Error> {
        let (key, mac_key, iv) = (random_key()?, random_key()?, random_key()?);
        Ok(Self { extension: extension.to_owned(), is_ours, key, mac_key, iv })
    }

    /// An extension belongs to the whole database, so on the user's server we only look for it.
    pub fn open(stage: &Stage, session: &mut Session, data: Data) -> Result<Self, Error> {
        if stage.is_throwaway() {
            let create =
                ["pgcrypto", "pg_prewarm", "pg_buffercache"].map(|it| format!("CREATE EXTENSION {it}"));
            run_all(session, &create).map_err(|error| {
                Error::Cannot(format!("{error}. Install PostgreSQL's contrib modules (postgresql-contrib)"))
            })?;
            session.run(&format!(
                "CREATE UNLOGGED TABLE filler WITH (fillfactor = 10) AS \
                 SELECT repeat('x', 1000) AS padding FROM generate_series(1, {})",
                2 * cache_bytes(data) / 8192
            ))?;
        }
        Self::new(&schema_of_pgcrypto(session)?, stage.is_throwaway())
    }

    fn cipher(&self, function: &str, cipher: Cipher, bytes: &str) -> String {
        let (algorithm, key_bytes, iv_bytes) = match cipher {
            Cipher::TripleDes => ("3des", 24, 8),
            Cipher::Aes128 => ("aes", 16, 16),
            Cipher::Aes192 => ("aes", 24, 16),
            Cipher::Aes256 => ("aes", 32, 16),
        };
        let Self { extension, key, iv, .. } = self;
        let (key, iv) = (&key[..2 * key_bytes], &iv[..2 * iv_bytes]);
        format!(
            "{extension}.{function}({bytes}, decode('{key}', 'hex'), decode('{iv}', 'hex'), '{algorithm}')"
        )
    }

    /// Of the ciphertext, with the hash that Oracle uses.
    fn mac(&self) -> String {
        format!("{}.hmac(secret, decode('{}', 'hex'), 'sha1')", self.extension, self.mac_key)
    }
}

fn has_mac(scheme: Scheme) -> bool {
    matches!(scheme, Scheme::Column { has_mac: true, .. })
}

/// The table and its indexes, as `class`.
fn relations(scheme: Scheme) -> String {
    let table = format!("'{}'::regclass", table(scheme));
    format!(
        "(SELECT {table} UNION ALL SELECT indexrelid FROM pg_index WHERE indrelid = {table}) parts (class)"
    )
}

impl Dialect for Postgres {
    fn settings(&self) -> Vec<String> {
        vec!["SET jit = off".to_owned(), "SET max_parallel_workers_per_gather = 0".to_owned()]
    }

    fn create(&self, scheme: Scheme) -> Vec<String> {
        let secret = if scheme.is_column() { "bytea" } else { r#"text COLLATE "C""# };
        let (table, mac) = (table(scheme), if has_mac(scheme) { ", mac bytea NOT NULL" } else { "" });
        vec![
            format!(
                "CREATE TABLE {table} (id int PRIMARY KEY, amount int NOT NULL, secret {secret} NOT NULL, \
                 padding text NOT NULL{mac}) WITH (autovacuum_enabled = off)"
            ),
            format!("CREATE INDEX ON {table} (secret)"),
        ]
    }

    fn series(&self, length: u64, alias: &str) -> String {
        format!("generate_series(0::bigint, {}) {alias} (seq)", length - 1)
    }

    fn as_text(&self, number: &str) -> String {
        format!("({number})::text")
    }

    fn as_number(&self, text: &str) -> String {
        format!("{text}::int")
    }

    fn sealed(&self, scheme: Scheme, text: &str) -> String {
        let Scheme::Column { cipher, .. } = scheme else { return text.to_owned() };
        self.cipher("encrypt_iv", cipher, &format!("decode({text}, 'escape')"))
    }

    fn opened(&self, scheme: Scheme) -> String {
        let Scheme::Column { cipher, has_mac } = scheme else { return "secret".to_owned() };
        let text = format!("encode({}, 'escape')", self.cipher("decrypt_iv", cipher, "secret"));
        if has_mac { format!("CASE WHEN mac = {} THEN {text} END", self.mac()) } else { text }
    }

    // Here and below, OFFSET keeps the planner from copying the cipher's call to each place that uses its result.
    fn insert(&self, scheme: Scheme, rows: &str) -> Vec<String> {
        let mac = if has_mac(scheme) { format!(", {}", self.mac()) } else { String::new() };
        vec![format!("INSERT INTO {} SELECT *{mac} FROM ({rows} OFFSET 0) new_rows", table(scheme))]
    }

    fn scan_for(&self, scheme: Scheme, alias: &str, condition: &str) -> String {
        format!(
            r#"SELECT sum(amount) FROM (SELECT amount, {} COLLATE "C" AS secret FROM {} OFFSET 0) {alias} WHERE {condition}"#,
            self.opened(scheme),
            table(scheme)
        )
    }

    fn select(&self, scheme: Scheme, alias: &str, _: bool, what: &str, condition: &str) -> String {
        format!("SELECT {what} FROM {} {alias} WHERE {condition}", table(scheme))
    }

    fn settle(&self, scheme: Scheme) -> Vec<String> {
        let table = table(scheme);
        let statements = ["SET default_statistics_target = 10".to_owned(), format!("VACUUM ANALYZE {table}")];
        statements.into_iter().chain(self.is_ours.then(|| "CHECKPOINT".to_owned())).collect()
    }

    fn size(&self, scheme: Scheme) -> String {
        format!("SELECT pg_total_relation_size('{}')", table(scheme))
    }

    fn counters(&self, scheme: Scheme) -> Option<String> {
        Some(format!(
            "SELECT '{}', sum(pg_stat_get_xact_blocks_fetched(class) - pg_stat_get_xact_blocks_hit(class)) FROM {}",
            figure::BLOCKS_READ,
            relations(scheme)
        ))
    }

    // A scan leaves little of a table in a cache that is not far larger. Only within a transaction do counters stay put.
    fn before_query(&self, scheme: Scheme, cache: Cache) -> Vec<String> {
        let warms = self.is_ours && cache == Cache::Cached;
        let warm = warms.then(|| format!("SELECT pg_prewarm(class) FROM {}", relations(scheme)));
        warm.into_iter().chain(["BEGIN".to_owned()]).collect()
    }

    // A checkpoint is the whole server's, but a rewritten table goes straight to its files.
    fn flush(&self, scheme: Scheme) -> Vec<String> {
        vec![if self.is_ours { "CHECKPOINT".to_owned() } else { format!("VACUUM FULL {}", table(scheme)) }]
    }

    fn files(&self, scheme: Scheme) -> String {
        format!(
            "SELECT pg_relation_filepath(class) || CASE part WHEN 0 THEN '' ELSE '.' || part END FROM {}, \
             generate_series(0, (pg_relation_size(class) - 1) / pg_size_bytes(current_setting('segment_size'))) part",
            relations(scheme)
        )
    }

    fn evict(&self, stage: &Stage, session: &mut Session, scheme: Scheme) -> Result<(), Error> {
        let still_cached = format!(
            "SELECT count(*) FROM pg_buffercache WHERE relforknumber = 0 AND relfilenode IN \
             (SELECT pg_relation_filenode(class) FROM {})",
            relations(scheme)
        );
        crowd_out(stage, session, "SELECT pg_prewarm('filler')", &still_cached)?;
        let paths = files_of(stage, session, &self.files(scheme))?;
        paths.iter().filter_map(|path| open_data_file(path)).for_each(|file| evict(&file));
        Ok(())
    }
}
