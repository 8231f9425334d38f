//! `memory`: page faults, swap and reclaim, which no wait event covers.

use waitscope_model::{Shortage, Step};

use super::{Draft, Facts, Gravity, Rule, group::Group, slice::Slice};

pub(super) const RULE: Rule = Rule { claim: |slice, _| shortage(slice).map(|_| String::new()), describe };

fn shortage<'a>(slice: &Slice<'a>) -> Option<&'a Step> {
    slice.step(|step| matches!(step, Step::Memory(_)))
}

fn describe(group: &Group, facts: &Facts) -> Draft {
    let largest = group.largest(shortage);
    let doing = match largest {
        Some(Step::Memory(Shortage::Swap)) => "reading their memory back from swap",
        Some(Step::Memory(Shortage::Reclaim)) => "freeing memory before they could have more",
        _ => "reading pages of programs and mapped files from disk",
    };
    let evidence =
        [group.steps("By kind", facts, shortage), group.steps("From", facts, Slice::place), group.symptoms()];
    Draft {
        kind: "memory",
        gravity: Gravity::Abnormal,
        text: format!("Memory is short: sessions spent {} {doing}.", group.amount(facts)),
        culprit: largest.map(|step| facts.name(step)),
        evidence: evidence.into_iter().flatten().collect(),
        next: "Compare the cgroup's memory limit and the host's free memory with the buffer cache plus the \
               sessions' work memory, and look for another program that takes it."
            .to_owned(),
    }
}
