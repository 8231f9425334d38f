//! The verdict in words.

use super::comparison::{Basis, Comparison};
use super::factors::MIX;
use super::statements::Presence;
use super::verdict::{Verdict, has_shifted};
use super::{Case, Piece, Ratio, StatementChange};
use crate::estimate::Estimate;
use crate::units::{count, plural, seconds, shortened, three_digits};

const MOST_CASES_NAMED: usize = 3;
/// Of A's time. A smaller change is not worth explaining.
const LEAST_EXPLAINED: f64 = 0.005;
/// Of the change.
const LEAST_NAMED: f64 = 0.1;
/// As a relative change.
const TENFOLD: f64 = 9.0;

/// With its sign, such as `+20.3%`. What has grown tenfold is given as a multiple.
pub fn percent(relative: f64) -> String {
    match relative {
        TENFOLD.. => multiple(relative),
        0.9995.. => format!("{:+.0}%", relative * 100.0),
        -0.0005..0.0005 => "0.0%".to_owned(),
        _ => format!("{:+.1}%", relative * 100.0),
    }
}

fn multiple(relative: f64) -> String {
    match relative {
        1e6.. => "×1M or more".to_owned(),
        999.0.. => format!("×{}", count((relative + 1.0).round())),
        0.0.. => format!("×{}", three_digits(relative + 1.0)),
        _ => format!("×{:.2}", relative + 1.0),
    }
}

/// A change and its interval, such as `+10.0% to +30.9%`. If one of the three is a multiple, all are.
pub fn in_one_unit(change: Estimate) -> (String, Option<String>) {
    let shown = if change.high.unwrap_or(change.value) >= TENFOLD { multiple } else { percent };
    let ends = change.low.zip(change.high).map(|(low, high)| format!("{} to {}", shown(low), shown(high)));
    (shown(change.value), ends)
}

pub fn signed_seconds(value: f64) -> String {
    match value {
        0.5e-9.. => format!("+{}", seconds(value)),
        ..-0.5e-9 => seconds(value),
        _ => seconds(0.0),
    }
}

/// Such as "went from 1.00 ms to 1.20 ms, +20.0% (95% interval +10.0% to +30.9%)".
fn movement(ratio: Ratio, unit: fn(f64) -> String) -> String {
    let relative = ratio.relative.map_or(String::new(), |it| match in_one_unit(it) {
        (change, Some(ends)) => format!(", {change} (95% interval {ends})"),
        (change, None) => format!(", {change}"),
    });
    format!("went from {} to {}{relative}", unit(ratio.a), unit(ratio.b))
}

pub(super) fn of_whole(whole: &Comparison, verdict: Verdict) -> Vec<String> {
    if whole.basis == Basis::Share {
        let moved = whole.layers.first().filter(|it| it.change.value != 0.0).map(|layer| {
            let [a, b] = [layer.a, layer.b].map(|share| crate::units::share(share.unwrap_or(0.0)));
            format!("The layer that moved most is {}, from {a} to {b}.", layer.name)
        });
        let opening = "These stacks give shares, not times: one that rose may only mean that another fell.";
        return [opening.to_owned()].into_iter().chain(moved).collect();
    }
    let time = format!("{} {}", whole.measure, movement(whole.time, seconds));
    let same = whole.same_statements.filter(|_| has_shifted(whole)).map(|same| {
        format!(
            "in one mix, the time per execution of the statements on both sides {}",
            movement(same, seconds)
        )
    });
    let deciding = same.as_ref().unwrap_or(&time);
    let mut sentences = vec![match verdict {
        Verdict::Slower | Verdict::Mixed => format!("B is slower: {deciding}."),
        Verdict::Faster => format!("B is faster: {deciding}."),
        Verdict::Busier => format!("B is busier: {time}."),
        Verdict::Quieter => format!("B is quieter: {time}."),
        Verdict::OtherWork => {
            format!("B does other work, and its statements are not measurably slower or faster: {deciding}.")
        }
        Verdict::NoMeasurableDifference => format!("No measurable difference: {deciding}."),
        Verdict::Untested => format!("{time}."),
    }];
    match (verdict, same) {
        (Verdict::Untested, Some(same)) => sentences.push(format!("The sides did different work: {same}.")),
        (_, Some(_)) => sentences.push(format!("With the shift in the work, {time}.")),
        _ => {}
    }
    if verdict == Verdict::NoMeasurableDifference {
        sentences.extend(hidden(whole.same_statements.filter(|_| has_shifted(whole)).unwrap_or(whole.time)));
        sentences.extend(exceptions(whole));
    } else if whole.change().abs() > LEAST_EXPLAINED * whole.time.a {
        sentences.extend(causes(whole, verdict));
    }
    let throughput = whole.executions_per_s.filter(|it| it.different == Some(true));
    sentences.extend(throughput.map(|it| format!("Executions a second {}.", movement(it, number))));
    if verdict == Verdict::Untested {
        sentences.push("There is no interval to say whether this is more than chance.".to_owned());
    }
    sentences
}

