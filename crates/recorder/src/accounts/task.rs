//! One process's account: whose time each of its reports is.

use waitscope_capture::{Activity, Reason, Report, StatementView, TaskId};
use waitscope_engines::{Duty, Request};
use waitscope_model::{Interval, Metric, Nanos, State, Work, probe::COUNTERS};

use super::{
    books::Books,
    calls::{Calls, Running},
    ledger::Owner,
    sessions::Connection,
    statements::{Known, Placeholder},
    timeline::{Piece, Timeline},
    traffic::{Call, Exchanges},
};

pub struct Task {
    pub id: TaskId,
    pub sequence: u32,
    /// The calls that the probes still carry, and whose time a snapshot has charged.
    pub charged_calls: u32,
    /// The start of the latest sleep in which its memory was read for what it could not tell.
    pub inspected_sleep: Option<Nanos>,
    /// How often calls went unreported. A worker has its leader's count as of when it learnt its statement.
    pub lapses: u32,
    pub timeline: Timeline,
    /// `None` until the process has said who it is.
    pub duty: Option<Duty>,
    /// Its time so far, while it has no role.
    pub start: Option<Vec<Piece>>,
    pub connection: Connection,
    pub calls: Calls,
    pub exchanges: Exchanges,
    /// For a client, its latest call that has ended. For a worker, what it works on, once known.
    pub served: Option<(Interval, Known)>,
    /// As of the latest snapshot.
    pub idle_since: Option<Nanos>,
    pub is_dormant: bool,
    /// Otherwise it is a thread of any program, which never logs in or out.
    pub has_calls: bool,
    logged_in: bool,
    pub untracked: bool,
    waited_for_client: bool,
    counters: Option<[u64; COUNTERS]>,
}

impl Task {
    /// A process that was `adopted` used resources, and may have logged in, before the recording.
    pub fn new(id: TaskId, adopted: bool, connection: Connection) -> Self {
        Self {
            id,
            sequence: 0,
            charged_calls: 0,
            inspected_sleep: None,
            lapses: 0,
            timeline: Timeline::new(id.birth),
            duty: None,
            start: None,
            connection,
            calls: Calls::default(),
            exchanges: Exchanges::new(adopted),
            served: None,
            idle_since: None,
            is_dormant: false,
            has_calls: true,
            logged_in: false,
            untracked: false,
            waited_for_client: false,
            counters: (!adopted).then_some([0; COUNTERS]),
        }
    }

    pub fn owner(&self, statement: Known) -> Owner {
        Owner { session: self.connection.session.id, statement: Some(statement.id), work: Work::Call }
    }

    pub fn background_owner(&self) -> Owner {
        Owner { session: self.connection.session.id, statement: None, work: Work::Background }
    }

    pub fn running(&self) -> Option<Known> {
        self.calls.running.map(|running| running.statement)
    }

    /// What a client's time is when it is in no statement.
    pub fn placeholder(&self) -> Known {
        match (self.untracked, self.logged_in || !self.has_calls) {
            (true, _) => Placeholder::Untracked,
            (false, true) => Placeholder::NoStatement,
            (false, false) => Placeholder::Connecting,
        }
        .into()
    }

    pub fn shown_in(&self, view: &StatementView, request: &Request, books: &mut Books) -> Option<Running> {
        match view.handle {
            Some(handle) => Some(books.statements.of_handle(handle, &*books.instance).into()),
            None => self.calls.identify(view, request, &mut books.statements),
        }
    }

    /// Posts a client's report, whose new time is `piece`. With `mixed`, that time is of several
    /// calls. Gives the statement that the report was about, and whether its executions are in doubt.
    pub fn serve(&mut self, report: &Report, piece: &Piece, mixed: bool, books: &mut Books) -> (Known, bool) {
        books.post_idle(piece, self.connection.session.id, false);
        if let Some(name) = report.application {
            books.sessions.set_application(&mut self.connection, name, self.logged_in, report.end);
        }
        if !matches!(report.activity, Activity::Unknown | Activity::NoStatus) {
            self.untracked = report.activity == Activity::Blind;
        }
        if mixed {
            self.calls.running = None;
        }
        if report.carried_calls > 0 {
            self.lapses += 1;
            self.exchanges.break_off();
        }
        let client_wait = books.instance.plan().client_wait;
        self.waited_for_client |=
            report.cells.iter().any(|cell| cell.wait == client_wait && cell.state == State::Blocked);

        let ends = matches!(report.reason, Reason::CallEnd | Reason::Exit);
        let bytes = if ends { self.calls.request_bytes(report.statement.as_ref()) } else { &[] };
        let request =
            if ends { books.instance.request(bytes, self.waited_for_client) } else { Request::default() };
        let view = report.statement.as_ref();
        let shown = view.map_or(self.calls.running, |view| self.shown_in(view, &request, books));
        if let Some((view, shown)) = view.zip(shown).filter(|(view, _)| view.engine_id != 0) {
            books.statements.note_engine_id(shown.statement, view.engine_id);
        }

        // In a pipeline, the time since one statement was announced is mostly that one's.
        let statement = match self.calls.running.or(shown) {
            _ if mixed => Placeholder::Other.into(),
            Some(running) => running.statement,
            None if report.reason == Reason::Exit && self.logged_in && self.has_calls => {
                Placeholder::Disconnecting.into()
            }
            None => self.placeholder(),
        };
        books.post_work(piece, self.owner(statement));
        self.post_counters(report, statement, books);
        if self.has_calls {
            let call = self.ended_call(report, bytes, &request, shown.is_some(), books);
            let call = call.map(|it| Call { ends_transaction: it.ends_transaction.filter(|_| !mixed), ..it });
            self.post_traffic(report, call, books);
        }

        self.logged_in |=
            matches!(report.activity, Activity::InCall | Activity::BetweenCalls | Activity::Blind);
        self.calls.running = shown.filter(|_| !ends && !report.leaves_statement);
        let about = shown.map_or(statement, |shown| shown.statement);
        if ends {
            shown.inspect(|shown| self.post_executions(report, *shown, &request, mixed, books));
            self.served = Some((Interval::new(report.call_start.unwrap_or(0), report.end), about));
            self.waited_for_client = false;
        }
        if report.reason != Reason::Progress || mixed {
            self.end_call((ends && !mixed).then_some(about), report.end, false, books);
        }
        (
            about,
            request.uncertain
                && shown.is_some()
                && report.reason == Reason::CallEnd
                && report.end >= books.ledger.recorded.start,
        )
    }

