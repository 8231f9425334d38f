//! Executions: a cursor's parse, its execute and the fetches that follow. The slowest are kept.

use std::cmp::Reverse;

use rustc_hash::FxHashMap;
use waitscope_model::{CallSums, Interval, MILLISECOND, Nanos, Record, SessionId, Span, SpanTime, State};

use super::{
    labels::{self, RECURSIVE_CALLS},
    ledger,
};
use crate::{
    statements::{Known, Statements},
    text::decoded,
};

const SLOWEST: usize = 3;
const SLOW: Nanos = 100 * MILLISECOND;
const MOST_LABELS: usize = 16;
/// Of statements in sessions.
const MOST_LISTS: usize = 8000;

#[derive(Clone, Default)]
pub struct Execution {
    pub session: SessionId,
    /// Of its `EXEC` line, or else of its first. 0 while there is no execution.
    pub line: u64,
    pub has_executed: bool,
    pub during: Interval,
    /// With its children.
    pub elapsed: Nanos,
    pub own: CallSums,
    /// Label, time and count.
    pub waits: Vec<(u16, Nanos, u64)>,
    pub binds: Vec<u8>,
}

impl Execution {
    #[inline]
    pub fn add_wait(&mut self, label: u16, nanos: Nanos, count: u64) {
        let has_room = self.waits.len() < MOST_LABELS;
        match self.waits.iter_mut().find(|(known, ..)| *known == label) {
            Some(sum) => *sum = (label, sum.1.saturating_add(nanos), sum.2 + count),
            None if has_room => self.waits.push((label, nanos, count)),
            None => {}
        }
    }

    pub fn reset(&mut self) {
        (self.line, self.has_executed, self.elapsed, self.own) = (0, false, 0, CallSums::default());
        self.waits.clear();
    }

    fn times(&self) -> Vec<SpanTime> {
        let time = |label: Option<u16>, state, nanos: i64, count| SpanTime {
            label: label.map(labels::id),
            state,
            nanos,
            count,
            ..SpanTime::default()
        };
        let mut times: Vec<_> = self
            .waits
            .iter()
            .map(|&(label, nanos, count)| time(Some(label), None, nanos as i64, Some(count)))
            .collect();
        times.push(time(None, Some(State::OnCpu), self.own.cpu, None));
        times.push(time(
            Some(RECURSIVE_CALLS),
            None,
            (self.elapsed as i64).saturating_sub(self.own.elapsed),
            None,
        ));
        let rest = times.iter().fold(self.elapsed as i64, |rest, time| rest.saturating_sub(time.nanos));
        times.push(time(None, None, rest, None));
        times
    }
}

#[derive(Default)]
pub struct Slowest(FxHashMap<(Known, SessionId), Vec<Execution>>);

impl Slowest {
    #[inline]
    pub fn offer(&mut self, statement: Known, execution: &Execution) {
        let key = (statement, execution.session);
        if self.0.get(&key).map_or(self.0.len() >= MOST_LISTS && execution.elapsed < SLOW, |kept| {
            kept.get(SLOWEST - 1).is_some_and(|last| last.elapsed >= execution.elapsed)
        }) || self.0.len() >= 2 * MOST_LISTS
        {
            return;
        }
        let kept = self.0.entry(key).or_default();
        kept.push(execution.clone());
        kept.sort_by_key(|execution| Reverse(execution.elapsed));
        kept.truncate(SLOWEST);
    }

    pub fn write(self, file: &str, table: &Statements, sink: &mut dyn FnMut(Record)) {
        let mut all: Vec<_> = self
            .0
            .into_iter()
            .flat_map(|((statement, _), kept)| kept.into_iter().map(move |it| (statement, it)))
            .collect();
        all.sort_by_key(|(_, execution)| execution.line);
        for (id, (statement, execution)) in (1..).zip(all) {
            let attribute = |name: &str, value: String| (name.to_owned(), value);
            let mut attributes = vec![
                attribute(Span::FILE, file.to_owned()),
                attribute(Span::LINE, execution.line.to_string()),
                attribute(Span::ROWS, execution.own.rows.to_string()),
            ];
            attributes
                .extend((execution.elapsed >= SLOW).then(|| attribute(Span::OVER_LIMIT, SLOW.to_string())));
            if let Some(binds) = execution.binds.strip_suffix(&[0]).filter(|_| table.shows_binds(statement)) {
                attributes.extend(
                    binds.split(|&byte| byte == 0).map(|value| attribute(Span::BIND, decoded(value))),
                );
            }
            let subject = ledger::subject(execution.session, statement, None);
            let span = Span {
                interval: execution.during,
                subject,
                id,
                attributes,
                times: execution.times(),
                ..Span::default()
            };
            sink(Record::Span(Box::new(span)));
        }
    }
}
