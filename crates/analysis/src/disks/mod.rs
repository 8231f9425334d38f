//! Block requests by device and interval. Serialised, these are the JSON that `docs/disk.md` describes.

mod outliers;
mod replay;

use std::collections::BTreeMap;
use std::sync::Arc;

pub use outliers::Outlier;
pub use replay::{Replay, RequestFilter};
use serde::Serialize;
use waitscope_model::{
    ClockAnchor, DeviceSums, Distribution, Interval, Nanos, Operation, SlowRequest, Source,
};

use crate::coverage::Shift;
use crate::details::histogram;
use crate::window::Epoch;
use crate::{Bucket, Seconds, WallTime};

#[derive(Clone, Debug, Serialize)]
pub struct Period {
    pub from: Option<WallTime>,
    pub to: Option<WallTime>,
    pub offset_s: Seconds,
    pub duration_s: Seconds,
    pub devices: Vec<DeviceReport>,
}

#[derive(Clone, Debug, Serialize)]
pub struct DeviceReport {
    pub device: Arc<str>,
    pub model: Option<Arc<str>>,
    #[serde(flatten)]
    pub all: Figures,
    pub operations: Vec<OperationReport>,
}

#[derive(Clone, Debug, Serialize)]
pub struct OperationReport {
    pub operation: Operation,
    #[serde(flatten)]
    pub figures: Figures,
}

#[derive(Clone, Debug, Serialize)]
pub struct Figures {
    pub count: u64,
    /// Of those, the ones whose end was not seen, and which the latencies leave out.
    pub untimed: u64,
    pub bytes: u64,
    pub per_second: f64,
    pub bytes_per_second: f64,
    /// The latencies are unknown if none was timed.
    pub min_s: Option<Seconds>,
    pub mean_s: Option<Seconds>,
    pub p50_s: Option<Seconds>,
    pub p99_s: Option<Seconds>,
    pub max_s: Option<Seconds>,
    pub histogram: Vec<Bucket>,
}

#[derive(Clone, Debug, Serialize)]
pub struct SlowReport {
    /// When it was issued.
    pub at: Option<WallTime>,
    pub offset_s: Seconds,
    pub seconds: Seconds,
    pub stuck: bool,
    pub device: Arc<str>,
    pub operation: Operation,
    pub sector: u64,
    pub bytes: u32,
    pub pid: Option<u32>,
    pub program: Option<String>,
    pub statement: Option<String>,
}

#[derive(Clone, Debug, Serialize)]
pub struct Summary {
    #[serde(flatten)]
    pub whole: Period,
    pub out_of_line: Vec<Outlier>,
    pub lost_events: u64,
}

#[derive(Clone, Debug, Serialize)]
#[serde(tag = "type", rename_all = "kebab-case")]
pub enum DiskLine {
    Interval(Period),
    Slow(SlowReport),
    OutOfLine(Outlier),
    Summary(Summary),
}

#[derive(Clone, Default)]
struct Sum {
    bytes: u64,
    nanos: Nanos,
    latency: Distribution,
    untimed: u64,
}

type Model = Option<Arc<str>>;

/// By operation and size.
type Classes = BTreeMap<(Operation, u32), Sum>;

/// With each device's model. Short names come first, so that `sdz` is before `sdaa`.
#[derive(Default)]
struct Devices(BTreeMap<(usize, Arc<str>), (Model, Classes)>);

impl Sum {
    fn add(&mut self, bytes: u64, nanos: Nanos, latency: &Distribution, untimed: u64) {
        self.untimed += untimed;
        (self.bytes, self.nanos) = (self.bytes.saturating_add(bytes), self.nanos.saturating_add(nanos));
        self.latency.merge(latency);
    }

    fn of<'a>(sums: impl Iterator<Item = &'a Self>) -> Self {
        let mut all = Self::default();
        sums.for_each(|it| all.add(it.bytes, it.nanos, &it.latency, it.untimed));
        all
    }

    fn figures(&self, length: Seconds) -> Option<Figures> {
        let (count, (least, most)) = (self.latency.count(), self.latency.extremes.unzip());
        let seconds = |nanos: Nanos| Seconds(nanos.into());
        let rate = |sum: u64| sum as f64 / length.as_f64().max(1e-9);
        (count + self.untimed > 0).then(|| Figures {
            count: count + self.untimed,
            untimed: self.untimed,
            bytes: self.bytes,
            per_second: rate(count + self.untimed),
            bytes_per_second: rate(self.bytes),
            min_s: least.map(seconds),
            mean_s: self.nanos.checked_div(count).map(seconds),
            p50_s: self.latency.quantile(0.5).map(seconds),
            p99_s: self.latency.quantile(0.99).map(seconds),
            max_s: most.map(seconds),
            histogram: histogram(&self.latency),
        })
    }
}

