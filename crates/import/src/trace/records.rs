//! A trace as the records that every view takes.

use rustc_hash::FxHashMap;
use waitscope_engines::oracle;
use waitscope_model::{
    ClockAnchor, Detail, Dimension, Fact, Interval, Loss, LossKind, Nanos, QueryPlan, Record, SECOND,
    SessionId, Source, Subject, WaitCounts,
};

use super::{
    accounts::Accounts,
    context::{Context, Stamp},
    ledger,
    line::{Call, Introduction, Line},
    plans::PlanLines,
    reader::{Listener, Reader},
};
use crate::{
    Resolution,
    formats::Job,
    statements::{Known, NO_STATEMENT, Written},
};

const MOST_PLAN_STEPS: usize = 40_000;
const MOST_ERRORS: usize = 5000;
const MOST_FIRST_CALLS: usize = 50_000;

/// The file that had each session's first call, by session, cursor, end and length.
pub type FirstCalls = FxHashMap<(Option<u32>, u64, Option<Nanos>, i64), String>;

/// Session, statement, shape and hash.
type PlanKey = (SessionId, Known, u64, Option<u64>);

pub struct Recorder<'a, 'b> {
    job: &'a mut Job<'b>,
    context: Context,
    accounts: Accounts,
    /// The first wall-clock time, and the same instant on the trace's clock.
    anchor: Option<(Stamp, Nanos)>,
    has_source: bool,
    span: Option<Interval>,
    plan: PlanLines,
    plans: FxHashMap<PlanKey, (Interval, QueryPlan)>,
    plan_steps: usize,
    /// Their count and first line, by code.
    errors: FxHashMap<(SessionId, Known, u64), (Interval, u64, u64)>,
    remote_call: Known,
    now: Nanos,
    /// Sessions whose first call has been looked for in the other files.
    checked: Vec<bool>,
    twin: Option<String>,
}

impl<'a, 'b> Recorder<'a, 'b> {
    pub fn new(job: &'a mut Job<'b>) -> Self {
        let mut accounts = Accounts::default();
        accounts.scope = job.id;
        let (context, plan, plans, errors) = Default::default();
        Self {
            job,
            context,
            accounts,
            anchor: None,
            has_source: false,
            span: None,
            plan,
            plans,
            plan_steps: 0,
            errors,
            remote_call: NO_STATEMENT,
            now: 0,
            checked: Vec::new(),
            twin: None,
        }
    }

    #[inline]
    fn enter(&mut self) -> (SessionId, u32) {
        let (session, connection) = self.context.session_id();
        self.accounts.enter(self.context.process, session);
        (session, connection)
    }

    #[inline]
    fn note_time(&mut self, end: Option<Nanos>, nanos: Nanos) {
        let Some(end) = end else { return };
        let during = Interval::new(end.saturating_sub(nanos), end);
        if self.span.is_none() && self.job.options.resolution == Resolution::Finest {
            self.accounts.ledger.origin = Some(during.start);
        }
        (self.span, self.now) = (Some(self.span.map_or(during, |span| span.hull(during))), end);
        if self.anchor.is_none() {
            self.anchor = self.context.stamp.map(|stamp| (stamp, end));
        }
    }

    /// Just before the latest line's end, so that it lies in the trace.
    fn moment(&self) -> Interval {
        Interval::new(self.now.saturating_sub(1), self.now)
    }

    #[cold]
    fn look_for_twin(&mut self, session: SessionId, call: &Call) {
        self.checked.resize(self.checked.len().max(session.0 as usize + 1), false);
        self.checked[session.0 as usize] = true;
        let (name, key) =
            (self.job.name, (self.context.session.pid, call.cursor, call.end, call.sums.elapsed));
        if self.job.first_calls.len() < MOST_FIRST_CALLS {
            let first = self.job.first_calls.entry(key).or_insert_with(|| name.to_owned());
            self.twin = self.twin.take().or_else(|| (first != name).then(|| first.clone()));
        }
    }

