//! The report's list of statements.

use serde::Serialize;
use waitscope_model::{Distribution, Metric, Statement};

use crate::catalog::Catalog;
use crate::nesting::Nesting;
use crate::profile::Profile;
use crate::sums::{Counters, Sums};
use crate::timeline::Owner;
use crate::{Nested, Row, Seconds};

#[derive(Clone, Debug, PartialEq, Serialize)]
pub struct StatementReport {
    /// Sixteen hex digits; all zeros for `(no statement)`.
    pub id: String,
    pub text: String,
    pub example: Option<String>,
    pub truncated: bool,
    /// It stands for DB time outside any known statement.
    pub placeholder: bool,
    /// Without the statements that ran within it.
    pub seconds: Seconds,
    pub inclusive_s: Seconds,
    pub executions: Option<u64>,
    pub unfinished: u64,
    pub hidden_executions: u64,
    /// Over finished and unfinished executions, since `seconds` holds both. `None` if it also ran within
    /// other statements, where executions are not counted.
    pub per_execution_s: Option<Seconds>,
    pub latency: Option<Latency>,
    pub buffers_hit: Option<u64>,
    pub buffers_read: Option<u64>,
    pub temp_bytes: Option<u64>,
    pub wal_bytes: Option<u64>,
    pub query_id: Option<String>,
    pub query_ids: Vec<String>,
    pub profile: Vec<Row>,
    /// The ids of those that it ran directly within.
    pub callers: Vec<String>,
    pub children: Vec<Nested>,
    #[serde(skip)]
    pub owner: Owner,
}

#[derive(Clone, Debug, PartialEq, Serialize)]
pub struct Latency {
    pub p50_s: Seconds,
    pub p95_s: Seconds,
    pub p99_s: Seconds,
    pub max_s: Seconds,
}

impl Latency {
    fn of(distribution: &Distribution) -> Option<Self> {
        let at = |fraction| distribution.quantile(fraction).map(|nanos| Seconds(nanos.into()));
        Some(Self { p50_s: at(0.5)?, p95_s: at(0.95)?, p99_s: at(0.99)?, max_s: at(1.0)? })
    }
}

#[derive(Default)]
pub(crate) struct StatementSums {
    pub profile: Profile,
    pub counters: Counters,
    pub latency: Distribution,
}

pub(crate) fn statement_id(fingerprint: u64) -> String {
    format!("{fingerprint:016x}")
}

pub(crate) fn list(sums: &mut Sums, catalog: &Catalog) -> Vec<StatementReport> {
    for unsplit in sums.unsplit.values().filter(|unsplit| !unsplit.has_statement_breakdown) {
        sums.statements.entry(None).or_default().profile.merge(&unsplit.profile);
    }
    let nesting = Nesting::of(sums.nests.iter().map(|(&nest, &nanos)| (&catalog.nests[nest][..], nanos)));
    for caller in nesting.callers_with_time().filter_map(|it| catalog.statements.get_index_of(&it)) {
        sums.statements.entry(Some(caller)).or_default();
    }
    let mut list: Vec<_> = (sums.statements.iter())
        .map(|(&position, sums)| report(position, sums, catalog, &nesting))
        .filter(|it| {
            !it.profile.is_empty()
                || !it.children.is_empty()
                || it.executions > Some(0)
                || it.unfinished > 0
                || it.latency.is_some()
        })
        .collect();
    list.sort_by(|a, b| (b.seconds, &a.id).cmp(&(a.seconds, &b.id)));
    list
}

fn report(
    position: Option<usize>,
    sums: &StatementSums,
    catalog: &Catalog,
    nesting: &Nesting,
) -> StatementReport {
    let statement = match position {
        Some(position) => catalog.statements[position].clone(),
        None => Statement { text: "(no statement)".into(), placeholder: true, ..Statement::default() },
    };
    let seconds = sums.profile.seconds();
    let executions = sums.counters.get(Metric::Executions);
    let unfinished = sums.counters.get(Metric::Unfinished).unwrap_or(0);
    let begun = i128::from(executions.unwrap_or(0)) + i128::from(unfinished);
    let callers = nesting.callers(statement.fingerprint);
    StatementReport {
        id: statement_id(statement.fingerprint),
        text: statement.text,
        example: statement.example,
        truncated: statement.truncated,
        placeholder: statement.placeholder,
        seconds,
        inclusive_s: nesting.inclusive(statement.fingerprint, seconds),
        executions,
        unfinished,
        hidden_executions: sums.counters.get(Metric::HiddenExecutions).unwrap_or(0),
        per_execution_s: seconds.0.checked_div(begun).map(Seconds).filter(|_| callers.is_empty()),
        latency: Latency::of(&sums.latency),
        buffers_hit: sums.counters.get(Metric::BuffersHit),
        buffers_read: sums.counters.get(Metric::BuffersRead),
        temp_bytes: sums.counters.get(Metric::TempBytes),
        wal_bytes: sums.counters.get(Metric::WalBytes),
        query_id: statement.engine_ids.first().cloned(),
        query_ids: statement.engine_ids,
        profile: sums.profile.rows(&catalog.names),
        callers,
        children: nesting.children(statement.fingerprint),
        owner: Owner::Statement(position),
    }
}
