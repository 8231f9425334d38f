//! A lab's file as runs.

use super::runs::{Kind, Run};
use super::setting::Origin;
use super::tally::{Tally, UNKNOWN, Work};
use crate::lab::{self, LabFile};

/// One for each case that did something. Its repeats are that run's batches.
pub fn lab_runs(name: &str, file: &LabFile) -> Vec<Run> {
    let origin = Origin::of_lab(file);
    let run = |case: &lab::Case| {
        let repeats: Vec<_> =
            case.runs.iter().filter(|it| it.operations > 0 && it.response_s > 0.0).collect();
        let mut batches: Vec<_> = repeats.iter().map(|repeat| tally(repeat)).collect();
        if batches.iter().any(|batch| batch.rows.is_empty()) {
            batches.iter_mut().for_each(|batch| batch.rows.clear());
        }
        (!batches.is_empty()).then(|| Run {
            name: name.to_owned(),
            kind: Kind::Lab(file.lab.clone()),
            case: Some(case.name.clone()),
            origin: origin.clone(),
            whole: Tally::sum(&batches),
            has_layers: batches.iter().all(|batch| !batch.layers.is_empty()),
            batches,
            ..Run::default()
        })
    };
    file.cases.iter().filter_map(run).collect()
}

fn tally(run: &lab::Run) -> Tally {
    let operations = run.operations as f64;
    let per_operation = [("db_time_per_operation_s", run.db_time_s), ("cpu_per_operation_s", run.cpu_s)]
        .into_iter()
        .filter_map(|(name, seconds)| Some((name.to_owned(), (seconds?, operations))));
    Tally {
        runs: 1.0,
        duration: run.elapsed_s,
        all: Work { seconds: run.response_s, executions: operations, blocks: UNKNOWN },
        rows: run.profile_s.iter().map(|(name, &seconds)| ((name.clone(), None), seconds)).collect(),
        layers: run.layers_s.clone(),
        figures: run
            .figures
            .iter()
            .map(|(name, &value)| (name.clone(), (value, 1.0)))
            .chain(per_operation)
            .collect(),
        ..Tally::default()
    }
}
