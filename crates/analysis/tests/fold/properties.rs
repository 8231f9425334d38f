//! What must hold for any stream of records, however odd.

use proptest::prelude::*;
use proptest::sample::select;
use waitscope_analysis::timeline::{Owner, Quantity};
use waitscope_analysis::{Error, Filter, Part, Report, Row, Seconds};
use waitscope_model::*;

use crate::recording::*;

const SECONDS: u64 = 20;

/// Ids go one past those introduced, as in a damaged file.
fn keys() -> impl Strategy<Value = TotalKey> {
    let works = select(&[Work::Call, Work::Call, Work::Idle, Work::IdleInTransaction, Work::Background]);
    let states = select(&[None, Some(State::OnCpu), Some(State::RunQueue), Some(State::Blocked)]);
    let causes = prop::option::of((1..5u32).prop_map(CauseId));
    let accuracies = select(&[Accuracy::Exact, Accuracy::Sampled]);
    (works, 0..5u32, 0..4u32, 0..4u32, states, causes, accuracies).prop_map(
        |(work, session, statement, label, state, cause, accuracy)| TotalKey {
            cause,
            accuracy,
            ..key(work, subject(session, statement, label), state)
        },
    )
}

fn recordings(source: Source) -> impl Strategy<Value = Recording> {
    let nanos = prop_oneof![9 => -1000..2_000_000_000i64, 1 => any::<i64>()];
    prop::collection::vec((0..SECONDS, keys(), nanos, any::<Option<u64>>()), 0..60).prop_map(move |totals| {
        let mut recording = Recording::new(source.clone());
        recording
            .session(session(1, "ann", "web"))
            .session(session(2, "bob", "web"))
            .session(session(3, "bob", "cron"));
        recording.statement(statement(1, "select")).statement(statement(2, "update"));
        recording.label(1, "IO", "Read", WaitKind::Read).label(2, "Activity", "Main", WaitKind::Idle);
        let holder = Step::Process(Party { pid: Some(101), ..Party::default() });
        recording.cause(1, &[Step::OwnLoad]).cause(2, std::slice::from_ref(&holder));
        recording.cause(3, &[holder, Step::Device("vdb".into()), Step::Stage(Stage::InDevice)]);
        for second in [0, SECONDS - 1] {
            recording.second(second).time(key(Work::Call, subject(1, 1, 0), State::OnCpu), 1);
        }
        for (second, key, nanos, count) in totals {
            let interval = recording.second(second).now;
            recording.push(Record::Total(Total { interval, key, nanos, count }));
        }
        recording
    })
}

/// One source with scheduler states and one without.
fn mixed() -> impl Strategy<Value = (Recording, Recording)> {
    let mut stateless = Source { id: 2, instance: None, ..live_source() };
    stateless.dimensions.retain(|&dimension| dimension != Dimension::State);
    (recordings(live_source()), recordings(stateless))
}

fn assert_parts_sum(whole: Seconds, parts: &[Part]) {
    if !parts.is_empty() {
        assert_eq!(parts.iter().map(|part| part.seconds).sum::<Seconds>(), whole);
        assert!(parts.is_sorted_by(|a, b| a.seconds >= b.seconds));
    }
    parts.iter().for_each(|part| assert_parts_sum(part.seconds, &part.parts));
}

fn assert_rows_sum(whole: Seconds, rows: &[Row]) {
    assert_eq!(rows.iter().map(|row| row.seconds).sum::<Seconds>(), whole);
    assert!(rows.is_sorted_by(|a, b| a.seconds >= b.seconds));
    assert!(rows.iter().all(|row| row.estimated || row.parts.iter().all(|state| !state.estimated)));
    rows.iter().for_each(|row| assert_parts_sum(row.seconds, &row.parts));
}

fn times(report: &Report) -> [i128; 3] {
    [report.db_time_s.0, report.idle_s.0, report.background_s.0]
}

fn sum_of_times(reports: &[Report]) -> [i128; 3] {
    [0, 1, 2].map(|kind| reports.iter().map(|report| times(report)[kind]).sum())
}

