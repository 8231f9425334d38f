//! The time model: what a task was doing, and for how long.

use serde::{Deserialize, Serialize};

use crate::{
    Blocking, CauseId, Detail, Entity, Event, Histogram, Interval, LabelId, LayerPath, Loss, Nanos, SECOND,
    Sample, SessionId, Source, StatementId,
};

#[derive(Clone, Debug, PartialEq)]
pub enum Record {
    Source(Box<Source>),
    Entity(Box<Entity>),
    Total(Total),
    Span(Box<Span>),
    Histogram(Histogram),
    Sample(Sample),
    Counter(Counter),
    Loss(Loss),
    Blocking(Box<Blocking>),
    Detail(Box<Detail>),
    Event(Box<Event>),
}

impl Record {
    /// The time that the record is about. Sources and entities have none.
    pub fn interval(&self) -> Option<Interval> {
        match self {
            Self::Source(_) | Self::Entity(_) => None,
            Self::Total(total) => Some(total.interval),
            Self::Span(span) => Some(span.interval),
            Self::Histogram(histogram) => Some(histogram.interval),
            Self::Sample(sample) => Some(Interval::new(sample.at, sample.at)),
            Self::Counter(counter) => Some(counter.interval),
            Self::Loss(loss) => Some(loss.interval),
            Self::Blocking(blocking) => Some(Interval::new(blocking.at, blocking.at)),
            Self::Detail(detail) => Some(detail.interval),
            Self::Event(event) => Some(event.interval),
        }
    }
}

impl From<Source> for Record {
    fn from(source: Source) -> Self {
        Self::Source(Box::new(source))
    }
}

impl From<Detail> for Record {
    fn from(detail: Detail) -> Self {
        Self::Detail(Box::new(detail))
    }
}

impl From<Entity> for Record {
    fn from(entity: Entity) -> Self {
        Self::Entity(Box::new(entity))
    }
}

/// Whom and what a record is about. `None` is unknown, or for a label, no wait event.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash, PartialOrd, Ord, Serialize, Deserialize)]
pub struct Subject {
    pub session: Option<SessionId>,
    pub statement: Option<StatementId>,
    pub label: Option<LabelId>,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash, PartialOrd, Ord, Serialize, Deserialize)]
pub enum Work {
    /// Inside a call, or working for one. Only this is DB time.
    #[default]
    Call,
    Idle,
    IdleInTransaction,
    Background,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, PartialOrd, Ord, Serialize, Deserialize)]
pub enum State {
    OnCpu,
    RunQueue,
    Blocked,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash, PartialOrd, Ord, Serialize, Deserialize)]
pub enum Accuracy {
    #[default]
    Exact,
    Sampled,
    Inferred,
}

/// A source may divide the same time in ways that cannot be joined. They are never added together.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash, PartialOrd, Ord, Serialize, Deserialize)]
pub enum Breakdown {
    /// Sums to DB time, idle time and background time.
    #[default]
    Main,
    /// Time by statement, from a source whose main breakdown knows no statements.
    Statements,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash, PartialOrd, Ord, Serialize, Deserialize)]
pub struct TotalKey {
    pub subject: Subject,
    pub work: Work,
    /// With neither a state nor a label, the time is unaccounted.
    pub state: Option<State>,
    /// Why it was blocked or queued, or on the CPU, what the kernel was doing for it.
    pub cause: Option<CauseId>,
    pub accuracy: Accuracy,
    pub breakdown: Breakdown,
}

/// Time spent within an interval. Profiles sum these and nothing else.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct Total {
    pub interval: Interval,
    pub key: TotalKey,
    /// Negative only for unaccounted time, where a source's CPU and waits overlap.
    pub nanos: i64,
    /// How many waits this time is made of; see [`WaitCounts`](crate::WaitCounts). A wait whose
    /// time has several causes is counted with one of them: for a device, with its time in the device.
    pub count: Option<u64>,
}

impl Total {
    /// A recorder writes a long sleep between calls as one total. It fills its interval, so it divides exactly.
    pub fn is_long_sleep(&self) -> bool {
        const LONGEST: Nanos = 10 * SECOND;
        (self.key.work, self.key.state, self.count) == (Work::Idle, Some(State::Blocked), None)
            && (SECOND + 1..=LONGEST).contains(&self.interval.duration())
            && self.nanos == self.interval.duration() as i64
    }

    /// Of a long sleep.
    pub fn by_second(self) -> impl Iterator<Item = Self> {
        (self.interval.start..self.interval.end).step_by(SECOND as usize).map(move |start| {
            let interval = Interval::new(start, self.interval.end.min(start.saturating_add(SECOND)));
            Self { interval, nanos: interval.duration() as i64, ..self }
        })
    }
}

/// One call, wait, system call or I/O. It explains time that totals already hold.
///
/// A call that was kept for being slow comes before its children, which are its timeline.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Span {
    pub interval: Interval,
    pub subject: Subject,
    pub id: u64,
    pub parent: Option<u64>,
    pub kind: SpanKind,
    /// It had not ended at `interval.end`.
    pub open: bool,
    pub waker: Option<SessionId>,
    pub attributes: Vec<(String, String)>,
    /// How its time divides, if that is known. A call's sum to its length. A wait span stands for
    /// all the sleeps of one kind within it, so its own may sum to less.
    pub times: Vec<SpanTime>,
}

impl Span {
    /// The attribute of a call that was kept for taking longer than its value, in nanoseconds.
    pub const OVER_LIMIT: &str = "over limit";
    /// Where an execution stands in a trace, and how many rows it gave or changed.
    pub const FILE: &str = "file";
    pub const LINE: &str = "line";
    pub const ROWS: &str = "rows";
    /// One for each bind variable, in order. A null is empty.
    pub const BIND: &str = "bind";
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct SpanTime {
    pub label: Option<LabelId>,
    pub state: Option<State>,
    pub cause: Option<CauseId>,
    pub accuracy: Accuracy,
    /// Negative as in a [`Total`].
    pub nanos: i64,
    pub count: Option<u64>,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub enum SpanKind {
    #[default]
    Call,
    Wait,
    SystemCall,
    Io,
}

/// How much a statistic grew within an interval.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Counter {
    pub interval: Interval,
    pub subject: Subject,
    pub metric: Metric,
    pub value: u64,
}

/// A statement with no counter of a metric has an unknown value, so sources write zeros too.
/// The exceptions say so.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, PartialOrd, Ord, Serialize, Deserialize)]
pub enum Metric {
    /// Executions that ended.
    Executions,
    /// Executions still running when the recording ended. Absent means none.
    Unfinished,
    /// Executions of other statements that were pipelined with this one, so that the line between
    /// their CPU time and its own is not known. Absent means none.
    HiddenExecutions,
    BuffersHit,
    BuffersRead,
    TempBytes,
    WalBytes,
    /// Run time of the probes. It has no subject.
    ProbeNanos,
    /// CPU time of the recorder. It has no subject.
    RecorderNanos,
    HardParses,
    /// Samples of DB time on the CPU, outside any wait, whose stack lies in this layer. Absent means none.
    CpuSamples(LayerPath),
    /// The weight of all stacks that hold this one's innermost function, as a report printed it whose own
    /// stacks have [hidden](crate::Frame::HIDDEN) frames.
    PrintedTotal(crate::StackId),
    /// The number of all samples, from a report that does not count them by stack.
    PrintedSamples,
    Traffic(crate::Traffic),
}
