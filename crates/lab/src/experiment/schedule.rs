//! Warming up, and then rounds of every case in a new order, so that a drift falls on all alike.

use std::sync::{Arc, OnceLock};

use waitscope_analysis::lab::{Case, Run};

use super::{Audience, Error};

#[derive(Clone, Copy, Debug)]
pub struct Schedule {
    /// Rounds that are thrown away.
    pub warm_ups: u32,
    pub repeats: u32,
}

pub struct Measured {
    pub run: Run,
    /// What a recording has to add, once it has ended.
    pub(super) recorded: Arc<OnceLock<Run>>,
}

impl From<Run> for Measured {
    fn from(run: Run) -> Self {
        Self { run, recorded: Arc::default() }
    }
}

impl Measured {
    fn complete(self) -> Run {
        let mut run = self.run;
        if let Some(recorded) = self.recorded.get().cloned() {
            (run.db_time_s, run.profile_s, run.layers_s) =
                (recorded.db_time_s, recorded.profile_s, recorded.layers_s);
            run.figures.extend(recorded.figures);
            run.histograms.extend(recorded.histograms);
        }
        run
    }
}

/// The runs that finished.
pub struct Runs {
    cases: Vec<(Case, Vec<Measured>)>,
    ending: Result<(), Error>,
}

impl Runs {
    pub fn is_whole(&self) -> bool {
        self.ending.is_ok()
    }

    /// Gives the cases that have a run, and why there are no more. Close every stage first: recordings end then.
    pub fn finish(self) -> (Vec<Case>, Result<(), Error>) {
        let complete = |(case, runs): (Case, Vec<Measured>)| Case {
            runs: runs.into_iter().map(Measured::complete).collect(),
            ..case
        };
        (self.cases.into_iter().map(complete).filter(|case| !case.runs.is_empty()).collect(), self.ending)
    }
}

impl Schedule {
    /// `run` is given a case's position, and whether it is a warm-up.
    pub fn run<M: Into<Measured>>(
        self,
        cases: Vec<Case>,
        audience: &dyn Audience,
        mut run: impl FnMut(usize, bool) -> Result<M, Error>,
    ) -> Runs {
        let mut cases: Vec<_> = cases.into_iter().map(|case| (case, Vec::new())).collect();
        let (count, rounds) = (cases.len(), self.warm_ups + self.repeats);
        let turns = (0..rounds).flat_map(|round| {
            let mut order: Vec<_> = (0..count).collect();
            fastrand::shuffle(&mut order);
            order.into_iter().map(move |case| (case, round < self.warm_ups))
        });
        let ending = turns.enumerate().try_for_each(|(done, (position, is_warm_up))| {
            audience.check()?;
            let (case, runs) = &mut cases[position];
            let doing = format!("{}{}", if is_warm_up { "warming up: " } else { "" }, case.name);
            audience.progress(done, count * rounds as usize, &doing);
            let measured = run(position, is_warm_up);
            // A run that was cut short is no measurement, and its error is only the cut.
            audience.check()?;
            runs.extend(Some(measured?.into()).filter(|_| !is_warm_up));
            Ok(())
        });
        Runs { cases, ending }
    }
}
