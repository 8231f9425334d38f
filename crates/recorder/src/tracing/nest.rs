//! Nesting one thread's events: system calls in waits, reads under the miss that needed them, and all in
//! statements.

use std::mem;

use waitscope_model::{Act, Event, Execution, Interval, MILLISECOND, Nanos, Operation, SECOND, Subject};

use super::steps::Role;

/// A statement with more goes out in pieces.
const MOST_CHILDREN: usize = 2000;
/// A file may have to be opened and measured between a miss and its read.
const MOST_BEFORE_READ: usize = 4;

#[derive(Default)]
pub struct Nest {
    /// Without its children.
    statement: Option<Event>,
    siblings: Vec<Event>,
    wait: Option<Event>,
    /// The latest miss among the siblings, and its block's offset.
    miss: Option<(usize, u64)>,
}

fn reads(event: &Event, wanted: u64) -> bool {
    let (operation, offset, bytes) = match &event.act {
        Act::SystemCall(call) => (call.operation, call.offset, call.bytes.unwrap_or(0).max(0) as u64),
        Act::Async(io) => (Some(io.operation), Some(io.offset), io.bytes),
        _ => (None, None, 0),
    };
    let has_block = offset.and_then(|offset| wanted.checked_sub(offset)).is_some_and(|within| within < bytes);
    operation == Some(Operation::Read) && has_block || event.children.iter().any(|child| reads(child, wanted))
}

impl Nest {
    pub fn add(&mut self, mut event: Event, role: Role, out: &mut Vec<Event>) {
        if role == Role::BeginsWait
            || self.wait.as_ref().is_some_and(|wait| wait.subject != event.subject)
            || event.open
        {
            self.end_wait();
        }
        match event.act {
            _ if role == Role::EndsStatement => return self.end_statement(event.interval.start, false, out),
            Act::Statement(_) => {
                self.end_statement(event.interval.start, false, out);
                return self.statement = Some(event);
            }
            Act::Gap(_) => {
                self.end_statement(event.interval.start, true, out);
                return out.push(event);
            }
            _ if role == Role::Idles => self.end_statement(event.interval.start, false, out),
            _ => {}
        }
        let (end, is_open) = (event.interval.end, event.open);
        if role == Role::EndsWait {
            let within = self.siblings.partition_point(|it| it.interval.start < event.interval.start);
            let after = self.siblings.partition_point(|it| it.interval.start <= end).max(within);
            event.children = self.siblings.drain(within..after).collect();
            self.siblings.insert(within, event);
        } else if event.subject.label.is_some() && role != Role::InWait {
            let wait = self.wait.get_or_insert_with(|| Event::new(event.interval, event.subject, Act::Wait));
            (wait.interval.end, wait.open) = (end, is_open);
            wait.children.push(event);
        } else if let Role::Misses(offset) = role {
            // Making room for the block comes between its look-up and the news that it missed.
            let within = self.siblings.partition_point(|it| it.interval.start < event.interval.start);
            event.children = self.siblings.split_off(within);
            self.miss = Some((within, offset));
            self.siblings.push(event);
        } else {
            self.push(event);
        }
        if role == Role::Replies {
            self.end_statement(end, false, out);
        } else if is_open
            || self.siblings.len() >= MOST_CHILDREN && self.miss.is_none()
            || self.siblings.len() >= 2 * MOST_CHILDREN
        {
            self.flush(out);
        }
    }

    fn push(&mut self, event: Event) {
        let miss = self.miss.take().filter(|&(at, _)| self.siblings.len() - at <= MOST_BEFORE_READ);
        match miss {
            Some((at, offset)) if reads(&event, offset) => {
                let between = self.siblings.split_off(at + 1);
                let miss = &mut self.siblings[at];
                miss.interval.end = event.interval.end;
                miss.children.extend(between.into_iter().chain([event]));
            }
            _ => {
                self.miss = miss.filter(|_| !matches!(event.act, Act::Logical(_)));
                self.siblings.push(event);
            }
        }
    }

    fn end_wait(&mut self) {
        if let Some(wait) = self.wait.take() {
            self.push(wait);
        }
    }

    /// With `is_cut`, its end was not seen.
    pub fn end_statement(&mut self, end: Nanos, is_cut: bool, out: &mut Vec<Event>) {
        self.end_wait();
        self.miss = None;
        match self.statement.take() {
            None => out.append(&mut self.siblings),
            Some(statement) => {
                let interval = Interval::new(statement.interval.start, end.max(statement.interval.start));
                out.push(Event {
                    interval,
                    open: is_cut,
                    children: mem::take(&mut self.siblings),
                    ..statement
                });
            }
        }
    }

    /// Hands on what has gathered, as a piece of its statement.
    fn flush(&mut self, out: &mut Vec<Event>) {
        self.end_wait();
        let Some(end) = self.siblings.last().map(|last| last.interval.end) else { return };
        let rest = self.statement.as_ref().and_then(|statement| {
            let Act::Statement(execution) = &statement.act else { return None };
            let act = Act::Statement(Execution { is_continued: true, ..execution.clone() });
            Some(Event::new(statement.interval, statement.subject, act))
        });
        self.end_statement(end, true, out);
        self.statement = rest;
    }

    /// A watcher should not wait long for what has happened.
    pub fn flush_if_old(&mut self, now: Nanos, out: &mut Vec<Event>) {
        let patience = if self.statement.is_some() { SECOND } else { 100 * MILLISECOND };
        if self
            .siblings
            .first()
            .or(self.wait.as_ref())
            .is_some_and(|first| first.interval.end + patience < now)
        {
            self.flush(out);
        }
    }

    pub fn subject(&self) -> Option<Subject> {
        self.statement.as_ref().map(|statement| statement.subject)
    }
}
