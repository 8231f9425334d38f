//! Reads, DB time and CPU by number of sessions, and whether the reads were what the mode asked for.

use std::collections::BTreeMap;

use serde::Serialize;

use super::{Bin, Case, LabFile, Run};
use crate::estimate::Estimate;
use crate::units::{count, share};

/// A case's label.
pub const SESSIONS: &str = "sessions";
/// The histogram of the operations, as their clients timed them.
pub const OPERATION: &str = "operation";
/// The table blocks that the operations asked for.
pub const BLOCK_VISITS: &str = "block_visits";
/// What the server did not find in its cache, by its own count.
pub const READ_REQUESTS: &str = "read_requests";
/// What the tables' device read, for anyone.
pub const DEVICE_READS: &str = "device_reads";
pub const DEVICE_READ_BYTES: &str = "device_read_bytes";
pub const UPDATES: &str = "updates";
/// The load generator's.
pub const CLIENT_CPU_S: &str = "client_cpu_s";

/// Of the visits in physical mode. A cache always holds a little.
const LEAST_MISSES: f64 = 0.5;
const MOST_MISSES_IF_LOGICAL: f64 = 0.01;
/// Of the server's reads.
const LEAST_ARRIVALS: f64 = 0.9;

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize)]
#[serde(rename_all = "lowercase")]
pub enum Mode {
    Physical,
    Logical,
}

#[derive(Clone, Debug, Serialize)]
pub struct Summary {
    pub mode: Mode,
    pub block_bytes: u64,
    /// The tables', if it is known and keeps statistics.
    pub device: Option<String>,
    pub rows: Vec<Row>,
    pub check: Check,
}

/// Each estimate is a mean over a case's runs.
#[derive(Clone, Debug, Serialize)]
pub struct Row {
    pub name: String,
    pub sessions: Option<u32>,
    pub runs: usize,
    pub read_requests_per_s: Option<Estimate>,
    pub blocks_per_s: Option<Estimate>,
    pub operations_per_s: Option<Estimate>,
    pub db_time_per_s: Option<Estimate>,
    pub cpu_per_s: Option<Estimate>,
    pub cpu_per_block_s: Option<Estimate>,
    pub client_cpu_per_operation_s: Option<Estimate>,
    pub p50_s: Option<f64>,
    pub p99_s: Option<f64>,
    /// Each row's share of the DB time.
    pub profile: BTreeMap<String, f64>,
    /// Of all the runs, in bins that double.
    pub histograms: BTreeMap<String, Vec<Bin>>,
}

#[derive(Clone, Debug, Serialize)]
pub struct Check {
    /// `None` where it could not be checked.
    pub passed: Option<bool>,
    pub text: String,
}

fn figure(run: &Run, name: &str) -> Option<f64> {
    run.figures.get(name).copied()
}

fn quantile(bins: &[Bin], fraction: f64) -> Option<f64> {
    let mut left = fraction * bins.iter().map(|bin| bin.count as f64).sum::<f64>();
    let bin = bins.iter().find(|bin| {
        left -= bin.count as f64;
        left <= 0.0
    })?;
    Some(bin.to_s + left / bin.count.max(1) as f64 * (bin.to_s - bin.from_s))
}

/// A fine bin never reaches over a power of two of nanoseconds.
fn doublings(bins: &[Bin]) -> Vec<Bin> {
    let mut counts = BTreeMap::<i32, u64>::new();
    for bin in bins {
        *counts.entry(((bin.from_s + bin.to_s) * 0.5e9).log2() as i32).or_default() += bin.count;
    }
    let bound = |power| 2f64.powi(power) / 1e9;
    counts
        .into_iter()
        .map(|(power, count)| Bin { from_s: bound(power), to_s: bound(power + 1), count })
        .collect()
}

fn row(case: &Case) -> Row {
    let (mut bins, mut profile) = (BTreeMap::<_, Vec<Bin>>::new(), BTreeMap::<_, f64>::new());
    let db_time: f64 = case.runs.iter().flat_map(|run| run.profile_s.values()).sum();
    for run in &case.runs {
        run.histograms.iter().for_each(|(name, more)| bins.entry(name.clone()).or_default().extend(more));
        run.profile_s
            .iter()
            .for_each(|(name, time)| *profile.entry(name.clone()).or_default() += time / db_time);
    }
    bins.values_mut().for_each(|bins| bins.sort_by(|a, b| a.from_s.total_cmp(&b.from_s)));
    let rate = |of: &dyn Fn(&Run) -> Option<f64>| case.mean(|run| Some(of(run)? / run.elapsed_s));
    let latency = |fraction| quantile(bins.get(OPERATION)?, fraction);
    Row {
        name: case.name.clone(),
        sessions: case.labels.get(SESSIONS).and_then(|sessions| sessions.parse().ok()),
        runs: case.runs.len(),
        read_requests_per_s: rate(&|run| figure(run, READ_REQUESTS)),
        blocks_per_s: rate(&|run| figure(run, BLOCK_VISITS)),
        operations_per_s: rate(&|run| Some(run.operations as f64)),
        db_time_per_s: rate(&|run| run.db_time_s),
        cpu_per_s: rate(&|run| run.cpu_s),
        cpu_per_block_s: case.mean(|run| Some(run.cpu_s? / figure(run, BLOCK_VISITS)?)),
        client_cpu_per_operation_s: case.mean(|run| Some(figure(run, CLIENT_CPU_S)? / run.operations as f64)),
        p50_s: latency(0.5),
        p99_s: latency(0.99),
        profile,
        histograms: bins.iter().map(|(name, bins)| (name.clone(), doublings(bins))).collect(),
    }
}

