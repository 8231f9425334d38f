//! A load after Kevin Closson's SLOB: a table for each session, a row in each block, and random access by index.

mod generator;
mod oracle;
mod script;
mod settings;
mod statements;
mod storage;

use std::{collections::BTreeMap, sync::Arc, thread::sleep, time::Duration};

pub use script::script;
use statements::Table;
use storage::Storage;
use waitscope_analysis::{
    lab::{
        Case,
        io::{self as figure, Mode},
    },
    units::{bytes, count, plural},
};

use crate::experiment::{Audience, Error, Measured, Needs, Place, Product, Record, Session, Stage};

#[derive(Clone, Debug)]
pub struct Load {
    pub mode: Mode,
    /// Of each session's table, in bytes.
    pub working_set: u64,
    /// For each operation.
    pub blocks: u32,
    pub update_percent: u32,
    /// A case for each.
    pub sessions: Vec<u32>,
    /// Of one run.
    pub duration: Duration,
}

impl Load {
    fn tables(&self) -> u32 {
        self.sessions.iter().copied().max().unwrap_or(1)
    }

    fn all_bytes(&self) -> u64 {
        self.working_set.saturating_mul(self.tables().into())
    }

    pub fn cases(&self) -> Vec<Case> {
        let case = |&sessions: &u32| Case {
            name: plural(sessions as usize, "session"),
            labels: [(figure::SESSIONS.to_owned(), sessions.to_string())].into(),
            runs: Vec::new(),
        };
        self.sessions.iter().map(case).collect()
    }
}

/// A server with the tables in it.
pub struct IoLab {
    pub stage: Stage,
    pub block_bytes: u64,
    load: Load,
    tables: Vec<Table>,
    storage: Storage,
}

fn number(session: &mut Session, query: &str) -> Result<f64, Error> {
    let found = session.value(query)?.and_then(|value| value.parse().ok());
    found.ok_or_else(|| Error::Cannot(format!("the server gave no number for: {query}")))
}

fn check_layout(session: &mut Session, table: &Table, audience: &dyn Audience) -> Result<(), Error> {
    match number(session, &table.count_blocks()) {
        Ok(blocks) if blocks == f64::from(table.rows) => Ok(()),
        Ok(blocks) => Err(Error::Cannot(format!(
            "{} rows lie in {} blocks, not one in each, so the figures would mislead. \
             Use a server with the usual block size and no compression",
            count(table.rows.into()),
            count(blocks)
        ))),
        Err(error) => {
            audience.check()?;
            audience.warn(&format!("It was not verified that each block holds one row, since {error}."));
            Ok(())
        }
    }
}

impl IoLab {
    pub fn open(
        place: Place,
        load: &Load,
        record: Record,
        audience: Arc<dyn Audience>,
    ) -> Result<Self, Error> {
        let product = place.product();
        if !matches!(place, Place::Connect(_)) {
            settings::check_memory(load)?;
        }
        let needs = Needs {
            settings: settings::at_start(product, load),
            bytes: settings::bytes_on_disk(load),
            creates: settings::description(product, load),
            record,
            check: |_| Ok(()),
        };
        let mut stage = Stage::open(place, &needs, Arc::clone(&audience))?;
        let mut session = stage.session()?;
        let block_bytes = number(&mut session, statements::block_size(product))? as u64;
        let tables = Table::all(product, load, block_bytes)?;
        for (done, table) in tables.iter().enumerate() {
            audience.progress(done, tables.len(), "filling the tables");
            for statement in table.creation() {
                audience.check()?;
                session.run(&statement)?;
            }
            check_layout(&mut session, table, &*audience)?;
        }
        if product == Product::Oracle {
            session.run(oracle::CREATE_LATENCIES)?;
        }
        if stage.is_throwaway() {
            audience.progress(tables.len(), tables.len(), "letting the server settle");
            settings::settle(product).map_or(Ok(()), |statement| session.run(statement))?;
        } else {
            warn_of_cache(&mut session, &stage, load);
        }
        let storage = Storage::find(&stage, &mut session, &tables, load.mode);
        drop(session);
        if stage.is_throwaway() && product == Product::MariaDb && load.mode == Mode::Physical {
            stage.restart(&[settings::SMALLEST_POOL.to_owned()])?;
        }

        let mut lab = Self { stage, block_bytes, load: load.clone(), tables, storage };
        if load.mode == Mode::Logical {
            lab.fill_cache()?;
        }
        lab.stage.begin_recording();
        Ok(lab)
    }

