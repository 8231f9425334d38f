//! Frits Hoogland's findings on Oracle, each tried against the runs.

mod columns;
mod tablespaces;

use serde::Serialize;

use super::Scheme;
use super::rounds::Engine;
use crate::estimate::Estimate;

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize)]
#[serde(rename_all = "snake_case")]
pub enum Verdict {
    Holds,
    DoesNotHold,
    TooNoisy,
    NotMeasured,
}

impl Verdict {
    pub fn words(self) -> &'static str {
        ["holds", "does not hold", "too noisy to tell", "not measured"][self as usize]
    }

    fn given(holds: bool, fails: bool) -> Self {
        match (holds, fails) {
            (true, false) => Self::Holds,
            (false, true) => Self::DoesNotHold,
            _ => Self::TooNoisy,
        }
    }
}

#[derive(Clone, Debug, Serialize)]
pub struct Claim {
    pub id: &'static str,
    pub claim: &'static str,
    pub engine: Option<String>,
    pub verdict: Verdict,
    /// The figures, or why there are none.
    pub text: String,
}

/// A cost under this share of the baseline's time counts as none.
const NOTHING: f64 = 0.05;

struct Rule {
    id: &'static str,
    claim: &'static str,
    is_about: fn(Scheme) -> bool,
    judge: fn(&Engine) -> Option<(Verdict, String)>,
    /// Why there may be nothing to judge.
    needs: &'static str,
}

const RULES: [Rule; 6] = [
    Rule {
        id: "physical_read",
        claim: "Tablespace encryption costs for each physical read",
        is_about: is_tablespace,
        judge: tablespaces::physical_read,
        needs: "It needs cold runs of tablespace encryption, on a throwaway MariaDB or on Oracle.",
    },
    Rule {
        id: "background_write",
        claim: "Tablespace encryption costs for each background write",
        is_about: is_tablespace,
        judge: tablespaces::background_write,
        needs: "It needs writes of an encrypted tablespace, on MariaDB or Oracle.",
    },
    Rule {
        id: "cache_hit",
        claim: "Tablespace encryption costs nothing on a cache hit",
        is_about: is_tablespace,
        judge: tablespaces::cache_hit,
        needs: "It needs cached runs of tablespace encryption, on MariaDB or Oracle.",
    },
    Rule {
        id: "direct_path",
        claim: "Oracle's direct-path scans always decrypt",
        is_about: is_tablespace,
        judge: tablespaces::direct_path,
        needs: "It needs Oracle: the other engines read tables only through their cache.",
    },
    Rule {
        id: "value_touched",
        claim: "Column encryption costs for each value touched",
        is_about: Scheme::is_column,
        judge: columns::value_touched,
        needs: "It needs runs of column encryption, on PostgreSQL or Oracle.",
    },
    Rule {
        id: "integrity_check",
        claim: "The integrity check can cost more than the cipher",
        is_about: Scheme::is_column,
        judge: columns::integrity_check,
        needs: "It needs runs of one cipher both with and without hmac, on PostgreSQL or Oracle.",
    },
];

fn is_tablespace(scheme: Scheme) -> bool {
    scheme == Scheme::Tablespace
}

pub(super) fn judge(engines: &[Engine]) -> Vec<Claim> {
    let claim = |rule: &Rule| {
        let engine = engines.iter().find(|engine| engine.has(rule.is_about));
        let judged = engine.and_then(rule.judge);
        let engine = engine.filter(|_| judged.is_some()).map(|engine| engine.name.to_owned());
        let (verdict, text) = judged.unwrap_or((Verdict::NotMeasured, rule.needs.to_owned()));
        Claim { id: rule.id, claim: rule.claim, engine, verdict, text }
    };
    RULES.iter().map(claim).collect()
}

fn is_above(estimate: Estimate, bound: f64) -> bool {
    estimate.low.is_some_and(|low| low > bound)
}

fn is_below(estimate: Estimate, bound: f64) -> bool {
    estimate.high.is_some_and(|high| high < bound)
}

fn with_interval(estimate: Estimate, unit: impl Fn(f64) -> String) -> String {
    match estimate.low.zip(estimate.high) {
        Some((low, high)) => format!("{} ({} to {})", unit(estimate.value), unit(low), unit(high)),
        None => format!("{} (one run, so no interval)", unit(estimate.value)),
    }
}
