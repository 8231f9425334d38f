//! Texts of which every match of a pattern holds at least one, whatever its case.

use std::mem::take;

use regex_syntax::hir::{Class, Hir, HirKind};

const MOST_ALTERNATIVES: usize = 64;

type Needles = Vec<Vec<u8>>;

/// `None` if there are none.
pub fn of(pattern: &Hir) -> Option<Needles> {
    match pattern.kind() {
        HirKind::Capture(group) => of(&group.sub),
        HirKind::Repetition(repetition) if repetition.min > 0 => of(&repetition.sub),
        HirKind::Alternation(branches) => {
            let all = branches.iter().map(of).collect::<Option<Vec<_>>>()?.concat();
            Some(all).filter(|all| all.len() <= MOST_ALTERNATIVES)
        }
        HirKind::Concat(parts) => of_sequence(parts),
        _ => all_texts(pattern).and_then(usable),
    }
}

fn usable(needles: Needles) -> Option<Needles> {
    Some(needles).filter(|all| all.iter().all(|needle| !needle.is_empty()))
}

fn of_sequence(parts: &[Hir]) -> Option<Needles> {
    let (mut choices, mut run) = (Vec::new(), vec![Vec::new()]);
    for part in parts {
        let texts = all_texts(part);
        match texts.as_ref().and_then(|texts| joined(&run, texts)) {
            Some(longer) => run = longer,
            None => {
                choices.extend([usable(take(&mut run)), of(part)].into_iter().flatten());
                run = texts.unwrap_or_else(|| vec![Vec::new()]);
            }
        }
    }
    choices.extend(usable(run));
    choices.into_iter().max_by_key(|needles| needles.iter().map(Vec::len).min())
}

fn joined(starts: &Needles, ends: &Needles) -> Option<Needles> {
    let pairs = starts.iter().flat_map(|start| ends.iter().map(|end| [&start[..], end].concat()));
    (starts.len() * ends.len() <= MOST_ALTERNATIVES).then(|| pairs.collect())
}

/// All that it can match, if those are few.
fn all_texts(pattern: &Hir) -> Option<Needles> {
    match pattern.kind() {
        HirKind::Empty | HirKind::Look(_) => Some(vec![Vec::new()]),
        HirKind::Literal(literal) => Some(vec![literal.0.to_vec()]),
        HirKind::Class(class) => Some(vec![vec![letter(class)?]]),
        HirKind::Capture(group) => all_texts(&group.sub),
        HirKind::Concat(parts) => {
            parts.iter().try_fold(vec![Vec::new()], |run, part| joined(&run, &all_texts(part)?))
        }
        HirKind::Alternation(branches) => {
            let all = branches.iter().map(all_texts).collect::<Option<Vec<_>>>()?.concat();
            Some(all).filter(|all| all.len() <= MOST_ALTERNATIVES)
        }
        HirKind::Repetition(_) => None,
    }
}

/// If the class is the two cases of an ASCII letter. Unicode adds the long s and the kelvin sign, which SQL
/// does not take for s and k.
fn letter(class: &Class) -> Option<u8> {
    let Class::Unicode(class) = class else { return None };
    let mut members =
        class.iter().flat_map(|it| it.start()..=it.end()).filter(|it| !"\u{17f}\u{212a}".contains(*it));
    let (upper, lower) = (members.next()?, members.next()?);
    (upper.is_ascii_uppercase() && lower == upper.to_ascii_lowercase() && members.next().is_none())
        .then_some(lower as u8)
}
