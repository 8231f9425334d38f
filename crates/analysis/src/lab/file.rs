//! What a lab run saves for `diff`. Users keep these files: add a field only with `#[serde(default)]`.

use std::collections::BTreeMap;

use serde::{Deserialize, Serialize};
use waitscope_model::{Bounds, Platform, SECOND};

use crate::estimate::Estimate;

/// A JSON file that starts with the key `waitscope_lab`, by which it is recognised.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct LabFile {
    /// `io`, `encryption` or `kernel`.
    #[serde(rename = "waitscope_lab")]
    pub lab: String,
    pub schema: u32,
    /// RFC 3339.
    pub started: String,
    /// Where the work was done. It is unknown for a server on another host.
    pub machine: Option<Machine>,
    /// Each product's version, by its name.
    pub servers: BTreeMap<String, String>,
    /// What shaped the load. Results with other settings answer another question.
    pub settings: BTreeMap<String, String>,
    pub cases: Vec<Case>,
    pub warnings: Vec<String>,
}

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Machine {
    pub host: Option<String>,
    pub boot_id: Option<String>,
    pub kernel: Option<String>,
    pub cpus: Option<u32>,
    pub platform: Platform,
}

/// One thing measured. The cases of two files are matched by name.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Case {
    pub name: String,
    /// Its place in the lab's table, such as `sessions` = `4`.
    pub labels: BTreeMap<String, String>,
    /// The repeats, without the warm-up.
    pub runs: Vec<Run>,
}

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Run {
    pub elapsed_s: f64,
    pub operations: u64,
    /// The operations' lengths as their clients timed them, summed.
    pub response_s: f64,
    /// From a recording.
    pub db_time_s: Option<f64>,
    /// Of all the server's processes.
    pub cpu_s: Option<f64>,
    /// DB time by profile row, and CPU time by layer. Empty without a recording.
    pub profile_s: BTreeMap<String, f64>,
    pub layers_s: BTreeMap<String, f64>,
    /// The lab's own figures, such as `read_requests`.
    pub figures: BTreeMap<String, f64>,
    /// By what was timed, such as `operation`.
    pub histograms: BTreeMap<String, Vec<Bin>>,
}

impl Run {
    /// The figure for what the server's processes asked of block devices, as the kernel counts it.
    pub const KERNEL_READ_BYTES: &str = "kernel_read_bytes";
}

impl Case {
    /// The mean of a figure, over the runs that have it.
    pub fn mean(&self, figure: impl Fn(&Run) -> Option<f64>) -> Option<Estimate> {
        let values: Vec<_> = self.runs.iter().filter_map(figure).filter(|value| value.is_finite()).collect();
        Estimate::mean_of(&values)
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
pub struct Bin {
    pub from_s: f64,
    pub to_s: f64,
    pub count: u64,
}

impl Bin {
    /// Of the buckets that are not empty.
    pub fn list(bounds: &Bounds, buckets: impl Iterator<Item = (u16, u64)>) -> Vec<Self> {
        let bin = |(bucket, count)| {
            let range = bounds.range_of(bucket);
            Self { from_s: range.start as f64 / SECOND as f64, to_s: range.end as f64 / SECOND as f64, count }
        };
        buckets.map(bin).filter(|bin| bin.count > 0).collect()
    }
}
