//! What waits hide: the system calls under each, and the I/O that really happened.

use std::cmp::Reverse;
use std::collections::BTreeMap;

use serde::Serialize;
use waitscope_model::{Fact, IoSums, Nanos, SystemCallSums};

use super::waits::{Bucket, histogram};
use crate::profile::Names;
use crate::units::{share, three_digits};
use crate::{RowKind, Seconds};

/// A wait event, or with no name, all that lay outside any.
#[derive(Clone, Debug, PartialEq, Serialize)]
pub struct IoReport {
    pub name: Option<String>,
    pub class: Option<String>,
    pub kind: Option<RowKind>,
    /// Otherwise it is of background processes, or lay between statements.
    pub in_statements: bool,
    /// In system calls.
    pub seconds: Seconds,
    pub waits: Option<u64>,
    pub asked: u64,
    pub asked_bytes: u64,
    pub asynchronous: u64,
    pub cached: u64,
    pub requests: u64,
    pub request_bytes: u64,
    pub request_s: Seconds,
    pub requests_per_wait: Option<f64>,
    pub bytes_per_wait: Option<f64>,
    pub most_in_flight: u64,
    /// `None` for what is no wait for I/O.
    pub is_io_latency: Option<bool>,
    pub why_not: Option<String>,
    pub system_calls: Vec<SystemCallReport>,
}

#[derive(Clone, Debug, PartialEq, Serialize)]
pub struct SystemCallReport {
    pub name: String,
    pub count: u64,
    pub seconds: Seconds,
    pub bytes: u64,
    pub cached: u64,
    pub at_device: u64,
    pub p50_s: Option<Seconds>,
    pub p99_s: Option<Seconds>,
    pub max_s: Option<Seconds>,
    pub histogram: Vec<Bucket>,
}

type CallsByName = BTreeMap<String, SystemCallSums>;

/// By whether it lay in a statement, and by row.
#[derive(Default)]
pub(crate) struct Io(BTreeMap<(bool, Option<u32>), (IoSums, CallsByName)>);

/// Why the length of a wait is not that of one I/O at a device.
fn why_not_latency(io: &IoSums) -> Option<String> {
    const MANY_CACHED: f64 = 0.1;
    const MANY_REQUESTS: f64 = 1.5;
    const LITTLE_TIME: f64 = 0.5;
    let ratio = |part: u64, whole: u64| part as f64 / whole.max(1) as f64;
    Some(match () {
        _ if io.asynchronous > 0 && io.reaps > 0 => {
            format!("it times asynchronous I/O by the batch; up to {} in flight", io.most_in_flight)
        }
        _ if io.asynchronous > 0 => {
            format!("it only submits I/O, which runs on after it; up to {} in flight", io.most_in_flight)
        }
        _ if io.reaps > 0 => {
            format!("it awaits I/O that began before it; up to {} in flight", io.most_in_flight)
        }
        _ if io.asked == 0 && io.requests == 0 => "it reads and writes nothing itself".to_owned(),
        _ if io.asked > 0 && io.cached == io.asked => {
            "its I/O went no further than the page cache".to_owned()
        }
        _ if ratio(io.cached, io.asked) >= MANY_CACHED => {
            format!("{} of its I/O went no further than the page cache", share(ratio(io.cached, io.asked)))
        }
        _ if ratio(io.requests, io.waits) >= MANY_REQUESTS => {
            format!("a wait holds {} block requests on average", three_digits(ratio(io.requests, io.waits)))
        }
        _ if ratio(io.request_nanos, io.wait_nanos) < LITTLE_TIME => {
            format!(
                "its own block requests took only {} of its time",
                share(ratio(io.request_nanos, io.wait_nanos))
            )
        }
        _ => return None,
    })
}

fn seconds(nanos: Nanos) -> Seconds {
    Seconds(nanos.into())
}

impl Io {
    /// Gives whether it was a fact of this kind.
    pub fn add(&mut self, fact: &Fact, in_statement: bool, row: Option<u32>) -> bool {
        let key = (in_statement, row);
        match fact {
            Fact::Io(sums) => self.0.entry(key).or_default().0.add(sums),
            Fact::SystemCalls(name, sums) => {
                self.0.entry(key).or_default().1.entry(name.clone()).or_default().add(sums)
            }
            _ => return false,
        }
        true
    }

    pub fn list(&self, names: &Names) -> Vec<IoReport> {
        let call = |(name, sums): (&String, &SystemCallSums)| SystemCallReport {
            name: name.clone(),
            count: sums.latency.count(),
            seconds: seconds(sums.nanos),
            bytes: sums.bytes,
            cached: sums.cached,
            at_device: sums.at_device,
            p50_s: sums.latency.quantile(0.5).map(seconds),
            p99_s: sums.latency.quantile(0.99).map(seconds),
            max_s: sums.latency.extremes.map(|(_, most)| seconds(most)),
            histogram: histogram(&sums.latency),
        };
        let mut list = Vec::new();
        for (&(in_statements, row), (io, calls)) in &self.0 {
            let mut system_calls: Vec<_> = calls.iter().map(call).collect();
            system_calls.sort_by_key(|it| Reverse(it.seconds));
            let (name, waits) = (row.map(|row| names.row_name(row)), row.map(|_| io.waits));
            let per_wait = |sum: u64| waits.filter(|&waits| waits > 0).map(|waits| sum as f64 / waits as f64);
            let is_for_io = io.waits > 0
                && name.is_some_and(|it| {
                    io.asked > 0 || matches!(it.kind, RowKind::Read | RowKind::Write | RowKind::Commit)
                });
            let why_not = why_not_latency(io).filter(|_| is_for_io);
            list.push(IoReport {
                name: name.map(|it| it.name.clone()),
                class: name.map(|it| it.class.clone()),
                kind: name.map(|it| it.kind),
                in_statements,
                seconds: system_calls.iter().map(|it| it.seconds).sum(),
                waits,
                asked: io.asked,
                asked_bytes: io.asked_bytes,
                asynchronous: io.asynchronous,
                cached: io.cached,
                requests: io.requests,
                request_bytes: io.request_bytes,
                request_s: seconds(io.request_nanos),
                requests_per_wait: per_wait(io.requests),
                bytes_per_wait: per_wait(io.request_bytes),
                most_in_flight: io.most_in_flight,
                is_io_latency: is_for_io.then_some(why_not.is_none()),
                why_not,
                system_calls,
            });
        }
        list.sort_by_key(|it| Reverse(it.seconds));
        list
    }
}
