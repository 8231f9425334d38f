//! What a fold ends in. Serialised, a [`Report`] is the JSON that `docs/report.md` describes.

use std::fmt;
use std::iter::Sum;

use jiff::Timestamp;
use jiff::tz::Offset;
use serde::{Serialize, Serializer};
use waitscope_model::{Dimension, LossKind, SECOND, Source};

use crate::heat::HeatMap;
use crate::timeline::Timeline;
use crate::{
    BlockingTree, ClientReport, Finding, HostReport, IoReport, Nested, Period, RoleReport, Row,
    SessionReport, SlowCall, StatementReport, Statistic, WaitReport,
};

#[derive(Clone, Debug, Serialize)]
pub struct Report {
    pub schema: u32,
    /// The range really covered, where the input has a wall clock.
    pub from: Option<WallTime>,
    pub to: Option<WallTime>,
    /// The same range, counted from the start of the first recording.
    pub from_offset_s: Seconds,
    pub to_offset_s: Seconds,
    /// The length of that range, without any gaps between files. Zero, and null in JSON, if it is unknown.
    #[serde(serialize_with = "unless_zero")]
    pub duration_s: Seconds,
    pub db_time_s: Seconds,
    pub average_active_sessions: Option<f64>,
    /// Summed over hosts.
    pub cpus: Option<u32>,
    pub idle_s: Seconds,
    /// For traces of single sessions: DB time and idle time together, since the user waited for both.
    pub span_s: Option<Seconds>,
    pub background_s: Seconds,
    pub filters: Vec<String>,
    pub sources: Vec<SourceReport>,
    pub warnings: Vec<String>,
    /// Explanations of figures that are right, but may surprise.
    pub notes: Vec<String>,
    pub findings: Vec<Finding>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub cost: Option<Cost>,
    pub losses: Vec<LossReport>,
    /// A row's count leaves out waits that never put the process to sleep.
    pub counts_only_blocked_waits: bool,
    /// False where a source measured its statements apart from its DB time.
    pub statements_sum_to_db_time: bool,
    pub profile: Vec<Row>,
    /// Empty unless the inputs are of several.
    pub hosts: Vec<HostReport>,
    pub idle: Vec<Row>,
    pub background: Vec<Row>,
    pub background_roles: Vec<RoleReport>,
    pub statements: Vec<StatementReport>,
    pub sessions: Vec<SessionReport>,
    /// By address and application, where the source counts round trips.
    pub clients: Vec<ClientReport>,
    /// The statements that ran others, as they were called from outside any.
    pub call_tree: Vec<Nested>,
    pub waits: Vec<WaitReport>,
    /// Only a capture at the `io` or `full` level has any.
    pub io: Vec<IoReport>,
    pub statistics: Vec<Statistic>,
    pub periods: Vec<Period>,
    pub blocking: Vec<BlockingTree>,
    pub slow_calls: Vec<SlowCall>,
    /// Calls over the limit that the input has, and the list has no room for.
    pub slow_calls_omitted: u64,
    /// Present if it was asked for and every source divides its time into intervals.
    #[serde(skip)]
    pub timeline: Option<Timeline>,
    /// With a timeline, those of the waits and the devices that took the most time.
    #[serde(skip)]
    pub heat_maps: Vec<HeatMap>,
}

fn unless_zero<S: Serializer>(seconds: &Seconds, serializer: S) -> Result<S::Ok, S::Error> {
    Some(seconds).filter(|it| it.0 != 0).serialize(serializer)
}

/// A length of time, held in whole nanoseconds and serialised as seconds.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord)]
pub struct Seconds(pub i128);

impl Seconds {
    pub fn as_f64(self) -> f64 {
        self.0 as f64 / SECOND as f64
    }

    pub fn share_of(self, whole: Self) -> Option<f64> {
        (whole.0 > 0).then(|| self.0 as f64 / whole.0 as f64)
    }
}

impl Sum for Seconds {
    fn sum<I: Iterator<Item = Self>>(items: I) -> Self {
        Self(items.map(|seconds| seconds.0).sum())
    }
}

impl Serialize for Seconds {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        serializer.serialize_f64(self.as_f64())
    }
}

/// An instant as the recorded host's clock showed it. It displays as RFC 3339, without the zone if that is unknown.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct WallTime {
    pub instant: Timestamp,
    pub zone: Offset,
    pub zone_is_unknown: bool,
}

impl fmt::Display for WallTime {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self.zone_is_unknown {
            true => self.zone.to_datetime(self.instant).fmt(out),
            false => self.instant.display_with_offset(self.zone).fmt(out),
        }
    }
}

impl Serialize for WallTime {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        serializer.collect_str(self)
    }
}

#[derive(Clone, Debug, PartialEq, Serialize)]
pub struct SourceReport {
    pub id: String,
    pub method: String,
    pub engine: String,
    pub engine_version: Option<String>,
    pub host: Option<String>,
    pub instance: Option<String>,
    pub kernel: Option<String>,
    pub cpus: Option<u32>,
    pub dimensions: Vec<Dimension>,
}

impl From<&Source> for SourceReport {
    fn from(source: &Source) -> Self {
        let Source { id, method, engine, engine_version, host, instance, kernel, cpus, dimensions, .. } =
            source.clone();
        Self {
            id: format!("{id:016x}"),
            method,
            engine,
            engine_version,
            host,
            instance,
            kernel,
            cpus,
            dimensions,
        }
    }
}

/// What recording cost the host. Only the time filter narrows it.
#[derive(Clone, Debug, PartialEq, Serialize)]
pub struct Cost {
    /// `probe_s` plus `recorder_s`.
    pub cpu_s: Seconds,
    pub probe_s: Option<Seconds>,
    pub recorder_s: Option<Seconds>,
    pub machine_percent: Option<f64>,
    pub lost_events: u64,
}

#[derive(Clone, Debug, PartialEq, Serialize)]
pub struct LossReport {
    pub kind: LossKind,
    pub count: u64,
    pub notes: Vec<String>,
}
