//! The same figures from the block requests that a capture holds.

use std::collections::{BTreeMap, BTreeSet};
use std::ops::RangeInclusive;
use std::sync::Arc;

use waitscope_model::{DeviceSums, Distribution, Interval, LossKind, Nanos, Operation, Record, SlowRequest};

use super::{DiskLine, Disks};
use crate::events::{EventFilter, Events, Layer, Line, What};
use crate::filter::{names_device, no_match};
use crate::{Error, Filter};

/// An empty list or `None` takes all.
#[derive(Clone, Debug, Default)]
pub struct RequestFilter {
    pub devices: Vec<String>,
    pub operations: Vec<Operation>,
    pub bytes: Option<RangeInclusive<u32>>,
    /// A pid, or a role.
    pub process: Option<String>,
}

type Host = Option<Arc<str>>;
type Class = (Host, Arc<str>, Operation, u32);

struct Requests {
    filter: RequestFilter,
    interval: Nanos,
    threshold: Nanos,
    statement: Option<String>,
    host: Host,
    /// By the interval's number. Events come a session at a time, so none is whole before the end.
    sums: BTreeMap<u64, BTreeMap<Class, DeviceSums>>,
    slow: Vec<(Host, SlowRequest)>,
    /// A request counts where it ended.
    wanted: Interval,
    devices: BTreeSet<(Host, Arc<str>)>,
    processes: BTreeSet<String>,
}

pub struct Replay {
    events: Events,
    requests: Requests,
    lost_events: u64,
}

impl Requests {
    fn take(&mut self, line: &Line) {
        let start = line.offset_s.0.max(0) as Nanos;
        let end = start.saturating_add(line.seconds.map_or(0, |it| it.0 as Nanos));
        if let What::Statement { text, .. } = line.what {
            self.statement = text.map(str::to_owned);
        }
        let What::Block { device, model, operation, sector, bytes, service_s, repeat: false, .. } = line.what
        else {
            return;
        };
        let pids =
            line.who.into_iter().flat_map(|it| [it.pid, it.host_pid]).flatten().map(|pid| pid.to_string());
        let names: Vec<_> = pids.chain(line.who.map(|it| it.role.clone())).collect();
        let RequestFilter { devices, operations, bytes: sizes, process } = &self.filter;
        let is_taken = (self.wanted.start..self.wanted.end).contains(&end)
            && (devices.is_empty()
                || devices.iter().any(|it| names_device(it, self.host.as_deref(), device)))
            && (operations.is_empty() || operations.contains(&operation))
            && sizes.as_ref().is_none_or(|sizes| sizes.contains(&bytes))
            && process.as_ref().is_none_or(|process| names.contains(process));
        self.devices.insert((self.host.clone(), Arc::clone(device)));
        self.processes.extend(names);
        if !is_taken {
            return;
        }
        let (length, size_power) =
            (service_s.map_or(0, |it| it.0 as Nanos), bytes.checked_ilog2().unwrap_or(0));
        let new = || DeviceSums {
            untimed: 0,
            device: Arc::clone(device),
            model: model.clone(),
            operation,
            size_power,
            bytes: 0,
            nanos: 0,
            latency: Distribution::default(),
        };
        let sums = self
            .sums
            .entry(end / self.interval)
            .or_default()
            .entry((self.host.clone(), Arc::clone(device), operation, size_power))
            .or_insert_with(new);
        (sums.bytes, sums.nanos) = (sums.bytes + u64::from(bytes), sums.nanos.saturating_add(length));
        if service_s.is_none() {
            return sums.untimed += 1;
        }
        sums.latency.record(length);
        if length >= self.threshold {
            self.slow.push((
                self.host.clone(),
                SlowRequest {
                    device: Arc::clone(device),
                    operation,
                    sector,
                    bytes,
                    during: Interval::new(end.saturating_sub(length), end),
                    stuck: false,
                    pid: line.session,
                    program: line.who.map(|it| it.role.clone()),
                    statement: self.statement.clone().filter(|_| line.statement.is_some()),
                },
            ));
        }
    }
}

impl Replay {
    pub fn new(filter: Filter, requests: RequestFilter, interval: Nanos, threshold: Nanos) -> Self {
        let events = Events::new(
            filter,
            EventFilter { layers: vec![Layer::Statement, Layer::SystemCall, Layer::Block], shortest: 0 },
        );
        let (statement, sums, slow, wanted, devices, processes) = Default::default();
        let requests = Requests {
            filter: requests,
            interval: interval.max(1),
            threshold,
            statement,
            host: None,
            sums,
            slow,
            wanted,
            devices,
            processes,
        };
        Self { events, requests, lost_events: 0 }
    }

    pub fn add(&mut self, record: Record) -> Result<(), Error> {
        if let Record::Loss(loss) = &record
            && loss.kind == LossKind::EventsDropped
        {
            self.lost_events = self.lost_events.saturating_add(loss.count);
        }
        self.requests.wanted = self.events.wanted();
        let is_source = matches!(record, Record::Source(_));
        self.events.add(record, &mut |line| self.requests.take(line))?;
        if is_source {
            self.requests.host = self.events.host().map(Arc::from);
        }
        Ok(())
    }

    /// Gives the lines in order of time, and the warnings.
    pub fn finish(self) -> Result<(Vec<DiskLine>, Vec<String>), Error> {
        let mut disks = Disks::from_epoch(self.events.epoch().ok_or(Error::NoSource)?, 0);
        let has_several_hosts = self.events.has_several_hosts();
        let shown = |host: Host, device: Arc<str>| match host.filter(|_| has_several_hosts) {
            Some(host) => Arc::from(format!("{host}:{device}")),
            None => device,
        };
        let (covered, warnings) = (self.events.covered(), self.events.finish()?);
        let Requests { filter, interval, sums, slow, devices, processes, .. } = self.requests;
        if let Some(unknown) = filter
            .devices
            .iter()
            .find(|it| !devices.iter().any(|(host, device)| names_device(it, host.as_deref(), device)))
        {
            let names = devices.into_iter().map(|(host, device)| shown(host, device)).collect();
            return Err(no_match("--device", unknown, names));
        }
        if let Some(unknown) = filter.process.filter(|it| !processes.contains(it)) {
            return Err(no_match("--process", &unknown, processes));
        }
        let mut slow: Vec<_> =
            slow.into_iter().map(|(host, it)| SlowRequest { device: shown(host, it.device), ..it }).collect();
        slow.sort_by_key(|request| request.during.end);
        let (mut slow, mut lines, covered) =
            (slow.into_iter().peekable(), Vec::new(), covered.unwrap_or_default());
        disks.covered = Some(covered);
        for (number, sums) in sums {
            let end = (number * interval).saturating_add(interval);
            lines.extend(
                std::iter::from_fn(|| slow.next_if(|it| it.during.end < end)).map(|it| disks.slow(it)),
            );
            let during = Interval::new(
                (number * interval).max(covered.start),
                end.min(covered.end).max(number * interval),
            );
            let sums =
                sums.into_iter().map(|((host, ..), it)| DeviceSums { device: shown(host, it.device), ..it });
            lines.extend(disks.add(during, &sums.collect::<Vec<_>>()));
        }
        lines.push(disks.finish(self.lost_events));
        Ok((lines, warnings))
    }
}