fn number(value: f64) -> String {
    if value < 1000.0 { three_digits(value) } else { count(value.round()) }
}

fn quoted(statement: &StatementChange) -> String {
    format!("\"{}\"", shortened(&statement.text.split_whitespace().collect::<Vec<_>>().join(" "), 60))
}

/// A part may have changed clearly, while the whole is lost in the noise of the others.
fn exceptions(whole: &Comparison) -> impl Iterator<Item = String> {
    let row =
        whole.profile.iter().find(|row| row.different == Some(true)).map(|row| {
            format!("By itself, {} did change, by {}.", row.name, signed_seconds(row.change.value))
        });
    let statement = whole.statements.iter().find_map(|it| {
        let each = it.per_execution_s.filter(|each| each.different == Some(true))?;
        Some(format!("By itself, {} did change: each execution {}.", quoted(it), movement(each, seconds)))
    });
    row.into_iter().chain(statement)
}

fn hidden(ratio: Ratio) -> Option<String> {
    Some(format!("Any change from {} could have hidden in the noise.", in_one_unit(ratio.relative?).1?))
}

/// The one with the largest part in the direction of the `change`.
fn largest<T>(pieces: impl IntoIterator<Item = T>, part: impl Fn(&T) -> f64, change: f64) -> Option<T> {
    let along = |piece: &T| part(piece) / change;
    pieces.into_iter().filter(|piece| along(piece) > 0.0).max_by(|x, y| along(x).total_cmp(&along(y)))
}

fn largest_piece(pieces: &[Piece], change: f64) -> Option<&Piece> {
    largest(pieces, |piece| piece.change.value, change)
}

fn part(value: f64, change: f64) -> String {
    match value / change {
        1.05.. => format!("{}, partly offset elsewhere", signed_seconds(value)),
        share => format!("{}, {:.0}% of it", signed_seconds(value), share * 100.0),
    }
}

fn causes(whole: &Comparison, verdict: Verdict) -> impl Iterator<Item = String> {
    let change = whole.change();
    let place = |piece: &Piece| format!("{} ({})", piece.name, part(piece.change.value, change));
    let noun = if change > 0.0 { "growth" } else { "fall" };
    let row = largest_piece(&whole.profile, change)
        .map(|row| format!("The largest part of the {noun} is in {}.", place(row)));
    let layer = largest(whole.layers.iter().filter(|it| !it.remainder), |it| it.change.value, change)
        .filter(|layer| layer.change.value / change > LEAST_NAMED)
        .map(|layer| format!("Of the CPU layers, most is in {}.", place(layer)));
    let is_of_mix = verdict == Verdict::OtherWork
        || largest_piece(&whole.factors, change).is_some_and(|factor| factor.name == MIX);
    let blocks = whole.blocks.zip(whole.per_block_s).filter(|_| !is_of_mix).map(|(blocks, each)| {
        let unit = match whole.basis {
            Basis::Execution => " per execution",
            Basis::Second => " a second",
            _ => "",
        };
        let ([a, b], [each_a, each_b]) = ([blocks.a, blocks.b].map(number), [each.a, each.b].map(seconds));
        format!("Blocks{unit} went from {a} to {b}, and the time per block from {each_a} to {each_b}.")
    });
    [row, layer, statement_cause(whole), unlisted_cause(whole), blocks].into_iter().flatten()
}

