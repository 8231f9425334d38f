//! Plans, as the report has them.

use serde::Serialize;
use waitscope_model::{PlanStep, QueryPlan};

use crate::Seconds;

#[derive(Clone, Debug, PartialEq, Serialize)]
pub struct PlanReport {
    pub hash: Option<u64>,
    /// How often its figures were written. They are summed over those.
    pub captures: u64,
    pub steps: Vec<StepReport>,
}

/// Its blocks and time include those of the steps under it.
#[derive(Clone, Debug, PartialEq, Serialize)]
pub struct StepReport {
    pub depth: u16,
    pub operation: String,
    pub object: Option<u32>,
    pub rows: u64,
    /// The optimizer's, for one start.
    pub estimated_rows: Option<u64>,
    pub starts: Option<u64>,
    pub seconds: Option<Seconds>,
    pub query: Option<u64>,
    pub disk: Option<u64>,
    pub written: Option<u64>,
}

impl From<&QueryPlan> for PlanReport {
    fn from(plan: &QueryPlan) -> Self {
        let step = |step: &PlanStep| {
            let [query, disk, written] = [0, 1, 2].map(|at| step.blocks.map(|blocks| blocks[at]));
            StepReport {
                depth: step.depth,
                operation: step.operation.split_whitespace().collect::<Vec<_>>().join(" "),
                object: step.object,
                rows: step.rows,
                estimated_rows: step.estimates.map(|[.., rows]| rows),
                starts: step.starts,
                seconds: step.nanos.map(|nanos| Seconds(nanos.into())),
                query,
                disk,
                written,
            }
        };
        Self { hash: plan.hash, captures: plan.captures, steps: plan.steps.iter().map(step).collect() }
    }
}