/// In blocks, summed over some runs. Each is unknown unless every run has it.
struct Reads<'a> {
    name: &'a str,
    visits: f64,
    by_server: Option<f64>,
    by_kernel: Option<f64>,
    by_device: Option<f64>,
    device_requests: Option<f64>,
}

impl<'a> Reads<'a> {
    fn of(name: &'a str, cases: &[Case], block_bytes: u64) -> Self {
        let sum =
            |name| cases.iter().flat_map(|it| &it.runs).map(|run| figure(run, name)).sum::<Option<f64>>();
        let blocks = |name| sum(name).map(|bytes| (bytes / block_bytes as f64).round());
        Self {
            name,
            visits: sum(BLOCK_VISITS).unwrap_or(0.0),
            by_server: sum(READ_REQUESTS),
            by_kernel: blocks(Run::KERNEL_READ_BYTES),
            by_device: blocks(DEVICE_READ_BYTES),
            device_requests: sum(DEVICE_READS),
        }
    }

    /// The device also reads for others, so it can only lower the kernel's figure for the server.
    fn arrived(&self) -> Option<f64> {
        self.by_kernel.map(|asked| asked.min(self.by_device.unwrap_or(asked)))
    }

    fn fault(&self, mode: Mode) -> Option<String> {
        let (name, visits, requests) = (self.name, self.visits, self.by_server.or(self.by_kernel)?);
        let missed = format!("With {name}, {} of the visits to blocks", share((requests / visits).min(1.0)));
        match mode {
            Mode::Logical => (requests > MOST_MISSES_IF_LOGICAL * visits).then(|| {
                format!("These are not logical reads. {missed} missed the server's cache. Lower --working-set.")
            }),
            Mode::Physical if requests < LEAST_MISSES * visits => Some(format!(
                "These are not physical reads. {missed} missed the server's cache. Raise --working-set."
            )),
            Mode::Physical => self.arrived().filter(|arrived| *arrived < LEAST_ARRIVALS * requests).map(|arrived| {
                format!(
                    "The reads did not reach a device. With {name}, the server made {} read requests, and the \
                     kernel read {} blocks for it. Memory answered the rest: a file system such as tmpfs, or a \
                     cache that could not be emptied. Put the data on a disk; for a throwaway server, TMPDIR \
                     says where.",
                    count(requests),
                    count(arrived)
                )
            }),
        }
    }

    fn verdict(&self, mode: Mode, device: Option<&str>) -> Check {
        let counts = [
            Some(format!("the load visited {} blocks", count(self.visits))),
            self.by_server.map(|it| format!("the server made {} read requests", count(it))),
            self.by_kernel.map(|it| format!("the kernel read {} blocks for it", count(it))),
            device
                .zip(self.device_requests)
                .map(|(name, it)| format!("{name} served {} reads in all", count(it))),
        ];
        let (passed, words) = match (mode, self.by_server, self.by_kernel) {
            (Mode::Logical, None, None) => (None, "It is not known whether the cache answered"),
            (Mode::Logical, ..) => (Some(true), "The server's cache answered"),
            (Mode::Physical, _, Some(_)) => (Some(true), "The reads reached the device"),
            (Mode::Physical, _, None) => (
                None,
                "It is not known whether the reads reached a device, without the kernel's counts for the server",
            ),
        };
        Check {
            passed,
            text: format!("{words}: {}.", counts.into_iter().flatten().collect::<Vec<_>>().join(", ")),
        }
    }
}

pub fn summarise(file: &LabFile, mode: Mode, block_bytes: u64, device: Option<String>) -> Summary {
    // A case with few reads must not hide behind one with many.
    let mut each = file.cases.chunks(1).map(|case| Reads::of(&case[0].name, case, block_bytes));
    let check = match each.find_map(|reads| reads.fault(mode)) {
        Some(text) => Check { passed: Some(false), text },
        None => Reads::of("", &file.cases, block_bytes).verdict(mode, device.as_deref()),
    };
    Summary { mode, block_bytes, device, rows: file.cases.iter().map(row).collect(), check }
}
