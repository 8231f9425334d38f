//! Joining each piece of I/O to the block requests that served it, by device and sector. A piece may be
//! split, merged with others, or handed on by volumes.

use std::{
    cell::{Cell, RefCell},
    collections::{BTreeMap, VecDeque},
    rc::Rc,
    sync::Arc,
};

use rustc_hash::FxHashMap;
use waitscope_capture::{Bio, Extent};
use waitscope_host::{DeviceNumber, Disk, Host};
use waitscope_model::{Act, BlockRequest, Event, Interval, Nanos, Operation, SECOND, Subject};

const SECTOR: u64 = 512;
const MOST_JOURNAL_PIECES: usize = 4096;
/// A piece that no request has served by then was dropped, or went a way that no hook shows.
const FORGET_AFTER: Nanos = 120 * SECOND;
const MOST_PIECES: usize = 200_000;

struct Device {
    disk: Disk,
    name: Arc<str>,
    model: Option<Arc<str>>,
}

struct Request {
    device: Rc<Device>,
    extent: Extent,
    during: Interval,
    /// `None` if its end was not seen.
    failed: Option<bool>,
    is_counted: Cell<bool>,
}

type Way = Vec<Arc<str>>;

/// What became of one piece.
pub struct Claim {
    pub bio: Bio,
    device: Rc<Device>,
    queued: Nanos,
    is_journal: bool,
    /// Its parts that are still under way.
    pending: Cell<u32>,
    served: RefCell<Vec<(Rc<Request>, Way)>>,
}

impl Claim {
    pub fn is_settled(&self) -> bool {
        self.pending.get() == 0
    }
}

/// Part of a claim, on one device.
struct Part {
    claim: Rc<Claim>,
    through: Way,
    operation: Operation,
    sectors: u64,
    queued: Nanos,
    /// On a volume, the sectors that it has yet to hand on.
    unsent: u64,
    /// Where each range that it has handed on began.
    sent: Vec<u64>,
    /// A volume announced it, and it may enter the device under its own name too.
    is_announced: bool,
    flush_follows: bool,
}

struct Queue {
    device: Rc<Device>,
    /// By first sector and order of arrival.
    parts: BTreeMap<(u64, u64), Part>,
    longest: u64,
    flushes: Vec<Part>,
}

impl Queue {
    /// The keys of the parts that reach into this range.
    fn within(&self, operation: Operation, start: u64, end: u64) -> Vec<(u64, u64)> {
        let near = self.parts.range((start.saturating_sub(self.longest), 0)..(end, 0));
        near.filter(|((first, _), part)| part.operation == operation && first + part.sectors > start)
            .map(|(key, _)| *key)
            .collect()
    }

    fn add_flush(&mut self, claim: &Rc<Claim>, through: &Way, queued: Nanos) {
        claim.pending.update(|parts| parts + 1);
        self.flushes.push(Part::of(claim, through.clone(), Operation::Flush, 0, queued));
    }

    fn insert(&mut self, key: (u64, u64), part: Part) {
        part.claim.pending.update(|parts| parts + 1);
        self.longest = if self.parts.is_empty() { part.sectors } else { self.longest.max(part.sectors) };
        self.parts.insert(key, part);
    }
}

impl Part {
    fn of(claim: &Rc<Claim>, through: Way, operation: Operation, sectors: u64, queued: Nanos) -> Self {
        let claim = Rc::clone(claim);
        Self {
            claim,
            through,
            operation,
            sectors,
            queued,
            unsent: sectors,
            sent: Vec::new(),
            is_announced: false,
            flush_follows: false,
        }
    }

    fn end_with(&self, request: &Rc<Request>) {
        self.claim.served.borrow_mut().push((Rc::clone(request), self.through.clone()));
        self.claim.pending.update(|parts| parts - 1);
    }
}

pub struct Blocks {
    host: Host,
    queues: FxHashMap<DeviceNumber, Queue>,
    arrivals: u64,
    journal: VecDeque<Rc<Claim>>,
}

