//! The sentences that the terminal and the page share.

use waitscope_analysis::Seconds;
use waitscope_analysis::diff::{Basis, Comparison, Diff, Method, Side};

use crate::header;
use crate::units::{count, plural, seconds};

const MOST_FILES: usize = 4;

/// Its files, its instances, and its time.
pub(super) fn side(side: &Side) -> Vec<String> {
    let mut files = side.files[..side.files.len().min(MOST_FILES)].join(", ");
    if side.files.len() > MOST_FILES {
        files += &format!(" and {} more", side.files.len() - MOST_FILES);
    }
    let name = [&[files][..], &side.filters].concat().join(" ");
    let time = match (side.from.zip(side.to), side.duration_s) {
        (Some((from, to)), Some(length)) => Some(header::period(from, to, Seconds((length * 1e9) as i128))),
        (_, length) => length.map(seconds),
    };
    let started = side.started.first().map(|first| format!("started {first}"));
    let totals = [
        (side.runs > 1).then(|| plural(side.runs, "run")),
        time.or(started),
        side.db_time_s.map(|time| format!("DB time {}", seconds(time))),
        side.executions.filter(|&it| it > 0).map(|it| plural(it as usize, "execution")),
    ];
    let totals = totals.into_iter().flatten().collect::<Vec<_>>().join(", ");
    let instances = header::instances(&side.sources).into_iter().map(|line| line.trim().to_owned());
    [name].into_iter().chain(instances).chain([totals]).filter(|line| !line.is_empty()).collect()
}

pub(super) fn comparisons(diff: &Diff) -> impl Iterator<Item = &Comparison> {
    diff.whole.iter().chain(diff.cases.iter().map(|case| &case.comparison))
}

/// Where the intervals come from, and what they cannot show.
fn method(comparison: &Comparison) -> String {
    let [a, b] = comparison.units.map(|units| count(units as f64));
    let few = match comparison.units.iter().sum::<usize>() {
        3 => " Three give a very wide interval, and a fourth narrows it to a third.",
        _ => "",
    };
    match comparison.method {
        Method::Runs => format!(
            "The intervals come from how runs differ: {a} of A and {b} of B.{few} They assume that the runs took turns, \
             since a drift between the sides looks like a change."
        ),
        Method::Boots => format!(
            "The intervals come from how boots differ: {a} of A and {b} of B. No boot has runs of both, so the runs of \
             one boot count as one.{few}"
        ),
        Method::Intervals => format!(
            "With one run a side, the intervals come from batches of time: {a} of A and {b} of B. Runs are taken to \
             differ as much as these do, and by at least 2%. What stays fixed within a run cannot show, so repeat \
             the runs and give them with -a and -b."
        ),
        Method::Repeats => format!(
            "With one file a side, the intervals come from its repeats: {a} of A and {b} of B. Runs of the lab are taken \
             to differ as much as these do, and by at least 2%. What stays fixed within one cannot show, so run the \
             lab again and give the files with -a and -b."
        ),
        Method::None => "There is one measurement a side, with too few seconds or executions to show its noise, so \
                         nothing says whether a change is more than chance. Give repeated runs with -a and -b."
            .to_owned(),
    }
}

pub(super) fn notes(diff: &Diff) -> Vec<String> {
    let tested = comparisons(diff).find(|it| it.method != Method::None);
    let any = |holds: fn(&Comparison) -> bool| comparisons(diff).any(holds);
    let unknown = format!("Not known of both sides: {}.", diff.setting.unknown.join(", "));
    let notes = [
        (
            tested.is_some(),
            "* marks a change beyond the noise. Each table's intervals are widened so that 19 times in 20 none of \
             its lines is marked by chance.",
        ),
        (
            any(|it| it.basis == Basis::Second && !it.is_of_stacks),
            "Executions are not counted on both sides, so this compares the load: more DB time may be more work, or \
             slower work.",
        ),
        (
            any(|it| it.basis == Basis::Run),
            "Executions are not counted on both sides, so whole runs are compared.",
        ),
        (
            any(|it| it.statements.iter().any(|it| it.remainder && it.text.contains("rest"))),
            "The source lists only its largest statements, and they may overlap, so the rest of DB time is a signed \
             remainder. It holds the statements that some report does not list.",
        ),
        (any(|it| !it.layers.is_empty()), "CPU layers are estimates, from samples."),
        (!diff.setting.unknown.is_empty(), &unknown),
    ];
    let method = tested.or(comparisons(diff).next()).map(method);
    method.into_iter().chain(notes.into_iter().filter(|it| it.0).map(|it| it.1.to_owned())).collect()
}
