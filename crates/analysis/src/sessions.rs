//! The report's lists of sessions and of background roles.

use std::cmp::Reverse;

use rustc_hash::{FxHashMap, FxHashSet};
use serde::Serialize;
use waitscope_model::{Metric, Session, Work};

use crate::catalog::{Catalog, shows_transactions};
use crate::profile::{Cell, CellKey, Profile};
use crate::sums::{Counters, Sums};
use crate::timeline::Owner;
use crate::{Exchanges, IndexSet, Row, Seconds};

const UNKNOWN_ROLE: &str = "(unknown)";

/// One connection, or one worker.
#[derive(Clone, Debug, PartialEq, Serialize)]
pub struct SessionReport {
    /// In a report of several.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub host: Option<String>,
    pub pid: Option<u32>,
    /// With Oracle's SID, which is the `pid`.
    pub serial: Option<u32>,
    pub host_pid: Option<u32>,
    pub role: String,
    pub leader_pid: Option<u32>,
    pub user: Option<String>,
    pub database: Option<String>,
    pub client: Option<String>,
    /// The latest of `applications`, which are in the order of their first use.
    pub application: Option<String>,
    pub applications: Vec<String>,
    /// The latest of each.
    pub service: Option<String>,
    pub action: Option<String>,
    pub client_id: Option<String>,
    pub db_time_s: Seconds,
    /// All time between calls, in a transaction or not.
    pub idle_s: Seconds,
    /// A trace does not tell.
    pub idle_in_transaction_s: Option<Seconds>,
    pub executions: Option<u64>,
    pub exchanges: Option<Exchanges>,
    pub profile: Vec<Row>,
    pub idle: Vec<Row>,
    #[serde(skip)]
    pub owner: Owner,
}

/// The background processes of one kind.
#[derive(Clone, Debug, PartialEq, Serialize)]
pub struct RoleReport {
    pub role: String,
    pub processes: Option<usize>,
    pub seconds: Seconds,
    /// The time not asleep for want of work.
    pub busy_s: Seconds,
    pub profile: Vec<Row>,
    pub busy_profile: Vec<Row>,
    #[serde(skip)]
    pub owner: Owner,
}

#[derive(Default)]
pub(crate) struct SessionSums {
    pub profile: Profile,
    idle: Profile,
    in_transaction: i128,
    pub counters: Counters,
}

impl SessionSums {
    pub fn add(&mut self, work: Work, key: CellKey, cell: Cell) {
        if work == Work::Call { &mut self.profile } else { &mut self.idle }.add(key, cell);
        if work == Work::IdleInTransaction {
            self.in_transaction += cell.amount;
        }
    }

    fn is_foreground(&self) -> bool {
        !self.profile.is_empty() || !self.idle.is_empty()
    }
}

#[derive(Default)]
pub(crate) struct RoleSums {
    profile: Profile,
    connections: FxHashSet<usize>,
}

impl RoleSums {
    pub fn add(&mut self, connection: Option<usize>, key: CellKey, cell: Cell) {
        self.profile.add(key, cell);
        self.connections.extend(connection);
    }
}

pub(crate) fn list(sums: &Sums, catalog: &Catalog) -> Vec<SessionReport> {
    // One entry for all of the time would say nothing.
    if sums.connections.keys().all(Option::is_none) {
        return Vec::new();
    }
    let mut used: Vec<_> =
        sums.session_ranges.iter().map(|(&position, &range)| (range.start, position, range.end)).collect();
    used.sort_unstable();
    let mut histories = FxHashMap::<_, Vec<_>>::default();
    for (_, position, end) in used {
        let entry = &catalog.sessions[position];
        histories.entry(Some(entry.connection)).or_default().push((end, &entry.session));
    }
    let mut exchanges = sums.clients.by_connection(catalog);
    let mut list: Vec<_> = (sums.connections.iter())
        .filter(|(_, sums)| sums.is_foreground())
        .map(|(&connection, sums)| SessionReport {
            exchanges: connection.and_then(|it| exchanges.remove(&it)),
            ..report(connection, histories.remove(&connection).unwrap_or_default(), sums, catalog)
        })
        .collect();
    list.sort_by_key(|it| (Reverse((it.db_time_s, it.idle_s)), it.pid, it.owner));
    list
}

/// `history` has the connection's entities in the order of their first use, each with its last use.
fn report(
    connection: Option<usize>,
    mut history: Vec<(i128, &Session)>,
    sums: &SessionSums,
    catalog: &Catalog,
) -> SessionReport {
    let applications: IndexSet<_> = history.iter().filter_map(|(_, it)| it.application.clone()).collect();
    history.sort_by_key(|&(last_use, _)| last_use);
    let latest_first = || history.iter().rev().map(|&(_, session)| session);
    SessionReport {
        host: connection.and_then(|it| catalog.host_of(catalog.source_of(it))),
        pid: latest_first().find_map(|it| it.pid),
        serial: latest_first().find_map(|it| it.serial),
        service: latest_first().find_map(|it| it.service.clone()),
        action: latest_first().find_map(|it| it.action.clone()),
        client_id: latest_first().find_map(|it| it.client_id.clone()),
        host_pid: latest_first().find_map(|it| it.host_pid),
        role: latest_first().next().map_or(UNKNOWN_ROLE, |it| &it.role).to_owned(),
        leader_pid: latest_first().find_map(|it| it.leader_pid),
        user: latest_first().find_map(|it| it.user.clone()),
        database: latest_first().find_map(|it| it.database.clone()),
        client: latest_first().find_map(|it| it.client.clone()),
        application: latest_first().find_map(|it| it.application.clone()),
        applications: applications.into_iter().collect(),
        db_time_s: sums.profile.seconds(),
        idle_s: sums.idle.seconds(),
        idle_in_transaction_s: catalog
            .sources
            .values()
            .any(|it| shows_transactions(&it.source))
            .then_some(Seconds(sums.in_transaction)),
        executions: sums.counters.get(Metric::Executions),
        exchanges: None,
        profile: sums.profile.rows(&catalog.names),
        idle: sums.idle.rows(&catalog.names),
        owner: Owner::Session(connection),
    }
}

pub(crate) fn roles(sums: &Sums, catalog: &Catalog) -> Vec<RoleReport> {
    let mut list: Vec<_> = (sums.roles.iter())
        .map(|(&role, sums)| {
            let busy = sums.profile.without_sleep(&catalog.names);
            RoleReport {
                role: role.map_or(UNKNOWN_ROLE, |role| &catalog.roles[role]).to_owned(),
                processes: Some(sums.connections.len()).filter(|&count| count > 0),
                seconds: sums.profile.seconds(),
                busy_s: busy.seconds(),
                profile: sums.profile.rows(&catalog.names),
                busy_profile: busy.rows(&catalog.names),
                owner: Owner::Role(role),
            }
        })
        .collect();
    list.sort_by(|a, b| (b.seconds, b.busy_s, &a.role).cmp(&(a.seconds, a.busy_s, &b.role)));
    list
}
