//! False alarms and power, on the seconds of real, identical pgbench runs.

use waitscope_analysis::Filter;
use waitscope_analysis::diff::{self, Diff, Method, Options, Runs, Verdict};
use waitscope_model::State::RunQueue;
use waitscope_model::{Record, Total};

use super::*;

const PACED: &str = include_str!("../../../../../testdata/diff/paced.tsv");
const SELECT: &str = include_str!("../../../../../testdata/diff/select.tsv");
const DRAWS: usize = 1000;

/// With all times multiplied by `scale`.
fn runs(table: &str, scale: f64) -> Vec<diff::Run> {
    let mut lines = table.lines().filter(|line| !line.starts_with('#')).map(|line| line.split('\t'));
    let rows: Vec<_> = lines.next().unwrap().skip(2).map(|row| row.split_once(':').unwrap()).collect();
    let seconds: Vec<Vec<u64>> =
        lines.map(|cells| cells.map(|cell| cell.parse().unwrap()).collect()).collect();
    let mut runs = Runs::new(Filter::default(), false);
    for run in seconds.chunk_by(|x, y| x[0] == y[0]) {
        let mut it = Recording::new(source(run[0][0]));
        it.session(session(1, "postgres", "pgbench")).statement(statement(1, "pgbench"));
        (1..).zip(&rows).for_each(|(id, (class, name))| _ = it.label(id, class, name, WaitKind::Other));
        for (second, cells) in (0..).zip(run) {
            it.second(second).counter(subject(1, 1, 0), Metric::Executions, cells[1]);
            for ((id, (_, name)), &microseconds) in (1..).zip(&rows).zip(&cells[2..]) {
                let key = match *name {
                    "CPU" => key(Call, subject(1, 1, 0), OnCpu),
                    "CPU queue" => key(Call, subject(1, 1, 0), RunQueue),
                    _ => key(Call, subject(1, 1, id), Blocked),
                };
                let nanos = (microseconds as f64 * 1e3 * scale) as i64;
                it.push(Record::Total(Total { interval: it.now, key, nanos, count: None }));
            }
        }
        it.records.into_iter().for_each(|record| runs.add(record));
    }
    runs.finish().unwrap()
}

/// Each draw takes different runs for the two sides, and scales B's.
fn draws(table: &str, [a, b]: [usize; 2], scale: f64, draws: usize) -> impl Iterator<Item = Diff> {
    let (plain, scaled, mut random) = (runs(table, 1.0), runs(table, scale), fastrand::Rng::with_seed(7));
    let mut order: Vec<_> = (0..plain.len()).collect();
    (0..draws).map(move |_| {
        random.shuffle(&mut order);
        let of_a: Vec<_> = order[..a].iter().map(|&at| &plain[at]).collect();
        let of_b: Vec<_> = order[a..a + b].iter().map(|&at| &scaled[at]).collect();
        diff::compare(&of_a, &of_b, Options::default()).unwrap()
    })
}

fn assert_few_false_alarms(sizes: [usize; 2], method: Method) {
    for (name, table) in [("paced", PACED), ("select", SELECT)] {
        let (mut different, mut marked) = (0, 0);
        for diff in draws(table, sizes, 1.0, DRAWS) {
            let whole = diff.whole.unwrap();
            assert_eq!((whole.method, diff.verdict == Verdict::Untested), (method, false));
            different += usize::from(diff.verdict.is_different());
            marked += usize::from(whole.profile.iter().any(|row| row.different == Some(true)));
        }
        println!(
            "{name}, {sizes:?}: {different} of {DRAWS} are called different, and {marked} have a marked row"
        );
        assert!(different.max(marked) <= DRAWS * 7 / 100, "{name}");
    }
}

#[test]
fn at_most_7_percent_of_single_identical_runs_are_called_different() {
    assert_few_false_alarms([1, 1], Method::Intervals);
}

#[test]
fn at_most_7_percent_of_repeated_identical_runs_are_called_different() {
    [[2, 1], [3, 3]].into_iter().for_each(|sizes| assert_few_false_alarms(sizes, Method::Runs));
}

/// These runs vary by 12%, so a fifth takes many of them, and one a side finds only more.
#[test]
fn a_scaling_is_mostly_found() {
    let found = [([12, 12], 1.2), ([3, 3], 1.5), ([1, 1], 2.0)].map(|(sizes, scale)| {
        draws(PACED, sizes, scale, 100).filter(|diff| diff.verdict == Verdict::Slower).count()
    });
    println!("found in {found:?} of 100");
    assert!(found[0] >= 80 && found[1] >= 65 && found[2] >= 90);
}
