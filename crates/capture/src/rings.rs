//! Event output: a buffer for each CPU, read back as one stream in order of time.

use std::{
    cell::RefCell,
    ops::Range,
    os::fd::{AsFd, AsRawFd},
    rc::Rc,
    time::Duration,
};

use libbpf_rs::{Map, MapCore, MapFlags, MapHandle, MapType, RingBuffer, RingBufferBuilder, libbpf_sys};
use nix::sys::epoll::{Epoll, EpollCreateFlags, EpollEvent, EpollFlags, EpollTimeout};
use waitscope_model::Nanos;

use crate::{Error, error::Step, perf_buffers::PerfBuffers};

/// Events that were read and not yet handed on. Each begins with its time, in 64 bits.
#[derive(Default)]
struct Backlog {
    bytes: Vec<u8>,
    events: Vec<(Nanos, Range<usize>)>,
}

impl Backlog {
    fn push(&mut self, event: &[u8]) {
        let time = event.first_chunk().map_or(0, |time| Nanos::from_ne_bytes(*time));
        let start = self.bytes.len();
        self.bytes.extend_from_slice(event);
        self.events.push((time, start..self.bytes.len()));
    }

    fn release(&mut self, until: Nanos, mut receive: impl FnMut(&[u8])) {
        // Stable, and quick on the sorted runs that the rings give.
        self.events.sort_by_key(|(time, _)| *time);
        let due = self.events.partition_point(|(time, _)| *time <= until);
        let later: Vec<Vec<u8>> = self.events.drain(due..).map(|(_, at)| self.bytes[at].to_vec()).collect();
        self.events.drain(..).for_each(|(_, at)| receive(&self.bytes[at]));
        self.bytes.clear();
        later.iter().for_each(|event| self.push(event));
    }
}

enum Buffers {
    /// With each one's CPU.
    Rings(Vec<(u32, MapHandle)>, RingBuffer<'static>),
    Perf(PerfBuffers),
}

pub(crate) struct Rings {
    buffers: Buffers,
    backlog: Rc<RefCell<Backlog>>,
    wakeups: Epoll,
}

impl Rings {
    /// `bytes` is a power of two, and at least a page.
    pub fn create(cpus: &[u32], bytes: u32) -> Result<Vec<(u32, MapHandle)>, Error> {
        let options = libbpf_sys::bpf_map_create_opts {
            sz: size_of::<libbpf_sys::bpf_map_create_opts>() as _,
            ..Default::default()
        };
        let create =
            |&cpu| Ok((cpu, MapHandle::create(MapType::RingBuf, Some("ring"), 0, 0, bytes, &options)?));
        cpus.iter().map(create).collect::<libbpf_rs::Result<_>>().step("create ring buffers")
    }

    /// Fills the probes' `table` with them. A CPU that comes online later shares the first.
    pub fn of_ring_buffers(maps: Vec<(u32, MapHandle)>, table: &Map) -> Result<Self, Error> {
        for cpu in 0..table.max_entries() {
            let (_, ring) = maps.iter().find(|(owner, _)| *owner == cpu).unwrap_or(&maps[0]);
            table
                .update(&cpu.to_ne_bytes(), &ring.as_fd().as_raw_fd().to_ne_bytes(), MapFlags::ANY)
                .step("install a ring buffer")?;
        }
        let (backlog, mut builder) = (Rc::<RefCell<Backlog>>::default(), RingBufferBuilder::new());
        for (_, map) in &maps {
            let backlog = Rc::clone(&backlog);
            let keep = move |event: &[u8]| {
                backlog.borrow_mut().push(event);
                0
            };
            builder.add(map, keep).step("map a ring buffer")?;
        }
        let reader = builder.build().step("map the ring buffers")?;
        Self::watching(Buffers::Rings(maps, reader), backlog)
    }

    pub fn of_perf_buffers(table: &Map, bytes: u32) -> Result<Self, Error> {
        let backlog = Rc::<RefCell<Backlog>>::default();
        let own = Rc::clone(&backlog);
        let buffers = PerfBuffers::new(table, bytes, Box::new(move |event| own.borrow_mut().push(event)));
        Self::watching(Buffers::Perf(buffers.step("create perf buffers")?), backlog)
    }

    fn watching(buffers: Buffers, backlog: Rc<RefCell<Backlog>>) -> Result<Self, Error> {
        let wakeups = Epoll::new(EpollCreateFlags::EPOLL_CLOEXEC).step("create an epoll set")?;
        let rings = Self { buffers, backlog, wakeups };
        rings.wake_for(&rings).map(|()| rings)
    }

    pub fn wake_for(&self, rings: &Self) -> Result<(), Error> {
        // Edge-triggered: a busy ring is never empty, and only the probes' wake-up should count.
        let interest = EpollEvent::new(EpollFlags::EPOLLIN | EpollFlags::EPOLLET, 0);
        let descriptors = match &rings.buffers {
            Buffers::Rings(maps, _) => maps.iter().map(|(_, map)| map.as_fd()).collect(),
            Buffers::Perf(buffers) => buffers.descriptors(),
        };
        descriptors.into_iter().try_for_each(|it| self.wakeups.add(it, interest)).step("watch a buffer")
    }

    /// Returns early when a ring is filling up or a signal arrives.
    pub fn wait(&self, longest: Duration) {
        let timeout =
            EpollTimeout::try_from(longest + Duration::from_micros(999)).unwrap_or(EpollTimeout::MAX);
        let _ = self.wakeups.wait(&mut [EpollEvent::empty(); 64], timeout);
    }

    /// Hands on the events up to `until`, which must be past. A task's next event is stamped only
    /// after its last was written, so none of these can overtake one that is still to come.
    pub fn drain(&mut self, until: Nanos, receive: impl FnMut(&[u8])) {
        match &mut self.buffers {
            Buffers::Rings(_, reader) => drop(reader.consume_raw()),
            Buffers::Perf(buffers) => buffers.consume(),
        }
        self.backlog.borrow_mut().release(until, receive);
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn events_leave_in_order_and_later_ones_wait() {
        let mut backlog = Backlog::default();
        [5u64, 9, 2, 7].iter().for_each(|time| backlog.push(&time.to_ne_bytes()));
        let mut release = |until| {
            let mut times = Vec::new();
            backlog.release(until, |event| times.push(u64::from_ne_bytes(event.try_into().unwrap())));
            times
        };
        assert_eq!(release(5), [2, 5]);
        assert_eq!(release(100), [7, 9]);
    }
}