impl Blocks {
    pub fn new(host: Host) -> Self {
        Self { host, queues: FxHashMap::default(), arrivals: 0, journal: VecDeque::new() }
    }

    fn queue(&mut self, number: DeviceNumber) -> &mut Queue {
        self.queues.entry(number).or_insert_with(|| {
            let disk = self.host.disk(number);
            let device =
                Device { name: disk.name[..].into(), model: disk.model.as_deref().map(Into::into), disk };
            Queue { device: Rc::new(device), parts: BTreeMap::new(), longest: 0, flushes: Vec::new() }
        })
    }

    /// `None` if it is counted elsewhere.
    pub fn enter(&mut self, bio: Bio, at: Nanos, is_journal: bool) -> Option<Rc<Claim>> {
        let Extent { device, operation, sector, bytes } = bio.extent;
        let queue = self.queue(device);
        let mut twins = queue.parts.range_mut((sector, 0)..(sector + 1, 0)).map(|(_, part)| part);
        if let Some(twin) = twins
            .find(|it| it.is_announced && (it.operation, it.sectors * SECTOR) == (operation, bytes.into()))
        {
            twin.is_announced = false;
            return None;
        }
        // A volume sends flushes of its own to its devices.
        if bytes == 0 && queue.device.disk.is_volume {
            return None;
        }
        let (device, (pending, served)) = (Rc::clone(&queue.device), Default::default());
        let claim = Rc::new(Claim { bio, device, queued: at, is_journal, pending, served });
        self.add(bio, &claim, Way::new(), at, false);
        if is_journal {
            self.journal.drain(..self.journal.len().saturating_sub(MOST_JOURNAL_PIECES));
            self.journal.push_back(Rc::clone(&claim));
        }
        Some(claim)
    }

    fn add(&mut self, bio: Bio, claim: &Rc<Claim>, mut through: Way, at: Nanos, is_announced: bool) {
        let Extent { device, operation, sector, bytes } = bio.extent;
        through.extend(bio.partition.map(|partition| Arc::clone(&self.queue(partition).device.name)));
        self.arrivals += 1;
        let (key, queue) = ((sector, self.arrivals), self.queue(device));
        let Disk { is_volume, forces_writes, .. } = queue.device.disk;
        // A volume's flush is announced before the device has said whether it has a cache.
        if bytes == 0 || bio.flushes_first && !is_volume && !is_announced {
            queue.add_flush(claim, &through, at);
        }
        if bytes > 0 {
            let flush_follows = bio.is_forced && !forces_writes && !is_announced;
            queue.insert(
                key,
                Part {
                    is_announced,
                    flush_follows,
                    ..Part::of(claim, through, operation, u64::from(bytes) / SECTOR, at)
                },
            );
        }
    }

    pub fn hand_on(&mut self, bio: Bio, (volume, sector): (DeviceNumber, u64), at: Nanos) {
        let Some(queue) =
            self.queues.get_mut(&volume).filter(|it| it.device.disk.is_volume && bio.extent.bytes > 0)
        else {
            return;
        };
        let keys = queue.within(bio.extent.operation, sector, sector + 1);
        // A mirror hands the same sectors on again, while the first copy is under way.
        let is_new = |part: &Part| part.unsent > 0 && !part.sent.contains(&sector);
        let first = |wanted: &dyn Fn(&Part) -> bool| keys.iter().find(|key| wanted(&queue.parts[key]));
        let Some(&key) = first(&is_new).or_else(|| first(&|part| !part.claim.is_settled())) else {
            return;
        };
        let Some(part) = queue.parts.get_mut(&key) else { return };
        let claim = Rc::clone(&part.claim);
        if is_new(part) {
            part.sent.push(sector);
            part.unsent = part.unsent.saturating_sub(u64::from(bio.extent.bytes) / SECTOR);
            claim.pending.update(|parts| parts - u32::from(part.unsent == 0));
        }
        let through = part.through.iter().chain([&queue.device.name]).cloned().collect();
        self.add(bio, &claim, through, at, true);
    }

