//! The report's list of single calls.

use std::cmp::Reverse;

use rustc_hash::FxHashMap;
use serde::Serialize;
use waitscope_model::{Span, SpanKind, Total, TotalKey, Work};

use crate::catalog::{Catalog, Who};
use crate::coverage::Range;
use crate::profile::{Cell, Profile};
use crate::statements::statement_id;
use crate::sums::Place;
use crate::window::Epoch;
use crate::{IndexMap, Part, Row, RowKind, Seconds, WallTime};

const SLOWEST_OF_A_STATEMENT: usize = 3;
const MOST_CALLS: usize = 2000;
const MOST_WAITS_OF_A_CALL: usize = 256;
const CHARACTERS_OF_TEXT: usize = 200;

#[derive(Clone, Debug, PartialEq, Serialize)]
pub struct SlowCall {
    pub statement: Option<String>,
    /// Its start only. The list of statements has all of it.
    pub text: Option<String>,
    /// In a report of several.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub host: Option<String>,
    pub pid: Option<u32>,
    pub application: Option<String>,
    pub start: Option<WallTime>,
    pub offset_s: Seconds,
    pub seconds: Seconds,
    /// It took longer than `record --slow`. Otherwise it is one of its statement's slowest.
    pub over_limit: bool,
    pub unfinished: bool,
    /// Where it stands in a trace.
    pub file: Option<String>,
    pub line: Option<u64>,
    pub rows: Option<u64>,
    /// In order. A null is empty.
    pub binds: Vec<String>,
    pub profile: Vec<Row>,
    pub timeline: Vec<Stretch>,
}

/// Sleeps of one kind that lie close together.
#[derive(Clone, Debug, PartialEq, Serialize)]
pub struct Stretch {
    pub name: String,
    pub class: String,
    pub kind: RowKind,
    /// The nested statement that slept.
    pub within: Option<String>,
    /// From the start of the call.
    pub offset_s: Seconds,
    pub length_s: Seconds,
    /// The time asleep, which `parts` divide by cause.
    pub seconds: Seconds,
    pub parts: Vec<Part>,
}

struct Kept {
    who: Who,
    range: Range,
    over_limit: bool,
    open: bool,
    attributes: Vec<(String, String)>,
    profile: Profile,
    waits: Vec<(Range, Option<usize>, Profile)>,
}

/// By source and span id.
#[derive(Default)]
pub(crate) struct SlowCalls {
    kept: IndexMap<(usize, u64), Kept>,
    /// Of those over the limit.
    pub omitted: u64,
}

fn profile_of(span: &Span, source: usize, catalog: &mut Catalog) -> Profile {
    let mut profile = Profile::default();
    for time in &span.times {
        let mut key = TotalKey {
            work: Work::Call,
            state: time.state,
            cause: time.cause,
            accuracy: time.accuracy,
            ..TotalKey::default()
        };
        key.subject.label = time.label;
        let total = Total { key, nanos: time.nanos, count: time.count, ..Total::default() };
        profile.add(
            catalog.cell_of(source, &total),
            Cell::of(&total, catalog.sources[source].source.wait_counts),
        );
    }
    profile
}

impl SlowCalls {
    pub fn add_call(&mut self, catalog: &mut Catalog, Place { stretch, range, who }: Place, span: &Span) {
        if span.kind != SpanKind::Call || span.times.is_empty() {
            return;
        }
        if self.kept.len() >= 2 * MOST_CALLS {
            self.prune();
        }
        let over_limit = span.attributes.iter().any(|(name, _)| name == Span::OVER_LIMIT);
        let profile = profile_of(span, stretch.source, catalog);
        let call = Kept {
            who,
            range,
            over_limit,
            open: span.open,
            attributes: span.attributes.clone(),
            profile,
            waits: Vec::new(),
        };
        self.kept.insert((stretch.source, span.id), call);
    }

    /// A wait is kept with its call, whatever the filter says of the wait itself.
    pub fn add_wait(&mut self, catalog: &mut Catalog, source: usize, range: Range, span: &Span) {
        let call = span.parent.and_then(|parent| self.kept.get_mut(&(source, parent)));
        if let Some(call) = call.filter(|call| call.waits.len() < MOST_WAITS_OF_A_CALL) {
            let nested =
                catalog.who(source, span.subject).statement.filter(|&it| Some(it) != call.who.statement);
            call.waits.push((range, nested, profile_of(span, source, catalog)));
        }
    }

    /// Leaves them longest first.
    fn prune(&mut self) {
        self.kept.sort_by_cached_key(|_, call| Reverse(call.profile.seconds()));
        let (mut ranks, mut over_limit, mut others) = (FxHashMap::<_, usize>::default(), 0, 0);
        self.kept.retain(|_, call| {
            let rank = ranks.entry(call.who.statement).or_default();
            *rank += 1;
            let count =
                match (call.over_limit && over_limit < MOST_CALLS / 2, *rank <= SLOWEST_OF_A_STATEMENT) {
                    (true, _) => Some(&mut over_limit),
                    (_, true) if others < MOST_CALLS / 2 => Some(&mut others),
                    _ => None,
                };
            let stays = count.map(|count| *count += 1).is_some();
            self.omitted += u64::from(!stays && call.over_limit);
            stays
        });
    }

    pub fn list(&mut self, catalog: &Catalog, epoch: Epoch) -> Vec<SlowCall> {
        self.prune();
        self.kept.values().map(|call| call.report(catalog, epoch)).collect()
    }
}

impl Kept {
    fn report(&self, catalog: &Catalog, epoch: Epoch) -> SlowCall {
        let text = |at: usize| crate::units::shortened(&catalog.statements[at].text, CHARACTERS_OF_TEXT);
        let stretch = |(range, nested, profile): &(Range, Option<usize>, Profile)| {
            let Row { name, class, kind, seconds, parts, .. } =
                profile.rows(&catalog.names).into_iter().next()?;
            Some(Stretch {
                name,
                class,
                kind,
                within: nested.map(text),
                offset_s: Seconds(range.start - self.range.start),
                length_s: Seconds(range.duration()),
                seconds,
                parts: parts.into_iter().flat_map(|state| state.parts).collect(),
            })
        };
        let mut timeline: Vec<_> = self.waits.iter().filter_map(stretch).collect();
        timeline.sort_by_key(|stretch| stretch.offset_s);
        let session = self.who.session.map(|at| &catalog.sessions[at].session);
        let values = |wanted| {
            self.attributes.iter().filter(move |(name, _)| name == wanted).map(|(_, value)| value.clone())
        };
        let number = |wanted| values(wanted).next()?.parse().ok();
        SlowCall {
            file: values(Span::FILE).next(),
            line: number(Span::LINE),
            rows: number(Span::ROWS),
            binds: values(Span::BIND).collect(),
            statement: self.who.statement.map(|at| statement_id(catalog.statements[at].fingerprint)),
            text: self.who.statement.map(text),
            host: self
                .who
                .session
                .and_then(|at| catalog.host_of(catalog.source_of(catalog.sessions[at].connection))),
            pid: session.and_then(|session| session.pid),
            application: session.and_then(|session| session.application.clone()),
            start: epoch.wall_time(self.range.start),
            offset_s: Seconds(self.range.start - epoch.start),
            seconds: self.profile.seconds(),
            over_limit: self.over_limit,
            unfinished: self.open,
            profile: self.profile.rows(&catalog.names),
            timeline,
        }
    }
}
