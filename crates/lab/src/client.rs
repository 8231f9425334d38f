//! A session that times its own calls.

use std::{
    sync::{Arc, Mutex},
    time::{Duration, Instant},
};

use waitscope_host::Host;
use waitscope_sql::Connection;

use crate::{Cluster, Error};

pub struct Client {
    connection: Connection,
    pub pid: u32,
    pub watch: Watch,
}

/// The time that a client has spent in timed calls, which any thread can read.
#[derive(Clone, Default)]
pub struct Watch(Arc<Mutex<(Duration, Option<Instant>)>>);

impl Watch {
    pub fn seconds(&self) -> f64 {
        let (ended, running) = *self.0.lock().expect("clients do not panic");
        (ended + running.map_or(Duration::ZERO, |since| since.elapsed())).as_secs_f64()
    }

    fn toggle(&self) {
        let (ended, running) = &mut *self.0.lock().expect("clients do not panic");
        match running.take() {
            Some(since) => *ended += since.elapsed(),
            None => *running = Some(Instant::now()),
        }
    }
}

impl Client {
    pub fn of(cluster: &Cluster, application: &str) -> Result<Self, Error> {
        let mut client = Self { connection: cluster.connect(application)?, pid: 0, watch: Watch::default() };
        client.pid = client.value("SELECT pg_backend_pid()")?.and_then(|pid| pid.parse().ok()).unwrap_or(0);
        Ok(client)
    }

    pub fn run(&mut self, sql: &str) -> Result<(), Error> {
        Ok(self.connection.run(sql)?)
    }

    pub fn timed(&mut self, sql: &str) -> Result<(), Error> {
        self.watch.toggle();
        let result = self.run(sql);
        self.watch.toggle();
        result
    }

    pub fn value(&mut self, sql: &str) -> Result<Option<String>, Error> {
        Ok(self.connection.value(sql)?)
    }

    /// Reads the seconds that its backend has run, as the kernel counts them.
    pub(crate) fn time_on_cpu(&self) -> Box<dyn Fn() -> f64> {
        let process = Host::local().process(self.pid);
        Box::new(move || process.scheduler_totals().map_or(f64::NAN, |totals| totals.cpu as f64 / 1e9))
    }

    /// Reads the rest of its timed calls' seconds.
    pub(crate) fn time_off_cpu(&self) -> Box<dyn Fn() -> f64> {
        let (watch, on_cpu) = (self.watch.clone(), self.time_on_cpu());
        Box::new(move || watch.seconds() - on_cpu())
    }
}

pub(crate) fn sum_of(watches: Vec<Watch>) -> Box<dyn Fn() -> f64> {
    Box::new(move || watches.iter().map(Watch::seconds).sum())
}
