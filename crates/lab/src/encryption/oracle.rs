//! Oracle's Transparent Data Encryption. None of this has run on a real Oracle Database.
//!
//! Each table has a tablespace of its own. Taking that offline makes the database writer write its blocks, and drops
//! them from the cache, while all others stay.

use waitscope_analysis::lab::encryption::{Cache, Cipher, Scheme, figure};
use waitscope_sql::Connection;

use super::data::{Data, PADDING};
use super::dialect::{Dialect, Writing, table};
use crate::experiment::{Error, Session};

pub const CAUTION: &str = "The SQL for Oracle has not yet run on a real Oracle Database. TDE needs its licence \
    (the Advanced Security option, or a service that includes it), and the database records its use.";
/// Stands among the counters for a run's CPU time.
pub const CPU_MICROSECONDS: &str = "cpu_us";

pub struct Oracle {
    pub schema: String,
    pub data: Data,
}

pub fn tablespace_bytes(data: Data) -> u64 {
    (2 * data.table_bytes()).next_multiple_of(1 << 20) + (16 << 20)
}

pub fn check_server(connection: &mut Connection) -> Result<(), Error> {
    let state = "SELECT status FROM v$encryption_wallet ORDER BY decode(status, 'OPEN', 0, 1)";
    let state = connection.value(state)?.unwrap_or_else(|| "unknown".to_owned());
    if state != "OPEN" {
        return Err(Error::Cannot(format!(
            "the keystore's state is {state}, and the lab neither opens a keystore nor sets a master key. \
             `waitscope doctor` says what it lacks"
        )));
    }
    if connection.value("SELECT value FROM v$parameter WHERE name = 'db_create_file_dest'")?.is_none() {
        let remedy = "db_create_file_dest is not set, so the lab does not know where its datafiles may go. Set \
                      it, or add file names to the statements of --print-sql";
        return Err(Error::Cannot(remedy.to_owned()));
    }
    Ok(())
}

impl Oracle {
    /// It may have 30 letters.
    fn tablespace_name(&self, scheme: Scheme) -> String {
        let position = Scheme::all().position(|it| it == scheme).unwrap_or_default();
        format!("{}_{position}", self.schema).to_uppercase()
    }
}

