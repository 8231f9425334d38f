//! Describing the traced server, and noticing when it stops and comes back.

use std::{
    hash::{BuildHasher, RandomState},
    time::Duration,
};

use waitscope_capture::witness;
use waitscope_engines::{About, Aids, Instance, LoginUse, Query, Target, successor};
use waitscope_host::{Host, monotonic_now, thread_cpu_time};
use waitscope_model::{ClockAnchor, Dimension, MILLISECOND, Nanos, Source, WaitCounts, probe::Action};
use waitscope_sql::{Connection, ErrorKind, RelationNames};

use crate::causes::Relations;

pub const LOGICAL_EVERYWHERE: &str = "Logical I/O is probed in every process that runs this server's program, which slows \
                                      each visit to a block. Give --pid one session's pid to spare the others.";

pub fn has_logical_io(instance: &dyn Instance) -> bool {
    let mut marks = instance.plan().marks.iter().flat_map(|it| &it.marks);
    instance.plan().cache.is_some() || marks.any(|mark| matches!(mark.action, Action::Visit(_)))
}

/// Whether marks tell each wait's beginning and end.
pub fn times_waits(instance: &dyn Instance) -> bool {
    instance.plan().marks.as_ref().is_some_and(|it| !it.marks.is_empty())
}

pub fn deadline(start: Nanos, duration: Option<Duration>) -> Nanos {
    duration.map_or(Nanos::MAX, |duration| start + duration.as_nanos().min(1 << 62) as Nanos)
}

pub fn clock_anchor() -> ClockAnchor {
    // Finding the zone takes time, which must not lie between the two readings.
    let zone = jiff::tz::TimeZone::system();
    let (wall, monotonic) = loop {
        let (before, wall, after) = (monotonic_now(), jiff::Timestamp::now(), monotonic_now());
        if after - before < MILLISECOND {
            break (wall, after);
        }
    };
    ClockAnchor {
        monotonic,
        unix_nanos: wall.as_nanosecond() as i64,
        utc_offset_seconds: zone.to_offset(wall).seconds(),
    }
}

/// As the host's clock would now give it.
pub fn time_of(instant: Nanos) -> String {
    let ago = Duration::from_nanos(monotonic_now().saturating_sub(instant));
    let time = (jiff::Timestamp::now() - ago).to_zoned_datetime(jiff::tz::TimeZone::system());
    time.strftime("%F %T").to_string()
}

pub fn source(host: &Host, about: &About, method: String, start: Nanos) -> Source {
    Source {
        id: RandomState::new().hash_one(start),
        method,
        host: host.name(),
        boot_id: host.boot_id(),
        kernel: host.kernel(),
        cpus: host.online_cpus().ok().map(|cpus| cpus.len() as u32),
        platform: Some(host.platform()),
        engine: about.engine.to_owned(),
        engine_version: about.version.clone(),
        instance: Some(about.directory.clone()),
        start,
        clock: Some(clock_anchor()),
        dimensions: vec![
            Dimension::Time,
            Dimension::Session,
            Dimension::User,
            Dimension::Database,
            Dimension::Application,
            Dimension::Statement,
            Dimension::State,
        ],
        wait_counts: WaitCounts::Blocked,
        ..Source::default()
    }
}

/// Has the engine check its plan against the running server.
pub fn prove(host: &Host, target: &mut Target, connect: Option<&str>) -> Result<(), crate::Error> {
    let mut connection = match (connect, target.instance.habits().login) {
        (Some(_), LoginUse::Nothing) => {
            return Err(crate::Error::Connect(format!("a login adds nothing for {}", target.about)));
        }
        (Some(connect), LoginUse::Layout) => Some(
            Connection::open_oracle(connect, target.instance.local_client())
                .map_err(|error| crate::Error::Connect(error.to_string()))?,
        ),
        _ => None,
    };
    let mut query = connection.as_mut().map(|it| |sql: &str| it.rows(sql).map_err(|error| error.to_string()));
    let aids = Aids {
        host,
        watch: &|marks, is_enough| witness(host, marks, is_enough).map_err(|error| error.to_string()),
        login: query.as_mut().map(|query| query as Query),
    };
    target.instance.prove(aids).map_err(crate::Error::Connect)
}

/// Another server's catalog would give wrong names, so the login must be shown to reach this one. With `notes`,
/// a server that takes no login just now is tried again later.
pub fn relations(
    connect: Option<&str>,
    about: &About,
    instance: &dyn Instance,
    notes: Option<&mut Vec<String>>,
) -> Result<Relations, crate::Error> {
    let conninfo = connect.filter(|_| instance.habits().login == LoginUse::RelationNames);
    let Some((conninfo, identifier)) = conninfo.zip(about.system_identifier) else {
        return Ok(Relations::default());
    };
    let refuse = |reason: String| crate::Error::Connect(reason);
    let catalog = match (RelationNames::connect(conninfo), notes) {
        (Err(error), Some(notes)) if error.kind == ErrorKind::Lost => {
            notes.push(format!(
                "At the recorder's start --connect could not log in, so tables may lack names: {error}."
            ));
            RelationNames::later(conninfo, identifier)
        }
        (catalog, _) => catalog,
    };
    let mut catalog = catalog.map_err(|error| refuse(error.to_string()))?;
    match catalog.system_identifier() {
        None => Err(refuse(
            "its user may not call pg_control_system(), which shows what server it reaches".to_owned(),
        )),
        Some(reached) if reached != identifier => {
            Err(refuse(format!("it reaches another server than {about}")))
        }
        _ => Ok(Relations::asking(catalog)),
    }
}

/// The search for a stopped server's successor.
pub struct Outage {
    pub since: Nanos,
    pub next_search: Nanos,
    pub note: String,
}

impl Outage {
    pub fn new(since: Nanos) -> Self {
        let note = format!("The server stopped during the recording, at {}.", time_of(since));
        Self { since, next_search: since, note }
    }

    pub fn search(&mut self, host: &Host, before: &About) -> Option<Result<Target, crate::Error>> {
        // Each search reads every process, so a crowded host is searched less often.
        const REST_PER_WORK: Nanos = 50;
        if monotonic_now() < self.next_search {
            return None;
        }
        let began = thread_cpu_time();
        let found = successor(host, before);
        self.next_search =
            monotonic_now() + ((thread_cpu_time() - began) * REST_PER_WORK).max(20 * MILLISECOND);
        let proven = |mut target| prove(host, &mut target, None).map(|()| target);
        Some(found?.map_err(crate::Error::from).and_then(proven))
    }
}