    pub fn complete(&mut self, extent: Extent, during: Interval, failed: Option<bool>) {
        let during = Interval::new(during.start, if failed.is_some() { during.end } else { during.start });
        let Some(queue) = self.queues.get_mut(&extent.device) else { return };
        let request = Rc::new(Request {
            device: Rc::clone(&queue.device),
            extent,
            during,
            failed,
            is_counted: Cell::new(false),
        });
        if extent.operation == Operation::Flush {
            return queue
                .flushes
                .extract_if(.., |part| part.queued <= during.start)
                .for_each(|part| part.end_with(&request));
        }
        // Each sector serves one part, since two processes may read the same at once.
        let (mut next, end) = (extent.sector, extent.sector + u64::from(extent.bytes) / SECTOR);
        for key @ (first, arrival) in queue.within(extent.operation, next, end) {
            let last = first + queue.parts[&key].sectors;
            if last <= next || next == end || queue.parts[&key].queued > during.start {
                continue;
            }
            let Some(part) = queue.parts.remove(&key) else { continue };
            for (from, to) in [(first, next), (end, last)].into_iter().filter(|(from, to)| from < to) {
                let rest =
                    Part::of(&part.claim, part.through.clone(), part.operation, to - from, part.queued);
                queue.insert((from, arrival), Part { flush_follows: part.flush_follows, ..rest });
            }
            if part.flush_follows {
                queue.add_flush(&part.claim, &part.through, during.end);
            }
            part.end_with(&request);
            next = last.min(end);
        }
    }

    /// What the journal of the file system on `device` wrote within `during`.
    pub fn journal_within(&self, device: DeviceNumber, during: Interval) -> impl Iterator<Item = Rc<Claim>> {
        let recent = self.journal.range(self.journal.partition_point(|claim| claim.queued < during.start)..);
        let is_own =
            move |claim: &&Rc<Claim>| claim.bio.partition.unwrap_or(claim.bio.extent.device) == device;
        recent.filter(is_own).filter(|claim| claim.is_settled()).cloned()
    }

    /// Drops what was handed on, and what will never be served.
    pub fn sweep(&mut self, now: Nanos) {
        for Queue { parts, flushes, .. } in self.queues.values_mut() {
            let patience = if parts.len() + flushes.len() > MOST_PIECES { 2 * SECOND } else { FORGET_AFTER };
            let is_live = |part: &Part| !part.claim.is_settled() && part.queued + patience > now;
            parts.retain(|_, part| is_live(part));
            flushes.retain(is_live);
        }
        // A number may come to mean another device.
        self.queues.retain(|_, queue| {
            !queue.parts.is_empty()
                || !queue.flushes.is_empty()
                || self.host.disk(queue.device.disk.number) == queue.device.disk
        });
    }
}

/// Each request that served these claims, once, and an open one for each claim that is not settled `now`.
pub fn events(claims: &[Rc<Claim>], subject: Subject, now: Nanos) -> Vec<Event> {
    let mut events = Vec::new();
    let mut known = rustc_hash::FxHashSet::default();
    for claim in claims {
        let describe = |device: &Device, Extent { operation, sector, bytes, .. }| BlockRequest {
            device: Arc::clone(&device.name),
            model: device.model.clone(),
            through: Vec::new(),
            operation,
            sector: if bytes == 0 { 0 } else { sector },
            bytes,
            issued: None,
            failed: false,
            is_journal: claim.is_journal,
            is_repeat: false,
        };
        let served = claim.served.borrow();
        for (request, through) in served.iter().filter(|(request, _)| known.insert(Rc::as_ptr(request))) {
            let described = BlockRequest {
                through: through.clone(),
                issued: Some(request.during.start.max(claim.queued)),
                failed: request.failed == Some(true),
                is_repeat: request.is_counted.replace(true),
                ..describe(&request.device, request.extent)
            };
            let interval = Interval::new(claim.queued, request.during.end.max(claim.queued));
            events.push(Event {
                open: request.failed.is_none(),
                ..Event::new(interval, subject, Act::Block(described))
            });
        }
        if !claim.is_settled() {
            let act = Act::Block(describe(&claim.device, claim.bio.extent));
            events.push(Event { open: true, ..Event::new(Interval::new(claim.queued, now), subject, act) });
        }
    }
    events.sort_by_key(|event| event.interval);
    events
}

