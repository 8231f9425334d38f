//! The recordings that the tests render.

use waitscope_model::State::{Blocked, OnCpu, RunQueue};
use waitscope_model::Work::{Background, Call, Idle, IdleInTransaction};
use waitscope_model::*;

use crate::recording::*;

/// Tries to act on a terminal and on a page.
pub const HOSTILE: &str = "</script><!--<script>window.attacked=1</script><img src=x onerror=window.attacked=1>\
                           \x1b]0;title\x07\u{9b}2J\x7f\u{202e}gnp.exe 表\"'&amp;";

/// Two minutes of a small shop, with a lock conflict from second 40 to 60.
pub fn shop() -> Recording {
    let mut it = Recording::new(live_source());
    for id in 1..=4 {
        it.session(Session { client: Some(format!("10.0.0.{id}")), ..session(id, "app", "storefront") });
    }
    it.session(Session { host_pid: Some(48211), ..session(5, "analyst", "psql") });
    it.session(Session {
        role: "parallel worker".into(),
        leader_pid: Some(105),
        ..session(6, "analyst", "psql")
    });
    for (id, role) in [(7, "walwriter"), (8, "checkpointer")] {
        it.session(Session { role: role.into(), ..session(id, "", "") });
    }
    it.statement(Statement {
        engine_ids: vec!["-3821749102837465".into()],
        example: Some("UPDATE stock SET quantity = quantity - 2 WHERE item_id = 981".into()),
        ..statement(1, "UPDATE stock SET quantity = quantity - $1 WHERE item_id = $2")
    });
    it.statement(statement(2, "SELECT name, price FROM items WHERE id IN (...)"));
    it.statement(statement(
        3,
        "SELECT c.region, sum(l.amount) AS revenue\n  FROM orders o\n  JOIN order_lines l ON l.order_id = o.id\n  \
         JOIN customers c ON c.id = o.customer_id\n WHERE o.placed_at > now() - $1\n GROUP BY 1",
    ));
    it.label(1, "Lock", "transactionid", WaitKind::Lock).label(2, "IO", "WalSync", WaitKind::Commit);
    it.label(3, "IO", "DataFileRead", WaitKind::Read).label(4, "Activity", "WalWriterMain", WaitKind::Idle);
    let file = Step::File { path: "base/5/16402".into(), relation: Some("order_lines".into()) };
    it.cause(1, &[Step::Device("nvme0n1".into()), Step::Stage(Stage::InDevice), file]);
    let head = party(105, "psql");
    let after = Some(name(9, "SELECT * FROM stock FOR UPDATE"));
    it.cause(2, &[Step::Process(head.clone()), Step::Idle { in_transaction: true, after }]);
    it.second(59);
    hold_up(&mut it, head, "UPDATE stock SET quantity = quantity - $1 WHERE item_id = $2");
    for second in 0..120 {
        it.second(second);
        (1..=4).for_each(|session| storefront_second(&mut it, session, second));
        if second >= 75 {
            (5..=6).for_each(|session| analyst_second(&mut it, session));
        }
        it.waits(key(Background, subject(7, 0, 2), Blocked), 40, Some(20));
        it.latencies(subject(7, 0, 2), [2 * MILLISECOND; 20]);
        it.time(key(Background, subject(7, 0, 0), OnCpu), 3)
            .time(key(Background, subject(7, 0, 4), Blocked), 957);
        it.time(key(Background, subject(8, 0, 4), Blocked), 1000);
        it.counter(Subject::default(), Metric::ProbeNanos, 31 * MILLISECOND);
        it.counter(Subject::default(), Metric::RecorderNanos, 9 * MILLISECOND);
    }
    it.counter(subject(5, 3, 0), Metric::Unfinished, 1).loss(LossKind::ProbeMissed, 2, None);
    it
}

/// A tree of two behind `head`, and a slow call that waited with label 1 and cause 2.
fn hold_up(it: &mut Recording, head: Party, text: &str) {
    let waiter = |pid, behind| Waiter {
        subject: subject(1, 1, 0),
        party: Party { pid: Some(pid), ..head.clone() },
        behind,
        lock: format!("a lock for {text:.12}"),
        statement: Some(name(1, text)),
        statement_age: Some(3 * SECOND),
        wait_age: Some(SECOND),
    };
    it.push(Record::Blocking(Box::new(Blocking {
        at: it.now.end - 1,
        state: Some("idle in transaction".into()),
        state_age: Some(19 * SECOND),
        transaction_age: Some(80 * SECOND),
        statement: Some(name(9, text)),
        command: Some(format!("end {text}")),
        waiters: vec![waiter(101, None), waiter(102, Some(0))],
        head,
        ..Blocking::default()
    })));
    let (start, cause) = (it.now.start, Some(CauseId(2)));
    let asleep = SpanTime {
        label: Some(LabelId(1)),
        state: Some(Blocked),
        cause,
        nanos: 600 * MILLISECOND as i64,
        ..SpanTime::default()
    };
    let awake = SpanTime { state: Some(OnCpu), nanos: 400 * MILLISECOND as i64, ..SpanTime::default() };
    let attributes = vec![(Span::OVER_LIMIT.into(), "1".into())];
    let call = Span {
        interval: it.now,
        subject: subject(1, 1, 0),
        id: 1,
        attributes,
        times: vec![asleep, awake],
        ..Span::default()
    };
    let interval = Interval::new(start + 250 * MILLISECOND, start + 850 * MILLISECOND);
    let wait =
        Span { interval, id: 2, parent: Some(1), kind: SpanKind::Wait, times: vec![asleep], ..call.clone() };
    it.push(Record::Span(Box::new(call))).push(Record::Span(Box::new(wait)));
}

