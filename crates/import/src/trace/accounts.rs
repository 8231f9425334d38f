//! Accounts for every instant of a trace once: to a call, to a wait between calls, or to neither.

use rustc_hash::FxHashMap;
use waitscope_model::{CallSums, Interval, LONGEST_THOUGHT, MILLISECOND, Nanos, Phase, SECOND, SessionId};

use super::{
    cursors::{Cursor, Cursors},
    executions::Slowest,
    labels::{BETWEEN_CALLS, CLIENT},
    ledger::{Ledger, Slot},
    line::{Call, Wait, field, number},
    process::{PendingWait, Process},
};
use crate::statements::{Known, NO_STATEMENT, Statements};

/// The times of two lines may be out of order by this much.
const JITTER: Nanos = MILLISECOND / 10;
const MOST_PROCESSES: usize = 1000;

#[derive(Default)]
pub struct Accounts {
    pub ledger: Ledger,
    pub cursors: Cursors,
    pub slowest: Slowest,
    pid: u32,
    process: Process,
    session: SessionId,
    others: FxHashMap<u32, (Process, SessionId)>,
    /// Of the latest call at depth 0. Waits for the client are filed under it.
    latest_statement: Known,
    changed_rows: i64,
    /// Tells this file's cursors from another's with the same numbers.
    pub scope: u64,
    pub has_waits: bool,
    /// How many stretches of over a second no line covers, and their length.
    pub gaps: (u64, Nanos),
    pub clock_went_back: bool,
    pub ends_inside_call: bool,
}

/// The file and object in a wait's parameters.
#[inline]
fn segment(parameters: &[u8]) -> [Option<u32>; 2] {
    let file =
        [&b" file#="[..], b" file number="].into_iter().find_map(|key| number(parameters.strip_prefix(key)?));
    let last = memchr::memrchr(b'#', parameters).map(|at| parameters.split_at(at));
    let object = last
        .filter(|(before, _)| before.ends_with(b"obj"))
        .and_then(|(_, rest)| number(rest.strip_prefix(b"#=")?));
    let file =
        file.map(|(file, _)| file).or_else(|| object.is_none().then(|| field(parameters, "p1")).flatten());
    [file, object.map(|(object, _)| object)].map(|number| u32::try_from(number?).ok().filter(|&it| it != 0))
}

fn end_execution(cursor: &mut Cursor, ledger: &mut Ledger, slowest: &mut Slowest) {
    let execution = &mut cursor.execution;
    if execution.line != 0 {
        if execution.has_executed {
            ledger.measure(
                execution.session,
                cursor.statement,
                None,
                execution.during.end,
                execution.elapsed,
            );
        }
        slowest.offer(cursor.statement, execution);
        execution.reset();
    }
}

impl Accounts {
    /// The lines that follow are of this process and session.
    #[inline]
    pub fn enter(&mut self, pid: u32, session: SessionId) {
        if pid != self.pid {
            self.switch(pid);
        }
        self.session = session;
    }

    #[cold]
    fn switch(&mut self, pid: u32) {
        if self.others.len() >= MOST_PROCESSES {
            self.finish_process();
        } else {
            self.others.insert(self.pid, (std::mem::take(&mut self.process), self.session));
        }
        (self.pid, self.process) = (pid, self.others.remove(&pid).unwrap_or_default().0);
    }

    /// For a cursor that is about to hold another statement.
    pub fn free_cursor(&mut self, connection: u32, number: u64) -> &mut Cursor {
        if self.cursors.is_crowded() {
            let forgotten = self.cursors.forget_older_half();
            forgotten
                .into_iter()
                .for_each(|mut cursor| end_execution(&mut cursor, &mut self.ledger, &mut self.slowest));
        }
        let cursor = self.cursors.get(connection, number);
        end_execution(cursor, &mut self.ledger, &mut self.slowest);
        cursor
    }

    #[inline]
    pub fn statement_of(&mut self, connection: u32, number: u64, table: &mut Statements) -> Known {
        match self.cursors.get(connection, number).statement {
            NO_STATEMENT if number != 0 => {
                let unknown = table.placeholder(
                    &format!("(cursor #{number}, whose text is not in the trace)"),
                    self.scope ^ u64::from(connection),
                );
                self.free_cursor(connection, number).statement = unknown;
                unknown
            }
            known => known,
        }
    }