impl Devices {
    fn add(&mut self, sums: &DeviceSums) {
        let (model, classes) = self.0.entry((sums.device.len(), Arc::clone(&sums.device))).or_default();
        model.clone_from(&sums.model);
        classes.entry((sums.operation, sums.size_power)).or_default().add(
            sums.bytes,
            sums.nanos,
            &sums.latency,
            sums.untimed,
        );
    }

    fn list(&self, length: Seconds) -> Vec<DeviceReport> {
        let reports = self.0.iter().filter_map(|((_, device), (model, classes))| {
            let of = |operation| {
                let own = classes.iter().filter(|((its, _), _)| *its == operation).map(|(_, sum)| sum);
                Some(OperationReport { operation, figures: Sum::of(own).figures(length)? })
            };
            let (all, operations) = (
                Sum::of(classes.values()).figures(length)?,
                Operation::ALL.into_iter().filter_map(of).collect(),
            );
            Some(DeviceReport { device: Arc::clone(device), model: model.clone(), all, operations })
        });
        reports.collect()
    }
}

pub struct Disks {
    epoch: Epoch,
    whole: Devices,
    covered: Option<Interval>,
    named: Vec<Arc<str>>,
    /// The start, on the clock of the instants that it is given.
    start: Nanos,
}

impl Disks {
    pub fn new(start: Nanos, clock: ClockAnchor) -> Self {
        let source = Source { clock: Some(clock), ..Source::default() };
        Self::from_epoch(Epoch::new(Shift::of(&source).instant(start), &source), start)
    }

    fn from_epoch(epoch: Epoch, start: Nanos) -> Self {
        Self { epoch, whole: Devices::default(), covered: None, named: Vec::new(), start }
    }

    fn time(&self, instant: Nanos) -> (Option<WallTime>, Seconds) {
        let offset = i128::from(instant) - i128::from(self.start);
        (self.epoch.wall_time(self.epoch.start + offset), Seconds(offset))
    }

    fn period(&self, interval: Interval, devices: &Devices) -> Period {
        let ((from, offset_s), duration_s) = (self.time(interval.start), Seconds(interval.duration().into()));
        Period {
            from,
            to: self.time(interval.end).0,
            offset_s,
            duration_s,
            devices: devices.list(duration_s),
        }
    }

    /// Gives the interval's figures, and then each device that has now first been seen out of line.
    pub fn add(&mut self, interval: Interval, sums: &[DeviceSums]) -> Vec<DiskLine> {
        let mut devices = Devices::default();
        for sums in sums {
            devices.add(sums);
            self.whole.add(sums);
        }
        self.covered = Some(self.covered.map_or(interval, |covered| covered.hull(interval)));
        let mut news = outliers::find(&self.whole);
        news.retain(|outlier| !self.named.contains(&outlier.device));
        self.named.extend(news.iter().map(|outlier| Arc::clone(&outlier.device)));
        [DiskLine::Interval(self.period(interval, &devices))]
            .into_iter()
            .chain(news.into_iter().map(DiskLine::OutOfLine))
            .collect()
    }

    pub fn slow(&self, request: SlowRequest) -> DiskLine {
        let SlowRequest { device, operation, sector, bytes, during, stuck, pid, program, statement } =
            request;
        let ((at, offset_s), seconds) = (self.time(during.start), Seconds(during.duration().into()));
        let sector = if bytes == 0 { 0 } else { sector };
        DiskLine::Slow(SlowReport {
            at,
            offset_s,
            seconds,
            stuck,
            device,
            operation,
            sector,
            bytes,
            pid,
            program,
            statement,
        })
    }

    pub fn finish(self, lost_events: u64) -> DiskLine {
        let whole = self.period(self.covered.unwrap_or(Interval::new(self.start, self.start)), &self.whole);
        DiskLine::Summary(Summary { whole, out_of_line: outliers::find(&self.whole), lost_events })
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn an_interval_with_only_an_untimed_request_still_counts_it() {
        let sums = DeviceSums {
            device: "sda".into(),
            model: None,
            operation: Operation::Write,
            size_power: 12,
            bytes: 4096,
            nanos: 0,
            latency: Distribution::default(),
            untimed: 1,
        };
        let mut disks = Disks::new(0, ClockAnchor { monotonic: 0, unix_nanos: 0, utc_offset_seconds: 0 });
        let lines = disks.add(Interval::new(0, 1000), &[sums]);
        let [DiskLine::Interval(period)] = &lines[..] else { panic!("{lines:?}") };
        for it in [&period.devices[0].all, &period.devices[0].operations[0].figures] {
            assert_eq!((it.count, it.bytes), (1, 4096));
            assert_eq!([it.min_s, it.mean_s, it.p50_s, it.p99_s, it.max_s], [None; 5]);
        }
    }
}
