//! Made-up sources, small enough to add up by hand. Times are in milliseconds.

use waitscope_format::Writer;
use waitscope_model::State::{Blocked, OnCpu, RunQueue};
use waitscope_model::Work::{Call, Idle};
use waitscope_model::*;

use crate::recording::*;

pub fn capture(recording: &Recording) -> Vec<u8> {
    capture_and_total_ends(recording).0
}

/// Each total gets a chunk of its own. The offsets are where those chunks end.
pub fn capture_and_total_ends(recording: &Recording) -> (Vec<u8>, Vec<usize>) {
    let mut writer = Writer::new(Vec::new()).unwrap();
    let mut ends = Vec::new();
    for record in &recording.records {
        writer.write(record.clone()).unwrap();
        if matches!(record, Record::Total(_)) {
            writer.flush().unwrap();
            ends.push(writer.bytes_written() as usize);
        }
    }
    (writer.finish().unwrap(), ends)
}

fn interval(from: u64, to: u64) -> Interval {
    Interval::new(START + from * MILLISECOND, START + to * MILLISECOND)
}

/// Like an Oracle SQL trace of ten seconds:
///
/// ```text
/// 0 to 6000       a PL/SQL block: 2500 of CPU, 500 unexplained, and 3000 in its child
///   1000 to 4000    a recursive query: 1750 of CPU and 2000 of waiting, which is 750 too many
///     1500 to 3500    its one read
/// 6000 to 10000   waiting for the client
/// ```
pub fn nested_calls() -> Recording {
    let mut recording = Recording::new(Source {
        method: "SQL trace".into(),
        dimensions: vec![Dimension::Time, Dimension::Session, Dimension::Statement],
        wait_counts: WaitCounts::All,
        ..sums_source()
    });
    recording
        .session(session(1, "app", "nightly"))
        .statement(statement(1, "BEGIN settle; END;"))
        .statement(statement(2, "SELECT total FROM orders"))
        .label(1, "User I/O", "db file sequential read", WaitKind::Read)
        .label(2, "Idle", "SQL*Net message from client", WaitKind::Network);
    let (block, query, read) = (subject(1, 1, 0), subject(1, 2, 0), subject(1, 2, 1));
    for (id, parent, kind, subject, interval) in [
        (1, None, SpanKind::Call, block, interval(0, 6000)),
        (2, Some(1), SpanKind::Call, query, interval(1000, 4000)),
        (3, Some(2), SpanKind::Wait, read, interval(1500, 3500)),
    ] {
        let span = Span { interval, subject, id, parent, kind, ..Span::default() };
        recording.push(Record::Span(Box::new(span)));
    }
    recording.now = interval(0, 6000);
    recording.time(key(Call, block, OnCpu), 2500).time(key(Call, block, None), 500);
    recording.counter(block, Metric::Executions, 1);
    recording.now = interval(1000, 4000);
    recording.time(key(Call, query, OnCpu), 1750).time(key(Call, query, None), -750);
    recording.waits(key(Call, read, None), 2000, Some(1)).counter(query, Metric::Executions, 1);
    recording.now = interval(6000, 10_000);
    recording.waits(key(Idle, subject(1, 0, 2), None), 4000, Some(1));
    recording
}

/// Like an AWR report of an hour with 100 s of DB time. A block's figure includes the query that it
/// runs, so the statements come to 150 s.
pub fn sums_only() -> Recording {
    let mut recording = Recording::new(Source { wait_counts: WaitCounts::All, ..sums_source() });
    let by_statement =
        |id| TotalKey { breakdown: Breakdown::Statements, ..key(Call, subject(0, id, 0), OnCpu) };
    recording.now = interval(0, 3_600_000);
    recording
        .label(1, "Commit", "log file sync", WaitKind::Commit)
        .time(key(Call, subject(0, 0, 0), OnCpu), 60_000)
        .waits(key(Call, subject(0, 0, 1), None), 30_000, Some(6000))
        .time(key(Call, subject(0, 0, 0), None), 10_000)
        .statement(statement(1, "BEGIN settle; END;"))
        .statement(statement(2, "SELECT total FROM orders"))
        .time(by_statement(1), 80_000)
        .time(by_statement(2), 70_000);
    recording
}

/// Ten samples a second for two seconds: 15 on CPU, and then 5 in a lock wait.
pub fn samples_only() -> Recording {
    const PERIOD: u64 = 100;
    let mut recording = Recording::new(Source {
        method: "sampled".into(),
        dimensions: vec![Dimension::Time, Dimension::Session, Dimension::Statement],
        wait_counts: WaitCounts::Unknown,
        ..live_source()
    });
    recording
        .session(session(1, "app", "web"))
        .statement(statement(1, "UPDATE stock SET quantity = $1"))
        .label(1, "Lock", "transactionid", WaitKind::Lock)
        .push(Entity::Stack(Stack {
            id: StackId(1),
            frames: vec!["main".into(), "ExecUpdate".into()],
            ..Stack::default()
        }));
    for tick in 0..20 {
        let (subject, state) =
            if tick < 15 { (subject(1, 1, 0), Some(OnCpu)) } else { (subject(1, 1, 1), None) };
        recording.now = interval(tick * PERIOD, (tick + 1) * PERIOD);
        let sample = Sample { at: recording.now.start, subject, stack: StackId(1), ..Sample::default() };
        let sampled = TotalKey { accuracy: Accuracy::Sampled, ..key(Call, subject, state) };
        recording.push(Record::Sample(sample)).time(sampled, PERIOD as i64);
    }
    recording
}

/// A live recording with one total in each of four seconds. They double, so that any sum of them
/// tells which were counted.
pub fn four_sessions() -> Recording {
    let mut recording = Recording::new(live_source());
    recording
        .statement(statement(1, "SELECT total FROM orders"))
        .statement(statement(2, "UPDATE stock SET quantity = $1"))
        .cause(1, &[Step::Network])
        .label(1, "IO", "DataFileRead", WaitKind::Read);
    for (id, user, database, application, statement, state, cause, milliseconds) in [
        (1, "app", "shop", "web", 1, OnCpu, None, 100),
        (2, "batch", "shop", "web", 2, RunQueue, None, 200),
        (3, "app", "archive", "cron", 2, Blocked, Some(CauseId(1)), 400),
        (4, "app", "shop", "cron", 1, Blocked, None, 800),
    ] {
        recording
            .session(Session { database: Some(database.into()), ..session(id, user, application) })
            .second(u64::from(id) - 1)
            .time(TotalKey { cause, ..key(Call, subject(id, statement, 1), state) }, milliseconds);
    }
    recording
}
