//! The report's list of statements.

use serde::Serialize;
use waitscope_model::{Distribution, Metric, Statement};

use crate::catalog::Catalog;
use crate::details::Details;
use crate::nesting::Nesting;
use crate::profile::Profile;
use crate::sums::{Counters, Sums};
use crate::timeline::Owner;
use crate::{Calls, ErrorReport, Nested, PlanReport, Row, Seconds, WaitReport};

/// Statspack's hash values are shorter.
const SQL_ID_LENGTH: usize = 13;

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
    /// Inclusive, over finished and unfinished executions. `None` if it also ran within other statements,
    /// and the source does not count executions there.
    pub per_execution_s: Option<Seconds>,
    pub latency: Option<Latency>,
    pub buffers_hit: Option<u64>,
    pub buffers_read: Option<u64>,
    pub temp_bytes: Option<u64>,
    pub wal_bytes: Option<u64>,
    pub hard_parses: Option<u64>,
    pub query_id: Option<String>,
    pub query_ids: Vec<String>,
    /// The first of `query_ids`, if they are Oracle's.
    pub sql_id: Option<String>,
    /// How many texts were grouped into it, in the whole input.
    pub variants: Option<u64>,
    pub rows: Option<i64>,
    pub per_block_s: Option<Seconds>,
    /// In a trace, the time between its calls and the next.
    pub idle_s: Option<Seconds>,
    pub profile: Vec<Row>,
    pub calls: Vec<Calls>,
    pub plans: Vec<PlanReport>,
    pub waits: Vec<WaitReport>,
    pub errors: Vec<ErrorReport>,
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

pub fn statement_id(fingerprint: u64) -> String {
    format!("{fingerprint:016x}")
}

/// Also gives the tree of those that ran others.
pub(crate) fn list(sums: &mut Sums, catalog: &Catalog) -> (Vec<StatementReport>, Vec<Nested>) {
    for unsplit in sums.unsplit.values().filter(|unsplit| !unsplit.has_statement_breakdown) {
        sums.statements.entry(None).or_default().profile.merge(&unsplit.profile);
    }
    let nesting = Nesting::of(sums.nests.iter().map(|(&nest, &nanos)| (&catalog.nests[nest][..], nanos)));
    for caller in nesting.callers_with_time().filter_map(|it| catalog.statements.get_index_of(&it)) {
        sums.statements.entry(Some(caller)).or_default();
    }
    let none = Details::default();
    let details =
        |position: Option<usize>| position.and_then(|at| sums.statement_details.get(&at)).unwrap_or(&none);
    let mut list: Vec<_> = (sums.statements.iter())
        .map(|(&position, sums)| report(position, sums, details(position), catalog, &nesting))
        .filter(|it| {
            !it.profile.is_empty()
                || !it.children.is_empty()
                || it.executions > Some(0)
                || it.unfinished > 0
                || it.hard_parses > Some(0)
                || it.latency.is_some()
                || !(it.calls.is_empty() && it.errors.is_empty())
                || it.idle_s.is_some()
        })
        .collect();
    list.sort_by(|a, b| (b.seconds, &a.id).cmp(&(a.seconds, &b.id)));
    let own = |fingerprint| {
        Some(sums.statements.get(&Some(catalog.statements.get_index_of(&fingerprint)?))?.profile.seconds())
    };
    (list, nesting.roots(|fingerprint| own(fingerprint).unwrap_or_default()))
}

fn report(
    position: Option<usize>,
    sums: &StatementSums,
    details: &Details,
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
    let (inclusive_s, profile) =
        (nesting.inclusive(statement.fingerprint, seconds), sums.profile.rows(&catalog.names));
    let variants = position.and_then(|at| catalog.variants.get(&at).copied());
    let all_calls = details.all_calls();
    StatementReport {
        sql_id: statement
            .engine_ids
            .first()
            .filter(|id| id.len() == SQL_ID_LENGTH && (variants.is_some() || id.parse::<i64>().is_err()))
            .cloned(),
        variants,
        rows: all_calls.map(|all| all.rows),
        per_block_s: details.per_block(),
        idle_s: (details.idle != 0).then_some(Seconds(details.idle)),
        calls: details.calls(),
        plans: details.plans(),
        waits: details
            .waits
            .list(&catalog.names, |name| Some(profile.iter().find(|row| row.name == name)?.seconds)),
        errors: details.errors(),
        id: statement_id(statement.fingerprint),
        text: statement.text,
        example: statement.example,
        truncated: statement.truncated,
        placeholder: statement.placeholder,
        seconds,
        inclusive_s,
        executions,
        unfinished,
        hidden_executions: sums.counters.get(Metric::HiddenExecutions).unwrap_or(0),
        per_execution_s: inclusive_s
            .0
            .checked_div(begun)
            .map(Seconds)
            .filter(|_| callers.is_empty() || all_calls.is_some()),
        latency: Latency::of(&sums.latency),
        buffers_hit: sums.counters.get(Metric::BuffersHit),
        buffers_read: sums.counters.get(Metric::BuffersRead),
        temp_bytes: sums.counters.get(Metric::TempBytes),
        wal_bytes: sums.counters.get(Metric::WalBytes),
        hard_parses: sums.counters.get(Metric::HardParses),
        query_id: statement.engine_ids.first().cloned(),
        query_ids: statement.engine_ids,
        profile,
        callers,
        children: nesting.children(statement.fingerprint),
        owner: Owner::Statement(position),
    }
}
