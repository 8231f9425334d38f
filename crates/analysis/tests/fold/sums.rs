//! Which row, statement and session each record counts toward.

use waitscope_analysis::{Part, Seconds};
use waitscope_model::State::{Blocked, OnCpu, RunQueue};
use waitscope_model::Work::{Background, Call, Idle, IdleInTransaction};
use waitscope_model::*;

use crate::recording::*;
use crate::{milliseconds, outline};

fn parts(parts: &[Part]) -> Vec<(&str, i128, bool)> {
    parts.iter().map(|part| (part.name.as_str(), milliseconds(part.seconds), part.estimated)).collect()
}

#[test]
fn unlabelled_time_is_named_by_its_state() {
    let mut recording = Recording::new(live_source());
    for (state, time) in [(Some(OnCpu), 4), (Some(RunQueue), 3), (Some(Blocked), 2), (None, -1)] {
        recording.time(key(Call, subject(0, 0, 0), state), time);
    }
    let report = recording.time(key(Call, subject(7, 7, 7), OnCpu), 1).report();
    assert_eq!(
        outline(&report.profile),
        [
            ("CPU", 4),
            ("CPU queue", 3),
            ("Blocked, no wait event", 2),
            ("Unknown wait event", 1),
            ("Unaccounted", -1)
        ]
    );
    assert!(report.profile.iter().all(|row| row.count.is_none()));
    assert_eq!(
        (report.statements[0].text.as_str(), report.statements[0].seconds),
        ("(no statement)", report.db_time_s)
    );
}

#[test]
fn a_wait_splits_into_parts_and_causes() {
    let read = |state| key(Call, subject(0, 0, 1), state);
    let mut recording = Recording::new(live_source());
    recording.label(1, "IO", "DataFileRead", WaitKind::Read).waits(read(Blocked), 20, Some(3));
    recording.time(TotalKey { accuracy: Accuracy::Sampled, ..read(OnCpu) }, 5);
    assert_eq!(recording.report().profile[0].parts[0].parts, []);

    recording.cause(1, &[Step::Device("vdb".into())]);
    recording.waits(because(1, read(Blocked)), 30, Some(4));
    let row = &recording.report().profile[0];
    assert_eq!((row.count, row.estimated), (Some(7), true));
    assert_eq!(parts(&row.parts), [("blocked", 50, false), ("on CPU", 5, true)]);
    assert_eq!(parts(&row.parts[0].parts), [("device vdb", 30, false), ("unknown", 20, false)]);
}

#[test]
fn idle_and_background_time_stay_out_of_db_time() {
    let mut recording = Recording::new(live_source());
    recording
        .session(session(1, "ann", "web"))
        .session(Session { role: "walwriter".into(), ..session(2, "", "") });
    recording.label(1, "Client", "ClientRead", WaitKind::Network).label(
        2,
        "Activity",
        "Main",
        WaitKind::Idle,
    );
    for (work, label, time) in
        [(Idle, 0, 40), (IdleInTransaction, 0, 30), (Idle, 1, 20), (IdleInTransaction, 1, 10)]
    {
        recording.time(key(work, subject(1, 0, label), Blocked), time);
    }
    recording
        .time(key(Background, subject(2, 0, 2), Blocked), 900)
        .time(key(Background, subject(2, 0, 2), OnCpu), 7);
    let report = recording.report();
    assert_eq!((report.db_time_s, report.statements.len()), (Seconds(0), 0));
    assert_eq!(
        outline(&report.idle),
        [("idle", 40), ("idle in transaction", 30), ("ClientRead", 20), ("ClientRead (in transaction)", 10)]
    );
    let [session] = &report.sessions[..] else { panic!("{:?}", report.sessions) };
    assert_eq!([session.idle_s, session.idle_in_transaction_s.unwrap()].map(milliseconds), [100, 40]);
    let role = &report.background_roles[0];
    assert_eq!((role.processes, milliseconds(role.seconds), milliseconds(role.busy_s)), (Some(1), 907, 7));
}

