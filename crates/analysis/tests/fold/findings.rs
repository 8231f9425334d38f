//! Findings from made-up records, for the mixtures and sources that no live test has.

use waitscope_analysis::{Filter, Report};
use waitscope_model::State::{Blocked, OnCpu, RunQueue};
use waitscope_model::Work::Call;
use waitscope_model::*;

use crate::milliseconds;
use crate::recording::*;

const LOCK: u32 = 1;
const SYNC: u32 = 2;
const READ: u32 = 3;

/// One second, unless more are added.
fn server() -> Recording {
    let mut it = Recording::new(live_source());
    it.session(session(1, "app", "web"))
        .statement(statement(1, "UPDATE t"))
        .statement(statement(2, "SELECT u"));
    it.label(LOCK, "Lock", "transactionid", WaitKind::Lock).label(SYNC, "IO", "WalSync", WaitKind::Commit);
    it.label(READ, "IO", "DataFileRead", WaitKind::Read);
    it
}

fn blocked(cause: u32, statement: u32, label: u32) -> TotalKey {
    because(cause, key(Call, subject(1, statement, label), Blocked))
}

fn device(name: &str) -> [Step; 2] {
    [Step::Device(name.into()), Step::Stage(Stage::InDevice)]
}

fn outline(report: &Report) -> Vec<(&str, i128, Option<&str>)> {
    report.findings.iter().map(|it| (it.kind, milliseconds(it.seconds), it.culprit.as_deref())).collect()
}

#[test]
fn lock_waits_go_to_whatever_held_up_their_holder() {
    let mut it = server();
    let holder = Step::Process(party(7, "batch"));
    let sync = Step::Wait { name: "WalSync".into(), class: "IO".into(), kind: WaitKind::Commit };
    it.cause(1, &device("vdb")).cause(2, &[&[holder.clone(), sync][..], &device("vdb")].concat());
    it.cause(3, &[holder.clone(), Step::RunQueue, Step::CpuQuota("/pod".into())]);
    it.cause(4, &[holder, Step::RunQueue, Step::OwnLoad]);
    it.waits(blocked(1, 1, SYNC), 900, Some(30)).time(blocked(2, 1, LOCK), 5000);
    it.time(blocked(3, 1, LOCK), 2000).time(blocked(4, 1, LOCK), 1000);
    assert_eq!(
        outline(&it.report()),
        [
            ("commit", 5900, Some("device vdb")),
            ("cpu-throttle", 2000, Some("CPU quota of cgroup /pod")),
            ("lock", 1000, Some("session 7 (batch)"))
        ]
    );
    assert!(it.report().findings[2].evidence[0].starts_with("In all, the waits for it took 8.00 s"));
}

#[test]
fn a_device_is_slow_by_itself_or_beside_a_peer() {
    let kind = |peer_waits| {
        let mut it = server();
        it.cause(1, &device("sda")).cause(2, &device("sdb"));
        it.waits(blocked(1, 2, READ), 2000, Some(1000)).waits(blocked(2, 1, READ), 100, Some(peer_waits));
        it.report().findings[0].kind
    };
    assert_eq!([kind(1000), kind(60)], ["slow-device", "disk-read"]);
}

#[test]
fn steal_and_swap_are_told_from_a_shortage_of_cpus() {
    let mut it = server();
    it.cause(1, &[Step::Steal]).cause(2, &[Step::OwnLoad]).cause(3, &[Step::Memory(Shortage::Swap)]);
    let queued = |cause| because(cause, key(Call, subject(1, 1, 0), RunQueue));
    it.time(queued(1), 3000).time(queued(2), 2000).time(blocked(3, 1, 0), 1000);
    let expected = [
        ("cpu-queue", 3000, Some("hypervisor steal")),
        ("cpu-queue", 2000, None),
        ("memory", 1000, Some("swap")),
    ];
    assert_eq!(outline(&it.report()), expected);
}

#[test]
fn a_heavy_statement_answers_for_the_queue_that_it_makes() {
    let mut it = server();
    it.cause(1, &[Step::OwnLoad]);
    for (statement, cpu, executions) in [(1, 3000, 2), (2, 1000, 9000)] {
        it.time(key(Call, subject(1, statement, 0), OnCpu), cpu).counter(
            subject(1, statement, 0),
            Metric::Executions,
            executions,
        );
    }
    it.time(because(1, key(Call, subject(1, 2, 0), RunQueue)), 2000);
    let report = it.report();
    assert_eq!((report.findings[0].kind, milliseconds(report.findings[0].seconds)), ("cpu", 3000 + 1500));
    assert!(report.findings[0].text.contains("UPDATE t"));
}

#[test]
fn a_light_load_raises_no_alarm_whatever_it_is_made_of() {
    let mut it = server();
    it.cause(1, &device("vda"));
    for second in 0..60 {
        it.second(second).waits(blocked(1, 1, SYNC), 150, Some(100)).waits(
            blocked(1, 2, READ),
            80,
            Some(200),
        );
        it.time(key(Call, subject(1, 2, 0), OnCpu), 300).counter(subject(1, 2, 0), Metric::Executions, 900);
        it.time(key(Call, subject(1, 1, LOCK), Blocked), 5);
    }
    assert_eq!(outline(&it.report()), []);
}

