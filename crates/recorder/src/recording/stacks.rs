//! What a recording does otherwise when it samples stacks.

use waitscope_capture::{Probes, StackSampling};
use waitscope_engines::About;
use waitscope_host::{Host, monotonic_now};
use waitscope_model::{MILLISECOND, Nanos, Sampling, Weight};

use super::Recording;
use crate::{Error, StackOptions, accounts::Samples, stacks::Unwinder};

pub(super) fn sampling(StackOptions { hertz, sleeps, alone, .. }: StackOptions) -> StackSampling {
    StackSampling { hertz, sleeps, only: alone && !sleeps }
}

pub(super) fn samples(
    host: &Host,
    about: &About,
    options: StackOptions,
    probes: &Probes,
) -> Result<Samples, Error> {
    let unwinder = Unwinder::new(host, about, options.debuginfod, true)?;
    Ok(Samples::new(unwinder, options.hertz, probes.has_pmu, sampling(options).only))
}

impl Recording {
    pub(super) fn has_only_stacks(&self) -> bool {
        self.stacks.is_some_and(|it| sampling(it).only)
    }

    pub(super) fn sampling(&self) -> Option<Sampling> {
        let event = if self.probes.has_pmu { "cycles" } else { "cpu-clock" };
        self.stacks.map(|StackOptions { hertz, sleeps, .. }| Sampling {
            event: Some(event.to_owned()),
            hertz: Some(hertz),
            unit: Weight::Nanos,
            has_sleeps: sleeps,
        })
    }

    /// The longest that a request to stop, the server's exit, or a process's own libraries go unnoticed.
    pub(super) fn longest_nap(&self) -> Nanos {
        let is_late =
            self.accounts.samples.as_ref().is_some_and(|it| it.unwinder.is_too_late(monotonic_now()));
        MILLISECOND * if is_late { 5 } else { 100 }
    }
}
