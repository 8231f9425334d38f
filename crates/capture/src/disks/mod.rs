//! Times every block request of the host, and knows no database.
//!
//! Hooks: `block_getrq`, `block_rq_issue` and `block_rq_complete`.

c_types!("disks");

use std::{ops::RangeInclusive, time::Duration};

use libbpf_rs::{MapCore, MapFlags};
use waitscope_host::{DeviceNumber, Host, monotonic_now};
use waitscope_model::{Bounds, Distribution, Nanos, Operation, TimeSum};

use crate::{
    Error, ProgramName,
    loader::{Loaded, Setup, c_types, code},
    plain::Plain,
};

const RING_BYTES: u32 = 512 << 10;

// SAFETY: the C files declare these with integers alone, each at its natural alignment.
unsafe impl Plain for types::single_request {}
// SAFETY: as above.
unsafe impl Plain for types::flight {}
// SAFETY: as above.
unsafe impl Plain for types::settings {}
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
    /// The device's own statistics count it while it is under way. Since Linux 5.19 they count no flush.
    pub is_accounted: bool,
}

pub struct RequestSums {
    pub device: DeviceNumber,
    pub operation: Operation,
    /// The requests had from two to this power bytes, up to twice that.
    pub size_power: u32,
    pub bytes: u64,
    pub nanos: Nanos,
    pub latency: Distribution,
    /// Requests for whose end no probe ran. Only `bytes` has them too.
    pub untimed: u64,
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
            is_accounted: raw.made != 0
                && !matches!(operation(raw.operation), Operation::Flush | Operation::Other),
        }
    }
}

impl Flight {
    fn alone(&self, length: Option<Nanos>) -> RequestSums {
        let mut latency = Distribution::new(Bounds::Microseconds);
        length.inspect(|&nanos| latency.record(nanos));
        RequestSums {
            device: self.device,
            operation: self.operation,
            size_power: self.bytes.checked_ilog2().unwrap_or(0),
            bytes: self.bytes.into(),
            nanos: length.unwrap_or(0),
            latency,
            untimed: length.is_none().into(),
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

    fn encode(&self, slow_ns: Nanos) -> types::settings {
        let mut settings = types::settings::default();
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
        let has_filter = settings.bytes().iter().any(|&byte| byte != 0).into();
        types::settings { slow_ns, has_filter, ..settings }
    }
}

pub struct DiskProbes {
    loaded: Loaded,
    generation: u32,
    filter: RequestFilter,
    slow: Nanos,
    /// Requests that the probes could not sum.
    unsummed: Vec<RequestSums>,
    /// Those that were found to have ended unseen, and still hold their places in the probes' table.
    written_off: Vec<Flight>,
}

impl DiskProbes {
    /// Requests that take `slow` or longer are told singly.
    pub fn attach(host: &Host, filter: RequestFilter, slow: Nanos) -> Result<Self, Error> {
        let settings = filter.encode(slow);
        let setup = Setup {
            code: code!("disks"),
            settings: settings.bytes(),
            sizes: &[],
            ring_bytes: RING_BYTES,
            uses: &|_| true,
        };
        let (unsummed, written_off) = Default::default();
        Ok(Self { loaded: Loaded::new(host, &setup)?, generation: 0, filter, slow, unsummed, written_off })
    }

    /// Each slow request that has ended, with that instant.
    pub fn drain(&mut self, mut receive: impl FnMut(Flight, Nanos)) {
        self.loaded.rings.drain(monotonic_now(), |mut bytes| {
            let Some(told) = types::single_request::take(&mut bytes) else { return };
            let flight = Flight::from(&told.flight);
            if told.at == 0 {
                let is_known = self.written_off.extract_if(.., |it| *it == flight).count() > 0;
                return self
                    .unsummed
                    .extend((!is_known && self.filter.takes(&flight)).then(|| flight.alone(None)));
            }
            let nanos = told.at.saturating_sub(flight.issued);
            self.unsummed.extend((told.is_summed == 0).then(|| flight.alone(Some(nanos))));
            if nanos >= self.slow {
                receive(flight, told.at);
            }
        });
    }

    /// Those that were issued before `instant`, and were not seen to end.
    pub fn in_flight_since(&self, instant: Nanos) -> Vec<Flight> {
        let table =
            self.loaded.map(".flights").lookup(&[0; 4], MapFlags::ANY).ok().flatten().unwrap_or_default();
        let places =
            table.chunks(size_of::<types::flight>()).filter_map(|mut bytes| types::flight::take(&mut bytes));
        let old = places.filter(|raw| raw.request != 0 && raw.issued < instant).map(|raw| Flight::from(&raw));
        old.filter(|flight| self.filter.takes(flight) && !self.written_off.contains(flight)).collect()
    }

    /// Counts those of `suspects` that still stand in the table, though their device has been idle since.
    pub fn write_off(&mut self, suspects: &[Flight]) {
        let standing = self.in_flight_since(Nanos::MAX);
        for flight in suspects.iter().filter(|it| standing.contains(it)) {
            self.unsummed.push(flight.alone(None));
            self.written_off.push(*flight);
        }
    }

    /// Of the requests that ended since this was last asked, with perhaps several of a kind. It follows
    /// [`drain`](Self::drain).
    pub fn take_sums(&mut self) -> Vec<RequestSums> {
        self.generation = self.generation.wrapping_add(1);
        self.loaded.set_controls(&self.generation.to_ne_bytes());
        // A probe that has read the old number is done long before this.
        std::thread::sleep(Duration::from_millis(2));
        let map = self.loaded.map("sums");
        let keys: Vec<_> = map.keys().filter_map(|key| types::sums_key::take(&mut &key[..])).collect();
        let sums = |key: types::sums_key| {
            let per_cpu = match self.loaded.is_fallback {
                true => vec![map.lookup(key.bytes(), MapFlags::ANY).ok()??],
                false => map.lookup_percpu(key.bytes(), MapFlags::ANY).ok()??,
            };
            map.delete(key.bytes()).ok()?;
            let (device, operation) = (DeviceNumber::packed(key.device), operation(key.operation));
            let mut all = RequestSums {
                device,
                operation,
                size_power: key.size_power,
                bytes: 0,
                nanos: 0,
                latency: Distribution::default(),
                untimed: 0,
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
                    time: TimeSum::Whole(own.total_ns),
                });
                (all.bytes, all.nanos) = (all.bytes + own.bytes, all.nanos + own.total_ns);
            }
            Some(all)
        };
        keys.into_iter()
            .filter(|key| key.generation != self.generation)
            .filter_map(sums)
            .chain(self.unsummed.drain(..))
            .collect()
    }

    /// Requests that were not counted, or not told, since attaching.
    pub fn lost(&self) -> u64 {
        self.loaded.count(crate::tasks::types::count::COUNT_DROPPED)
    }
}
