//! Where records come from, and what that origin can know.

use std::collections::BTreeMap;

use serde::{Deserialize, Serialize};

use crate::{ClockAnchor, Nanos, Sampling};

/// One recording of one instance, or one imported file.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Source {
    /// Tells recordings apart. Entity ids mean something only together with it.
    pub id: u64,
    /// How the data was taken, such as `live, light`.
    pub method: String,
    pub host: Option<String>,
    pub boot_id: Option<String>,
    pub kernel: Option<String>,
    pub cpus: Option<u32>,
    /// The database product, such as `PostgreSQL`.
    pub engine: String,
    pub engine_version: Option<String>,
    /// What tells this instance from others on its host, such as its data directory.
    pub instance: Option<String>,
    /// When the recording began, on its own clock.
    pub start: Nanos,
    pub clock: Option<ClockAnchor>,
    /// What the totals of the [`Breakdown::Main`](crate::Breakdown) are keyed by.
    pub dimensions: Vec<Dimension>,
    pub wait_counts: WaitCounts,
    /// The clock shows the host's local time, as if that were UTC.
    #[serde(default)]
    pub zone_is_unknown: bool,
    /// `None` for a source without stacks.
    #[serde(default)]
    pub sampling: Option<Sampling>,
    /// `None` for a source that was not recorded on its host.
    #[serde(default)]
    pub platform: Option<Platform>,
    /// The clock shows only the time of day. No capture holds such a source.
    #[serde(skip)]
    pub date_is_unknown: bool,
}

impl Source {
    pub fn knows(&self, dimension: Dimension) -> bool {
        self.dimensions.contains(&dimension)
    }
}

/// What a host's kernel was started with, as far as that changes what a system call or a clock read costs.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct Platform {
    pub cpu_model: Option<String>,
    pub clock_source: Option<String>,
    /// The kernel's words on each CPU vulnerability that it knows, by its name.
    pub mitigations: BTreeMap<String, String>,
    /// Those of the kernel's command line that bear on speed. The rest may hold secrets.
    pub boot_options: Vec<String>,
}

/// Something that time can be filtered or split by.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, PartialOrd, Ord, Serialize, Deserialize)]
pub enum Dimension {
    /// Totals cover intervals shorter than the whole.
    Time,
    Session,
    User,
    Database,
    Application,
    Statement,
    /// States come from the scheduler, so rows have parts.
    State,
    Service,
    Action,
    ClientId,
}

/// What [`Total::count`](crate::Total) counts.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub enum WaitCounts {
    #[default]
    Unknown,
    /// Only waits that put the process to sleep.
    Blocked,
    All,
}

/// How much a view needs of a source's records over some time. A reader may give more.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Need {
    /// That the time was recorded, which an empty total says.
    Coverage,
    /// Also its entities.
    Names,
    /// All records, with totals, counters and histograms summed over as much as a minute.
    Sums,
    Detail,
}

pub type Focus<'a> = &'a (dyn Fn(&Source, crate::Interval) -> Need + Sync);