fn storefront_second(it: &mut Recording, session: u32, second: u64) {
    let wobble = ((second * 37 + u64::from(session) * 11) % 53) as i64;
    let locked = if (40..60).contains(&second) && session > 1 { 560 + wobble } else { wobble / 10 };
    let (update, select) = (subject(session, 1, 0), subject(session, 2, 0));
    let times = [
        (key(Call, update, OnCpu), 60 + wobble, None),
        (because(2, key(Call, subject(session, 1, 1), Blocked)), locked, Some(3)),
        (key(Call, subject(session, 1, 2), Blocked), 90 - wobble / 2, Some(50)),
        (key(Call, subject(session, 1, 2), RunQueue), 8, None),
        (key(Call, select, OnCpu), 70 + wobble / 2, None),
        (key(Call, select, RunQueue), if second >= 75 { 60 + wobble } else { 9 }, None),
        (key(Call, subject(session, 0, 0), OnCpu), 1, None),
        (key(IdleInTransaction, subject(session, 0, 0), Blocked), 25, None),
    ];
    for (key, time, waits) in times {
        it.waits(key, time, waits);
    }
    it.time(key(Idle, subject(session, 0, 0), Blocked), 1000 - times.iter().map(|it| it.1).sum::<i64>());
    it.counter(update, Metric::Executions, 50).counter(update, Metric::WalBytes, 41_000);
    it.counter(select, Metric::Executions, 700 + second).counter(select, Metric::BuffersHit, 2900);
    it.latencies(update, (1..=20).map(|call| call * 200_000).chain([locked as u64 * MILLISECOND / 3]));
    it.latencies(select, (1..=20).map(|call| 90_000 + call * call * 500));
}

fn analyst_second(it: &mut Recording, session: u32) {
    let read = |state| key(Call, subject(session, 3, 3), state);
    it.time(key(Call, subject(session, 3, 0), OnCpu), 550);
    it.time(TotalKey { accuracy: Accuracy::Sampled, ..read(OnCpu) }, 50).waits(read(Blocked), 20, Some(10));
    it.waits(because(1, read(Blocked)), 380, Some(900));
    it.counter(subject(session, 3, 0), Metric::BuffersRead, 14_000);
    it.counter(subject(session, 3, 0), Metric::TempBytes, 3 << 20);
}

/// An hour of sums, whose CPU and waits overlap.
pub fn sums_only() -> Recording {
    let mut it = Recording::new(Source { wait_counts: WaitCounts::All, ..sums_source() });
    it.now = Interval::new(START, START + 3600 * SECOND);
    it.label(1, "User I/O", "db file sequential read", WaitKind::Read)
        .statement(statement(1, "BEGIN nightly; END;"));
    it.time(key(Call, subject(0, 0, 0), OnCpu), 4_100_000).time(key(Call, subject(0, 0, 0), None), -90_000);
    it.waits(key(Call, subject(0, 0, 1), Blocked), 5_300_000, Some(12_345_678));
    it.time(TotalKey { breakdown: Breakdown::Statements, ..key(Call, subject(0, 1, 0), OnCpu) }, 3_000_000);
    it.counter(subject(0, 1, 0), Metric::Executions, 4);
    it
}

/// Has `text` in every string that comes from outside, and `size` in every figure.
pub fn foreign(text: &str, size: i64) -> Recording {
    let (owned, some) = (|| text.to_owned(), || Some(text.to_owned()));
    let source = Source { engine: owned(), method: owned(), host: some(), instance: some(), ..live_source() };
    let mut it = Recording::new(source);
    let (pid, host_pid, leader_pid) = (Some(u32::MAX), Some(u32::MAX - 1), Some(1));
    it.session(Session {
        pid,
        host_pid,
        leader_pid,
        role: owned(),
        client: some(),
        database: some(),
        ..session(1, text, text)
    });
    it.statement(Statement {
        example: Some(format!("{text}!")),
        engine_ids: vec![owned()],
        ..statement(1, text)
    });
    it.label(1, text, text, WaitKind::Lock);
    let head = Party { role: owned(), user: some(), client: some(), ..party(u32::MAX, text) };
    let file = Step::File { path: owned(), relation: some() };
    it.cause(2, &[Step::Process(head.clone()), Step::Statement(name(1, text)), Step::Device(owned()), file]);
    it.statement(Statement { callers: vec![name(1, text)], ..statement(2, text) });
    it.time(key(Call, subject(1, 2, 0), OnCpu), 1);
    hold_up(&mut it, head, text);
    for work in [Call, Idle, IdleInTransaction, Background] {
        let key = because(2, key(work, subject(1, 1, 1), Blocked));
        it.push(Record::Total(Total { interval: it.now, key, nanos: size, count: Some(size as u64) }));
    }
    it.counter(subject(1, 1, 0), Metric::Executions, size as u64).latencies(subject(1, 1, 0), [size as u64]);
    it.latencies(subject(1, 1, 1), [size as u64]).loss(LossKind::Damage, 1, Some(text));
    it
}

/// More statements than a page holds, one after another.
pub fn crowd() -> Recording {
    let mut it = Recording::new(live_source());
    for id in 1..=3000 {
        it.statement(statement(id, &format!("SELECT * FROM table_{id}")));
        it.second(id.into()).time(key(Call, subject(0, id, 0), OnCpu), (id * 37 % 900).into());
    }
    it
}

pub fn oracle(fixture: &str) -> waitscope_analysis::Report {
    let path = std::path::Path::new(env!("CARGO_MANIFEST_DIR")).join("../../testdata/oracle").join(fixture);
    let mut fold = waitscope_analysis::Fold::new(waitscope_analysis::Filter::default(), true);
    waitscope_import::read(&path, waitscope_import::Resolution::Finest, &mut |record| fold.add(record))
        .unwrap();
    fold.finish().unwrap()
}
