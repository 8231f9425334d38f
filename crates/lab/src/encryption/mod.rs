//! The same table with and without encryption, and the same statements on each.

mod data;
mod dialect;
mod mariadb;
mod oracle;
mod postgres;
pub(crate) mod samples;
mod script;
mod trial;

use std::{path::PathBuf, sync::Arc};

use data::Data;
pub use data::{DIGITS, LOOKUPS, SECRET_PREFIX};
use dialect::{Dialect, Statements, run_all};
pub use script::script;
use tempfile::TempDir;
use trial::Runner;
use waitscope_analysis::{
    lab::encryption::{Cache, Scheme, Step, Trial},
    units::{count, plural},
};

use crate::experiment::{
    Audience, Error, ErrorKind, Needs, Place, Product, Record, Runs, Schedule, Session, Stage, open_data_file,
};

pub struct Design {
    pub rows: u64,
    /// The baseline is always added.
    pub schemes: Vec<Scheme>,
    pub record: Record,
    /// Where a throwaway MariaDB finds its key management plugin.
    pub plugins: Option<PathBuf>,
}

impl Design {
    fn data(&self) -> Data {
        Data { rows: self.rows }
    }

    /// The baseline comes first.
    pub fn schemes_on(&self, product: Product) -> Vec<Scheme> {
        let is_offered = |scheme: &Scheme| match product {
            Product::Postgres => scheme.is_column(),
            Product::MariaDb => !scheme.is_column(),
            Product::Oracle => true,
        };
        Scheme::all()
            .filter(|it| *it == Scheme::None || is_offered(it) && self.schemes.contains(it))
            .collect()
    }

    fn needs(&self, product: Product, is_ours: bool, keys: Option<&TempDir>) -> Needs {
        let (data, tables) = (self.data(), self.schemes_on(product).len());
        let (settings, beside) = match (product, keys) {
            (Product::Postgres, _) if is_ours => postgres::server(data),
            (_, Some(keys)) => mariadb::server(data, keys.path(), self.plugins.as_deref()),
            // The log of a load, and a copy of one table.
            _ => (Vec::new(), 4 * data.table_bytes()),
        };
        let each =
            if product == Product::Oracle { oracle::tablespace_bytes(data) } else { data.table_bytes() };
        let more = match product {
            Product::Oracle => {
                ", each in a new tablespace that goes offline now and then, and their TDE keys"
            }
            Product::MariaDb if !is_ours => ", one of them encrypted with the server's default key",
            _ => "",
        };
        let rows = count(self.rows as f64);
        let creates = format!("{} of {rows} rows, loaded anew in each round{more}", plural(tables, "table"));
        let check = match product {
            Product::Postgres => postgres::check_server,
            Product::MariaDb => mariadb::check_server,
            Product::Oracle => oracle::check_server,
        };
        Needs { settings, bytes: each * tables as u64 + beside, creates, record: self.record, check }
    }
}

/// One engine's part.
pub struct Experiment {
    helper: Session,
    pub stage: Stage,
    dialect: Box<dyn Dialect>,
    data: Data,
    pub schemes: Vec<Scheme>,
    may_write: bool,
    _keys: Option<TempDir>,
}

fn files_of(stage: &Stage, session: &mut Session, query: &str) -> Result<Vec<PathBuf>, Error> {
    let folder = stage.data().unwrap_or_default();
    Ok(session.rows(query)?.into_iter().flatten().flatten().map(|path| folder.join(path)).collect())
}

/// Whether the server has said no to one thing, and will go on with others.
fn is_refusal(error: &Error) -> bool {
    matches!(error, Error::Sql(error) if error.kind != ErrorKind::Lost)
}

impl Experiment {
    /// Makes and loads the tables.
    pub fn open(place: Place, design: &Design, audience: Arc<dyn Audience>) -> Result<Self, Error> {
        let (product, data) = (place.product(), design.data());
        if product == Product::Oracle {
            audience.warn(oracle::CAUTION);
        }
        let keys = matches!(place, Place::MariaDb).then(mariadb::make_key).transpose()?;
        let needs = design.needs(product, !matches!(place, Place::Connect(_)), keys.as_ref());
        let stage = Stage::open(place, &needs, audience)?;
        let mut helper = stage.session()?;
        let dialect: Box<dyn Dialect> = match product {
            Product::Postgres => Box::new(postgres::Postgres::open(&stage, &mut helper, data)?),
            Product::MariaDb => Box::new(mariadb::MariaDb::open(&stage, &mut helper, data)?),
            Product::Oracle => Box::new(oracle::Oracle { schema: stage.schema().to_owned(), data }),
        };
        run_all(&mut helper, &dialect.settings())?;
        let mut experiment =
            Self { helper, stage, dialect, data, schemes: Vec::new(), may_write: false, _keys: keys };
        experiment.make_tables(&design.schemes_on(product))?;
        experiment.find_limits()?;
        experiment.stage.begin_recording();
        Ok(experiment)
    }

