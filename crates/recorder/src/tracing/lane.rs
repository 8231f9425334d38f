//! One thread's events, from the probes' word to finished trees, in order.

use std::{borrow::Cow, collections::VecDeque, mem, rc::Rc, sync::Arc};

use waitscope_capture::{Call, Occasion, Submission};
use waitscope_model::{
    Act, AsyncIo, BlockAddress, Event, Execution, Interval, LabelId, Nanos, Operation, Reaped, Reaping,
    SECOND, Stack, StatementId, Subject,
};

use super::{
    blocks::{Blocks, Claim},
    files::File,
    nest::Nest,
    steps::{self, Order, Role, Step},
};
use crate::accounts::Connection;

/// How long a step waits for I/O that outlasts it. After that, the I/O is shown as unfinished.
const PATIENCE: Nanos = 2 * SECOND;
const MOST_STEPS: usize = 200_000;
const MOST_UNREAPED: usize = 16_384;

pub struct Lane {
    pub connection: Connection,
    /// When it was first and last heard of.
    pub heard: Interval,
    pub is_wanted: bool,
    /// Its statement is our own. Behind a pooler, the next may be the application's.
    pub is_own: bool,
    /// Whether it will be wanted is not yet known.
    pub is_starting: bool,
    pub has_logged_in: bool,
    has_ended: bool,
    /// The probes follow it no more, though its end has not been read.
    pub is_gone: bool,
    /// The start of a system call that was shown while it lasted.
    pub shown_open: Nanos,
    /// Dropped events that a gap has marked, though no event has told of them yet.
    pub marked_early: u32,
    pub latest_get: Option<BlockAddress>,
    /// That of its next system call or read of a clock.
    pub stack: Option<Arc<Stack>>,
    statement: Option<StatementId>,
    /// The wait that it is in, and its first system call's name.
    wait: Option<(LabelId, Option<Cow<'static, str>>)>,
    steps: VecDeque<Step>,
    nest: Nest,
    /// These three are of the system call that it is in.
    claims: Vec<Rc<Claim>>,
    submitted: Vec<Rc<Order>>,
    reaped: Vec<Rc<Order>>,
    unreaped: VecDeque<Rc<Order>>,
}

impl Lane {
    pub fn new(connection: Connection, now: Nanos) -> Self {
        let (steps, nest, claims, submitted, reaped, unreaped) = Default::default();
        Self {
            connection,
            heard: Interval::new(now, now),
            is_wanted: false,
            is_own: false,
            is_starting: false,
            has_logged_in: false,
            has_ended: false,
            is_gone: false,
            shown_open: 0,
            marked_early: 0,
            latest_get: None,
            stack: None,
            statement: None,
            wait: None,
            steps,
            nest,
            claims,
            submitted,
            reaped,
            unreaped,
        }
    }

    fn subject(&self, label: Option<LabelId>) -> Subject {
        Subject { session: Some(self.connection.session.id), statement: self.statement, label }
    }

    pub fn statements(&self) -> impl Iterator<Item = StatementId> {
        let held = self.steps.iter().map(|step| step.event.subject).chain(self.nest.subject());
        held.filter_map(|subject| subject.statement).chain(self.statement)
    }

    pub fn begin_statement(&mut self, id: StatementId, during: Interval, execution: Execution) {
        // Parsing, binding and executing each stamp the statement anew.
        if self.statement.replace(id) != Some(id) {
            self.add(during, None, Act::Statement(execution), Role::Plain);
        }
    }

    pub fn end_statement(&mut self, at: Nanos) {
        if self.statement.is_some() {
            self.add(Interval::new(at, at), None, Act::Gap(0), Role::EndsStatement);
            self.statement = None;
        }
    }

    /// Takes what is no system call.
    pub fn add(&mut self, during: Interval, label: Option<LabelId>, act: Act, role: Role) {
        let role = if self.enters_wait(label, None) && role == Role::Plain { Role::BeginsWait } else { role };
        let stack = self.stack.take_if(|_| matches!(act, Act::Clock(_)));
        self.steps
            .push_back(Step::new(Event { stack, ..Event::new(during, self.subject(label), act) }, role));
    }

