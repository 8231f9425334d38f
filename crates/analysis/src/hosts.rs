//! DB time by host, and which host is out of line.

use serde::Serialize;
use waitscope_model::{Counter, Metric, SECOND};

use crate::catalog::{Catalog, is_trace};
use crate::coverage::Coverage;
use crate::profile::{Cell, CellKey, Profile};
use crate::{Row, Seconds};

/// A host is out of line at this many times the median of the others.
const FACTOR: f64 = 2.0;
/// What it takes beyond them must be this share of a mean host's DB time, and this many active sessions.
const LEAST_SHARE: f64 = 0.5;
const LEAST_SESSIONS: f64 = 0.1;
const LEAST_EXCESS: i128 = SECOND as i128 / 4;
const UNKNOWN: &str = "(unknown host)";

#[derive(Clone, Debug, PartialEq, Serialize)]
pub struct HostReport {
    pub host: String,
    pub duration_s: Seconds,
    pub db_time_s: Seconds,
    pub average_active_sessions: Option<f64>,
    pub cpus: Option<u32>,
    /// With those that had not ended.
    pub executions: Option<u64>,
    pub unfinished: u64,
    pub per_execution_s: Option<f64>,
    pub out_of_line: bool,
    pub profile: Vec<Row>,
    #[serde(skip)]
    pub(crate) excess: Option<Excess>,
}

/// How a host is out of line.
#[derive(Clone, Copy, Debug, PartialEq)]
pub(crate) struct Excess {
    pub is_per_execution: bool,
    pub own: f64,
    pub usual: f64,
    /// The DB time that it would not have at the usual figure.
    pub seconds: Seconds,
}

#[derive(Clone, Default)]
pub(crate) struct HostSums {
    pub profile: Profile,
    executions: Option<u64>,
    unfinished: u64,
}

/// By position in the catalog. The first host's profile is the report's own until a second host comes.
#[derive(Default)]
pub(crate) struct Hosts(pub Vec<HostSums>);

impl Hosts {
    /// `whole` is the DB time so far.
    fn of(&mut self, host: usize, whole: &Profile) -> &mut HostSums {
        let known = self.0.len();
        self.0.resize_with(known.max(host + 1), HostSums::default);
        if known < 2 && host > 0 {
            self.0[0].profile = whole.clone();
        }
        &mut self.0[host]
    }

    pub fn add_time(&mut self, host: usize, whole: &Profile, key: CellKey, cell: Cell) {
        if host > 0 || self.0.len() > 1 {
            self.of(host, whole).profile.add(key, cell);
        }
    }

    pub fn add_counter(&mut self, host: usize, whole: &Profile, counter: &Counter) {
        match counter.metric {
            Metric::Executions | Metric::Unfinished => {
                let sums = self.of(host, whole);
                sums.executions = Some(counter.value.saturating_add(sums.executions.unwrap_or(0)));
                if counter.metric == Metric::Unfinished {
                    sums.unfinished = sums.unfinished.saturating_add(counter.value);
                }
            }
            Metric::CpuSamples(path) if host > 0 || self.0.len() > 1 => {
                self.of(host, whole).profile.add_samples(path, counter.value);
            }
            _ => {}
        }
    }

    /// It is empty for one host.
    pub fn list(&mut self, whole: &Profile, coverage: &Coverage, catalog: &Catalog) -> Vec<HostReport> {
        if !catalog.has_several_hosts() {
            return Vec::new();
        }
        self.of(catalog.hosts.len() - 1, whole);
        let report = |(at, (name, sums)): (usize, (&Option<String>, &HostSums))| {
            let sources = || catalog.sources.values().filter(|it| it.host == at).map(|it| &it.source);
            let ranges = coverage.union_of(|it| catalog.sources[it.source].host == at);
            let duration_s = ranges.iter().map(|range| Seconds(range.duration())).sum();
            // Other sources count only the executions of some statements.
            let counts_all = sources().all(|it| it.knows(waitscope_model::Dimension::Statement));
            let (db_time_s, executions) = (sums.profile.seconds(), sums.executions.filter(|_| counts_all));
            HostReport {
                host: name.as_deref().unwrap_or(UNKNOWN).to_owned(),
                duration_s,
                db_time_s,
                average_active_sessions: db_time_s.share_of(duration_s),
                cpus: sources().find_map(|it| it.cpus),
                executions,
                unfinished: sums.unfinished,
                per_execution_s: executions.filter(|&it| it > 0).map(|it| db_time_s.as_f64() / it as f64),
                out_of_line: false,
                profile: sums.profile.rows(&catalog.names),
                excess: None,
            }
        };
        let mut hosts: Vec<_> = catalog.hosts.iter().zip(&self.0).enumerate().map(report).collect();
        // A trace is of some sessions, and says nothing of its host's load.
        if !catalog.sources.values().any(|it| is_trace(&it.source)) {
            for at in 0..hosts.len() {
                hosts[at].excess = excess(&hosts, at);
                hosts[at].out_of_line = hosts[at].excess.is_some();
            }
        }
        hosts.sort_by(|a, b| (b.db_time_s, &a.host).cmp(&(a.db_time_s, &b.host)));
        hosts
    }
}

pub(crate) fn median(mut values: Vec<f64>) -> Option<f64> {
    values.sort_by(f64::total_cmp);
    let upper = *values.get(values.len() / 2)?;
    Some((upper + values[(values.len() - 1) / 2]) / 2.0)
}

/// Slower calls come first, since they explain a higher load.
fn excess(hosts: &[HostReport], at: usize) -> Option<Excess> {
    let host = &hosts[at];
    let mean = hosts.iter().map(|it| it.db_time_s.as_f64()).sum::<f64>() / hosts.len() as f64;
    let by = |is_per_execution, figure: fn(&HostReport) -> Option<f64>| {
        let others = hosts.iter().enumerate().filter(|&(other, _)| other != at);
        let (own, usual) = (figure(host)?, median(others.filter_map(|(_, it)| figure(it)).collect())?);
        let seconds = Seconds((host.db_time_s.0 as f64 * (1.0 - usual / own)) as i128);
        let matters = seconds.0 >= LEAST_EXCESS
            && seconds.as_f64() >= LEAST_SHARE * mean
            && seconds.share_of(host.duration_s) >= Some(LEAST_SESSIONS);
        (own >= FACTOR * usual && matters).then_some(Excess { is_per_execution, own, usual, seconds })
    };
    let is_slow = |it: &HostReport| {
        let quickest = hosts.iter().filter_map(|it| it.per_execution_s).reduce(f64::min);
        it.per_execution_s.zip(quickest).is_some_and(|(own, quickest)| own >= FACTOR * quickest)
    };
    // Beside a host that is stuck, one that gets on with its work may well look busy.
    let has_slow_peer = hosts.len() == 2
        && is_slow(&hosts[1 - at])
        && hosts[1 - at].average_active_sessions >= Some(LEAST_SESSIONS);
    by(true, |it| it.per_execution_s)
        .or_else(|| by(false, |it| it.average_active_sessions).filter(|_| !has_slow_peer))
}