    /// Offers the call as a slow one, if its `statement` is known.
    pub fn end_call(&self, statement: Option<Known>, end: Nanos, open: bool, books: &mut Books) {
        let Some(history) = books.causes.histories.get_mut(&self.id.pid) else { return };
        let is_taken = books.ledger.takes(self.connection.session.id) && end > books.ledger.recorded.start;
        if let Some(statement) = statement.filter(|it| is_taken && !it.is_placeholder()) {
            // The end of the recording cuts short a call that ended just after it.
            let last = books.ledger.recorded.end;
            history.shorten_call(end.saturating_sub(last));
            books.causes.slow_calls.offer(
                self.id.pid,
                history,
                self.owner(statement),
                end.min(last),
                open || end > last,
            );
        }
        history.end_call();
    }

    fn post_counters(&mut self, report: &Report, statement: Known, books: &mut Books) {
        let Some(now) = report.counters else { return };
        let Some(before) = self.counters.replace(now) else { return };
        let units = books.instance.counters();
        let Some(tally) = books.ledger.at(report.end, self.owner(statement)) else { return };
        for (index, (metric, unit)) in units.into_iter().enumerate() {
            if let Some((grown, unit)) = now[index].checked_sub(before[index]).zip(unit) {
                tally.count(metric, grown.saturating_mul(unit));
            }
        }
    }

    /// What the report's call was, if one has ended. `shown` says that it had a statement.
    fn ended_call(
        &self,
        report: &Report,
        bytes: &[u8],
        request: &Request,
        shown: bool,
        books: &Books,
    ) -> Option<Call> {
        if report.reason != Reason::CallEnd || report.leaves_statement {
            return None;
        }
        let executions = request.steps.iter().filter(|step| shown && step.executes).count();
        let is_outside = report.activity == Activity::BetweenCalls && !report.in_transaction;
        let marks = books.instance.plan().marks.as_ref();
        let shows_transactions = !self.untracked && marks.is_none_or(|marks| marks.session.transaction != 0);
        let reply = report.reply.filter(|_| executions <= 1 && !request.uncertain);
        Some(Call {
            has_statement: shown,
            has_more: self.calls.has_leftover() || report.activity == Activity::InCall,
            ends_transaction: shows_transactions.then_some(executions > 0 && is_outside),
            rows: reply.and_then(|reply| books.instance.rows(bytes, reply)),
        })
    }

    fn post_traffic(&mut self, report: &Report, call: Option<Call>, books: &mut Books) {
        if let Some(peer) = &report.peer {
            self.exchanges.meet(peer);
            books.sessions.set_peer(&mut self.connection, peer);
        }
        if report.tcp.is_some() || call.is_some() {
            self.exchanges.report(report, call, books.ledger.traffic(report.end, self.connection.session.id));
        }
    }

    fn post_executions(
        &mut self,
        report: &Report,
        shown: Running,
        request: &Request,
        mixed: bool,
        books: &mut Books,
    ) {
        if shown.statement.is_placeholder() || !books.instance.habits().counts_executions {
            return;
        }
        let executions = self.calls.count(shown, request, &mut books.statements);
        for other in executions.others.iter().flatten() {
            if let Some(tally) = books.ledger.at(report.end, self.owner(*other)) {
                tally.count(Metric::Executions, 1);
            }
        }
        let began = report.call_start.filter(|&start| start >= books.ledger.recorded.start);
        // The time of a call that followed unreported ones is under the other statements, so its
        // execution would make this one look faster than it is.
        let Some(tally) = books.ledger.at(report.end, self.owner(shown.statement)).filter(|_| !mixed) else {
            return;
        };
        tally.count(Metric::Executions, executions.own);
        if !executions.others.is_empty() {
            tally.count(Metric::HiddenExecutions, executions.others.len() as u64);
        } else if let Some(start) = began.filter(|_| executions.own == 1) {
            tally.latency.record(report.end.saturating_sub(start));
        }
    }
}
