//! One function's callers and callees.

use std::collections::{BTreeMap, BTreeSet};

use serde::Serialize;
use waitscope_model::{Frame, Layer};

use super::FunctionShare;
use super::functions::Chains;
use super::selection::Selection;
use crate::Error;

const MOST_SUGGESTIONS: usize = 5;
/// What a report's rounding can leave between a function's total and its stacks.
const ROUNDING: f64 = 0.000_1;

/// Shares are of the whole profile.
#[derive(Clone, Debug, PartialEq, Serialize)]
pub struct Neighbours {
    pub name: String,
    pub self_share: Option<f64>,
    pub total_share: Option<f64>,
    pub least_total_share: f64,
    pub self_s: Option<f64>,
    pub total_s: Option<f64>,
    /// Of its outermost frame in each stack, so that they sum to its total.
    pub callers: Vec<Neighbour>,
    /// Of its innermost, so that they sum to its total with its own time.
    pub callees: Vec<Neighbour>,
    /// The heaviest way to it, outermost first.
    pub path: Vec<String>,
    pub path_share: f64,
    #[serde(skip)]
    pub(super) positions: BTreeSet<u32>,
}

#[derive(Clone, Debug, PartialEq, Serialize)]
pub struct Neighbour {
    /// `None` where the stack begins with the function.
    pub name: Option<String>,
    pub module: Option<String>,
    pub layer: Option<&'static str>,
    pub share: f64,
    pub seconds: Option<f64>,
}

/// The name as the profile has it. Case and a C++ function's parameters may be left out, if only one fits.
fn resolve<'a>(asked: &str, functions: &'a [FunctionShare]) -> Result<&'a str, Error> {
    let names: BTreeSet<_> = functions.iter().map(|it| it.name.as_str()).collect();
    let lowercase = asked.to_lowercase();
    let fits = |name: &&&str| name.split('(').next().is_some_and(|bare| bare.to_lowercase() == lowercase);
    match (names.get(asked), &names.iter().filter(fits).collect::<Vec<_>>()[..]) {
        (Some(name), _) | (None, &[name]) => return Ok(name),
        _ => {}
    }
    let nearness = |name: &str| {
        let name = name.to_lowercase();
        strsim::normalized_damerau_levenshtein(&name, &lowercase) + f64::from(name.contains(&lowercase))
    };
    let mut ranked: Vec<_> = names.into_iter().map(|name| (nearness(name), name)).collect();
    ranked.sort_by(|a, b| b.0.total_cmp(&a.0));
    let nearest: Vec<_> = ranked.iter().take(MOST_SUGGESTIONS).map(|it| it.1).collect();
    let choices = match &nearest[..] {
        [] => "No stack was sampled".to_owned(),
        nearest => format!("The nearest names in the samples are: {}", nearest.join(", ")),
    };
    Err(Error::NoMatch { flag: "--function", value: asked.to_owned(), choices })
}

impl Selection<'_> {
    pub fn neighbours(
        &self,
        asked: &str,
        functions: &[FunctionShare],
        chains: &Chains,
    ) -> Result<Neighbours, Error> {
        let (table, name) = (&self.catalog.stacks, resolve(asked, functions)?);
        let named = (0..).zip(table.functions.keys()).filter(|(_, it)| &*it.name == name);
        let positions: BTreeSet<u32> = named.map(|(position, _)| position).collect();
        let [mut callers, mut callees] = [(); 2].map(|()| BTreeMap::<Option<u32>, f64>::new());
        let mut paths = BTreeMap::<&[u32], f64>::new();
        for (chain, amount) in &chains.all {
            let (frames, is_it) = (&chain.frames, |function: &u32| positions.contains(function));
            if let Some((first, last)) = frames.iter().position(is_it).zip(frames.iter().rposition(is_it)) {
                *callers.entry(frames[..first].last().copied()).or_default() += amount.weight;
                *callees.entry(frames.get(last + 1).copied()).or_default() += amount.weight;
                *paths.entry(&frames[..=first]).or_default() += amount.weight;
            }
        }
        let seen = callers.values().fold(0.0, |sum, weight| sum + weight);
        let own = Some(callees.remove(&None).unwrap_or(0.0)).filter(|_| chains.know_self);
        // Functions of one name may lie in one stack, so their printed totals cannot be added.
        let total = match positions.first() {
            Some(&only) if positions.len() == 1 => self.total_of(only, seen, chains),
            _ => (chains.have_callers && !chains.hide_frames).then_some(seen),
        };
        let unseen = total.map_or(0.0, |total| total - seen);
        let path = paths.into_iter().max_by(|a, b| a.1.total_cmp(&b.1)).unwrap_or_default();
        Ok(Neighbours {
            name: name.to_owned(),
            self_share: own.map(|weight| self.whole.share(weight)),
            total_share: total.map(|weight| self.whole.share(weight)),
            least_total_share: self.whole.share(total.unwrap_or(seen)),
            self_s: own.and_then(|weight| self.whole.seconds(weight)),
            total_s: total.and_then(|weight| self.whole.seconds(weight)),
            callers: self.neighbour_list(callers, unseen),
            callees: self.neighbour_list(callees, unseen),
            path: path.0.iter().map(|&at| table.function(at).0.name.to_string()).collect(),
            path_share: self.whole.share(path.1),
            positions,
        })
    }

    /// `unseen` is the part of a printed total that no stack shows.
    fn neighbour_list(&self, mut weights: BTreeMap<Option<u32>, f64>, unseen: f64) -> Vec<Neighbour> {
        let table = &self.catalog.stacks;
        let hidden = weights.keys().copied().find(|it| it.is_some_and(|at| table.is_hidden(at)));
        let unseen = if self.whole.share(unseen) > ROUNDING { unseen } else { 0.0 };
        let hidden = hidden.and_then(|key| weights.remove(&key)).unwrap_or(0.0) + unseen;
        let entry = |name: Option<&str>, module: Option<&str>, layer: Option<Layer>, weight| Neighbour {
            name: name.map(str::to_owned),
            module: module.map(str::to_owned),
            layer: layer.map(Layer::name),
            share: self.whole.share(weight),
            seconds: self.whole.seconds(weight),
        };
        let shown =
            weights.into_iter().map(|(function, weight)| match function.map(|at| table.function(at)) {
                Some((function, layer)) => {
                    entry(Some(&function.name), function.module.as_deref(), layer, weight)
                }
                None => entry(None, None, None, weight),
            });
        let mut list: Vec<_> =
            shown.chain((hidden > 0.0).then(|| entry(Some(Frame::HIDDEN), None, None, hidden))).collect();
        list.sort_by(|a, b| b.share.total_cmp(&a.share));
        list
    }
}
