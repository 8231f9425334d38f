//! Describing the traced server, and noticing when it stops and comes back.

use std::{
    hash::{BuildHasher, RandomState},
    time::Duration,
};

use waitscope_engines::{About, Error, Target, successor};
use waitscope_host::{Host, monotonic_now, thread_cpu_time};
use waitscope_model::{ClockAnchor, Dimension, MILLISECOND, Nanos, Source, WaitCounts};
use waitscope_sql::RelationNames;

use crate::causes::Relations;

pub const LOGICAL_EVERYWHERE: &str = "Logical I/O is probed in every process that runs this server's program, which slows \
                                      each visit to a block. Give --pid one session's pid to spare the others.";

pub fn deadline(start: Nanos, duration: Option<Duration>) -> Nanos {
    duration.map_or(Nanos::MAX, |duration| start + duration.as_nanos().min(1 << 62) as Nanos)
}

pub fn clock_anchor() -> ClockAnchor {
    let (wall, monotonic) = (jiff::ZonedDateTime::now(), monotonic_now());
    ClockAnchor {
        monotonic,
        unix_nanos: wall.timestamp().as_nanosecond() as i64,
        utc_offset_seconds: wall.offset().seconds(),
    }
}

pub fn source(host: &Host, about: &About, method: String, start: Nanos) -> Source {
    Source {
        id: RandomState::new().hash_one(start),
        method,
        host: host.name(),
        boot_id: host.boot_id(),
        kernel: host.kernel(),
        cpus: host.online_cpus().ok().map(|cpus| cpus.len() as u32),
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

/// Another server's catalog would give wrong names, so the login must be shown to reach this one.
pub fn relations(conninfo: &str, about: &About) -> Result<Relations, crate::Error> {
    let refuse = |reason: String| crate::Error::Connect(reason);
    let mut catalog = RelationNames::connect(conninfo).map_err(|error| refuse(error.to_string()))?;
    match catalog.system_identifier() {
        None => Err(refuse(
            "its user may not call pg_control_system(), which shows what server it reaches".to_owned(),
        )),
        reached if reached != about.system_identifier => {
            Err(refuse(format!("it reaches another server than {about}")))
        }
        _ => Ok(Relations::asking(catalog)),
    }
}

/// The search for a stopped server's successor.
pub struct Outage {
    pub since: Nanos,
    pub next_search: Nanos,
}

impl Outage {
    pub fn new(since: Nanos) -> Self {
        Self { since, next_search: since }
    }

    pub fn search(&mut self, host: &Host, before: &About) -> Option<Result<Target, Error>> {
        // Each search reads every process, so a crowded host is searched less often.
        const REST_PER_WORK: Nanos = 50;
        if monotonic_now() < self.next_search {
            return None;
        }
        let began = thread_cpu_time();
        let found = successor(host, before);
        self.next_search =
            monotonic_now() + ((thread_cpu_time() - began) * REST_PER_WORK).max(20 * MILLISECOND);
        found
    }
}
