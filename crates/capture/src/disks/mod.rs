//! Times every block request of the host, and knows no database.
//!
//! Hooks: `block_getrq`, `block_rq_issue` and `block_rq_complete`.

mod skeleton {
    #![allow(clippy::undocumented_unsafe_blocks)]
    include!(concat!(env!("OUT_DIR"), "/disks.skel.rs"));
}

use std::{ops::RangeInclusive, time::Duration};

use libbpf_rs::{
    MapCore, MapFlags,
    skel::{OpenSkel, Skel, SkelBuilder},
};
use skeleton::types;
use waitscope_host::{DeviceNumber, Host, monotonic_now};
use waitscope_model::{Bounds, Distribution, Nanos, Operation};

use crate::{Error, ProgramName, error::Step, kernel, plain::Plain, rings::Rings};

const RING_BYTES: u32 = 512 << 10;

// SAFETY: the C files declare these with integers alone, each at its natural alignment.
unsafe impl Plain for types::slow_request {}
// SAFETY: as above.
unsafe impl Plain for types::sums_key {}
// SAFETY: as above.
unsafe impl Plain for types::sums {}

/// An empty list or `None` takes all.
#[derive(Clone, Debug, Default)]
pub struct RequestFilter {
    pub devices: Vec<DeviceNumber>,
    pub operations: Vec<Operation>,
    pub bytes: Option<RangeInclusive<u32>>,
    pub pid: Option<u32>,
    pub program: Option<ProgramName>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Flight {
    pub device: DeviceNumber,
    pub operation: Operation,
    pub sector: u64,
    pub bytes: u32,
    pub issued: Nanos,
    pub owner: Option<(u32, ProgramName)>,
}

pub struct RequestSums {
    pub device: DeviceNumber,
    pub operation: Operation,
    /// The requests had from two to this power bytes, up to twice that.
    pub size_power: u32,
    pub bytes: u64,
    pub nanos: Nanos,
    pub latency: Distribution,
}

/// From the kernel's number for it.
pub(crate) fn operation(number: u32) -> Operation {
    match number {
        0 => Operation::Read,
        1 => Operation::Write,
        2 => Operation::Flush,
        3 => Operation::Discard,
        _ => Operation::Other,
    }
}

impl From<&types::flight> for Flight {
    fn from(raw: &types::flight) -> Self {
        let name = ProgramName::of_words(raw.program);
        Self {
            device: DeviceNumber::packed(raw.device),
            operation: operation(raw.operation),
            sector: raw.sector,
            bytes: raw.bytes,
            issued: raw.issued,
            owner: (raw.pid != 0).then_some((raw.pid, name)),
        }
    }
}

impl RequestFilter {
    pub const MOST_DEVICES: usize = 64;

    fn takes(&self, flight: &Flight) -> bool {
        (self.devices.is_empty() || self.devices.contains(&flight.device))
            && (self.operations.is_empty() || self.operations.contains(&flight.operation))
            && self.bytes.as_ref().is_none_or(|range| range.contains(&flight.bytes))
            && self.pid.is_none_or(|pid| flight.owner.is_some_and(|owner| owner.0 == pid))
            && self.program.is_none_or(|name| flight.owner.is_some_and(|owner| owner.1 == name))
    }

    fn encode(&self, settings: &mut types::rodata) {
        for (slot, device) in settings.only_devices.iter_mut().zip(&self.devices) {
            *slot = device.major << 20 | device.minor;
        }
        settings.only_operations = (0..64)
            .filter(|&number| self.operations.contains(&operation(number)))
            .map(|number| 1 << number)
            .sum();
        (settings.least_bytes, settings.most_bytes) =
            self.bytes.clone().map_or((0, 0), RangeInclusive::into_inner);
        settings.only_pid = self.pid.unwrap_or(0);
        let name = self.program.map_or(0, |name| u128::from_le_bytes(name.0));
        settings.only_program = [name as u64, (name >> 64) as u64];
    }
}

pub struct DiskProbes {
    skeleton: skeleton::DisksSkel<'static>,
    rings: Rings,
    filter: RequestFilter,
    slow: Nanos,
    /// Requests that the probes could not sum.
    unsummed: Vec<RequestSums>,
}

impl DiskProbes {
    /// Requests that take `slow` or longer are told singly.
    pub fn attach(host: &Host, filter: RequestFilter, slow: Nanos) -> Result<Self, Error> {
        kernel::prepare()?;
        let rings = Rings::new(&host.online_cpus().step("list its CPUs")?, RING_BYTES)?;
        let mut open =
            skeleton::DisksSkelBuilder::default().open(kernel::object_storage()).step("open the probes")?;
        let settings = open.maps.rodata_data.as_deref_mut().expect("the probes have settings");
        (settings.slow_ns, settings.names_queue_first) = (slow, kernel::names_queue_first());
        filter.encode(settings);
        rings.size(&mut open.maps.rings)?;
        let mut skeleton = open.load().step("load the probes")?;
        rings.publish(&skeleton.maps.rings)?;
        skeleton.attach().step("attach the probes")?;
        Ok(Self { skeleton, rings, filter, slow, unsummed: Vec::new() })
    }