    /// No hook sees a wait end. But one does not make its first system call again.
    fn enters_wait(&mut self, label: Option<LabelId>, name: Option<&Cow<'static, str>>) -> bool {
        let Some(label) = label else {
            self.wait = None;
            return false;
        };
        let (before, first) = self.wait.get_or_insert((LabelId(0), None));
        let is_new = mem::replace(before, label) != label || name.is_some() && first.as_ref() == name;
        if is_new || first.is_none() {
            *first = name.cloned();
        }
        is_new
    }

    /// Gives whether it is the first system call of a wait.
    pub fn call(
        &mut self,
        during: Interval,
        seen: Call,
        label: Option<LabelId>,
        is_timed: bool,
        file: Option<&File>,
        blocks: &Blocks,
    ) -> bool {
        let Call { mut call, is_idle, .. } = seen;
        call.file = file.map(|file| file.name.clone());
        let device = file.and_then(|file| file.device);
        if device.is_none() && file.is_some() {
            (call.operation, call.offset) = (None, None);
        }
        let (mut claims, mut orders) = (mem::take(&mut self.claims), mem::take(&mut self.submitted));
        if call.name == "io_submit" {
            let refused = orders.split_off(orders.len().min(call.result.max(0) as usize));
            self.unreaped.retain(|order| !refused.iter().any(|it| Rc::ptr_eq(it, order)));
            steps::share_out(&mut claims, &orders);
        }
        let may_commit = call.operation == Some(Operation::Flush)
            || call.operation == Some(Operation::Write) && claims.iter().any(|it| it.is_settled());
        claims.extend(
            device
                .filter(|_| may_commit)
                .into_iter()
                .flat_map(|device| blocks.journal_within(device, during)),
        );

        let mut reaped_within = 0;
        for order in self.reaped.drain(..) {
            let mut io = order.io.borrow_mut();
            let Some(reaped) =
                io.as_mut().and_then(|io| io.reaped.as_mut()).filter(|it| it.at >= during.start)
            else {
                continue;
            };
            reaped_within += 1;
            reaped.in_wait = label.is_some();
            if reaped.how == Reaping::BySystemCall && call.timeout == Some(0) {
                reaped.how = Reaping::ByPoll;
            }
        }
        if call.name.starts_with("io_") && orders.is_empty() {
            call.in_flight = self.unreaped.len() as u32 + reaped_within;
        }

        let is_first = self.wait.as_ref().is_none_or(|(_, first)| first.is_none());
        let begins_wait = self.enters_wait(label, Some(&call.name));
        let role = match &call.name[..] {
            _ if is_timed => Role::InWait,
            "sendto" | "sendmsg"
                if is_idle && self.statement.is_some() && label.is_none() && !is_datagram(file) =>
            {
                Role::Replies
            }
            name if is_idle && self.statement.is_some() && (label.is_some() || name.starts_with("recv")) => {
                Role::Idles
            }
            _ if begins_wait => Role::BeginsWait,
            _ => Role::Plain,
        };
        self.statement.take_if(|_| role == Role::Idles);
        let event = Event::new(during, self.subject(label), Act::SystemCall(call));
        self.steps.push_back(Step {
            event: Event { stack: self.stack.take(), ..event },
            role,
            claims,
            orders,
        });
        self.statement.take_if(|_| role == Role::Replies);
        label.is_some() && (begins_wait || is_first)
    }

    /// Shows the system call that it is still in.
    pub fn open_call(&mut self, during: Interval, seen: Call, label: Option<LabelId>, file: Option<&File>) {
        let call = waitscope_model::SystemCall { file: file.map(|file| file.name.clone()), ..seen.call };
        let event = Event {
            open: true,
            stack: self.stack.clone(),
            ..Event::new(during, self.subject(label), Act::SystemCall(call))
        };
        self.steps.push_back(Step::new(event, Role::Plain));
        self.shown_open = during.start;
    }

