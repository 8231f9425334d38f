//! The single waits in a stream of records, with their names and sessions looked up.

use std::{fmt, sync::Arc};

use rustc_hash::FxHashMap;
use waitscope_model::{Act, Entity, Event, Interval, LabelId, Record, SessionId, WaitParameters};

use super::Time;
use crate::SessionSpec;

/// A session, as far as its source names it.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash, PartialOrd, Ord)]
pub struct Who {
    pub sid: Option<SessionSpec>,
    pub process: Option<u32>,
}

impl Who {
    pub fn is_named_by(self, spec: SessionSpec) -> bool {
        match spec.serial {
            Some(_) => self.sid == Some(spec),
            None => [self.sid.map(|it| it.pid), self.process].contains(&Some(spec.pid)),
        }
    }

    /// A shared server's session moves between processes.
    pub fn session(self) -> Self {
        Self { process: self.process.filter(|_| self.sid.is_none()), ..self }
    }
}

impl fmt::Display for Who {
    fn fmt(&self, out: &mut fmt::Formatter) -> fmt::Result {
        match (self.sid, self.process) {
            (Some(sid), Some(process)) => write!(out, "{sid} (process {process})"),
            (Some(sid), None) => write!(out, "{sid}"),
            (None, Some(process)) => write!(out, "(process {process})"),
            (None, None) => write!(out, "(no id)"),
        }
    }
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct During {
    pub start: Time,
    pub end: Time,
}

impl From<Interval> for During {
    fn from(Interval { start, end }: Interval) -> Self {
        Self { start: start.min(end).into(), end: end.into() }
    }
}

impl During {
    pub fn length(self) -> Time {
        self.end - self.start
    }

    /// Negative for the distance between two that do not meet.
    pub fn overlap(self, other: Self) -> Time {
        self.common(other).length()
    }

    pub fn common(self, other: Self) -> Self {
        Self { start: self.start.max(other.start), end: self.end.min(other.end) }
    }

    pub fn moved(self, by: Time) -> Self {
        Self { start: self.start + by, end: self.end + by }
    }

    pub fn widen(self, hull: &mut Option<Self>) {
        let other = hull.unwrap_or(self);
        *hull = Some(Self { start: self.start.min(other.start), end: self.end.max(other.end) });
    }
}

#[derive(Clone, Debug)]
pub struct Wait {
    pub during: During,
    pub name: Arc<str>,
    pub parameters: WaitParameters,
    /// Of a trace: it may lack waits that ended before this one.
    pub follows_pause: bool,
}

pub enum Seen {
    Wait(Wait),
    /// With the number of events that were dropped.
    Gap(During, u64),
}

#[derive(Default)]
pub struct Waits {
    source: Option<u64>,
    names: FxHashMap<LabelId, Arc<str>>,
    sessions: FxHashMap<SessionId, Who>,
    has_paused: bool,
}

impl Waits {
    /// A gap that may be any session's has no `Who`.
    pub fn add(&mut self, record: &Record, take: &mut impl FnMut(Option<Who>, Seen)) {
        match record {
            Record::Source(source) if self.source != Some(source.id) => {
                *self = Self { source: Some(source.id), ..Self::default() }
            }
            Record::Entity(entity) => match &**entity {
                Entity::Label(label) => {
                    // The reader of traces squeezes spaces, and some of Oracle's names have spare ones.
                    let name = Vec::from_iter(label.name.split_whitespace()).join(" ");
                    self.names.insert(label.id, name.into());
                }
                Entity::Session(session) => {
                    // Without a serial number, `pid` is no SID.
                    let sid = session
                        .serial
                        .and(session.pid)
                        .map(|pid| SessionSpec { pid, serial: session.serial });
                    let process = session.host_pid.or(session.pid.filter(|_| sid.is_none()));
                    self.sessions.insert(session.id, Who { sid, process });
                }
                _ => {}
            },
            Record::Event(event) => self.walk(event, take),
            _ => {}
        }
    }

    pub fn sessions(&self) -> impl Iterator<Item = Who> {
        self.sessions.values().copied()
    }

    /// Children come first, since a trace has its waits in the order of their ends.
    fn walk(&mut self, event: &Event, take: &mut impl FnMut(Option<Who>, Seen)) {
        event.children.iter().for_each(|child| self.walk(child, take));
        let who = || event.subject.session.and_then(|id| self.sessions.get(&id).copied());
        let during = event.interval.into();
        match event.act {
            Act::Gap(0) => self.has_paused = true,
            Act::Gap(events) => take(who(), Seen::Gap(during, events)),
            Act::TimedWait(parameters) if !event.open => {
                let name = event.subject.label.and_then(|id| self.names.get(&id).cloned());
                let name = name.unwrap_or_else(|| "(no name)".into());
                let (who, follows_pause) = (who().unwrap_or_default(), std::mem::take(&mut self.has_paused));
                take(Some(who), Seen::Wait(Wait { during, name, parameters, follows_pause }));
            }
            _ => {}
        }
    }
}
