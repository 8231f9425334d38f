//! The statements of the experiment, around the pieces in which the engines differ.

use std::{fs::File, io::Read};

use waitscope_analysis::lab::encryption::{Cache, Scheme, Step};

use super::data::{DIGITS, Data, LOOKUPS, PADDING, SECRET_PREFIX, SHUFFLE};
use crate::experiment::{Error, Session, Stage};

/// An alias in every measured statement, by which a recording tells it from those around it.
pub const MEASURED: &str = "measured";

pub fn table(scheme: Scheme) -> String {
    format!("t_{}", scheme.name().replace('+', "_"))
}

/// 32 bytes from the kernel, in hexadecimal.
pub fn random_key() -> Result<String, Error> {
    let mut key = [0u8; 32];
    (File::open("/dev/urandom").and_then(|mut source| source.read_exact(&mut key)))
        .map_err(|error| Error::Cannot(format!("cannot read /dev/urandom for a key: {error}")))?;
    Ok(key.iter().map(|byte| format!("{byte:02x}")).collect())
}

pub fn run_all(session: &mut Session, statements: &[String]) -> Result<(), Error> {
    Ok(statements.iter().try_for_each(|statement| session.run(statement))?)
}

pub struct Writing {
    pub statements: Vec<String>,
    pub in_background: bool,
}

pub trait Dialect {
    /// Of each new session.
    fn settings(&self) -> Vec<String>;
    /// What makes and what removes the table's own tablespace, if it needs one.
    fn tablespace(&self, _: Scheme) -> Option<(String, String)> {
        None
    }
    fn create(&self, scheme: Scheme) -> Vec<String>;
    /// Fails if the new table is not what the scheme means.
    fn check(&self, _: &mut Session, _: Scheme) -> Result<(), Error> {
        Ok(())
    }
    /// A table whose column `seq` counts from 0.
    fn series(&self, length: u64, alias: &str) -> String;
    fn as_text(&self, number: &str) -> String {
        number.to_owned()
    }
    fn as_number(&self, text: &str) -> String;
    /// What is stored for this text.
    fn sealed(&self, _: Scheme, text: &str) -> String {
        text.to_owned()
    }
    /// The text of a row's secret.
    fn opened(&self, _: Scheme) -> String {
        "secret".to_owned()
    }
    /// `rows` gives the columns `id`, `amount`, `secret` and `padding`.
    fn insert(&self, scheme: Scheme, rows: &str) -> Vec<String>;
    /// `condition` is on the column `secret`, which it takes to be clear.
    fn scan_for(&self, scheme: Scheme, alias: &str, condition: &str) -> String {
        self.select(scheme, alias, false, "sum(amount)", condition)
    }
    fn select(&self, scheme: Scheme, alias: &str, by_index: bool, what: &str, condition: &str) -> String;
    /// Writes what a load left in the cache, where a tablespace's cipher then does its work.
    fn write(&self, _: Scheme) -> Option<Writing> {
        None
    }
    /// After a load, so that it leaves no work for later runs.
    fn settle(&self, scheme: Scheme) -> Vec<String>;
    fn size(&self, scheme: Scheme) -> String;
    /// Gives rows of a figure's name and its total so far.
    fn counters(&self, scheme: Scheme) -> Option<String>;
    /// Between the warming of the cache and the run.
    fn before_query(&self, _: Scheme, _: Cache) -> Vec<String> {
        Vec::new()
    }
    /// Puts all of the table in its files.
    fn flush(&self, scheme: Scheme) -> Vec<String>;
    /// Gives those files' paths, which may be from the data folder.
    fn files(&self, scheme: Scheme) -> String;

    /// What [`evict`](Self::evict) runs, where that takes only SQL.
    fn eviction(&self, _: Scheme) -> Option<Vec<String>> {
        None
    }
    /// Takes the table out of the server's cache.
    fn evict(&self, _: &Stage, session: &mut Session, scheme: Scheme) -> Result<(), Error> {
        run_all(session, &self.eviction(scheme).unwrap_or_default())
    }
}

/// Scans a table that is larger than the server's cache, until `still_cached` counts no block.
pub fn crowd_out(stage: &Stage, session: &mut Session, scan: &str, still_cached: &str) -> Result<(), Error> {
    const MOST_SCANS: usize = 20;
    for _ in 0..MOST_SCANS {
        if session.value(still_cached)?.as_deref() == Some("0") {
            return Ok(());
        }
        session.run(scan)?;
    }
    stage.audience.warn("Some blocks stayed in the cache during a cold run.");
    Ok(())
}

#[derive(Clone, Copy)]
pub struct Statements<'a> {
    pub dialect: &'a dyn Dialect,
    pub data: Data,
}

impl Statements<'_> {
    fn secret(&self, number: &str) -> String {
        format!("concat('{SECRET_PREFIX}', lpad({}, {DIGITS}, '0'))", self.dialect.as_text(number))
    }

    pub fn empty(&self, scheme: Scheme) -> String {
        format!("TRUNCATE TABLE {}", table(scheme))
    }

    pub fn load(&self, scheme: Scheme) -> Vec<String> {
        let number = format!("mod(seq * {SHUFFLE}, {})", self.data.rows);
        let rows = format!(
            "SELECT seq AS id, mod({number}, 100) AS amount, {} AS secret, rpad('x', {PADDING}, 'x') AS padding \
             FROM {}",
            self.dialect.sealed(scheme, &self.secret(&number)),
            self.dialect.series(self.data.rows, MEASURED)
        );
        self.dialect.insert(scheme, &rows)
    }

    /// Decrypts one value, so that a new session has loaded the code for that.
    pub fn first_value(&self, scheme: Scheme) -> String {
        format!("SELECT {} FROM {} WHERE id = 0", self.dialect.opened(scheme), table(scheme))
    }

    /// It gives one number. Each query needs a row's amount, so no index alone can answer it.
    pub fn query(&self, scheme: Scheme, step: Step, alias: &str) -> String {
        let Self { dialect, data } = self;
        let digits = format!("substr({}, {})", dialect.opened(scheme), SECRET_PREFIX.len() + 1);
        let worth = format!("amount + {}", dialect.as_number(&digits));
        match step {
            Step::Load | Step::Write => format!("SELECT count(*) FROM {}", table(scheme)),
            Step::Count => dialect.select(scheme, alias, false, "count(*)", "amount < 50"),
            Step::Aggregate => dialect.select(scheme, alias, false, &format!("sum({worth})"), "amount >= 0"),
            Step::Lookup => {
                let wanted = dialect.sealed(scheme, &self.secret(&format!("seq * {}", data.stride())));
                let one = dialect.select(scheme, alias, true, &worth, &format!("secret = {wanted}"));
                format!("SELECT sum(({one})) FROM {}", dialect.series(LOOKUPS, "turns"))
            }
            Step::Range => {
                let (from, to) = data.range();
                let between = format!(
                    "secret BETWEEN '{SECRET_PREFIX}{from:0DIGITS$}' AND '{SECRET_PREFIX}{to:0DIGITS$}'"
                );
                // Ciphertext has another order than its text, so its index cannot serve a range.
                match scheme.is_column() {
                    true => dialect.scan_for(scheme, alias, &between),
                    false => dialect.select(scheme, alias, true, "sum(amount)", &between),
                }
            }
        }
    }
}