#[test]
fn a_hang_is_among_the_five_however_small_it_still_is() {
    let mut it = server();
    for id in 1..=6 {
        it.cause(id, &device(&format!("sd{id}"))).waits(blocked(id, 2, READ), 9000, Some(10));
    }
    it.cause(7, &[Step::Process(party(7, "batch"))]).time(blocked(7, 1, LOCK), 100);
    let waiters = vec![Waiter { wait_age: Some(60 * SECOND), ..Waiter::default() }];
    let tree = Blocking { at: it.now.end - 1, head: party(7, "batch"), waiters, ..Blocking::default() };
    let report = it.push(Record::Blocking(Box::new(tree))).report();
    let kinds: Vec<_> = report.findings.iter().map(|it| it.kind).collect();
    assert_eq!(kinds, ["slow-device", "slow-device", "slow-device", "slow-device", "lock"]);
}

#[test]
fn a_source_with_only_sums_gets_findings_too() {
    let mut it = Recording::new(Source { wait_counts: WaitCounts::All, ..sums_source() });
    it.label(1, "Commit", "log file sync", WaitKind::Commit).statement(statement(1, "BEGIN settle; END;"));
    it.waits(key(Call, subject(0, 0, 1), None), 3000, Some(100))
        .time(key(Call, subject(0, 0, 0), OnCpu), 2000);
    it.time(TotalKey { breakdown: Breakdown::Statements, ..key(Call, subject(0, 1, 0), OnCpu) }, 1500);
    let report = it.report();
    assert_eq!(outline(&report), [("commit", 3000, None), ("cpu", 2000, None)]);
    assert_eq!(report.findings[1].statements[0].text, "BEGIN settle; END;");
}

#[test]
fn a_recursive_statement_is_counted_once_in_its_inclusive_time() {
    let mut it = server();
    let [outer, inner] = [name(1, "UPDATE t"), name(2, "SELECT u")];
    it.statement(Statement { id: StatementId(3), callers: vec![outer.clone()], ..statement(2, "SELECT u") });
    it.statement(Statement { id: StatementId(4), callers: vec![outer, inner], ..statement(1, "UPDATE t") });
    for (statement, time) in [(1, 100), (2, 200), (3, 400), (4, 800)] {
        it.time(key(Call, subject(1, statement, 0), OnCpu), time);
    }
    let figures = |it: &waitscope_analysis::StatementReport| [it.seconds, it.inclusive_s].map(milliseconds);
    assert_eq!(it.report().statements.iter().map(figures).collect::<Vec<_>>(), [[900, 1300], [600, 1400]]);
    let filtered = fold(&[&it], Filter { statements: vec!["UPDATE".into()], ..Filter::default() }).unwrap();
    assert_eq!(milliseconds(filtered.db_time_s), 1300);
}

#[test]
fn one_stall_of_a_quick_device_is_not_called_its_usual_speed() {
    let text = |stall: i64, open| {
        let mut it = server();
        it.cause(1, &device("vdb")).waits(blocked(1, 1, SYNC), 3300, Some(400));
        let (label, cause, nanos) = (Some(LabelId(SYNC)), Some(CauseId(1)), stall * MILLISECOND as i64);
        let times = vec![SpanTime {
            label,
            state: Some(Blocked),
            cause,
            nanos,
            count: Some(1),
            ..SpanTime::default()
        }];
        it.push(Record::Span(Box::new(Span {
            interval: it.now,
            subject: subject(1, 1, 0),
            open,
            times,
            ..Span::default()
        })));
        it.report().findings[0].text.clone()
    };
    assert!(text(3050, false).contains("one wait took 3.05 s"));
    assert!(text(3050, true).contains("had not ended after 3.05 s"));
    assert!(text(300, false).contains("a write or flush takes 8.25 ms"));
}

#[test]
fn a_small_head_is_named_and_the_backwash_of_a_large_one_is_not() {
    let report = |small: Party, victim| {
        let mut it = server();
        it.cause(1, &[Step::Process(party(7, "batch"))]).cause(2, &[Step::Process(small)]);
        it.time(blocked(1, 1, LOCK), 9000).time(blocked(2, victim, LOCK), 800);
        it.report()
    };
    let various = || Party { pid: None, ..party(0, "web") };
    assert_eq!(outline(&report(party(8, "web"), 1))[1], ("lock", 800, Some("session 8 (web)")));
    assert_eq!([1, 2].map(|victim| report(various(), victim).findings.len()), [1, 2]);
}

#[test]
fn a_sleep_is_said_when_it_is_most_of_db_time_and_hides_no_other_finding() {
    const SLEEP: u32 = 4;
    let report = |slept, locked| {
        let mut it = server();
        it.label(SLEEP, "Timeout", "PgSleep", WaitKind::Sleep).cause(1, &[Step::Process(party(7, "batch"))]);
        it.waits(key(Call, subject(1, 2, SLEEP), Blocked), slept, Some(20)).time(blocked(1, 1, LOCK), locked);
        it.report()
    };
    let lock = ("lock", 600, Some("session 7 (batch)"));
    assert_eq!(outline(&report(20_000, 600)), [("sleep", 20_000, None), lock]);
    assert_eq!(outline(&report(900, 600)), [lock]);
    assert_eq!(outline(&report(50, 1)), []);
    let alone = report(200, 1).findings.remove(0);
    assert!(alone.text.contains("SELECT u") && alone.evidence.concat().contains("PgSleep"), "{alone:?}");
}