    fn make_tables(&mut self, schemes: &[Scheme]) -> Result<(), Error> {
        for (done, &scheme) in schemes.iter().enumerate() {
            self.stage.audience.progress(done, schemes.len(), &format!("loading {}", scheme.name()));
            let made = self.make_table(scheme);
            self.stage.audience.check()?;
            match made {
                // Some builds have dropped 3DES.
                Err(error) if scheme != Scheme::None && is_refusal(&error) => {
                    self.stage.audience.warn(&format!("The scheme {} is left out: {error}.", scheme.name()));
                }
                made => self.schemes.push(made.map(|()| scheme)?),
            }
        }
        match self.schemes.len() {
            1 => Err(Error::Cannot("the server took none of the schemes, for the reasons above".to_owned())),
            _ => Ok(()),
        }
    }

    fn make_table(&mut self, scheme: Scheme) -> Result<(), Error> {
        let Self { helper, stage, dialect, data, .. } = self;
        if let Some((creation, removal)) = dialect.tablespace(scheme) {
            stage
                .audience
                .tell(&format!("creating a tablespace, which is removed at the end by: {removal};"));
            stage.own(&creation, &removal)?;
        }
        run_all(helper, &dialect.create(scheme))?;
        dialect.check(helper, scheme)?;
        run_all(helper, &Statements { dialect: &**dialect, data: *data }.load(scheme))?;
        run_all(helper, &dialect.settle(scheme))
    }

    fn may_evict(&self) -> bool {
        self.stage.is_throwaway() || self.dialect.eviction(Scheme::None).is_some()
    }

    fn find_limits(&mut self) -> Result<(), Error> {
        let audience = Arc::clone(&self.stage.audience);
        if !self.may_evict() {
            audience.warn("There are no cold runs, since the lab does not empty the caches of your server.");
        }
        if !self.stage.is_throwaway() && self.stage.processes.is_some() {
            audience
                .warn("CPU time and its shares are the whole server's, with any other work that it does.");
        }
        let writing = self.dialect.write(Scheme::None).filter(|_| self.schemes.contains(&Scheme::Tablespace));
        match writing.map(|writing| run_all(&mut self.helper, &writing.statements)) {
            Some(Err(error)) if is_refusal(&error) => {
                audience.warn(&format!("Writes are not measured: {error}."))
            }
            tried => self.may_write = tried.transpose()?.is_some(),
        }
        Ok(())
    }

    fn takes(&self, Trial { scheme, step, cache }: Trial) -> bool {
        self.schemes.contains(&scheme)
            && match cache {
                None => step == Step::Load || self.may_write && !scheme.is_column(),
                Some(Cache::Cold) => self.may_evict(),
                Some(Cache::Cached) => true,
                Some(Cache::Direct) => self.stage.product == Product::Oracle && !scheme.is_column(),
            }
    }

    pub fn run(&mut self, schedule: Schedule) -> Runs {
        let trials: Vec<_> = Trial::all().filter(|&trial| self.takes(trial)).collect();
        let cases = trials.iter().map(|trial| trial.case(self.stage.product.name())).collect();
        let (audience, statements) =
            (Arc::clone(&self.stage.audience), Statements { dialect: &*self.dialect, data: self.data });
        let mut runner = Runner { stage: &mut self.stage, statements, helper: &mut self.helper };
        schedule.run(cases, &*audience, |position, _| runner.run(trials[position]))
    }

    /// The files of a table and its indexes, with all its rows written to them, or why they cannot be read.
    pub fn files(&mut self, scheme: Scheme) -> Result<Vec<PathBuf>, String> {
        const UNREADABLE: &str = "the files are on another host, or take root to read";
        let Self { helper, stage, dialect, .. } = self;
        if stage.data().is_none() && stage.product != Product::Oracle {
            return Err(UNREADABLE.to_owned());
        }
        let found = run_all(helper, &dialect.flush(scheme))
            .and_then(|()| files_of(stage, helper, &dialect.files(scheme)))
            .map_err(|error| error.to_string())?;
        let is_readable = |path: &PathBuf| path.is_absolute() && open_data_file(path).is_some();
        if !found.is_empty() && found.iter().all(is_readable) {
            Ok(found)
        } else {
            Err(UNREADABLE.to_owned())
        }
    }

    pub fn close(self) -> Result<(), Error> {
        drop(self.helper);
        self.stage.close()
    }
}
