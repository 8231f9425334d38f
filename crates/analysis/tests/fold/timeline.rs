//! The timeline stays small, and what it keeps stays exact.

use waitscope_analysis::timeline::Owner;
use waitscope_analysis::{Filter, Fold};
use waitscope_model::*;

use crate::milliseconds;
use crate::recording::*;

#[test]
fn a_day_of_many_statements_is_bounded_and_keeps_the_spike() {
    const STATEMENTS: u32 = 100_000;
    let (steady, spike) = (STATEMENTS + 1, STATEMENTS + 2);
    let mut recording = Recording::new(live_source());
    for id in 1..=spike {
        recording.statement(statement(id, "select"));
    }
    let on_cpu = |statement| key(Work::Call, subject(0, statement, 0), State::OnCpu);
    for second in 0..86_400 {
        recording.second(second.into()).time(on_cpu(steady), 100);
        for turn in 0..6 {
            recording.time(on_cpu((second * 6 + turn) % STATEMENTS + 1), 20);
        }
    }
    // Less in all than most others, but the most in its bucket.
    let report = recording.second(70_000).time(on_cpu(spike), 90).report();
    let timeline = report.timeline.as_ref().unwrap();
    assert_eq!((timeline.covered_s.len(), milliseconds(timeline.bucket_s)), (288, 300_000));
    assert_eq!((report.statements.len(), timeline.series.len()), (100_002, 502));

    let sum_of = |owner| timeline.series[&owner].points.iter().map(|point| point.amount).sum::<i128>();
    assert_eq!(sum_of(Owner::Instance), report.db_time_s.0);
    for statement in report.statements.iter().filter(|it| timeline.series.contains_key(&it.owner)) {
        assert_eq!(
            sum_of(statement.owner) == statement.seconds.0,
            timeline.series[&statement.owner].gap.is_none()
        );
    }
    for statement in [report.statements.first().unwrap(), report.statements.last().unwrap()] {
        assert_eq!(sum_of(statement.owner), statement.seconds.0);
    }
}

#[test]
fn buckets_are_no_shorter_than_the_totals_and_end_at_the_filter() {
    let mut recording = Recording::new(live_source());
    for minute in 0..4 {
        recording.now = Interval::new(START + minute * 60 * SECOND, START + (minute + 1) * 60 * SECOND);
        recording.time(key(Work::Call, subject(0, 0, 0), State::OnCpu), 1);
    }
    let timeline = fold(&[&recording], between("70s", "")).unwrap().timeline.unwrap();
    let edges: Vec<_> = timeline.edges.iter().filter_map(|edge| edge.argument.as_deref()).collect();
    assert_eq!(edges, ["1m10s", "2m", "3m", "4m"]);

    let mut without = Fold::new(Filter::default(), false);
    recording.records.into_iter().for_each(|record| without.add(record));
    assert!(without.finish().unwrap().timeline.is_none());
}