proptest! {
    #[test]
    fn everything_adds_up((first, second) in mixed()) {
        let report = fold(&[&first, &second], Filter::default()).unwrap();
        let in_calls = first.records.iter().chain(&second.records).filter_map(|record| match record {
            Record::Total(total) if total.key.work == Work::Call => Some(Seconds(total.nanos.into())),
            _ => None,
        });
        prop_assert_eq!(report.db_time_s, in_calls.sum());
        assert_rows_sum(report.db_time_s, &report.profile);
        assert_rows_sum(report.idle_s, &report.idle);
        assert_rows_sum(report.background_s, &report.background);
        prop_assert_eq!(report.db_time_s, report.statements.iter().map(|it| it.seconds).sum());
        prop_assert_eq!(report.db_time_s, report.sessions.iter().map(|it| it.db_time_s).sum());
        prop_assert_eq!(report.idle_s, report.sessions.iter().map(|it| it.idle_s).sum());
        prop_assert_eq!(report.background_s, report.background_roles.iter().map(|it| it.seconds).sum());
        report.statements.iter().for_each(|it| assert_rows_sum(it.seconds, &it.profile));
        report.sessions.iter().for_each(|it| assert_rows_sum(it.db_time_s, &it.profile));
        report.sessions.iter().for_each(|it| assert_rows_sum(it.idle_s, &it.idle));
        report.background_roles.iter().for_each(|it| assert_rows_sum(it.busy_s, &it.busy_profile));
    }

    #[test]
    fn a_cut_in_time_partitions_it((first, second) in mixed(), cut in 501..SECONDS * 1000 - 500) {
        let cut = format!("{cut}ms");
        let [whole, before, after] = [between("", ""), between("", &cut), between(&cut, "")]
            .map(|filter| fold(&[&first, &second], filter).unwrap());
        prop_assert_eq!(times(&whole), sum_of_times(&[before, after]));
    }

    #[test]
    fn users_partition_the_time_of_known_sessions(recording in recordings(live_source())) {
        let report = |filter| fold(&[&recording], filter).unwrap();
        let of_user = |user: &str| report(Filter { users: vec![user.into()], ..Filter::default() });
        let known = report(Filter { sessions: [101, 102, 103].map(Into::into).to_vec(), ..Filter::default() });
        prop_assert_eq!(times(&known), sum_of_times(&[of_user("ann"), of_user("bob")]));
        let whole = recording.report();
        let unknown: Seconds = whole.sessions.iter().filter(|it| it.pid.is_none()).map(|it| it.db_time_s).sum();
        prop_assert_eq!(known.db_time_s.0 + unknown.0, whole.db_time_s.0);
    }

    #[test]
    fn a_run_of_buckets_equals_its_filter(
        recording in recordings(live_source()),
        (first, last) in (0..10usize, 10..20usize),
    ) {
        let is_db_time = |quantity: &Quantity| matches!(quantity, Quantity::Time { work: Work::Call, .. });
        let timeline = recording.report().timeline.unwrap();
        let in_buckets: i128 = (timeline.series[&Owner::Instance].points.iter())
            .filter(|point| (first..=last).contains(&point.bucket))
            .filter(|point| is_db_time(&timeline.quantities[point.quantity]))
            .map(|point| point.amount)
            .sum();
        let [from, to] = [first, last + 1].map(|edge| timeline.edges[edge].argument.clone().unwrap());
        match fold(&[&recording], between(&from, &to)) {
            Err(Error::EmptyRange { .. }) => prop_assert_eq!(in_buckets, 0),
            filtered => prop_assert_eq!(in_buckets, filtered.unwrap().db_time_s.0),
        }
    }

    #[test]
    fn wild_clocks_and_intervals_do_not_panic(
        (start, monotonic, unix_nanos, utc_offset_seconds, cpus) in any::<(u64, u64, i64, i32, Option<u32>)>(),
        records in prop::collection::vec((any::<(u64, u64, i64)>(), keys()), 1..20),
        from in select(&["", "1s", "03:00", "9999-12-31", "100000000h"]),
    ) {
        let clock = Some(ClockAnchor { monotonic, unix_nanos, utc_offset_seconds });
        let mut recording = Recording::new(Source { start, clock, cpus, ..live_source() });
        for ((start, end, nanos), key) in records {
            recording.now = Interval::new(start, end);
            recording.push(Record::Total(Total { interval: recording.now, key, nanos, count: Some(start) }));
            recording.counter(key.subject, Metric::ProbeNanos, end).loss(LossKind::BufferFull, end, None);
        }
        match fold(&[&recording], between(from, "")) {
            Ok(report) => assert_rows_sum(report.db_time_s, &report.profile),
            Err(error) => prop_assert!(matches!(error, Error::EmptyRange { .. } | Error::NarrowRange { .. }), "{error}"),
        }
    }
}
