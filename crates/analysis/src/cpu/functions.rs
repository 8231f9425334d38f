//! Each function's own share, and its share with all that it called.

use std::collections::BTreeMap;

use serde::Serialize;
use waitscope_model::Layer;

use super::layers::LayerSums;
use super::selection::Selection;
use super::stacks::Chain;
use super::sums::Amount;

#[derive(Clone, Debug, PartialEq, Serialize)]
pub struct FunctionShare {
    pub name: String,
    pub module: Option<String>,
    /// Where most of its own time counts, or if it has none, `own_layer`.
    pub layer: Option<&'static str>,
    /// The other layer that it was there.
    pub part: Option<&'static str>,
    /// What it is for, whoever calls it.
    pub own_layer: Option<&'static str>,
    pub self_share: Option<f64>,
    /// A recursive function counts once in each sample.
    pub total_share: Option<f64>,
    /// What the stacks show of `total_share`, which is less where they hide frames.
    pub least_total_share: f64,
    pub self_s: Option<f64>,
    pub total_s: Option<f64>,
    pub self_samples: Option<u64>,
}

#[derive(Default)]
struct FunctionSums {
    own: LayerSums,
    total: f64,
    /// The stack that last added to `total`.
    counted_in: Option<usize>,
}

/// The chosen samples by stack alone, and what those stacks can tell.
pub(super) struct Chains<'a> {
    pub all: Vec<(&'a Chain, Amount)>,
    pub hide_frames: bool,
    pub have_callers: bool,
    /// Where one ends in hidden frames, the function before them may or may not have been running itself.
    pub know_self: bool,
}

impl<'a> Selection<'a> {
    pub fn chains(&self) -> Chains<'a> {
        let table = &self.catalog.stacks;
        let mut sums = BTreeMap::<u32, Amount>::new();
        self.stacks().for_each(|(cell, amount)| *sums.entry(cell.stack).or_default() += amount);
        let all: Vec<_> = sums.into_iter().map(|(stack, amount)| (table.chain(stack), amount)).collect();
        let any = |holds: &dyn Fn(&Chain) -> bool| all.iter().any(|(chain, _)| holds(chain));
        Chains {
            hide_frames: any(&|chain| chain.frames.iter().any(|&at| table.is_hidden(at))),
            have_callers: any(&|chain| {
                !chain.is_cut || chain.frames.iter().filter(|&&at| !table.is_hidden(at)).count() > 1
            }),
            know_self: !any(&|chain| chain.frames.len() > 1 && table.is_hidden(chain.innermost())),
            all,
        }
    }

    /// `seen` is the weight of the stacks that show the function.
    pub fn total_of(&self, function: u32, seen: f64, chains: &Chains) -> Option<f64> {
        let printed = self.sums.printed_totals.get(&function).filter(|_| self.takes_printed_figures());
        printed.copied().or((chains.have_callers && !chains.hide_frames).then_some(seen))
    }

    /// Largest own share first.
    pub fn function_list(&self, chains: &Chains) -> Vec<FunctionShare> {
        let table = &self.catalog.stacks;
        let mut sums = BTreeMap::<u32, FunctionSums>::new();
        for &function in self.sums.printed_totals.keys().filter(|_| self.takes_printed_figures()) {
            sums.entry(function).or_default();
        }
        for (number, &(chain, amount)) in chains.all.iter().enumerate() {
            // Hidden frames are listed only where they are all that is known of a sample.
            let is_listed = |&&function: &&u32| chain.frames.len() == 1 || !table.is_hidden(function);
            for &function in chain.frames.iter().filter(is_listed) {
                let sums = sums.entry(function).or_default();
                if sums.counted_in.replace(number) != Some(number) {
                    sums.total += amount.weight;
                }
            }
            if is_listed(&&chain.innermost()) {
                sums.entry(chain.innermost()).or_default().own.add(chain.layer, amount);
            }
        }
        let counts_samples = self.whole.amount.count.is_some() && chains.know_self;
        let entry = |(position, sums): (u32, FunctionSums)| {
            let ((function, own_layer), path) = (table.function(position), sums.own.largest());
            let own = chains.know_self.then(|| sums.own.amount().weight);
            let total = self.total_of(position, sums.total, chains);
            FunctionShare {
                name: function.name.to_string(),
                module: function.module.as_deref().map(str::to_owned),
                layer: path.map(|it| it.layer).or(own_layer).map(Layer::name),
                part: path.and_then(|it| it.part).map(Layer::name),
                own_layer: own_layer.map(Layer::name),
                self_share: own.map(|weight| self.whole.share(weight)),
                total_share: total.map(|weight| self.whole.share(weight)),
                least_total_share: self.whole.share(total.unwrap_or(sums.total)),
                self_s: own.and_then(|weight| self.whole.seconds(weight)),
                total_s: total.and_then(|weight| self.whole.seconds(weight)),
                self_samples: sums.own.amount().count.filter(|_| counts_samples),
            }
        };
        let mut list: Vec<_> = sums.into_iter().map(entry).collect();
        list.sort_by(|a, b| {
            (b.self_share.unwrap_or(0.0).total_cmp(&a.self_share.unwrap_or(0.0)))
                .then(b.least_total_share.total_cmp(&a.least_total_share))
                .then_with(|| (&a.name, &a.module).cmp(&(&b.name, &b.module)))
        });
        list
    }
}