    fn end_plan(&mut self) {
        let (session, connection) = self.enter();
        let statement = self.accounts.statement_of(connection, self.plan.cursor, self.job.statements);
        let hash = self.accounts.cursors.get(connection, self.plan.cursor).plan_hash;
        let (key, moment) = ((session, statement, self.plan.shape(), hash), self.moment());
        if self.plan_steps < MOST_PLAN_STEPS && !self.plans.contains_key(&key) {
            self.plan_steps += self.plan.len();
            self.plans.insert(key, (moment, QueryPlan { hash, ..QueryPlan::default() }));
        }
        if let Some((during, plan)) = self.plans.get_mut(&key) {
            *during = during.hull(moment);
            self.plan.add_to(plan);
        }
        self.plan.clear();
    }

    fn error(&mut self, statement: Known, code: u64, line: u64) {
        let (key, moment) = ((self.enter().0, statement, code), self.moment());
        if self.errors.len() < MOST_ERRORS || self.errors.contains_key(&key) {
            let (during, count, _) = self.errors.entry(key).or_insert((moment, 0, line));
            (*during, *count) = (during.hull(moment), *count + 1);
        }
    }

    fn source(&self) -> Source {
        let clock = self.anchor.map(|((time, zone), monotonic)| ClockAnchor {
            monotonic,
            unix_nanos: time.as_nanosecond() as i64,
            utc_offset_seconds: zone.map_or(0, |zone| zone.seconds()),
        });
        let Context { host, instance, version, kernel, .. } = &self.context;
        use Dimension::*;
        Source {
            id: self.job.id,
            method: super::METHOD.to_owned(),
            engine: oracle::ENGINE.to_owned(),
            engine_version: version.clone(),
            host: host.clone(),
            instance: instance.clone(),
            kernel: kernel.clone(),
            start: self
                .span
                .map(|span| span.start)
                .into_iter()
                .chain(self.accounts.ledger.earliest().filter(|&it| it > 0))
                .min()
                .unwrap_or(0),
            clock,
            zone_is_unknown: self.anchor.is_some_and(|((_, zone), _)| zone.is_none()),
            dimensions: vec![Time, Session, Application, Service, Action, ClientId, Statement],
            wait_counts: WaitCounts::All,
            ..Source::default()
        }
    }

    fn write(&mut self) {
        if !std::mem::replace(&mut self.has_source, true) {
            let source = self.source();
            (self.job.sink)(source.into());
        }
        self.context.news.drain(..).for_each(&mut *self.job.sink);
        self.accounts.ledger.write(self.job.statements, self.job.sink);
    }

    pub fn finish(mut self, reader: &Reader) {
        if !self.plan.is_empty() {
            self.end_plan();
        }
        self.accounts.finish();
        self.write();
        let (span, name) = (self.span.unwrap_or_default(), self.job.name);
        let mut warnings = super::warnings(name, reader, &self.context);
        let (table, sink) = (&*self.job.statements, &mut *self.job.sink);
        let ledger = &mut self.accounts.ledger;
        let mut detail = |session, statement: Known, interval: Interval, fact| {
            ledger.introduce(statement, false, table, sink);
            let interval = if interval.end == 0 { span } else { interval };
            sink(Detail { interval, subject: ledger::subject(session, statement, None), fact }.into());
        };
        let mut plans: Vec<_> = self.plans.into_iter().collect();
        plans.sort_by_key(|(key, (interval, _))| (*interval, *key));
        for ((session, statement, ..), (interval, plan)) in plans {
            detail(session, statement, interval, Fact::Plan(plan));
        }
        for ((session, statement, code), (interval, count, first_line)) in self.errors {
            detail(
                session,
                statement,
                interval,
                Fact::Error { code: format!("ORA-{code:05}"), count, first_line },
            );
        }
        for statement in ledger.statements() {
            // It may have got more ids since it was written.
            ledger.introduce(statement, true, table, sink);
            let subject = Subject { session: None, ..ledger::subject(SessionId(0), statement, None) };
            let variants = table.entries[statement as usize].variants;
            if variants > 0 {
                sink(Detail { interval: span, subject, fact: Fact::Variants(variants) }.into());
            }
        }
        self.accounts.slowest.write(name, table, sink);

        let (count, nanos) = self.accounts.gaps;
        let more = [
            (count > 0, format!(
                "Gaps of over a second that no line of {name} covers: {count}, of {:.1} s in all. Lines may be missing \
                 there, or tracing was off. That time is counted between calls.",
                nanos as f64 / SECOND as f64
            )),
            (self.accounts.ends_inside_call && warnings.is_empty(), format!("{name} ends inside a call. That call's waits are counted, and its CPU time is Unaccounted.")),
            (self.twin.is_some(), format!(
                "{name} repeats calls of {}, as the output of trcsess does, so these are counted twice. Give only one of the two.",
                self.twin.unwrap_or_default()
            )),
            (self.accounts.clock_went_back, format!("The clock of {name} goes back, as when pieces are pasted out of order. Each piece is counted by itself.")),
            (ledger.has_lost_callers(), format!("{name} has too many chains of recursive calls to keep, so some statements are missing from their callers' inclusive time.")),
            (table.overflowed, "There are too many different statements to keep apart. Later ones are summed under \"(other statements)\", unless a call of theirs took 100 ms.".to_owned()),
            (table.has_too_many_variants(), "There are too many different texts to remember, so the counts of variants are too low.".to_owned()),
            (self.plan_steps >= MOST_PLAN_STEPS, format!("{name} has too many different plans to keep, so later ones are left out.")),
        ];
        warnings.extend(more.into_iter().filter_map(|(applies, warning)| applies.then_some(warning)));
        for note in warnings {
            sink(Record::Loss(Loss {
                interval: Interval::new(span.end, span.end),
                kind: LossKind::Incomplete,
                count: 1,
                note: Some(note),
            }));
        }
    }
}

