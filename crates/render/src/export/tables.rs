//! The tables that CSV, Parquet and JSON hold. Each column is described once.

use std::borrow::Cow;
use std::io::{self, Write};

use jiff::Timestamp;
use serde_json::{Map, Value, json};
use waitscope_analysis::export::{Content, Item, Time};
use waitscope_analysis::{Seconds, statement_id};
use waitscope_model::{Session, State, Work};

use super::Exporter;
use crate::json_line;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Table {
    Time,
    Counters,
}

/// How to read a column from an item. `None` is unknown.
#[derive(Clone, Copy)]
pub(super) enum Field {
    Text(for<'a> fn(&'a Item) -> Option<Cow<'a, str>>),
    Whole(fn(&Item) -> Option<i64>),
    Number(fn(&Item) -> Option<f64>),
    Flag(fn(&Item) -> Option<bool>),
    Instant(fn(&Item) -> Option<Timestamp>),
}

use Field::{Flag, Instant, Number, Text, Whole};

fn time<'a>(item: &'a Item) -> Option<&'a Time<'a>> {
    if let Content::Time(time) = &item.content { Some(time) } else { None }
}

fn counter<'a>(item: &'a Item) -> Option<(&'a str, u64)> {
    if let Content::Counter(name, value) = &item.content { Some((name, *value)) } else { None }
}

fn of_session<'a>(item: &'a Item, field: fn(&Session) -> &Option<String>) -> Option<Cow<'a, str>> {
    field(item.session?).as_deref().map(Cow::from)
}

fn work(work: Work) -> &'static str {
    match work {
        Work::Call => "db",
        Work::Idle => "idle",
        Work::IdleInTransaction => "idle in transaction",
        Work::Background => "background",
    }
}

fn state(state: State) -> &'static str {
    match state {
        State::OnCpu => "on CPU",
        State::RunQueue => "run queue",
        State::Blocked => "blocked",
    }
}

const SHARED: &[(&str, Field)] = &[
    ("start", Instant(|it| it.source.clock.and(Timestamp::from_nanosecond(it.start).ok()))),
    ("offset_s", Number(|it| Some(Seconds(it.offset).as_f64()))),
    ("interval_s", Number(|it| (it.end > it.start).then(|| Seconds(it.end - it.start).as_f64()))),
    ("host", Text(|it| it.source.host.as_deref().map(Cow::from))),
    ("instance", Text(|it| it.source.instance.as_deref().map(Cow::from))),
    ("engine", Text(|it| Some(it.source.engine[..].into()))),
    ("pid", Whole(|it| it.session?.pid.or(it.session?.host_pid).map(i64::from))),
    ("role", Text(|it| Some(it.session?.role[..].into()))),
    ("user", Text(|it| of_session(it, |session| &session.user))),
    ("database", Text(|it| of_session(it, |session| &session.database))),
    ("application", Text(|it| of_session(it, |session| &session.application))),
    ("client", Text(|it| of_session(it, |session| &session.client))),
    ("statement_id", Text(|it| Some(statement_id(it.statement?.fingerprint).into()))),
    ("statement", Text(|it| Some(it.statement?.text[..].into()))),
];

const TIME: &[(&str, Field)] = &[
    ("work", Text(|it| Some(work(time(it)?.work).into()))),
    ("class", Text(|it| Some(time(it)?.row.class[..].into()))),
    ("event", Text(|it| Some(time(it)?.row.name[..].into()))),
    ("state", Text(|it| Some(state(time(it)?.state?).into()))),
    ("cause", Text(|it| Some(time(it)?.cause.join(" > ")).filter(|it| !it.is_empty()).map(Cow::from))),
    ("seconds", Number(|it| Some(Seconds(time(it)?.nanos.into()).as_f64()))),
    ("waits", Whole(|it| time(it)?.waits?.try_into().ok())),
    ("estimated", Flag(|it| Some(time(it)?.estimated))),
];

const COUNTERS: &[(&str, Field)] = &[
    ("counter", Text(|it| Some(counter(it)?.0.into()))),
    ("value", Whole(|it| counter(it)?.1.try_into().ok())),
];

impl Table {
    pub(super) fn columns(self) -> impl Iterator<Item = (&'static str, Field)> {
        SHARED.iter().chain(if self == Self::Time { TIME } else { COUNTERS }).copied()
    }

    pub(super) fn holds(self, item: &Item) -> bool {
        if self == Self::Time { time(item).is_some() } else { counter(item).is_some() }
    }
}

/// Times that are on a clock of an unknown zone have none.
pub(super) fn spelled(instant: Timestamp, item: &Item) -> String {
    let text = format!("{instant:.6}");
    if item.source.zone_is_unknown { text.trim_end_matches('Z').to_owned() } else { text }
}

/// One array, with an object on each line.
pub struct JsonRows<W> {
    table: Table,
    out: W,
    has_begun: bool,
}

impl<W> JsonRows<W> {
    pub fn new(table: Table, out: W) -> Self {
        Self { table, out, has_begun: false }
    }
}

impl<W: Write + Send> Exporter for JsonRows<W> {
    fn add(&mut self, item: &Item) -> io::Result<()> {
        if !self.table.holds(item) {
            return Ok(());
        }
        let value = |field| match field {
            Text(read) => json!(read(item)),
            Whole(read) => json!(read(item)),
            Number(read) => json!(read(item)),
            Flag(read) => json!(read(item)),
            Instant(read) => json!(read(item).map(|instant| spelled(instant, item))),
        };
        let row: Map<_, Value> =
            self.table.columns().map(|(name, field)| (name.into(), value(field))).collect();
        let mut line = if std::mem::replace(&mut self.has_begun, true) { "," } else { "[" }.to_owned();
        json_line(&row, &mut line);
        self.out.write_all(line.as_bytes())
    }

    fn finish(mut self: Box<Self>) -> io::Result<()> {
        writeln!(self.out, "{}", if self.has_begun { "]" } else { "[]" })?;
        self.out.flush()
    }
}
