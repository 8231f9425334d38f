//! Folded stacks, as Brendan Gregg's flame graph tools read them.

use std::collections::BTreeMap;
use std::io::{self, Write};

use waitscope_analysis::cpu::{CpuProfile, Function};
use waitscope_model::Frame;

use crate::printable;

fn field(text: &str) -> String {
    printable(text).replace(';', ":")
}

fn frame(function: &Function) -> String {
    match &function.module {
        _ if function.is_in_kernel() => format!("{}_[k]", field(&function.name)),
        Some(module) if &*function.name == Frame::UNKNOWN => {
            format!("[{}]", field(module.trim_matches(['[', ']'])))
        }
        _ => field(&function.name),
    }
}

/// A line has the role or command, a sleep's wait event, the frames from the outermost, and the weight.
pub fn folded(profile: &CpuProfile, out: &mut dyn Write) -> io::Result<()> {
    let all = &profile.flames;
    let frames: Vec<_> = all.functions.iter().map(|(function, _)| frame(function)).collect();
    let mut lines = BTreeMap::<String, f64>::new();
    for flame in all.flames.iter().filter(|it| it.is_shown && it.has_function) {
        let (role, wait) = (flame.role.map(|at| &all.roles[at]), flame.wait.map(|at| &all.waits[at]));
        let start = [role, wait.filter(|_| flame.is_blocked)].into_iter().flatten().map(|it| field(it));
        let fields: Vec<_> =
            start.chain(all.stacks[flame.stack].iter().map(|&at| frames[at as usize].clone())).collect();
        *lines.entry(fields.join(";")).or_default() += flame.weight;
    }
    lines.iter().try_for_each(|(stack, weight)| writeln!(out, "{stack} {weight:.0}"))
}
