//! `parse`: preparing statements, above all for want of bind variables.

use waitscope_model::Phase;

use super::{
    Draft, Facts, Gravity, Rule,
    group::{Group, quoted},
    habits::Habit,
};
use crate::units::count;

pub(super) const RULE: Rule = Rule {
    claim: |slice, _| {
        slice
            .habit
            .filter(|habit| matches!(habit, Habit::Literals | Habit::Parsing))
            .map(|habit| format!("{habit:?}"))
    },
    describe,
};

fn describe(group: &Group, facts: &Facts) -> Draft {
    let (amount, statements) = (group.amount(facts), group.by(|slice| slice.statement));
    let details = statements.iter().filter_map(|&(at, _)| facts.details_of(at));
    let mut parses =
        if statements.is_empty() { facts.details.phase(Phase::Parse) } else { Default::default() };
    details.for_each(|details| parses += details.phase(Phase::Parse));
    let worst = statements.first().map(|&(at, _)| &facts.report.statements[at]);
    let seen =
        format!("Parses: {}, of which hard: {}.", count(parses.count as f64), count(parses.misses as f64));
    let (gravity, text, next) = match worst.filter(|_| group.0[0].habit == Some(Habit::Literals)) {
        Some(worst) => (
            Gravity::Abnormal,
            format!(
                "Hard parsing for want of bind variables cost {amount}: {} came in {} texts that differ only in their literals.",
                quoted(&worst.text),
                count(worst.variants.unwrap_or(0) as f64)
            ),
            "Use bind variables in place of the literals. Until then, cursor_sharing=force for these sessions does much the same.",
        ),
        None if parses.misses.saturating_mul(10) >= parses.count => (
            Gravity::Ordinary,
            format!("Parsing cost {amount}{}.", group.mostly_in(facts)),
            "Find why these statements are not in the shared pool: literals in place of binds, invalidation, or too little memory.",
        ),
        None => (
            Gravity::Ordinary,
            format!("Parsing the same statements again and again cost {amount}{}.", group.mostly_in(facts)),
            "Prepare each statement once and reuse it, or turn on the driver's statement cache.",
        ),
    };
    let culprit = worst.map(|worst| format!("statement {}", worst.id));
    Draft {
        kind: "parse",
        gravity,
        text,
        culprit,
        evidence: (parses.count > 0).then_some(seen).into_iter().collect(),
        next: next.to_owned(),
    }
}
