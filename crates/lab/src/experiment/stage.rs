//! A server made ready for an experiment, and left as it was found.

use std::{path::PathBuf, sync::Arc, time::Instant};

use waitscope_analysis::{lab::Run, units::bytes};
use waitscope_host::{Host, monotonic_now};
use waitscope_model::Interval;
use waitscope_recorder::check_host;
use waitscope_sql::{Connection, Login, Product};

use super::{
    Audience, Error, Measured, Place, Processes, Record, Session, dialect,
    recording::{Claim, Recorder},
    schema::{Entrance, Schema},
    server::{Throwaway, check_room},
};
use crate::throwaway;

/// What a new server takes with nothing in it.
const EMPTY_SERVER: u64 = 100 << 20;

pub struct Needs {
    /// For a throwaway server, each as `name=value`.
    pub settings: Vec<String>,
    /// On disk at most, with the logs.
    pub bytes: u64,
    /// All that will be made and done, to follow "It will hold", as in `8 tables, which up to 8 sessions will read`.
    pub creates: String,
    pub record: Record,
    /// Refuses a user's server that lacks something, before anything is made on it.
    pub check: fn(&mut Connection) -> Result<(), Error>,
}

/// It must stay on the thread that opened it, since a throwaway server ends with that.
pub struct Stage {
    pub product: Product,
    pub version: String,
    /// `None` for a server on another host, and for Oracle.
    pub processes: Option<Processes>,
    pub audience: Arc<dyn Audience>,
    /// It begins with the first run, so that loading is not slowed.
    wanted: Record,
    // These three end in this order.
    recorder: Option<Recorder>,
    schema: Schema,
    server: Option<Throwaway>,
}

fn locate(connection: &mut Connection, product: Product) -> Option<Processes> {
    let age = dialect::process_age(product)?;
    let task = connection.rows(dialect::identity(product)).ok()?.pop()?.get(1)?.as_ref()?.parse().ok()?;
    Processes::behind(product, task, connection.value(age).ok()??.parse().ok()?)
}

/// Where a new table's file will be.
fn table_folder(connection: &mut Connection, product: Product, processes: Processes) -> Option<PathBuf> {
    const OF_POSTGRES: &str = "SELECT CASE spcname WHEN 'pg_default' THEN 'base' ELSE 'pg_tblspc/' || t.oid END \
        FROM pg_tablespace t, pg_database d WHERE datname = current_database() AND \
        CASE current_setting('default_tablespace') WHEN '' THEN t.oid = dattablespace \
        ELSE spcname = current_setting('default_tablespace') END";
    let inside = if product == Product::Postgres { connection.value(OF_POSTGRES).ok()?? } else { ".".into() };
    Some(processes.data().join(inside))
}

fn start_own(place: &Place, needs: &Needs, audience: &dyn Audience) -> Result<Throwaway, Error> {
    let (parent, size) = (throwaway::parent(), needs.bytes.saturating_add(EMPTY_SERVER));
    check_room(&parent, size, &parent.display().to_string(), "or name another folder in TMPDIR")?;
    audience.tell(&format!(
        "starting a throwaway {} under {}\n  It will hold {}.\n  That takes up to {}.",
        place.product().name(),
        parent.display(),
        needs.creates,
        bytes(size as f64)
    ));
    match place {
        Place::Postgres(installation) => Throwaway::postgres(installation, &needs.settings),
        _ => Throwaway::mariadb(&needs.settings),
    }
}

fn announce(entrance: &Entrance, needs: &Needs, folder: Option<PathBuf>) -> Result<String, Error> {
    let Entrance { name, login, .. } = entrance;
    let check = |folder: PathBuf| check_room(&folder, needs.bytes, "the server's disk", "or make room there");
    let room = match folder.map(check).transpose()?.flatten() {
        Some(free) => format!("{} is free", bytes(free as f64)),
        None => "the server's free space cannot be known from here".to_owned(),
    };
    Ok(format!(
        "creating the schema {name}, as {login}\n  It will hold {}.\n  That takes up to {}, and {room}.\n  \
         It is removed at the end, also after Ctrl-C, by: {};",
        needs.creates,
        bytes(needs.bytes as f64),
        dialect::drop_schema(login.product(), name)
    ))
}

impl Stage {
    /// Checks the free space and says what it will create, before it creates anything.
    pub fn open(place: Place, needs: &Needs, audience: Arc<dyn Audience>) -> Result<Self, Error> {
        let product = place.product();
        let (mut login, server): (Login, _) = match place {
            Place::Connect(login) => (*login, None),
            own => {
                let server = start_own(&own, needs, &*audience)?;
                (server.login()?, Some(server))
            }
        };
        let mut connection = login.open_asking().map_err(|error| Error::Cannot(error.to_string()))?;
        let version = connection.value(dialect::version(product))?.unwrap_or_default();
        let entrance = Entrance::fresh(login);
        let processes = match &server {
            Some(server) => Some(Processes { main: server.pid() }),
            None => {
                (needs.check)(&mut connection)?;
                let processes = locate(&mut connection, product);
                let folder = processes.and_then(|it| table_folder(&mut connection, product, it));
                audience.tell(&announce(&entrance, needs, folder)?);
                processes
            }
        };
        drop(connection);
        audience.check()?;
        let mut schema = Schema::create(entrance, Arc::clone(&audience))?;
        if server.is_some() {
            schema.abandon();
        }
        Ok(Self {
            product,
            version,
            processes,
            audience,
            wanted: needs.record,
            recorder: None,
            schema,
            server,
        })
    }

