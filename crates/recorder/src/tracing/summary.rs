//! Summing events by second, session, statement and wait.

use std::borrow::Cow;

use rustc_hash::FxHashMap;
use waitscope_model::{
    Act, Detail, Event, Fact, Interval, IoSums, Nanos, Operation, Record, SECOND, Served, Subject,
    SystemCallSums,
};

use crate::latencies::{Awaited, Latencies};

#[derive(Default)]
struct Sums {
    io: IoSums,
    calls: Vec<(Cow<'static, str>, SystemCallSums)>,
    latencies: Latencies,
}

#[derive(Default)]
pub struct Summary {
    /// By the second since the start in which they ended.
    sums: FxHashMap<(u64, Subject), Sums>,
}

fn is_request(event: &&Event) -> bool {
    matches!(event.act, Act::Block(_))
}

/// The most that overlap at any instant.
fn most_at_once(events: &[Event]) -> u64 {
    let mut edges: Vec<_> = events
        .iter()
        .filter(is_request)
        .flat_map(|it| [(it.interval.start, 1), (it.interval.end, -1)])
        .collect();
    edges.sort_unstable();
    let levels = edges.iter().scan(0i64, |level, (_, change)| {
        *level += change;
        Some(*level)
    });
    levels.max().unwrap_or(0) as u64
}

impl Sums {
    fn add(&mut self, event: &Event) {
        let io = &mut self.io;
        let reached_device =
            || event.children.iter().filter(is_request).any(|it| it.interval.end <= event.interval.end);
        match &event.act {
            Act::Wait | Act::TimedWait(_) => {
                (io.waits, io.wait_nanos) = (io.waits + 1, io.wait_nanos + event.interval.duration());
                if let Some(label) = event.subject.label {
                    self.latencies.record(Awaited::Wait(label), event.interval.duration());
                }
            }
            Act::SystemCall(call) => {
                let at = self.calls.iter().position(|(name, _)| *name == call.name).unwrap_or_else(|| {
                    self.calls.push((call.name.clone(), SystemCallSums::default()));
                    self.calls.len() - 1
                });
                let (sums, is_cached) = (&mut self.calls[at].1, event.served() == Some(Served::PageCache));
                let bytes = call.bytes_done();
                sums.latency.record(event.interval.duration());
                (sums.nanos, sums.bytes) =
                    (sums.nanos + event.interval.duration(), sums.bytes.saturating_add(bytes));
                (sums.cached, sums.at_device) =
                    (sums.cached + u64::from(is_cached), sums.at_device + u64::from(reached_device()));
                if call.operation.is_some() && call.result >= 0 {
                    let stays = call.operation == Some(Operation::Write) && !reached_device();
                    (io.asked, io.asked_bytes, io.cached) =
                        (io.asked + 1, io.asked_bytes + bytes, io.cached + u64::from(is_cached || stays));
                }
                io.most_in_flight =
                    io.most_in_flight.max(most_at_once(&event.children)).max(call.in_flight.into());
                io.reaps += u64::from(call.in_flight > 0);
            }
            Act::Async(order) => {
                (io.asked, io.asynchronous) = (io.asked + 1, io.asynchronous + 1);
                io.asked_bytes = io
                    .asked_bytes
                    .saturating_add(order.reaped.map_or(order.bytes, |it| it.result.max(0) as u64));
                io.most_in_flight = io.most_in_flight.max(order.in_flight.into());
            }
            Act::Block(request) if !request.is_repeat => {
                (io.requests, io.request_bytes) =
                    (io.requests + 1, io.request_bytes + u64::from(request.bytes));
                io.request_nanos += event.interval.duration();
                if let Some(issued) = request.issued.filter(|_| !event.open) {
                    let device = Awaited::Device(request.device.clone());
                    self.latencies.record(device, event.interval.end.saturating_sub(issued));
                }
            }
            _ => {}
        }
    }
}

impl Summary {
    /// What is still open is left out, except for I/O that is under way, which is not told again.
    pub fn add(&mut self, tree: &Event, start: Nanos) {
        tree.walk(&mut |event| {
            let counts = match event.act {
                Act::Wait | Act::TimedWait(_) | Act::SystemCall(_) => !event.open,
                Act::Async(_) | Act::Block(_) => true,
                _ => false,
            };
            if let Some(elapsed) = event.interval.end.checked_sub(start).filter(|_| counts) {
                self.sums.entry((elapsed / SECOND, event.subject)).or_default().add(event);
            }
        });
    }

    /// `recorded` is the recording so far.
    pub fn take(&mut self, recorded: Interval) -> impl Iterator<Item = Record> {
        let last = recorded.duration().saturating_sub(1) / SECOND;
        self.sums.drain().flat_map(move |((second, subject), Sums { io, calls, latencies })| {
            let start = recorded.start + second.min(last) * SECOND;
            let interval = Interval::new(start, recorded.end.min(start + SECOND));
            let facts = calls.into_iter().map(|(name, sums)| Fact::SystemCalls(name.into_owned(), sums));
            let details =
                facts.chain([Fact::Io(io)]).map(move |fact| Detail { interval, subject, fact }.into());
            details.chain(latencies.into_records(interval, subject))
        })
    }
}