    fn fill_cache(&self) -> Result<(), Error> {
        let mut session = self.session(&self.tables[0])?;
        for (done, table) in self.tables.iter().enumerate() {
            self.stage.audience.progress(done, self.tables.len(), "reading the tables into the cache");
            session.run(&table.select("1", &table.rows.to_string()))?;
        }
        self.publish_counters(std::slice::from_mut(&mut session))
    }

    pub fn close(self) -> Result<(), Error> {
        self.stage.close()
    }

    pub fn device(&self) -> Option<&str> {
        self.storage.device_name.as_deref()
    }

    /// With its catalogue read, so that a run's first operation is like the rest.
    fn session(&self, table: &Table) -> Result<Session, Error> {
        let mut session = self.stage.session()?;
        statements::session_settings(table.product).into_iter().try_for_each(|it| session.run(it))?;
        session.run(&table.first_row())?;
        Ok(session)
    }

    /// PostgreSQL's sessions hand their counts in late, and the next run must not take them for its own.
    fn publish_counters(&self, sessions: &mut [Session]) -> Result<(), Error> {
        const COLLECTOR_DELAY: Duration = Duration::from_millis(600);
        if self.stage.product != Product::Postgres {
            return Ok(());
        }
        let has_collector = self.stage.version.split('.').next().and_then(|it| it.parse().ok()) <= Some(14);
        let pause = || has_collector.then(|| sleep(COLLECTOR_DELAY));
        pause();
        let query = if has_collector { "SELECT 1" } else { "SELECT pg_stat_force_next_flush()" };
        sessions.iter_mut().try_for_each(|session| session.run(query))?;
        pause();
        Ok(())
    }

    fn counters(&self, sessions: &mut [Session]) -> Result<BTreeMap<String, f64>, Error> {
        // MariaDB counts only for the whole server.
        let asked = if self.stage.product == Product::MariaDb { 1 } else { sessions.len() };
        let mut sums = BTreeMap::new();
        for (session, table) in sessions.iter_mut().zip(&self.tables).take(asked) {
            for row in session.rows(&table.counters())? {
                if let [Some(name), Some(value)] = &row[..]
                    && let Ok(value) = value.parse::<f64>()
                {
                    *sums.entry(name.clone()).or_default() += value;
                }
            }
        }
        Ok(sums)
    }

    /// One run of the case at this position.
    pub fn run(&mut self, position: usize) -> Result<Measured, Error> {
        let tables = &self.tables[..self.load.sessions[position] as usize];
        let open = |(earlier, table)| match self.session(table) {
            Err(Error::Sql(error)) if earlier > 0 => Err(Error::Cannot(format!(
                "the server took {earlier} sessions, and no more: {error}. Lower --sessions, or raise its limit"
            ))),
            opened => opened,
        };
        let mut sessions = tables.iter().enumerate().map(open).collect::<Result<Vec<_>, _>>()?;
        self.publish_counters(&mut sessions)?;
        let before = self.counters(&mut sessions)?;
        let (load, storage, audience) = (&self.load, &self.storage, Arc::clone(&self.stage.audience));
        storage.evict_all();
        let mut measured =
            self.stage.measure(&mut sessions, Some(statements::IN_EVERY_OPERATION), |sessions| {
                storage.counting(|| generator::run(sessions, tables, load, storage, &*audience))
            })?;
        self.publish_counters(&mut sessions)?;
        let run = &mut measured.run;
        for (name, after) in self.counters(&mut sessions)? {
            // A counter that was reset says nothing.
            let grown = before.get(&name).map(|before| after - before).filter(|grown| *grown >= 0.0);
            match &name[..] {
                oracle::DB_TIME => run.db_time_s = grown,
                oracle::DB_CPU => run.cpu_s = grown,
                _ => run.figures.extend(grown.map(|grown| (name, grown))),
            }
        }
        Ok(measured)
    }
}

/// The user's server keeps its settings, so the size may not suit the mode.
fn warn_of_cache(session: &mut Session, stage: &Stage, load: &Load) {
    let Ok(cache) = number(session, statements::cache_size(stage.product)) else { return };
    let advice = match load.mode {
        Mode::Physical if cache > load.working_set as f64 / 2.0 => "Few reads will be physical: raise",
        Mode::Logical if cache < load.all_bytes() as f64 => "The tables will not fit: lower",
        _ => return,
    };
    stage.audience.warn(&format!("The server's cache holds {}. {advice} --working-set.", bytes(cache)));
}
