//! Made-up recordings. The render crate's tests use them too.

use waitscope_analysis::{Error, Filter, Fold, Report};
use waitscope_model::*;

/// Not a whole second, as on a real host.
pub const START: Nanos = 1000 * SECOND + 123_456_789;

#[derive(Clone, Debug)]
pub struct Recording {
    pub records: Vec<Record>,
    /// The interval of the records being added.
    pub now: Interval,
}

/// Began on 2025-06-01 at 23:59:50 on the host's clock, two hours ahead of UTC.
pub fn live_source() -> Source {
    use Dimension::*;
    Source {
        id: 1,
        method: "live, light".into(),
        host: Some("db1".into()),
        boot_id: Some("boot".into()),
        cpus: Some(4),
        engine: "PostgreSQL".into(),
        engine_version: Some("17.5".into()),
        instance: Some("/srv/pg/main".into()),
        start: START,
        clock: Some(ClockAnchor {
            monotonic: START,
            unix_nanos: 1_748_815_190 * SECOND as i64,
            utc_offset_seconds: 7200,
        }),
        dimensions: vec![Time, Session, User, Database, Application, Statement, State],
        wait_counts: WaitCounts::Blocked,
        ..Source::default()
    }
}

/// Knows only sums over the whole, like an AWR report.
pub fn sums_source() -> Source {
    Source { id: 2, method: "AWR report".into(), engine: "Oracle".into(), start: START, ..Source::default() }
}

/// Zero stands for none.
pub fn subject(session: u32, statement: u32, label: u32) -> Subject {
    let id = |id| Some(id).filter(|&id| id != 0);
    Subject {
        session: id(session).map(SessionId),
        statement: id(statement).map(StatementId),
        label: id(label).map(LabelId),
    }
}

pub fn key(work: Work, subject: Subject, state: impl Into<Option<State>>) -> TotalKey {
    TotalKey { subject, work, state: state.into(), ..TotalKey::default() }
}

pub fn because(cause: u32, key: TotalKey) -> TotalKey {
    TotalKey { cause: Some(CauseId(cause)), ..key }
}

/// Its pid is 100 more than its id.
pub fn session(id: u32, user: &str, application: &str) -> Session {
    Session {
        id: SessionId(id),
        connection: id,
        pid: Some(100 + id),
        host_pid: Some(100 + id),
        role: "client backend".into(),
        user: Some(user.into()),
        database: Some("shop".into()),
        application: Some(application.into()),
        ..Session::default()
    }
}

pub fn statement(id: u32, text: &str) -> Statement {
    let fingerprint = u64::from(id).wrapping_mul(0x9e37_79b9_7f4a_7c15);
    Statement { id: StatementId(id), fingerprint, text: text.into(), ..Statement::default() }
}

pub fn name(id: u32, text: &str) -> StatementName {
    StatementName { fingerprint: statement(id, text).fingerprint, text: text.into() }
}

pub fn party(pid: u32, application: &str) -> Party {
    Party { pid: Some(pid), is_session: true, application: Some(application.into()), ..Party::default() }
}

impl Recording {
    pub fn new(source: Source) -> Self {
        Self { records: vec![source.into()], now: Interval::new(START, START + SECOND) }
    }

    pub fn second(&mut self, second: u64) -> &mut Self {
        self.now = Interval::new(START + second * SECOND, START + (second + 1) * SECOND);
        self
    }

    pub fn push(&mut self, record: impl Into<Record>) -> &mut Self {
        self.records.push(record.into());
        self
    }

    pub fn session(&mut self, session: Session) -> &mut Self {
        self.push(Entity::Session(session))
    }

    pub fn statement(&mut self, statement: Statement) -> &mut Self {
        self.push(Entity::Statement(statement))
    }

    pub fn label(&mut self, id: u32, class: &str, name: &str, kind: WaitKind) -> &mut Self {
        self.push(Entity::Label(Label { id: LabelId(id), name: name.into(), class: class.into(), kind }))
    }

    pub fn cause(&mut self, id: u32, steps: &[Step]) -> &mut Self {
        self.push(Entity::Cause(Cause { id: CauseId(id), steps: steps.to_vec() }))
    }

    pub fn time(&mut self, key: TotalKey, milliseconds: i64) -> &mut Self {
        self.waits(key, milliseconds, None)
    }

    pub fn waits(&mut self, key: TotalKey, milliseconds: i64, count: Option<u64>) -> &mut Self {
        self.push(Record::Total(Total {
            interval: self.now,
            key,
            nanos: milliseconds * MILLISECOND as i64,
            count,
        }))
    }

    pub fn counter(&mut self, subject: Subject, metric: Metric, value: u64) -> &mut Self {
        self.push(Record::Counter(Counter { interval: self.now, subject, metric, value }))
    }

    pub fn latencies(&mut self, subject: Subject, durations: impl IntoIterator<Item = Nanos>) -> &mut Self {
        let mut distribution = Distribution::default();
        durations.into_iter().for_each(|duration| distribution.record(duration));
        self.push(Record::Histogram(Histogram::new(self.now, subject, distribution)))
    }

    pub fn loss(&mut self, kind: LossKind, count: u64, note: Option<&str>) -> &mut Self {
        self.push(Record::Loss(Loss { interval: self.now, kind, count, note: note.map(Into::into) }))
    }

    pub fn report(&self) -> Report {
        fold(&[self], Filter::default()).unwrap()
    }
}

pub fn fold(inputs: &[&Recording], filter: Filter) -> Result<Report, Error> {
    let mut fold = Fold::new(filter, true);
    for input in inputs {
        input.records.iter().for_each(|record| fold.add(record.clone()));
        fold.next_input();
    }
    fold.finish()
}

/// An empty string stands for no bound.
pub fn between(from: &str, to: &str) -> Filter {
    let spec = |text: &str| (!text.is_empty()).then(|| text.parse().unwrap());
    Filter { from: spec(from), to: spec(to), ..Filter::default() }
}