fn read_directly(when: &str) -> String {
    format!(r#"ALTER SESSION SET "_serial_direct_read" = {when}"#)
}

impl Dialect for Oracle {
    fn settings(&self) -> Vec<String> {
        let others = ["ALTER SESSION DISABLE PARALLEL QUERY", "ALTER SESSION SET result_cache_mode = MANUAL"];
        [read_directly("never")].into_iter().chain(others.map(str::to_owned)).collect()
    }

    fn tablespace(&self, scheme: Scheme) -> Option<(String, String)> {
        let (name, mebibytes) = (self.tablespace_name(scheme), tablespace_bytes(self.data) >> 20);
        let encryption = if scheme == Scheme::Tablespace {
            " ENCRYPTION USING 'AES128' DEFAULT STORAGE (ENCRYPT)"
        } else {
            ""
        };
        Some((
            format!("CREATE BIGFILE TABLESPACE {name} DATAFILE SIZE {mebibytes}M{encryption}"),
            format!("DROP TABLESPACE {name} INCLUDING CONTENTS AND DATAFILES"),
        ))
    }

    fn create(&self, scheme: Scheme) -> Vec<String> {
        let encryption = match scheme {
            Scheme::Column { cipher, has_mac } => {
                let algorithm = match cipher {
                    Cipher::TripleDes => "3DES168",
                    Cipher::Aes128 => "AES128",
                    Cipher::Aes192 => "AES192",
                    Cipher::Aes256 => "AES256",
                };
                // A salted column cannot have an index.
                format!(" ENCRYPT USING '{algorithm}' '{}' NO SALT", if has_mac { "SHA-1" } else { "NOMAC" })
            }
            _ => String::new(),
        };
        let (table, tablespace) = (table(scheme), self.tablespace_name(scheme));
        vec![
            format!(
                "CREATE TABLE {table} (id NUMBER PRIMARY KEY USING INDEX TABLESPACE {tablespace}, \
                 amount NUMBER NOT NULL, secret VARCHAR2(15){encryption} NOT NULL, \
                 padding VARCHAR2({PADDING}) NOT NULL) TABLESPACE {tablespace} CACHE"
            ),
            format!("CREATE INDEX {table}_secret ON {table} (secret) TABLESPACE {tablespace}"),
        ]
    }

    fn check(&self, session: &mut Session, scheme: Scheme) -> Result<(), Error> {
        let name = self.tablespace_name(scheme);
        let query = format!("SELECT encrypted FROM dba_tablespaces WHERE tablespace_name = '{name}'");
        if scheme != Scheme::Tablespace && session.value(&query)?.as_deref() == Some("YES") {
            let remedy = "this database encrypts every new tablespace, so there can be no baseline. Use one \
                          whose encrypt_new_tablespaces or tablespace_encryption allows a clear tablespace";
            return Err(Error::Cannot(remedy.to_owned()));
        }
        Ok(())
    }

    // One long CONNECT BY runs out of memory.
    fn series(&self, length: u64, alias: &str) -> String {
        let rows = |count: u64| format!("(SELECT 1 FROM dual CONNECT BY level <= {count})");
        let (some, more) = (rows(1000), rows(length.div_ceil(1000)));
        format!("(SELECT rownum - 1 AS seq FROM {some}, {more} WHERE rownum <= {length}) {alias}")
    }

    fn as_text(&self, number: &str) -> String {
        format!("to_char({number})")
    }

    fn as_number(&self, text: &str) -> String {
        format!("to_number({text})")
    }

    fn insert(&self, scheme: Scheme, rows: &str) -> Vec<String> {
        vec![format!("INSERT INTO {} {rows}", table(scheme)), "COMMIT".to_owned()]
    }

    fn select(&self, scheme: Scheme, alias: &str, by_index: bool, what: &str, condition: &str) -> String {
        let table = table(scheme);
        let hint = if by_index { format!("INDEX({alias} {table}_secret)") } else { format!("FULL({alias})") };
        format!("SELECT /*+ {hint} */ {what} FROM {table} {alias} WHERE {condition}")
    }

    fn write(&self, scheme: Scheme) -> Option<Writing> {
        Some(Writing { statements: self.flush(scheme), in_background: true })
    }

    fn settle(&self, scheme: Scheme) -> Vec<String> {
        self.flush(scheme)
    }

    fn size(&self, scheme: Scheme) -> String {
        format!(
            "SELECT sum(bytes) FROM dba_segments WHERE tablespace_name = '{}'",
            self.tablespace_name(scheme)
        )
    }

    fn counters(&self, scheme: Scheme) -> Option<String> {
        use figure::{BLOCKS_DECRYPTED, BLOCKS_ENCRYPTED, BLOCKS_READ, BLOCKS_WRITTEN};
        let ours =
            format!("ts# IN (SELECT ts# FROM v$tablespace WHERE name = '{}')", self.tablespace_name(scheme));
        let files = format!("v$filestat WHERE file# IN (SELECT file# FROM v$datafile WHERE {ours})");
        let cpu = "(SELECT value FROM v$sess_time_model WHERE stat_name = 'DB CPU' \
                   AND sid = sys_context('userenv', 'sid') \
                   UNION ALL SELECT value FROM v$sys_time_model WHERE stat_name = 'background cpu time')";
        let counters = [
            format!("SELECT '{CPU_MICROSECONDS}', sum(value) FROM {cpu}"),
            format!("SELECT '{BLOCKS_READ}', sum(phyblkrd) FROM {files}"),
            format!("SELECT '{BLOCKS_WRITTEN}', sum(phyblkwrt) FROM {files}"),
            format!(
                "SELECT '{BLOCKS_DECRYPTED}', blocks_decrypted FROM v$encrypted_tablespaces WHERE {ours}"
            ),
            format!(
                "SELECT '{BLOCKS_ENCRYPTED}', blocks_encrypted FROM v$encrypted_tablespaces WHERE {ours}"
            ),
        ];
        Some(counters.join("\nUNION ALL "))
    }

    fn before_query(&self, _: Scheme, cache: Cache) -> Vec<String> {
        (cache == Cache::Direct).then(|| read_directly("always")).into_iter().collect()
    }

    fn flush(&self, scheme: Scheme) -> Vec<String> {
        let name = self.tablespace_name(scheme);
        ["OFFLINE NORMAL", "ONLINE"].map(|state| format!("ALTER TABLESPACE {name} {state}")).into()
    }

    // Oracle puts a unique word in each name, so a file of that name on this host is the same file.
    fn files(&self, scheme: Scheme) -> String {
        format!(
            "SELECT file_name FROM dba_data_files WHERE tablespace_name = '{}'",
            self.tablespace_name(scheme)
        )
    }

    fn eviction(&self, scheme: Scheme) -> Option<Vec<String>> {
        Some(self.flush(scheme))
    }
}