    pub fn claim(&mut self, claim: Rc<Claim>, occasion: Occasion, at: Nanos) {
        let in_ring = |order: &&Rc<Order>| {
            order
                .io
                .borrow()
                .as_ref()
                .is_some_and(|io| io.is_ring && io.reaped.is_none() && !claim.bio.is_metadata)
        };
        let order = match occasion {
            Occasion::Submission { key } => self.unreaped.iter().find(|order| order.key == key),
            Occasion::SystemCall => self.submitted.last().filter(in_ring),
            Occasion::PageFault | Occasion::Journal => None,
        };
        match order {
            Some(order) => order.claims.borrow_mut().push(claim),
            None if occasion == Occasion::SystemCall => self.claims.push(claim),
            // It has no event of its own to stand under.
            None => {
                self.wait = None;
                let event = Event::new(Interval::new(at, at), self.subject(None), Act::Wait);
                self.steps.push_back(Step { claims: vec![claim], ..Step::new(event, Role::Plain) });
            }
        }
    }

    pub fn submit(&mut self, at: Nanos, submission: Submission, file: Option<&File>) {
        let Submission { key, is_ring, operation, offset, bytes, .. } = submission;
        let is_data = file.is_none_or(|file| file.device.is_some());
        let (in_flight, file) = (self.unreaped.len() as u32 + 1, file.map(|file| file.name.clone()));
        let io = |operation| {
            let (offset, bytes) = if operation == Operation::Flush { (0, 0) } else { (offset, bytes) };
            AsyncIo { is_ring, operation, file, offset, bytes, in_flight, reaped: None }
        };
        let io = operation.filter(|_| is_data).map(io);
        let is_io = io.is_some();
        let order = Rc::new(Order { key, submitted: at, io: io.into(), claims: Default::default() });
        if is_io {
            self.unreaped.drain(..self.unreaped.len().saturating_sub(MOST_UNREAPED));
            self.unreaped.push_back(Rc::clone(&order));
        }
        self.submitted.push(order);
    }

    pub fn reap(&mut self, at: Nanos, key: u64, result: i64, how: Reaping) {
        let position = self.unreaped.iter().position(|order| order.key == key);
        let Some(order) = position.and_then(|position| self.unreaped.remove(position)) else { return };
        if let Some(io) = &mut *order.io.borrow_mut() {
            io.reaped = Some(Reaped { at, result, how, in_wait: false });
        }
        self.reaped.push(order);
    }

    /// What was dropped may have been any half of a pair, so nothing is joined across it.
    pub fn gap(&mut self, until: Nanos, events: u64) {
        (self.claims, self.submitted, self.reaped, self.unreaped) = Default::default();
        (self.statement, self.stack) = (None, None);
        self.add(Interval::new(self.heard.end.min(until), until), None, Act::Gap(events), Role::Plain);
    }

    /// With `is_last`, nothing is held back.
    pub fn release(&mut self, now: Nanos, is_last: bool, out: &mut Vec<Event>) {
        while let Some(first) = self.steps.front()
            && (is_last
                || first.is_settled()
                || first.event.interval.end + PATIENCE < now
                || self.steps.len() > MOST_STEPS)
            && let Some(step) = self.steps.pop_front()
        {
            let role = step.role;
            match step.into_event(now) {
                Event { act: Act::Wait, children, .. } => {
                    children.into_iter().for_each(|it| self.nest.add(it, role, out))
                }
                event => self.nest.add(event, role, out),
            }
        }
        if is_last || self.is_over() {
            self.nest.end_statement(if self.has_ended { self.heard.end } else { now }, !self.has_ended, out);
        } else if self.steps.is_empty() {
            self.nest.flush_if_old(now, out);
        }
    }

    pub fn ended(self) -> Self {
        Self { has_ended: true, ..self }
    }

    pub fn is_over(&self) -> bool {
        self.has_ended && self.steps.is_empty()
    }
}

/// PostgreSQL 14 sends its statistics so, just before its reply.
fn is_datagram(file: Option<&File>) -> bool {
    file.is_some_and(|file| file.name.starts_with("UDP"))
}
