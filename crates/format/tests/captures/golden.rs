//! Stored captures must open in every later release. If this fails, fix the model or the reader;
//! never write the file again.

use waitscope_format::Resolution;
use waitscope_model::*;

use crate::fixtures::*;

const V1: &[u8] = include_bytes!("../../../../testdata/captures/v1-all-kinds.wsc");

#[test]
fn version_1_reads_as_it_was_written() {
    let timed = [totals(), counters(), histograms(), events(), losses(), vec![blocking()]];
    let expected = [vec![described_source()], entities(), timed.concat()].concat();
    assert_eq!(read(V1, Resolution::Finest), expected);
    assert_eq!(sums(&read(V1, Resolution::Segments)), sums(&expected));
}

const SUBJECT: Subject =
    Subject { session: Some(SessionId(1)), statement: Some(StatementId(2)), label: Some(LabelId(0)) };

fn described_source() -> Record {
    use Dimension::*;
    Record::from(Source {
        id: 0xfeed_0000_0000_0001,
        method: "live, light".into(),
        host: Some("db1".into()),
        boot_id: Some("5c1f".into()),
        kernel: Some("6.1.0".into()),
        cpus: Some(8),
        engine: "PostgreSQL".into(),
        engine_version: Some("17.2".into()),
        instance: Some("/srv/pg".into()),
        start: START,
        clock: Some(ClockAnchor {
            monotonic: 17,
            unix_nanos: 1_700_000_000_000_000_000,
            utc_offset_seconds: -3600,
        }),
        dimensions: vec![Time, Session, User, Database, Application, Statement, State],
        wait_counts: WaitCounts::Blocked,
        ..Source::default()
    })
}

fn procedure() -> StatementName {
    StatementName { fingerprint: 77, text: "CALL nightly()".into() }
}

fn party() -> Party {
    Party {
        pid: Some(72),
        role: "client backend".into(),
        is_session: true,
        user: Some("batch".into()),
        application: Some("cron".into()),
        client: Some("[local]".into()),
        prepared: None,
    }
}

fn ways() -> Vec<Vec<Step>> {
    use Step::*;
    let on_disk = |stage| {
        vec![
            Device("vda".into()),
            Stage(stage),
            File { path: "base/5/16384".into(), relation: Some("orders".into()) },
        ]
    };
    let by_session = |doing: &[Step]| [&[Process(party()), Statement(procedure())], doing].concat();
    let prepared = Party { prepared: Some("t1".into()), ..Party::default() };
    let throttled =
        waitscope_model::Stage::Throttled { cgroup: "/db".into(), limit: "50 reads a second".into() };
    let stages = [
        throttled,
        waitscope_model::Stage::Queued,
        waitscope_model::Stage::InDevice,
        waitscope_model::Stage::FileSystem,
    ];
    let alone = [Network, Timer, Program("gzip".into()), OwnLoad, CpuQuota("/db".into()), Steal, IdleCpu];
    let mut ways = vec![
        vec![Process(party()), Idle { in_transaction: true, after: Some(procedure()) }],
        by_session(&[OnCpu]),
        by_session(&[RunQueue]),
        by_session(&[
            Wait { name: "Event0".into(), class: "IO".into(), kind: WaitKind::Lock },
            Process(prepared),
        ]),
        vec![Mount { path: "/srv".into(), file_system: "nfs4".into() }],
    ];
    ways.extend(stages.map(on_disk));
    ways.extend([Shortage::PageFault, Shortage::Swap, Shortage::Reclaim].map(|it| vec![Memory(it)]));
    ways.extend(alone.map(|step| vec![step]));
    ways
}

fn blocking() -> Record {
    let waiter = |behind| Waiter {
        subject: SUBJECT,
        party: Party { pid: Some(71), ..party() },
        behind,
        lock: "ShareLock on transaction 900".into(),
        statement: Some(procedure()),
        statement_age: Some(4),
        wait_age: Some(3),
    };
    Record::Blocking(Box::new(Blocking {
        at: START + 9,
        head: party(),
        database: Some("shop".into()),
        state: Some("idle in transaction".into()),
        state_age: Some(5),
        transaction_age: Some(6),
        statement: Some(procedure()),
        command: Some("SELECT pg_terminate_backend(72);".into()),
        waiters: vec![waiter(None), waiter(Some(0))],
        omitted: 2,
    }))
}

