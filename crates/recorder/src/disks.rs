//! Watching every block request of the host, with or without a database.

use std::{ops::RangeInclusive, sync::Arc, thread::sleep, time::Duration};

use rustc_hash::FxHashMap;
use waitscope_capture::{DiskProbes, Flight, ProgramName, RequestFilter, RequestSums, check_host};
use waitscope_engines::{Activity, Instance, led_by};
use waitscope_host::{DeviceNumber, Disk, Host, monotonic_now};
use waitscope_model::{
    ClockAnchor, DeviceSums, Interval, MILLISECOND, Nanos, Operation, SECOND, SlowRequest, Source,
};
use waitscope_sqltext::{Dialect, Normalizer};

use crate::{Error, server};

const NAP: Nanos = 100 * MILLISECOND;
const MOST_SERVERS: usize = 1000;

/// An empty list or `None` takes all.
#[derive(Clone, Debug, Default)]
pub struct DiskOptions {
    pub devices: Vec<String>,
    pub operations: Vec<Operation>,
    pub bytes: Option<RangeInclusive<u32>>,
    /// A pid, or a program's name.
    pub process: Option<String>,
    /// Requests that take this long are told singly.
    pub threshold: Nanos,
}

pub enum DiskNews {
    Sums(Interval, Vec<DeviceSums>),
    Slow(SlowRequest),
    Warning(String),
}

struct Watched {
    /// Its age when it is next told of.
    due: Nanos,
    statement: Option<String>,
}

pub struct DiskWatch {
    host: Host,
    probes: DiskProbes,
    threshold: Nanos,
    pub start: Nanos,
    pub clock: ClockAnchor,
    /// Those that held requests at the start, which the probes did not see issued, with how many they had ended.
    busy_before: Vec<(Disk, u64)>,
    /// Requests that have been in flight for a while, by device, sector and issue.
    watched: FxHashMap<(DeviceNumber, u64, Nanos), Watched>,
    /// By the main process's pid and start.
    servers: FxHashMap<(u32, u64), Option<Box<dyn Instance>>>,
    normalizer: Normalizer,
}

fn find_device(host: &Host, name: &str, disks: &[Disk]) -> Result<DeviceNumber, Error> {
    // Names under /dev/mapper and /dev/disk are links.
    let path = std::fs::canonicalize(host.path("dev").join(name)).ok();
    let plain = path.as_ref().and_then(|path| path.file_name()?.to_str()).unwrap_or(name);
    let number =
        host.device_number(plain).or_else(|| name.parse().ok().filter(|it| host.device_name(*it).is_some()));
    let reason = match number {
        Some(number) if disks.iter().any(|disk| disk.number == number) => return Ok(number),
        Some(number) if host.disk_of(number) != number => {
            format!("is a partition, and its requests are those of {}", host.disk(host.disk_of(number)).name)
        }
        Some(number) if host.disk(number).is_volume => {
            "makes no requests of its own; name the devices under it".to_owned()
        }
        _ => "is no block device in use".to_owned(),
    };
    let choices: Vec<_> = disks.iter().map(|disk| &disk.name[..]).collect();
    Err(Error::Filter(format!("--device \"{name}\" {reason}. Choose from: {}", choices.join(", "))))
}

fn filter(host: &Host, options: &DiskOptions, disks: &[Disk]) -> Result<RequestFilter, Error> {
    let devices =
        options.devices.iter().map(|name| find_device(host, name, disks)).collect::<Result<Vec<_>, _>>()?;
    if devices.len() > RequestFilter::MOST_DEVICES {
        return Err(Error::Filter(format!(
            "--device takes at most {} devices. Leave it out to see all",
            RequestFilter::MOST_DEVICES
        )));
    }
    let pid = options.process.as_ref().and_then(|it| it.parse().ok());
    if let Some(pid) = pid.filter(|&pid| host.process(pid).stat().is_err()) {
        return Err(Error::Filter(format!(
            "--process {pid} is not running. Give the pid of a running process, or a program's name"
        )));
    }
    let program = options.process.as_deref().filter(|_| pid.is_none()).map(ProgramName::of);
    Ok(RequestFilter {
        devices,
        operations: options.operations.clone(),
        bytes: options.bytes.clone(),
        pid,
        program,
    })
}

impl DiskWatch {
    pub fn attach(host: Host, options: &DiskOptions) -> Result<Self, Error> {
        let mut disks = host.disks();
        disks.retain(|disk| !disk.is_volume);
        let filter = filter(&host, options, &disks)?;
        check_host(&host)?;
        disks.retain(|disk| filter.devices.is_empty() || filter.devices.contains(&disk.number));
        let mut probes = DiskProbes::attach(&host, filter, options.threshold)?;
        // Each interval then holds only what ended in it.
        let start = monotonic_now();
        probes.take_sums();
        let busy = |disk: Disk| {
            host.activity(disk.number).filter(|&(_, held)| held > 0).map(|(ended, _)| (disk, ended))
        };
        Ok(Self {
            busy_before: disks.into_iter().filter_map(busy).collect(),
            probes,
            threshold: options.threshold,
            start,
            clock: server::clock_anchor(),
            watched: FxHashMap::default(),
            servers: FxHashMap::default(),
            normalizer: Normalizer::new(Dialect::Postgres),
            host,
        })
    }

    pub fn source(&self) -> Source {
        Source {
            method: "live, block layer".to_owned(),
            engine: "Linux".to_owned(),
            engine_version: self.host.kernel(),
            host: self.host.name(),
            start: self.start,
            clock: Some(self.clock),
            ..Source::default()
        }
    }

