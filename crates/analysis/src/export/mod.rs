//! The records that pass a filter, with their entities looked up, for other tools.

mod stacks;

use serde_json::Value;
pub use stacks::{WeightedStack, db_time_stacks};
use waitscope_model::{
    Accuracy, Breakdown, Event, Interval, Metric, Record, Session, Source, Span, SpanKind, State, Statement,
    Subject, Total, Work,
};

use crate::RowName;
use crate::catalog::Catalog;
use crate::events::What;

pub struct Item<'a> {
    pub source: &'a Source,
    pub session: Option<&'a Session>,
    pub statement: Option<&'a Statement>,
    /// Nanoseconds since 1970, or if the source has no wall clock, on its own.
    pub start: i128,
    pub end: i128,
    /// From the start of the first source.
    pub offset: i128,
    pub content: Content<'a>,
}

pub enum Content<'a> {
    Time(Time<'a>),
    Counter(String, u64),
    /// A call that was kept singly, or a wait within it.
    Call(Slice),
    /// Of a capture at the `full` level. Each comes before those within it.
    Event(Slice),
}

/// One total. Those of [`Work::Call`] sum to DB time.
pub struct Time<'a> {
    pub work: Work,
    pub row: &'a RowName,
    pub state: Option<State>,
    pub cause: Vec<String>,
    pub nanos: i64,
    pub waits: Option<u64>,
    pub estimated: bool,
}

pub struct Slice {
    pub name: String,
    pub layer: String,
    pub facts: Vec<(String, String)>,
}

/// Describes the records of one source.
pub(crate) struct Describer<'a, V> {
    pub catalog: &'a mut Catalog,
    pub source: usize,
    pub epoch: i128,
    pub visit: &'a mut V,
}

fn counter_name(metric: Metric) -> Option<String> {
    let words = match metric {
        Metric::Traffic(figure) => format!("Traffic{figure:?}"),
        Metric::CpuSamples(_) | Metric::PrintedTotal(_) | Metric::PrintedSamples => return None,
        other => format!("{other:?}"),
    };
    let letters = words.char_indices().flat_map(|(at, letter)| {
        (at > 0 && letter.is_uppercase()).then_some('_').into_iter().chain(letter.to_lowercase())
    });
    Some(letters.collect())
}

fn item<'a>(
    catalog: &'a Catalog,
    (source, epoch): (usize, i128),
    (subject, interval): (Subject, Interval),
    content: Content<'a>,
) -> Item<'a> {
    let (who, entry) = (catalog.who(source, subject), &catalog.sources[source]);
    let range = entry.shift.range(interval);
    Item {
        source: &entry.source,
        session: who.session.map(|at| &catalog.sessions[at].session),
        statement: who.statement.map(|at| &catalog.statements[at]),
        start: range.start,
        end: range.end,
        offset: range.start - epoch,
        content,
    }
}

impl<V: FnMut(Item)> Describer<'_, V> {
    pub fn describe(&mut self, record: &Record) {
        let place = (self.source, self.epoch);
        match record {
            Record::Total(total) if total.key.breakdown == Breakdown::Main => self.total(total),
            Record::Counter(it) => {
                if let Some(name) = counter_name(it.metric) {
                    let content = Content::Counter(name, it.value);
                    (self.visit)(item(self.catalog, place, (it.subject, it.interval), content));
                }
            }
            Record::Span(span) => {
                let content = Content::Call(self.of_span(span));
                (self.visit)(item(self.catalog, place, (span.subject, span.interval), content));
            }
            Record::Event(tree) => tree.walk(&mut |event| {
                let content = Content::Event(self.of_event(event));
                (self.visit)(item(self.catalog, place, (event.subject, event.interval), content));
            }),
            _ => {}
        }
    }

    fn total(&mut self, total: &Total) {
        if total.nanos == 0 && total.count.unwrap_or(0) == 0 {
            return;
        }
        let key = self.catalog.cell_of(self.source, total);
        let names = &self.catalog.names;

        let time = Time {
            work: total.key.work,
            row: names.row_name(key.row),
            state: key.slot.state,
            cause: names.causes.steps(key.slot.cause).iter().map(|step| names.causes.name(step)).collect(),
            nanos: total.nanos,
            waits: total.count,
            estimated: total.key.accuracy != Accuracy::Exact,
        };
        let about = (total.key.subject, total.interval);
        (self.visit)(item(self.catalog, (self.source, self.epoch), about, Content::Time(time)));
    }

    fn names_of(&self, subject: Subject) -> (Option<&Statement>, Option<&RowName>) {
        let catalog = &*self.catalog;
        let statement = catalog.who(self.source, subject).statement.map(|at| &catalog.statements[at]);
        (statement, catalog.row_of(self.source, subject).map(|row| catalog.names.row_name(row)))
    }

    fn of_span(&self, span: &Span) -> Slice {
        let (statement, wait) = self.names_of(span.subject);
        let (layer, name) = match span.kind {
            SpanKind::Call => ("call", statement.map_or("(outside any statement)", |it| &it.text)),
            _ => ("wait", wait.map_or("Blocked, no wait event", |it| &it.name)),
        };
        let unfinished = span.open.then(|| ("unfinished".to_owned(), "true".to_owned()));
        let facts = span.attributes.iter().cloned().chain(unfinished).collect();
        Slice { name: name.to_owned(), layer: layer.to_owned(), facts }
    }

    fn of_event(&self, event: &Event) -> Slice {
        let (statement, wait) = self.names_of(event.subject);
        let what = What::of(event, statement, wait);
        let name = match &what {
            What::Statement { text, .. } => text.unwrap_or("(outside any statement)").to_owned(),
            What::Logical { relation, access, .. } => {
                format!("{} {relation}", format!("{access:?}").to_lowercase())
            }
            What::Wait { .. } => wait.map_or("wait", |it| &it.name).to_owned(),
            What::Parse { .. } => "hard parse".to_owned(),
            What::Syscall { name, .. } | What::Clock { name } => (*name).to_owned(),
            What::Async { interface, operation, .. } => format!("{interface} {}", operation.name()),
            What::Block { device, operation, .. } => format!("{device} {}", operation.name()),
            What::Gap { lost_events } => format!("{lost_events} events lost"),
        };
        let Ok(Value::Object(mut fields)) = serde_json::to_value(&what) else {
            unreachable!("it is a struct")
        };
        let text = |value: Value| value.as_str().map_or_else(|| value.to_string(), str::to_owned);
        let layer = fields.remove("layer").map(text).unwrap_or_default();
        fields.remove("text");
        fields.extend(event.open.then(|| ("unfinished".to_owned(), true.into())));
        let known = fields.into_iter().filter(|(_, value)| !value.is_null());
        Slice { name, layer, facts: known.map(|(name, value)| (name, text(value))).collect() }
    }
}