    fn latest_time(&self) -> Nanos {
        self.process.seen.map(|seen| seen.end).or(self.process.covered).unwrap_or(0)
    }

    #[inline]
    pub fn wait(&mut self, wait: &Wait, connection: u32, table: &mut Statements) {
        let (label, session, nanos) = (self.ledger.labels.of(wait.name), self.session, wait.nanos);
        let end = wait.end.unwrap_or_else(|| {
            self.latest_time().saturating_add(if label == CLIENT {
                nanos.saturating_add(self.process.untimed())
            } else {
                0
            })
        });
        let during = Interval::new(end.saturating_sub(nanos), end);
        self.has_waits = true;
        let statement = match label {
            CLIENT => self.latest_statement,
            // Waits of a parse come before the statement's text, and do not make its cursor an unknown one.
            _ => self.cursors.get(connection, wait.cursor).statement,
        };
        let is_timed = wait.end.is_some();
        let pending =
            PendingWait { cursor: wait.cursor, session, statement, label, is_timed, during, nanos, count: 1 };
        if label != CLIENT {
            let statement = if statement == NO_STATEMENT {
                self.statement_of(connection, wait.cursor, table)
            } else {
                statement
            };
            self.ledger.measure(session, statement, Some(label), end, nanos);
            if self.ledger.labels.is_for_blocks(label) {
                self.ledger.locate(session, statement, label, during, segment(wait.parameters));
            }
            let pending = PendingWait { statement, ..pending };
            return self.process.add_wait(if is_timed || self.latest_time() > 0 {
                pending
            } else {
                PendingWait { during: Interval::default(), ..pending }
            });
        }
        self.ledger.measure(session, statement, Some(label), end, nanos);
        for slot in [Some(Slot::Idle(label)), (nanos < LONGEST_THOUGHT).then_some(Slot::RoundTrips)]
            .into_iter()
            .flatten()
        {
            self.ledger.post(self.ledger.entry(session, statement, slot, during, pending.sums()));
        }
        // With no time before it, a wait of 9i cannot be placed. It is counted, and lengthens the span.
        if is_timed || self.latest_time() > 0 {
            self.settle(during, false);
        }
    }

    /// `statement` is given for a call with no cursor.
    #[inline]
    pub fn call(
        &mut self,
        call: &Call,
        statement: Option<Known>,
        connection: u32,
        line: u64,
        table: &mut Statements,
    ) {
        let (depth, session, elapsed) = (call.depth as usize, self.session, call.sums.elapsed as Nanos);
        let end = call.end.unwrap_or_else(|| {
            self.latest_time().max(self.process.covered.unwrap_or(0).saturating_add(elapsed))
        });
        let during = Interval::new(end.saturating_sub(elapsed), end);
        self.statement_of(connection, call.cursor, table);
        let cursor = self.cursors.get(connection, call.cursor);
        cursor.note_length(elapsed, table);
        let is_new = matches!(call.phase, Phase::Parse | Phase::Close)
            || call.phase == Phase::Execute && cursor.execution.has_executed;
        if is_new || statement.is_some() {
            end_execution(cursor, &mut self.ledger, &mut self.slowest);
        }
        cursor.statement = statement.unwrap_or(cursor.statement);
        let (process, ledger) = (&mut self.process, &mut self.ledger);

        let [children, orphans] = process.adopt(depth, Some((cursor.statement, during.start)), ledger);
        let (mut own, mut waited) = (call.sums, 0i64);
        own -= children;
        while let Some(wait) = process.take_wait_within(call.cursor, during.start) {
            let when = if wait.is_timed { wait.during } else { during };
            process.post(
                depth,
                ledger.entry(session, cursor.statement, Slot::Wait(wait.label), when, wait.sums()),
                ledger,
            );
            cursor.execution.add_wait(wait.label, wait.nanos, wait.count);
            waited = waited.saturating_add(wait.nanos as i64);
        }
        let mut entry = ledger.entry(session, cursor.statement, Slot::Calls(call.phase), during, own);
        entry.waited = waited;
        process.post(depth, entry, ledger);

        let execution = &mut cursor.execution;
        if call.phase == Phase::Close {
            execution.waits.clear();
        } else {
            if execution.line == 0 {
                (execution.line, execution.session, execution.during) = (line, session, during);
                execution.binds.clear();
            }
            if call.phase == Phase::Execute {
                (execution.line, execution.has_executed) = (line, true);
                execution.binds.clone_from(&cursor.binds);
                self.changed_rows =
                    self.changed_rows.saturating_add(if cursor.changes_rows { call.sums.rows } else { 0 });
            }
            (execution.during.end, execution.elapsed) =
                (end.max(execution.during.end), execution.elapsed.saturating_add(elapsed));
            execution.own += own;
            cursor.plan_hash = call.plan_hash.filter(|&hash| hash != 0).or(cursor.plan_hash);
        }
        if depth == 0 && call.phase != Phase::Close {
            self.latest_statement = cursor.statement;
        }
        if statement.is_some() {
            end_execution(cursor, ledger, &mut self.slowest);
            cursor.statement = NO_STATEMENT;
        }

        if depth == 0 {
            self.settle_with(during, orphans, false);
        } else {
            let mut with_orphans = call.sums;
            with_orphans += orphans;
            process.see(during);
            process.add_call(depth, with_orphans, end);
        }
    }