#[cfg(test)]
mod tests {
    use super::*;

    const DISK: DeviceNumber = DeviceNumber { major: 8, minor: 0 };

    fn extent(sector: u64, sectors: u32) -> Extent {
        Extent { device: DISK, operation: Operation::Read, sector, bytes: sectors * 512 }
    }

    /// Gives for each piece the first sector of each of its requests, and whether that is a repeat.
    fn join(pieces: &[(u64, u32)], requests: &[(u64, u32)]) -> Vec<Vec<(u64, bool)>> {
        let mut blocks = Blocks::new(Host::under("/nonexistent"));
        let bio = |extent| Bio {
            extent,
            partition: None,
            is_metadata: false,
            flushes_first: false,
            is_forced: false,
        };
        let claims: Vec<_> = pieces
            .iter()
            .map(|&(sector, size)| blocks.enter(bio(extent(sector, size)), 1, false).unwrap())
            .collect();
        requests.iter().for_each(|&(sector, size)| {
            blocks.complete(extent(sector, size), Interval::new(2, 3), Some(false))
        });
        let told = |event: Event| match event.act {
            Act::Block(request) if !event.open => (request.sector, request.is_repeat),
            _ => (u64::MAX, false),
        };
        claims
            .chunks(1)
            .map(|claim| events(claim, Subject::default(), 9).into_iter().map(told).collect())
            .collect()
    }

    #[test]
    fn a_split_piece_has_every_request_in_whatever_order_they_end() {
        assert_eq!(join(&[(0, 24)], &[(8, 8), (16, 8), (0, 8)]), [[(8, false), (16, false), (0, false)]]);
        assert_eq!(join(&[(0, 16)], &[(8, 8)]), [[(8, false), (u64::MAX, false)]]);
    }

    #[test]
    fn a_merged_request_counts_once_and_two_reads_of_one_sector_twice() {
        assert_eq!(join(&[(0, 8), (8, 8)], &[(0, 16)]), [[(0, false)], [(0, true)]]);
        assert_eq!(join(&[(0, 8), (0, 8)], &[(0, 8), (0, 8)]), [[(0, false)], [(0, false)]]);
    }

    #[test]
    fn a_split_write_to_a_mirror_is_under_way_until_its_last_copy_ends() {
        let root = tempfile::tempdir().unwrap();
        std::fs::create_dir_all(root.path().join("sys/dev/block/9:0/queue")).unwrap();
        let mut blocks = Blocks::new(Host::under(root.path()));
        let [mirror, left, right] =
            [(9, 0), (7, 0), (7, 1)].map(|(major, minor)| DeviceNumber { major, minor });
        let write = |device, sector, sectors: u32| Bio {
            extent: Extent { device, operation: Operation::Write, sector, bytes: sectors * 512 },
            partition: None,
            is_metadata: false,
            flushes_first: false,
            is_forced: false,
        };
        let claim = blocks.enter(write(mirror, 0, 2048), 1, false).unwrap();
        for (sector, sectors) in [(0, 1096), (1096, 952)] {
            assert!(!claim.is_settled());
            let copies = [left, right].map(|disk| write(disk, sector, sectors));
            for copy in copies {
                blocks.hand_on(copy, (mirror, sector), 2);
                assert!(blocks.enter(copy, 2, false).is_none());
            }
            copies.iter().for_each(|copy| blocks.complete(copy.extent, Interval::new(3, 4), Some(false)));
        }
        assert!(claim.is_settled());
        assert_eq!(events(&[claim], Subject::default(), 5).len(), 4);
    }
}