impl Listener for Recorder<'_, '_> {
    #[inline]
    fn line(&mut self, line: &Line, number: u64) {
        if !self.plan.is_empty()
            && !matches!(*line, Line::Stat(cursor, text) if !self.plan.is_ended_by(cursor, text))
        {
            self.end_plan();
        }
        match *line {
            Line::Call(ref call) => {
                let (session, connection) = self.enter();
                if self.checked.get(session.0 as usize) != Some(&true) {
                    self.look_for_twin(session, call);
                }
                self.note_time(call.end, call.sums.elapsed as Nanos);
                self.accounts.call(call, None, connection, number, self.job.statements);
            }
            Line::Wait(ref wait) => {
                let (_, connection) = self.enter();
                self.note_time(wait.end, wait.nanos);
                self.accounts.wait(wait, connection, self.job.statements);
            }
            Line::Cursorless(name, ref call) => {
                let (_, connection) = self.enter();
                self.note_time(call.end, call.sums.elapsed as Nanos);
                let statement = match name {
                    b"RPC" if self.remote_call != NO_STATEMENT => self.remote_call,
                    _ => self.job.statements.placeholder(&format!("({} calls)", name.escape_ascii()), 0),
                };
                self.accounts.call(call, Some(statement), connection, number, self.job.statements);
            }
            Line::RemoteCall(text) => {
                let written = Written { text, is_cut: false, sql_id: None, hash_value: Some(0) };
                self.remote_call = self.job.statements.intern(written, false);
            }
            Line::Stat(cursor, text) => self.plan.add(cursor, text),
            Line::TransactionEnd { commits_changes: true } => {
                self.enter();
                self.accounts.commit();
            }
            Line::Error { cursor, code } => {
                let (_, connection) = self.enter();
                let statement = self.accounts.statement_of(connection, cursor, self.job.statements);
                self.error(statement, code, number);
            }
            Line::Marker(marker) => self.context.marker(marker),
            _ => {}
        }
        if self.accounts.ledger.is_full() {
            self.write();
        }
    }

    fn statement(&mut self, introduction: &Introduction, text: &[u8], is_cut: bool, number: u64) {
        if !self.plan.is_empty() {
            self.end_plan();
        }
        let (_, connection) = self.enter();
        let cursor = self.accounts.free_cursor(connection, introduction.cursor);
        cursor.hold(introduction, text, is_cut, self.job.statements);
        let statement = cursor.statement;
        if let Some(code) = introduction.error {
            self.error(statement, code, number);
        }
    }

    #[inline]
    fn binds(&mut self, cursor: u64, values: &[u8]) {
        let (_, connection) = self.enter();
        if !self.accounts.cursors.is_crowded() {
            values.clone_into(&mut self.accounts.cursors.get(connection, cursor).binds);
        }
    }

    fn header(&mut self, line: &[u8]) {
        self.context.header(line);
    }

    fn pause(&mut self) {
        // The source needs the time of a first line.
        if self.span.is_some() {
            self.write();
            self.job.watch.tell_of_pause();
        }
    }
}
