//! `encryption` and `parse`, where samples of stacks show that they take much of the CPU.

use std::hash::Hash;

use rustc_hash::FxHashMap;
use waitscope_model::Layer;

use super::{Draft, Facts, Gravity, Rule, group::Group, matters, slice::Slice};
use crate::Seconds;
use crate::cpu::part_name;
use crate::units::share;

/// Shares of all sampled CPU time. Any server spends some on TLS and checksums, and more on parsing.
const NOTABLE_SHARE: f64 = 0.15;
const ABNORMAL_PARSING: f64 = 0.4;

pub(super) const ENCRYPTION: Rule =
    Rule { claim: |slice, facts| claim(Layer::Encryption, slice, facts), describe: encryption };
pub(super) const PARSE: Rule =
    Rule { claim: |slice, facts| claim(Layer::Parse, slice, facts), describe: parse };

/// A layer with a finding of its own.
#[derive(Clone, Copy)]
pub(super) struct Notable {
    layer: Layer,
    share_of_cpu: f64,
    gravity: Gravity,
}

/// A statement's own samples are few or none, so its split is fitted to that of the whole `row`, which the
/// report shows too: each layer and each statement is scaled to its sum in turn.
pub(super) fn agree_with_row<'a>(statements: &mut [Slice<'a>], row: impl Iterator<Item = Slice<'a>>) {
    const ROUNDS: usize = 20;
    let mut split: Vec<_> = statements.iter_mut().filter(|slice| slice.layer.is_some()).collect();
    let of_layers = sums(row.map(|slice| (slice.layer, slice.nanos)));
    let of_statements = sums(split.iter().map(|slice| (slice.statement, slice.nanos)));
    for _ in 0..ROUNDS {
        scale(&mut split, &of_statements, |slice| slice.statement);
        scale(&mut split, &of_layers, |slice| slice.layer);
    }
}

fn sums<K: Hash + Eq>(amounts: impl Iterator<Item = (K, i128)>) -> FxHashMap<K, i128> {
    let mut sums = FxHashMap::default();
    amounts.for_each(|(key, nanos)| *sums.entry(key).or_default() += nanos);
    sums
}

fn scale<K: Hash + Eq>(slices: &mut [&mut Slice], wanted: &FxHashMap<K, i128>, key: fn(&Slice) -> K) {
    let present = sums(slices.iter().map(|slice| (key(slice), slice.nanos)));
    for slice in slices {
        if let Some(&wanted) = wanted.get(&key(slice)) {
            slice.nanos =
                (slice.nanos as f64 * (wanted as f64 / present[&key(slice)].max(1) as f64)).round() as i128;
        }
    }
}

/// Decided beforehand, so that a layer too small to be named stays in the finding about the CPU.
pub(super) fn notable(facts: &Facts) -> Vec<Notable> {
    let time = |wanted: &dyn Fn(Layer) -> bool| -> Seconds {
        let slices = facts.slices.iter().filter(|slice| slice.layer.is_some_and(|path| wanted(path.layer)));
        slices.map(|slice| Seconds(slice.nanos)).sum()
    };
    let judge = |layer| {
        let own = time(&|it| it == layer);
        let share_of_cpu = own.share_of(time(&|_| true)).filter(|&share| share >= NOTABLE_SHARE)?;
        let is_ordinary = layer == Layer::Parse && share_of_cpu < ABNORMAL_PARSING;
        let gravity = if is_ordinary { Gravity::Ordinary } else { Gravity::Abnormal };
        matters(gravity, own, facts).then_some(Notable { layer, share_of_cpu, gravity })
    };
    [Layer::Encryption, Layer::Parse].into_iter().filter_map(judge).collect()
}

pub(super) fn is_notable(slice: &Slice, facts: &Facts) -> bool {
    slice.layer.is_some_and(|path| facts.layers.iter().any(|it| it.layer == path.layer))
}

fn claim(layer: Layer, slice: &Slice, facts: &Facts) -> Option<String> {
    (slice.layer?.layer == layer && is_notable(slice, facts)).then(String::new)
}

fn draft(kind: &'static str, doing: &str, next: &str, group: &Group, facts: &Facts) -> Draft {
    let layer = group.largest(|slice| Some(slice.layer?.layer));
    let notable = facts.layers.iter().find(|it| Some(it.layer) == layer);
    let is_split = group.0.iter().any(|slice| slice.layer.is_some_and(|path| path.part.is_some()));
    let evidence = [
        notable.map(|it| format!("By samples of stacks, that is {} of the CPU row.", share(it.share_of_cpu))),
        group.listing("By part", |slice| Some(part_name(slice.layer?).to_owned())).filter(|_| is_split),
    ];
    let worst = group.by(|slice| slice.statement).into_iter().next().filter(|it| it.1.0 * 2 > group.time().0);
    Draft {
        kind,
        gravity: notable.map_or(Gravity::Harmless, |it| it.gravity),
        text: format!("{doing} cost about {}{}.", group.amount(facts), group.mostly_in(facts)),
        culprit: worst.map(|(at, _)| format!("statement {}", facts.report.statements[at].id)),
        evidence: evidence.into_iter().flatten().collect(),
        next: format!("{next} `waitscope cpu --layer {kind}` names the functions."),
    }
}

fn encryption(group: &Group, facts: &Facts) -> Draft {
    let next = match group.largest(|slice| Some(slice.layer?.part)).flatten() {
        Some(Layer::BlockChecking) => {
            "The largest part is not the cipher, but checking each block after it is decrypted, which a faster cipher \
             would not change. Read fewer blocks from disk, since cached ones are already clear, and look for a patch."
        }
        _ => {
            "Encrypt, decrypt or hash less: filter rows first, derive a key once, and reuse connections. Check that the cipher uses the \
             CPU's own instructions."
        }
    };
    draft("encryption", "Encryption and hashing", next, group, facts)
}

fn parse(group: &Group, facts: &Facts) -> Draft {
    let next = "Prepare each statement once and reuse it, with parameters in place of literals.";
    draft("parse", "Parsing and planning", next, group, facts)
}