    pub fn schema(&self) -> &str {
        &self.schema.entrance.name
    }

    pub fn is_throwaway(&self) -> bool {
        self.server.is_some()
    }

    /// The data folder of a server on this host. Only root and the server's user can enter it.
    pub fn data(&self) -> Option<PathBuf> {
        self.server.as_ref().map(Throwaway::data).or(self.processes.map(Processes::data))
    }

    pub fn session(&self) -> Result<Session, Error> {
        self.audience.check()?;
        self.schema.entrance.session()
    }

    /// Makes something outside the schema, which the needs have named. It is removed after the schema.
    pub fn own(&mut self, creation: &str, removal: &str) -> Result<(), Error> {
        let mut session = self.session()?;
        Ok(if self.is_throwaway() {
            session.run(creation)
        } else {
            self.schema.own(&mut session, creation, removal)
        }?)
    }

    /// Empties a throwaway server's cache, and adds to its settings. The user's server is never restarted.
    pub fn restart(&mut self, settings: &[String]) -> Result<(), Error> {
        let Some(server) = &mut self.server else {
            return Err(Error::Cannot(
                "only a throwaway server is restarted. Leave out --connect".to_owned(),
            ));
        };
        server.restart(settings)?;
        self.processes = Some(Processes { main: server.pid() });
        if let Some(lost) = self.recorder.take_if(|recorder| !recorder.follows(server.pid())) {
            lost.finish().iter().for_each(|warning| self.audience.warn(warning));
        }
        Ok(())
    }

    /// Attaches the recorder if it can, or says why not. A session must begin after this to be recorded whole.
    pub fn begin_recording(&mut self) {
        if self.wanted == Record::Nothing || self.recorder.is_some() {
            return;
        }
        let attached = match self.processes {
            None if self.product == Product::Oracle => {
                Err("a lab does not trace Oracle. Run `waitscope record` beside it".to_owned())
            }
            None => Err("the server's processes were not found on this host".to_owned()),
            Some(processes) => check_host(&Host::local())
                .map_err(|error| error.to_string())
                .and_then(|_| Recorder::attach(processes.main, self.wanted)),
        };
        match attached {
            Ok(recorder) => self.recorder = Some(recorder),
            Err(reason) => {
                self.wanted = Record::Nothing;
                self.audience.warn(&format!("The runs are not recorded: {}.", reason.trim_end_matches('.')));
            }
        }
    }

    pub fn is_recording(&self) -> bool {
        self.recorder.is_some()
    }

    /// Adds the server's CPU time to a run, and the time that passed unless `work` gives that.
    ///
    /// Its DB time will be that of the sessions, or of their statements whose text holds `statement`. So a
    /// session serves one run, and what it does before and after has another text.
    pub fn measure(
        &mut self,
        sessions: &mut [Session],
        statement: Option<&str>,
        work: impl FnOnce(&mut [Session]) -> Result<Run, Error>,
    ) -> Result<Measured, Error> {
        self.begin_recording();
        let usage = || self.processes.and_then(Processes::usage);
        let (before, from, start) = (usage(), monotonic_now(), Instant::now());
        let mut run = work(sessions)?;
        let (elapsed, to, after) = (start.elapsed(), monotonic_now(), usage());
        if run.elapsed_s == 0.0 {
            run.elapsed_s = elapsed.as_secs_f64();
        }
        if let Some((before, after)) = before.zip(after) {
            run.cpu_s = Some(after.cpu_s_since(&before));
            let read = after.read_bytes.zip(before.read_bytes).map(|(to, from)| to.saturating_sub(from));
            run.figures.extend(read.map(|bytes| (Run::KERNEL_READ_BYTES.to_owned(), bytes as f64)));
        }
        let (measured, is_own) = (Measured::from(run), self.is_throwaway());
        if let Some(recorder) = &mut self.recorder {
            recorder.claims.push(Claim {
                during: Interval::new(from, to),
                sessions: sessions.iter().map(|it| (it.number, it.task.filter(|_| is_own))).collect(),
                statement: statement.map(str::to_owned),
                result: Arc::clone(&measured.recorded),
            });
        }
        Ok(measured)
    }

    /// Completes the recorded runs, and removes what was made. Dropping a stage does only the latter.
    pub fn close(mut self) -> Result<(), Error> {
        let warnings = self.recorder.take().map(Recorder::finish).unwrap_or_default();
        warnings.iter().for_each(|warning| self.audience.warn(warning));
        match self.schema.remove() {
            true => Ok(()),
            false => Err(Error::Cannot("the lab's objects are still on the server: see above".to_owned())),
        }
    }
}
