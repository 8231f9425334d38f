//! Event output: a ring buffer for each CPU, read back as one stream in order of time.

use std::{
    cell::RefCell,
    ops::Range,
    os::fd::{AsFd, AsRawFd, BorrowedFd},
    rc::Rc,
    time::Duration,
};

use libbpf_rs::{
    MapCore, MapFlags, MapHandle, MapType, OpenMapMut, RingBuffer, RingBufferBuilder, libbpf_sys,
};
use nix::sys::epoll::{Epoll, EpollCreateFlags, EpollEvent, EpollFlags, EpollTimeout};
use waitscope_model::Nanos;

use crate::{Error, error::Step, kernel};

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

pub(crate) struct Rings {
    maps: Vec<(u32, MapHandle)>,
    reader: RingBuffer<'static>,
    backlog: Rc<RefCell<Backlog>>,
    wakeups: Epoll,
}

impl Rings {
    /// `bytes` is a power of two, and at least a page.
    pub fn new(cpus: &[u32], bytes: u32) -> Result<Self, Error> {
        let options = libbpf_sys::bpf_map_create_opts {
            sz: size_of::<libbpf_sys::bpf_map_create_opts>() as _,
            ..Default::default()
        };
        let create =
            |&cpu| Ok((cpu, MapHandle::create(MapType::RingBuf, Some("ring"), 0, 0, bytes, &options)?));
        let maps = match cpus.iter().map(create).collect::<libbpf_rs::Result<Vec<_>>>() {
            Err(_) if kernel::lacks_ring_buffers() => return Err(Error::Lacks("BPF ring buffers")),
            result => result.step("create ring buffers")?,
        };

        let backlog = Rc::new(RefCell::new(Backlog::default()));
        let wakeups = Epoll::new(EpollCreateFlags::EPOLL_CLOEXEC).step("create an epoll set")?;
        let mut builder = RingBufferBuilder::new();
        for (_, map) in &maps {
            let backlog = Rc::clone(&backlog);
            let keep = move |event: &[u8]| {
                backlog.borrow_mut().push(event);
                0
            };
            builder.add(map, keep).step("map a ring buffer")?;
        }
        let reader = builder.build().step("map the ring buffers")?;
        let rings = Self { maps, reader, backlog, wakeups };
        rings.wake_for(&rings)?;
        Ok(rings)
    }

    pub fn wake_for(&self, rings: &Self) -> Result<(), Error> {
        // Edge-triggered: a busy ring is never empty, and only the probes' wake-up should count.
        let interest = EpollEvent::new(EpollFlags::EPOLLIN | EpollFlags::EPOLLET, 0);
        rings
            .maps
            .iter()
            .try_for_each(|(_, map)| self.wakeups.add(map.as_fd(), interest))
            .step("watch a ring buffer")
    }

    /// Readies the probes' table of rings for loading.
    pub fn size(&self, table: &mut OpenMapMut) -> Result<(), Error> {
        let possible_cpus = libbpf_rs::num_possible_cpus().step("count its CPUs")?;
        table.set_max_entries(possible_cpus as u32).step("size a map")?;
        table.set_inner_map_fd(self.template()).step("size a map")
    }

    fn template(&self) -> BorrowedFd<'_> {
        self.maps[0].1.as_fd()
    }

    /// Fills the probes' table of rings. A CPU that comes online later shares the first ring.
    pub fn publish(&self, table: &impl MapCore) -> Result<(), Error> {
        for cpu in 0..table.max_entries() {
            let own = self.maps.iter().find(|(owner, _)| *owner == cpu);
            let ring = own.map_or(self.template(), |(_, map)| map.as_fd()).as_raw_fd();
            table
                .update(&cpu.to_ne_bytes(), &ring.to_ne_bytes(), MapFlags::ANY)
                .step("install a ring buffer")?;
        }
        Ok(())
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
        self.reader.consume_raw();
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