fn statement_cause(whole: &Comparison) -> Option<String> {
    let change = whole.change();
    let known = || whole.statements.iter().filter(|it| !it.remainder && !it.placeholder);
    let any = |presence| known().any(|it| it.presence == presence);
    // Where one statement took another's place, its time is no growth of its own.
    if any(Presence::New) && any(Presence::Vanished) && !any(Presence::Both) {
        return Some("The sides ran different statements, so only their sums compare.".to_owned());
    }
    let (statement, value) =
        largest(known().filter_map(|it| Some((it, it.change?.value))), |it| it.1, change)?;
    let verb = if change > 0.0 { "rose" } else { "fell" };
    let why = match (statement.presence, statement.split.map(|split| split.largest())) {
        (Presence::New, _) => ", which is new".to_owned(),
        (Presence::Vanished, _) => ", which vanished".to_owned(),
        (_, Some("executions")) if whole.basis == Basis::Execution => {
            format!(", whose share of the executions {verb}")
        }
        (_, Some(cause)) => format!(", whose {cause} {verb}"),
        _ => String::new(),
    };
    Some(format!("Of the statements, most is in {} ({}){why}.", quoted(statement), part(value, change)))
}

fn unlisted_cause(whole: &Comparison) -> Option<String> {
    let (has_grown, least) = (whole.change() > 0.0, LEAST_NAMED * whole.change().abs());
    whole.statements.iter().filter(|it| it.presence == Presence::Unlisted).find_map(|it| {
        let (time, side) = if has_grown { (it.b?, "B") } else { (it.a?, "A") };
        (time > least).then(|| format!("Listed for {side} alone: {}, at {}.", quoted(it), seconds(time)))
    })
}

pub(super) fn of_cases(cases: &[Case]) -> Vec<String> {
    let of = |verdict| {
        let mut found: Vec<_> = cases.iter().filter(|case| case.verdict == verdict).collect();
        let size = |case: &Case| (case.comparison.time.b / case.comparison.time.a).ln().abs();
        found.sort_by(|x, y| size(y).total_cmp(&size(x)));
        found
    };
    let all = plural(cases.len(), "case");
    let [slower, faster, same, untested] =
        [Verdict::Slower, Verdict::Faster, Verdict::NoMeasurableDifference, Verdict::Untested].map(of);
    let mut sentences = vec![match (slower.len(), faster.len()) {
        (0, 0) if same.is_empty() => format!("None of the {all} has repeats, so none has a verdict."),
        (0, 0) => format!("No measurable difference in {}.", plural(same.len(), "case")),
        (slower, 0) => format!("B is slower in {slower} of {all}."),
        (0, faster) => format!("B is faster in {faster} of {all}."),
        (slower, faster) => format!("B is slower in {slower} of {all}, and faster in {faster}."),
    }];
    for Case { name, comparison, .. } in
        [&slower, &faster].into_iter().flat_map(|it| it.iter().take(MOST_CASES_NAMED))
    {
        let row = largest_piece(&comparison.profile, comparison.change());
        let row = row.map_or(String::new(), |row| format!(", most of all in {}", row.name));
        sentences.push(format!("{name}: time per operation {}{row}.", movement(comparison.time, seconds)));
    }
    let hiding = same.iter().filter_map(|case| Some((case, case.comparison.time.relative?.high?)));
    if let Some((case, high)) = hiding.max_by(|x, y| x.1.total_cmp(&y.1)) {
        sentences.push(format!(
            "Growth of up to {} could have hidden in the noise, in {}.",
            percent(high),
            case.name
        ));
    }
    if !untested.is_empty() && untested.len() < cases.len() {
        sentences
            .push(format!("Without repeats, and so without a verdict: {}.", plural(untested.len(), "case")));
    }
    sentences
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_change_and_its_interval_share_a_unit() {
        let shown = |low, value, high| {
            let (change, ends) = in_one_unit(Estimate { value, low: Some(low), high: Some(high) });
            format!("{change}, {}", ends.unwrap())
        };
        assert_eq!(shown(-0.1, 0.2, 2.0), "+20.0%, -10.0% to +200%");
        assert_eq!(shown(1.57, 4.8, 12.1), "×5.80, ×2.57 to ×13.1");
        assert_eq!(shown(-0.77, 0.89, 14.4), "×1.89, ×0.23 to ×15.4");
    }
}