    pub fn commit(&mut self) {
        let at = self.latest_time();
        let sums = CallSums { count: 1, rows: std::mem::take(&mut self.changed_rows), ..CallSums::default() };
        if at > 0 {
            self.ledger.post(self.ledger.entry(
                self.session,
                NO_STATEMENT,
                Slot::Commits,
                Interval::new(at - 1, at),
                sums,
            ));
        }
    }

    #[inline]
    fn settle(&mut self, posted: Interval, is_in_call: bool) {
        let loose =
            if self.process.has_waits() { self.process.post_loose_waits(&mut self.ledger) } else { 0 };
        let [_, mut orphans] = self.process.adopt(0, None, &mut self.ledger);
        orphans.elapsed = orphans.elapsed.saturating_add(loose);
        self.settle_with(posted, orphans, is_in_call);
    }

    /// No call is open at the end of `posted`, which is in the ledger, as are `others`. Posts the
    /// rest of the time up to there.
    #[inline]
    fn settle_with(&mut self, posted: Interval, others: CallSums, is_in_call: bool) {
        let loose =
            if self.process.has_waits() { self.process.post_loose_waits(&mut self.ledger) } else { 0 };
        let seen =
            self.process.seen.take().filter(|seen| seen.end > 0).map_or(posted, |seen| seen.hull(posted));
        let covered = self.process.covered.replace(posted.end).unwrap_or(seen.start);
        let is_before = posted.end.saturating_add(JITTER) < covered;
        self.clock_went_back |= is_before;
        let from = if is_before { seen.start } else { covered };
        let accounted = (posted.duration() as i64).saturating_add(others.elapsed).saturating_add(loose);
        let rest = (posted.end as i64 - from as i64).saturating_sub(accounted);
        if rest == 0 {
            return;
        }
        if rest > SECOND as i64 && self.has_waits && !is_in_call {
            self.gaps = (self.gaps.0 + 1, self.gaps.1.saturating_add(rest as Nanos));
        }
        let slot = if is_in_call { Slot::Unaccounted } else { Slot::Idle(BETWEEN_CALLS) };
        let during = Interval::new(from.min(posted.start), posted.start);
        let sums = CallSums { elapsed: rest, ..CallSums::default() };
        self.ledger.post(self.ledger.entry(self.session, NO_STATEMENT, slot, during, sums));
    }

    /// What is left lies in a call that had not ended, unless it is only the tail of one that had.
    fn finish_process(&mut self) {
        if let Some(seen) = self.process.seen {
            let is_in_call = self.process.is_inside_call() || seen.duration() > MILLISECOND;
            self.ends_inside_call |= is_in_call && seen.duration() > LONGEST_THOUGHT;
            let end = seen.end.saturating_add(self.process.untimed());
            self.settle(Interval::new(end, end), is_in_call);
        }
    }

    pub fn finish(&mut self) {
        self.finish_process();
        for (process, session) in std::mem::take(&mut self.others).into_values() {
            (self.process, self.session) = (process, session);
            self.finish_process();
        }
        self.cursors
            .all
            .iter_mut()
            .for_each(|cursor| end_execution(cursor, &mut self.ledger, &mut self.slowest));
    }
}