fn entities() -> Vec<Record> {
    use WaitKind::*;
    let session = Entity::Session(Session {
        id: SessionId(1),
        connection: 9,
        pid: Some(71),
        host_pid: Some(4071),
        role: "parallel worker".into(),
        leader_pid: Some(70),
        user: Some("zoë".into()),
        database: Some("shop".into()),
        client: Some("192.0.2.7".into()),
        application: Some("psql".into()),
        ..Session::default()
    });
    let statement = Entity::Statement(Statement {
        id: StatementId(2),
        fingerprint: u64::MAX,
        text: "SELECT ?".into(),
        truncated: true,
        placeholder: false,
        example: Some("SELECT 1".into()),
        engine_ids: vec!["-42".into()],
        callers: vec![procedure()],
    });
    let kinds = [Lock, Latch, Commit, Read, Write, Network, Process, Sleep, Idle, Other];
    let labels = (0..).zip(kinds).map(|(id, kind)| {
        Entity::Label(Label { id: LabelId(id), name: format!("Event{id}"), class: "IO".into(), kind })
    });
    let causes = (0..).zip(ways()).map(|(id, steps)| Entity::Cause(Cause { id: CauseId(id), steps }));
    let stack = Entity::Stack(Stack {
        id: StackId(4),
        frames: vec!["main".into(), "ExecScan".into()],
        ..Stack::default()
    });
    [session, statement].into_iter().chain(labels).chain(causes).chain([stack]).map(Record::from).collect()
}

fn totals() -> Vec<Record> {
    use {Accuracy::*, State::*, Work::*};
    let keys = [
        (Call, None, None, Exact, Breakdown::Main),
        (Call, Some(OnCpu), None, Sampled, Breakdown::Statements),
        (Call, Some(RunQueue), None, Inferred, Breakdown::Main),
        (Call, Some(Blocked), Some(CauseId(6)), Exact, Breakdown::Main),
        (Call, Some(Blocked), Some(CauseId(0)), Exact, Breakdown::Main),
        (Idle, Some(Blocked), Some(CauseId(12)), Exact, Breakdown::Main),
        (IdleInTransaction, Some(Blocked), Some(CauseId(13)), Exact, Breakdown::Main),
        (Background, Some(Blocked), Some(CauseId(9)), Exact, Breakdown::Main),
    ];
    let total = |(index, (work, state, cause, accuracy, breakdown)): (i64, _)| {
        let key = TotalKey { subject: SUBJECT, work, state, cause, accuracy, breakdown };
        Record::Total(Total {
            interval: second(0),
            key,
            nanos: index * 1_000_003,
            count: index.try_into().ok(),
        })
    };
    (-1..).zip(keys).map(total).collect()
}

fn counters() -> Vec<Record> {
    use Metric::*;
    let metrics = [
        Executions,
        Unfinished,
        HiddenExecutions,
        BuffersHit,
        BuffersRead,
        TempBytes,
        WalBytes,
        ProbeNanos,
        RecorderNanos,
    ];
    let counter =
        |(value, metric)| Record::Counter(Counter { interval: second(0), subject: SUBJECT, metric, value });
    (0..).zip(metrics).map(counter).collect()
}

fn histograms() -> Vec<Record> {
    let distributions = [
        Distribution {
            bounds: Bounds::LogLinear,
            buckets: vec![(5, 2), (40, 1)],
            extremes: Some((5, 48)),
            time: TimeSum::Unknown,
        },
        Distribution {
            bounds: Bounds::Listed(vec![0, 10, 20]),
            buckets: vec![(1, 3)],
            ..Distribution::default()
        },
    ];
    distributions
        .map(|distribution| Record::Histogram(Histogram::new(second(1), SUBJECT, distribution)))
        .into()
}

fn events() -> Vec<Record> {
    let spans =
        (0..).zip([SpanKind::Call, SpanKind::Wait, SpanKind::SystemCall, SpanKind::Io]).map(|(id, kind)| {
            Record::Span(Box::new(Span {
                interval: second(2),
                subject: SUBJECT,
                id,
                parent: id.checked_sub(1),
                kind,
                open: id == 0,
                waker: Some(SessionId(1)),
                attributes: vec![("bytes".into(), "8192".into())],
                times: vec![SpanTime {
                    label: Some(LabelId(0)),
                    state: Some(State::Blocked),
                    cause: Some(CauseId(1)),
                    accuracy: Accuracy::Inferred,
                    nanos: SECOND as i64,
                    count: Some(1),
                }],
            }))
        });
    spans
        .chain([Record::Sample(Sample {
            at: START + 5,
            subject: SUBJECT,
            stack: StackId(4),
            ..Sample::default()
        })])
        .collect()
}

fn losses() -> Vec<Record> {
    use LossKind::*;
    let counted =
        [BufferFull, WaitTableFull, TaskTableFull, StatementTableFull, ProbeMissed, UnreadableMemory];
    let others = [UncountedExecutions, Untracked, CostLimit, Restart, Damage, Incomplete, SlowCallsDropped];
    let loss = |kind, note: Option<&str>| {
        Record::Loss(Loss { interval: second(3), kind, count: 2, note: note.map(Into::into) })
    };
    [&counted.map(|kind| loss(kind, None))[..], &others.map(|kind| loss(kind, Some("A note.")))].concat()
}
