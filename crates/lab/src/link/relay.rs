//! Carries packets between two TUN devices, late and in order. Not every kernel has netem.

use std::{
    collections::VecDeque,
    fs::File,
    io::{self, PipeReader, PipeWriter, Read, Write},
    os::fd::AsFd,
    sync::{
        Arc,
        atomic::{AtomicBool, AtomicU64, Ordering::Relaxed},
    },
    thread::{self, JoinHandle},
    time::{Duration, Instant},
};

use nix::{
    libc,
    poll::{PollFd, PollFlags, ppoll},
    sys::prctl,
};

/// About 100 MB each way. More are dropped, as a router would.
const MOST_IN_FLIGHT: usize = 65536;
/// Reading stops after so many packets, so that those which are due are not kept waiting.
const BATCH: usize = 16;

#[derive(Debug, Default)]
pub struct Rules {
    pub one_way_ns: AtomicU64,
    pub drops_icmp: AtomicBool,
}

/// What one end sends.
#[derive(Debug, Default)]
pub struct Traffic {
    pub sent: AtomicU64,
    pub lost: AtomicU64,
    pub lose_every: AtomicU64,
    pub since_loss: AtomicU64,
}

impl Traffic {
    fn loses_next(&self) -> bool {
        let nth = self.lose_every.load(Relaxed);
        nth > 0 && (self.since_loss.fetch_add(1, Relaxed) + 1).is_multiple_of(nth)
    }
}

#[derive(Debug)]
pub struct Relay {
    pub rules: Arc<Rules>,
    stop: PipeWriter,
    thread: Option<JoinHandle<()>>,
}

struct Side {
    device: File,
    traffic: Arc<Traffic>,
    /// From this side, each with the time when it is due at the other.
    in_flight: VecDeque<(Instant, Vec<u8>)>,
}

fn is_icmp(packet: &[u8]) -> bool {
    match packet.first().map(|first| first >> 4) {
        Some(4) => packet.get(9) == Some(&(libc::IPPROTO_ICMP as u8)),
        _ => packet.get(6) == Some(&(libc::IPPROTO_ICMPV6 as u8)),
    }
}

fn is_ipv6_multicast(packet: &[u8]) -> bool {
    packet.first().is_some_and(|first| first >> 4 == 6) && packet.get(24) == Some(&0xff)
}

impl Side {
    fn take(&mut self, rules: &Rules) {
        let mut buffer = [0; 2048];
        for _ in 0..BATCH {
            let Ok(length) = self.device.read(&mut buffer) else { return };
            let due = Instant::now() + Duration::from_nanos(rules.one_way_ns.load(Relaxed));
            let packet = &buffer[..length];
            // The kernel's own announcements would upset the counts.
            if is_ipv6_multicast(packet) {
                continue;
            }
            self.traffic.sent.fetch_add(1, Relaxed);
            let is_blocked = rules.drops_icmp.load(Relaxed) && is_icmp(packet);
            if is_blocked || self.traffic.loses_next() || self.in_flight.len() >= MOST_IN_FLIGHT {
                self.traffic.lost.fetch_add(1, Relaxed);
            } else {
                self.in_flight.push_back((due, packet.to_vec()));
            }
        }
    }

    fn next_due(&self) -> Option<Instant> {
        self.in_flight.front().map(|&(due, _)| due)
    }

    fn deliver(&mut self, mut to: &File) {
        while self.next_due().is_some_and(|due| due <= Instant::now()) {
            if self.in_flight.pop_front().is_some_and(|(_, packet)| to.write(&packet).is_err()) {
                self.traffic.lost.fetch_add(1, Relaxed);
            }
        }
    }
}

/// Otherwise a busy machine adds its run queue to the delay. Where it is refused, the link is only less exact.
fn run_before_others() {
    let _ = prctl::set_timerslack(1);
    let priority = libc::sched_param { sched_priority: 10 };
    // SAFETY: the call only reads `priority`.
    unsafe { libc::sched_setscheduler(0, libc::SCHED_FIFO, &priority) };
}

fn carry([mut client, mut server]: [Side; 2], rules: &Rules, stop: &PipeReader) {
    run_before_others();
    loop {
        let next_due = client.next_due().into_iter().chain(server.next_due()).min();
        let timeout = next_due.map(|due| due.saturating_duration_since(Instant::now()).into());
        let files = [client.device.as_fd(), server.device.as_fd(), stop.as_fd()];
        let mut polled = files.map(|file| PollFd::new(file, PollFlags::POLLIN));
        let _ = ppoll(&mut polled, timeout, None);
        // A device in error would be ready for ever, and at this priority that takes a whole CPU.
        let is_broken = |file: &PollFd| file.revents().is_some_and(|it| it.contains(PollFlags::POLLERR));
        if polled[2].any() == Some(true) || polled.iter().any(is_broken) {
            return;
        }
        client.take(rules);
        client.deliver(&server.device);
        server.take(rules);
        server.deliver(&client.device);
    }
}

impl Relay {
    pub fn start(sides: [(File, Arc<Traffic>); 2]) -> io::Result<Self> {
        let sides = sides.map(|(device, traffic)| Side { device, traffic, in_flight: VecDeque::new() });
        let (rules, (stopped, stop)) = (Arc::<Rules>::default(), io::pipe()?);
        let shared = rules.clone();
        let thread =
            thread::Builder::new().name("relay".into()).spawn(move || carry(sides, &shared, &stopped))?;
        Ok(Self { rules, stop, thread: Some(thread) })
    }
}

impl Drop for Relay {
    fn drop(&mut self) {
        let _ = self.stop.write(&[0]);
        let _ = self.thread.take().map(JoinHandle::join);
    }
}