    /// Each slow request that has ended, with that instant.
    pub fn drain(&mut self, mut receive: impl FnMut(Flight, Nanos)) {
        self.rings.drain(monotonic_now(), |mut bytes| {
            let Some(told) = types::slow_request::take(&mut bytes) else { return };
            let flight @ Flight { device, operation, bytes, issued, .. } = Flight::from(&told.flight);
            let nanos = told.at.saturating_sub(issued);
            if told.is_summed == 0 {
                let (size_power, mut latency) = (
                    bytes.checked_ilog2().unwrap_or(0),
                    Distribution { bounds: Bounds::Microseconds, ..Distribution::default() },
                );
                latency.record(nanos);
                self.unsummed.push(RequestSums {
                    device,
                    operation,
                    size_power,
                    bytes: bytes.into(),
                    nanos,
                    latency,
                });
            }
            if nanos >= self.slow {
                receive(flight, told.at);
            }
        });
    }

    /// Those that were issued before `instant`, and have not ended.
    pub fn in_flight_since(&self, instant: Nanos) -> Vec<Flight> {
        // SAFETY: the reference is to mapped memory that holds integers alone. The probes change it meanwhile.
        let read = |place: &types::flight| unsafe { std::ptr::read_volatile(place) };
        let is_old = |raw: &types::flight| raw.request != 0 && raw.issued < instant;
        // A second look tells an entry that was being written from one that stands still.
        let settled = |place| {
            Some(read(place))
                .filter(is_old)
                .filter(|first| Some(read(place)).is_some_and(|it| is_old(&it) && it.issued == first.issued))
        };
        let old = self.globals().flights.iter().filter_map(settled).map(|raw| Flight::from(&raw));
        old.filter(|flight| self.filter.takes(flight)).collect()
    }

    /// Of the requests that ended since this was last asked. It follows [`drain`](Self::drain).
    pub fn take_sums(&mut self) -> Vec<RequestSums> {
        let ended = self.globals().generation;
        self.skeleton.maps.bss_data.as_deref_mut().expect("the probes have globals").generation =
            ended.wrapping_add(1);
        // A probe that has read the old number is done long before this.
        std::thread::sleep(Duration::from_millis(2));
        let map = &self.skeleton.maps.sums;
        let keys: Vec<_> = map.keys().filter_map(|key| types::sums_key::take(&mut &key[..])).collect();
        let sums = |key: types::sums_key| {
            let per_cpu = map.lookup_percpu(key.bytes(), MapFlags::ANY).ok()??;
            map.delete(key.bytes()).ok()?;
            let (device, operation) = (DeviceNumber::packed(key.device), operation(key.operation));
            let mut all = RequestSums {
                device,
                operation,
                size_power: key.size_power,
                bytes: 0,
                nanos: 0,
                latency: Distribution::default(),
            };
            for own in per_cpu.iter().filter_map(|bytes| types::sums::take(&mut &bytes[..])) {
                let buckets = (0..)
                    .zip(own.buckets)
                    .filter(|&(_, count)| count > 0)
                    .map(|(at, count)| (at, count.into()))
                    .collect();
                all.latency.merge(&Distribution {
                    bounds: Bounds::Microseconds,
                    buckets,
                    extremes: Some((!own.least_ns, own.most_ns)),
                });
                (all.bytes, all.nanos) = (all.bytes + own.bytes, all.nanos + own.total_ns);
            }
            Some(all)
        };
        keys.into_iter()
            .filter(|key| key.generation != ended.wrapping_add(1))
            .filter_map(sums)
            .chain(self.unsummed.drain(..))
            .collect()
    }

    /// Requests that were not counted, or not told, since attaching.
    pub fn lost(&self) -> u64 {
        self.globals().dropped + kernel::statistics(self.skeleton.object()).skipped_runs
    }

    fn globals(&self) -> &types::bss {
        self.skeleton.maps.bss_data.as_deref().expect("the probes have globals")
    }
}
