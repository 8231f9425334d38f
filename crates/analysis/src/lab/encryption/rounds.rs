//! An engine's runs, round by round. Runs of one round are close in time, so they are compared in pairs.

use super::{Cache, Scheme, Step, Trial, figure};
use crate::estimate::Estimate;
use crate::lab::{LabFile, Run};

pub struct Engine<'a> {
    pub name: &'a str,
    pub trials: Vec<(Trial, &'a [Run])>,
    /// Where the server's CPU time is unknown, elapsed time stands in for it.
    pub knows_cpu: bool,
}

/// A figure for each round.
#[derive(Clone, Debug)]
pub struct Rounds(pub Vec<f64>);

impl Rounds {
    /// A round that was cut short, and so is missing on one side, is left out.
    pub fn with(&self, other: &Self, combine: impl Fn(f64, f64) -> f64) -> Self {
        Self(self.0.iter().zip(&other.0).map(|(&a, &b)| combine(a, b)).collect())
    }

    pub fn minus(&self, other: &Self) -> Self {
        self.with(other, |a, b| a - b)
    }

    pub fn sum_of(all: impl IntoIterator<Item = Self>) -> Option<Self> {
        all.into_iter().reduce(|sum, next| sum.with(&next, |a, b| a + b))
    }

    pub fn total(&self) -> f64 {
        self.0.iter().sum()
    }

    pub fn mean(&self) -> Option<Estimate> {
        Estimate::mean_of(&self.0).filter(|mean| mean.value.is_finite())
    }

    /// The geometric mean of the rounds' ratios.
    pub fn times(&self, other: &Self) -> Option<Estimate> {
        Some(self.with(other, |a, b| (a / b).ln()).mean()?.map(f64::exp))
    }
}

/// Some of an engine's trials, taken together.
#[derive(Clone)]
pub struct Runs<'a> {
    all: Vec<&'a [Run]>,
    knows_cpu: bool,
}

impl<'a> Engine<'a> {
    pub fn all_in(file: &'a LabFile) -> Vec<Self> {
        let mut names: Vec<_> = file.cases.iter().filter_map(|case| case.labels.get("engine")).collect();
        names.dedup();
        let engine = |name: &'a String| {
            let find = |trial: Trial| {
                let wanted = trial.case(name).name;
                Some((trial, &file.cases.iter().find(|case| case.name == wanted)?.runs[..]))
            };
            let trials: Vec<_> = Trial::all().filter_map(find).collect();
            let knows_cpu = trials.iter().flat_map(|(_, runs)| *runs).all(|run| run.cpu_s.is_some());
            Self { name, trials, knows_cpu }
        };
        names.into_iter().map(engine).collect()
    }

    /// `None` unless each of the steps has been run.
    pub fn runs(&self, scheme: Scheme, steps: &[Step], cache: Option<Cache>) -> Option<Runs<'a>> {
        let of = |&step: &Step| Some(self.trials.iter().find(|it| it.0 == Trial { scheme, step, cache })?.1);
        Some(Runs { all: steps.iter().map(of).collect::<Option<_>>()?, knows_cpu: self.knows_cpu })
    }

    pub fn has(&self, wanted: impl Fn(Scheme) -> bool) -> bool {
        self.trials.iter().any(|(trial, _)| wanted(trial.scheme))
    }

    pub fn clock(&self) -> &'static str {
        if self.knows_cpu { "CPU time" } else { "elapsed time" }
    }
}

impl Runs<'_> {
    /// `None` unless every run has the figure.
    pub fn of(&self, read: impl Fn(&Run) -> Option<f64>) -> Option<Rounds> {
        let rounds = self.all.iter().map(|runs| runs.iter().map(&read).collect::<Option<_>>().map(Rounds));
        Rounds::sum_of(rounds.collect::<Option<Vec<_>>>()?)
    }

    pub fn figure(&self, name: &str) -> Option<Rounds> {
        self.of(|run| run.figures.get(name).copied())
    }

    pub fn mean(&self, name: &str) -> Option<f64> {
        Some(self.figure(name)?.mean()?.value)
    }

    pub fn time(&self) -> Option<Rounds> {
        self.of(|run| if self.knows_cpu { run.cpu_s } else { Some(run.elapsed_s) })
    }

    /// The part of all samples that this figure counts.
    pub fn share(&self, name: &str) -> Option<f64> {
        let all = self.figure(figure::SAMPLES)?.total();
        Some(self.figure(name)?.total() / all).filter(|_| all > 0.0)
    }
}