    /// Gives the number of requests that were lost.
    pub fn run<E>(
        mut self,
        interval: Duration,
        duration: Option<Duration>,
        should_stop: impl Fn() -> bool,
        mut receive: impl FnMut(DiskNews) -> Result<(), E>,
    ) -> Result<u64, E> {
        let (mut summed, deadline) = (self.start, server::deadline(self.start, duration));
        let mut due = server::deadline(self.start, Some(interval));
        loop {
            sleep(Duration::from_nanos(due.min(deadline).saturating_sub(monotonic_now()).min(NAP)));
            let is_last = should_stop() || monotonic_now() >= deadline;
            let (singly, now) = (self.singly(is_last), monotonic_now());
            let sums = (is_last || now >= due).then(|| self.probes.take_sums());
            singly.into_iter().try_for_each(&mut receive)?;
            if let Some(sums) = sums {
                let mut disks = FxHashMap::default();
                receive(DiskNews::Sums(
                    Interval::new(summed, now),
                    sums.into_iter().map(|it| self.name(it, &mut disks)).collect(),
                ))?;
                summed = now;
                while due <= now {
                    due = server::deadline(due, Some(interval));
                }
            }
            if is_last {
                return Ok(self.probes.lost());
            }
        }
    }

    fn name(
        &self,
        RequestSums { device, operation, size_power, bytes, nanos, latency, untimed }: RequestSums,
        disks: &mut FxHashMap<DeviceNumber, Disk>,
    ) -> DeviceSums {
        let Disk { name, model, .. } = disks.entry(device).or_insert_with(|| self.host.disk(device)).clone();
        DeviceSums {
            device: name.into(),
            model: model.map(Arc::from),
            operation,
            size_power,
            bytes,
            nanos,
            latency,
            untimed,
        }
    }

    fn singly(&mut self, is_last: bool) -> Vec<DiskNews> {
        let key = |flight: &Flight| (flight.device, flight.sector, flight.issued);
        let (mut ended, mut news) = (Vec::new(), Vec::new());
        let now = monotonic_now();
        let mut flights = self.probes.in_flight_since(if is_last {
            now
        } else {
            now.saturating_sub(self.threshold.min(NAP) / 2)
        });
        self.probes.drain(|flight, at| ended.push((flight, at)));
        // If its end was missed, it would seem stuck for ever.
        flights.retain(|flight| !ended.iter().any(|(it, _)| it == flight));
        let is_idle = |flight: &mut Flight| {
            flight.is_accounted && self.host.activity(flight.device).is_some_and(|(_, held)| held == 0)
        };
        let suspects: Vec<_> = flights.extract_if(.., is_idle).collect();
        if !suspects.is_empty() {
            self.probes.write_off(&suspects);
        }
        for (flight, at) in ended {
            let statement =
                self.watched.remove(&key(&flight)).map_or_else(|| self.statement(&flight), |it| it.statement);
            news.push(self.slow(&flight, at, false, statement));
        }
        let mut before = std::mem::take(&mut self.watched);
        for flight in flights {
            let mut watched = before
                .remove(&key(&flight))
                .unwrap_or_else(|| Watched { due: self.threshold, statement: self.statement(&flight) });
            let age = now.saturating_sub(flight.issued);
            if age >= watched.due {
                watched.due = (2 * age).max(SECOND);
                news.push(self.slow(&flight, now, true, watched.statement.clone()));
            }
            self.watched.insert(key(&flight), watched);
        }
        if now - self.start >= self.threshold.max(5 * NAP) {
            for (disk, ended) in self.busy_before.drain(..) {
                let Some((_, held)) =
                    self.host.activity(disk.number).filter(|&(now, held)| now == ended && held > 0)
                else {
                    continue;
                };
                news.push(DiskNews::Warning(format!(
                    "{} is stuck: it has ended nothing since before attaching, and holds requests: {held}. Those from before are shown when they end.",
                    disk.name
                )));
            }
        }
        news
    }

    fn slow(&self, flight: &Flight, until: Nanos, stuck: bool, statement: Option<String>) -> DiskNews {
        let Flight { device, operation, sector, bytes, issued, owner, .. } = *flight;
        let (pid, program) = owner.map(|(pid, name)| (pid, name.to_string())).unzip();
        let device = self.host.device_name(device).unwrap_or_else(|| device.to_string()).into();
        DiskNews::Slow(SlowRequest {
            device,
            operation,
            sector,
            bytes,
            during: Interval::new(issued, until),
            stuck,
            pid,
            program,
            statement,
        })
    }

    /// Only one that was running when the request was issued.
    fn statement(&mut self, flight: &Flight) -> Option<String> {
        let process = self.host.process(flight.owner?.0);
        let parent = process.stat().ok()?.parent;
        if self.servers.len() >= MOST_SERVERS {
            self.servers.clear();
        }
        let key = (parent, self.host.process(parent).stat().ok()?.started);
        let instance = self.servers.entry(key).or_insert_with(|| led_by(&self.host, parent)).as_ref()?;
        let Activity { text, text_is_cut, age, ended, .. } = instance.activity(&process)?;
        let since = monotonic_now().saturating_sub(flight.issued);
        (age + 10_000 >= since && ended.is_none_or(|ended| ended <= since))
            .then(|| self.normalizer.normalize(&text, text_is_cut).text())
    }
}
