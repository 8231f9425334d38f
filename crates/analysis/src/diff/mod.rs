//! What changed between two measurements. Serialised, a [`Diff`] is the JSON that `docs/diff.md` describes.
//!
//! Each side is a list of [`Run`]s. Every figure is a function of the two sides' sums, and its interval comes of
//! working it out again with each run left out in turn.

mod batches;
mod comparison;
mod factors;
mod graph;
mod lab;
mod noise;
mod runs;
mod setting;
mod slots;
mod statements;
mod summary;
mod tally;
mod verdict;

pub use comparison::{Basis, Comparison, Figure};
pub use factors::Split;
pub use graph::{Branch, Graph};
pub use lab::lab_runs;
pub use noise::{Method, Piece, Ratio};
pub use runs::{Run, Runs};
use serde::Serialize;
pub use setting::{Difference, Setting, Side};
pub(crate) use slots::{RunSums, Slots};
pub use statements::{Presence, StatementChange};
pub use summary::{in_one_unit, percent, signed_seconds};
pub use verdict::{Check, Verdict};

use crate::IndexSet;
use runs::Kind;

#[derive(Clone, Debug, Serialize)]
pub struct Diff {
    pub schema: u32,
    pub verdict: Verdict,
    /// The verdict in words, and what lies behind it.
    pub summary: Vec<String>,
    pub check: Option<Check>,
    #[serde(flatten)]
    pub setting: Setting,
    /// `None` for the results of a lab, which have cases.
    #[serde(flatten)]
    pub whole: Option<Comparison>,
    pub cases: Vec<Case>,
    #[serde(skip)]
    pub graphs: Vec<Graph>,
}

#[derive(Clone, Debug, Serialize)]
pub struct Case {
    pub name: String,
    pub verdict: Verdict,
    #[serde(flatten)]
    pub comparison: Comparison,
}

#[derive(Clone, Copy, Debug, Default)]
pub struct Options {
    /// The growth that fails the check, as a fraction.
    pub limit: Option<f64>,
    pub wants_graphs: bool,
}

/// Why two sides cannot be compared.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
pub enum Refusal {
    #[error("{0} has nothing to compare. Check that its recording or its lab ran to the end")]
    Empty(&'static str),
    #[error("{first} holds {first_kind}, and {second} {second_kind}. Compare files of one kind")]
    Kinds { first: String, first_kind: String, second: String, second_kind: String },
    #[error("the sides have no case in common. Run the lab twice with the same options")]
    NoCommonCase,
    #[error("these stacks give only shares, so --fail-over has no time to check. Leave it out")]
    NoTime,
    #[error("{0} holds no work, so --fail-over has nothing to check. See whether its load ran")]
    NoWork(String),
}

pub fn compare(a: &[&Run], b: &[&Run], options: Options) -> Result<Diff, Refusal> {
    let first = a.first().ok_or(Refusal::Empty("A"))?;
    b.first().ok_or(Refusal::Empty("B"))?;
    if let Some(other) = a.iter().chain(b).find(|run| run.kind != first.kind) {
        let [(first, first_kind), (second, second_kind)] =
            [first, other].map(|run| (run.name.clone(), run.kind.to_string()));
        return Err(Refusal::Kinds { first, first_kind, second, second_kind });
    }
    let setting = Setting::of(a, b);
    if matches!(first.kind, Kind::Lab(_)) {
        return compare_cases(a, b, options, setting);
    }
    let renamed = runs::matched_by_sql_id(a, b);
    let b = &renamed.as_ref().map_or_else(|| b.to_vec(), |runs| runs.iter().collect());
    let whole = Comparison::of(a, b, 1);
    // A job whose load never started must not pass for a quick one.
    let has_executions = |run: &&Run| run.whole.all.executions > 0.0;
    let is_idle = |run: &&&Run| {
        run.whole.all.seconds == 0.0 || !has_executions(run) && a.iter().chain(b).any(has_executions)
    };
    if let Some(idle) = options.limit.and(a.iter().chain(b).find(is_idle)) {
        return Err(Refusal::NoWork(idle.name.clone()));
    }
    if whole.basis == Basis::Share && options.limit.is_some() {
        return Err(Refusal::NoTime);
    }
    let verdict = Verdict::of(&whole);
    Ok(Diff {
        schema: 1,
        verdict,
        summary: summary::of_whole(&whole, verdict),
        check: options.limit.map(|limit| Check::of(limit, &[(None, &whole)])),
        setting,
        graphs: if options.wants_graphs { graph::of_runs(a, b, &whole) } else { Vec::new() },
        whole: Some(whole),
        cases: Vec::new(),
    })
}

fn compare_cases(a: &[&Run], b: &[&Run], options: Options, mut setting: Setting) -> Result<Diff, Refusal> {
    fn of_case<'a>(runs: &[&'a Run], name: &str) -> Vec<&'a Run> {
        runs.iter().copied().filter(|run| run.case.as_deref() == Some(name)).collect()
    }
    let names: IndexSet<_> = a.iter().chain(b).filter_map(|run| run.case.as_deref()).collect();
    let (common, alone): (Vec<_>, Vec<_>) =
        names.into_iter().partition(|name| [a, b].iter().all(|side| !of_case(side, name).is_empty()));
    if common.is_empty() {
        return Err(Refusal::NoCommonCase);
    } else if !alone.is_empty() {
        setting
            .caveats
            .push(format!("Only one side has these cases, so they are left out: {}.", alone.join("; ")));
    }
    let case = |name: &&str| {
        let comparison = Comparison::of(&of_case(a, name), &of_case(b, name), common.len());
        Case { name: (*name).to_owned(), verdict: Verdict::of(&comparison), comparison }
    };
    let cases: Vec<_> = common.iter().map(case).collect();
    let named: Vec<_> = cases.iter().map(|case| (Some(&case.name[..]), &case.comparison)).collect();
    Ok(Diff {
        schema: 1,
        verdict: Verdict::of_cases(&cases),
        summary: summary::of_cases(&cases),
        check: options.limit.map(|limit| Check::of(limit, &named)),
        setting,
        whole: None,
        graphs: if options.wants_graphs { graph::of_cases(&cases) } else { Vec::new() },
        cases,
    })
}
