//! Filters, and what they say when they are wrong.

use waitscope_analysis::{Error, Filter};
use waitscope_model::*;

use crate::milliseconds;
use crate::recording::*;

/// Each session has its own power of ten, so a sum tells which were taken.
fn three_sessions() -> Recording {
    let mut recording = Recording::new(live_source());
    recording.session(Session { leader_pid: Some(101), ..session(3, "ann", "web") });
    recording
        .session(Session { host_pid: Some(9001), ..session(1, "ann", "web") })
        .session(session(2, "bob", "cron"));
    recording.statement(statement(1, "SELECT * FROM Émigrés"));
    recording.statement(Statement { engine_ids: vec!["-42".into()], ..statement(2, "UPDATE accounts") });
    for (session, statement, time) in [(1, 1, 1), (2, 2, 10), (3, 1, 100), (0, 0, 1000)] {
        recording.time(key(Work::Call, subject(session, statement, 0), State::OnCpu), time);
    }
    recording
}

fn with(change: impl FnOnce(&mut Filter)) -> Filter {
    let mut filter = Filter::default();
    change(&mut filter);
    filter
}

fn taken(change: impl FnOnce(&mut Filter)) -> i128 {
    milliseconds(fold(&[&three_sessions()], with(change)).unwrap().db_time_s)
}

fn complaint(recording: &Recording, filter: Filter) -> String {
    let error = fold(&[recording], filter).unwrap_err();
    assert!(error.is_usage());
    error.to_string()
}

/// One total in each of these seconds.
fn busy_at(seconds: impl IntoIterator<Item = u64>) -> Recording {
    let mut recording = Recording::new(live_source());
    for second in seconds {
        recording.second(second).time(key(Work::Call, subject(0, 0, 0), State::OnCpu), 1);
    }
    recording
}

fn covered(recording: &Recording, from: &str, to: &str) -> Option<[i128; 2]> {
    match fold(&[recording], between(from, to)) {
        Err(Error::EmptyRange { .. }) => None,
        report => report
            .map(|it| Some([it.from_offset_s, it.to_offset_s].map(|it| milliseconds(it) / 1000)))
            .unwrap(),
    }
}

#[test]
fn a_session_brings_its_workers_by_either_pid() {
    assert_eq!(
        [101, 9001, 102, 103].map(|pid| taken(|it| it.sessions = vec![pid.into()])),
        [101, 101, 10, 100]
    );
}

#[test]
fn values_of_one_flag_add_and_flags_narrow() {
    assert_eq!(taken(|it| it.users = vec!["ann".into(), "bob".into()]), 111);
    assert_eq!(taken(|it| (it.databases, it.applications) = (vec!["shop".into()], vec!["cron".into()])), 10);
    let disjoint = with(|it| (it.users, it.applications) = (vec!["ann".into()], vec!["cron".into()]));
    assert!(fold(&[&three_sessions()], disjoint).unwrap().warnings[0].contains("no time matches"));
}

#[test]
fn a_statement_is_named_by_id_or_text() {
    let values = ["9e3779b97f4a7c15", "9E37", "from émigrés", "-42", "ACCOUNTS"];
    assert_eq!(values.map(|value| taken(|it| it.statements = vec![value.into()])), [101, 101, 101, 10, 10]);
}

#[test]
fn a_value_that_matches_nothing_lists_the_choices() {
    let said = |filter| complaint(&three_sessions(), filter);
    assert_eq!(
        said(with(|it| it.users = vec!["ann".into(), "eve".into()])),
        r#"--user "eve" matches nothing. Choose from: "ann", "bob""#
    );
    assert!(said(with(|it| it.sessions = vec![7.into()])).ends_with("101, 102, 103"));
    assert!(
        said(with(|it| it.statements = vec!["delete".into()]))
            .contains(r#"3c6ef372fe94f82a "UPDATE accounts""#)
    );
    assert!(
        said(between("1m", ""))
            .contains("--from 1m. The input covers 0.0s to 1.0s (2025-06-01T23:59:50+02:00 to")
    );
}

#[test]
fn a_dimension_that_the_source_lacks_is_an_error() {
    let sums = Recording::new(sums_source());
    assert_eq!(
        complaint(&sums, with(|it| it.users = vec!["ann".into()])),
        "--user cannot be used: the Oracle input (AWR report) does not divide its time by user. Leave --user out"
    );
    assert!(complaint(&sums, between("", "5s")).starts_with("--to cannot be used"));
    let clockless = Recording::new(Source { clock: None, ..live_source() });
    assert!(complaint(&clockless, between("03:00", "")).contains("no wall-clock times"));
}

#[test]
fn a_short_recording_across_midnight() {
    let recording = busy_at((0..100).rev());
    for (from, to, expected) in [
        ("5s", "1m30s", Some([5, 90])),
        ("2.4", "4.6", Some([2, 5])),
        ("23:59:55", "00:00:15", Some([5, 25])),
        ("00:01", "", Some([70, 100])),
        ("23:00", "", Some([0, 100])),
        ("23:59", "00:00", Some([0, 10])),
        ("", "03:00", Some([0, 100])),
        ("2025-06-02 00:00", "2025-06-01T22:01Z", Some([10, 70])),
        ("03:00", "", None),
        ("", "23:00", None),
        ("22:00", "23:00", None),
        ("00:01", "00:00:30", None),
        ("9s", "5s", None),
    ] {
        assert_eq!(covered(&recording, from, to), expected, "from {from} to {to}");
    }
}

#[test]
fn a_time_of_day_means_the_day_that_a_long_recording_reaches() {
    let at_hour = |hour: i128| hour * 3600 + 10;
    let day = busy_at((0..24).map(|hour| at_hour(hour) as u64));
    assert_eq!(covered(&day, "22:00", ""), Some([at_hour(22), at_hour(23) + 1]));
    assert_eq!(fold(&[&day], between("22:00", "")).map(|it| milliseconds(it.db_time_s)), Ok(2));
    assert_eq!(covered(&day, "20:00", "21:30"), Some([at_hour(20), at_hour(21) + 1]));
    assert_eq!(covered(&day, "", "22:30"), Some([at_hour(0), at_hour(22) + 1]));
}

#[test]
fn counters_longer_than_the_range_get_a_warning() {
    let mut recording = busy_at(0..60);
    recording.now = Interval::new(START, START + 60 * SECOND);
    recording.counter(Subject::default(), Metric::Executions, 1);
    assert!(fold(&[&recording], between("", "10s")).unwrap().warnings[0].contains("only roughly"));
    assert_eq!(fold(&[&recording], between("", "60s")).unwrap().warnings, [""; 0]);
}
