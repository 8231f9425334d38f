//! Round trips, and whose time it is between calls: by session, and by client address and application.

mod figures;
mod floor;

use std::cmp::Reverse;

pub use figures::{Exchanges, SplitMethod};
use floor::TracedWaits;
use rustc_hash::{FxHashMap, FxHashSet};
use serde::Serialize;
use waitscope_model::{Distribution, Fact, Session, Traffic, TrafficSums, Work};

use crate::catalog::Catalog;
use crate::coverage::Range;
use crate::{IndexMap, Seconds};

/// The sessions of one application at one address.
#[derive(Clone, Debug, PartialEq, Serialize)]
pub struct ClientReport {
    pub address: Option<String>,
    pub application: Option<String>,
    /// The figures end at this program. Its queue and the network beyond it are not measured.
    pub pooler: Option<String>,
    pub sessions: usize,
    /// From the first that is known of its sessions to the last.
    pub span_s: Seconds,
    #[serde(flatten)]
    pub exchanges: Exchanges,
}

/// With fewer round trips than this, a connection's few for logging in are much of them.
const LASTING: u64 = 30;
const MANY_SESSIONS: usize = 10;

pub(crate) fn are_short_lived(sessions: usize, round_trips: u64) -> bool {
    sessions >= MANY_SESSIONS && round_trips / (sessions as u64) < LASTING
}

impl ClientReport {
    /// It makes a connection for a few calls, and then another. A pool's quiet connections last.
    pub fn reconnects(&self) -> bool {
        let connected = self.exchanges.db_time_s.0 + self.exchanges.between_calls_s.0;
        are_short_lived(self.sessions, self.exchanges.round_trips)
            && connected / (self.sessions as i128) < self.span_s.0 / 5
    }

    /// Such as `pgbench at 10.0.0.7`.
    pub fn name(&self) -> String {
        let place = match (&self.pooler, self.address.as_deref()) {
            (Some(pooler), _) => Some(format!("through {pooler}")),
            (None, Some(Session::LOCAL)) => Some("on a Unix socket".to_owned()),
            (None, address) => address.map(|address| format!("at {address}")),
        };
        let application = self.application.as_deref().unwrap_or("a client");
        place.map_or(application.to_owned(), |place| format!("{application} {place}"))
    }
}

#[derive(Clone, Default)]
struct Sums {
    db_time: i128,
    between_calls: i128,
    traffic: TrafficSums,
    is_from_floor: bool,
}

impl Sums {
    fn add(&mut self, more: &Self) {
        self.db_time += more.db_time;
        self.between_calls += more.between_calls;
        self.is_from_floor |= more.is_from_floor;
        more.traffic.known().for_each(|(figure, value)| self.traffic.add(figure, value));
    }
}

/// By the position of a session's entity.
#[derive(Default)]
pub(crate) struct Clients {
    sums: IndexMap<usize, Sums>,
    traced: FxHashMap<usize, TracedWaits>,
}

impl Clients {
    pub fn add_time(&mut self, session: usize, work: Work, nanos: i128) {
        let sums = self.sums.entry(session).or_default();
        *if work == Work::Call { &mut sums.db_time } else { &mut sums.between_calls } += nanos;
    }

    pub fn add_traffic(&mut self, session: usize, figure: Traffic, value: u64) {
        self.sums.entry(session).or_default().traffic.add(figure, value);
    }

    pub fn add_client_waits(&mut self, session: usize, lengths: &Distribution) {
        self.traced.entry(session).or_default().lengths.merge(lengths);
    }

    /// Of a statement that no other ran.
    pub fn add_fact(&mut self, session: usize, fact: &Fact) {
        if matches!(fact, Fact::Calls(..) | Fact::RoundTrips { .. } | Fact::Commits { .. }) {
            self.traced.entry(session).or_default().add(fact);
        }
    }

    /// Gives a trace's sessions the figures that a recording counts. It comes after the last record.
    pub fn infer_from_traces(&mut self, catalog: &Catalog) {
        // A session that changes its module has several entities, and one network.
        let mut lengths = FxHashMap::<usize, Distribution>::default();
        for (&session, waits) in &self.traced {
            lengths.entry(catalog.sessions[session].connection).or_default().merge(&waits.lengths);
        }
        for (session, waits) in self.traced.drain() {
            if let Some(sums) = self.sums.get_mut(&session).filter(|_| waits.lengths.count() > 0) {
                waits.infer(floor::of(&lengths[&catalog.sessions[session].connection]), &mut sums.traffic);
                sums.is_from_floor = true;
            }
        }
    }

    pub fn by_connection(&self, catalog: &Catalog) -> FxHashMap<usize, Exchanges> {
        let mut all = FxHashMap::<usize, Sums>::default();
        for (&session, sums) in &self.sums {
            all.entry(catalog.sessions[session].connection).or_default().add(sums);
        }
        all.into_iter().filter_map(|(connection, sums)| Some((connection, Exchanges::of(&sums)?))).collect()
    }

    /// Those that made a call or were sent something, with the most time in and around calls first.
    pub fn list(&self, catalog: &Catalog, ranges: &FxHashMap<usize, Range>) -> Vec<ClientReport> {
        let mut groups = IndexMap::<_, (FxHashSet<usize>, Vec<usize>, Sums)>::default();
        for (&position, sums) in &self.sums {
            let entry = &catalog.sessions[position];
            let Session { client, application, pooler, leader_pid, .. } = &entry.session;
            // A worker's time passes while its leader's does.
            if leader_pid.is_none() {
                let (connections, positions, all) = groups.entry((client, application, pooler)).or_default();
                connections.insert(entry.connection);
                positions.push(position);
                all.add(sums);
            }
        }
        let reports = groups.into_iter().filter_map(
            |((address, application, pooler), (connections, positions, sums))| {
                let span = positions.iter().filter_map(|it| ranges.get(it).copied()).reduce(Range::hull)?;
                Some(ClientReport {
                    address: address.clone(),
                    application: application.clone(),
                    pooler: pooler.clone(),
                    sessions: connections.len(),
                    span_s: Seconds(span.duration()),
                    exchanges: Exchanges::of(&sums)?,
                })
            },
        );
        let mut list: Vec<_> = reports.collect();
        list.sort_by_cached_key(|it| {
            (Reverse(it.exchanges.elapsed()), it.address.clone(), it.application.clone())
        });
        list
    }
}
