//! Several sources and files in one report.

use waitscope_analysis::{Error, Filter};
use waitscope_model::State::{Blocked, OnCpu};
use waitscope_model::Work::Call;
use waitscope_model::*;

use crate::recording::*;
use crate::{milliseconds, outline};

fn one_read(source: Source, id: u32, second: u64, count: Option<u64>) -> Recording {
    let mut recording = Recording::new(source);
    recording
        .label(id, "IO", "Read", WaitKind::Read)
        .statement(Statement { id: StatementId(id), ..statement(1, "select") });
    recording.second(second).waits(key(Call, subject(0, id, id), Blocked), 100, count);
    recording
}

#[test]
fn sources_merge_by_label_and_fingerprint() {
    let (with_states, without) =
        (one_read(live_source(), 1, 0, Some(2)), one_read(sums_source(), 5, 0, None));
    assert_eq!(without.report().profile[0].parts, []);

    let report = fold(&[&with_states, &without], Filter::default()).unwrap();
    assert_eq!((outline(&report.profile), report.statements.len()), (vec![("Read", 200)], 1));
    let parts: Vec<_> = report.profile[0].parts.iter().map(|part| part.name.as_str()).collect();
    assert_eq!(parts, ["blocked", "state unknown"]);
    assert_eq!(report.profile[0].count, None, "half of the waits were not counted");
    assert!(report.timeline.is_none() && report.from.is_none());
}

#[test]
fn a_statement_breakdown_is_listed_but_not_added() {
    let mut recording = Recording::new(sums_source());
    recording.statement(statement(1, "begin nightly; end;")).time(key(Call, subject(0, 0, 0), OnCpu), 100);
    assert_eq!(recording.report().statements[0].text, "(no statement)");

    recording.time(TotalKey { breakdown: Breakdown::Statements, ..key(Call, subject(0, 1, 0), OnCpu) }, 130);
    let report = recording.report();
    let statements: Vec<_> = report.statements.iter().map(|it| milliseconds(it.seconds)).collect();
    assert_eq!((milliseconds(report.db_time_s), statements), (100, vec![130]));
    assert!(!report.statements_sum_to_db_time && report.sessions.is_empty());
}

#[test]
fn the_same_part_of_a_recording_twice_is_refused() {
    let [early, late] = [0, 60].map(|second| one_read(live_source(), 1, second, None));
    let report = fold(&[&late, &early], Filter::default()).unwrap();
    assert_eq!(
        [report.db_time_s, report.duration_s, report.to_offset_s].map(milliseconds),
        [200, 2000, 61_000]
    );
    assert_eq!((report.sources.len(), report.warnings.len()), (1, 0));

    let error = fold(&[&early, &late, &early], Filter::default()).unwrap_err();
    assert_eq!((error.is_usage(), error), (false, Error::Duplicate { first: 1, second: 3 }));
}

#[test]
fn a_night_that_the_recorder_left_out_does_not_thin_the_averages() {
    let mut recording = one_read(live_source(), 1, 0, None);
    recording.now = Interval::new(START + SECOND, START + 30_000 * SECOND);
    recording.loss(LossKind::Suspension, 1, Some("It was stopped."));
    recording.second(30_000).time(key(Call, subject(0, 1, 1), Blocked), 900);
    for (from, length, sessions) in [("", 2000, 0.5), ("1h", 1000, 0.9)] {
        let report = fold(&[&recording], between(from, "")).unwrap();
        assert_eq!(milliseconds(report.duration_s), length);
        assert_eq!(report.average_active_sessions, Some(sessions));
    }
}

#[test]
fn two_recorders_on_one_instance_get_a_warning() {
    let [first, second] = [1, 2].map(|id| one_read(Source { id, ..live_source() }, 1, 0, None));
    assert!(fold(&[&first, &second], Filter::default()).unwrap().warnings[0].contains("counted twice"));
}

#[test]
fn offsets_need_the_oldest_file_first() {
    let early = one_read(live_source(), 1, 0, None);
    let late = one_read(Source { id: 2, start: START + 60 * SECOND, ..live_source() }, 1, 60, None);
    assert_eq!(milliseconds(fold(&[&early, &late], between("30s", "")).unwrap().from_offset_s), 60_000);
    assert_eq!(fold(&[&late, &early], between("30s", "")).unwrap_err(), Error::InputsOutOfOrder);

    let timeline = fold(&[&late, &early], Filter::default()).unwrap().timeline.unwrap();
    assert_eq!(timeline.edges[0].argument.as_deref(), Some("2025-06-01T21:59:50Z"));
}

#[test]
fn time_counts_without_its_source_but_nothing_is_an_error() {
    let mut recording = one_read(live_source(), 1, 0, None);
    recording.records.remove(0);
    assert_eq!(outline(&recording.report().profile), [("Read", 100)]);
    assert_eq!(fold(&[], Filter::default()).unwrap_err(), Error::NoSource);
}