#[test]
fn a_connection_is_one_session_under_all_its_names() {
    let mut recording = Recording::new(live_source());
    recording
        .session(session(1, "ann", "web"))
        .session(Session { id: SessionId(2), ..session(1, "ann", "cron") });
    for (second, session) in [(5, 1), (3, 2), (0, 1)] {
        recording.second(second).time(key(Call, subject(session, 0, 0), OnCpu), 10);
        recording.counter(subject(session, 0, 0), Metric::Executions, 2);
    }
    let [session] = &recording.report().sessions[..] else { panic!("not one session") };
    assert_eq!((session.application.as_deref(), session.executions), (Some("web"), Some(6)));
    assert_eq!(session.applications, ["web", "cron"]);
}

#[test]
fn a_statement_has_what_was_counted_and_no_more() {
    let mut recording = Recording::new(live_source());
    recording.label(1, "IO", "Read", WaitKind::Read);
    for id in ["-7", "8"] {
        recording.statement(Statement {
            engine_ids: vec![id.into()],
            truncated: true,
            ..statement(1, "select")
        });
    }
    let select = subject(0, 1, 0);
    recording
        .time(key(Call, select, OnCpu), 100)
        .latencies(select, [5, 6, 7])
        .latencies(subject(0, 1, 1), [99]);
    recording.counter(select, Metric::Executions, 3).counter(select, Metric::Unfinished, 1);
    let report =
        recording.counter(select, Metric::WalBytes, 0).counter(select, Metric::HiddenExecutions, 2).report();
    let it = &report.statements[0];
    assert_eq!(
        (it.id.as_str(), it.query_id.as_deref(), it.query_ids.len()),
        ("9e3779b97f4a7c15", Some("-7"), 2)
    );
    assert_eq!((it.executions, it.wal_bytes, it.temp_bytes), (Some(3), Some(0), None));
    assert_eq!(it.per_execution_s.map(milliseconds), Some(25));
    assert_eq!(it.latency.as_ref().map(|it| (it.p50_s.0, it.max_s.0)), Some((6, 7)));
    assert!(
        report.warnings[0].contains("pipelined") && report.warnings[1].contains("track_activity_query_size")
    );
}

#[test]
fn spans_samples_and_losses_add_neither_time_nor_range() {
    let mut recording = Recording::new(live_source());
    recording.push(Record::Sample(Sample {
        at: START,
        subject: subject(0, 0, 0),
        stack: StackId(1),
        ..Sample::default()
    }));
    assert!(recording.report().warnings[0].contains("no totals"));

    recording.time(key(Call, subject(0, 0, 0), OnCpu), 500).second(60).loss(
        LossKind::Damage,
        1,
        Some("Cut off."),
    );
    recording.push(Record::Span(Box::new(Span {
        interval: Interval::new(0, START),
        subject: subject(0, 0, 0),
        id: 1,
        parent: None,
        kind: SpanKind::Call,
        times: Vec::new(),
        open: false,
        waker: None,
        attributes: Vec::new(),
    })));
    let report = recording.report();
    assert_eq!([report.db_time_s, report.duration_s].map(milliseconds), [500, 1000]);
    assert_eq!((report.average_active_sessions, report.cost), (Some(0.5), None));
    assert_eq!(report.warnings, ["Cut off."]);
}

#[test]
fn cost_is_a_share_of_all_cpus() {
    let mut recording = Recording::new(live_source());
    for second in 0..2 {
        recording.second(second).time(key(Call, subject(0, 0, 0), OnCpu), 1).loss(
            LossKind::BufferFull,
            3,
            None,
        );
        recording.counter(Subject::default(), Metric::ProbeNanos, 30 * MILLISECOND);
        recording.counter(Subject::default(), Metric::RecorderNanos, 10 * MILLISECOND);
    }
    let report = recording.loss(LossKind::Untracked, 5, None).report();
    let cost = report.cost.unwrap();
    assert_eq!((milliseconds(cost.cpu_s), cost.machine_percent, cost.lost_events), (80, Some(1.0), 6));
    assert_eq!(
        report.warnings,
        [LossKind::BufferFull.explain(6).unwrap(), LossKind::Untracked.explain(5).unwrap()]
    );
    assert_eq!(fold(&[&recording], between("1s", "")).unwrap().cost.unwrap().lost_events, 3);
}
