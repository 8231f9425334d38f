//! What a fold of stacks ends in. Serialised, it is the JSON that `docs/cpu.md` describes.

use serde::Serialize;
use waitscope_model::Weight;

use super::functions::Chains;
use super::layers::LayerSums;
use super::selection::Selection;
use super::sums::Amount;
use super::{
    CpuOptions, Flames, FunctionShare, LayerShare, Neighbours, RoleShare, SampleSums, SamplingReport,
    SessionShare, StatementShare, WaitShare, WorkShare,
};
use crate::catalog::Catalog;
use crate::{Cost, Error, LossReport, Seconds, SourceReport, WallTime};

const OVERFLOW: &str = "The input has more different stacks than are kept, so later ones have [...] for their \
    callers. Layers and functions' own time are not affected. Choose a shorter time, or one statement.";

#[derive(Clone, Debug, Serialize)]
pub struct CpuProfile {
    pub schema: u32,
    #[serde(flatten)]
    pub setting: Setting,
    pub off_cpu: bool,
    /// Always true: every figure comes of sampling.
    pub estimated: bool,
    pub samples: Option<u64>,
    /// `None` where the unit is not time.
    pub seconds: Option<f64>,
    /// In the sampling's unit.
    pub weight: f64,
    /// The fraction of samples whose stack reaches its thread's start. `None` where frames are hidden.
    pub whole_stacks: Option<f64>,
    pub sampling: SamplingReport,
    pub work: Vec<WorkShare>,
    pub layers: Vec<LayerShare>,
    pub function: Option<Neighbours>,
    pub functions: Vec<FunctionShare>,
    pub statements: Vec<StatementShare>,
    pub sessions: Vec<SessionShare>,
    pub roles: Vec<RoleShare>,
    pub waits: Vec<WaitShare>,
    /// Some stack shows more than the function that was running.
    #[serde(skip)]
    pub has_callers: bool,
    #[serde(skip)]
    pub flames: Flames,
}

/// What is known of the inputs, apart from their samples.
#[derive(Clone, Debug, Serialize)]
pub struct Setting {
    pub from: Option<WallTime>,
    pub to: Option<WallTime>,
    pub duration_s: Option<Seconds>,
    pub filters: Vec<String>,
    pub sources: Vec<SourceReport>,
    pub warnings: Vec<String>,
    pub cost: Option<Cost>,
    pub losses: Vec<LossReport>,
}

#[derive(Clone, Copy, Debug, PartialEq, Serialize)]
pub struct Figures {
    pub share: f64,
    pub seconds: Option<f64>,
    pub samples: Option<u64>,
}

impl CpuProfile {
    pub(crate) fn new(
        catalog: &Catalog,
        mut sums: SampleSums,
        options: &CpuOptions,
        mut setting: Setting,
    ) -> Result<Self, Error> {
        let sleeps_are_scaled = sums.scale_sleeps();
        let samplings: Vec<_> =
            catalog.sources.values().filter_map(|it| it.source.sampling.as_ref()).collect();
        let is_time = samplings.iter().all(|it| it.unit == Weight::Nanos);
        let selection = Selection::new(catalog, &sums, options, is_time)?;
        let (whole, chains) = (selection.whole, selection.chains());
        let functions = selection.function_list(&chains);
        let function = options.function.as_ref().map(|name| selection.neighbours(name, &functions, &chains));
        let function = function.transpose()?;
        let mut layers = LayerSums::default();
        chains.all.iter().for_each(|&(chain, amount)| layers.add(chain.layer, amount));

        setting.filters.extend(options.waits.iter().map(|wait| format!("--wait {wait}")));
        setting.filters.extend(options.layers.iter().map(|layer| format!("--layer '{}'", layer.name())));
        setting.warnings.extend(catalog.stacks.has_overflowed.then(|| OVERFLOW.to_owned()));
        Ok(Self {
            schema: 1,
            setting,
            off_cpu: options.off_cpu,
            estimated: true,
            samples: sums
                .printed_samples
                .filter(|_| selection.takes_printed_figures())
                .or(whole.amount.count),
            seconds: whole.seconds(whole.amount.weight),
            weight: whole.amount.weight.round(),
            whole_stacks: whole_stacks(&chains, whole.amount),
            sampling: SamplingReport::of(&samplings, sleeps_are_scaled),
            work: selection.work_list(),
            layers: layers.list(is_time),
            functions,
            statements: selection.statement_list(),
            sessions: selection.session_list(),
            roles: selection.role_list(selection.stacks(), whole),
            waits: selection.wait_list(),
            has_callers: chains.have_callers,
            flames: selection.flames(function.as_ref().map(|it| &it.positions)),
            function,
        })
    }
}

fn whole_stacks(chains: &Chains, all: Amount) -> Option<f64> {
    let size = |amount: Amount| all.count.and(amount.count).map_or(amount.weight, |count| count as f64);
    let whole = chains.all.iter().filter(|(chain, _)| !chain.is_cut).fold(0.0, |sum, it| sum + size(it.1));
    (size(all) > 0.0 && !chains.hide_frames).then(|| whole / size(all))
}
