//! Folded stacks, as Brendan Gregg's flame graph tools read them.

use std::collections::BTreeMap;
use std::io::{self, Write};

use waitscope_analysis::cpu::{CpuProfile, Function};
use waitscope_model::Frame;

use crate::export::Stacks;

fn frame(function: &Function) -> String {
    match &function.module {
        _ if function.is_in_kernel() => format!("{}_[k]", function.name),
        Some(module) if &*function.name == Frame::UNKNOWN => {
            format!("[{}]", module.trim_matches(['[', ']']))
        }
        _ => function.name.to_string(),
    }
}

pub fn folded(profile: &CpuProfile, out: &mut dyn Write) -> io::Result<()> {
    crate::export::folded(&Stacks::of_samples(profile), out)
}

/// A line has the role or command, a sleep's wait event, the frames from the outermost, and the weight.
pub(crate) fn lines(profile: &CpuProfile) -> BTreeMap<Vec<String>, f64> {
    let all = &profile.flames;
    let frames: Vec<_> = all.functions.iter().map(|(function, _)| frame(function)).collect();
    let mut lines = BTreeMap::new();
    for flame in all.flames.iter().filter(|it| it.is_shown && it.has_function) {
        let (role, wait) = (flame.role.map(|at| &all.roles[at]), flame.wait.map(|at| &all.waits[at]));
        let start = [role, wait.filter(|_| flame.is_blocked)].into_iter().flatten().cloned();
        let fields: Vec<_> =
            start.chain(all.stacks[flame.stack].iter().map(|&at| frames[at as usize].clone())).collect();
        *lines.entry(fields).or_default() += flame.weight;
    }
    lines
}
