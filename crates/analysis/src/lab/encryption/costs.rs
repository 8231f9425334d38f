//! Each trial's figures, beside its own engine's baseline.

use serde::Serialize;

use super::rounds::{Engine, Rounds, Runs};
use super::{Scheme, Step, Trial, figure};
use crate::estimate::Estimate;
use crate::lab::Run;

/// Of one run, on average.
#[derive(Clone, Debug, Serialize)]
pub struct Cost {
    pub engine: String,
    #[serde(flatten)]
    pub trial: Trial,
    pub elapsed_s: Estimate,
    pub cpu_s: Option<Estimate>,
    /// As multiples of the baseline's.
    pub elapsed_ratio: Option<Estimate>,
    pub cpu_ratio: Option<Estimate>,
    /// Of all the runs together. The shares are of these.
    pub samples: Option<u64>,
    pub cipher_share: Option<f64>,
    pub hash_share: Option<f64>,
    pub blocks_read: Option<f64>,
    pub blocks_written: Option<f64>,
}

impl Cost {
    pub(super) fn all_of(engine: &Engine) -> Vec<Self> {
        engine.trials.iter().filter_map(|&(trial, _)| Self::of(engine, trial)).collect()
    }

    fn of(engine: &Engine, trial: Trial) -> Option<Self> {
        let of_scheme = |scheme| engine.runs(scheme, &[trial.step], trial.cache);
        let runs = of_scheme(trial.scheme)?;
        let baseline = of_scheme(Scheme::None).filter(|_| trial.scheme != Scheme::None);
        let ratio = |time: fn(&Run) -> Option<f64>| runs.of(time)?.times(&baseline.as_ref()?.of(time)?);
        Some(Self {
            engine: engine.name.to_owned(),
            trial,
            elapsed_s: runs.of(|run| Some(run.elapsed_s))?.mean()?,
            cpu_s: runs.of(|run| run.cpu_s).as_ref().and_then(Rounds::mean),
            elapsed_ratio: ratio(|run| Some(run.elapsed_s)),
            cpu_ratio: ratio(|run| run.cpu_s),
            samples: runs.figure(figure::SAMPLES).map(|samples| samples.total() as u64),
            cipher_share: runs.share(figure::CIPHER_SAMPLES),
            hash_share: runs.share(figure::HASH_SAMPLES),
            blocks_read: runs.mean(figure::BLOCKS_READ),
            blocks_written: runs.mean(figure::BLOCKS_WRITTEN),
        })
    }
}

/// Of a table with its indexes.
#[derive(Clone, Debug, Serialize)]
pub struct Size {
    pub engine: String,
    pub scheme: Scheme,
    pub bytes: f64,
    pub ratio: Option<f64>,
}

impl Size {
    pub(super) fn all_of(engine: &Engine) -> Vec<Self> {
        let bytes_of =
            |scheme| engine.runs(scheme, &[Step::Load], None).and_then(|runs: Runs| runs.mean(figure::SIZE));
        let size = |scheme| {
            let (bytes, baseline) = (bytes_of(scheme)?, bytes_of(Scheme::None));
            let ratio = baseline.filter(|&it| it > 0.0 && scheme != Scheme::None).map(|it| bytes / it);
            Some(Self { engine: engine.name.to_owned(), scheme, bytes, ratio })
        };
        Scheme::all().filter_map(size).collect()
    }
}
